"""RISC-V's calling conventions LP64D, LP64F and LP64."""

from fmacontract.machine.frame.conventions import Carrier, Convention, Passed, Placement, Prototype
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.riscv.execution import XLEN


class RiscVConvention(Convention):
    link_register = "ra"
    reserved = ("gp", "tp")
    float_arguments = tuple(f"fa{number}" for number in range(8))
    integer_arguments = tuple(f"a{number}" for number in range(8))
    float_results = float_arguments[:2]
    integer_result = "a0"

    def __init__(self, float_width: int) -> None:
        """`float_width` is that of the widest format that travels in floating-point registers, or 0."""
        self._float_width = float_width
        self.saved = {"gp": XLEN, "tp": XLEN, **{f"s{number}": XLEN for number in range(12)}}
        if float_width:
            self.saved |= {f"fs{number}": float_width for number in range(12)}

    def argument_slots(self, prototype: Prototype) -> Placement:
        return self._place(prototype, prototype.parameters, 8)

    def result_slots(self, prototype: Prototype) -> Placement:
        if len(prototype.results) > 2:
            raise Unliftable("no model for returning a structure in memory")
        return self._place(prototype, prototype.results, 2)

    def _place(self, prototype: Prototype, values: tuple[Passed, ...], count: int) -> Placement:
        """A float that finds no register of its own kind takes an integer one."""
        # fastcc goes on into the temporaries, where the usual registers run out.
        if prototype.convention != "ccc" and (prototype.convention != "fastcc" or len(values) > count):
            raise Unliftable(f"no model for the calling convention {prototype.convention}")
        floats, words = list(self.float_arguments[:count]), list(self.integer_arguments[:count])
        placement, offset = [], 0
        for passed in values:
            if passed.type.is_vector or passed.width > XLEN:
                raise Unliftable(f"no model for passing {passed.type}")
            slot = Carrier(passed.width, extension=passed.extension, extended_width=XLEN if passed.extension else 0)
            if passed.type.is_float and passed.width <= self._float_width and floats:
                slot = Carrier(passed.width, floats.pop(0), extension="ones", extended_width=XLEN)
            elif words:
                slot = slot._replace(register=words.pop(0))
            else:
                slot, offset = slot._replace(offset=offset), offset + XLEN // 8
            placement.append([slot])
        return placement
