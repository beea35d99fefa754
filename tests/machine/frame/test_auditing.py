"""Lifting without a signature: values are followed through loops, spills and what has no model."""

from fmacontract.ir.instructions import Opaque, Phi
from fmacontract.ir.model import Constant
from fmacontract.machine.lifters import lift_listing
from fmacontract.machine.objects.assembly import AssemblyCode

FMA = "vfmadd231ss %xmm1, %xmm2, %xmm0"  # xmm2 * xmm1 + xmm0


def fused(*lines):
    code = AssemblyCode("\n".join(["other:", "retq", "f:", *lines, ""]), "x86")
    (function,) = (lift_listing(code, listing) for listing in code.fusing())
    (instruction,) = (each for each in function.instructions() if each.op == "fma")
    return instruction


def test_a_loop_carries_its_sum_and_keeps_its_constants():
    fma = fused("movl $0x80000000, %eax", "vmovd %eax, %xmm7", "vxorps %xmm0, %xmm0, %xmm0", ".L1:",
                "vmovss (%rdi), %xmm3", "vxorps %xmm7, %xmm3, %xmm2", FMA, "addq $4, %rdi", "decq %rsi",
                "jne .L1", "retq")
    negated, _, total = fma.operands
    assert (negated.op, negated.operands[0].op) == ("fneg", "load")
    assert isinstance(total, Phi) and isinstance(total.operands[0], Constant) and total.operands[1] is fma
    assert (fma.text, fma.line) == (FMA, 10)


def test_a_spill_survives_a_call_and_a_register_does_not():
    fma = fused("subq $24, %rsp", "vmulss %xmm0, %xmm0, %xmm2", "vmovss %xmm2, 8(%rsp)", "callq expf@PLT",
                "vmovss 8(%rsp), %xmm1", FMA, "addq $24, %rsp", "retq")
    spoiled, spilled, result = fma.operands
    assert isinstance(spoiled, Opaque) and (spilled.op, result.op) == ("fmul", "exp")


def test_a_slot_whose_address_is_passed_on_is_forgotten():
    fma = fused("subq $24, %rsp", "movl $0, 8(%rsp)", "leaq 8(%rsp), %rdi", "callq fill", "vmovss 8(%rsp), %xmm1", FMA,
                "addq $24, %rsp", "retq")
    assert isinstance(fma.operands[1], Opaque)


def test_an_instruction_without_a_model_is_an_opaque_definition():
    fma = fused("vmulss %xmm1, %xmm1, %xmm3", "vgetexpss %xmm3, %xmm3, %xmm2", FMA, "retq")
    assert (fma.operands[0].op, fma.operands[0].operands[0].op) == ("vgetexpss", "fmul")


def test_the_cases_of_a_jump_table_are_reached():
    fma = fused("vaddss %xmm1, %xmm1, %xmm2", "jmpq *%rax", ".L1:", "retq", ".L2:", FMA, "retq")
    assert fma.operands[0].op == "fadd"


def test_bits_that_are_read_twice_are_one_value():
    fma = fused("vmovd %xmm1, %eax", "andl $-4096, %eax", "vmovd %eax, %xmm1", "vmovaps %xmm1, %xmm2", FMA, "retq")
    high, again, _ = fma.operands
    assert high is again and high.operands[0].op == "and"
