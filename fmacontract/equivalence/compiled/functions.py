"""Compiles functions and judges each in place or, where that cannot be done, region by region."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import monotonic

from fmacontract.equivalence.compiled.compilers import Compiler
from fmacontract.equivalence.compiled.expressions import Computation, regions, subjects_of
from fmacontract.equivalence.compiled.faults import Shrinker, fault_report, starting_points
from fmacontract.equivalence.compiled.judging import Checked, check_listing
from fmacontract.equivalence.compiled.results import CompilerJudgement
from fmacontract.equivalence.compiled.subjects import Compiland, has_loop, only_computes
from fmacontract.ir.model import Instruction
from fmacontract.report.text import counted
from proofs.claims import Effort
from semantics.flags import Licence

QUICK_SECONDS = 1.0
_LEAST_SECONDS = 0.05  # For a region, once the function's time is spent: enough for the normal form.
_WORST_FIRST = ("wrong", "unknown", "unsupported", "allowed", "exact")


@dataclass(frozen=True)
class _Region:
    root: Instruction
    checked: Checked


def proof_only(effort: Effort) -> Effort:
    """Finding an input where allowed code differs costs more than the proof."""
    return replace(effort, timeout=min(effort.timeout, QUICK_SECONDS), witnesses=False, abstraction=False,
                   brute_force=False)


def is_whole(subject: Compiland) -> bool:
    """Whether it can be checked in place."""
    function = subject.function
    return not function.module.is_snippet and not has_loop(function)


def result_of(checked: Checked) -> CompilerJudgement:
    return CompilerJudgement(**vars(checked.judgement), caveats=checked.caveats)


def check_compiled(subjects: Sequence[Compiland], compiler: Compiler, effort: Effort) -> list[CompilerJudgement | None]:
    """None for a function with a loop and no region."""
    listings, shrinker = dict(compiler.compile([*filter(is_whole, subjects)])), Shrinker(compiler)
    results = []
    for subject in subjects:
        deadline = monotonic() + effort.timeout
        if subject not in listings:
            obstacle = "it is a snippet" if subject.function.module.is_snippet else "it has a loop"
            results.append(_by_regions(subject, obstacle, shrinker, effort))
            continue
        checked = check_listing(subject, listings[subject], effort, diagnose=True)
        result = _with_report(result_of(checked), checked, shrinker, deadline)
        if (checked.verdict == "unsupported" or not checked.readings) and not only_computes(subject.function):
            result = _by_regions(subject, checked.judgement.reason, shrinker, effort) or result
        results.append(result)
    return results


def _with_report(result: CompilerJudgement, checked: Checked, shrinker: Shrinker, deadline: float) -> CompilerJudgement:
    if checked.verdict != "wrong":
        return result
    smallest = shrinker.smallest(checked, starting_points(checked.subject), deadline)
    return replace(result, report=fault_report(smallest, shrinker.compiler, deadline))


def _by_regions(subject: Compiland, obstacle: str, shrinker: Shrinker, effort: Effort) -> CompilerJudgement | None:
    deadline = monotonic() + effort.timeout
    distinct: dict[object, tuple[Instruction, Computation]] = {}
    for root, expression in regions(subject.function, subject.mode):
        distinct.setdefault(expression.renamed().key, (root, expression))
    if not distinct:
        return None
    pieces = subjects_of([expression for _, expression in distinct.values()])
    listings, found = dict(shrinker.compiler.compile(pieces)), list[_Region]()
    for (root, _), piece in zip(distinct.values(), pieces, strict=True):
        has_example = any(region.checked.judgement.witness for region in found) and not effort.solver
        checked = check_listing(piece, listings[piece], proof_only(effort)) if has_example else None
        if checked is None or not checked.is_proved:
            left = replace(effort, timeout=max(deadline - monotonic(), _LEAST_SECONDS))
            checked = check_listing(piece, listings[piece], left, diagnose=True)
        found.append(_Region(root, checked))
    worst = min(found, key=lambda region: _WORST_FIRST.index(region.checked.verdict))
    return _with_report(_summary(subject, obstacle, found, worst), worst.checked, shrinker, deadline)


def _summary(subject: Compiland, obstacle: str, found: list[_Region], worst: _Region) -> CompilerJudgement:
    """The worst region speaks for the function."""
    function, checks = subject.function, [region.checked for region in found]
    scope = (f"only {counted(len(found), 'distinct region')} of it, cut out and compiled alone, not the function in "
             f"place: {obstacle}")
    if worst.checked.judgement.witness or not worst.checked.is_proved:
        scope += f"; this is the region that computes {worst.root.spelling} (line {worst.root.line})"
    result = replace(result_of(worst.checked), name=function.name, file=function.module.name, line=worst.root.line,
                     scope=f"checked {scope}", regions=len(found))
    if not worst.checked.is_proved:
        return result
    used = {licence for checked in checks for licence in checked.judgement.licences}
    methods = dict.fromkeys(method for checked in checks for method in checked.judgement.method.split("+"))
    return replace(result, line=function.line, method="+".join(methods), bound=result.bound if len(found) == 1 else "",
                   licences=tuple(str(licence) for licence in Licence if licence in used),
                   caveats=tuple(dict.fromkeys(caveat for checked in checks for caveat in checked.caveats)))
