"""What the floating-point instructions compute, before omod and clamp."""

from fractions import Fraction
from functools import reduce

from fmacontract.ir.bits import Bits
from fmacontract.machine.amdgpu.approximations import approximate
from fmacontract.machine.amdgpu.caveats import Caveat
from fmacontract.machine.amdgpu.datapath import NoModel, as_integer, is_set, sign_extended
from fmacontract.machine.amdgpu.meaning import Issue, Meaning
from semantics.environment import IEEE, Denormal
from semantics.exact import decode
from semantics.formats import BFLOAT, BOOL, DOUBLE, FLOAT, HALF, Format, Integer
from semantics.integers import as_signed
from semantics.literals import round_fraction
from semantics.terms import Term, apply, comparison, constant

_PASSING_OVER_NANS = {"minnum": "minimumnum", "maxnum": "maximumnum"}


def number(fmt: Format, value: int | float | Fraction) -> Term:
    return constant(fmt, round_fraction(fmt, Fraction(value)))


def _below_normal(value: Term) -> Term:
    return comparison("compare", "olt", apply("fabs", value), constant(value.type, value.format.min_normal_bits))


def _plain(op: str) -> Meaning:
    return lambda issue, *operands: apply(op, *operands)


def _mad(issue: Issue, a: Term, b: Term, c: Term) -> Term:
    # A product of widened halves is never subnormal, so nothing is assumed about one.
    if not all(factor.op == "fpext" and factor.args[0].type == HALF for factor in (a, b)):
        issue.path.assume(Caveat.MAD_HALF if a.type == HALF else Caveat.MAD_PRODUCT)
    return apply("mad", a, b, c)


def _fma_to_half(issue: Issue, a: Term, b: Term, c: Term) -> Term:
    issue.path.assume(Caveat.MIX_ROUNDING)
    return apply("fptrunc", apply("fma", a, b, c), to=HALF)


def _mad_to_half(issue: Issue, a: Term, b: Term, c: Term) -> Term:
    issue.path.assume(Caveat.MIX_ROUNDING)
    result = apply("fptrunc", _mad(issue, a, b, c), to=HALF)
    if issue.path.mode.environment.mode(HALF).output is Denormal.PRESERVE_SIGN:
        return result
    issue.path.assume(Caveat.MAD_MIX_FLUSH)
    if not issue.path.mode.mix_flushes:
        return result
    return apply("select", _below_normal(result), apply("copysign", constant(HALF, 0), result), result)


def _either_is_zero(a: Term, b: Term) -> Term:
    return apply("or", *(comparison("fcmp", "oeq", factor, constant(FLOAT, 0)) for factor in (a, b)))


def _mul_legacy(issue: Issue, a: Term, b: Term) -> Term:
    return apply("select", _either_is_zero(a, b), constant(FLOAT, 0), apply("fmul", a, b))


def _fma_legacy(issue: Issue, a: Term, b: Term, c: Term) -> Term:
    zero = _either_is_zero(a, b)
    return apply("fma", *(apply("select", zero, constant(FLOAT, 0), factor) for factor in (a, b)), c)


def _mad_legacy(issue: Issue, a: Term, b: Term, c: Term) -> Term:
    issue.path.assume(Caveat.LEGACY_ADDEND)
    zero = apply("or", _below_normal(a), _below_normal(b))
    return _mad(issue, apply("select", zero, constant(FLOAT, 0), a), apply("select", zero, constant(FLOAT, 0), b), c)


def _dot2(issue: Issue, a: tuple[Term, Term], b: tuple[Term, Term], total: Term) -> Term:
    """The products are exact in float, so mad stands for an fma that flushes in every mode."""
    issue.path.assume(Caveat.DOT2)
    for lane in (1, 0):
        total = apply("mad", apply("fpext", a[lane], to=FLOAT), apply("fpext", b[lane], to=FLOAT), total)
    return total


def _ldexp(issue: Issue, value: Term, exponent: Bits) -> Term:
    fmt = value.format
    if exponent.value is not None:
        power = as_signed(exponent.value, exponent.width)
        if fmt.min_exponent <= power <= fmt.max_exponent:
            return apply("fmul", value, number(fmt, Fraction(2) ** power))
    return apply("ldexp", value, as_integer(exponent), to=fmt)


def _minimum_op(issue: Issue, op: str) -> str:
    """Only the IEEE bit, which gfx12 lacks, makes a signalling NaN the result."""
    heeds_signalling = issue.path.mode.ieee and issue.path.cpu.generation < 12
    return op if heeds_signalling else _PASSING_OVER_NANS.get(op, op)


def _extremum(issue: Issue, op: str, a: Term, b: Term) -> Term:
    path = issue.path
    if path.cpu.generation < 9 and path.mode.environment.mode(a.format) != IEEE:
        path.assume(Caveat.OLD_MINIMUM)
    if _minimum_op(issue, op) in _PASSING_OVER_NANS and (_is_signalling(a) or _is_signalling(b)):
        return constant(a.type, a.format.nan_bits)
    return apply("canonicalize", a) if a is b else apply(_minimum_op(issue, op), a, b)


def _is_signalling(value: Term) -> bool:
    fmt = value.format
    return value.op == "constant" and fmt.is_nan(value.detail) and not value.detail & fmt.min_normal_bits >> 1


def _extremes(op: str) -> Meaning:
    return lambda issue, *operands: reduce(lambda a, b: _extremum(issue, op, a, b), operands)


def _nested(inner: str, outer: str) -> Meaning:
    return lambda issue, a, b, c: _extremum(issue, outer, _extremum(issue, inner, a, b), c)


def _legacy_extremum(predicate: str) -> Meaning:
    def meaning(issue: Issue, a: Term, b: Term) -> Term:
        issue.path.assume(Caveat.LEGACY_TIE)
        return apply("select", comparison("fcmp", predicate, a, b), a, b)

    return meaning


def _median(issue: Issue, a: Term, b: Term, c: Term) -> Term:
    issue.path.assume(Caveat.MEDIAN)
    smaller, larger = _minimum_op(issue, "minnum"), _minimum_op(issue, "maxnum")
    if b.op == c.op == "constant":
        low, high = (float(decode(a.format, bound.detail)) for bound in (b, c))
        if low < high:
            return apply(smaller, apply(larger, a, b), c)
    least = apply(smaller, a, b)
    middle = apply(larger, least, apply(smaller, apply(larger, a, b), c))
    unordered = apply("or", comparison("fcmp", "uno", a, b), comparison("fcmp", "uno", c, c))
    return apply("select", unordered, apply(smaller, least, c), middle)


def _fract(issue: Issue, value: Term) -> Term:
    if issue.path.cpu.generation < 8:
        issue.path.assume(Caveat.OLD_FRACT)
    return fraction_of(value)


def fraction_of(value: Term) -> Term:
    below_one = constant(value.type, value.format.one_bits - 1)
    return apply("minimum", apply("fsub", value, apply("floor", value)), below_one)


def _frexp(value: Term) -> tuple[Term, Term, Bits]:
    """Whether the value is finite and not zero, the value with a subnormal scaled up, and frexp's exponent."""
    fmt, word = value.format, Integer(32)
    tiny = _below_normal(value)
    scaled = apply("select", tiny, apply("fmul", value, number(fmt, 1 << fmt.precision)), value)
    ordinary = apply("and", comparison("compare", "one", scaled, constant(fmt, 0)),
                     comparison("compare", "olt", apply("fabs", scaled), constant(fmt, fmt.infinity_bits)))
    field = as_integer(Bits.of(scaled).cut(fmt.precision - 1, fmt.exponent_bits).resized(32))
    bias = apply("select", tiny, *(constant(word, fmt.max_exponent - 1 + extra) for extra in (fmt.precision, 0)))
    return ordinary, scaled, Bits.of(apply("select", ordinary, apply("sub", field, bias), constant(word, 0)))


def _frexp_mantissa(issue: Issue, value: Term) -> Term:
    fmt = value.format
    ordinary, scaled, _ = _frexp(value)
    mantissa = Bits.of(scaled).put(fmt.precision - 1, Bits.number(fmt.max_exponent - 1, fmt.exponent_bits))
    return apply("select", ordinary, mantissa.read(fmt), scaled)


def _saturated(value: Term, width: int, signed: bool) -> Term:
    """Truncates; NaN gives 0, and a value out of range the nearest integer."""
    return apply("fptosi_sat" if signed else "fptoui_sat", value, to=Integer(width))


def _nearest_integer(issue: Issue, value: Term) -> Term:
    issue.path.assume(Caveat.CONVERSION)
    raised = apply("fadd", apply("fpext", value, to=DOUBLE), number(DOUBLE, 0.5))
    return _saturated(apply("floor", raised), 32, signed=True)


def _normalized(issue: Issue, value: Term) -> Term:
    issue.path.assume(Caveat.CONVERSION)
    scale = int(issue.argument)
    signed = scale < 1 << 15
    wide = apply("fpext", value, to=DOUBLE)
    limited = apply("minimum", apply("maximum", wide, number(DOUBLE, -signed)), number(DOUBLE, 1))
    return _saturated(apply("roundeven", apply("fmul", limited, number(DOUBLE, scale))), 16, signed)


def _pack_bfloats(issue: Issue, *values: Term) -> Bits:
    if not issue.path.narrows_without_flush(values[0]):
        raise NoModel("a conversion to bfloat under this denormal mode")
    issue.path.assume(Caveat.BFLOAT_CONVERSION)
    low, high = (Bits.of(apply("fptrunc", value, to=BFLOAT)) for value in values)
    # llc leaves an unused second source undefined, so a doubt about it must not stop the first.
    return Bits.join([low, high if issue.path.narrows_without_flush(values[1]) else Bits.undefined("a bfloat", 16)])


def _widen_bfloat(issue: Issue, bits: Bits) -> Term:
    issue.path.assume(Caveat.BFLOAT_CONVERSION)
    return issue.path.floating(Bits.join([Bits.number(0, 16), bits]), FLOAT, operand=False)


def _compare(issue: Issue, a: Term, b: Term) -> Term | Bits:
    if issue.argument == "ord":  # One spelling of the test for NaN, so that the datapath recognises it.
        return ~Bits.of(comparison("fcmp", "uno", a, b))
    return comparison("fcmp", issue.argument, a, b)


def _classify(issue: Issue, value: Term, wanted: Bits) -> Bits:
    if (classes_wanted := wanted.cut(0, 10).value) is not None:  # AMD's ten bits are in LLVM's order.
        return Bits.of(Term("is_fpclass", BOOL, (value,), detail=classes_wanted))
    fmt, bits = value.format, Bits.of(value)
    exponent, fraction = bits.cut(fmt.precision - 1, fmt.exponent_bits), bits.cut(0, fmt.precision - 1)
    top, bottom, inexact = ~is_set(~exponent), ~is_set(exponent), is_set(fraction)
    negative, quiet = bits.cut(fmt.width - 1, 1), bits.cut(fmt.precision - 2, 1)
    sizes = [bottom & ~inexact, bottom & inexact, ~bottom & ~top, top & ~inexact]  # Zero, subnormal, normal, infinite.
    classes = [top & inexact & ~quiet, top & quiet, *(negative & size for size in reversed(sizes)),
               *(~negative & size for size in sizes)]
    return is_set(Bits.join(classes) & wanted.cut(0, len(classes)))


def _from_integer(op: str) -> Meaning:
    def meaning(issue: Issue, bits: Bits) -> Term:
        """A byte or a short that was extended for the instruction's sake is converted as itself."""
        for narrow in (bits.cut(0, width) for width in (8, 16) if width < bits.width):
            if bits.runs == narrow.resized(bits.width).runs:
                return apply("uitofp", as_integer(narrow), to=issue.format)
            if op == "sitofp" and bits.runs == sign_extended(narrow, bits.width).runs:
                return apply(op, as_integer(narrow), to=issue.format)
        return apply(op, as_integer(bits), to=issue.format)

    return meaning


def _sixteenths(issue: Issue, bits: Bits) -> Term:
    return apply("fmul", apply("sitofp", as_integer(bits.cut(0, 4)), to=FLOAT), number(FLOAT, 1 / 16))


FLOAT_MEANINGS: dict[str, Meaning] = {
    **{op: _plain(op) for op in ("fadd", "fsub", "fmul", "fma", "floor", "ceil", "ftrunc", "roundeven")},
    **{op: _extremes(op) for op in ("minnum", "maxnum", "minimum", "maximum")},
    "mad": _mad,
    "fma_to_half": _fma_to_half,
    "mad_to_half": _mad_to_half,
    "mul_legacy": _mul_legacy,
    "fma_legacy": _fma_legacy,
    "mad_legacy": _mad_legacy,
    "dot2": _dot2,
    "ldexp": _ldexp,
    "minmax": _nested("minnum", "maxnum"),
    "maxmin": _nested("maxnum", "minnum"),
    "min_legacy": _legacy_extremum("olt"),
    "max_legacy": _legacy_extremum("ogt"),
    "fmed3": _median,
    "fract": _fract,
    "frexp_mant": _frexp_mantissa,
    "frexp_exp": lambda issue, value: _frexp(value)[2].cut(0, issue.width),
    "fpext": lambda issue, value: issue.path.converted(value, issue.format),
    "fptrunc": lambda issue, value: issue.path.converted(value, issue.format),
    "extend_high": lambda issue, bits: apply("fpext", issue.path.floating(bits.cut(16, 16), HALF), to=FLOAT),
    "pack_halves": lambda issue, *values: Bits.of(*(issue.path.converted(value, HALF) for value in values)),
    "pack_bfloats": _pack_bfloats,
    "widen_bfloat": _widen_bfloat,
    "sitofp": _from_integer("sitofp"),
    "uitofp": _from_integer("uitofp"),
    "byte_to_float": lambda issue, bits: apply("uitofp", as_integer(bits.cut(8 * int(issue.argument), 8)), to=FLOAT),
    "sixteenths": _sixteenths,
    "fptosi": lambda issue, value: _saturated(value, issue.width, signed=True),
    "fptoui": lambda issue, value: _saturated(value, issue.width, signed=False),
    "floor_integer": lambda issue, value: _saturated(apply("floor", value), 32, signed=True),
    "nearest_integer": _nearest_integer,
    "normalized": _normalized,
    "fcmp": _compare,
    "class": _classify,
    "approximate": approximate,
}
