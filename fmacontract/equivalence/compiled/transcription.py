"""Recognises machine code that does the source's arithmetic operation for operation, as most compiled code does."""

from fmacontract.ir.attributes import UNQUALIFIED
from fmacontract.ir.instructions import Return
from fmacontract.ir.model import Constant, Function, Value
from semantics.operations import OPERATIONS

# Each has one result as written, which the machine's instruction gives too.
_PLAIN = frozenset({"fadd", "fsub", "fmul", "fdiv", "sqrt", "fma", "fneg", "fabs", "fpext", "fptrunc"})


def is_transcription(source: Function, code: Function) -> bool:
    """For two that run in one mode. The source's flags and attributes only permit more, so they are not read."""
    numbers: dict[tuple[object, ...], int] = {}
    ours = _numbered_result(source, numbers)
    return ours is not None and ours == _numbered_result(code, numbers)


def _numbered_result(function: Function, numbers: dict[tuple[object, ...], int]) -> int | None:
    """Equal computations get equal numbers. None unless the function is plain arithmetic and a return."""
    *body, last = function.blocks[0].instructions
    if not isinstance(last, Return) or last.value is None:
        return None
    known: dict[Value, int] = {parameter: -1 - index for index, parameter in enumerate(function.parameters)}

    def number(value: Value) -> int:
        if value in known:
            return known[value]
        bits = value.splat if isinstance(value, Constant) else None
        return numbers.setdefault((value,) if bits is None else (value.type, bits), len(numbers))

    for step in body:
        has_licence = function.is_machine_code and step.flags
        if step.op not in _PLAIN or not step.is_arithmetic or step.qualifiers is not UNQUALIFIED or has_licence:
            return None
        operands = [*map(number, step.operands)]
        if OPERATIONS[step.op].commutative:
            operands[:2] = sorted(operands[:2])
        known[step] = numbers.setdefault((step.op, step.type, *operands), len(numbers))
    return number(last.value)
