"""The target may touch only memory that the source shows to be there, and call only what the source calls."""

from collections.abc import Iterator, Sequence

from fmacontract.ir.execution.addresses import Allocation, Storage, Whereabouts
from fmacontract.ir.execution.events import Need
from fmacontract.ir.execution.world import World
from semantics.terms import Term


def uncovered(world: World, source: Sequence[Need], target: Sequence[Need]) -> Iterator[tuple[Term, Need]]:
    """For each need of the target's, where no need of the source's vouches for it."""
    fold = world.fold
    by_place: dict[object, list[Need]] = {}
    by_allocation: dict[Allocation | None, list[Need]] = {}
    for need in source:
        by_place.setdefault(need.location or need.call, []).append(need)
        by_allocation.setdefault(_identified(need.location), []).append(need)
    for need in target:
        alike = [other for other in by_place.get(need.location or need.call, ()) if _vouches(other, need)]
        if _is_granted(need) or any(other.size >= need.size and other.condition in (need.condition, fold.true)
                                    for other in alike):
            continue
        allocation = _identified(need.location)
        near = [*by_allocation.get(allocation, ()), *by_allocation.get(None, ())] if allocation else source
        others = [other for other in near if _vouches(other, need)]
        yield fold.both(need.condition, fold.negation(_covered(world, need, others))), need


def _identified(location: Whereabouts | None) -> Allocation | None:
    allocation = location.allocation if location else None
    return None if allocation is None or allocation.storage is Storage.UNKNOWN else allocation


def _vouches(ours: Need, theirs: Need) -> bool:
    """Memory that was there before a call may have been freed since."""
    return (ours.promises >= theirs.promises and (ours.writes or not theirs.writes)
            and (ours.call is None) == (theirs.call is None) and ours.calls_before >= theirs.calls_before)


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
