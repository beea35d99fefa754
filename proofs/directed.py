"""Directed rounding for the kernels whose own identities hold only when rounding to nearest."""

from typing import Any, Protocol, cast

from semantics.environment import Rounding
from semantics.formats import Format
from semantics.kernel import Kernel, Zero

OPPOSITE = {Rounding.UP: Rounding.DOWN, Rounding.DOWN: Rounding.UP}


class RoundsEveryWay(Protocol):
    def round_toward(self, direction: Rounding, a: Any, fmt: Format, zero: Zero | None) -> Any: ...


class _Directed:
    """Everything that does not round is the kernel's own."""

    def __init__(self, kernel: Any, direction: Rounding) -> None:
        self._kernel, self.direction = kernel, direction

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kernel, name)

    def add(self, a: Any, b: Any) -> Any:
        k = self._kernel
        # Only rounding down makes an exact zero sum negative.
        return k.neg(k.add(k.neg(a), k.neg(b))) if self.direction is Rounding.DOWN else k.add(a, b)

    def round(self, a: Any, fmt: Format, zero: Zero | None) -> Any:
        return self._kernel.round_toward(self.direction, a, fmt, zero)

    def round_unflushed(self, a: Any, fmt: Format, zero: Zero) -> Any:
        return Kernel.round_unflushed(cast(Kernel[Any], self), a, fmt, zero)


def directed(kernel: RoundsEveryWay, direction: Rounding) -> Kernel[Any]:
    return cast(Kernel[Any], kernel if direction is Rounding.NEAREST_EVEN else _Directed(kernel, direction))
