"""Looks for an input that shows a difference, among callers that can exist, with each loop unrolled."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from fmacontract.equivalence.observations import Aspect, Observation
from fmacontract.equivalence.questions import Pair, Question
from fmacontract.equivalence.skeleton.proving import copied
from fmacontract.ir.execution.broken_promises import forbidden_meetings, limits_its_callees
from fmacontract.ir.execution.events import EventKind
from fmacontract.ir.execution.state import Options
from fmacontract.ir.execution.world import World, realistic_size
from fmacontract.ir.instructions import MemoryAccess, Store
from fmacontract.ir.model import Function
from proofs.claims import Claim
from semantics.terms import Term, constant, ordered, transform

UNROLLINGS = (2, 5, 17)
_MAX_ALIASINGS = 12

Aliases = dict[int, tuple[int, int]]


class Scenario:
    """One arrangement of memory, as a claim whose every counterexample is a real one."""

    def __init__(self, pair: Pair, aliases: Aliases, unroll: int, deadline: float) -> None:
        world = World(has_poison=not pair.target.is_machine_code, is_realistic=True, aliases=aliases,
                      keeps_accesses_apart=_metadata_may_separate(pair.source))
        world.callees_touch_memory = not limits_its_callees(pair.source)
        self.question = question = Question(pair, world, Options(unroll=unroll, deadline=deadline))
        self.is_cut_short = any(side.unfinished is not world.fold.false for side in (question.source, question.target))
        self.addresses = {base: (2 * number + 2) * realistic_size(base.type.width)
                          for number, base in enumerate(world.addresses.allocations)}
        excluded = [question.excuse, question.source.unfinished, question.target.unfinished, *world.unrealistic,
                    *self._unexplained_events(), *forbidden_meetings(world, question.source.needs)]
        tables = [allocation.data for allocation in world.addresses.allocations.values() if allocation.data]
        if len(set(tables)) < len(tables):  # Equal constants may be merged or renamed.
            excluded.append(world.fold.true)
        self.claim = self.placed(question.claim(world.fold.any_of(excluded)))

    def _unexplained_events(self) -> Iterator[Term]:
        """A call that only one side makes may be one that a compiler knows, or be paired with the wrong one."""
        question, fold = self.question, self.question.fold
        skips = fold.either(question.source.skips_positions, question.target.skips_positions)
        for seen in question.observations:
            if seen.aspect is Aspect.HAPPENING and seen.kind is not EventKind.RETURN:
                differs = fold.test("ne", seen.source, seen.target)
                yield fold.both(differs, skips) if _is_surely_kept(seen, question.pair.target) else differs

    def placed(self, claim: Claim) -> Claim:
        return replace(
            claim, source=self.with_addresses(claim.source), target=copied(self.with_addresses(claim.target))
        )

    def with_addresses(self, roots: tuple[Term, ...]) -> tuple[Term, ...]:
        def place(term: Term, args: tuple[Term, ...]) -> Term:
            if term in self.addresses:
                return constant(term.type, self.addresses[term] % (1 << term.type.width))
            return term.rebuilt(args) if args else term

        return transform(roots, place)

    def can_show(self, output: int) -> bool:
        """Not where the difference may rest on an input that no caller chooses, or on two choices of one address."""
        world = self.question.world
        doubtful = {term.detail for term in world.doubtful}
        cone = ordered([self.claim.source[output], self.claim.target[output]])
        if any(term.op == "input" and term.detail in doubtful for term in cone):
            return False
        places = [cell.location for cell in world.cells]
        places += [seen.location for seen in self.question.observations if seen.location]
        return not any(term.flags or term.op in ("fmuladd", "freeze")
                       for term in ordered(location.varying for location in places))


def _is_surely_kept(seen: Observation, target: Function) -> bool:
    """No function of the C library that takes only numbers and gives nothing can be left out."""
    instruction = seen.instruction
    if isinstance(instruction, MemoryAccess):
        # Atomic accesses may be merged, or given a stronger ordering. A back end may have to split a wide access.
        return instruction.ordering is None and not target.is_machine_code
    return instruction.type.text == "void" and all(operand.type.is_number for operand in instruction.operands)


def arrangements(source: Function) -> list[Aliases]:
    """All pointers apart; then two at a time at one address, or one element apart."""
    stores = [instruction for instruction in source.instructions() if isinstance(instruction, Store)]
    if not stores or _metadata_may_separate(source):
        return [{}]
    callees = {instruction.callee for instruction in source.instructions()}
    if any(parameter.attributes.noalias for function in source.module.functions if function.name in callees
           for parameter in function.parameters):
        return [{}]
    pointers = [index for index, parameter in enumerate(source.parameters) if parameter.type.is_pointer
                and not parameter.attributes.noalias and not parameter.attributes.by_value
                and not any(name.startswith("dead_on_return") for name in parameter.attributes.others)]
    size = source.module.layout.stored_size(stores[0].value.type)
    shared = [{later: (earlier, offset)} for offset in (0, size, -size) for earlier, later in combinations(pointers, 2)
              if source.parameters[earlier].type is source.parameters[later].type]
    return [{}, *shared[:_MAX_ALIASINGS]]


def _metadata_may_separate(source: Function) -> bool:
    """Whether it may promise that two accesses never meet. One type tag on all of them does not."""
    annotations = {tuple(instruction.qualifiers.annotations.items()) for instruction in source.instructions()
                   if isinstance(instruction, MemoryAccess)}
    return len(annotations) > 1 or any(kind != "tbaa" for each in annotations for kind, _ in each)
