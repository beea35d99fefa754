"""Random pairs: in tiny formats against exhaustive evaluation, against native execution, and decided at double."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from proofs.decision import Stages
from tests.campaign.double_rounding import ENTRIES, proved_by_force
from tests.campaign.mutations import MUTATIONS, first_find
from tests.campaign.native.batch import judged
from tests.campaign.trial import Trial

GOAL = 0.98
BATCH = 100  # Native pairs that are read and compiled together.


def in_tiny_format(seed):
    trial = Trial(seed)
    verdict = trial.verdict()
    faults = [f"FALSE {verdict.kind} by {verdict.method}: {trial}"] if trial.is_false(verdict) else []
    # Sampling refutes most false claims before a later stage sees them, so one in four goes to those stages as well.
    if verdict.kind == "wrong" and seed % 4 == 0:
        faults += [f"FALSE proof by {stage.__name__}: {trial}" for stage in PROVING_STAGES if trial.proved_by(stage)]
    return verdict.kind, faults


def at_double(seed):
    trial = Trial(seed, tiny=False)
    kind = trial.verdict().kind
    return kind, [f"unknown: {trial}"] if kind == "unknown" else []


PROVING_STAGES = (Stages.revised_forms, Stages.abstraction, Stages.local_lemmas)


def tally(pool, work, seeds):
    kinds, remarks = Counter(), 0
    for kind, lines in pool.map(work, seeds, chunksize=10):
        kinds[kind] += 1
        remarks += len(lines)
        for line in lines:
            print(line, flush=True)
    return dict(kinds.most_common()), remarks


def tiny(pool, seeds):
    kinds, false = tally(pool, in_tiny_format, seeds)
    print(f"tiny formats: {len(seeds)} pairs, {false} false verdicts, {kinds}", flush=True)
    return not false


def native(pool, seeds):
    kinds, false = Counter(), 0
    for counts, reports in pool.map(judged, (seeds[start:start + BATCH] for start in range(0, len(seeds), BATCH))):
        kinds, false = kinds + counts, false + len(reports)
        for report in reports:
            print(report, flush=True)
    print(f"native execution: {len(seeds)} pairs, {false} false verdicts, {dict(kinds.most_common())}", flush=True)
    return not false


def double(pool, seeds):
    seeds = seeds[:len(seeds) // 10]
    kinds, unknown = tally(pool, at_double, seeds)
    decided = 1 - unknown / max(len(seeds), 1)
    print(f"double: {len(seeds)} pairs, {decided:.2%} decided, {kinds}", flush=True)
    return decided >= GOAL


def double_rounding(pool, seeds):
    proved = list(pool.map(proved_by_force, *zip(*ENTRIES, strict=True)))
    print(f"harmless double roundings: {sum(proved)} of {len(proved)} proved", flush=True)
    return all(proved)


def mutations(pool, seeds):
    finds = []
    for name, find in zip(MUTATIONS, pool.map(partial(first_find, seeds=seeds), MUTATIONS), strict=True):
        outcome = f"found within {find[0].stop - seeds.start} pairs" if find else "NOT FOUND"
        print(f"if {name}: {outcome}", flush=True)
        finds.append(find)
    return all(finds)


PARTS = {part.__name__.replace("_", "-"): part for part in (tiny, native, double, double_rounding, mutations)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="a part to run; by default, all")
    parser.add_argument("--pairs", type=int, default=20_000, help="for each part, and a tenth of that at double")
    parser.add_argument("--seed", type=int, default=0, help="the first pair's seed")
    parser.add_argument("-j", "--jobs", type=int)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.pairs)
    with ProcessPoolExecutor(options.jobs) as pool:
        held = [PARTS[name](pool, seeds) for name in options.only or PARTS]
    return not all(held)


if __name__ == "__main__":
    sys.exit(main())
