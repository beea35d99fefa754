import csv
import gzip

import pytest

from semantics.arrays import evaluate_arrays, from_bits, to_bits
from semantics.environment import DenormalMode, Environment, Rounding, Tininess
from semantics.evaluation import evaluate
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF
from semantics.terms import apply, variable
from tests.harness import ROOT

RECORDINGS = sorted((ROOT / "tests/data/silicon").glob("*.csv.gz"))
FORMATS = {"f16": HALF, "bf16": BFLOAT, "f32": FLOAT, "f64": DOUBLE}
MODES = {"": "ieee", "ftz": "preserve-sign", "ftz_in": "ieee,preserve-sign", "ftz_out": "preserve-sign,ieee"}


def mismatches(path, tininess):
    """Recorded results that the exact evaluator, then the array evaluator, does not reproduce."""
    fmt = FORMATS[path.name.split("-")[1].split(".")[0]]
    with gzip.open(path, "rt") as file:
        rows = [{name: int(cell, 16) for name, cell in row.items()} for row in csv.DictReader(file)]
    a, b, c = (variable(name, fmt) for name in "abc")
    terms = {"mul": apply("fmul", a, b), "add": apply("fadd", a, c), "fma": apply("fma", a, b, c)}
    arrays = {name: from_bits(fmt, [row[name] for row in rows]) for name in "abc"}
    counts = [0, 0]
    for column in list(rows[0])[3:]:
        op, rounding, flush = [*column.split("."), ""][:3]
        environment = Environment(DenormalMode.parse(MODES[flush]), None, Rounding(rounding), tininess)
        fast = to_bits(fmt, evaluate_arrays([terms[op]], arrays, environment)[0]).tolist()
        for row, from_arrays in zip(rows, fast, strict=True):
            recorded = fmt.nan_bits if fmt.is_nan(row[column]) else row[column]
            counts[0] += evaluate([terms[op]], row, environment) != (recorded,)
            counts[1] += from_arrays != recorded
    return counts


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.name)
def test_both_evaluators_reproduce_the_hardware(path):
    assert mismatches(path, Tininess.AFTER_ROUNDING) == [0, 0]


@pytest.mark.parametrize("tininess", [Tininess.IN_FORMAT, Tininess.BEFORE_ROUNDING])
def test_the_other_flush_models_do_not(tininess):
    exact, arrays = mismatches(ROOT / "tests/data/silicon/zen3-f32.csv.gz", tininess)
    assert exact == arrays > 0
