"""Terms as nodes of the circuit, with a node for where each is poison. A result of arithmetic is an unknown."""

from collections.abc import Mapping
from typing import NamedTuple

from fmacontract.equivalence.skeleton.circuit import BitMover, Circuit
from fmacontract.equivalence.skeleton.problem import Problem
from fmacontract.equivalence.skeleton.views import Encoded
from semantics.flags import NO_FLAGS, POISONING, Flags
from semantics.formats import Format
from semantics.operations import OPERATIONS
from semantics.terms import Term


class Approach(NamedTuple):
    facts: Mapping[Term, bool]  # Conditions in the circuit that are taken to hold, or not to.
    follows_undef: bool = True  # The source's undef in a select is the target's undef, or else the other arm.
    ignored_flags: Flags = NO_FLAGS  # Of nnan and ninf in the skeleton, on both sides.
    unpaired: frozenset[Term] = frozenset()  # Arithmetic of the source's that gets no twin.


class Encoder:
    def __init__(self, problem: Problem, circuit: Circuit, approach: Approach) -> None:
        self.problem, self.circuit, self.approach = problem, circuit, approach
        self.images: dict[Term, Encoded] = {}
        self.own_poison: dict[Term, Term] = {}  # Where the target's arithmetic makes poison of what is not.
        self.source_flags: set[str] = set()  # Those that make the source's skeleton poison.
        self._frozen: list[Term] = []

    def condition(self, term: Term) -> Term:
        """The value of an i1, or what the facts say of it."""
        node = self.images[term].value
        plain = self.circuit.without_negation(node)
        if plain not in self.approach.facts:
            return node
        return self.circuit.true if self.approach.facts[plain] == (plain is node) else self.circuit.false

    def live_operands(self, term: Term) -> tuple[Term, ...]:
        if term.op == "select" and (condition := self.condition(term.args[0])).op == "constant":
            return term.args[0], term.args[2 - condition.detail]
        return self.problem.operands(term)

    def image(self, term: Term) -> Encoded:
        """Of any term but the source's arithmetic."""
        if term.op == "constant":
            return Encoded(self.circuit.constant(term.type, term.detail), self.circuit.false)
        if term.op == "input":
            return self._input(term)
        if term.op == "freeze":
            return self._freeze(term)
        return self._arithmetic(term) if self.problem.is_arithmetic(term) else self.moved(term)

    def _input(self, term: Term) -> Encoded:
        circuit = self.circuit
        function, arguments = self.problem.applications.get(term, (term.detail, ()))
        values = [self.images[argument].value for argument in arguments]
        may_be_poison = term.detail in self.problem.claim.poisonable
        return Encoded(circuit.unknown(function, term.type.width, values),
                     circuit.unknown(("poison", function), 1, values) if may_be_poison else circuit.false)

    def _freeze(self, term: Term) -> Encoded:
        circuit, operand = self.circuit, self.images[term.args[0]]
        chosen = circuit.unknown(term, term.type.width)
        if term in self.problem.source_homes:
            alike = [other for other in self._frozen
                     if other.type == term.type and self.problem.is_as_seldom(other, term)]
            twin = min(alike, key=lambda other: self.images[other.args[0]] != operand, default=None)
            chosen = self.images[twin].value if twin else operand.value
            if twin and len(alike) > 1:
                self._frozen.remove(twin)
        else:
            self._frozen.append(term)
        return Encoded(circuit.select(operand.poison, chosen, operand.value), circuit.false)

    def moved(self, term: Term) -> Encoded:
        """Of an operation that does not round, as written."""
        circuit, operands = self.circuit, [self.images[arg] for arg in term.args]
        if term.op == "is_poison":
            return Encoded(operands[0].poison, circuit.false)
        if term.op == "poison_if":
            return Encoded(operands[1].value, circuit.any_of([*operands[0], operands[1].poison]))
        formats = [part.type for part in (*term.args, term) if isinstance(part.type, Format)]
        kernel = BitMover(circuit, formats[0] if formats else None)
        if term.op == "select":
            value, poison = self._selected(term, *operands)
            checked = [(term, value)]
        else:
            value = OPERATIONS[term.op].meaning(kernel, term, *(operand.value for operand in operands))
            poison = circuit.any_of(operand.poison for operand in operands)
            checked = [(term, value), *((arg, self.images[arg].value) for arg in term.args)]
        flags = (term.flags & POISONING) - self.approach.ignored_flags
        if term in self.problem.source_homes:
            self.source_flags |= flags
        tests = [test for flag, test in (("nnan", kernel.is_nan), ("ninf", kernel.is_infinite)) if flag in flags]
        broken = [test(node) for part, node in checked if isinstance(part.type, Format) for test in tests]
        return Encoded(value, circuit.any_of([poison, *broken]))

    def undef_arm(self, term: Term) -> int | None:
        """Of a select of the source, the position of an undef that is taken to be the other arm."""
        if self.approach.follows_undef or term.op != "select":
            return None
        found = [
            index for index in (1, 2) if is_undef(term.args[index]) and term.args[index] in self.problem.source_homes
        ]
        return found[0] if len(found) == 1 else None

    def _selected(self, term: Term, test: Encoded, first: Encoded, second: Encoded) -> Encoded:
        circuit, condition = self.circuit, self.condition(term.args[0])
        value = {1: second.value, 2: first.value}.get(self.undef_arm(term) or 0)
        return Encoded(value or circuit.select(condition, first.value, second.value),
                     circuit.any_of([test.poison, circuit.select(condition, first.poison, second.poison)]))

    def _arithmetic(self, term: Term) -> Encoded:
        circuit, operation = self.circuit, OPERATIONS[term.op]
        key: object = term
        if self.problem.claim.target_is_machine:  # A machine gives the same each time.
            values = [self.images[arg].value for arg in term.args]
            pair = frozenset(values[:2]) if operation.commutative else tuple(values[:2])
            key = term.op, term.type, term.args[0].type, term.detail, term.rounding, pair, *values[2:]
        can_make_poison = term.flags & POISONING or operation.undefined
        own = self.own_poison[term] = circuit.unknown(("poison", key), 1) if can_make_poison else circuit.false
        return Encoded(circuit.unknown(key, term.type.width),
                     circuit.any_of([own, *(self.images[arg].poison for arg in term.args)]))


def is_undef(term: Term) -> bool:
    return term.op == "freeze" and term.label == "undef"
