"""What a call computes, as near as an audit needs to know."""

from fmacontract.ir.instructions import Call, Constrained
from fmacontract.ir.model import Instruction, Value
from fmacontract.ir.terms import Lanes, TermBuilder
from semantics.operations import OPERATIONS
from semantics.spellings import approximated_by, stem_of
from semantics.terms import Term, constant

# For each way of reading another thread's value, the argument that holds this thread's.
_SHUFFLES = {"gpu.shuffle.": 0, "llvm.nvvm.shfl.sync.": 1, "llvm.amdgcn.update.dpp": 1, "llvm.amdgcn.mov.dpp": 0,
             "llvm.amdgcn.ds.bpermute": 1, "llvm.amdgcn.ds.swizzle": 0, "llvm.amdgcn.readlane": 0,
             "llvm.amdgcn.readfirstlane": 0, "llvm.amdgcn.permlane": 1}
_RECIPROCALS = ("rcp", "recip")


def shuffled(instruction: Instruction) -> Value | None:
    """The value of which a call gives another thread's copy."""
    if not isinstance(instruction, Call) or not instruction.type.is_number:
        return None
    for prefix, position in _SHUFFLES.items():
        if (instruction.callee or "").startswith(prefix) and position < instruction.argument_count:
            value = instruction.operands[position]
            return value if value.type is instruction.type else None
    return None


def call_lanes(call: Instruction, builder: TermBuilder) -> Lanes | None:
    """The result of a call to a maths function, which is taken to round correctly."""
    op, arguments = _operation(call), call.arguments if isinstance(call, Call) else call.operands
    if op is None or not call.type.is_number or not arguments:
        return None
    if not all(argument.type.is_number and argument.type.lanes == call.type.lanes for argument in arguments):
        return None
    operands = [builder.lanes(argument) for argument in arguments]
    if op == "fdiv" and len(operands) == 1 and arguments[0].type.is_float:
        fmt = operands[0][0].format
        operands.insert(0, (constant(fmt, fmt.one_bits),) * call.type.lanes)
    if not OPERATIONS[op].signature.admits([lanes[0].type for lanes in operands], call.type.element):
        return None
    detail = call.detail if isinstance(call, Constrained) else None
    return tuple(Term(op, call.type.element, args, detail=detail, label=call.name)
                 for args in zip(*operands, strict=True))


def _operation(call: Instruction) -> str | None:
    if isinstance(call, Constrained):
        return call.op
    if not call.callee:
        return None
    return "fdiv" if stem_of(call.callee) in (*_RECIPROCALS, "div") else approximated_by(call.callee)
