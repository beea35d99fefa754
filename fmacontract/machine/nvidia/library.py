"""For audits: finds the parts of libdevice that lean on their fmas, inlined under the line of the user's call."""

import math
import re
from collections.abc import Callable, Iterable

from fmacontract.ir.attributes import ANY_EFFECTS
from fmacontract.ir.instructions import Opaque
from fmacontract.ir.model import Function, Instruction, Value
from fmacontract.ir.types import VOID
from fmacontract.machine.gpu.editing import add_before
from fmacontract.machine.gpu.patterns import Motif, fma, matches, signed
from semantics.flags import CONTRACT

_ROUTINE = re.compile(r"(\$.*\$)?__(internal|nv)_")
_LN2_REMAINDER = 2.3190468138462996e-17  # What a double lacks of ln 2. log adds it last.
_LN2_IN_FLOAT = 0.6931471824645996  # pow multiplies by it in its last steps.
_WHOLE_NUMBERS = 1.5 * 2.0 ** 52  # Adding this rounds a double to an integer.


def set_apart(function: Function) -> None:
    instructions = function.instructions()
    function.library_code = frozenset(instructions if _ROUTINE.match(function.name) else _logarithms(instructions))
    for instruction in function.library_code:
        instruction.flags -= CONTRACT
    _name_exponentials(function)


def _logarithms(instructions: list[Instruction]) -> set[Instruction]:
    """log and pow carry twice the precision, from a mantissa that they cut out of the bits to a known last step."""
    last = [instruction for instruction in instructions if instruction.op == "fma"
            and any(signed(operand).base in (_LN2_REMAINDER, _LN2_IN_FLOAT) for operand in instruction.operands)]
    before = _reached(last, lambda instruction: instruction.operands)
    cut_out = [instruction for instruction in before if instruction.op == "bitcast"]
    return _reached(cut_out, lambda instruction: (user for user in instruction.users if user in before))


def _reached(first: list[Instruction], neighbours: Callable[[Instruction], Iterable[Value]]) -> set[Instruction]:
    """Through floats alone."""
    found, waiting = set(first), list(first)
    while waiting:
        for value in neighbours(waiting.pop()):
            if isinstance(value, Instruction) and value.type.is_float and value not in found:
                found.add(value)
                waiting.append(value)
    return found


def _name_exponentials(function: Function) -> None:
    """exp on double ends in integer steps and branches, which would hide its overflow. So the exp is stated too."""
    argument = Motif()
    first_step = fma(argument, math.log2(math.e), _WHOLE_NUMBERS)
    for block in function.blocks:
        old, block.instructions = block.instructions, []
        for instruction in old:
            if instruction.op == "fma" and (bound := next(matches(first_step, instruction), None)):
                value = next(operand for operand in instruction.operands if signed(operand) == bound[argument]
                             or -signed(operand) == bound[argument])
                if signed(value) != bound[argument]:
                    value = add_before(instruction, Instruction("", "fneg", value.type, [value]))
                power = add_before(instruction, Instruction("", "exp", value.type, [value]))
                add_before(instruction, Opaque("use of exp", VOID, [power], ANY_EFFECTS)).spelling = ""
            block.instructions.append(instruction)
