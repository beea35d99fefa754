"""`audit`: rates every site of some programs, on one or more CPUs."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from fmacontract.analysis.kinds import SEVERITIES
from fmacontract.analysis.preconditions import read_premises
from fmacontract.commands.audit.baseline import accepting, read_baseline, write_baseline_file
from fmacontract.commands.audit.inputs import Inputs
from fmacontract.commands.audit.reporter import Reporter
from fmacontract.commands.audit.results import Audit
from fmacontract.ir.modes import Modes
from fmacontract.report.text import counted
from fmacontract.support import files
from fmacontract.support.errors import InputError
from fmacontract.support.overwriting import BASELINE, PATCH, expect_replaceable
from semantics.terms import paused_gc

NEVER = "never"


def audit(sources: files.Source | Iterable[files.Source], *, mcpu: str | Sequence[str] | None = None,
          any_cpu: bool = False, fail_on: str = "medium", baseline: files.Source | None = None,
          write_baseline: files.Source | None = None, assume: str | Sequence[str] = (), compiler: str | None = None,
          patch: files.Source | None = None, repro: files.Source | None = None, list_low: bool = True,
          **options: Any) -> Audit:
    """Rate each site that is fused, or that the target may fuse, as `high`, `medium` or `low`.

    A source is LLVM IR, machine code, a source file or a compilation database. Each CPU in `mcpu` is rated beside the
    one that the code is for. With `any_cpu`, or where no CPU is named, every site that the flags license is rated.
    `assume` holds comparisons such as `mass >= 0`, and `compiler` is the command for lone source files. `patch` names
    a diff to write, and `repro` a folder for C programs. Without `list_low`, `low` sites that do not fail are only
    counted, which is faster. The other keywords are the mode options.
    """
    if fail_on not in (*SEVERITIES, NEVER):
        raise InputError(f"--fail-on: unknown severity '{fail_on}': expected high, medium, low or {NEVER}")
    cpus = [cpu for cpu in dict.fromkeys(mcpu.split(",") if isinstance(mcpu, str) else mcpu or ()) if cpu]
    for cpu in cpus or [""]:
        Modes(mcpu=cpu, **options)  # Checks the options before any work is done.
    assumptions = [assume] if isinstance(assume, str) else assume
    premises = [premise for text in assumptions for premise in read_premises(text)]
    sources = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    expect_replaceable(write_baseline, BASELINE, [*sources, *filter(None, [patch])])
    expect_replaceable(patch, PATCH, sources)
    accepted = read_baseline(baseline) if baseline is not None else Counter()
    inputs = Inputs(sources, compiler)
    reporter = Reporter(premises, needs_aliases=bool(accepted), lists_low=list_low or fail_on == "low")
    _rate_all(inputs, reporter, cpus, any_cpu, options)

    notes = [*inputs.notes, *reporter.all_notes()]
    if write_baseline is not None:
        accepted = write_baseline_file(write_baseline, reporter.findings)
    findings, stale = accepting(reporter.findings, accepted)
    if stale:
        notes.append(f"not found this time: {counted(stale, 'finding')} of the baseline")
    failing = SEVERITIES[SEVERITIES.index(fail_on):] if fail_on != NEVER else ()
    findings = [replace(f, fails=True) if f.severity in failing and not f.in_baseline else f for f in findings]
    notes += _write_extras(Audit(findings), inputs, patch, repro)
    return Audit(findings, notes, [*inputs.gaps, *reporter.gaps], fail_on != NEVER, reporter.unlisted)


def _rate_all(inputs: Inputs, reporter: Reporter, cpus: list[str], any_cpu: bool, options: dict[str, Any]) -> None:
    of_machine_code = None
    for opened in inputs:
        if opened.module is not None:
            from fmacontract.commands.audit.of_ir import IrAuditor

            with paused_gc():
                IrAuditor(reporter, cpus, any_cpu, options).audit(opened.module, opened.fp_contract)
            continue
        from fmacontract.commands.audit.of_machine_code import MachineCodeAuditor

        of_machine_code = of_machine_code or MachineCodeAuditor(reporter, cpus, any_cpu, options)
        of_machine_code.audit(opened.document)
    if of_machine_code:
        reporter.notes += of_machine_code.notes()


def _write_extras(report: Audit, inputs: Inputs, patch: files.Source | None, repro: files.Source | None) -> list[str]:
    notes = []
    if patch is not None:
        notes += _write_patch(patch, report, inputs)
    if repro is not None:
        from fmacontract.commands.audit.reproducers import write_reproducers

        notes += write_reproducers(repro, report.listed())
    return notes


def _write_patch(path: files.Source, report: Audit, inputs: Inputs) -> list[str]:
    from fmacontract.remedies.patch import make_patch

    # An error term must be fused, so it has another remedy.
    harmful = [entry.shown for entry in report.entries() if entry.shown.kind not in ("error-term", "last-bits")]
    made = make_patch([finding.own_place for finding in harmful if finding.own_place], inputs.compilations)
    notes = list(made.notes)
    if unplaced := sum(finding.own_place is None for finding in harmful):
        notes.append(f"no patch for {counted(unplaced, 'finding')} without a source line: compile with -g")
    if made.diff:
        files.write(path, made.diff)
    else:
        notes.append(f"nothing to patch, so {os.fspath(path)} was not written")
    return notes
