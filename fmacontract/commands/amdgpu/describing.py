"""`amdgpu describe`: descriptors, with their commutability and their foldable modifiers proved."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Unpack

from fmacontract.ir.modes import ModeOptions
from fmacontract.machine.amdgpu import lemmas
from fmacontract.machine.amdgpu.cpus import cpu_named
from fmacontract.machine.amdgpu.descriptors import DescriptorLayout, layouts
from fmacontract.machine.amdgpu.settings import Settings
from fmacontract.machine.amdgpu.table import TableRow, chosen, rows
from fmacontract.report.judgement import Judgement, judgement_of
from fmacontract.report.results import Report, Result, Status
from fmacontract.support.errors import InputError
from proofs.cases import cases_of
from proofs.claims import Effort
from proofs.smt.solvers import Budget
from proofs.verdicts import Method
from semantics.environment import DYNAMIC, Environment


@dataclass(frozen=True)
class Descriptor(Result):
    """`commutable` is LLVM's flag; `commutation` judges swapping the first two sources, if they are of one type."""

    name: str
    operand_names: tuple[str, ...]
    results: int
    bytes: int
    pseudo: bool
    commutable: bool
    mnemonic: str
    commuted: str | None
    types: str
    meaning: str | None
    trans: bool
    opcodes: dict[str, int]
    commutation: Judgement | None
    folds: tuple[Judgement, ...] = ()

    @property
    def operands(self) -> int:
        return len(self.operand_names)

    @property
    def status(self) -> Status:
        """A refuted swap is a fault only where the table allows it; a refuted fold is an answer."""
        if self.commutation and self.commuted and self.commutation.status is Status.FAULT:
            return Status.FAULT
        verdicts = filter(None, (self.commutation, *self.folds))
        return Status.UNDECIDED if any(each.status is Status.UNDECIDED for each in verdicts) else Status.OK

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"operands": self.operands, "operand_names": list(self.operand_names),
                             "commutation": self.commutation and self.commutation.to_json(),
                             "folds": [fold.to_json() for fold in self.folds]}

    def describe(self) -> str:
        flags = chosen({"pseudo": self.pseudo, "VALU": True, "TRANS": self.trans, "commutable": self.commutable})
        lines = [self.name,
                 f"  operands  {self.operands}: {', '.join(self.operand_names)}".removesuffix(": "),
                 f"  bytes     {self.bytes}",
                 f"  flags     {', '.join(flags)}",
                 f"  meaning   {self.meaning or 'none is modelled'} ({self.types})",
                 f"  opcodes   {', '.join(f'{cpu} {opcode}' for cpu, opcode in self.opcodes.items())}"]
        lines += [f"  swap      {_summary(self.commutation)}"] if self.commutation else []
        return "\n".join(lines + [f"  fold      {_summary(fold)}" for fold in self.folds])


def _summary(judgement: Judgement) -> str:
    licences = f" under {', '.join(judgement.licences)}" if judgement.licences else ""
    witness = judgement.to_json()["witness"] if judgement.status is Status.FAULT else None
    at = " at " + ", ".join(f"{name} = {bits}" for name, bits in witness["inputs"].items()) if witness else ""
    return f"{judgement.name}: {judgement.verdict}{licences}{at} [{judgement.method}]"


def describe(names: str | Iterable[str], *, folds: bool = False, **options: Unpack[ModeOptions]) -> Report[Descriptor]:
    """Descriptors by LLVM's name, or all those of a mnemonic. `folds` adds the proofs about a multiply-add's modifiers.

    A swap is proved for every denormal mode, unless the options name one.
    """
    settings = Settings(**options)
    named_mode = options.get("denormal_fp_math") or options.get("denormal_fp_math_f32")
    environment = settings.environment if named_mode else Environment(DYNAMIC)
    results = []
    for layout in [layout for name in ([names] if isinstance(names, str) else names) for layout in _find(name)]:
        row, cpu = layout.row, options.get("mcpu")
        if cpu and not any(other.row.name == row.name and other.row.exists_on(cpu_named(cpu))
                           for other in layouts().values()):
            settings.notes.append(f"{cpu} has no {row.name}")
        swap = [_commutation(row, layout.form, environment)] if lemmas.can_swap(row) else []
        folded = [_judged(lemma) for lemma in lemmas.folds(row, layout.form)] if folds else []
        if folds and not folded:
            settings.notes.append(f"{layout.name} is not a multiply-add with modifiers, so it has nothing to fold")
        settings.notes += [caveat for _, caveats in swap + folded for caveat in caveats]
        results.append(replace(_descriptor(layout), commutation=swap[0][0] if swap else None,
                               folds=tuple(judgement for judgement, _ in folded)))
    return Report(results, settings.notes)


def _find(name: str) -> list[DescriptorLayout]:
    known = {key.lower(): layout for key, layout in layouts().items()}
    if name.lower() in known:
        return [known[name.lower()]]
    if forms := [layout for layout in known.values() if layout.row.name == name.lower()]:
        return [layout for layout in forms if layout.pseudo] or forms
    from difflib import get_close_matches

    close = [known[key].name for key in get_close_matches(name.lower(), known)] or ["V_ADD_F32_sdwa"]
    raise InputError(f"no descriptor is named '{name}'; did you mean {' or '.join(close)}?")


def _descriptor(layout: DescriptorLayout) -> Descriptor:
    row = layout.row
    opcodes = {generation: opcode for other in rows()[row.name] if other.encoding == row.encoding
               for generation, opcode in other.opcodes.items() if opcode is not None and other.results == row.results}
    types = " <- ".join(", ".join(kind.name for kind in side) or "nothing" for side in (row.results, row.sources))
    meaning = f"{row.meaning}, sources reversed" if row.meaning and "reversed" in row.traits else row.meaning
    return Descriptor(layout.name, layout.operands, layout.result_count, layout.size, layout.pseudo, layout.commutable,
                      row.name, row.commuted, types, meaning, "trans" in row.traits,
                      {f"gfx{generation}": opcodes[generation] for generation in sorted(opcodes)}, None)


@cache
def _commutation(row: TableRow, form: str, environment: Environment) -> tuple[Judgement, tuple[str, ...]]:
    from proofs.smt.solving import refuted_by_z3

    lemma = lemmas.commutation(row, form, environment)
    judgement, caveats = _judged(lemma)
    # These two look commutative, so the refutation is worth a second opinion.
    if row.meaning in lemmas.LEGACY_EXTREMES and judgement.verdict == "wrong":
        budget = Budget(time.monotonic() + Effort.timeout)
        if any(refuted_by_z3(case, budget) for case in cases_of(lemma.claim)):
            judgement = replace(judgement, method=f"{judgement.method}+{Method.Z3}")
    return judgement, caveats


def _judged(lemma: lemmas.Lemma) -> tuple[Judgement, tuple[str, ...]]:
    from proofs.prover import judge

    verdict = judge(lemma.claim, Effort(solver=True))
    return judgement_of(lemma.name, lemma.claim, verdict, diagnose=False), lemma.caveats
