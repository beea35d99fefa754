"""Collects `*.rules` files, with one test for each rule.

Pytest loads this in every run, so it imports nothing else of ours, and the proofs run in another process: the project
under test may have its own `proofs` or `semantics`.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

# The folder that holds our three packages goes first, ahead of the project's own.
_LAUNCH = "import sys; sys.path.insert(0, sys.argv.pop(1)); from fmacontract.__main__ import main; main()"
# udev, Snort and others also end their files in `.rules`, and have no such line.
_OUR_HEADER = re.compile(r"^[^\S\n]*rule[^\S\n]+[^\W\d][\w.-]*[^\S\n]*(?:[#;].*)?$", re.MULTILINE)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("fmacontract_files", "Names of the rule files to prove.", type="args", default=[])
    parser.addini("fmacontract_options", "Options for `fmacontract prove`.", type="args", default=[])


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "RuleFile | None":
    patterns = parent.config.getini("fmacontract_files")
    wanted = any(map(file_path.match, patterns)) if patterns else _is_ours(file_path)
    return RuleFile.from_parent(parent, path=file_path) if wanted else None


def _is_ours(path: Path) -> bool:
    if path.suffix != ".rules" or not os.access(path, os.R_OK):
        return False
    return bool(_OUR_HEADER.search(path.read_text(encoding="utf-8-sig", errors="replace")))


def _prove(path: Path, *options: str) -> subprocess.CompletedProcess[str]:
    home = Path(__file__).resolve().parent.parent
    return subprocess.run([sys.executable, "-P", "-c", _LAUNCH, home, "prove", *options, "--", path],
                          capture_output=True, encoding="utf-8", env=os.environ | {"PYTHONIOENCODING": "utf-8"})


class RuleFile(pytest.File):
    def collect(self) -> Iterator["RuleTest"]:
        done = _prove(self.path, "--list", "--format=json")
        if done.returncode:
            raise self.CollectError(done.stderr.strip())
        for rule in json.loads(done.stdout)["results"]:
            yield RuleTest.from_parent(self, name=rule["name"], line=rule["line"])


class RuleTest(pytest.Item):
    def __init__(self, *, line: int, **others: Any) -> None:
        super().__init__(**others)
        self.line = line

    def runtest(self) -> None:
        done = _prove(self.path, *self.config.getini("fmacontract_options"), f"--only={self.name}")
        if done.returncode:
            pytest.fail((done.stdout + done.stderr).strip(), pytrace=False)
        if not done.stdout:
            pytest.skip(done.stderr.strip())

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.line - 1, f"rule {self.name}"
