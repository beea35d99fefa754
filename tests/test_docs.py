"""Runs the examples in the README and the manual, and follows their links.

In a `console` block, `$ ` starts a command and the lines below are its output, where `...` stands for any text.
Commands run in the project's folder, until one of the page's is a `cd`.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import ROOT, cpu_has

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = re.compile(r"\b(?:clang|llc|opt|llvm-mc)-22\b|^(?:gcc|patch)\b")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def matches(expected, output):
    pattern = "".join(r"(?:.*\n)*?" if line.strip() == "..." else ".*".join(map(re.escape, line.rstrip().split("...")))
                      + r"\n" for line in expected.splitlines())
    return re.fullmatch(pattern, "".join(f"{line.rstrip()}\n" for line in output.splitlines())) is not None


def skip_unless_runnable(command):
    if (program := PROGRAMS.search(command)) and shutil.which(program[0]) is None:
        pytest.skip(f"needs {program[0]}")
    if command.startswith("gcc") and "haswell" in command and not cpu_has("fma"):
        pytest.skip("needs an x86 processor with FMA")


def test_matching_is_strict_outside_the_dots():
    assert matches("a ... d\n...\nz\n", "a b c d\nx\ny\nz\n")
    assert not matches("a\n", "a\nb\n")
    assert not matches("...\nwrong\n", "a\nexact\n")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_commands_print_what_the_page_shows(page, tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    folder = ROOT
    for block in blocks(page, "console"):
        for command, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            skip_unless_runnable(command)
            command = command.replace("/tmp/", f"{tmp_path}/")
            if command.startswith("cd "):
                folder = folder / command.removeprefix("cd ")
                continue
            done = subprocess.run(["bash", "-c", command], cwd=folder, env=environment,
                                  stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")
            output = done.stdout.replace(f"{tmp_path}/", "/tmp/")
            assert matches(expected, output) if expected else done.returncode == 0, f"$ {command}\n{output}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path):
    script = "\n".join(blocks(page, "python")).replace("/tmp/", f"{tmp_path}/")
    done = subprocess.run([sys.executable, "-"], input=script, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    links = {page: {(page.parent / target).resolve() for target in re.findall(
        r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))} for page in PAGES}
    assert [str(link) for found in links.values() for link in found if not link.exists()] == []
    assert set(PAGES[1:]) <= links[PAGES[0]]
