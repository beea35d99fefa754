"""What the skeleton is asked."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from fmacontract.ir.execution.world import Application, operands_of
from proofs.claims import Claim
from semantics.environment import Denormal
from semantics.formats import Format
from semantics.operations import OPERATIONS, Detail, Kind
from semantics.terms import Term

Homes = Mapping[Term, tuple[int, ...]]  # The loops around each operation that may make a choice.


@dataclass(frozen=True)
class Problem:
    """The claim's two sides may share terms that make no choice, and an output of the source may read the target's."""

    claim: Claim
    applications: Mapping[Term, Application]
    source_homes: Homes
    target_homes: Homes
    has_loops: bool
    target_terms: tuple[Term, ...] = ()  # Those that the source's outputs read, and that need not be outputs.

    @property
    def target_roots(self) -> tuple[Term, ...]:
        return self.claim.target + self.target_terms

    def operands(self, term: Term) -> tuple[Term, ...]:
        return operands_of(term, self.applications)

    def order(self, roots: Iterable[Term], operands: Callable[[Term], Sequence[Term]] | None = None) -> list[Term]:
        """Operands first."""
        operands = operands or self.operands
        order: dict[Term, None] = {}
        stack = list(roots)[::-1]
        while stack:
            missing = [arg for arg in operands(stack[-1]) if arg not in order]
            stack += missing[::-1]
            if not missing:
                order[stack.pop()] = None
        return list(order)

    def is_arithmetic(self, term: Term) -> bool:
        """Whether it is left to the prover: it rounds, flushes or chooses a zero's sign."""
        if not term.args:
            return False
        operation = OPERATIONS[term.op]
        if operation.kind is Kind.READER and operation.detail is Detail.FLOAT_PREDICATE:
            own = None if term in self.source_homes else self.claim.target_environment
            return (own or self.claim.environment).mode(term.args[0].format).input is not Denormal.IEEE
        return operation.flushes_operands or (
            "nsz" in term.flags and isinstance(term.type, Format)
        )

    def is_as_seldom(self, target: Term, source: Term) -> bool:
        """Whether the target's term stands in no loop that the source's is outside of."""
        loops = self.target_homes.get(target, ())
        return self.source_homes[source][:len(loops)] == loops


def is_transparent(term: Term) -> bool:
    """Whether contraction looks through it, to its last operand."""
    return term.op == "poison_if" or (bool(term.args) and OPERATIONS[term.op].kind is Kind.SIGN)
