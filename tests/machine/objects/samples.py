"""One small C file, built in every way that the readers must understand."""

import pytest

from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.support import files
from tests.harness import needs, run

SOURCE = """double sin(double);
static double totals[4]; extern double outside; static const double table[4] = {1.5, 2.5, 3.5, 4.25};
static inline double square(double x, double c) { return x * x + c; }
static inline double twice(double x) { return square(x, 0.1) * 3; }
double mixed(const double *p, double *q, double x, long n, int k) {
  double t = twice(x) + p[n] * table[k & 3];
  if (t < x) q[1] = t;
  totals[1] += t * outside;
  return sin(t) * x + totals[k & 3];
}
double plain(double a, double b) { return a / b + 1234.5678; }
void loop(float *restrict a, float *b, int n) { for (int i = 0; i < n; i++) a[i] = a[i] * b[i] + 0.3f; }
"""
FUSING = ["mixed", "loop"]
TARGETS = {"x86": ("--target=x86_64-linux-gnu", "-march=haswell"), "aarch64": ("--target=aarch64-linux-gnu",),
           "riscv": ("--target=riscv64-linux-gnu", "-march=rv64gc"),
           "apple x86": ("--target=x86_64-apple-macos11", "-march=haswell"),
           "apple aarch64": ("--target=arm64-apple-macos11",)}
LIBRARY = ("-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld")

has_llvm = needs("clang-22", "ld.lld-22", "llvm-objdump-22", "llvm-symbolizer-22", "llvm-ar-22")


def compiled(folder, target, *options, source=SOURCE, name="code", suffix=".c"):
    """`target` is a key of TARGETS, or `gcc`."""
    (folder / f"sample{suffix}").write_text(source)
    compiler = ("x86_64-linux-gnu-gcc", "-march=haswell") if target == "gcc" else ("clang-22", *TARGETS[target])
    run(*compiler, "-O2", *options, f"sample{suffix}", "-o", name, cwd=folder)
    return folder / name


def code_of(path, arch=None):
    (code,) = read_machine_code(files.read(path), arch)
    return code


def by_gcc(*options):
    return pytest.param("gcc", options, marks=needs("x86_64-linux-gnu-gcc"))
