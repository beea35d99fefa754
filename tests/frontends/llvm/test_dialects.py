import pytest

import fmacontract
from fmacontract.frontends.llvm.reader import read_module
from fmacontract.targets.cpus import cpu_of_triple, knows_cpu
from tests.harness import needs, run

SUM = """define float @f(float %a, float %b, float %c) denormal_fpenv(float: preservesign) {
  %p = fmul float %a, %b
  %r = fadd float %p, %c
  ret float %r
}
"""


@needs("clang-22")
def test_ir_pasted_without_metadata_and_declarations():
    source = "double g(double); double h(int n, double x, double *c) { double s = 1;\n" \
             "for (int i = 0; i < n; i++) s = s*x + c[i]; return g(s); }"
    full = run("clang-22", "-O2", "-g", "-march=haswell", "-S", "-emit-llvm", "-x", "c", "-", "-o", "-", stdin=source)
    pasted = "".join(line for line in full.splitlines(True) if not line.startswith(("!", "declare")))
    optimized = fmacontract.optimize(pasted)
    assert len(optimized) == len(fmacontract.optimize(full)) > 0
    assert any("lacks" in note for note in optimized.notes)
    with pytest.raises(fmacontract.InputError, match="result type"):
        read_module(pasted.replace("ret double", "ret void ;"))


@pytest.mark.parametrize(("triple", "cpu"), [("amdgpu9.00-amd-amdhsa", "gfx900"), ("amdgpu9.0a", "gfx90a"),
                                             ("amdgpu10.3-amd-amdhsa", "gfx10-3-generic"),
                                             ("amdgpu11", "gfx11-generic")])
def test_llvm_23s_triples_name_a_cpu(triple, cpu):
    assert cpu_of_triple(triple) == cpu and knows_cpu(cpu, triple)


def test_the_triples_cpu_decides():
    text = 'target triple = "amdgpu9.00-amd-amdhsa"\n' + SUM
    assert "fmad.ftz" in fmacontract.optimize(text).text
    assert "fmad.ftz" not in fmacontract.optimize(text, mcpu="gfx1100").text


def test_flags_on_a_conversion_from_an_integer_are_kept():
    module = read_module("define float @f(i32 %a) {\n  %r = uitofp nsz nneg i32 %a to float\n  ret float %r\n}\n")
    assert module.function().names["%r"].flags == {"nsz", "nneg"} and not module.notes


def test_the_writers_version():
    assert read_module(SUM).llvm_version == 23
    assert read_module(SUM.replace("denormal_fpenv(float: preservesign)", "")).llvm_version is None
