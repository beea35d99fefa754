"""A sketch may clear a function only if examining it would find nothing."""

import platform

import pytest

import fmacontract
from fmacontract.analysis import screening
from fmacontract.machine.lifters import sketch_listing
from fmacontract.machine.objects.assembly import AssemblyCode
from tests.analysis import screened
from tests.harness import invoke, needs, run

COMPILERS = [pytest.param(command, marks=needs(command.split()[0])) for command in screened.COMPILERS
             if platform.machine() == "x86_64" or not command.startswith("gcc")]
FMA, ROOT = "vfmsub231sd %xmm1, %xmm2, %xmm0", "vsqrtsd %xmm5, %xmm5, %xmm0"


def may_harm(arch, *lines):
    code = AssemblyCode("\n".join(["f:", *lines, "ret", ""]), arch)
    return screening.may_harm(sketch_listing(code, code["f"]).values)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_no_function_with_a_harm_is_cleared(compiler, tmp_path):
    counts, faults = screened.run(compiler, range(40), tmp_path)
    assert faults == [] and counts["harmed"] >= 2 and counts["cleared"] >= 15


@needs("clang-22")
@pytest.mark.parametrize(("question", "seeds"), [
    ("reaches_a_consumer", range(15, 25)), ("has_structure", range(40, 50)), ("sums_a_product_twice", range(10))])
def test_the_comparison_notices_a_question_that_is_not_asked(question, seeds, tmp_path, monkeypatch):
    monkeypatch.setattr(screening._Screen, question, lambda *_: False)
    _, faults = screened.run("clang-22 --target=riscv64-linux-gnu -O2", seeds, tmp_path)
    assert faults


@pytest.mark.parametrize(("way", "elsewhere"), [
    (["vmovsd %xmm0, 8(%rsp)", "pushq %rbx", "vmovsd 16(%rsp), %xmm5"], "vmovsd 8(%rsp), %xmm5"),
    (["vmovupd %ymm0, (%rdi)", "leaq 8(%rdi), %rax", "vmovsd 8(%rax), %xmm5"], "vmovsd 24(%rax), %xmm5"),
    (["vmovsd %xmm0, (%rdi,%rax,8)", "incq %rax", "vmovsd -8(%rdi,%rax,8), %xmm5"], "vmovsd (%rdi,%rax,8), %xmm5"),
    (["vmovq %xmm0, %rax", "pushq %rax", "popq %rcx", "vmovq %rcx, %xmm5"], "vmovq %rdx, %xmm5"),
    (["vmovsd %xmm0, kept(%rip)", "vmovsd kept(%rip), %xmm5"], "vmovsd (%rdi), %xmm5"),
    (["vmovapd %xmm0, %xmm5", "vaddpd %xmm3, %xmm4, %xmm5 {%k1}"], "vaddpd %xmm3, %xmm4, %xmm5"),
    (["vmovapd %xmm0, %xmm5", "vpermt2pd %zmm3, %zmm4, %zmm5"], "vpermi2pd %zmm3, %zmm4, %zmm5"),
    (["vmovapd %xmm0, %xmm5", "xorpd %xmm6, %xmm5"], "xorpd %xmm5, %xmm5"),
    (["vmovapd %xmm0, %xmm5", "vzeroupper"], "vzeroall"),
])
def test_a_value_is_followed_to_a_root(way, elsewhere):
    assert may_harm("x86", FMA, *way, ROOT)
    assert not may_harm("x86", FMA, *way[:-1], elsewhere, ROOT)


def test_a_value_is_followed_round_a_loop_and_into_a_maths_call():
    assert may_harm("x86", ".L1:", "vucomisd %xmm0, %xmm3", FMA, "ja .L1")
    assert not may_harm("x86", ".L1:", "vucomisd %xmm4, %xmm3", FMA, "ja .L1")
    assert may_harm("x86", FMA, "jmp log@PLT") and not may_harm("x86", FMA, "jmp print@PLT")


@pytest.mark.parametrize(("arch", "lines", "elsewhere"), [
    ("aarch64", ["fmsub d0, d1, d2, d0", "stp d3, d0, [sp, #-16]!", "ldr d5, [sp, #8]", "fsqrt d0, d5"],
     "ldr d5, [sp]"),
    ("aarch64", ["fmls v0.2d, v1.2d, v2.d[1]", "st1 {v0.2d}, [x0], #16", "ldur d5, [x0, #-8]", "fcmp d5, #0.0"],
     "ldr d5, [x0]"),
    ("aarch64", ["fmsub d5, d1, d2, d0", "mov v5.d[1], x0", "fcvtzs v0.2d, v5.2d"], "dup v5.2d, x0"),
    ("riscv", ["fnmsub.d fa0, fa1, fa2, fa0", "fsd fa0, 8(a0)", "addi a1, a0, 4", "fld ft0, 4(a1)",
               "flt.d a0, ft0, fa1"], "fld ft0, 12(a1)"),
])
def test_the_same_on_other_processors(arch, lines, elsewhere):
    assert may_harm(arch, *lines)
    assert not may_harm(arch, *lines[:-2], elsewhere, lines[-1])


def test_a_function_with_operands_that_cannot_be_read_is_examined(tmp_path):
    path = tmp_path / "odd.s"
    path.write_text("f:\n ldr d3, [ x0] #8]\n fmul d2, d2, d3\n fnmsub d0, d0, d1, d2\n fsqrt d0, d0\n ret\n")
    assert [finding.kind for finding in fmacontract.audit(path)] == ["domain-error"]


@needs("clang-22")
def test_a_cleared_site_is_reported_like_an_examined_one(tmp_path, monkeypatch):
    (tmp_path / "exact.h").write_text("#define EXACT(a, b, c) __builtin_fma(a, b, c)\n")
    (tmp_path / "plain.c").write_text("typedef float V __attribute__((vector_size(32)));\n"
                                      "V axpy(V a, V x, V y) {\n  return a * x + y;\n}\n")
    (tmp_path / "asked.c").write_text('#include "exact.h"\ndouble f(double a, double b, double c) {\n'
                                      "  return EXACT(a, b, c);\n}\n")
    monkeypatch.chdir(tmp_path)
    objects = ["plain.o", "asked.o"]
    run("clang-22", "--target=x86_64-linux-gnu", "-O2", "-g", "-mfma", "-c", "plain.c", "asked.c")
    cleared = fmacontract.audit(objects)
    (site,) = cleared
    assert (site.function, site.source.line, site.site.split()[0]) == ("axpy", 3, "vfmadd213ps")
    assert any("asks for fma there: 1 fused instruction" in note for note in cleared.notes)
    counted = fmacontract.audit(objects, list_low=False)
    assert (len(counted), counted.summary(), counted.notes) == (0, cleared.summary(), cleared.notes)
    assert invoke("audit", *objects, "--fail-on=low").exit_code == 1
    monkeypatch.setattr(screening._Screen, "reaches_a_consumer", lambda _: True)
    assert fmacontract.audit(objects).to_json() == cleared.to_json()
