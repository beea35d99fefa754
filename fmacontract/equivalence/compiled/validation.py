"""`check --llc` and `check FILE OUT.s`: a compiler's code, judged against its IR."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from fmacontract.equivalence.compiled.compilers import Compiler
from fmacontract.equivalence.compiled.expressions import regions
from fmacontract.equivalence.compiled.faults import FaultReport, Shrinker, fault_report, starting_points
from fmacontract.equivalence.compiled.judging import Checked, check_listing, require_target
from fmacontract.equivalence.compiled.leaves import Leaf, is_leaf
from fmacontract.frontends.llvm.reader import IR_SUFFIXES, read_module
from fmacontract.ir.model import Function, Module
from fmacontract.ir.modes import Modes
from fmacontract.machine.listings import find_listing
from fmacontract.machine.objects.reading import read_listings
from fmacontract.report.judgement import Judgement, judgement_of
from fmacontract.report.results import Report
from fmacontract.report.text import counted
from fmacontract.support import files
from fmacontract.support.errors import InputError
from proofs.claims import Effort
from proofs.verdicts import Allowed, Wrong
from semantics.flags import Licence
from semantics.terms import paused_gc

MAX_EXAMPLES = 10  # Finding an input where allowed code differs costs more than the proof.
QUICK_SECONDS = 0.05
_WORST_FIRST = ("wrong", "unknown", "unsupported", "allowed", "exact")
_NAMED_CPU = re.compile(r'^\s*(?:\.amdgcn_target\s+"[^"]*-(gfx\w+(?:-\d)?(?:-generic)?)|\.target\s+(sm_\w+))', re.M)


@dataclass(frozen=True)
class CompilerJudgement(Judgement):
    caveats: tuple[str, ...] = ()  # What the verdict takes on trust about the hardware.
    report: FaultReport | None = None  # For a wrong verdict: the smallest case, ready to file.

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"caveats": list(self.caveats), "report": self.report and self.report.to_json()}

    def details(self) -> list[str]:
        lines = super().details() + [f"assumes: {caveat}" for caveat in self.caveats]
        return [*lines, "", "To report:", *self.report.lines(), ""] if self.report else lines


@dataclass(frozen=True)
class _Part:
    """A whole function, or one of its regions."""

    leaf: Leaf
    line: int
    region: str = ""  # The value that the region computes.


@paused_gc()
def check_compiler(sources: files.Source | Iterable[files.Source], modes: Modes, *, llc_path: str | None = None,
                   assembly: files.Source | None = None, effort: Effort) -> Report[CompilerJudgement]:
    """One result for each function that has floating-point arithmetic."""
    results: list[CompilerJudgement] = []
    notes: list[str] = []
    for source in files.expand(sources, *IR_SUFFIXES):
        module = read_module(source)
        notes += module.notes
        if assembly is None:
            results += _check_compiled(module, modes, Compiler(llc_path, effort.timeout), effort, notes)
        else:
            results += _check_assembly(module, files.read(assembly), modes, effort, notes)
    if not results:
        raise InputError("no function has floating-point arithmetic to check")
    return Report(results, modes.notes + notes)


def _computes(function: Function) -> bool:
    return any(value.type.is_float for step in function.instructions() for value in (step, *step.operands))


def _check_compiled(module: Module, modes: Modes, compiler: Compiler, effort: Effort,
                    notes: list[str]) -> list[CompilerJudgement]:
    parts = {function: _parts(function, modes) for function in module.functions if _computes(function)}
    if skipped := [function.name for function in module.functions if not parts.get(function)]:
        notes.append(f"not checked, for want of multiply-add arithmetic: @{', @'.join(skipped[:5])}"
                     + (f" and {len(skipped) - 5} more" if len(skipped) > 5 else ""))
    checks: dict[Leaf, Checked] = {}
    proof_only = replace(effort, timeout=min(effort.timeout, QUICK_SECONDS), witnesses=False, brute_force=False)
    examples = 0
    for leaf, listing in compiler.compile([part.leaf for own in parts.values() for part in own]):
        quick = check_listing(leaf, listing, proof_only) if examples >= MAX_EXAMPLES and not effort.solver else None
        checks[leaf] = quick if quick and quick.verdict.proved else check_listing(leaf, listing, effort)
        examples += checks[leaf].verdict.proved and checks[leaf].verdict.witness is not None
    if sum(isinstance(checked.verdict, Allowed) for checked in checks.values()) > examples >= MAX_EXAMPLES:
        notes.append(f"an input where the bits differ was sought for only the first {MAX_EXAMPLES} allowed results")
    shrinker = Shrinker(compiler)
    return [_summary(function, own, [checks[part.leaf] for part in own], shrinker)
            for function, own in parts.items() if own]


def _parts(function: Function, modes: Modes) -> list[_Part]:
    mode = modes.of(function)
    require_target(mode)
    if is_leaf(function):
        return [_Part(Leaf.of(function, mode), function.line)]
    distinct: dict[object, _Part] = {}
    for root, expression in regions(function, mode):
        key = expression.renamed().key
        if key not in distinct:
            distinct[key] = _Part(expression.leaf(), root.line, root.spelling)
    return list(distinct.values())


def _summary(function: Function, parts: list[_Part], checks: list[Checked], shrinker: Shrinker) -> CompilerJudgement:
    """The worst part speaks for the function."""
    part, worst = min(zip(parts, checks, strict=True), key=lambda pair: _WORST_FIRST.index(pair[1].verdict.kind))
    result = _judgement(function, worst, part.line)
    if isinstance(worst.verdict, Wrong):
        smallest = shrinker.smallest(worst, starting_points(worst))
        result = replace(result, report=fault_report(smallest, shrinker.compiler))
    if not part.region:
        return result
    scope = f"checked as {counted(len(parts), 'distinct region')} cut out and compiled alone, not the function in place"
    if result.witness or not worst.verdict.proved:
        scope += f"; this is the one that computes {part.region} (line {part.line})"
    if not worst.verdict.proved:
        return replace(result, scope=scope)
    used = {licence for checked in checks for licence in checked.verdict.licences}
    methods = dict.fromkeys(method for checked in checks for method in checked.verdict.method.split("+"))
    return replace(result, scope=scope, line=function.line, method="+".join(methods),
                   licences=tuple(str(licence) for licence in Licence if licence in used),
                   bound=result.bound if len(parts) == 1 else "",
                   caveats=tuple(dict.fromkeys(caveat for checked in checks for caveat in checked.caveats)))


def _judgement(function: Function, checked: Checked, line: int) -> CompilerJudgement:
    leaf, verdict = checked.leaf, checked.verdict
    if checked.claim is None:
        return CompilerJudgement(function.name, verdict.kind, reason=verdict.reason, file=function.module.name,
                                 line=line)
    judgement = judgement_of(function.name, checked.claim, verdict, parameters=leaf.parameters,
                             vector=leaf.result.type.is_vector, diagnose=not verdict.proved, file=function.module.name,
                             line=line)
    return CompilerJudgement(**vars(judgement), caveats=checked.caveats)


def _check_assembly(module: Module, assembly: files.Document, modes: Modes, effort: Effort,
                    notes: list[str]) -> list[CompilerJudgement]:
    text = assembly.data.decode("utf-8-sig", errors="replace")  # Compilers put raw bytes in comments and strings.
    options = modes.options.copy()
    if not options.get("mcpu") and (named := _NAMED_CPU.search(text)):
        options["mcpu"] = named[1] or named[2]
    own_modes = Modes(needs_cpu=False, **options)
    functions = {function: own_modes.of(function) for function in module.functions if _computes(function)}
    notes += own_modes.notes
    for mode in functions.values():
        require_target(mode)
    listings = {arch: read_listings(text, arch) for arch in {mode.target.arch for mode in functions.values()}}
    found = {function: find_listing(listings[mode.target.arch], function.name) for function, mode in functions.items()}
    if found and not any(found.values()):
        mode = next(iter(functions.values()))
        raise InputError(f"read as {mode.target.arch} assembly, this has no function of {module.name}", assembly.name)
    results = []
    for function, listing in found.items():
        if listing is None or not is_leaf(function):
            reason = (f"{assembly.name} does not have this function" if listing is None else
                      "it has memory, calls or control flow; --llc can check its arithmetic region by region")
            results.append(CompilerJudgement(function.name, "unsupported", reason=reason, file=module.name,
                                             line=function.line))
            continue
        checked = check_listing(Leaf(function, functions[function]), listing, effort)
        report = fault_report(checked, None) if isinstance(checked.verdict, Wrong) else None
        results.append(replace(_judgement(function, checked, function.line), report=report))
    return results
