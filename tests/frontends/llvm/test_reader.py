import random
import subprocess

import pytest

from fmacontract import InputError
from fmacontract.frontends.llvm.editing import Editor
from fmacontract.frontends.llvm.reader import parse_module, read_module
from fmacontract.ir.terms import TermBuilder
from fmacontract.ir.types import OTHER
from fmacontract.toolchain import embedded
from tests.frontends.llvm.printing import print_instruction
from tests.harness import invoke, needs

BODY = "  %p = fmul contract float %a, %b\n  %r = fadd contract float %p, %c\n"
PLAIN = f"define float @f(float %a, float %b, float %c) {{\n{BODY}  ret float %r\n}}\n"
RICH = """target triple = "amdgcn-amd-amdhsa"
%pair = type { float, i32 }
@g = global [2 x float] [float 1.0, float 0x3FB99999A0000000]
declare float @expf(float)
define <2 x float> @f(ptr noundef captures(none) %q, <2 x float> %v, i32, half %"a b") #0 {
  %x = load float, ptr getelementptr inbounds ([2 x float], ptr @g, i64 0, i64 1), align 4
  %w = fpext half %"a b" to float
  %old = atomicrmw fadd ptr %q, float %w seq_cst
  switch i32 %0, label %loop [ i32 1, label %done
                               i32 2, label %done ]
loop:
  %s = phi float [ 0.0, %1 ], [ %t, %loop ]
  %t = tail call nsz noundef float @llvm.fmuladd.f32(float %s, float %x,
                                                     float 1.5), !dbg !3
    #dbg_value(float %t, !5, !DIExpression(), !3)
  %e = call float @expf(float %t)
  %more = fcmp olt float %e, f0x42C80000
  br i1 %more, label %loop, label %done
done:
  %i = insertelement <2 x float> poison, float %w, i64 0
  %b = shufflevector <2 x float> %i, <2 x float> poison, <2 x i32> zeroinitializer
  %m = fmul fast <2 x float> %b, splat (float 2.0)
  %n = select i1 true, <2 x float> %m, <2 x float> <float +inf, float undef>
  store %pair { float 1.0, i32 2 }, ptr %q
  ret <2 x float> %n
}
attributes #0 = { nounwind denormal_fpenv(dynamic, float: preservesign|ieee) "target-cpu"="gfx900" }
!1 = !DIFile(filename: "caf\\C3\\A9, line: 9.c", directory: "/")
!2 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 2)
!3 = !DILocation(line: 7, column: 12, scope: !4)
!4 = distinct !DILexicalBlock(scope: !2, line: 3)
"""


def listing(text):
    return [print_instruction(i) for i in read_module(text).function().instructions()]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace("\n", "\r\n"),
        "\ufeff" + PLAIN,
        PLAIN.replace(" ", "\t"),
        PLAIN.replace("\n", " ") + "\n",
        PLAIN.replace(" ", "\n"),
        PLAIN.replace("\n", " ; é, %p = ∑ }\n"),
        PLAIN.rstrip(),
        PLAIN.replace("%p =", '%"p" ='),
    ],
)
def test_layout_does_not_change_what_is_read(text):
    assert listing(text) == listing(PLAIN)


def test_operands_users_and_lines():
    function = parse_module(RICH, whole=False).function()
    values = function.names
    assert [p.name for p in function.parameters] == ["q", "v", "0", "a b"]
    assert [[b.name for b in block.successors] for block in function.blocks] == [
        ["loop", "done", "done"],
        ["loop", "done"],
        [],
    ]
    assert (values["%t"].op, values["%t"].flags, values["%t"].line) == ("fmuladd", {"nsz"}, 13)
    assert sorted(user.spelling for user in values["%t"].users) == ["%e", "%s"]  # The debug record is no user.
    assert (values["%e"].is_arithmetic, values["%e"].callee, values["%e"].type.text) == (False, "expf", "float")
    assert values["%old"].operands == [values["%q"], values["%w"]]
    assert values["%more"].operands[1].splat == 0x42C80000
    assert values["%n"].operands[2].bits == (0x7F800000, "undef")
    assert function.result is values["%n"]


def test_both_spellings_of_the_denormal_attribute():
    assert parse_module(RICH).function().attributes == {
        "nounwind": "",
        "denormal-fp-math": "dynamic",
        "denormal-fp-math-f32": "preserve-sign,ieee",
        "target-cpu": "gfx900",
    }
    inline = PLAIN.replace(") {", ') "denormal-fp-math"="positive-zero" {')
    assert read_module(inline).function().attributes == {"denormal-fp-math": "positive-zero"}


def test_debug_locations():
    values = parse_module(RICH).function().names
    assert str(values["%t"].location) == "café, line: 9.c:7:12"
    assert values["%e"].location is None


def test_llvm_23_text_is_verified_in_a_downgraded_copy():
    text = PLAIN.replace("%b\n", "f0x3F800000\n").replace("%p, %c", "%p, 1.000000e-01")
    text = text.replace(") {", ") denormal_fpenv(preservesign) {")
    module = read_module(text)
    assert module.notes == []
    assert module.function().result.operands[1].splat == 0x3DCCCCCD
    with pytest.raises(InputError, match="result type"):
        read_module(text.replace("ret float %r", "ret void").replace("float @f", "i32 @f").replace(" }", "}"))


def test_a_snippets_undefined_names_are_its_parameters():
    function = read_module(
        "%5 = load float, ptr %q, !tbaa !9\n%7 = fmul float %5, %3\n%8 = fadd float %7, %c\n", whole=False
    ).function()
    assert [(p.name, p.type is OTHER) for p in function.parameters] == [("q", True), ("3", False), ("c", False)]
    assert function.result.name == "8"


def test_unnamed_values_and_blocks_are_numbered():
    text = "define float @f(float) {\n fneg float %0\n call void @g()\n br label %3\n fneg float %2\n ret float %4\n}\n"
    assert read_module(text + "declare void @g()\n").function().result.operands[0].operands[0].name == "0"


def test_only_total_arithmetic_is_typed_for_opt():
    function = read_module("""define fp128 @f(fp128 %a, i32 %n, float* %p) {
      %s = fadd fp128 %a, %a
      %m = add nsw i32 %n, 1
      %far = shl i32 %n, %m
      %near = shl i32 %n, 31
      %q = bitcast float* %p to i32*
      ret fp128 %s
    }\n""", whole=False).function()
    assert [i.name for i in function.instructions() if i.is_arithmetic] == ["s", "near"]


def test_unreachable_code_may_use_its_own_result():
    function = read_module(
        "define float @f() {\n ret float 0.0\ndead:\n %x = fadd float %x, 1.0\n ret float %x\n}\n"
    ).function()
    assert not function.names["%x"].is_arithmetic


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("hello there\n", 1, "not LLVM IR"),
        (PLAIN[:70] + "\n", 2, "operand|expected"),
        (PLAIN.replace("%p, %c", "%q, %c"), 3, "%q is not defined"),
        (PLAIN.replace("float %c", "double %c"), 3, "%c has type double"),
        (PLAIN.replace("%r =", "%p ="), 3, "%p is defined twice"),
        (PLAIN.replace("%a, %b", "%a, %r"), 2, "%r is used before its definition"),
        (PLAIN.replace("%p, %c", "%p, 2"), 3, "write 2.0"),
        (PLAIN.replace("%p, %c", "%p, 0x3F800000"), 3, "64 bits of a double"),
        (PLAIN.replace("fadd contract", "fadd contrat"), 3, "expected a flag or a type"),
        (PLAIN.replace("fadd", "fad"), 3, "expected an instruction"),
        (PLAIN.replace("  ret", "  oops\n  ret"), 4, "found 'oops'"),
        (PLAIN.replace("  ret float %r\n", ""), 4, "without a terminator"),
        (PLAIN.replace(") {", ") #7 {"), 1, "group #7"),
        (PLAIN + 'attributes #0 = { "denormal-fp-math"="flush" }\n', 6, "unknown denormal mode 'flush'"),
        (PLAIN + "attributes #0 = { denormal_fpenv(flush) }\n", 6, "unknown denormal mode 'flush'"),
        (PLAIN + PLAIN, 6, "@f is defined twice"),
        (PLAIN + BODY, 6, "outside any function"),
        (PLAIN + "\0", 6, "NUL"),
        ("\n@g = global " + "[1 x " * 200_000, 2, "nested beyond the limit"),
        ("%r = fneg <99999999999 x float> %v\n", 1, "from 1 to 4096 lanes"),
        ("%r = fpext float %a to half\n", 1, "cannot convert float to half"),
        ("%r = fadd float %a, 1.0e999999999\n", 1, "beyond the limit"),
        ("#include <math.h>\nfloat f(float a) { return a; }\n", 1, "clang -O2 -g -S -emit-llvm"),
        (
            "define float @f(i1 %c) {\n br i1 %c, label %a, label %b\na:\n %x = fneg float 1.0\n br label %b\n"
            "b:\n ret float %x\n}\n",
            7,
            "does not dominate",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else value,
)
def test_malformed_ir_names_its_line_and_cause(text, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_module(text)
    assert (caught.value.file, caught.value.line) == ("<text>", line)


def test_an_undefined_attribute_group_passes_where_no_arithmetic_depends_on_it():
    assert "group #7" in read_module("define float @f(float %a) #7 {\n ret float %a\n}\n").notes[0]


def test_a_c_file_is_told_the_clang_command(tmp_path):
    (tmp_path / "my kernel.c").write_text("int x;")
    result = invoke("opt", tmp_path / "my kernel.c")
    assert result.exit_code == 2
    assert f"clang -O2 -g -S -emit-llvm '{tmp_path}/my kernel.c' -o '{tmp_path}/my kernel.ll'" in result.stderr


@needs("clang-22")
def test_bitcode_from_a_file_or_standard_input(tmp_path):
    bitcode = subprocess.run(
        ["clang-22", "-w", "-c", "-emit-llvm", "-x", "ir", "-", "-o", "-"],
        input=PLAIN.encode(),
        capture_output=True,
        check=True,
    ).stdout
    (tmp_path / "f.bc").write_bytes(bitcode)
    assert listing(tmp_path / "f.bc") == listing(PLAIN)
    assert "@llvm.fma.f32" in invoke("opt", "-", stdin=bitcode).stdout
    assert "cannot read this bitcode" in invoke("opt", "-", stdin=bitcode[:200]).stderr


def test_syntax_that_llvm_has_dropped_is_read_unverified():
    module = read_module(
        "@g = global i8 0\n" + PLAIN.replace("%p, %c", "%p, sitofp (i64 ptrtoint (i8* @g to i64) to float)")
    )
    assert "not verified" in module.notes[0]
    assert module.function().result.operands[1].bits == ("opaque",)


def test_without_llvmlite_text_is_read_and_bitcode_says_why_not(monkeypatch, tmp_path):
    monkeypatch.setattr(embedded, "available", lambda: False)
    assert read_module(PLAIN).notes == ["<text> was not verified by LLVM: llvmlite is not installed"]
    (tmp_path / "f.bc").write_bytes(b"BC\xc0\xde")
    with pytest.raises(InputError, match="reading bitcode needs the embedded LLVM"):
        read_module(tmp_path / "f.bc")


def mutated(rng, text):
    for _ in range(rng.randint(1, 3)):
        start, other = rng.randrange(len(text)), rng.randrange(len(text))
        piece = rng.choice(["", text[other : other + rng.randint(1, 25)], rng.choice('%@!#"(){}[]<>,;:=\n\\0é²')])
        text = text[:start] + piece + text[start + rng.choice([0, 1, 1, 4, 12]) :]
    return text


def exercise(text):
    """Whether the text is read; if so, it must also survive translation and patching."""
    try:
        whole = parse_module(text)
        assert all(whole.symbols[name].name == name for name in whole.symbols)
        module = parse_module(text, whole=False)
        editor = Editor(module)
        for function in module.functions:
            for instruction in function.instructions():
                assert instruction.location is None or instruction.location.line > 0
                editor.set_flags(instruction, frozenset())
                if instruction.is_arithmetic and instruction.spelling:
                    TermBuilder().lanes(instruction)
                    editor.rewrite(instruction, instruction.op, instruction.operands, frozenset(), instruction.detail)
        editor.text()
    except InputError as error:
        assert error.line is not None
        return False
    return True


def test_mutated_text_is_read_or_refused_with_a_line():
    rng = random.Random(1)
    read = sum(exercise(mutated(rng, rng.choice([RICH, RICH, PLAIN, BODY]))) for _ in range(1500))
    assert 100 < read < 1400
