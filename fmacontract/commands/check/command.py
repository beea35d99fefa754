"""The `check` of the Python API."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeGuard, Unpack

from fmacontract.commands.check import baseline as baselines
from fmacontract.ir.modes import ModeOptions, Modes
from fmacontract.report.judgement import Judgement
from fmacontract.report.results import Report
from fmacontract.support import files
from fmacontract.support.errors import InputError
from fmacontract.support.overwriting import expect_replaceable
from fmacontract.support.parallel.tasks import Sharing
from fmacontract.toolchain import embedded
from proofs.claims import Effort

ASSEMBLY_SUFFIXES = (".s", ".S", ".asm", ".ptx")


def check(source: files.Source | Iterable[files.Source], target: files.Source | None = None, *, llc: bool = False,
          llc_path: str | None = None, passes: str | None = None, opt_path: str | None = None, bisect: bool = False,
          baseline: files.Source | None = None, write_baseline: str | os.PathLike[str] | None = None,
          timeout: float = Effort.timeout, solver: bool = False, emit_smt2: str | os.PathLike[str] | None = None,
          jobs: int = 1, progress: bool = False, **options: Unpack[ModeOptions]) -> Report[Judgement]:
    """Judge @tgt against @src in each source, or each function of `target` against its namesake in `source`.

    With `llc` or `llc_path`, or where `target` is assembly or an object file, judge that code against the IR. With
    `passes`, or where a source is a dump of them, judge what LLVM's optimiser changes; `bisect` names the pass.
    A source of PTX is judged against the cubin that is `target`.
    `timeout` is in seconds for each function. `jobs` 0 is one process for each core.
    """
    if not timeout > 0:
        raise InputError(f"--timeout must be above 0 seconds, not {timeout:g}")
    if passes is not None and (target is not None or llc or llc_path):
        raise InputError("--passes makes the target itself, so give only the source, and no --llc")
    if passes is None and opt_path:
        raise InputError("--opt-path needs --passes")
    sources = source if isinstance(source, str | os.PathLike) else list(source)
    inputs = [*files.expand(sources, ".ll", ".bc"), *filter(None, [target])] if write_baseline else []
    expect_replaceable(write_baseline, baselines.VERDICTS, inputs)
    accepted = None if baseline is None else baselines.read_baseline(baseline)
    sharing = Sharing(jobs, progress=progress)
    effort = Effort(timeout, solver=solver or emit_smt2 is not None, emit_smt2=_folder(emit_smt2))
    embedded.warm_up()
    if passes is None:
        report = _judged(sources, target, llc, llc_path, options, effort, sharing)
    else:
        from fmacontract.commands.check.passes import check_passes

        report = check_passes(sources, passes, opt_path, bisect, Modes(needs_cpu=False, **options), effort, sharing)
    if write_baseline is not None:
        accepted = baselines.write_baseline(write_baseline, report)
    return report if accepted is None else baselines.accepting(report, accepted)


def _judged(source: files.Source | Iterable[files.Source], target: files.Source | None, llc: bool,
            llc_path: str | None, options: ModeOptions, effort: Effort, sharing: Sharing) -> Report[Judgement]:
    if target is not None and not (llc or llc_path) and _is_kernel(source):
        from fmacontract.commands.check.kernels import check_kernels

        return check_kernels(files.read(source), files.read(target), options, effort, sharing)
    paths = [source] if isinstance(source, str | os.PathLike) else source
    if kernel := next(filter(_is_kernel, paths), None):
        raise InputError("a kernel is checked as a pair: check K.ptx K.cubin", os.fspath(kernel))
    if llc or llc_path or (target is not None and _is_machine_code(target)):
        if target is not None and (llc or llc_path):
            raise InputError("--llc compiles the target itself, so give only the source")
        from fmacontract.equivalence.compiled.validation import check_compiler

        return check_compiler(source, Modes(**options), llc_path=llc_path, output=target, effort=effort,
                              sharing=sharing)
    from fmacontract.commands.check.modules import check_modules

    return check_modules(source, target, Modes(needs_cpu=False, **options), effort, sharing)


def _is_kernel(source: files.Source | Iterable[files.Source]) -> TypeGuard[files.Source]:
    return isinstance(source, str | os.PathLike) and os.fspath(source).endswith((".ptx", ".cubin"))


def _is_machine_code(target: files.Source) -> bool:
    """By its suffix where that is a usual one, and otherwise by its contents."""
    name = os.fspath(target)
    if name.endswith((*ASSEMBLY_SUFFIXES, ".ll", ".bc")) or not os.path.isfile(name):
        return name.endswith(ASSEMBLY_SUFFIXES)
    from fmacontract.machine.objects.reading import is_machine_code

    return is_machine_code(files.read(target))


def _folder(path: str | os.PathLike[str] | None) -> Path | None:
    if path is None:
        return None
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make this folder: {error.strerror}", os.fspath(path)) from None
    return Path(path).absolute()
