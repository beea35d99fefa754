"""PTX's floating-point instructions.

A mul, an add or a sub without a rounding modifier may be fused by ptxas, so it is lifted with `contract`.
"""

from collections.abc import Callable

from fmacontract.ir.bits import Bits
from fmacontract.machine.frame import integers
from fmacontract.machine.integer_operations import extended
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.nvidia import arithmetic
from fmacontract.machine.nvidia.arithmetic import DIRECTIONS, FLOAT_PREDICATES, LOGIC, TO_WHOLE, flush_flags
from fmacontract.machine.nvidia.flushing import ANY_NAN
from fmacontract.machine.nvidia.ptx.operands import PtxOperands, members
from semantics.flags import CONTRACT, Flags
from semantics.formats import BOOL, HALF, Format
from semantics.operations import OPERATIONS
from semantics.terms import Term, apply, comparison

_ROUNDED = {"add": "fadd", "sub": "fsub", "mul": "fmul", "fma": "fma", "mad": "fma", "div": "fdiv", "sqrt": "sqrt"}


def _flags(ptx: PtxOperands) -> Flags:
    return flush_flags("ftz" in ptx.modifiers)


def _limited(ptx: PtxOperands, value: Term) -> Term:
    if "sat" in ptx.modifiers:
        return arithmetic.saturated(value, _flags(ptx))
    if "relu" in ptx.modifiers:
        zero = Bits.number(0, value.type.width).read(value.type)
        return arithmetic.extreme("max", value, zero, True, _flags(ptx))
    return value


def _rounded(ptx: PtxOperands) -> None:
    if ptx.among("approx", "full"):
        _approximate(ptx)
        return
    ptx.allow(*TO_WHOLE, "ftz", "sat", "relu")
    direction, op = ptx.among(*TO_WHOLE), _ROUNDED.get(ptx.opcode, "fdiv")
    if len(ptx.types) > 1 or not (direction or ptx.opcode in ("add", "sub", "mul")):
        raise Unliftable("no model for this form of the instruction")
    flags = _flags(ptx) if direction else _flags(ptx) | CONTRACT
    if ptx.opcode == "rcp":
        lanes = [(arithmetic.one(value.format), value) for (value,) in ptx.lanes(1)]
        ptx.give(*(apply(op, *lane, flags=flags, rounding=DIRECTIONS.get(direction)) for lane in lanes))
        return
    ptx.give(*(_limited(ptx, apply(op, *lane, flags=flags, rounding=DIRECTIONS.get(direction)))
               for lane in ptx.lanes(OPERATIONS[op].arity)))


def _approximate(ptx: PtxOperands) -> None:
    ptx.allow("approx", "full", "ftz")
    if ptx.opcode != "div":
        ptx.give(*(arithmetic.approximation(ptx.opcode, value) for (value,) in ptx.lanes(1)))
        return
    ((dividend, divisor),) = ptx.lanes(2)  # ptxas multiplies by a reciprocal, and may fuse that product.
    ptx.give(apply("fmul", dividend, arithmetic.approximation("rcp", divisor), flags=_flags(ptx) | CONTRACT))


def _extreme(ptx: PtxOperands) -> None:
    ptx.allow("ftz", "NaN")
    results = []
    for result, *others in ptx.lanes(max(len(ptx.operands) - 1, 2)):
        for other in others:
            result = arithmetic.extreme(ptx.opcode, result, other, "NaN" in ptx.modifiers, _flags(ptx))
        results.append(result)
    ptx.give(*results)


def _sign(ptx: PtxOperands) -> None:
    """Of a NaN, these give any NaN: ptxas makes additions of them."""
    ptx.allow("ftz")
    results = []
    for (value,) in ptx.lanes(1):
        result = apply(f"f{ptx.opcode}", value)
        if ptx.machine.strict:
            result = apply("canonicalize", result, flags=_flags(ptx) or ANY_NAN)
        results.append(result)
    ptx.give(*results)


def _copysign(ptx: PtxOperands) -> None:
    ptx.allow()
    sign, size = (bits.read(ptx.type.element) for bits in ptx.sources(2))
    ptx.give(apply("copysign", size, sign))


def _test(ptx: PtxOperands) -> None:
    masks = {"notanumber": 0x003, "number": 0x3fc, "infinite": 0x204, "finite": 0x1f8, "subnormal": 0x090,
             "normal": 0x168}  # PTX counts the zeros as normal.
    ptx.allow(*masks)
    (name,), value = ptx.modifiers, ptx.sources(1)[0].read(ptx.type.element)
    ptx.give(Term("is_fpclass", BOOL, (value,), detail=masks[name]))


def compare(ptx: PtxOperands) -> None:
    """setp, on floats or integers. A second destination gets the other lane, or else the opposite answer."""
    joiner = ptx.among(*LOGIC)
    (relation,) = ptx.modifiers - {joiner, "ftz"}
    left, right = (ptx.read(operand, ptx.type) for operand in ptx.operands[1:3])
    if len(ptx.operands) != (4 if joiner else 3):
        raise Unliftable("no model for these operands")
    element = ptx.type.element
    if not isinstance(element, Format):
        answers = [Bits.of(integers.compare(arithmetic.integer_predicate(relation, ptx.type.is_signed), left, right))]
    elif relation in FLOAT_PREDICATES:
        answers = [Bits.of(comparison("fcmp", FLOAT_PREDICATES[relation], *lane, flags=_flags(ptx)))
                   for lane in zip(left.lanes(element), right.lanes(element), strict=True)]
    else:
        raise Unliftable("no model for this comparison")
    if len(members(ptx.operands[0])) > len(answers):
        answers.append(~answers[0])
    if joiner:
        answers = [LOGIC[joiner](answer, ptx.condition(ptx.operands[3])) for answer in answers]
    ptx.give(*answers)


def convert(ptx: PtxOperands) -> None:
    new, old = ptx.types
    if len(ptx.operands) != new.lanes + 1 or old.lanes > 1:
        raise Unliftable("no model for this conversion")
    sources = [ptx.read(operand, old) for operand in reversed(ptx.operands[1:])]
    if isinstance(old.element, Format) or isinstance(new.element, Format):
        result = Bits.of(*(_converted(ptx, source) for source in sources))
    else:
        ptx.allow()
        result = extended(sources[0], new.width, old.is_signed)
    ptx.write(ptx.operands[0], result, new.is_signed)


def _converted(ptx: PtxOperands, source: Bits) -> Term:
    new, old = ptx.types
    ptx.allow(*TO_WHOLE, *(f"{direction}i" for direction in TO_WHOLE), "ftz", "sat", "relu")
    direction, to_whole = ptx.among(*TO_WHOLE), ptx.among("rni", "rzi", "rmi", "rpi")[:2]
    if not isinstance(new.element, Format):
        if not to_whole:
            raise Unliftable("no model for this conversion")
        return arithmetic.to_integer(source.read(old.element), new.width, new.is_signed, to_whole, _flags(ptx))
    if not isinstance(old.element, Format):
        return _limited(ptx, arithmetic.to_float(source, new.element, old.is_signed, direction))
    value = source.read(old.element)
    if to_whole and new.element == old.element:
        return _limited(ptx, apply(TO_WHOLE[to_whole], value, flags=_flags(ptx)))
    if to_whole or not (direction or new.element.holds(old.element)):
        raise Unliftable("no model for this conversion")
    if new.element == old.element and ("sat" in ptx.modifiers or "ftz" not in ptx.modifiers):
        return _limited(ptx, value)
    if ptx.machine.strict and new.element == HALF and "ftz" in ptx.modifiers and direction in ("rm", "rp"):
        raise Unliftable("no model for this conversion, which flushes by the manual but not as ptxas compiles it")
    return _limited(ptx, arithmetic.to_format(value, new.element, direction, _flags(ptx)))


FLOAT_INSTRUCTIONS: dict[str, Callable[[PtxOperands], None]] = {
    **dict.fromkeys((*_ROUNDED, "rcp"), _rounded),
    **dict.fromkeys(("ex2", "lg2", "sin", "cos", "tanh", "rsqrt"), _approximate),
    "min": _extreme, "max": _extreme, "neg": _sign, "abs": _sign, "copysign": _copysign, "testp": _test,
}
