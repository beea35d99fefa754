"""Puts both sides into one circuit, with the target's values in place of the source's wherever they seem equal.

Each such guess is either a pair for the prover, or a duty: the condition under which it is wrong, which Z3 must refute
wherever an output depends on it. So a bad guess can only lose a proof.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from fmacontract.equivalence.skeleton.circuit import SAMPLES, Circuit
from fmacontract.equivalence.skeleton.encoding import Approach, Encoder
from fmacontract.equivalence.skeleton.problem import Problem, is_transparent
from fmacontract.equivalence.skeleton.views import Encoded, Views, without_signs
from proofs.fingerprints import unsigned
from proofs.smt.solvers import Budget
from semantics.environment import Environment
from semantics.evaluation import evaluate
from semantics.flags import POISONING
from semantics.formats import Format, Type
from semantics.operations import OPERATIONS
from semantics.terms import Term, constant

_MAX_CANDIDATES = 40


class Twin(NamedTuple):
    view: Term
    node: Term
    term: Term | None = None  # None for an input or a constant.


class Sweep:
    def __init__(self, problem: Problem, circuit: Circuit, approach: Approach, budget: Budget) -> None:
        """Raises OutOfTime."""
        self.problem, self.circuit = problem, circuit
        self.encoder = Encoder(problem, circuit, approach)
        self.images = self.encoder.images
        self._prints: dict[Term, int] = {}
        names: dict[Term, str] = {}
        self.source, self.target = (Views(circuit, self.images, names, self._prints) for _ in range(2))
        self.pairs: dict[Term, tuple[Term, Twin]] = {}  # For the source's arithmetic: its view, and the target's.
        self.duties: dict[Term, Term] = {}
        self._twins: dict[tuple[Type, int], list[Twin]] = {}
        self._uses: Counter[Term | None] = Counter()
        self._inner_poison: dict[Term, Term] = {}  # By the target's view.
        self._guessed: list[Term] = []  # Nodes of the source that were taken for others.
        self._unmatched: dict[Type, list[Term]] = {}  # The target's inputs that the source has yet to use.
        self._sweep_target(budget)
        self._order = [term for term in problem.order(problem.claim.source) if term not in self.images]
        self._own = set(self._order)
        self._wanted = self._read_by_skeleton()
        for term in budget.timed(self._order):
            is_ours = term in problem.source_homes and problem.is_arithmetic(term)
            self.images[term] = self._source_arithmetic(term) if is_ours else self.encoder.image(term)

    def _sweep_target(self, budget: Budget) -> None:
        problem, views = self.problem, self.target
        for term in budget.timed(problem.order(problem.target_roots)):
            self.images[term] = self.encoder.image(term)
        for term in budget.timed(problem.order(problem.target_roots, self.encoder.live_operands)):
            if not problem.is_arithmetic(term):
                continue
            node = self.images[term].value
            if (node, term.type) in views.results:
                views.of[term] = views.results[node, term.type]
                continue
            view = views.results[node, term.type] = views.add(term)
            self._inner_poison[view] = self.circuit.any_of([self.encoder.own_poison[term],
                                                            *map(self._poison_within, view.args)])
            self._twins.setdefault(self._key(view), []).append(Twin(view, node, term))
        for node, type_ in views.inputs:
            self._unmatched.setdefault(type_, []).append(node)

    def _poison_within(self, view: Term) -> Term:
        while view.args and view not in self._inner_poison:
            view = view.args[-1]
        return self._inner_poison.get(view, self.circuit.false)

    def _key(self, view: Term) -> tuple[Type, int]:
        return view.type, unsigned(self._prints[view])

    def _read_by_skeleton(self) -> set[Term]:
        """The terms whose bits are needed, and not merely their place in more arithmetic."""
        wanted = set(self.problem.claim.source)
        for term in reversed(self._order):
            if self.problem.is_arithmetic(term):
                wanted.update(() if _rounds(term) else term.args)
            elif term in wanted or not is_transparent(term) or term.flags & POISONING:
                wanted.update(self.problem.operands(term))
            else:
                wanted.update(term.args[:-1])
        return wanted

    def _source_arithmetic(self, term: Term) -> Encoded:
        circuit, views = self.circuit, self.source
        for arg in term.args:
            if leaf := views.leaf_under(arg):
                self._match_leaf(leaf)
        view = views.add(term)
        poison = circuit.any_of(self.images[arg].poison for arg in term.args)
        twin = None if term in self.encoder.approach.unpaired else self._twin(term, view)
        if twin is None and not _rounds(term):
            del views.of[term]
            return self.encoder.moved(term)
        if twin is None or (term not in self._wanted and twin.node.op != "constant"):
            self.duties.update({term: circuit.negation(poison)} if term in self._wanted else {})
            return Encoded(circuit.unknown(term, term.type.width), poison)
        self.pairs[term] = view, twin
        node, signs = without_signs(twin.node, term.type)
        if twin.term:
            views.results.setdefault((node, term.type), views.negated(view) if signs else view)
        elif node.op == "constant":
            views.of[term] = twin.view
        return Encoded(twin.node, circuit.any_of([poison, self._poison_within(twin.view)]))

    def twin_of(self, term: Term) -> Twin | None:
        """Also for arithmetic that only more arithmetic reads."""
        return self.pairs[term][1] if term in self.pairs else self._twin(term, self.source.of[term])

    def _twin(self, term: Term, view: Term) -> Twin | None:
        key = self._key(view)
        found = self._twins.get(key, [])[:_MAX_CANDIDATES]
        if not found:
            if all(arg.op == "constant" for arg in view.args):
                return self._folded(view)
            return self._passed_through(view, key) if term in self._wanted else None
        twin = min(found, key=lambda other: self._distance(term, view, other))
        self._uses[twin.term] += 1
        return self._signed(view, twin)

    def _distance(self, term: Term, view: Term, twin: Twin) -> tuple[object, ...]:
        other = twin.view
        same_operands = sorted(map(self._size, view.args)) == sorted(map(self._size, other.args))
        return (not same_operands or other.op != view.op or other.detail != view.detail, self._uses[twin.term],
                other.label != term.label, other.op != view.op)

    def _size(self, view: Term) -> int:
        return unsigned(self._prints[view])

    def _signed(self, view: Term, twin: Twin) -> Twin:
        if self._prints[view] == self._prints[twin.view] or not isinstance(view.type, Format):
            return twin
        return Twin(
            self.target.negated(twin.view), self.circuit.binary("xor", twin.node, view.type.sign_bit), twin.term
        )

    def _folded(self, view: Term) -> Twin | None:
        (bits,) = evaluate([view], {}, Environment())
        if bits is None or (isinstance(view.type, Format) and view.type.is_nan(bits)):
            return None
        return Twin(self.target.printed(constant(view.type, bits)), self.circuit.constant(view.type, bits))

    def _passed_through(self, view: Term, key: tuple[Type, int]) -> Twin | None:
        """For an operation that the target has dropped."""
        for (node, _), other in self.source.inputs.items():
            if self._key(other) == key:
                return self._signed(view, Twin(other, node))
        return None

    def _match_leaf(self, leaf: Term) -> None:
        """Takes a value of the source's skeleton for the one of the target's that it agrees with most."""
        circuit, image = self.circuit, self.images[leaf]
        node, signs = without_signs(image.value, leaf.type)
        unmatched = self._unmatched.get(leaf.type, [])
        if (node, leaf.type) in self.target.inputs:
            if node in unmatched[:_MAX_CANDIDATES]:
                unmatched.remove(node)
            return
        if leaf not in self._own or not node.args or (node, leaf.type) in self.source.results:
            return
        likeness, partner = max(self._likenesses(node, leaf.type), key=lambda pair: pair[0],
                                default=(0, node))
        if likeness < 0.5:
            return
        if (plain := without_signs(partner, leaf.type)[0]) in unmatched:
            unmatched.remove(plain)
        for op in signs:
            assert isinstance(leaf.type, Format)
            partner = circuit.binary("xor" if op == "fneg" else "and", partner, leaf.type.sign_bit - (op == "fabs"))
        self._guessed.append(node)
        self.duties[leaf] = circuit.all_of([circuit.negation(image.poison), circuit.binary("ne", image.value, partner)])
        self.images[leaf] = Encoded(partner, image.poison)

    def _likenesses(self, node: Term, type_: Type) -> Iterator[tuple[float, Term]]:
        circuit, ours = self.circuit, _arms(node, type_)
        unmatched = self._unmatched.get(type_, [])[:_MAX_CANDIDATES]
        others = [other for other, kind in self.target.inputs if kind == type_ and other not in unmatched]
        for other in (*unmatched, *others[:_MAX_CANDIDATES]):
            bonus = 0.01 if other in unmatched else 0
            if _arms(other, type_) == ours:
                bonus += 0.4
            flipped = [circuit.binary("xor", other, type_.sign_bit)] if isinstance(type_, Format) else []
            for candidate in (other, *flipped):
                agreed = sum(a == b for a, b in zip(circuit.samples(node), circuit.samples(candidate), strict=True))
                yield agreed / SAMPLES + bonus, candidate

    def faults(self) -> list[Term]:
        """Conditions that must all be impossible."""
        circuit, claim = self.circuit, self.problem.claim
        faults = []
        for source, target in zip(claim.source, claim.target, strict=True):
            ours, theirs = self.images[source], self.images[target]
            parts = [self.images[arg] for arg in source.args] if source.op == "poison_if" else []
            excuses = [*parts[0], parts[1].poison] if parts else [ours.poison]
            causes = [circuit.beyond(theirs.poison, excuses), circuit.binary("ne", ours.value, theirs.value)]
            faults.append(circuit.all_of([circuit.any_of(causes), circuit.negation(ours.poison)]))
        if self.duties:
            needed = self._needed
            faults += [circuit.all_of([needed.get(term, circuit.false), duty]) for term, duty in self.duties.items()]
        return [fault for fault in dict.fromkeys(faults) if fault is not circuit.false]

    @cached_property
    def _needed(self) -> dict[Term, Term]:
        """Where an output of the source depends on each term."""
        circuit = self.circuit
        needed = dict.fromkeys(self.problem.claim.source, circuit.true)
        for term in reversed(self._order):
            operands = self.problem.operands(term)
            conditions = [circuit.true] * len(operands)
            if term.op in ("select", "poison_if"):
                holds = self.encoder.condition(operands[0])
                conditions[1:] = [holds, circuit.negation(holds)][-len(operands) + 1:]
            for operand, condition in zip(operands, conditions, strict=True):
                here = circuit.all_of([needed.get(term, circuit.false), condition])
                needed[operand] = circuit.any_of([needed.get(operand, circuit.false), here])
        return needed

    def where_needed(self, terms: Iterable[Term]) -> Term:
        return self.circuit.any_of(self._needed.get(term, self.circuit.false) for term in terms)

    @cached_property
    def without_twin(self) -> Term:
        """Where an output depends on arithmetic of the source that has no twin."""
        return self.where_needed(
            term for term in self.duties if self.problem.is_arithmetic(term) and term not in self.pairs
        )

    def condition_to_split(self) -> Term | None:
        """One on which the two sides may choose between values at different depths of their arithmetic."""
        ours, theirs = self.source.inputs, self.target.inputs
        nodes = [*(node for node, type_ in ours if (node, type_) not in theirs),
                 *(node for node, type_ in theirs if (node, type_) not in ours), *self._guessed]
        is_repeated = any(len(twins) > 1 for twins in self._twins.values())
        if is_repeated or self.without_twin is not self.circuit.false:
            claim = self.problem.claim
            for source, target in zip(claim.source, claim.target, strict=True):
                values = self.images[target].value, self.images[source].value
                nodes += values if values[0] is not values[1] else ()
        conditions = (self.circuit.without_negation(node.args[0]) for node in nodes if node.op == "select")
        return next((condition for condition in conditions if condition not in self.encoder.approach.facts), None)


def _rounds(term: Term) -> bool:
    return OPERATIONS[term.op].flushes_operands


def _arms(node: Term, type_: Type) -> set[object]:
    """What a node chooses among, signs and addresses apart."""
    arms: set[object] = set()
    waiting, seen = [node], set[Term]()
    while waiting and len(seen) < _MAX_CANDIDATES:
        node = without_signs(waiting.pop(), type_)[0]
        if node in seen:
            continue
        seen.add(node)
        if node.op == "select":
            waiting += node.args[1:]
        else:
            arms.add((node.op, node.detail))
    return arms
