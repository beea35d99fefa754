"""Z3's time on each built-in rule: all of the rule's queries, asked afresh."""

import statistics
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import z3

from benchmarks.figures import Figure
from fmacontract import prove


def _seconds(queries: Iterable[Path]) -> float:
    started = time.perf_counter()
    for query in queries:
        context = z3.Context()
        z3.Z3_eval_smtlib2_string(context.ref(), query.read_text())
    return time.perf_counter() - started


def measure() -> Iterable[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        report = prove(emit_smt2=folder, jobs=1)
        elapsed = time.perf_counter() - started
        times = {rule.name: _seconds(rule.glob("*.smt2")) for rule in Path(folder).iterdir() if rule.name != "lemma"}
    slowest = max(times, key=times.__getitem__)
    proved = sum(result.verdict in ("exact", "allowed") for result in report)
    yield Figure("Z3's seconds on the slowest built-in rule, over every format and mode", times[slowest], 0.5,
                 detail=f"{slowest}; median {statistics.median(times.values()):.3f} s over {len(times)} rules; "
                        f"`prove -j1` proves {proved} of {len(report)} rules and lemmas in {elapsed:.0f} s")
