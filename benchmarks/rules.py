"""Z3's time on each built-in rule: all of the rule's queries, asked as `prove` asks them, with none remembered."""

import statistics
import tempfile
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, best_times
from fmacontract import prove
from proofs.claims import Effort
from proofs.smt.solvers import run_z3


def _ask(queries: list[str]) -> None:
    for query in queries:
        run_z3(query, Effort.timeout)


def measure() -> Iterable[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        report = prove(emit_smt2=folder, jobs=1)
        elapsed = time.perf_counter() - started
        queries = {rule.name: [file.read_text().partition("(set-logic ALL)")[2] for file in rule.glob("*.smt2")]
                   for rule in Path(folder).iterdir() if rule.name != "lemma"}
    if not all(map(all, queries.values())):
        raise RuntimeError("a rule needed bit-blasting, which this benchmark does not time")
    times = dict(zip(queries, best_times(*(partial(_ask, each) for each in queries.values())), strict=True))
    slowest = max(times, key=times.__getitem__)
    proved = sum(result.verdict in ("exact", "allowed") for result in report)
    yield Figure("Z3's seconds on the slowest built-in rule, over every format and mode", times[slowest], 0.5,
                 detail=f"{slowest}; median {statistics.median(times.values()):.3f} s over {len(times)} rules; "
                        f"`prove -j1` proves {proved} of {len(report)} rules and lemmas in {elapsed:.0f} s")
