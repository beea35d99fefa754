"""Shrinks a miscompiled function to its smallest form, and writes the report that a bug tracker wants."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from fmacontract.equivalence.compiled.compilers import Compiler, module_text
from fmacontract.equivalence.compiled.expressions import Expression
from fmacontract.equivalence.compiled.judging import Checked, check_listing
from fmacontract.equivalence.compiled.leaves import Leaf
from fmacontract.report.judgement import Example, judgement_of
from fmacontract.rules.coverage import reflagged
from proofs.claims import Claim, Effort
from proofs.prover import judge
from proofs.verdicts import Verdict, Wrong
from semantics.environment import IEEE, Environment
from semantics.flags import FAST, NO_FLAGS, spell
from semantics.formats import FLOAT, Format
from semantics.terms import Term, inputs_of, ordered, transform, variable

MAX_SHRINK_TERMS = 30_000  # Over all the functions tried for one fault.
# Sampling finds a fault at once, and a search for faults needs no proofs.
SEARCH = Effort(timeout=1.0, brute_force=False, shrink=False)
# Ever more licence. The first step that would excuse a fault tells its kind from others in the same code.
_LADDER = tuple(frozenset(flags.split()) for flags in (
    "", "nsz", "contract", "contract nsz", "contract nsz nnan ninf", "contract nsz nnan ninf arcp reassoc"))
_REASSOC = len(_LADDER) - 1  # Slow to judge, so it only names a cause: shrinking stops one step below.
_SIMPLEST_WITNESS = Effort(timeout=2.0, brute_force=False)
_TRIED_TOGETHER = 8


@dataclass(frozen=True)
class FaultReport:
    ir: str
    command: str
    instructions: tuple[str, ...]
    witness: Example
    caveats: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {"ir": self.ir, "command": self.command, "instructions": list(self.instructions),
                "witness": self.witness.to_json(), "caveats": list(self.caveats)}

    def lines(self) -> list[str]:
        example = self.witness
        return ["fault.ll:", *(f"  {line}" for line in self.ir.splitlines()),
                f"{self.command} gives:" if self.command else "the assembly:",
                *(f"  {line}" for line in self.instructions),
                f"input (denormals: {example.mode}):", *(f"  {name} = {v}" for name, v in example.inputs.items()),
                f"the IR gives   {example.source}",
                f"the code {'gives' if example.as_written else 'may give'} {example.target}",
                *(f"assumes: {caveat}" for caveat in self.caveats)]


def fault_report(checked: Checked, compiler: Compiler | None) -> FaultReport:
    leaf, claim, listing = checked.leaf, checked.claim, checked.listing
    assert claim is not None and listing is not None
    simplest = judge(claim, _SIMPLEST_WITNESS)
    verdict = simplest if isinstance(simplest, Wrong) else checked.verdict
    example = judgement_of("", claim, verdict, parameters=leaf.parameters, vector=leaf.result.type.is_vector,
                           diagnose=False).witness
    assert example is not None
    code = tuple(line.text for line in listing.lines if not line.text.startswith(".") and not line.text.endswith(":"))
    return FaultReport(module_text([leaf], ["f"]), compiler.command(leaf.mode, "fault.ll") if compiler else "", code,
                       example, checked.caveats)


class Shrinker:
    """Remembers what it has compiled: the faults of one cause shrink through the same expressions."""

    def __init__(self, compiler: Compiler, effort: Effort = SEARCH) -> None:
        self.compiler, self.effort = compiler, effort
        self._checked: dict[object, Checked] = {}
        self._licensed: dict[tuple[Leaf, int], Verdict] = {}

    def _check(self, expressions: Sequence[Expression]) -> list[Checked]:
        new = {expression.key: expression for expression in expressions if expression.key not in self._checked}
        keys = {expression.leaf(): key for key, expression in new.items()}
        for leaf, listing in self.compiler.compile(list(keys)):
            self._checked[keys[leaf]] = check_listing(leaf, listing, self.effort)
        return [self._checked[expression.key] for expression in expressions]

    def forget_beyond(self, count: int) -> None:
        if len(self._checked) > count:
            self._checked.clear()
            self._licensed.clear()

    def missing_licence(self, checked: Checked) -> str:
        """The flags that would have permitted a wrong function's code; empty where none is proved to."""
        rung = self._rung(checked)
        if rung + 1 < _REASSOC:
            return spell(_LADDER[rung + 1])
        # Under reassoc, little can be refuted, so only a proof says anything.
        return "reassoc" if self._under(checked, _REASSOC).proved else ""

    def smallest(self, checked: Checked, start: Sequence[Expression]) -> Checked:
        """The smallest function with a fault of the same kind; `checked` itself if no start shows one."""
        rung, candidates, terms = self._rung(checked), iter(start), 0
        while terms < MAX_SHRINK_TERMS and (tried := list(islice(candidates, _TRIED_TOGETHER))):
            terms += sum(len(ordered([expression.root])) for expression in tried)
            for expression, result in zip(tried, self._check(tried), strict=True):
                # A fault on the top step hides any other in the same code, so the search may pass to one.
                hidden = result.leaf.mode == checked.leaf.mode and self._is_on_top(result)
                if hidden or self._is_at(result, rung):
                    rung = _REASSOC - 1 if hidden else rung
                    checked, candidates = result, map(Expression.renamed, _simpler(expression))
                    break
        # A witness that fails under the most licence shows this fault, and not a lesser one beside it.
        return replace(checked, claim=_with_licence(checked, rung), verdict=self._under(checked, rung))

    def _rung(self, checked: Checked) -> int:
        """The last step of the ladder under which the code is still wrong."""
        excusing = (step for step in range(1, _REASSOC) if not isinstance(self._under(checked, step), Wrong))
        return next(excusing, _REASSOC) - 1

    def _is_on_top(self, checked: Checked) -> bool:
        return isinstance(checked.verdict, Wrong) and self._rung(checked) == _REASSOC - 1

    def _is_at(self, checked: Checked, rung: int) -> bool:
        """Wrong at this step and not at the next, or shrinking would drift from one fault into another."""
        if not isinstance(self._under(checked, rung), Wrong):
            return False
        return rung + 1 == _REASSOC or not isinstance(self._under(checked, rung + 1), Wrong)

    def _under(self, checked: Checked, rung: int) -> Verdict:
        if not rung or checked.claim is None or not isinstance(checked.verdict, Wrong):
            return checked.verdict
        if (checked.leaf, rung) not in self._licensed:
            self._licensed[checked.leaf, rung] = judge(_with_licence(checked, rung), self.effort)
        return self._licensed[checked.leaf, rung]


def _with_licence(checked: Checked, rung: int) -> Claim:
    assert checked.claim is not None
    return replace(checked.claim, source=reflagged(checked.claim.source, add=_LADDER[rung]))


def starting_points(checked: Checked) -> list[Expression]:
    """The faulty lane's computation as a scalar function, then as a vector one."""
    leaf, witness = checked.leaf, checked.verdict.witness
    assert witness is not None
    root, type_ = leaf.source[witness.output], leaf.result.type
    return [Expression(root, leaf.mode, lanes, tuple(leaf.attributes.items())).renamed()
            for lanes in dict.fromkeys((None, type_.lanes if type_.is_vector else None))]


def _simpler(expression: Expression) -> Iterator[Expression]:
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


def _in_simpler_modes(expression: Expression) -> Iterator[Expression]:
    mode, environment = expression.mode, expression.mode.environment
    if environment.denormal != IEEE or environment.mode(FLOAT) != IEEE:
        yield replace(expression, mode=replace(mode, environment=Environment()))
    if environment.denormal != IEEE and environment.mode(FLOAT) != IEEE:
        yield replace(expression, mode=replace(mode, environment=Environment(IEEE, environment.mode(FLOAT))))
    if expression.attributes:
        yield replace(expression, mode=replace(mode, attribute_flags=NO_FLAGS), attributes=())
    if mode.features:
        yield replace(expression, mode=replace(mode, features=""))
    if mode.fp_contract != "on":
        yield replace(expression, mode=replace(mode, fp_contract="on"))
