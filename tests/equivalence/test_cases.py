"""Each file in tests/data/functions says which verdicts are right."""

import re

import pytest

from fmacontract import check
from tests.harness import ROOT

CASES = ROOT / "tests/data/functions"


@pytest.mark.parametrize("path", sorted(CASES.glob("*.ll")), ids=lambda path: path.stem)
def test_case(path):
    (result,) = check(path, timeout=60)
    assert result.verdict in re.search(r"; expect: (.*)", path.read_text())[1].split(), result.describe()
