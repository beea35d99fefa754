"""The target may touch only memory that the source shows to be there, and call only what the source calls."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from fmacontract.ir.execution.addresses import Allocation, Storage, Whereabouts
from fmacontract.ir.execution.events import Need
from fmacontract.ir.execution.state import SymbolicState
from fmacontract.ir.execution.world import World
from semantics.terms import Term


def uncovered(run: SymbolicState, target: Sequence[Need]) -> Iterator[Term]:
    """For each need of the target's, where no need of the source's run vouches for it."""
    world, fold, source = run.world, run.fold, run.needs
    by_place: dict[object, list[Need]] = {}
    by_allocation: dict[Allocation | None, list[Need]] = {}
    for need in source:
        by_place.setdefault(need.location or need.call, []).append(need)
        by_allocation.setdefault(_identified(need.location), []).append(need)
    for need in target:
        alike = _vouchers(run, by_place.get(need.location or need.call, ()), need)
        if _is_granted(need) or any(other.size >= need.size and other.condition in (need.condition, fold.true)
                                    for other in alike):
            continue
        allocation = _identified(need.location)
        near = [*by_allocation.get(allocation, ()), *by_allocation.get(None, ())] if allocation else source
        yield fold.both(need.condition, fold.negation(_covered(world, need, list(_vouchers(run, near, need)))))


def foreign_pointer(world: World, source: Term, target: Term) -> Term:
    """Where the target's pointer is based on another object than the source's, even if the two are equal."""
    fold, alternatives = world.fold, world.addresses.alternatives
    ours = [(condition, place.allocation) for condition, place in alternatives(source) if _identified(place)]
    theirs = [(condition, place.allocation) for condition, place in (alternatives(target) if ours else ())
              if _identified(place) or (place.allocation is None and not place.is_fixed)]
    return fold.any_of(fold.both(first, second) for first, old in ours for second, new in theirs
                       if old is not new and first is not fold.negation(second))


def _identified(location: Whereabouts | None) -> Allocation | None:
    allocation = location.allocation if location else None
    return None if allocation is None or allocation.storage is Storage.UNKNOWN else allocation


def _vouchers(run: SymbolicState, candidates: Iterable[Need], theirs: Need) -> Iterator[Need]:
    """Each under the condition on which it vouches.

    Memory may be freed at a barrier, so no access may come after one that the source's came before. Another thread
    may own it until one, so no write may come before it either.
    """
    fold = run.fold
    for ours in candidates:
        is_alike = ours.promises >= theirs.promises and (ours.call is None) == (theirs.call is None)
        if not is_alike or (theirs.writes and not ours.writes):
            continue
        if ours.last_barrier == theirs.last_barrier or (ours.last_barrier > theirs.last_barrier and not theirs.writes):
            yield ours
            continue
        first, last = sorted((ours.last_barrier, theirs.last_barrier))
        parted = fold.any_of(condition for position, condition in run.barriers if first < position <= last)
        if parted not in (fold.true, ours.condition, theirs.condition):
            yield replace(ours, condition=fold.both(ours.condition, fold.negation(parted)))


def _is_granted(need: Need) -> bool:
    allocation = need.location.allocation if need.location else None
    if need.location is None or allocation is None or need.promises:
        return False
    is_within = need.location.is_fixed and 0 <= need.location.offset <= allocation.dereferenceable - need.size
    if need.writes:  # Another thread may be reading a global.
        return allocation.is_on_stack or allocation.is_copy
    return allocation.size is not None or is_within


def _covered(world: World, need: Need, others: Sequence[Need]) -> Term:
    fold = world.fold
    if need.location is None:
        assert need.call
        return fold.any_of(fold.both(other.condition, fold.test("eq", need.call, other.call))
                           for other in others if other.call)
    piece = min([need.size, *(other.size for other in others)])
    covered = fold.true
    for start in range(0, need.size, piece or 1):
        location, size = need.location.plus(start), min(piece, need.size - start)
        covered = fold.both(
            covered,
            fold.any_of(
                fold.both(
                    other.condition,
                    fold.test("ule", world.addresses.distance(other.location, location), other.size - size),
                )
                for other in others
                if other.location and other.location.varying.type == location.varying.type
            ),
        )
    return covered
