import pytest

from fmacontract.commands.explain.observation import observed
from fmacontract.frontends.llvm.reader import read_module
from fmacontract.ir.modes import Modes
from tests.harness import needs, run

SITES = """declare void @use(float)
define float @f(float %a, float %b, float %c) local_unnamed_addr section "code" {
  %p = fmul contract float %a, %b
  %licensed = fadd contract float %p, %c
  call void @use(float %licensed)
  %q = fmul float %licensed, %b
  %plain = fsub float %q, %a
  %either = call float @llvm.fmuladd.f32(float %plain, float %c, float %b)
  ret float %either
}
"""


def fates(text, **options):
    return {site.name: fate for site, fate in observed(read_module(text), Modes(**options)).items()}


@pytest.mark.parametrize(("options", "expected"), [
    ({"mcpu": "haswell"}, "fma mul+add fma"), ({"mcpu": "x86-64"}, "mul+add mul+add mul+add"),
    ({"mcpu": "haswell", "fp_contract": "fast"}, "fma fma fma"),
    ({"mtriple": "aarch64", "fp_contract": "off"}, "fma mul+add mul+add"), ({"mcpu": "sm_90"}, "fma mul+add fma"),
    ({"mcpu": "gfx906", "denormal_fp_math_f32": "preserve-sign"}, "fma mad fma"),
    ({"mtriple": "riscv64", "mattr": "+d"}, "fma mul+add fma"),
])
def test_each_site_s_fate_is_read_from_the_assembly(options, expected):
    assert fates(SITES, **options) == dict(zip(("licensed", "plain", "either"), expected.split(), strict=True))


@needs("clang-22")
def test_a_module_s_own_debug_information_is_no_obstacle():
    source = "void axpy(float a, float *x, float *y, int n) { for (int i = 0; i < n; i++) y[i] += a * x[i]; }"
    text = run("clang-22", "--target=x86_64", "-march=haswell", "-O1", "-g", "-S", "-emit-llvm", "-xc", "-", "-o-",
               stdin=source)
    assert set(fates(text).values()) == {"fma"}


@needs("clang-22")
def test_raw_bytes_in_debug_information_are_no_obstacle():
    """A variable that is a constant gets its bytes into the assembly's comments."""
    source = "void use(double); void f(double x) { double k = 0.1; use(x * k + 1); k = -7e300; use(k); }"
    text = run("clang-22", "--target=x86_64", "-march=haswell", "-O2", "-g", "-S", "-emit-llvm", "-xc", "-", "-o-",
               stdin=source)
    assert set(fates(text).values()) == {"fma"}
