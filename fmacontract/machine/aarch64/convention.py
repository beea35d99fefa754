"""AAPCS64, and Apple's variant of it."""

from fmacontract.machine.aarch64.operands import LINK
from fmacontract.machine.frame.conventions import Carrier, Convention, Passed, Placement, Prototype
from fmacontract.machine.lifting import Unliftable

_ARGUMENT_REGISTERS = 8
_RESULT_ADDRESS = "x8"


class ArmConvention(Convention):
    link_register = LINK
    passes_arrays = True
    float_arguments = tuple(f"v{number}" for number in range(_ARGUMENT_REGISTERS))
    integer_arguments = tuple(f"x{number}" for number in range(_ARGUMENT_REGISTERS + 1))
    float_results = float_arguments[:4]
    integer_result = "x0"

    def __init__(self, is_apple: bool, reserves_x18: bool) -> None:
        self._is_apple = is_apple
        self.red_zone = 128 if is_apple else 0
        self.reserved = ("x18",) if is_apple or reserves_x18 else ()
        self.saved = {**{f"x{number}": 64 for number in range(18 if self.reserved else 19, 30)},
                      **{f"v{number}": 64 for number in range(8, 16)}}

    def argument_slots(self, prototype: Prototype) -> Placement:
        return self._place(prototype, prototype.parameters, is_result=False)

    def result_slots(self, prototype: Prototype) -> Placement:
        return self._place(prototype, prototype.results, is_result=True)

    def _place(self, prototype: Prototype, values: tuple[Passed, ...], is_result: bool) -> Placement:
        if prototype.convention not in ("ccc", "fastcc"):
            raise Unliftable(f"no model for the calling convention {prototype.convention}")
        placement, used, offset = [], {"v": 0, "x": 0}, 0
        for passed in values:
            if "sret" in passed.attributes:
                placement.append([Carrier(passed.width, _RESULT_ADDRESS)])
                continue
            bank, slots = _bank(passed), []
            if passed.type.is_aggregate and used[bank] + passed.type.length > _ARGUMENT_REGISTERS:
                raise Unliftable(f"no model for passing {passed.type} on the stack")
            for slot in _parts(passed, is_result):
                if used[bank] < _ARGUMENT_REGISTERS:
                    slots.append(slot._replace(register=f"{bank}{used[bank]}"))
                    used[bank] += 1
                    continue
                if is_result:
                    raise Unliftable(f"no model for returning {passed.type} in memory")
                size = self._stack_bytes(passed, slot)
                offset += -offset % size
                slots.append(slot._replace(offset=offset, extended_width=min(slot.extended_width, 8)))
                offset += size
            placement.append(slots)
        return placement

    def _stack_bytes(self, passed: Passed, slot: Carrier) -> int:
        """Apple packs scalars on the stack."""
        smallest = 1 if self._is_apple and not passed.type.is_vector else 8
        return max(smallest, 1 << (slot.width - 1).bit_length() >> 3)


def _bank(passed: Passed) -> str:
    type_, width = passed.type, passed.width
    fills_registers = width >= 64 and width.bit_count() == 1 and type_.is_vector and type_.element.width >= 8
    if fills_registers or type_.is_aggregate or (type_.is_float and width <= 128):
        return "v"
    if type_.is_vector or width > 64:
        raise Unliftable(f"no model for passing {type_}")
    return "x"


def _parts(passed: Passed, is_result: bool) -> list[Carrier]:
    if passed.type.is_aggregate:
        return [Carrier(passed.width // passed.type.length)] * passed.type.length
    if passed.width > 128:
        return [Carrier(128)] * (passed.width // 128)
    if passed.extension and passed.width < 32:
        return [Carrier(passed.width, extension=passed.extension, extended_width=32)]
    if passed.width == 1 and not is_result:  # A bool is a whole byte.
        return [Carrier(1, extension="zeros", extended_width=8)]
    return [Carrier(passed.width)]
