"""`blame` on small programs, built here."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import fmacontract
from fmacontract.commands.blame import substitution
from tests.fusing import FUSING, needs_fma
from tests.harness import COMMAND, EXAMPLES, invoke, needs, run

pytestmark = [needs_fma, needs("gcc")]

LIBRARY = """\
#include <math.h>
#define APART __attribute__((noinline))
APART double first(double a, double b, double c) { return a * b - c; }
APART double innocent(double a, double b, double c) { return a * b + c; }
static inline double residue(double a, double b, double c) { return c - a * b; }
APART double second(double a, double b, double c) { return residue(a, b, c); }
APART double written(double a, double b, double c) { return fma(a, b, -c); }
volatile double a = 0.1, b = 0.7, c = 0.1 * 0.7;
int faults(void) {
  return (first(a, b, c) != 0) + (second(a, b, c) != 0) + (written(a, b, c) == 0) + (innocent(a, b, c) < 0);
}
"""
GUILTY = [("library.c", 3), ("library.c", 5)]
HEADERS = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "unistd", "pthread")) + "int faults(void);\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("library.c").write_text(LIBRARY)
    return tmp_path


def build(body, *flags, compiler=("gcc", *FUSING), before=""):
    Path("main.c").write_text(f"{HEADERS}{before}\nint main(int argc, char **argv) {{ {body} }}\n")
    run(*compiler, "main.c", *(flags or ["library.c"]), "-lm", "-o", "main")


def places(report):
    return [line.location[:2] for line in report]


def test_lines_that_matter_together_are_named_with_their_text_and_callers():
    build("return faults();")
    built = Path("main").read_bytes()
    done = invoke("blame", "--format", "json", "--", "./main")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["conclusion"], report["suspects"]) == (1, "confirmed", 3)
    first, second = report["results"]
    assert (first["function"], first["location"]["line"], first["inlined_at"]) == ("first", 3, [])
    assert (second["function"], second["text"]) == ("residue", LIBRARY.splitlines()[4])
    assert [(caller["file"], caller["line"]) for caller in second["inlined_at"]] == [("library.c", 6)]
    assert "1 fused instruction that the source asks for" in done.stderr
    assert Path("main").read_bytes() == built and sorted(os.listdir()) == ["library.c", "main", "main.c"]


def test_a_line_comes_with_the_reason_that_audit_has():
    run("gcc", *FUSING, EXAMPLES / "blame/triangle.c", "-lm", "-o", "main")
    (line,) = fmacontract.blame("./main")
    assert line.function == "other_side" and line.reason.startswith("domain-error: ")


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang-22", marks=needs("clang-22"))])
def test_the_patch_is_verified_and_mends_the_program(compiler):
    build("return faults();", compiler=(compiler, *FUSING))
    done = invoke("blame", "--patch", "fix.diff", "./main")
    assert "library.c:3:" in done.stdout and "inlined at library.c:6" in done.stdout
    assert "no fusion is left on 2 lines" in done.stderr
    run("git", "apply", "fix.diff")
    build("return faults();", compiler=(compiler, *FUSING))
    assert subprocess.run("./main").returncode == 0


def test_a_command_that_passes_is_judged_by_what_it_prints_less_what_is_ignored():
    build('printf("%d in %d ms\\n", faults(), getpid());')
    varying = fmacontract.blame("./main")
    assert (varying.status, len(varying)) == (3, 0) and "not repeatable" in varying.summary
    report = fmacontract.blame("./main", ignore=r"\d+ ms", jobs=2)
    assert places(report) == GUILTY and "'2 in ' becomes '0 in '" in report.summary


def test_a_failure_that_comes_and_goes_is_not_blamed_on_a_line():
    build('FILE *f = fopen("count", "a"); fputc(0, f); return ftell(f) < 3;')
    report = fmacontract.blame("./main")
    assert (report.conclusion, len(report)) == ("not-repeatable", 0)


@pytest.mark.parametrize("body", ["return faults() + 1;", 'faults(); puts("fine");'])
def test_fusion_may_not_be_the_cause(body):
    build(body)
    done = invoke("blame", "--patch", "fix.diff", "--", "./main")
    assert done.exit_code == 0 and "is not the cause" in done.stdout and not os.path.exists("fix.diff")


def test_a_hang_is_a_failure():
    build("if (faults() == 2) pause();")
    report = fmacontract.blame("./main", timeout=0.5)
    assert len(report) == 1 and "runs out of time as built" in report.summary


def test_threads_and_standard_input():
    build("pthread_t t[4]; void *n; int all = 0; for (int i = 0; i < 4; i++) pthread_create(t + i, 0, work, 0);"
          "for (int i = 0; i < 4; i++) pthread_join(t[i], &n), all |= !!n; return getchar() != 'x' || all;",
          "library.c", "-pthread",
          before="void *work(void *p) { long n = 0; for (int i = 0; i < 9999; i++) n += faults(); return (void *)n; }")
    Path("input").write_text("x")
    assert places(fmacontract.blame("./main", stdin="input")) == GUILTY


@pytest.mark.parametrize("namespaces", [True, False])
def test_binaries_that_another_program_starts_or_loads(namespaces, monkeypatch, folder):
    if not namespaces:
        monkeypatch.setattr(substitution._Mounted, "is_allowed", lambda self: False)
    run("gcc", *FUSING, "-shared", "-fPIC", "-Wl,-soname,libx.so.1", "library.c", "-o", "libx.so.1.0")
    os.symlink("libx.so.1.0", "libx.so.1")
    build("return faults();", "libx.so.1", "-Wl,-rpath,$ORIGIN")
    assert places(fmacontract.blame(["sh", "-c", f"cd /; {folder}/main"], binaries=["libx.so.1"])) == GUILTY
    script = f"import ctypes, sys; sys.exit(ctypes.CDLL('{folder}/libx.so.1').faults())"
    assert places(fmacontract.blame([sys.executable, "-S", "-c", script], binaries="libx.so.1")) == GUILTY
    build("return faults();")
    assert places(fmacontract.blame(["sh", "-c", f"cd /; {folder}/main"], binaries=["main"])) == GUILTY


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_aarch64_where_libm_is_linked_in_and_stays_fused():
    build("return faults() + (exp(argc) < 0);", "-static", "library.c", compiler=("aarch64-linux-gnu-gcc", "-O2", "-g"),
          before="#include <math.h>")
    report = fmacontract.blame("qemu-aarch64 ./main", binaries="main", patch="fix.diff")
    assert (len(report), report.suspects) == (2, 3)
    # GCC gives the second instruction its caller's line, and the patch must find the sum all the same.
    assert "UNFUSED(a * b) - UNFUSED(c)" in report.patch and "UNFUSED(c) - UNFUSED(a * b)" in report.patch
    assert "libm" in str(report.notes) and "no fusion is left on 2 lines" in str(report.notes)


def test_without_debug_information_functions_are_named():
    build("return faults() != 1;", "library.c", "-g0")
    report = fmacontract.blame("./main", patch="fix.diff")
    assert len(report) == 1 and report[0].location is None and report[0].function in ("first", "second")
    assert "compile with -g" in str(report.notes) and not os.path.exists("fix.diff")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_search_answers_and_leaves_nothing_behind(number, folder):
    build('FILE *f = fopen("count", "a"); fputc(0, f); fflush(f); if (ftell(f) == 5) pause(); return faults();')
    os.mkdir("temporary")
    process = subprocess.Popen([*COMMAND, "blame", "./main"], stdout=subprocess.PIPE, text=True,
                               env=os.environ | {"TMPDIR": str(folder / "temporary")},
                               preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while process.poll() is None and not (os.path.exists("count") and os.path.getsize("count") == 5):
        time.sleep(0.01)
    process.send_signal(number)
    output, _ = process.communicate()
    assert process.returncode == 128 + number and os.listdir("temporary") == []
    assert "Interrupted after 4 runs. Fusion is the cause" in output and "library.c:5" in output


def test_the_budget_ends_a_run():
    build("faults(); pause();")
    report = fmacontract.blame("./main", budget=0.3)
    assert (report.status, report.conclusion) == (3, "unfinished")


@pytest.mark.parametrize(("arguments", "message"), [
    ("-- main", "write ./main"), ("-- ./library.c", "cannot be run"), ("-- ./script", "--binary"),
    ("--binary library.c -- ./main", "not an ELF"), ("--binary library.o -- ./main", "linked into"),
    ("--binary main -- true", "without loading main"), ("--ignore ( -- ./main", "not a regular expression"),
    ("--patch library.c -- ./main", "not a patch"), ("--patch no/fix.diff -- ./main", "cannot write"),
    ("--timeout 0 -- ./main", "above 0"), ("--compile-commands main.c -- ./main", "compile_commands.json")])
def test_bad_input_is_named(arguments, message):
    run("gcc", *FUSING, "-c", "library.c")
    build("return faults();", "library.o")
    Path("script").write_text("#!/bin/sh\n./main\n")
    Path("script").chmod(0o700)
    done = invoke("blame", *arguments.split())
    assert done.exit_code == 2 and message in done.stderr and Path("library.c").read_text() == LIBRARY
