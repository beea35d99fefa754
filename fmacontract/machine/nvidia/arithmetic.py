"""The arithmetic that PTX and SASS have in common."""

from fmacontract.ir.bits import Bits
from fmacontract.machine.frame import integers
from fmacontract.machine.gpu.editing import APPROXIMATE
from fmacontract.machine.integer_operations import extended
from fmacontract.machine.lifting import Unliftable
from semantics.environment import Rounding
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import BFLOAT, DOUBLE, FLOAT, Format, Integer, Type
from semantics.terms import Term, apply, comparison, constant

# Marks an instruction that flushes subnormals. `flushing.settle` turns the marks into the function's mode.
FTZ: Flags = frozenset({"ftz"})
DIRECTIONS = {"rz": Rounding.TOWARD_ZERO, "rm": Rounding.DOWN, "rp": Rounding.UP}
TO_WHOLE = {"rn": "roundeven", "rz": "ftrunc", "rm": "floor", "rp": "ceil"}
FLOAT_PREDICATES = {"num": "ord", "nan": "uno",
                    **{name + suffix: prefix + name for suffix, prefix in (("", "o"), ("u", "u"))
                       for name in ("eq", "ne", "lt", "le", "gt", "ge")}}
LOGIC = {"and": Bits.__and__, "or": Bits.__or__, "xor": Bits.__xor__}
_APPROXIMATED = {"ex2": "exp2", "lg2": "log2", "sin": "sin", "cos": "cos", "tanh": "tanh", "sqrt": "sqrt"}


def one(fmt: Format) -> Term:
    return constant(fmt, fmt.one_bits)


def operand_of(bits: Bits, fmt: Type) -> Term:
    """For arithmetic, a bfloat above sixteen zeros is that number as a float."""
    if fmt == FLOAT and bits.value is None and bits.cut(0, 16).value == 0:
        narrow = bits.cut(16, 16).read(BFLOAT)
        if narrow.op != "bitcast":
            return apply("fpext", narrow, to=FLOAT)
    return bits.read(fmt)


def approximation(name: str, value: Term) -> Term:
    """What the instruction approximates, with the licence to do so."""
    if name == "rsqrt":
        name, value = "rcp", apply("sqrt", value, flags=APPROXIMATE)
    if name == "rcp":
        return apply("fdiv", one(value.format), value, flags=APPROXIMATE)
    if name not in _APPROXIMATED:
        raise Unliftable("no model for this approximation")
    return apply(_APPROXIMATED[name], value, flags=APPROXIMATE)


def saturated(value: Term, flags: Flags) -> Term:
    """Limited to 0 and 1. NaN gives 0."""
    return apply("minimumnum", at_least_zero(value, flags), one(value.format), flags=flags)


def at_least_zero(value: Term, flags: Flags) -> Term:
    return apply("maximumnum", value, constant(value.type, 0), flags=flags)


def extreme(name: str, left: Term, right: Term, keeps_nan: bool, flags: Flags) -> Term:
    """`min` or `max`. A signalling NaN is passed over as a quiet one is."""
    return apply(f"{name}imum" if keeps_nan else f"{name}imumnum", left, right, flags=flags)


def to_integer(value: Term, width: int, is_signed: bool, direction: str, flags: Flags) -> Term:
    """Saturates. NaN gives 0, or the sign bit alone if either type has 64 bits."""
    whole = value if direction == "rz" else apply(TO_WHOLE[direction], value, flags=flags)
    word = Integer(width)
    result = apply("fptosi_sat" if is_signed else "fptoui_sat", whole, to=word)
    if value.type != DOUBLE and width < 64:
        return result
    return apply("select", comparison("fcmp", "uno", value, value), constant(word, 1 << width - 1), result)


def to_float(bits: Bits, fmt: Format, is_signed: bool, direction: str) -> Term:
    """A byte or a short that was extended for the instruction's sake is converted as itself."""
    for width in (16, 8):
        if width < bits.width and bits.cut(width, bits.width - width).value == 0:
            bits, is_signed = bits.cut(0, width), False
    return apply("sitofp" if is_signed else "uitofp", integers.term_of(bits), to=fmt,
                 rounding=DIRECTIONS.get(direction))


def to_format(value: Term, fmt: Format, direction: str, flags: Flags) -> Term:
    if fmt == value.type:
        return apply("canonicalize", value, flags=flags)
    if fmt.holds(value.format):
        return apply("fpext", value, to=fmt, flags=flags)
    if not value.format.holds(fmt):
        raise Unliftable("no model for this conversion")
    return apply("fptrunc", value, to=fmt, flags=flags, rounding=DIRECTIONS.get(direction))


def integer_predicate(relation: str, is_signed: bool) -> str:
    relation = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(relation, relation)
    if relation in ("eq", "ne"):
        return relation
    if relation not in ("lt", "le", "gt", "ge"):
        raise Unliftable("no model for this comparison")
    return ("s" if is_signed else "u") + relation


def wide_product(left: Bits, right: Bits, is_signed: bool) -> Bits:
    return integers.multiply(*(extended(factor, 2 * factor.width, is_signed) for factor in (left, right)))


def clamped_shift(op: str, bits: Bits, count: Bits, limit: int) -> Bits:
    """A count above `limit` acts as `limit`, which may be the whole width."""
    if count.value is not None:
        return integers.shift(op, bits, Bits.number(min(count.value, limit), 32))
    word = Integer(bits.width)
    within = integers.compare("ult", count, Bits.number(limit, count.width))
    small = integers.shift(op, bits, count.cut(0, (limit - 1).bit_length()))
    furthest = integers.shift(op, bits, Bits.number(limit, 32))
    return Bits.of(apply("select", within, small.read(word), furthest.read(word)))


def permuted(low: Bits, high: Bits, selectors: Bits) -> Bits:
    """Each nibble picks a byte or, with its top bit set, that byte's sign."""
    if selectors.cut(0, 16).value is None:
        raise Unliftable("no model for a byte selector that is not a constant")
    pool = Bits.join([low, high]).split(8)
    nibbles = [nibble.value or 0 for nibble in selectors.cut(0, 16).split(4)]
    return Bits.join(pool[nibble] if nibble < 8 else integers.sign_extended(pool[nibble - 8].cut(7, 1), 8)
                     for nibble in nibbles)


def flush_flags(flushes: bool) -> Flags:
    return FTZ if flushes else NO_FLAGS
