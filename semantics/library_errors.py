"""Every maths library that is good to a few ulps, one after another, so that a witness can be tried on them all."""

from collections.abc import Hashable, Iterator

from semantics.formats import Format

MAX_ULPS = 4
MAX_CALLS = 3
_ERRORS = sorted(range(-MAX_ULPS, MAX_ULPS + 1), key=lambda error: (error != 0, -abs(error)))


class LibraryErrors:
    """Within one turn a function errs alike on the same operands. The first turn has no error."""

    def __init__(self) -> None:
        self._dials: dict[Hashable, int] = {}

    def turns(self) -> Iterator[None]:
        yield
        while self._dials:
            # Later calls may have read this one's result, so they start afresh.
            call, position = self._dials.popitem()
            if position + 1 < len(_ERRORS):
                self._dials[call] = position + 1
                yield

    def moved(self, call: Hashable, fmt: Format, bits: int) -> int | None:
        """The correctly rounded bits with this turn's error. None where the calls are too many to try."""
        if call not in self._dials and len(self._dials) == MAX_CALLS:
            return None
        size = bits % fmt.sign_bit + _ERRORS[self._dials.setdefault(call, 0)]
        return bits & fmt.sign_bit | min(max(size, 0), fmt.infinity_bits)
