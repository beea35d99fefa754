"""SASS's floating-point instructions."""

from collections.abc import Callable

from fmacontract.ir.bits import Bits
from fmacontract.machine.integer_operations import extended
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.nvidia import arithmetic
from fmacontract.machine.nvidia.arithmetic import DIRECTIONS, FLOAT_PREDICATES, LOGIC, TO_WHOLE, flush_flags
from fmacontract.machine.nvidia.flushing import ANY_NAN
from fmacontract.machine.nvidia.sass.operands import SassOperands
from semantics.flags import Flags
from semantics.formats import BFLOAT, BOOL, DOUBLE, FLOAT, HALF, Format, Integer
from semantics.literals import parse_number
from semantics.terms import Term, apply, comparison, constant

SEEDS = {"RCP64H": "gpu.rcp.seed", "RSQ64H": "gpu.rsqrt.seed"}  # The upper half of a rough result for a double.
RANGE_CHECK = "gpu.division.check"
_FORMATS = {"F16": HALF, "BF16": BFLOAT, "F32": FLOAT, "F64": DOUBLE}
_OPERATIONS = {"ADD": "fadd", "MUL": "fmul", "FMA": "fma"}
_ROUNDINGS = ("RN", "RZ", "RM", "RP")
_WHOLE = {"": "rn", "TRUNC": "rz", "FLOOR": "rm", "CEIL": "rp"}
_INTEGERS = tuple(sign + str(width) for sign in "US" for width in (8, 16, 32, 64))
_SCALES = {"M2": "2", "M4": "4", "M8": "8", "D2": "0.5", "D4": "0.25", "D8": "0.125"}
_FUNCTIONS = {"RCP": "rcp", "RSQ": "rsqrt", "SQRT": "sqrt", "EX2": "ex2", "LG2": "lg2", "TANH": "tanh"}
_TURN = "6.283185307179586"


def _flags(sass: SassOperands) -> Flags:
    return flush_flags("FTZ" in sass.modifiers)


def _direction(sass: SassOperands) -> str:
    return sass.among(*_ROUNDINGS).lower()


def _computed(sass: SassOperands, op: str, values: list[Term]) -> Term:
    flags = _flags(sass)
    if len(values) != (3 if op == "fma" else 2):
        raise Unliftable("no model for these operands")
    is_minus_zero = [value.op == "constant" and value.detail == value.format.sign_bit for value in values]
    if op == "fadd" and any(is_minus_zero) and _direction(sass) != "rm":  # How a sign alone is changed.
        result = values[0] if is_minus_zero[1] else values[1]
        if (sass.machine.strict or flags) and "SAT" not in sass.modifiers:
            result = apply("canonicalize", result, flags=flags or ANY_NAN)
    else:
        result = apply(op, *values, flags=flags, rounding=DIRECTIONS.get(_direction(sass)))
    return arithmetic.saturated(result, flags) if "SAT" in sass.modifiers else result


def _scalar(sass: SassOperands) -> None:
    sass.allow(*_ROUNDINGS, "FTZ", "SAT", *(() if sass.machine.strict else _SCALES))
    fmt, (destination, *sources) = DOUBLE if sass.opcode[0] == "D" else FLOAT, sass.operands
    values = [sass.float(source, fmt) for source in sources]
    if scale := sass.among(*_SCALES):
        values[0] = apply("fmul", values[0], constant(fmt, parse_number(fmt, _SCALES[scale])))
    sass.write(destination, _computed(sass, _OPERATIONS[sass.opcode[1:4]], values))


def _packed(sass: SassOperands) -> None:
    """A constant is written as its two halves, the upper first."""
    sass.allow("MMA", "BF16_V2", "FTZ", "SAT", "F32")
    fmt, op = BFLOAT if "BF16_V2" in sass.modifiers else HALF, _OPERATIONS[sass.opcode[1:4]]
    destination, *sources = sass.operands
    pairs = []
    while sources:
        source = sources.pop(0)
        is_number = "R" not in source and "[" not in source
        pairs.append([sass.float(sources.pop(0), fmt), sass.float(source, fmt)] if is_number
                     else sass.floats(source, fmt, 2))
    if sass.operands[1:3] == ["-RZ", "RZ"] and op == "fma" and sass.modifiers in ((), ("MMA",)):  # How ptxas moves one.
        if (sass.machine.strict and "NAN" in "".join(sass.operands)) or pairs[2][0].op != "constant":
            raise Unliftable("no model for these operands")
        sass.write(destination, Bits.of(*pairs[2]))
    elif "F32" in sass.modifiers:
        if op != "fadd" or "-RZ" not in sass.operands or len(sass.modifiers) > 1:
            raise Unliftable("no model for this form of the instruction")
        sass.write(destination, apply("fpext", pairs[sass.operands[1] == "-RZ"][0], to=FLOAT))
    else:
        sass.write(destination, Bits.of(*(_computed(sass, op, list(lane)) for lane in zip(*pairs, strict=True))))


def _extreme(sass: SassOperands) -> None:
    sass.allow("FTZ", "NAN", "BF16_V2")
    destination, *sources, picks_least = sass.operands
    least = sass.condition(picks_least).value
    if least is None or len(sources) not in (2, 3) or (sass.opcode[0] == "H" and len(sources) > 2):
        raise Unliftable("no model for these operands")
    fmt = FLOAT if sass.opcode[0] == "F" else BFLOAT if "BF16_V2" in sass.modifiers else HALF
    results = []
    for result, *others in zip(*(sass.floats(source, fmt, 32 // fmt.width) for source in sources), strict=True):
        for other in others:
            result = arithmetic.extreme("min" if least else "max", result, other, "NAN" in sass.modifiers, _flags(sass))
        results.append(result)
    sass.write(destination, Bits.of(*results))


def _select(sass: SassOperands) -> None:
    sass.allow()
    destination, *arms, condition = sass.operands
    if_true, if_false = (sass.float_bits(arm, FLOAT) for arm in arms)
    sass.write(destination, sass.words.choose(sass.condition(condition), if_true, if_false))


def _answer(sass: SassOperands, left: str, right: str) -> Bits:
    relation, fmt = sass.modifiers[0].lower(), DOUBLE if sass.opcode[0] == "D" else FLOAT
    sass.allow(sass.modifiers[0], "FTZ", "BF", "AND", "OR", "XOR")
    if relation not in FLOAT_PREDICATES:
        raise Unliftable("no model for this comparison")
    values = sass.float(left, fmt), sass.float(right, fmt)
    return Bits.of(comparison("fcmp", FLOAT_PREDICATES[relation], *values, flags=_flags(sass)))


def set_answers(sass: SassOperands, first: str, second: str, answer: Bits, other: str) -> None:
    """The second predicate gets the opposite answer. Both are joined with a third."""
    joiner, condition = sass.among("AND", "OR", "XOR").lower(), sass.condition(other)
    if not joiner:
        raise Unliftable("no model for this comparison")
    sass.set_condition(first, LOGIC[joiner](answer, condition))
    sass.set_condition(second, LOGIC[joiner](~answer, condition))


def _compare(sass: SassOperands) -> None:
    first, second, left, right, other = sass.operands
    if sass.modifiers[0] not in ("MIN", "MAX"):
        set_answers(sass, first, second, _answer(sass, left, right), other)
        return
    if sass.modifiers[1:] != ("AND",) or other != "PT":
        raise Unliftable("no model for this comparison")
    # The second predicate only has a NaN made quiet, which the operation's own result is.
    picks_left = sass.machine.opaque(1)
    values = sass.float(left, DOUBLE), sass.float(right, DOUBLE)
    sass.words.remember_extreme(picks_left.read(BOOL), f"{sass.modifiers[0].lower()}imumnum", *values)
    sass.set_condition(first, picks_left)
    sass.set_condition(second, Bits.number(0, 1))


def _compare_to_float(sass: SassOperands) -> None:
    destination, left, right, other = sass.operands
    if sass.modifiers[-1] != "AND" or "BF" not in sass.modifiers:
        raise Unliftable("no model for this comparison")
    sass.modifiers = tuple(modifier for modifier in sass.modifiers if modifier != "BF")
    answer = _answer(sass, left, right) & sass.condition(other)
    sass.write(destination, apply("select", answer.read(BOOL), arithmetic.one(FLOAT), constant(FLOAT, 0)))


def _function(sass: SassOperands) -> None:
    (destination, source), name = sass.operands, sass.modifiers[0]
    sass.allow(name)
    if name in SEEDS:
        sass.write(destination, sass.machine.intrinsic(SEEDS[name], Integer(32)))
    elif name in ("SIN", "COS"):  # Of an angle in turns.
        angle = apply("fmul", sass.float(source, FLOAT), constant(FLOAT, parse_number(FLOAT, _TURN)))
        sass.write(destination, arithmetic.approximation(name.lower(), angle))
    else:
        sass.write(destination, arithmetic.approximation(_FUNCTIONS.get(name, ""), sass.float(source, FLOAT)))


def _formats(sass: SassOperands) -> list[Format]:
    return [_FORMATS[modifier] for modifier in sass.modifiers if modifier in _FORMATS]


def _to_format(sass: SassOperands) -> None:
    sass.allow(*_FORMATS, *_ROUNDINGS, "FTZ")
    (new, old), (destination, source) = _formats(sass), sass.operands
    sass.write(destination, arithmetic.to_format(sass.float(source, old), new, _direction(sass), _flags(sass)))


def _to_pair(sass: SassOperands) -> None:
    sass.allow("F16", "BF16", "F32", "PACK_AB", "RZ")
    fmt, (destination, *sources) = BFLOAT if "BF16" in sass.modifiers else HALF, sass.operands
    high, low = (constant(fmt, 0) if source == "RZ" else
                 arithmetic.to_format(sass.float(source, FLOAT), fmt, _direction(sass), _flags(sass))
                 for source in sources)
    sass.write(destination, Bits.of(low, high))


def _to_whole(sass: SassOperands) -> None:
    sass.allow(*_WHOLE, "F64", "FTZ")
    destination, source = sass.operands
    value = sass.float(source, DOUBLE if "F64" in sass.modifiers else FLOAT)
    sass.write(destination, apply(TO_WHOLE[_WHOLE[sass.among(*_WHOLE)]], value, flags=_flags(sass)))


def _to_integer(sass: SassOperands) -> None:
    """Without NTZ, NaN gives the sign bit alone."""
    sass.allow(*_WHOLE, *_FORMATS, *_INTEGERS, "FTZ", "NTZ")
    (destination, source), kind = sass.operands, sass.among(*_INTEGERS) or "S32"
    fmt, width, is_signed = (*_formats(sass), FLOAT)[0], int(kind[1:]), kind[0] == "S"
    if sass.machine.strict and ("NTZ" in sass.modifiers) == (fmt == DOUBLE or width == 64):
        raise Unliftable("no model for this conversion")
    result = arithmetic.to_integer(sass.float(source, fmt), width, is_signed, _WHOLE[sass.among(*_WHOLE)], _flags(sass))
    sass.write(destination, extended(Bits.of(result), max(width, 32), is_signed))


def _to_float(sass: SassOperands) -> None:
    sass.allow(*_FORMATS, *_INTEGERS, *_ROUNDINGS)
    (destination, source), kind = sass.operands, sass.among(*_INTEGERS) or "S32"
    name, _, part = source.partition(".")
    width = int(kind[1:])
    start = int(part[1:]) * (8 if part[0] == "B" else 16) if part else 0
    bits = sass.plain(name, max(width, 32)).cut(start, width)
    sass.write(destination, arithmetic.to_float(bits, (*_formats(sass), FLOAT)[0], kind[0] == "S", _direction(sass)))


def _check_range(sass: SassOperands) -> None:
    """Whether a division needs its slow path."""
    (destination, *sources), predicate = sass.operands, sass.machine.predicate
    sass.machine.predicate = None
    answer = sass.machine.intrinsic(RANGE_CHECK, BOOL, *(sass.float(each, FLOAT) for each in sources), is_pure=False)
    sass.machine.predicate = predicate
    sass.set_condition(destination, Bits.of(answer))


FLOAT_INSTRUCTIONS: dict[str, Callable[[SassOperands], None]] = {
    **dict.fromkeys(("FADD", "FMUL", "FFMA", "DADD", "DMUL", "DFMA"), _scalar),
    **dict.fromkeys(("HADD2", "HMUL2", "HFMA2"), _packed),
    **dict.fromkeys(("FMNMX", "FMNMX3", "HMNMX2"), _extreme),
    "FSEL": _select, "FSETP": _compare, "DSETP": _compare, "FSET": _compare_to_float, "MUFU": _function,
    "F2F": _to_format, "F2FP": _to_pair, "FRND": _to_whole, "F2I": _to_integer, "I2F": _to_float, "I2FP": _to_float,
    "FCHK": _check_range,
}
