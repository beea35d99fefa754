"""Shrinks a miscompiled function to its smallest form, for the report of the fault."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from time import monotonic

from fmacontract.equivalence.compiled.compilers import Compiler
from fmacontract.equivalence.compiled.expressions import Computation, regions, subjects_of
from fmacontract.equivalence.compiled.judging import Checked, check_listing
from fmacontract.equivalence.compiled.results import FaultReport
from fmacontract.equivalence.compiled.subjects import Compiland, only_computes
from fmacontract.frontends.llvm.compiling import steering_attributes
from fmacontract.ir.terms import TermBuilder
from proofs.claims import Effort
from semantics.environment import IEEE
from semantics.flags import FAST, NO_FLAGS, spell
from semantics.formats import FLOAT, Format
from semantics.terms import Term, inputs_of, ordered, reflagged, transform, variable

MAX_SHRINK_TERMS = 30_000  # Over all the functions tried for one fault.
# Sampling finds a fault at once, and a search for faults needs no proofs.
SEARCH = Effort(timeout=1.0, brute_force=False, shrink=False)
# Ever more licence. The first step that would excuse a fault tells its kind from others in the same code.
_LADDER = tuple(frozenset(flags.split()) for flags in (
    "", "nsz", "contract", "contract nsz", "contract nsz nnan ninf", "contract nsz nnan ninf arcp reassoc"))
_REASSOC = len(_LADDER) - 1  # Slow to judge, so it only names a cause: shrinking stops one step below.
_SIMPLEST_WITNESS = Effort(timeout=2.0, brute_force=False)
_TRIED_TOGETHER = 8


def _until(deadline: float, effort: Effort) -> Effort:
    return replace(effort, timeout=max(min(effort.timeout, deadline - monotonic()), 0))


def fault_report(checked: Checked, compiler: Compiler | None, deadline: float) -> FaultReport | None:
    """None for a fault that no input shows in the result."""
    subject, listing = checked.subject, checked.listing
    assert listing is not None
    if monotonic() < deadline:
        simplest = checked.judged_again(_until(deadline, _SIMPLEST_WITNESS))
        checked = simplest if simplest.verdict == "wrong" else checked
    if checked.judgement.witness is None:
        return None
    is_straight = len(checked.readings[0].code.blocks) == 1
    code = tuple(line.text for line in listing.lines if not (is_straight and line.text.endswith(":")))
    return FaultReport(subject.text, compiler.command(subject.mode, "fault.ll") if compiler else "", code,
                       checked.judgement.witness, checked.caveats)


class Shrinker:
    """Remembers what it has compiled: the faults of one cause shrink through the same expressions."""

    def __init__(self, compiler: Compiler) -> None:
        self.compiler = compiler
        self._deadline = 0.0
        self._checked: dict[object, Checked] = {}
        self._licensed: dict[tuple[Compiland, int], Checked] = {}

    def forget_beyond(self, count: int) -> None:
        if len(self._checked) > count:
            self._checked.clear()
            self._licensed.clear()

    def smallest(self, checked: Checked, start: Iterable[Computation], deadline: float) -> Checked:
        """The smallest function with a fault of the same kind; `checked` itself if no start shows one in time."""
        self._deadline = deadline
        rung, candidates, terms, best = self._rung(checked), iter(start), 0, None
        while terms < MAX_SHRINK_TERMS and monotonic() < deadline and (tried := [*islice(candidates, _TRIED_TOGETHER)]):
            terms += sum(len(ordered([expression.root])) for expression in tried)
            for expression, result in self._check(tried):
                # A fault on the top step hides any other in the same code, so the search may pass to one.
                hidden = result.subject.mode == checked.subject.mode and self._is_on_top(result)
                if hidden or self._is_at(result, rung):
                    rung = _REASSOC - 1 if hidden else rung
                    checked, best, candidates = result, expression, map(Computation.renamed, _simpler(expression))
                    break
        # A witness that fails under the most licence shows this fault, and not a lesser one beside it.
        shown = self._under(checked, rung)
        checked = shown if shown.verdict == "wrong" else checked
        return replace(checked, subject=subjects_of([best])[0]) if best else checked

    def missing_licence(self, smallest: Checked) -> str:
        """The flags that would have permitted the code that was just shrunk; empty where none is proved to."""
        rung = _LADDER.index(smallest.added_flags)
        if rung + 1 < _REASSOC:
            return spell(_LADDER[rung + 1])
        # Under reassoc, little can be refuted, so only a proof says anything.
        return "reassoc" if self._under(smallest, _REASSOC).is_proved else ""

    def _check(self, expressions: Sequence[Computation]) -> Iterator[tuple[Computation, Checked]]:
        new = {expression.key: expression for expression in expressions if expression.key not in self._checked}
        subjects = dict(zip(new, subjects_of(list(new.values())), strict=True)) if new else {}
        listings = dict(self.compiler.compile(list(subjects.values())))
        for expression in expressions:
            if monotonic() >= self._deadline:
                return
            if expression.key not in self._checked:
                subject, effort = subjects[expression.key], _until(self._deadline, SEARCH)
                self._checked[expression.key] = check_listing(subject, listings[subject], effort)
            yield expression, self._checked[expression.key]

    def _rung(self, checked: Checked) -> int:
        """The last step of the ladder under which the code is still wrong."""
        excusing = (step for step in range(1, _REASSOC) if self._under(checked, step).verdict != "wrong")
        return next(excusing, _REASSOC) - 1

    def _is_on_top(self, checked: Checked) -> bool:
        return checked.verdict == "wrong" and self._rung(checked) == _REASSOC - 1

    def _is_at(self, checked: Checked, rung: int) -> bool:
        """Wrong at this step and not at the next, or shrinking would drift from one fault into another."""
        if self._under(checked, rung).verdict != "wrong":
            return False
        return rung + 1 == _REASSOC or self._under(checked, rung + 1).verdict != "wrong"

    def _under(self, checked: Checked, rung: int) -> Checked:
        if not rung or checked.verdict != "wrong":
            return checked
        if (checked.subject, rung) not in self._licensed:
            licensed = replace(checked, added_flags=_LADDER[rung])
            self._licensed[checked.subject, rung] = licensed.judged_again(_until(self._deadline, SEARCH))
        return self._licensed[checked.subject, rung]


def starting_points(subject: Compiland) -> Iterator[Computation]:
    """Each lane of a function that only computes, as a scalar function and then as a vector one; or its regions."""
    function, found = subject.function, []
    if only_computes(function) and function.result is not None:
        type_, attributes = function.result.type, tuple(steering_attributes(function).items())
        roots = TermBuilder().lanes(function.result)
        for lanes in dict.fromkeys((None, type_.lanes if type_.is_vector else None)):
            found += [Computation(root, subject.mode, lanes, attributes) for root in roots]
    else:
        found = [expression for _, expression in regions(function, subject.mode)]
    renamed = [expression.renamed() for expression in found if inputs_of([expression.root])]
    yield from {expression.key: expression for expression in renamed}.values()


def _simpler(expression: Computation) -> Iterator[Computation]:
    if expression.lanes:
        yield replace(expression, lanes=None)
    yield from (replace(expression, root=root) for root in _simpler_roots(expression.root) if inputs_of([root]))
    yield from _in_simpler_modes(expression)


def _simpler_roots(root: Term) -> Iterator[Term]:
    """The larger reductions come first."""
    terms = ordered([root])
    operations = [term for term in terms if term.args]
    inner = operations[:-1]
    for from_inputs, from_result in zip(inner, reversed(inner), strict=True):
        yield _replaced(root, from_result, variable("?", from_result.type))
        if isinstance(from_inputs.type, Format):
            yield from_inputs
    yield from (_replaced(root, term, arg) for term in reversed(inner) for arg in term.args if arg.type == term.type)
    yield from (_replaced(root, term, variable("?", term.type)) for term in terms if term.op == "constant")
    yield from _with_a_use_apart(root, operations)
    for flag in sorted(NO_FLAGS.union(*(term.flags for term in operations))):
        yield reflagged((root,), keep=FAST - {flag})[0]
    for term in reversed(operations):
        yield from (_replaced(root, term, term.rebuilt(term.args, term.flags - {flag})) for flag in sorted(term.flags))


def _replaced(root: Term, old: Term, new: Term) -> Term:
    return transform([root], lambda term, args: new if term is old else term if args == term.args
                     else term.rebuilt(args))[0]


def _with_a_use_apart(root: Term, operations: list[Term]) -> Iterator[Term]:
    """One use of an input that is read several times becomes an input of its own."""
    uses = [(term, index, arg) for term in operations for index, arg in enumerate(term.args) if arg.op == "input"]
    names = [arg.detail for _, _, arg in uses]
    for term, index, arg in uses:
        if names.count(arg.detail) > 1:
            args = (*term.args[:index], variable("?", arg.type), *term.args[index + 1:])
            yield _replaced(root, term, term.rebuilt(args))


def _in_simpler_modes(expression: Computation) -> Iterator[Computation]:
    mode, environment = expression.mode, expression.mode.environment
    if environment.denormal != IEEE or environment.mode(FLOAT) != IEEE:
        plain = replace(environment, denormal=IEEE, denormal_f32=None)
        yield replace(expression, mode=replace(mode, environment=plain))
    if environment.denormal != IEEE and environment.mode(FLOAT) != IEEE:
        only_float = replace(environment, denormal=IEEE, denormal_f32=environment.mode(FLOAT))
        yield replace(expression, mode=replace(mode, environment=only_float))
    if expression.attributes:
        yield replace(expression, mode=replace(mode, attribute_flags=NO_FLAGS), attributes=())
    if mode.features:
        yield replace(expression, mode=replace(mode, features=""))
    if mode.fp_contract != "on":
        yield replace(expression, mode=replace(mode, fp_contract="on"))
