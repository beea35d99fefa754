"""The places where a multiply and an add may become one instruction."""

from fmacontract.ir.model import Function, Instruction, Value
from semantics.environment import Rounding
from semantics.flags import Flags
from semantics.multiply_adds import SEEN_THROUGH, SUMS

# For each site, the operands whose product may be fused, the likeliest first. A fmuladd has (0,).
Choices = dict[Instruction, tuple[int, ...]]

# A compiler does not choose another when it fuses.
_USUAL_ROUNDING = (None, Rounding.NEAREST_EVEN, Rounding.DYNAMIC)


def product_in(value: Value) -> Instruction | None:
    while isinstance(value, Instruction) and value.is_arithmetic and value.op in SEEN_THROUGH:
        value = value.operands[0]
    return value if isinstance(value, Instruction) and value.is_arithmetic and value.op == "fmul" else None


def licensed_sites(function: Function, extra_flags: Flags) -> Choices:
    """Every site that some target may fuse. Of two products, back ends prefer the one with fewer uses."""
    everywhere = "contract" in extra_flags
    sites: Choices = {}
    for instruction in function.instructions():
        if not instruction.is_arithmetic:
            continue
        if instruction.op == "fmuladd":
            sites[instruction] = (0,)
        elif instruction.op in SUMS and (everywhere or "contract" in instruction.flags):
            uses = {side: len(product.users) for side, product in enumerate(map(product_in, instruction.operands))
                    if product and (everywhere or "contract" in product.flags)}
            if uses:
                sites[instruction] = tuple(sorted(uses, key=uses.__getitem__))
    return sites


def fused_sites(function: Function) -> Choices:
    """The fused instructions of finished code, but for those of a maths library that was inlined."""
    return {instruction: (0,) for instruction in function.instructions()
            if instruction.is_arithmetic and instruction.op == "fma" and instruction.rounding in _USUAL_ROUNDING
            and instruction not in function.library_code}
