"""One seeded pair, judged by the prover and then by the oracle."""

import random
import time
from collections import Counter
from dataclasses import dataclass
from itertools import product

import numpy as np

from proofs.cases import cases_of
from proofs.claims import EVERY_TININESS, Claim, Effort
from proofs.decision import Proof, Stages
from proofs.prover import judge
from proofs.smt.solvers import Budget
from semantics.environment import DenormalMode, Environment
from semantics.exact import decode
from semantics.formats import DOUBLE, Format
from tests.campaign import pairs
from tests.campaign.findings import Findings
from tests.campaign.oracle import POISON, Oracle, all_values, unpermitted

# Narrow format, wide format, inputs. Each has at most 30,000 combinations of inputs.
TINY = [(Format(3, 2), Format(4, 4), "abc"), (Format(2, 3), Format(3, 6), "abc"), (Format(2, 2), Format(3, 3), "abc"),
        (Format(3, 3), Format(4, 7), "ab"), (Format(3, 3), Format(4, 6), "ab"), (Format(4, 2), Format(5, 6), "ab"),
        (Format(3, 4), Format(3, 6), "ab")]
ROWS = 2048
PROVING_STAGES = (Stages.revised_forms, Stages.abstraction, Stages.local_lemmas)
FULL_SIZE = DOUBLE, Format(15, 113), "abc"


@dataclass
class Trial:
    seed: int
    tiny: bool = True

    def __post_init__(self):
        rng = random.Random(self.seed)
        self.narrow, self.wide, self.names = rng.choice(TINY) if self.tiny else FULL_SIZE
        self.source = pairs.expression(rng, self.names)
        self.target = pairs.rewritten(self.source, rng)
        self.mode = DenormalMode.parse(rng.choice(pairs.MODES))
        self.models = EVERY_TININESS if rng.random() < 0.2 else (rng.choice(EVERY_TININESS),)
        sides = [(pairs.to_term(side, self.narrow, self.wide),) for side in (self.source, self.target)]
        self.langref = rng.choice((22, 22, 23))
        self.poisonable = frozenset(self.names if rng.random() < 0.5 else ())
        environment = Environment(self.mode, nan_bits=False, langref=self.langref)
        self.claim = Claim(*sides, environment, self.models, poisonable=self.poisonable)

    def __str__(self):
        return (f"seed {self.seed}, {self.narrow}, {self.mode}, {'/'.join(self.models)}, LLVM {self.langref}: "
                f"{self.source} => {self.target}")

    def sides(self, inputs, mode, model, written=False):
        oracle = Oracle(inputs, self.narrow, self.wide, mode.output, mode.input, model, written, self.langref)
        return oracle.results(self.source), oracle.results(self.target)

    def holds(self, exactly=False):
        """On every input, in every mode and model. All NaNs are equal here; `native` tells them apart."""
        names = list(self.claim.inputs()) or ["a"]
        values = np.append(all_values(self.narrow), POISON) if self.poisonable else all_values(self.narrow)
        grids = [grid.ravel() for grid in np.meshgrid(*[values] * len(names))]
        for mode, model, start in product(self.mode.cases(), self.models, range(0, len(grids[0]), ROWS)):
            inputs = {name: grid[start:start + ROWS] for name, grid in zip(names, grids, strict=True)}
            if unpermitted(*self.sides(inputs, mode, model)).any():
                return False
            if exactly and unpermitted(*self.sides(inputs, mode, model, written=True)).any():
                return False
        return True

    def fails_at(self, witness):
        inputs = {name: np.array([float(decode(self.narrow, bits))]) for name, bits in witness.inputs.items()}
        inputs |= {name: np.array([POISON]) for name in witness.poisoned}
        return all(unpermitted(*self.sides(inputs, witness.environment.denormal, model)).all() for model in self.models)

    def verdict(self, timeout=10.0):
        return judge(self.claim, Effort(timeout=timeout, seed=self.seed % 4, shrink=self.seed % 8 == 0))

    def is_false(self, verdict):
        if verdict.kind == "wrong":
            return not self.fails_at(verdict.witness)
        return verdict.proved and not self.holds(exactly=verdict.kind == "exact")

    def proved_by(self, stage):
        """By one stage alone, with no sampling before it to catch a false claim."""
        budget = Budget(time.monotonic() + 10)
        return all(isinstance(stage(Stages(case, Effort(), budget)), Proof) for case in cases_of(self.claim))


def findings(seeds):
    found = Findings()
    for trial in map(Trial, seeds):
        verdict = trial.verdict()
        found.note(verdict.kind, trial.is_false(verdict) and f"by {verdict.method}", trial)
        # Sampling refutes most false claims before a later stage sees them, so one in four goes to those as well.
        if verdict.kind == "wrong" and trial.seed % 4 == 0:
            found.false += [f"FALSE proof by {stage.__name__}: {trial}" for stage in PROVING_STAGES
                            if trial.proved_by(stage)]
    return found


def findings_at_double(seeds):
    """Pairs with `afn` are counted apart: what it permits cannot be listed, so a third are `unknown`."""
    trials = (Trial(seed, tiny=False) for seed in seeds)
    return Findings(Counter(trial.verdict().kind + " with afn" * ("afn" in str(trial)) for trial in trials))
