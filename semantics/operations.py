"""The one table of operations. Flushing, rounding and flags are applied around these by `semantics.interpreter`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any

from semantics.definitions import floats, integers, libm
from semantics.environment import Rounding
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import Format
from semantics.kernel import Kernel, KnownFunction
from semantics.signatures import Resizing, Signature, TypeSlot, on_floats, on_integers
from semantics.terms import Term

PREDICATES = {
    "false": "", "oeq": "=", "ogt": ">", "oge": "=>", "olt": "<", "ole": "<=", "one": "<>", "ord": "<=>",
    "true": "<=>?", "ueq": "=?", "ugt": ">?", "uge": "=>?", "ult": "<?", "ule": "<=?", "une": "<>?", "uno": "?",
}
INTEGER_PREDICATES = ("eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle")


class Kind(Enum):
    ARITHMETIC = auto()  # Flushes its operands, then rounds and flushes its result.
    SIGN = auto()  # Changes only the sign bit; contraction looks through it.
    BITS = auto()  # Moves bits: never rounds or flushes.
    READER = auto()  # Flushes its operands and gives an integer.


class Detail(Enum):
    """What a term's `detail` holds."""

    NOTHING = auto()
    FLOAT_PREDICATE = auto()  # A key of PREDICATES.
    INTEGER_PREDICATE = auto()  # One of INTEGER_PREDICATES.
    CLASS_MASK = auto()  # An int of `FloatClass` bits. LLVM writes it as a last argument, of type i32.
    POISON_SWITCH = auto()  # 1 if the edge case is poison, else 0 or None. LLVM writes it as a last argument, an i1.


@dataclass(frozen=True)
class Operation:
    """`meaning(kernel, term, *operands)` is the result before rounding."""

    kind: Kind
    signature: Signature
    meaning: Callable[..., Any]
    # Spellings. `semantics.spellings` finds an operation by them.
    instruction: str | None = None
    intrinsics: tuple[str, ...] = ()  # Without type suffixes. The first is the one that we write.
    c: tuple[str, ...] = ()  # The functions on double; those on float and long double end in `f` and `l`.
    c_flags: Flags = NO_FLAGS  # Those that a call of the C function implies.
    detail: Detail = Detail.NOTHING
    # Traits.
    integer_flags: tuple[str, ...] = ()  # What they make poison is in `semantics.integer_poison`.
    commutative: bool = False  # In its first two operands.
    always_flushes: bool = False
    continuous: bool = False  # Over the reals, wherever it is finite.
    polynomial: bool = False  # Over the reals, a sum or a product of its operands, or both.
    shifts: bool = False  # By its second operand.
    divides: str = ""  # `signed` or `unsigned`, for a quotient or remainder of integers.
    selects: str = ""  # `<` for a minimum and `>` for a maximum.
    to_whole: Rounding | None = None  # The direction in which it rounds to a whole number.
    domain: tuple[float, float] = libm.ANYWHERE  # Outside this, the first operand can give NaN.
    exponential: bool = False  # It grows as an exponential does.
    never_negative: bool = False  # Its result is not below zero, whatever the operands.
    approximable: bool = False  # `afn` applies to it.
    heeds_signalling: bool = False  # A signalling NaN may make the result NaN where a quiet one does not.
    propagates_nan: bool = False  # Any NaN among its operands makes the result NaN.
    nan_reader: int | None = None  # An operand whose NaN's sign or payload can show; see `operand_with_nan_bits`.
    sets_errno: bool = False  # As a C function, it may.
    library: KnownFunction | None = None  # For a function whose ordinary results differ between maths libraries.
    sign_operand: int | None = None  # An operand whose zero's sign can reach a result that is not zero.
    undefined: Callable[..., Any] | None = None  # When the result is poison whatever the flags.

    @cached_property
    def rounds(self) -> bool:
        return self.kind is Kind.ARITHMETIC

    @cached_property
    def flushes_operands(self) -> bool:
        return self.kind in (Kind.ARITHMETIC, Kind.READER)

    @property
    def arity(self) -> int:
        return len(self.signature.operands)

    @property
    def is_multiply_add(self) -> bool:
        return self.polynomial and self.arity == 3

    @property
    def changes_format(self) -> bool:
        return self.signature.result is TypeSlot.OTHER_FLOAT

    @cached_property
    def is_on_integers(self) -> bool:
        return all(slot.is_integer for slot in (*self.signature.operands, self.signature.result))


_FLOAT_TEST = Signature((TypeSlot.FLOAT,), TypeSlot.BOOL)
_FLOAT_COMPARISON = Signature((TypeSlot.FLOAT, TypeSlot.FLOAT), TypeSlot.BOOL)
_INTEGER_COMPARISON = Signature((TypeSlot.INTEGER, TypeSlot.INTEGER), TypeSlot.BOOL)
_FLOAT_TO_INTEGER = Signature((TypeSlot.FLOAT,), TypeSlot.INTEGER)
_SCALING = Signature((TypeSlot.FLOAT, TypeSlot.INTEGER), TypeSlot.FLOAT)
_WRAPS = ("nuw", "nsw")


def _arithmetic(arity: int, meaning: Callable[..., Any], **traits: Any) -> Operation:
    return Operation(Kind.ARITHMETIC, on_floats(arity), meaning, **{"propagates_nan": True, **traits})


def _named(name: str, c: str | None = None) -> dict[str, Any]:
    """The spellings of an operation that is both an intrinsic and a C function."""
    return {"intrinsics": (f"llvm.{name}",), "c": (c or name,)}


def _extreme(largest: bool, skip_nan: bool, **traits: Any) -> Operation:
    def meaning(k: Kernel[Any], term: Term, a: Any, b: Any) -> Any:
        return k.neg(k.minimum(k.neg(a), k.neg(b), skip_nan)) if largest else k.minimum(a, b, skip_nan)

    return _arithmetic(2, meaning, commutative=True, continuous=True, selects=">" if largest else "<",
                       propagates_nan=not skip_nan, **traits)


def _integral(direction: Rounding | None, name: str) -> Operation:
    return _arithmetic(1, lambda k, t, a: k.integral(a, direction or k.direction), **_named(name),
                       to_whole=direction or Rounding.DYNAMIC)


def _resized(resizing: Resizing, instruction: str) -> Operation:
    return Operation(Kind.ARITHMETIC, Signature((TypeSlot.FLOAT,), TypeSlot.OTHER_FLOAT, resizing), lambda k, t, a: a,
                     instruction, continuous=True, propagates_nan=True)


def _from_integer(signed: bool, instruction: str, **traits: Any) -> Operation:
    return Operation(Kind.ARITHMETIC, Signature((TypeSlot.INTEGER,), TypeSlot.FLOAT),
                     lambda k, t, a: k.from_integer(a, t.args[0].type, signed), instruction, **traits)


def _to_integer(signed: bool, instruction: str) -> Operation:
    return Operation(Kind.READER, _FLOAT_TO_INTEGER, lambda k, t, a: k.to_integer(a, t.type, signed), instruction,
                     undefined=lambda k, t, a: k.unconvertible(a, t.type, signed), to_whole=Rounding.TOWARD_ZERO)


def _nearest_integer(direction: Rounding | None, name: str) -> Operation:
    return Operation(Kind.READER, _FLOAT_TO_INTEGER, partial(floats.nearest_integer, direction),
                     intrinsics=(f"llvm.{name}", f"llvm.l{name}"), c=(name, f"l{name}"), sets_errno=True,
                     to_whole=direction or Rounding.DYNAMIC)


def _compare(k: Kernel[Any], term: Term, a: Any, b: Any) -> Any:
    return k.compare(PREDICATES[term.detail], a, b)


def _applied(function: KnownFunction) -> Callable[..., Any]:
    return lambda k, t, *args: k.function(function, t, *args)


def _library(name: str, arity: int = 1, intrinsic: bool = True, **traits: Any) -> Operation:
    function = libm.FUNCTIONS[name]
    return _arithmetic(arity, _applied(function), intrinsics=(f"llvm.{name}",) if intrinsic else (), c=(name,),
                       library=function, sets_errno=True, approximable=True, domain=function.domain, **traits)


def _instruction(name: str, *flags: str, meaning: Callable[..., Any] = integers.primitive, **traits: Any) -> Operation:
    return Operation(Kind.BITS, on_integers(2), meaning, name, integer_flags=flags, **traits)


def _integer_cast(name: str, resizing: Resizing, *flags: str) -> Operation:
    return Operation(Kind.BITS, Signature((TypeSlot.INTEGER,), TypeSlot.OTHER_INTEGER, resizing), integers.primitive,
                     name, integer_flags=flags)


def _intrinsic(name: str, arity: int, meaning: Callable[..., Any], **traits: Any) -> Operation:
    return Operation(Kind.BITS, on_integers(arity), meaning, intrinsics=(f"llvm.{name}",), **traits)


_AS_IN_C = {"heeds_signalling": True, "c_flags": frozenset({"nsz"})}  # C leaves the order of zeros open.
_POLYNOMIAL = {"polynomial": True, "continuous": True}
_FMA = _arithmetic(3, lambda k, t, a, b, c: k.add(k.mul(a, b), c), commutative=True, **_POLYNOMIAL)

_FLOATING_POINT = {
    "fadd": _arithmetic(2, lambda k, t, a, b: k.add(a, b), instruction="fadd", commutative=True, **_POLYNOMIAL),
    "fsub": _arithmetic(2, lambda k, t, a, b: k.add(a, k.neg(b)), instruction="fsub", **_POLYNOMIAL),
    "fmul": _arithmetic(2, lambda k, t, a, b: k.mul(a, b), instruction="fmul", commutative=True, **_POLYNOMIAL),
    "fdiv": _arithmetic(2, lambda k, t, a, b: k.div(a, b), instruction="fdiv", sign_operand=1, continuous=True,
                        approximable=True),
    "frem": _arithmetic(2, _applied(floats.TRUNCATED_REMAINDER), instruction="frem", c=("fmod",), sets_errno=True),
    "remainder": _arithmetic(2, _applied(floats.NEAREST_REMAINDER), c=("remainder",), sets_errno=True),
    "fdim": _arithmetic(2, floats.positive_difference, c=("fdim",), sets_errno=True, continuous=True),
    "sqrt": _arithmetic(1, lambda k, t, a: k.sqrt(a), **_named("sqrt"), never_negative=True, sets_errno=True,
                        continuous=True, approximable=True, domain=libm.POSITIVE),
    "fma": replace(_FMA, **_named("fma")),
    # Over the reals. `semantics.expansion` splits it before anything is rounded.
    "fmuladd": replace(_FMA, intrinsics=("llvm.fmuladd",)),
    "mad": replace(_FMA, meaning=floats.mad, intrinsics=("llvm.amdgcn.fmad.ftz",), always_flushes=True),
    "minnum": _extreme(largest=False, skip_nan=True, **_named("minnum", "fmin"), **_AS_IN_C),
    "maxnum": _extreme(largest=True, skip_nan=True, **_named("maxnum", "fmax"), **_AS_IN_C),
    "minimum": _extreme(largest=False, skip_nan=False, **_named("minimum", "fminimum")),
    "maximum": _extreme(largest=True, skip_nan=False, **_named("maximum", "fmaximum")),
    "minimumnum": _extreme(largest=False, skip_nan=True, **_named("minimumnum", "fminimum_num")),
    "maximumnum": _extreme(largest=True, skip_nan=True, **_named("maximumnum", "fmaximum_num")),
    "floor": _integral(Rounding.DOWN, "floor"),
    "ceil": _integral(Rounding.UP, "ceil"),
    "ftrunc": _integral(Rounding.TOWARD_ZERO, "trunc"),
    "round": _integral(Rounding.NEAREST_AWAY, "round"),
    "roundeven": _integral(Rounding.NEAREST_EVEN, "roundeven"),
    "rint": _integral(None, "rint"),
    "nearbyint": _integral(None, "nearbyint"),
    "ldexp": Operation(Kind.ARITHMETIC, _SCALING, lambda k, t, a, n: k.scale(t, a, n),
                       intrinsics=("llvm.ldexp",), c=("ldexp", "scalbn"), sets_errno=True, propagates_nan=True),
    "frexp": _arithmetic(1, _applied(floats.FRACTION)),
    "frexp_exponent": Operation(Kind.READER, _FLOAT_TO_INTEGER, _applied(floats.EXPONENT)),
    "fpext": _resized(Resizing.WIDENS, "fpext"),
    "fptrunc": _resized(Resizing.NARROWS, "fptrunc"),
    "canonicalize": _arithmetic(1, lambda k, t, a: a, intrinsics=("llvm.canonicalize",)),
    "sitofp": _from_integer(True, "sitofp"),
    "uitofp": _from_integer(False, "uitofp", integer_flags=("nneg",), never_negative=True),
    "fptosi": _to_integer(True, "fptosi"),
    "fptoui": _to_integer(False, "fptoui"),
    "fptosi_sat": Operation(Kind.READER, _FLOAT_TO_INTEGER, partial(floats.saturated, True),
                            intrinsics=("llvm.fptosi.sat",), to_whole=Rounding.TOWARD_ZERO),
    "fptoui_sat": Operation(Kind.READER, _FLOAT_TO_INTEGER, partial(floats.saturated, False),
                            intrinsics=("llvm.fptoui.sat",), to_whole=Rounding.TOWARD_ZERO),
    "lround": _nearest_integer(Rounding.NEAREST_AWAY, "lround"),
    "lrint": _nearest_integer(None, "lrint"),
    "fneg": Operation(Kind.SIGN, on_floats(1), lambda k, t, a: k.neg(a), "fneg", continuous=True,
                      propagates_nan=True),
    "fabs": Operation(Kind.SIGN, on_floats(1), lambda k, t, a: k.abs(a), **_named("fabs"), continuous=True,
                      never_negative=True, propagates_nan=True),
    "copysign": Operation(Kind.BITS, on_floats(2), lambda k, t, a, b: k.copysign(a, b), **_named("copysign"),
                          sign_operand=1, nan_reader=1),
    "fcmp": Operation(Kind.READER, _FLOAT_COMPARISON, _compare, "fcmp", detail=Detail.FLOAT_PREDICATE),
    # An fcmp that never flushes, for preconditions.
    "compare": Operation(Kind.BITS, _FLOAT_COMPARISON, _compare, detail=Detail.FLOAT_PREDICATE),
    "is_fpclass": Operation(Kind.BITS, _FLOAT_TEST, floats.is_in_class, intrinsics=("llvm.is.fpclass",),
                            detail=Detail.CLASS_MASK, nan_reader=0),
    "is_power_of_two": Operation(Kind.BITS, _FLOAT_TEST, lambda k, t, a: k.is_power_of_two(a, t.args[0].format)),
}

_LIBRARY = {
    **{name: _library(name, exponential=True, never_negative=True) for name in ("exp", "exp2", "exp10", "cosh")},
    "sinh": _library("sinh", exponential=True),
    **{name: _library(name) for name in ("log", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "tanh")},
    **{name: _library(name, intrinsic=False) for name in ("log1p", "asinh", "acosh", "atanh", "cbrt", "erf")},
    "expm1": _library("expm1", intrinsic=False, exponential=True),
    "rsqrt": _library("rsqrt", intrinsic=False, sign_operand=0),
    "pow": _library("pow", 2, sign_operand=0, propagates_nan=False),
    "powi": replace(_library("powi", sign_operand=0, propagates_nan=False), signature=_SCALING, c=(),
                    sets_errno=False),
    "atan2": _library("atan2", 2, sign_operand=1),
    "hypot": _library("hypot", 2, intrinsic=False, propagates_nan=False, never_negative=True),
}

_ANY_TYPE = {
    "select": Operation(Kind.BITS, Signature((TypeSlot.BOOL, TypeSlot.ANY, TypeSlot.ANY), TypeSlot.ANY),
                        lambda k, t, c, a, b: k.select(c, a, b), "select"),
    "bitcast": Operation(Kind.BITS, Signature((TypeSlot.ANY,), TypeSlot.OTHER, Resizing.KEEPS), floats.bitcast,
                         "bitcast", nan_reader=0),
    # Its second operand, or poison where its first holds.
    "poison_if": Operation(Kind.BITS, Signature((TypeSlot.BOOL, TypeSlot.ANY), TypeSlot.ANY), lambda k, t, c, a: a,
                           undefined=lambda k, t, c, a: c),
    "is_poison": Operation(Kind.BITS, Signature((TypeSlot.ANY,), TypeSlot.BOOL), lambda k, t, a: k.constant(t.type, 0)),
    "freeze": Operation(Kind.BITS, Signature((TypeSlot.ANY,), TypeSlot.ANY), lambda k, t, a: a, "freeze"),
    # Any value, and never poison: what `semantics.expansion` gives a frozen operand where that is poison.
    "arbitrary": Operation(Kind.BITS, Signature((TypeSlot.ANY,), TypeSlot.ANY), lambda k, t, a: a),
}

_INTEGER = {
    "add": _instruction("add", *_WRAPS, commutative=True),
    "sub": _instruction("sub", *_WRAPS),
    "mul": _instruction("mul", *_WRAPS, commutative=True),
    "udiv": _instruction("udiv", "exact", divides="unsigned"),
    "sdiv": _instruction("sdiv", "exact", meaning=integers.signed_quotient, divides="signed"),
    "urem": _instruction("urem", divides="unsigned"),
    "srem": _instruction("srem", meaning=integers.signed_remainder, divides="signed"),
    "and": _instruction("and", commutative=True),
    "or": _instruction("or", "disjoint", commutative=True),
    "xor": _instruction("xor", commutative=True),
    "shl": _instruction("shl", *_WRAPS, shifts=True),
    "lshr": _instruction("lshr", "exact", shifts=True),
    "ashr": _instruction("ashr", "exact", shifts=True),
    "trunc": _integer_cast("trunc", Resizing.NARROWS, *_WRAPS),
    "zext": _integer_cast("zext", Resizing.WIDENS, "nneg"),
    "sext": _integer_cast("sext", Resizing.WIDENS),
    "icmp": Operation(Kind.BITS, _INTEGER_COMPARISON, integers.primitive, "icmp", detail=Detail.INTEGER_PREDICATE,
                      integer_flags=("samesign",)),
    **{name: _intrinsic(name, 2, partial(integers.first_if, predicate), commutative=True)
       for name, predicate in (("smin", "slt"), ("smax", "sgt"), ("umin", "ult"), ("umax", "ugt"))},
    **{name: replace(_intrinsic(name, 2, partial(integers.three_way, less)),
                     signature=Signature((TypeSlot.INTEGER, TypeSlot.INTEGER), TypeSlot.OTHER_INTEGER))
       for name, less in (("scmp", "slt"), ("ucmp", "ult"))},
    "abs": _intrinsic("abs", 1, integers.magnitude, detail=Detail.POISON_SWITCH),
    "ctpop": _intrinsic("ctpop", 1, integers.population),
    "ctlz": _intrinsic("ctlz", 1, partial(integers.zeros, True), detail=Detail.POISON_SWITCH),
    "cttz": _intrinsic("cttz", 1, partial(integers.zeros, False), detail=Detail.POISON_SWITCH),
    "bswap": replace(_intrinsic("bswap", 1, partial(integers.reversed_fields, 8)),
                     signature=Signature((TypeSlot.INTEGER,), TypeSlot.INTEGER, Resizing.WHOLE_BYTE_PAIRS)),
    "bitreverse": _intrinsic("bitreverse", 1, partial(integers.reversed_fields, 1)),
    "fshl": _intrinsic("fshl", 3, partial(integers.funnel_shift, True)),
    "fshr": _intrinsic("fshr", 3, partial(integers.funnel_shift, False)),
    **{f"{sign}{op}_sat": _intrinsic(f"{sign}{op}.sat", 2, partial(integers.saturating, op, sign == "s"))
       for sign in "su" for op in ("add", "sub")},
    **{f"{sign}{op}_overflows": Operation(Kind.BITS, _INTEGER_COMPARISON, partial(integers.overflows, op, sign == "s"))
       for sign in "su" for op in ("add", "sub", "mul")},
}

OPERATIONS: dict[str, Operation] = _FLOATING_POINT | _LIBRARY | _ANY_TYPE | _INTEGER

# Intrinsics that give a structure, with the operation that computes each field from all of their operands.
STRUCTURES = {
    "llvm.frexp": ("frexp", "frexp_exponent"),
    "llvm.sincos": ("sin", "cos"),
    **{f"llvm.{sign}{op}.with.overflow": (op, f"{sign}{op}_overflows")
       for sign in "su" for op in ("add", "sub", "mul")},
}


def operations_where(has_trait: Callable[[Operation], object]) -> tuple[str, ...]:
    return tuple(op for op, row in OPERATIONS.items() if has_trait(row))


def operand_with_nan_bits(term: Term) -> int | None:
    """The floating-point operand, if any, whose NaN's sign or payload can show in this term's value."""
    operation = OPERATIONS[term.op]
    if operation.nan_reader is None or not isinstance(term.args[operation.nan_reader].type, Format):
        return None
    if operation.detail is Detail.CLASS_MASK and not floats.tells_nans_apart(term.detail):
        return None
    return operation.nan_reader
