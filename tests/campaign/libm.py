"""Rewrites of calls to the maths library. A verdict must hold with the host's library, and with MPFR for one."""

import math
import random
from itertools import product

from tests.campaign.findings import PROVED, Findings, judged_together, nearly_right
from tests.campaign.formulas import BINARY, as_written, by_host, by_mpfr, parts, point_of, random_formula, text_of

FUNCTIONS = ("exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "asin", "acos",
             "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "cbrt", "erf", "pow", "pow", "pow", "atan2",
             "hypot", "fmod", "remainder")
OPS = (*FUNCTIONS, *("fneg", "fabs") * 6, "fmul", "fdiv", "fadd", "sqrt")
LEAVES = (*"xxxxxxyyy", 0.0, -0.0, 1.0, -1.0, 2.0, 0.5, math.inf, -math.inf)
SIZES = (0.0, 2.0 ** -149, 0.5, 1.0, 3.0, 100.25, 2.0 ** 127, math.inf)
VALUES = (*SIZES, *(-size for size in SIZES), math.nan)
POINTS = list(product(VALUES, repeat=2))
DECLARATIONS = "".join(f"declare float @{name}f({'float, ' * (name in BINARY)}float) memory(none) nounwind willreturn\n"
                       for name in dict.fromkeys(FUNCTIONS))


def mutated(rng, formula):
    old = rng.choice(parts(formula))
    news = [("fneg", old), ("fabs", old), rng.choice(LEAVES)]
    if isinstance(old, tuple):
        news += [*old[1:], (old[0], *old[:0:-1]), ("fneg", (old[0], ("fneg", old[1]), *old[2:]))]
    new = rng.choice(news)

    def rebuilt(part):
        if part is old:
            return new
        return (part[0], *map(rebuilt, part[1:])) if isinstance(part, tuple) else part

    return rebuilt(formula)


def random_pair(rng):
    source = rng.choice(FUNCTIONS), *(random_formula(rng, OPS, LEAVES, rng.randrange(2)) for _ in range(2))
    source = source[:3 if source[0] in BINARY else 2]
    source = rng.choice([source, (rng.choice([op for op in OPS if op not in BINARY]), source)])
    expected = {point: as_written(source, point, by_host) for point in rng.sample(POINTS, 40)}
    candidates = [mutated(rng, source) for _ in range(12)]
    return source, nearly_right(rng, [each for each in candidates if each != source], lambda target: sum(
        as_written(target, point, by_host) != result for point, result in expected.items()))


def objection(result, source, target):
    for library in (by_host, by_mpfr):
        def differs(point, library=library):
            return as_written(source, point, library) != as_written(target, point, library)

        if result.verdict in PROVED and (point := next(filter(differs, POINTS), None)):
            return f"{library.__name__}, they differ at {point}"
        if result.verdict == "wrong" and not differs(point := point_of(result.witness)):
            return f"{library.__name__}, they agree at {point}"
    return None


def findings(seeds):
    pairs, found = [random_pair(random.Random(seed)) for seed in seeds], Findings()
    results = judged_together([[*map(text_of, pair)] for pair in pairs], DECLARATIONS, timeout=1, nan_bits="ignore")
    for seed, pair, result in zip(seeds, pairs, results, strict=True):
        found.note(result.verdict, objection(result, *pair), f"seed {seed}", *pair)
    return found
