"""Two functions, run in one world, as one claim."""

from dataclasses import dataclass, replace
from functools import cached_property

from fmacontract.equivalence.coverage import foreign_pointer, uncovered
from fmacontract.equivalence.inlining import inliner
from fmacontract.equivalence.observations import Aspect, Observation, Observer
from fmacontract.equivalence.skeleton.problem import Problem
from fmacontract.ir.execution.addresses import Storage
from fmacontract.ir.execution.events import EventKind
from fmacontract.ir.execution.executor import execute
from fmacontract.ir.execution.state import Options
from fmacontract.ir.execution.world import World
from fmacontract.ir.instructions import Address, Return
from fmacontract.ir.model import Constant, Function
from fmacontract.ir.modes import Mode
from proofs.claims import Claim
from semantics.environment import SETTABLE_ROUNDINGS
from semantics.terms import Term

MAX_LANES_JUDGED_APART = 16
_LANE_MOVES = ("extractelement", "insertelement", "shufflevector", "bitcast")


@dataclass(frozen=True)
class Pair:
    """For machine code, the modes are those that the hardware realises."""

    source: Function
    target: Function
    source_mode: Mode
    target_mode: Mode
    diagnose: bool = True  # Whether a witness comes with a trace and remedies.


class Question:
    """Raises what `execute` does, and Mismatch."""

    def __init__(self, pair: Pair, world: World, options: Options) -> None:
        self.pair, self.world, self.fold = pair, world, world.fold
        options = replace(
            options,
            one_lane=_is_lanewise(pair.source) and _is_lanewise(pair.target),
            target_is_machine=pair.target.is_machine_code,
            reference=pair.source,
            inline=inliner(pair.source, pair.target),
        )
        world.bases_may_stray = not pair.target.is_machine_code and any(
            isinstance(step, Address) and "inbounds" not in step.flags for step in pair.source.instructions())
        # Doubt about undef counts against a proof, and against a witness.
        self.source = execute(pair.source, replace(options, extra_flags=pair.source_mode.flags,
                                                   undef_spreads=world.is_realistic), world)
        target_flags = frozenset() if pair.target.is_machine_code else pair.target_mode.attribute_flags
        self.target = execute(pair.target, replace(options, extra_flags=target_flags,
                                                   undef_spreads=not world.is_realistic), world)
        world.unrealistic += [self.fold.test("ne", mode, index) for mode in self.target.rounding_modes
                              for index, rounding in enumerate(SETTABLE_ROUNDINGS)
                              if rounding in self.source.assumed_roundings]
        self.observer = Observer(self.source, self.target)
        self.observations = list(self.observer.observations())
        self.faults = {condition: cause for condition, cause in self.target.undefined.items()
                       if condition not in self.source.undefined}

    @property
    def has_loops(self) -> bool:
        return self.source.has_cut_loops or self.target.has_cut_loops

    @property
    def is_realistic(self) -> bool:
        """Whether every input of the claim is one that a caller can give."""
        sides, world = (self.source, self.target), self.world
        return not (world.applications or world.unrealistic or world.doubtful or self.has_loops or self.unvouched
                    or any(side.needs or (side.undefs.uses and side.undefined) for side in sides)
                    or any(event.kind is not EventKind.RETURN for side in sides for event in side.events)
                    or any(allocation.storage not in (Storage.PARAMETER, Storage.NOALIAS) or allocation.dereferenceable
                           for allocation in world.addresses.allocations.values()))

    @cached_property
    def excuse(self) -> Term:
        """Where the target may do anything."""
        return self.fold.any_of([*self.world.impossible, *self.source.impossible, *self.source.undefined])

    @cached_property
    def unvouched(self) -> list[Term]:
        """Where the target touches memory, calls a function or gives out a pointer without the source's word."""
        fold, source, target = self.fold, self.source, self.target
        found = list(uncovered(source, target.needs))
        found += [fold.both(seen.condition, foreign_pointer(self.world, seen.source, seen.target))
                  for seen in self._pointers_given_out()]
        if target.errno_is_open is not source.errno_is_open:
            found.append(fold.both(target.errno_is_open, fold.negation(source.errno_is_open)))
        return [condition for condition in dict.fromkeys(found) if condition is not fold.false]

    def _pointers_given_out(self) -> list[Observation]:
        """And the integers of their size. A machine's addresses are only numbers."""
        if self.pair.target.is_machine_code:
            return []
        types = {base.type for base in self.world.addresses.allocations}
        return [seen for seen in self.observations if seen.source is not seen.target and seen.source.type in types]

    def claim(self, excuse: Term) -> Claim:
        """One output for each observation, then one that is poison where the target is undefined, if it can be."""
        fold = self.fold
        source = [fold.poison_if(fold.either(excuse, fold.negation(seen.condition)), seen.source)
                  for seen in self.observations]
        target = [seen.target for seen in self.observations]
        if self.faults:
            source.append(fold.poison_if(excuse, fold.false))
            target.append(fold.poison_if(fold.any_of(self.target.undefined), fold.false))
        return self.between(tuple(source), tuple(target))

    def between(self, source: tuple[Term, ...], target: tuple[Term, ...]) -> Claim:
        ours, theirs = self.pair.source_mode, self.pair.target_mode
        return Claim(source, target, ours.environment, tuple(dict.fromkeys(ours.tininess + theirs.tininess)),
                     target_environment=None if theirs.environment == ours.environment else theirs.environment,
                     target_is_machine=self.pair.target.is_machine_code, poisonable=frozenset(self.world.poisonable))

    def problem(self, only_accesses: bool = False) -> Problem:
        """The claim, and that every access of the target is vouched for."""
        claim, fold = self.claim(self.excuse), self.fold
        if only_accesses:
            claim = replace(claim, source=(), target=())
        if self.unvouched:
            claim = replace(claim, source=(*claim.source, fold.poison_if(self.excuse, fold.any_of(self.unvouched))),
                            target=(*claim.target, fold.false))
        return Problem(claim, self.world.applications, self.source.homes, self.target.homes, self.has_loops,
                       self._target_conditions())

    def _target_conditions(self) -> tuple[Term, ...]:
        if not self.unvouched:
            return ()
        needs, addresses = self.target.needs, self.world.addresses
        return (*(need.condition for need in needs), *(need.call for need in needs if need.call),
                *(addresses.address_of(need.location) for need in needs if need.location), self.target.errno_is_open)

    def result_lanes(self) -> list[Observation]:
        return [seen for seen in self.observations if (seen.kind, seen.aspect) == (EventKind.RETURN, Aspect.ARGUMENT)]


def _is_lanewise(function: Function) -> bool:
    """Whether it has many lanes and treats all alike, so that one stands for all."""
    lanes = function.return_type.lanes
    if lanes <= MAX_LANES_JUDGED_APART:
        return False
    for instruction in function.instructions():
        if not isinstance(instruction, Return) and (not instruction.is_arithmetic or instruction.op in _LANE_MOVES):
            return False
        if any(isinstance(operand, Constant) and operand.splat is None for operand in instruction.operands):
            return False
    return True
