"""Random pairs in tiny formats against exhaustive evaluation, then the share decided at double."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from proofs.decision import Decision
from tests.campaign.double_rounding import ENTRIES, proved_by_force
from tests.campaign.trial import Trial

GOAL = 0.98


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


PROVING_STAGES = (Decision.revised_forms, Decision.abstraction, Decision.local_lemmas)


def tally(pool, work, seeds):
    kinds, remarks = Counter(), 0
    for kind, lines in pool.map(work, seeds, chunksize=10):
        kinds[kind] += 1
        remarks += len(lines)
        for line in lines:
            print(line, flush=True)
    return dict(kinds.most_common()), remarks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20_000)
    parser.add_argument("--double-pairs", type=int, default=2_000)
    parser.add_argument("--seed", type=int, default=0, help="the first pair's seed")
    parser.add_argument("--double-rounding", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("-j", "--jobs", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:
        kinds, false = tally(pool, in_tiny_format, range(options.seed, options.seed + options.pairs))
        print(f"tiny formats: {options.pairs} pairs, {false} false verdicts, {kinds}", flush=True)
        kinds, unknown = tally(pool, at_double, range(options.seed, options.seed + options.double_pairs))
        decided = 1 - unknown / max(options.double_pairs, 1)
        print(f"double: {options.double_pairs} pairs, {decided:.2%} decided, {kinds}")
        proved = list(pool.map(proved_by_force, *zip(*ENTRIES, strict=True))) if options.double_rounding else []
        print(f"harmless double roundings: {sum(proved)} of {len(proved)} proved")
    return bool(false) or decided < GOAL or not all(proved)


if __name__ == "__main__":
    sys.exit(main())
