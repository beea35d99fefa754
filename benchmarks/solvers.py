"""The prover beside plain Z3 and plain Bitwuzla, on the same flag-free pairs."""

import statistics
import time
from collections.abc import Iterator
from functools import partial

import bitwuzla
import z3

from benchmarks.figures import Figure
from benchmarks.timing import seconds_of
from proofs.cases import cases_of
from proofs.claims import Claim, Effort
from proofs.prover import judge
from proofs.smt.bit_blasting import BitKernel
from proofs.smt.obligations import Obligation
from semantics.formats import DOUBLE, FLOAT, HALF
from tests.proofs.expressions import claim

LIMIT = 10.0
SUM, FMA, FLUSH = "add(mul(a, b), c)", "fma(a, b, c)", "preserve-sign"
IN_EVERY_FORMAT = [
    ("add(add(a, a), b)", "mad(a, 2, b)", FLUSH),
    ("sub(c, mul(a, b))", "mad(neg(a), b, c)", FLUSH),
    ("fma(a, b, -0.0)", "mul(a, b)", "ieee"),
    ("fma(a, 1, c)", "add(a, c)", "ieee"),
    ("fma(neg(a), neg(b), c)", FMA, "ieee"),
    ("fma(b, a, c)", FMA, "ieee"),
    (SUM, FMA, "ieee"),
    ("add(add(a, a), b)", "fma(a, 2, b)", "ieee"),
    (SUM, "mad(a, b, c)", "ieee"),
    ("neg(fma(a, b, c))", "fma(neg(a), b, neg(c))", "ieee"),
]
WIDENED = "ext(a, to={0}), ext(b, to={0})"
MIXED = [
    (f"add(mul({WIDENED}), ext(c, to={{0}}))", f"fma({WIDENED}, ext(c, to={{0}}))"),
    (FMA, f"trunc(fma({WIDENED}, ext(c, to={{0}})), to={{1}})"),
]


def pairs() -> Iterator[Claim]:
    for fmt in (HALF, FLOAT, DOUBLE):
        yield from (claim(source, target, fmt, mode) for source, target, mode in IN_EVERY_FORMAT)
    for fmt, names in ((HALF, ("f32", "half")), (HALF, ("f64", "half")), (FLOAT, ("f64", "f32"))):
        yield from (claim(source.format(*names), target.format(*names), fmt) for source, target in MIXED)


def by_bitwuzla(query: str, seconds: float) -> str:
    options = bitwuzla.Options()
    options.set(bitwuzla.Option.TIME_LIMIT_PER, int(seconds * 1000))
    parser = bitwuzla.Parser(bitwuzla.TermManager(), options)
    parser.parse("(set-logic QF_BVFP)" + query.replace("(check-sat)", ""), True, False)
    return str(parser.bitwuzla().check_sat())


def by_z3(query: str, seconds: float) -> str:
    solver = z3.SolverFor("QF_FPBV")
    solver.set(timeout=int(seconds * 1000) + 1)
    solver.from_string(query)
    return str(solver.check())


def faster_solver(question: Claim) -> float | None:
    """Seconds, or None if neither decides in time. The second solver gets only the first one's time."""
    kernel = BitKernel()
    query = kernel.script.text(Obligation(kernel, cases_of(question)[0].as_written()).unmatched())
    best = None
    for solver in (by_bitwuzla, by_z3):
        started = time.perf_counter()
        if solver(query, best or LIMIT) in ("sat", "unsat"):
            best = min(time.perf_counter() - started, best or LIMIT)
    return best


def measure() -> Iterator[Figure]:
    effort = Effort(shrink=False)  # The solvers do not simplify their witnesses either.
    questions = list(pairs())
    ours = [(judge(q, effort).kind != "unknown",
             statistics.median(seconds_of(partial(judge, q, effort)) for _ in range(3))) for q in questions]
    both = [(decided, seconds, theirs) for (decided, seconds), theirs
            in zip(ours, map(faster_solver, questions), strict=True) if theirs]
    yield Figure("Pairs that Z3 or Bitwuzla decides and we do not", sum(not decided for decided, _, _ in both), 0,
                 detail=f"of {len(questions)} pairs we decide {sum(decided for decided, _ in ours)}, "
                        f"they {len(both)} at {LIMIT:g} s each")
    yield Figure("Speed against the faster solver, median", statistics.median(t / s for _, s, t in both), 100, False,
                 f"medians {statistics.median(s for _, s, _ in both) * 1000:.2f} ms and "
                 f"{statistics.median(t for _, _, t in both) * 1000:.0f} ms")
