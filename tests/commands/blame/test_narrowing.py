"""The search, on conditions whose answers are known."""

import math
import random

import pytest

from fmacontract.commands.blame.narrowing import Narrowing


def narrowed(count, is_enough, width=1):
    batches = []

    def trial(choices):
        batches.append(len(choices))
        return [is_enough(choice) for choice in choices]

    narrowing = Narrowing(count, trial, width)
    narrowing.run()
    assert narrowing.needed == narrowing.kept and max(batches, default=0) <= width
    return narrowing.kept, batches


def test_lines_that_matter_only_together_are_found_within_the_bound():
    rng = random.Random(1)
    for _ in range(300):
        count = rng.choice([2, 3, 5, 9, 17, 65, 200, 1025])
        guilty = set(rng.sample(range(count), min(rng.choice([1, 2, 3, 8]), count)))
        kept, batches = narrowed(count, guilty.issubset)
        assert kept == guilty
        assert len(batches) + 5 <= 2 * len(guilty) * math.log2(count) + 10  # The inquiry adds five runs.


def test_of_two_lines_that_each_mend_it_one_is_named():
    assert narrowed(40, lambda choice: 7 in choice or 30 in choice)[0] in ({7}, {30})


@pytest.mark.parametrize("seed", range(40))
def test_the_answer_is_minimal_where_splitting_more_can_hurt(seed):
    def is_enough(choice):
        return len(choice) == 12 or (bool(choice) and random.Random(f"{seed}{sorted(choice)}").random() < 0.3)

    kept, _ = narrowed(12, is_enough)
    assert is_enough(kept) and not any(is_enough(kept - {member}) for member in kept)


def test_more_jobs_give_the_same_answer_in_fewer_rounds():
    guilty = {3, 77, 150}
    alone, together = narrowed(200, guilty.issubset), narrowed(200, guilty.issubset, width=4)
    assert alone[0] == together[0] and len(together[1]) < 0.6 * len(alone[1])
