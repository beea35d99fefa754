"""Audits of what clang makes of C, and runs of what `--policy safe` makes of that."""

import ctypes
import math
import re
from fractions import Fraction
from pathlib import Path

import pytest

import fmacontract
from fmacontract.analysis.kinds import SEVERITIES
from semantics.exact import decode
from semantics.formats import DOUBLE, FLOAT
from tests.harness import EXAMPLES, needs, run

pytestmark = needs("clang-22")
HAZARDS = EXAMPLES / "hazards.c"
CPU_INFO = Path("/proc/cpuinfo")


def compiled(path, *options):
    return run("clang-22", "-march=haswell", "--target=x86_64-pc-linux-gnu", "-g", "-S", "-emit-llvm", *options, path,
               "-o", "-")


def line_of(code):
    return next(number for number, line in enumerate(HAZARDS.read_text().splitlines(), 1) if code in line)


@pytest.mark.parametrize("contract", ["on", "fast"])
def test_the_harmful_routines_are_flagged_at_their_source_lines(contract):
    report = fmacontract.audit(compiled(HAZARDS, "-O2", f"-ffp-contract={contract}"), mcpu=["haswell", "gfx906"])
    expected = {("quadratic_root", "domain-error", line_of("b * b - 4")),
                ("orientation", "comparison", line_of("double area")), ("softmax", "overflow", line_of("expf(x[i]"))}
    if contract == "fast":  # `on` contracts only within a statement.
        expected |= {("double_double_product", "error-free-transformation", line_of(code))
                     for code in ("product + error", "high - product")}
    assert {(f.function, f.kind, f.source.line) for f in report if f.severity != "low"} == expected
    assert {"matrix_multiply", "polynomial_exp"} <= {f.function for f in report if f.severity == "low"}
    assert [report[0].witness.spelled(name) for name in report[0].witness.inputs] == ["a", "b", "c"]


@pytest.mark.parametrize("options", [("-O0", "-ffp-contract=fast"), ("-O2", "-ffp-contract=fast"),
                                     ("-O3", "-ffp-contract=fast", "-fno-math-errno")])
def test_each_shape_gets_its_severity(options):
    worst = {}
    for finding in fmacontract.audit(compiled(Path(__file__).with_name("shapes.c"), *options), any_cpu=True):
        worst[finding.function] = max(worst.get(finding.function, "low"), finding.severity, key=SEVERITIES.index)
    assert len(worst) > 30
    assert worst == {name: name.partition("_")[0] for name in worst}


def failures(text, path, witnesses):
    """The routines that go wrong on their witnesses, once the IR is compiled and run."""
    run("clang-22", "-O2", "-shared", "-fPIC", "-x", "ir", "-", "-lm", "-o", path, stdin=text)
    library = ctypes.CDLL(str(path))
    library.quadratic_root.restype = ctypes.c_double
    failed = set()
    if math.isnan(library.quadratic_root(*map(ctypes.c_double, witnesses["quadratic_root"]))):
        failed.add("quadratic_root")
    if library.orientation(*map(ctypes.c_double, witnesses["orientation"])) != 0:
        failed.add("orientation")
    scale, x = witnesses["softmax"]
    out = ctypes.c_float()
    library.softmax(ctypes.byref(out), ctypes.byref(ctypes.c_float(x)), 1, ctypes.c_float(scale))
    if out.value != 1:
        failed.add("softmax")
    a, b = witnesses["double_double_product"]
    pair = (ctypes.c_double * 2)()
    library.double_double_product(pair, ctypes.c_double(a), ctypes.c_double(b))
    if Fraction(pair[0]) + Fraction(pair[1]) != Fraction(a) * Fraction(b):
        failed.add("double_double_product")
    return failed


@pytest.mark.skipif(not CPU_INFO.exists() or " avx2" not in CPU_INFO.read_text(), reason="needs a Haswell-class CPU")
def test_the_safe_policy_repairs_the_program(tmp_path):
    text = compiled(HAZARDS, "-O2", "-ffp-contract=fast", "-fPIC")
    # A GPU fuses shared products, and x86 does not: decide as one would, and run the result here.
    for_gpu = re.sub(r'"target-features"="[^"]*"', "", text).replace('"target-cpu"="haswell"', '"target-cpu"="sm_90"')
    for_gpu = for_gpu.replace("x86_64-pc-linux-gnu", "nvptx64-nvidia-cuda")
    witnesses = {}
    for finding in fmacontract.audit(for_gpu):
        if finding.witness:
            witnesses[finding.function] = [float(decode(value.type, value.lanes[0]))
                                           for value in finding.witness.inputs.values()
                                           if value.type in (FLOAT, DOUBLE)]

    def optimised(policy):
        result = fmacontract.optimize(for_gpu, policy=policy).text
        return result.replace("nvptx64-nvidia-cuda", "x86_64-pc-linux-gnu").replace('"sm_90"', '"haswell"')

    assert failures(optimised("llvm"), tmp_path / "llvm.so", witnesses) == set(witnesses)
    assert failures(text, tmp_path / "clang.so", witnesses) == set(witnesses) - {"double_double_product"}
    safe = optimised("safe")
    assert failures(safe, tmp_path / "safe.so", witnesses) == set()
    assert "@llvm.fma." in safe.partition("@matrix_multiply(")[2].partition("\n}")[0]
    assert fmacontract.audit(safe, any_cpu=True).status == 0
