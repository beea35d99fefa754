"""Plain arithmetic, as most compiled code is: done operation for operation, or at least without need of the executor.

The source's attributes only permit more, so they are not read.
"""

from fmacontract.ir.attributes import UNQUALIFIED
from fmacontract.ir.instructions import Return
from fmacontract.ir.model import Constant, Function, Instruction, Value
from fmacontract.ir.modes import Mode
from fmacontract.ir.terms import TermBuilder
from proofs.claims import Claim
from semantics.operations import OPERATIONS

# Each has one result as written, which the machine's instruction gives too.
_PLAIN = frozenset({"fadd", "fsub", "fmul", "fdiv", "sqrt", "fma", "fneg", "fabs", "fpext", "fptrunc"})
_PLAIN_OR_FUSABLE = _PLAIN | {"fmuladd"}


def is_transcription(source: Function, code: Function) -> bool:
    """For two that run in one mode. The source's flags only permit more."""
    numbers: dict[tuple[object, ...], int] = {}
    ours = _numbered_result(source, numbers)
    return ours is not None and ours == _numbered_result(code, numbers)


def plain_claim(source: Function, code: Function, mode: Mode) -> Claim | None:
    """For two that run in one mode, and are scalar arithmetic and a return. Only a proof of it means anything."""
    ours, theirs = _scalar_result(source), _scalar_result(code)
    if ours is None or theirs is None:
        return None
    return Claim(TermBuilder(mode.flags).lanes(ours), TermBuilder().lanes(theirs), mode.environment, mode.tininess,
                 target_is_machine=True)


def _scalar_result(function: Function) -> Value | None:
    *body, last = function.blocks[0].instructions
    if not isinstance(last, Return) or last.value not in body:
        return None
    for step in body:
        if not _is_plain(step, function, _PLAIN_OR_FUSABLE) or step.type.is_vector:
            return None
        if any(isinstance(value, Constant) and value.splat is None for value in step.operands):
            return None
    return last.value


def _is_plain(step: Instruction, function: Function, operations: frozenset[str]) -> bool:
    has_licence = function.is_machine_code and step.flags
    return step.op in operations and step.is_arithmetic and step.qualifiers is UNQUALIFIED and not has_licence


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
        if not _is_plain(step, function, _PLAIN):
            return None
        operands = [*map(number, step.operands)]
        if OPERATIONS[step.op].commutative:
            operands[:2] = sorted(operands[:2])
        known[step] = numbers.setdefault((step.op, step.type, *operands), len(numbers))
    return number(last.value)
