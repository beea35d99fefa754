"""What a part of the campaign found, and how parts choose and judge their pairs."""

from collections import Counter
from dataclasses import dataclass, field

import fmacontract

PROVED = ("exact", "allowed")


@dataclass
class Findings:
    outcomes: Counter = field(default_factory=Counter)
    false: list[str] = field(default_factory=list)  # A report on each false verdict.

    def note(self, outcome, objection=None, *evidence):
        self.outcomes[outcome] += 1
        if objection:
            self.false.append("\n".join([f"FALSE {outcome}: {objection}", *map(str, evidence)]))

    def note_known(self, verdict, is_legal, *evidence):
        """For a pair whose answer is known."""
        is_false = verdict == "wrong" if is_legal else verdict in PROVED
        self.note(verdict, is_false and f"the rewrite is {'legal' if is_legal else 'illegal'}", *evidence)

    def __add__(self, other):
        return Findings(self.outcomes + other.outcomes, self.false + other.false)

    def __str__(self):
        return f"{self.outcomes.total()} tried, {len(self.false)} false, {dict(self.outcomes.most_common())}"


def nearly_right(rng, candidates, misses):
    """One that never misses, or else the one that misses least, since a rare fault is the easiest to overlook."""
    scores = [(misses(candidate), candidate) for candidate in candidates]
    right, others = [pair for pair in scores if not pair[0]], [pair for pair in scores if pair[0]]
    if right and (not others or rng.random() < 0.4):
        return right[0][1]
    return min(others, key=lambda pair: pair[0])[1]


def judged_together(pairs, rest="", timeout=2, **options):
    """A result for each pair of definitions, in which the function is called @f."""
    if not pairs:
        return []
    text = "".join(side.replace("@f(", f"@{role}_{index}(") for index, pair in enumerate(pairs)
                   for role, side in zip(("src", "tgt"), pair, strict=True))
    results = {result.name: result for result in fmacontract.check(text + rest, timeout=timeout, **options)}
    return [results[f"src_{index}"] for index in range(len(pairs))]
