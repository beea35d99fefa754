"""The command in a hostile process: closed or full streams, little memory, Ctrl-C, and packages that hide ours."""

import os
import shlex
import signal
import subprocess
import sys

import pytest

from tests.harness import COMMAND, EXAMPLES, ROOT

SNIPPET = shlex.quote(str(EXAMPLES / "multiply_add.ll"))
MANY_LINES = "yes 'v_add_f32 v1, v2, v3' | head -300 > many.s"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and ulimit")


def shell(script, folder):
    """`$F` is the command. It writes no bytecode: a limit on file size would truncate it for every later test."""
    done = subprocess.run(["bash", "-c", script.replace("$F", shlex.join(COMMAND))], cwd=folder, capture_output=True,
                          text=True, errors="replace", env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr, done.stderr
    return done


@pytest.mark.parametrize("arguments", ["--help", f"opt {SNIPPET}"])
def test_a_full_disk_is_status_2(arguments, tmp_path):
    done = shell(f"$F {arguments} > /dev/full", tmp_path)
    assert done.returncode == 2 and done.stderr.endswith("error: No space left on device\n")


@pytest.mark.parametrize("arguments", ["nonsense", "opt missing.ll"])
def test_a_message_that_cannot_be_written_is_not_taken_for_a_fault(arguments, tmp_path):
    assert shell(f"$F {arguments} 2> /dev/full", tmp_path).returncode == 2


def test_a_partly_written_report_is_not_a_success(tmp_path):
    done = shell(f"{MANY_LINES}; ulimit -f 4; PYTHONUNBUFFERED=1 $F amdgpu asm many.s --mcpu=gfx900 > out", tmp_path)
    assert done.returncode == 2 and "File too large" in done.stderr


def test_a_file_that_cannot_be_written_stays_as_it_was(tmp_path):
    done = shell(f"echo old > out.ll; ulimit -f 0; $F opt {SNIPPET} -o out.ll", tmp_path)
    assert done.returncode == 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.ll": "old\n"}


@pytest.mark.parametrize("arguments", [["--help"], ["amdgpu", "--help"]])
def test_a_closed_pipe_is_silent(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_closed_streams_are_empty_ones(tmp_path):
    done = shell("$F amdgpu asm - --mcpu=gfx900 <&- >&-", tmp_path)
    assert done.returncode == 0 and "no instructions" in done.stderr


def test_a_small_file_needs_little_memory(tmp_path):
    assert "@llvm.fma.f32" in shell(f"ulimit -v 250000; $F opt {SNIPPET}", tmp_path).stdout


def test_ctrl_c_in_the_middle_of_a_run(tmp_path):
    os.mkfifo(tmp_path / "in.ll")
    process = subprocess.Popen([*COMMAND, "opt", "in.ll", "-o", "out.ll"], cwd=tmp_path, stderr=subprocess.PIPE,
                               preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    with open(tmp_path / "in.ll", "w"):  # Returns once the command is reading.
        process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == (b"", 130)
    assert os.listdir(tmp_path) == ["in.ll"]


@pytest.mark.parametrize("slow_import", [
    "interrupt()",
    "try:\n    interrupt()\nexcept BaseException:\n    raise ImportError",
    "class Finalised:\n    __del__ = interrupt\nFinalised()",
], ids=["plain", "disguised", "in a finaliser"])
def test_ctrl_c_while_starting(slow_import, tmp_path):
    (tmp_path / "click.py").write_text(f"import signal\ninterrupt = lambda *_: signal.raise_signal(2)\n{slow_import}")
    done = subprocess.run([*COMMAND, "--version"], capture_output=True, env=os.environ | {"PYTHONPATH": str(tmp_path)},
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert (done.returncode, done.stderr) == (130, b"")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "proofs").mkdir()
    (tmp_path / "proofs" / "__init__.py").touch()
    (tmp_path / "semantics.py").touch()
    return tmp_path


def test_the_command_and_its_workers_ignore_a_projects_own_packages(project):
    (project / "my.rules").write_text("rule commute\n  fadd a, b => fadd b, a\n")
    done = shell("PYTHONPATH=$PWD $F prove my.rules --types half --denormal-fp-math=ieee", project)
    assert done.returncode == 0 and "exact" in done.stdout


@pytest.mark.parametrize("name", ["fmacontract.optimize", "fmacontract.amdgpu.asm"])
def test_the_api_names_the_package_that_hides_ours(name, project):
    done = subprocess.run([sys.executable, "-c", f"import fmacontract.amdgpu; {name}"], cwd=project,
                          capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert f"{project / 'proofs' / '__init__.py'} hides fmacontract's package" in done.stderr
