"""Assembly text, as compilers and people write it."""

import pytest

from fmacontract.machine.listings import Line
from fmacontract.machine.objects.assembly import AssemblyCode
from fmacontract.machine.objects.intel import from_intel
from fmacontract.machine.objects.reading import is_machine_code
from fmacontract.support.files import Document
from tests.machine.objects.samples import FUSING, TARGETS, by_gcc, code_of, compiled, has_llvm


def texts(source, arch="x86", name="f"):
    return [line.text for line in AssemblyCode(source, arch)[name].lines]


@has_llvm
@pytest.mark.parametrize(("target", "options"), [*((target, ()) for target in TARGETS), by_gcc()])
def test_a_compilers_assembly_needs_no_hint_and_has_lines(target, options, tmp_path):
    code = code_of(compiled(tmp_path, target, "-S", "-g", *options))
    assert code.arch == target.replace("gcc", "x86").split()[-1]
    assert [listing.name for listing in code.fusing()] == FUSING
    mixed = code["mixed"]
    assert not [line for line in mixed.lines if line.text[0] == "." and line.text[-1] != ":"]
    place = mixed.place_of(next(line for line in mixed.lines if "fmadd" in line.text))
    assert (place.location.file, place.location.line, place.directory) == ("sample.c", 3, str(tmp_path))
    assert [caller.line for caller in place.inlined_at] == ([] if target == "gcc" else [4, 6])
    assert mixed.data.read("table", 24, 8).hex() == "0000000000001140"


@has_llvm
@pytest.mark.parametrize(("target", "options"), [("x86", ("-march=skylake-avx512",)), by_gcc("-O3", "-fno-pie")])
def test_intels_syntax_assembles_to_the_same_code_once_rewritten(target, options, tmp_path):
    def assembled(syntax):
        code = code_of(compiled(tmp_path, target, "-S", *options, f"-masm={syntax}"))
        # The constants stay behind, and a local label may not be left undefined.
        lines = [line.text.replace(".LC", "C") for name in FUSING for line in code[name].lines]
        return code_of(compiled(tmp_path, "x86", "-c", source="\n".join(["f:", *lines, ""]), suffix=".s"))["f"].lines

    assert assembled("intel") == assembled("att")


@pytest.mark.parametrize(("intel", "att"), [
    ("movsxd rax, dword ptr [rdi + 4*rsi - 8]", "movslq -8(%rdi,%rsi,4), %rax"), ("cdqe", "cltq"),
    ("mov QWORD PTR 8[rsp], OFFSET FLAT:table", "movq $table, 8(%rsp)"), ("jmp rax", "jmp *%rax"),
    ("call [QWORD PTR sin@GOTPCREL[rip]]", "call *sin@GOTPCREL(%rip)"),
    ("mov rax, qword ptr fs:[40]", "movq %fs:40, %rax"),
    ("vcvtpd2ps xmm0, ymmword ptr [rdi]", "vcvtpd2psy (%rdi), %xmm0"),
    ("vaddps zmm0 {k1} {z}, zmm1, dword ptr [rdi]{1to16}", "vaddps (%rdi){1to16}, %zmm1, %zmm0{%k1}{z}")])
def test_intels_syntax(intel, att):
    assert from_intel(Line(3, intel)) == Line(3, att)


def test_intels_syntax_is_known_without_its_directive():
    assert texts("f:\n addsd xmm0, xmm1\n ret\n") == ["addsd %xmm1, %xmm0", "ret"]


def test_a_directive_without_a_model_stays_with_its_line():
    listing = AssemblyCode("f:\n.cfi_startproc\n.rept 2\naddss %xmm1, %xmm0\n.endr\nretq\n", "x86")["f"]
    assert listing.lines[0] == Line(3, ".rept 2")
    assert texts(".macro addss a, b\n.endm\nf: addss %xmm1, %xmm0\nretq")[0] == ".macro addss a, b"
    assert texts(".set STEP, 8\nf: addq $STEP, %rdi\nretq")[0] == ".set STEP, 8"
    assert texts("f:\n.p2align 4,,10\n.p2align 4, 0xcc\nretq") == [".p2align 4, 0xcc", "retq"]


def test_a_semicolon_separates_statements_except_on_apples_arm():
    assert texts("f: nop; fabs s0, s0 /* two\n */ ; ret // one", "aarch64") == ["nop", "fabs s0, s0", "ret"]
    assert texts("_f: ; @f\n b _g ; ret\n", "aarch64") == ["b g"]


def test_labels_written_by_hand_stay_in_their_function():
    code = AssemblyCode("f: jb done\n1: jmp 1b\ndone: retq\ng: retq\n.set h, g\n", "x86")
    assert [line.text for line in code["f"].lines] == ["jb done", ".L1.1:", "jmp .L1.1", "done:", "retq"]
    assert list(code) == ["f", "g", "h"]


def test_data_lies_as_the_assembler_would_lay_it():
    data = AssemblyCode("""f: ret
        .section .rodata
        .set .LANCHOR0,. + 0
        first: .byte 1
        .align 2
        second: .word 010, -1
        .string "a;\\001"
        .set shared,second+4
        pointer: .xword second+2
        .uleb128 300
        after: .double 1.5
        .data
        variable: .word 5""", "aarch64")["f"].data
    assert data.resolve(".LANCHOR0", 8) == ("second", 4)
    assert data["second"] == b"\x08\0\0\0\xff\xff\xff\xffa;\x01\0" and data.read("shared", 0, 1) == b"\xff"
    assert data.read("pointer", 0, 8) is None and data.pointer("pointer", 0) == ("second", 2)
    assert data.read("pointer", 8, 1) is None and data["after"].hex() == "000000000000f83f"
    assert "variable" not in data


def test_ir_and_c_are_not_taken_for_assembly():
    for text in ("define float @f(float %rax) {\n  ret float %rax\n}\n", "void f(void) {\n  double d0, d1;\n}\n"):
        assert not is_machine_code(Document("file", text.encode()))
