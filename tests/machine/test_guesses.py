"""What a function without a prototype is taken to return and to pass on."""

import pytest

from fmacontract.machine.lifters import lift_listing
from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.support.files import Document

FMA = "vfmadd213sd %xmm2, %xmm1, %xmm0"


def lifted(*lines):
    text = "\n".join([".text", ".globl f", ".type f, @function", "f:", *lines, "ret", ""])
    code, = read_machine_code(Document("f.s", text.encode()))
    function, = (lift_listing(code, listing) for listing in code.values())
    return function


@pytest.mark.parametrize(("lines", "returned"), [
    ([FMA], "double"),
    ([FMA, "vucomisd %xmm0, %xmm0", "setp (%rdi)"], "double"),
    ([FMA, "vmovsd %xmm0, (%rdi)"], "void"),
    ([FMA, "vcvttsd2si %xmm0, %eax"], "i8"),
])
def test_a_result_is_what_nothing_else_reads(lines, returned):
    assert str(lifted(*lines).return_type) == returned


def test_a_call_is_passed_only_what_nothing_else_reads():
    function = lifted("pushq %rax", "vmulsd %xmm2, %xmm2, %xmm2", FMA, "call g", "popq %rax")
    call, = (instruction for instruction in function.instructions() if instruction.callee == "g")
    assert [argument.op for argument in call.arguments] == ["fma"]


def test_a_register_that_is_read_after_a_call_has_kept_its_value():
    function = lifted("pushq %rax", "vmulsd %xmm0, %xmm0, %xmm9", "call g", "vmovsd %xmm9, (%rbx)", "popq %rax")
    store, = (instruction for instruction in function.instructions() if instruction.op == "store")
    assert store.value.op == "fmul"
