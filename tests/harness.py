"""Helpers that tests of several packages share."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from fmacontract.cli.main import cli

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
COMMAND = (sys.executable, "-m", "fmacontract")


def invoke(*arguments, stdin=None):
    """Run a command in this process. The result has `exit_code`, `stdout` and `stderr`."""
    return CliRunner().invoke(cli, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)


def cpu_has(feature):
    """Whether this is an x86 processor with the feature, as Linux names it."""
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and feature in cpuinfo.read_text().split()


def needs(*programs):
    missing = [program for program in programs if shutil.which(program) is None]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def run(*command, stdin=None, **options):
    """Run a program that must succeed, and return its standard output."""
    done = subprocess.run([str(part) for part in command], input=stdin, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
