"""Roots and quotients under fast-math flags, against MPFR; far exponents, `!fpmath` and `arcp` by construction."""

import random
from functools import cache
from itertools import product

import gmpy2

from tests.campaign.findings import PROVED, Findings, judged_together
from tests.campaign.formulas import as_written, parts, point_of, random_formula, text_of, value
from tests.equivalence.pairs import function

OPS = ("fmul", "fmul", "fdiv", "fdiv", "sqrt", "sqrt", "fabs", "fneg")
LEAVES = (*"xxxyy", 1.0, 2.0, 3.0)
FLAGS = ("fast", "fast", "reassoc", "reassoc nnan", "reassoc nsz", "reassoc nnan nsz", "reassoc arcp", "arcp")
POINTS = list(product((0.0, 1.0, -1.0, 0.25, -5.0, 7.0), repeat=2))
PRECISION = 300


@cache
def families():
    """Formulas that have one size where x and y are positive. They part at zeros and at other signs."""
    rng, found = random.Random(0), {}
    for _ in range(12_000):
        formula = random_formula(rng, OPS, LEAVES, rng.randint(0, 5))
        if gmpy2.is_regular(size := abs(value(formula, (1.37, 2.93)))) and {"x", "y"} & set(parts(formula)):
            found.setdefault(f"{float(size):.10g}", {})[formula] = None
    return [list(family) for family in found.values() if len(family) > 3]


def random_pair(rng):
    source, target = rng.sample(rng.choice(families()), 2)
    if rng.random() < 0.1:
        target = random_formula(rng, OPS, LEAVES, 1)
    if rng.random() < 0.2:  # Does a root tell the sign of what stands beside it?
        source, target = ("fadd", source, "y"), ("fadd", rng.choice((source, target)), ("fabs", "y"))
    return source, target, rng.choice(FLAGS)


def are_close(first, second):
    return abs(first - second) <= max(abs(first), 1e-60) * 1e-30


def breach(source, target, flags, point):
    """How the target fails to be the same real number."""
    ours, theirs = value(source, point), value(target, point)
    if all(gmpy2.is_finite(value(part, point)) for part in parts(source)):
        return None if are_close(ours, theirs) or abs(ours - theirs) < 1e-40 else f"{theirs:.9g} for {ours:.9g}"
    keeps_nans = flags in ("reassoc", "arcp", "reassoc arcp")
    is_real = all(gmpy2.is_finite(value(part, point)) for part in parts(target))
    return f"{theirs:.9g} for a NaN" if keeps_nans and gmpy2.is_nan(ours) and is_real else None


def objection(result, source, target, flags):
    with gmpy2.context(precision=PRECISION):
        for point in POINTS if result.verdict in PROVED else ():
            if how := breach(source, target, flags, point):
                return f"at {point} it gives {how}"
            if result.verdict == "exact" and as_written(source, point) != as_written(target, point):
                return f"the bits differ at {point}"
        if result.verdict == "wrong" and "reassoc" in flags.replace("fast", "reassoc"):
            ours, theirs = (value(side, point_of(result.witness)) for side in (source, target))
            if gmpy2.is_regular(ours) and are_close(ours, theirs):
                return "the two are one real number at the witness"
    return None


def far_exponents(rng):
    """Two scalings that contract are one exact scaling, however far out the value between them lies."""
    def chain(*powers):
        names = ["%a", *(f"%v{index}" for index in range(len(powers) - 1)), "%r"]
        flag = "contract" * (len(powers) > 1)
        return "; ".join(f"{names[index + 1]} = call {flag} T @llvm.ldexp(T {names[index]}, i32 {power})"
                         for index, power in enumerate(powers))

    far, net, slip = rng.choice((1, -1)) * 4 ** rng.randint(5, 14), rng.randint(-3, 3), rng.choice((0, 1, 10 ** 6))
    target = chain(far + net - slip * far // abs(far), -far) if slip else chain(net)
    return chain(far + net, -far), target, not slip, ""


def accuracies(rng):
    """`!fpmath` bounds the error of a result. An error in a product may grow without bound in the sum."""
    ours, theirs = (rng.choice((0.5, 1.0, 2.5, 4.0)) for _ in range(2))
    old, new = (f", !fpmath !{{float {ulps}}}" for ulps in (ours, theirs))
    if rng.random() < 0.3:
        return f"%r = fdiv T %a, %b{old}", f"%r = fdiv T %a, %b{new}", theirs <= ours or theirs == 0.5, ""
    in_product = rng.choice(("", old))
    return (f"%r = fmuladd(%a, %b, %c){old}", f"%p = fmul T %a, %b{in_product}; %r = fadd T %p, %c{old}",
            not in_product or ours == 0.5, "")


def flushed_signs(rng):
    """A negation moves through a quotient, unless flushing loses the sign of a zero."""
    mode, (a, b) = rng.choice(("ieee", "preserve-sign", "positive-zero")), rng.choice((("%n", "%b"), ("%a", "%n")))
    target = f"%n = fneg T {'%a' if a == '%n' else '%b'}; %q = fdiv arcp T {a}, {b}; %r = fneg T %q"
    return "%r = fdiv arcp T %a, %b", target, mode != "positive-zero", f'"denormal-fp-math"="{mode},{mode}"'


def findings(seeds):
    found, rngs = Findings(), [random.Random(seed) for seed in seeds]
    pairs = [random_pair(rng) for rng in rngs[len(rngs) // 4:]]
    texts = [(text_of(source, flags), text_of(target, flags)) for source, target, flags in pairs]
    for pair, result in zip(pairs, judged_together(texts, timeout=1, nan_bits="ignore"), strict=True):
        found.note(result.verdict, objection(result, *pair), *pair)
    known = [(rng.choice(("float", "double")), *rng.choice((far_exponents, accuracies, flushed_signs))(rng))
             for rng in rngs[:len(rngs) // 4]]
    texts = [[function("f", side, type_, attributes=mode) for side in sides] for type_, *sides, _, mode in known]
    results = judged_together(texts, timeout=1, nan_bits="ignore")
    for (*_, is_legal, _), sides, result in zip(known, texts, results, strict=True):
        found.note_known(result.verdict, is_legal, *sides)
    return found
