"""Holds verdicts on random pairs against oracles that share no code with them. docs/verdicts.md lists the parts."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.campaign.findings import Findings
from tests.campaign.mutations import MUTATIONS, first_find
from tests.campaign.parts import PARTS


def holds(pool, name, seeds):
    part, total = PARTS[name], Findings()
    for found in pool.map(part.findings, part.batches(seeds)):
        total += found
        for report in found.false:
            print(report, flush=True)
    print(f"{name}: {total}", flush=True)
    counted = sum(total.outcomes[verdict] for verdict in ("exact", "allowed", "wrong", "unknown"))
    return not total.false and total.outcomes["unknown"] <= (1 - part.least_decided) * counted


def notices_mutations(pool, first_seed):
    finds = []
    for name, find in zip(MUTATIONS, pool.map(partial(first_find, first_seed=first_seed), MUTATIONS), strict=True):
        outcome = f"found by {MUTATIONS[name][0]} within {find.stop - first_seed} seeds" if find else "NOT FOUND"
        print(f"if {name}: {outcome}", flush=True)
        finds.append(find)
    return all(finds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=[*PARTS, "mutations"], help="a part to run; by default, all")
    parser.add_argument("--pairs", type=int, help="how many seeds each part takes; by default, a number of its own")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("-j", "--jobs", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:
        held = [notices_mutations(pool, options.seed) if name == "mutations" else
                holds(pool, name, range(options.seed, options.seed + (options.pairs or PARTS[name].seeds)))
                for name in options.only or [*PARTS, "mutations"]]
    return not all(held)


if __name__ == "__main__":
    sys.exit(main())
