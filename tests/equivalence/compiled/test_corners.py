"""Faults that running one function seldom shows, each beside the sound code that it resembles."""

import pytest

import fmacontract
from fmacontract.machine.objects.assembly import AssemblyCode

WINDOWS, APPLE = {"mtriple": "x86_64-pc-windows-msvc"}, {"mtriple": "x86_64-apple-macosx"}
ARM, RISCV = {"mcpu": "cortex-a57"}, {"mcpu": "sifive-u74"}
ARM_WINDOWS = {**ARM, "mtriple": "aarch64-pc-windows-msvc"}
SUM = "define float @f(float %x, float %y) {\n%r = fadd float %x, %y\nret float %r\n}\n"
PLUS_THREE = SUM.replace("%x, %y", "%x, 3.0")
CALL = "declare float @g(float)\ndefine float @f(float %x) {\n%c = call float @g(float %x)\nret float %c\n}\n"
BYTE = "define signext i8 @f(float %x) {\n%b = bitcast float %x to i32\n%r = trunc i32 %b to i8\nret i8 %r\n}\n"
LOAD = "define float @f(ptr %p) {\n%r = load float, ptr %p\nret float %r\n}\n"
GLOBAL = "@k = external global float\n" + LOAD.replace("float, ptr %p", "float, ptr @k")
ADD, ZERO, THREE = "addss %xmm1, %xmm0", "xorps %xmm0, %xmm0; ret", ".long 0x40400000"
POOLED = "addss .LC0(%rip), %xmm0; ret; .section .rodata"


def doing(*steps):
    return "\n".join(["@k = external global float", "define float @f(ptr %p) {", *steps, "ret float 0.0", "}", ""])


def judged(tmp_path, source, code, options):
    (tmp_path / "f.s").write_text(f"f: {code}\n")
    (result,) = fmacontract.check(source, tmp_path / "f.s", **{"mcpu": "haswell", **options})
    return result


# The IR, code with a choice in braces, the sound choice, the broken one, and options.
TWINS = {
    "call over the return address": (CALL, "subq ${0}, %rsp; call g; addq ${0}, %rsp; ret", "8", "-8", {}),
    "call without home space": (CALL, "subq ${0}, %rsp; call g; addq ${0}, %rsp; ret", "40", "24", WINDOWS),
    "slot left to signals": (SUM, "str s1, [sp, #-16]!; add sp, sp, #{0}; sub sp, sp, #{0}; ldr s1, [sp], #16; "
                                  "fadd s0, s0, s1; ret", "0", "16", ARM),
    "caller's frame left to signals": (SUM, "{} sp, sp, #16; fadd s0, s0, s1; {} sp, sp, #16; ret", "sub add",
                                       "add sub", ARM),
    "realigned into the caller's frame": (SUM, "pushq %rbp; movq %rsp, %rbp; leaq {}(%rsp), %rax; andq $-32, %rax; "
                                               f"movq %rax, %rsp; pushq %rax; {ADD}; leave; ret", "0", "64", {}),
    "prefix that changes the format": (SUM, "{} addps %xmm1, %xmm0; ret", "cs", "data16", {}),
    "Apple's extended result": (BYTE, "movd %xmm0, %eax; {} %al, %eax; ret", "movsbl", "movzbl", APPLE),
    "half an address loaded": (GLOBAL, "mov{} k@GOTPCREL(%rip), %{}; movss (%rax), %xmm0; ret", "q rax", "l eax", {}),
    "half an address stored": (doing("store ptr @k, ptr %p"), f"mov{{}} $k, (%rdi); {ZERO}", "q", "l", {}),
    "volatile load": (doing("%v = load volatile float, ptr %p"), f"{{}} (%rdi), %eax; {ZERO}", "movl", "leal", {}),
    "volatile store": (doing("store volatile i32 1, ptr %p", "store volatile i32 0, ptr %p"),
                       f"movl $1, {{}}; movl $0, (%rdi); {ZERO}", "(%rdi)", "%eax", {}),
    "value of an earlier volatile store": (doing("store volatile i32 1, ptr %p", "store volatile i32 0, ptr %p"),
                                           f"movl ${{}}, (%rdi); movl $0, (%rdi); {ZERO}", "1", "2", {}),
    "order of volatile loads": (doing("%v = load volatile i32, ptr %p", "%w = load volatile i32, ptr @k"),
                                f"movl {{}}, %eax; movl {{}}, %eax; {ZERO}", "(%rdi) k(%rip)", "k(%rip) (%rdi)", {}),
    "volatile load beside a slot": (doing("%s = alloca i32", "%v = load volatile i32, ptr %p"),
                                    f"{{}} (%rdi), %eax; {ZERO}", "movl", "leal", {}),
    "width of a volatile store": (doing("store volatile i32 0, ptr %p"), f"mov{{}} $0, (%rdi); movw $0, {{}}; {ZERO}",
                                  "l %ax", "w 2(%rdi)", {}),
    "read beyond the stack": (SUM, f"movq {{}}(%rsp), %rax; {ADD}; ret", "0", "100000000", {}),
    "call that sets errno": (SUM, f"{ADD}; pushq %rax; movss %xmm0, (%rsp); call {{}}; movss (%rsp), %xmm0; "
                                  "popq %rax; ret", "floorf", "logf", {}),
    "callee of another name": (CALL, "jmp g; .symver g, {}@V1", "g", "h", {}),
    "thread's pointer at a call": (CALL, "addi sp, sp, -16; sd ra, 8(sp); sd {0}, 0(sp); li {0}, 0; call g; "
                                         "ld {0}, 0(sp); ld ra, 8(sp); addi sp, sp, 16; ret", "s1", "tp", RISCV),
    "platform's register at a call": (CALL, "stp {0}, x30, [sp, #-16]!; mov {0}, #0; bl g; ldp {0}, x30, [sp], #16; "
                                            "ret", "x19", "x18", ARM_WINDOWS),
    "x87 stack at a call": (CALL, "subl $12, %esp; movl 16(%esp), %eax; movl %eax, (%esp); {} (%esp); call g; "
                                  "addl $12, %esp; ret", "prefetcht0", "flds", {"mtriple": "i686-linux-gnu"}),
    "signature of another frame": (SUM, "paciasp; sub sp, sp, #{0}; autiasp; add sp, sp, #{0}; fadd s0, s0, s1; ret",
                                   "0", "16", ARM),
    "signature made twice": (SUM, "paciasp; fadd s0, s0, s1; {}; ret", "autiasp", "paciasp", ARM),
    "padding that is no instruction": (SUM, f"{ADD}; {{}} 7, 0x90; ret", ".p2align", ".p2alignl", {}),
    "pool of each thread": (PLUS_THREE, f'{POOLED}.x,"{{}}"; .LC0: {THREE}', "a", "aT", {}),
    "pool that is not loaded": (PLUS_THREE, f'{POOLED}{{}}x,""; .LC0: {THREE}', ".", "_", {}),
    "pool whose entries may move": (PLUS_THREE, f'addss .LC0+4(%rip), %xmm0; ret; .section .rodata.x,{{}}; '
                                                f".LC0: .long 1; {THREE}", '"a"', '"aM",@progbits,4', {}),
    "neighbour in a merged pool": (PLUS_THREE, "addss {}(%rip), %xmm0; ret; .section .rodata.cst4,\"aM\",@progbits,4; "
                                               f".LC0: .long 1; .LC1: {THREE}", ".LC1", ".LC0+4", {}),
    "second section of one name": (SUM, f'.section .text,"ax",@progbits{{}}; {ADD}; .text; ret', ";", ",unique,1", {}),
    "resolver": (SUM, f".type f, @{{}}; {ADD}; ret", "function", "gnu_indirect_function", {}),
    "platform's register": (SUM, "fadd s0, s0, s1; mov {}, #0; ret", "x17", "x18", ARM_WINDOWS),
    "value left on the x87 stack": (LOAD.replace("define float", "define void").replace("ret float %r", "ret void"),
                                    "movl 4(%esp), %eax; {} (%eax); ret", "prefetcht0", "flds",
                                    {"mtriple": "i686-linux-gnu"}),
    "subsection": (SUM, f".text {{}}; {ADD}; .text 0; ret", "0", "1", {}),
    "writable pool": (PLUS_THREE, f'{POOLED}.x,"{{}}"; .LC0: {THREE}', "a", "aw", {}),
    "instruction in a pool": (PLUS_THREE, f"{POOLED}; .LC0: {{}}; {THREE}", ".LC1:", "nop", {}),
    "conditional in a later pool": (PLUS_THREE, f"{POOLED}; .LC0: {{}} 0; {THREE}; {{}}; .long 0", ".zero .LC1:",
                                    ".if .endif", {}),
    "symbol set twice": (PLUS_THREE, f".set {{}}, .LA; addss K(%rip), %xmm0; ret; .set K, .LB; .section .rodata; "
                                     f".LA: .long 0; .LB: {THREE}", "J", "K", {}),
}


@pytest.mark.parametrize("name", TWINS)
def test_only_the_sound_twin_is_proved(tmp_path, name):
    source, code, sound, broken, options = TWINS[name]
    assert judged(tmp_path, source, code.format(*sound.split()), options).verdict == "exact"
    assert judged(tmp_path, source, code.format(*broken.split()), options).verdict not in ("exact", "allowed")


@pytest.mark.parametrize(("source", "code", "cause"), [
    (LOAD.replace("(ptr", "(ptr nest"), "movss (%rdi), %xmm0; ret", "nest"),
    (LOAD.replace("(ptr", "(ptr swiftself"), "movss (%rdi), %xmm0; ret", "swiftself"),
    (GLOBAL.replace("external", "external thread_local"), "movss k(%rip), %xmm0; ret", "thread"),
    (SUM.replace(") {", ") noredzone {"), "movss %xmm1, -4(%rsp); addss -4(%rsp), %xmm0; ret", "signal"),
    ("declare void @g(i8)\n" + doing("call void @g(i8 signext -1)", "call void @g(i8 -1)"),
     f"pushq %rax; movl $255, %edi; call g; movl $255, %edi; call g; popq %rax; {ZERO}", "different ways"),
    (GLOBAL.replace("external global float", "internal global float 0.0"), ZERO, "optimised away"),
    ("@j = global float 0.0\n" + GLOBAL.replace("external global float", "alias float, ptr @j"),
     "movss j(%rip), %xmm0; ret", "alias"),
    (SUM.replace("define", "define tailcc"), f"{ADD}; ret", "tailcc"),
    (CALL.replace("define", "define win64cc"), "jmp g", "convention ccc")])
def test_what_lies_elsewhere_is_not_taken_for_the_usual(tmp_path, source, code, cause):
    result = judged(tmp_path, source, code, {})
    assert result.verdict == "unsupported" and cause in result.reason


def test_windows_passes_the_floats_of_a_variadic_function_as_integers(tmp_path):
    source = SUM.replace("%y)", "%y, ...)")
    assert judged(tmp_path, source, "fadd s0, s0, s1; ret", ARM_WINDOWS).verdict == "unsupported"


def test_a_variable_that_the_ir_only_declares_is_an_input_on_both_sides(tmp_path):
    assert judged(tmp_path, GLOBAL, f"movss k(%rip), %xmm0; ret; .section .rodata; k: {THREE}", {}).verdict == "exact"


def test_volatile_accesses_beside_plain_ones_are_refused(tmp_path):
    source = doing("%v = load volatile float, ptr %p", "%w = load float, ptr @k")
    assert judged(tmp_path, source, f"movss (%rdi), %xmm0; {ZERO}", {}).verdict == "unsupported"


def test_a_macro_hides_no_function_from_an_audit():
    body = "vfmadd213ss %xmm2, %xmm1, %xmm0; ret"
    code = AssemblyCode(f".macro unused\n.endm\nf: {body}\ng: {body}\n", "x86")
    assert [listing.name for listing in code.fusing()] == ["f", "g"]
