"""Rewrites at the edges of the language reference. Each file says which verdicts are right, and with what options."""

import json
import re

import pytest

from tests.harness import ROOT, invoke


@pytest.mark.parametrize("path", sorted((ROOT / "tests/data/meanings").glob("*.ll")), ids=lambda path: path.stem)
def test_the_verdict_is_the_references(path):
    text = path.read_text()
    options = "".join(re.findall(r"; options: (.*)", text)).split()
    (result,) = json.loads(invoke("check", path, "--format", "json", *options).stdout)["results"]
    assert result["verdict"] in re.search(r"; expect: (.*)", text)[1].split()
