"""The stack and the constant pools of a leaf function. Addresses are numbers: no other pointer is followed."""

from collections.abc import Mapping

from fmacontract.ir.bits import Bits
from fmacontract.machine.lifting import Unliftable

STACK = 1 << 30  # Where the caller left the stack pointer.
_REGION = 1 << 20  # The room that each symbol is given.


class Memory:
    def __init__(self, pools: Mapping[str, bytes]) -> None:
        self._pools = pools
        self._symbols: dict[str, int] = {}
        self._bytes: dict[int, Bits] = {}

    def allocate(self, symbol: str, contents: Bits | None = None) -> int:
        address = self._symbols[symbol] = STACK + (len(self._symbols) + 1) * _REGION
        if contents is not None:
            self.store(address, contents)
        return address

    def address_of(self, symbol: str) -> int:
        if symbol in self._symbols:
            return self._symbols[symbol]
        if symbol not in self._pools:
            raise Unliftable(f"'{symbol}' is not a constant pool")
        data = self._pools[symbol]
        return self.allocate(symbol, Bits.number(int.from_bytes(data, "little"), 8 * len(data)))

    def store(self, address: int, bits: Bits) -> None:
        for offset, byte in enumerate(padded(bits, -(-bits.width // 8) * 8).split(8)):
            self._bytes[address + offset] = byte

    def load(self, address: int, width: int) -> Bits:
        return Bits.join(self._bytes.get(at) or Bits.undefined("memory", 8)
                         for at in range(address, address + width // 8))


def padded(bits: Bits, width: int) -> Bits:
    """A value in a wider place, whose other bits nothing has set."""
    return bits if bits.width == width else Bits.join([bits, Bits.undefined("padding", width - bits.width)])


def known(bits: Bits) -> int:
    if bits.value is None:
        raise Unliftable("no model for arithmetic on an address or an integer that is not a constant")
    return bits.value
