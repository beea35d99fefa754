"""Whole functions against machine code: memory, branches, calls, and what a convention demands."""

import pytest

import fmacontract
from tests.campaign import mutants
from tests.harness import needs, run
from tests.machine.native import host_has

SUM = "define float @f(float %x, float %y) {\n%r = fadd float %x, %y\nret float %r\n}\n"
ADD = "vaddss %xmm1, %xmm0, %xmm0"
CALLING = ("declare float @g(float)\ndefine float @f(float %x, float %y) {\n%c = call float @g(float %x)\n"
           "%r = fadd float %c, %y\nret float %r\n}\n")
PROGRAM = """float scale;
float outside(float);
float f(const float *p, float *q, float x, long n) {
  float t = p[n] * scale - (x < 0 ? 1.5f : 2.25f);
  if (n > 2) q[1] = outside(t);
  return t > x ? t + (int)n : x / t;
}
"""


def judged(tmp_path, source, *lines, **options):
    (tmp_path / "out.s").write_text("\n".join(["f:", *lines, ""]))
    (result,) = fmacontract.check(source, tmp_path / "out.s", **{"mcpu": "haswell", **options})
    return result


@pytest.mark.parametrize(("lines", "cause"), [
    (["movd %xmm1, %ebx", ADD, "retq"], "rbx is not restored"),
    (["pushq %rax", ADD, "retq"], "stack pointer is not restored"),
    ([ADD, "retq $8"], "moves the stack pointer"),
    ([ADD, "vmovss %xmm0, (%rsp)", "retq"], "return address"),
    ([ADD, "vmovss %xmm0, 8(%rsp)", "retq"], "caller's frame"),
    (["vmovaps %xmm1, -16(%rsp)", "vaddss -16(%rsp), %xmm0, %xmm0", "retq"], "not aligned"),
    (["vmovss %xmm1, -132(%rsp)", "vaddss -132(%rsp), %xmm0, %xmm0", "retq"], "below the stack pointer"),
    ([".rept 2", ADD, ".endr", "retq"], "directive"),
    ([".L1:", ADD, "jp .L1", "retq"], "loop"),
    ([ADD], "does not return"),
])
def test_code_that_breaks_the_convention_is_not_proved(tmp_path, lines, cause):
    result = judged(tmp_path, SUM, *lines)
    assert result.verdict == "unsupported" and cause in result.reason


def test_a_saved_register_may_be_borrowed(tmp_path):
    lines = "pushq %rbx", "vmovd %xmm1, %ebx", "vmovd %ebx, %xmm2", "vaddss %xmm2, %xmm0, %xmm0", "popq %rbx", "retq"
    assert judged(tmp_path, SUM, *lines).verdict == "exact"


@pytest.mark.parametrize(("line", "cause"), [("fmov d8, d1", "not restored"), ("mov x30, x0", "return address")])
def test_the_check_at_a_return_is_shared(tmp_path, line, cause):
    assert cause in judged(tmp_path, SUM, line, "fadd s0, s0, s1", "ret", mcpu="cortex-a57").reason


@pytest.mark.parametrize(("room", "slot", "verdict"), [(8, 4, "exact"), (8, -4, "unsupported"), (16, 4, "unsupported")])
def test_a_call_needs_an_aligned_stack_and_spoils_the_red_zone(tmp_path, room, slot, verdict):
    lines = (f"subq ${room}, %rsp", f"vmovss %xmm1, {slot}(%rsp)", "callq g@PLT", f"vaddss {slot}(%rsp), %xmm0, %xmm0",
             f"addq ${room}, %rsp", "retq")
    assert judged(tmp_path, CALLING, *lines).verdict == verdict


def test_a_call_spoils_the_vector_registers(tmp_path):
    assert judged(tmp_path, CALLING, "pushq %rax", "callq g", ADD, "popq %rax", "retq").verdict == "unsupported"


@pytest.mark.parametrize(("last", "verdict"), [("nop", "wrong"), ("andl $1, %eax", "exact")])
def test_a_result_must_be_extended_as_promised(tmp_path, last, verdict):
    source = "define zeroext i1 @f(float %x, float %y) {\n%r = fcmp ogt float %x, %y\nret i1 %r\n}\n"
    lines = "vcmpltss %xmm0, %xmm1, %xmm0", "vmovd %xmm0, %eax", last, "retq"
    assert judged(tmp_path, source, *lines).verdict == verdict


def test_a_result_that_is_poison_need_not_be_extended():
    source = "define signext i8 @f(float %x) {\n%r = fptosi float %x to i8\nret i8 %r\n}\n"
    assert fmacontract.check(source, llc=True, mcpu="sifive-u74", timeout=0.5)[0].verdict != "wrong"


@pytest.mark.parametrize(("alignment", "is_proved"), [(16, True), (4, False)])
def test_an_aligned_move_needs_the_ir_s_promise(tmp_path, alignment, is_proved):
    source = (f"define <4 x float> @f(ptr %p) {{\n%r = load <4 x float>, ptr %p, align {alignment}\n"
              "ret <4 x float> %r\n}\n")
    assert (judged(tmp_path, source, "vmovaps (%rdi), %xmm0", "retq").verdict == "exact") == is_proved


@pytest.mark.parametrize(("section", "alignment", "move", "verdict"), [
    (".rodata.cst16", 4, "vmovaps", "exact"), (".rodata", 2, "vmovaps", "unsupported"),
    (".rodata", 2, "vmovups", "exact"), (".rodata.cst4", 4, "vmovups", "unsupported")])
def test_a_constant_has_only_the_alignment_and_the_neighbours_that_a_linker_keeps(tmp_path, section, alignment, move,
                                                                                  verdict):
    pool = f".section {section}", f".p2align {alignment}", ".LCPI0_0:", ".long 0x40400000, 0, 0, 0"
    lines = f"{move} .LCPI0_0(%rip), %xmm1", ADD, "retq", *pool
    assert judged(tmp_path, SUM.replace("%x, %y", "%x, 3.0"), *lines).verdict == verdict


def test_a_wider_load_may_fault(tmp_path):
    source = "define float @f(ptr %p) {\n%r = load float, ptr %p\nret float %r\n}\n"
    assert judged(tmp_path, source, "vmovss (%rdi), %xmm0", "retq").verdict == "exact"
    assert judged(tmp_path, source, "vmovups (%rdi), %xmm0", "retq").verdict != "exact"


def test_the_cpu_decides_which_registers_carry_a_vector(tmp_path):
    source = SUM.replace("float", "<8 x float>")
    split = "addps %xmm2, %xmm0", "addps %xmm3, %xmm1", "retq"
    assert judged(tmp_path, source, *split, mcpu="x86-64").verdict == "exact"
    assert judged(tmp_path, source, *split).verdict != "exact"


def test_movd_moves_as_many_bits_as_its_register_has(tmp_path):
    source = "define double @f(i64 %x) {\n%r = bitcast i64 %x to double\nret double %r\n}\n"
    assert [judged(tmp_path, source, f"movd {name}, %xmm0", "retq").verdict for name in ("%rdi", "%edi")] == [
        "exact", "wrong"]


def test_nofpclass_may_be_a_mask(tmp_path):
    source = "define float @f(float nofpclass(519) %x) {\n%r = fsub float %x, %x\nret float %r\n}\n"
    assert judged(tmp_path, source, "xorps %xmm0, %xmm0", "retq").verdict in ("exact", "allowed")


@pytest.mark.parametrize("cpu", ["haswell", "cortex-a57"])
def test_a_machine_s_conversion_is_defined_out_of_range(cpu):
    source = """define i32 @f(float %a) {
  %w = fptosi float %a to i64
  %low = call i64 @llvm.smin.i64(i64 %w, i64 2147483647)
  %n = call i64 @llvm.smax.i64(i64 %low, i64 -2147483648)
  %r = trunc i64 %n to i32
  ret i32 %r
}
"""
    # The proof is a sweep, which takes seconds. An accusation would come from the first samples.
    assert fmacontract.check(source, llc=True, mcpu=cpu, timeout=0.4)[0].verdict in ("exact", "unknown")


def test_fields_lie_where_the_target_puts_them():
    source = ("define double @f(ptr %p) {\n%a = getelementptr {i32, i64}, ptr %p, i64 0, i32 1\n"
              "%r = load double, ptr %a\nret double %r\n}\n")
    assert fmacontract.check(source, llc=True, mcpu="haswell")[0].verdict == "exact"


@needs("clang-22")
@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "aarch64-linux-gnu", "riscv64-linux-gnu"])
def test_memory_branches_and_calls_are_judged_in_place(tmp_path, triple):
    def compiled(text, name, *options):
        run("clang-22", f"--target={triple}", "-O2", "-g", "-ffp-contract=off", *options, "-x", "c", "-", "-o",
            tmp_path / name, stdin=text)
        return tmp_path / name

    ir = compiled(PROGRAM, "f.ll", "-S", "-emit-llvm")
    for result in (*fmacontract.check(ir, llc=True), *fmacontract.check(ir, compiled(PROGRAM, "f.o", "-c"))):
        assert (result.verdict, result.regions) == ("exact", 0)
    assert fmacontract.check(ir, compiled(PROGRAM.replace("q[1]", "q[2]"), "g.o", "-c"))[0].verdict == "wrong"


def test_workers_give_the_same_verdicts():
    source = "".join(f"define float @f{index}(float %x, float %y) {{\n%s = fadd ninf float %x, 1.0\n"
                     "%r = fmul contract float %s, %y\nret float %r\n}\n" for index in range(2))
    assert [result.verdict for result in fmacontract.check(source, llc=True, mcpu="haswell", jobs=2)] == ["wrong"] * 2


@needs("clang-22", "llc-22", "gcc")
@host_has("avx2", "fma")
def test_no_mutant_that_behaves_differently_is_proved(tmp_path):
    results = list(mutants.one_round("x86", 0, tmp_path, functions=4))
    assert "exact" in [verdict for mutant, _, verdict in results if not mutant.change]
    verdicts = [verdict for _, differs, verdict in results if differs]
    assert verdicts.count("wrong") >= 5 and not {"exact", "allowed"} & set(verdicts)
