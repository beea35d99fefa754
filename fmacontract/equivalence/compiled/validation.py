"""`check --llc` and `check FILE OUT`: a compiler's code, judged against its IR."""

import re
from collections.abc import Iterable

from fmacontract.equivalence.compiled.compilers import Compiler
from fmacontract.equivalence.compiled.results import CompilerJudgement
from fmacontract.equivalence.compiled.subjects import compilands, only_computes
from fmacontract.frontends.llvm.reader import IR_SUFFIXES, parse_module, read_module
from fmacontract.ir.instructions import Address, Alloca
from fmacontract.ir.model import Module
from fmacontract.ir.modes import ModeOptions, Modes
from fmacontract.report.results import Report
from fmacontract.support import files
from fmacontract.support.errors import InputError
from fmacontract.support.parallel.tasks import Sharing
from fmacontract.toolchain import embedded
from proofs.claims import Effort
from semantics.terms import paused_gc

_NAMED_CPU = re.compile(rb'^\s*(?:\.amdgcn_target\s+"[^"]*-(gfx\w+(?:-\d)?(?:-generic)?)|\.target\s+(sm_\w+))', re.M)


def check_compiler(sources: files.Source | Iterable[files.Source], modes: Modes, *, llc_path: str | None = None,
                   output: files.Source | None = None, effort: Effort, sharing: Sharing) -> Report[CompilerJudgement]:
    """One result for each function that has floating-point arithmetic. Without `output`, the IR is compiled."""
    results: list[CompilerJudgement] = []
    notes: list[str] = []
    code = None if output is None else files.read(output)
    if code is not None:
        modes = _modes_for(code, modes.options)
    for source in files.expand(sources, *IR_SUFFIXES):
        target = code or Compiler(llc_path, effort.timeout)
        results += _checked_module(source, modes, target, effort, sharing, notes)
    if not results:
        raise InputError("no function has floating-point arithmetic to check")
    return Report(results, modes.notes + notes)


def _checked_module(source: files.Source, modes: Modes, code: Compiler | files.Document, effort: Effort,
                    sharing: Sharing, notes: list[str]) -> list[CompilerJudgement]:
    with paused_gc():
        module = read_module(source, whole=True)
        notes += module.notes
        module = _with_layout(module, modes)
        subjects = compilands(module, modes)
        plain = [] if effort.solver else [subject for subject in subjects if only_computes(subject.function)]
        compiled = code.compile(plain) if isinstance(code, Compiler) else None
        from fmacontract.equivalence.compiled.module_judge import ModuleJudge  # Loads while the compiler works.

        judge = ModuleJudge(module, modes, subjects, code, effort)
        proved = judge.proved_at_once(compiled or judge.given_code(plain))
    return judge.results(proved, sharing, notes)


def _modes_for(code: files.Document, options: ModeOptions) -> Modes:
    options = options.copy()
    if not options.get("mcpu") and (named := _NAMED_CPU.search(code.data)):
        options["mcpu"] = (named[1] or named[2]).decode()
    return Modes(needs_cpu=False, **options)


def _with_layout(module: Module, modes: Modes) -> Module:
    """A module without a data layout is compiled with the target's, which decides sizes and offsets."""
    users = [] if module.datalayout else [function for function in module.functions if any(
        isinstance(step, Address | Alloca) or step.op in ("load", "store") for step in function.instructions())]
    if not users or (target := modes.of(users[0]).target).arch == "generic":
        return module
    return parse_module(module.text, module.name, whole=True, datalayout=embedded.data_layout(target.triple))
