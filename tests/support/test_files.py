import gzip
import json
import os
import subprocess

import pytest

from tests.harness import COMMAND, EXAMPLES, invoke

KERNEL = (EXAMPLES / "kernel.ll").read_text()


@pytest.fixture
def kernel(tmp_path):
    (tmp_path / "kernel.ll").write_text(KERNEL)
    return tmp_path / "kernel.ll"


def test_a_report_replaces_only_a_report(kernel, tmp_path):
    other, report = tmp_path / "other.ll", tmp_path / "report.json"
    other.write_text(KERNEL)
    for victim, cause in ((kernel, "also reads or writes"), (other, "not a report")):
        result = invoke("opt", kernel, "--report", victim)
        assert (result.exit_code, victim.read_text()) == (2, KERNEL) and cause in result.stderr
    assert invoke("opt", kernel, "--report", report, "-o", report).exit_code == 2
    assert [invoke("opt", kernel, "--report", report).exit_code for _ in range(2)] == [0, 0]
    assert json.loads(report.read_text())["schema"] == 1


def test_dev_stdout_adds_to_a_log(kernel, tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("ab") as stream:
        subprocess.run([*COMMAND, "opt", kernel, "-o", "/dev/stdout"], stdout=stream, check=True)
    assert log.read_text().startswith("earlier\n") and "@llvm.fma" in log.read_text()


def test_a_read_only_file_and_a_loop_of_links_are_refused(kernel, tmp_path):
    kept, loop = tmp_path / "kept.ll", tmp_path / "loop"
    kept.write_text("keep")
    kept.chmod(0o444)
    loop.symlink_to("loop")
    assert "read-only" in invoke("opt", kernel, "-o", kept).stderr and kept.read_text() == "keep"
    assert invoke("opt", kernel, "-o", loop).exit_code == 2 and os.readlink(loop) == "loop"


@pytest.mark.parametrize(("data", "what"), [
    (gzip.compress(KERNEL.encode()), "gzip"), (b"!<arch>\n/  0", "archive"),
    (b"\na.o:     file format elf64-x86-64\n\nDisassembly of section .text:\n", "objdump"),
], ids=["gzip", "archive", "objdump"])
def test_a_file_of_another_kind_is_named_for_what_it_is(data, what):
    result = invoke("opt", "-", stdin=data)
    assert result.exit_code == 2 and what in result.stderr


@pytest.mark.parametrize("name", [r"f\1B[31m\0A::error::x", "f\x1b[31m\n::error::x"])
@pytest.mark.parametrize("command", ["explain", "audit"])
def test_control_characters_in_a_name_stay_text(command, name):
    text = (f'define float @"{name}"(float %a) {{\n %"{name}" = fmul contract float %a, %a\n'
            f' %r = fsub contract float %"{name}", %"{name}"\n ret float %r\n}}\n')
    result = invoke(command, "-", "--mcpu=gfx906", stdin=text)
    shown = result.stdout + result.stderr
    assert "::error::x" in shown and "\x1b" not in shown and "\n::error" not in shown
