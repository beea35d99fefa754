import random
import shutil
from pathlib import Path

import pytest

import fmacontract
from fmacontract import InputError
from fmacontract.frontends.llvm.editing import Editor
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.model import Constant
from tests.harness import needs, run

FMA = "\n\ndeclare float @llvm.fma.f32(float, float, float)\n"


def fused(text):
    """Fuse every sum whose left operand is a product, whatever its flags."""
    module = parse_module(text)
    editor = Editor(module)
    for total in [i for function in module.functions for i in function.instructions() if i.op in ("fadd", "fsub")]:
        product, addend = total.operands
        if total.op == "fsub":
            addend = editor.insert(total, "fneg", total.type, [addend])
        editor.rewrite(total, "fma", [*product.operands, addend], total.flags)
        editor.remove_dead([product])
    return editor.verified_text()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_edited_lines_change(newline):
    before = """; RUN: %p
define float @f(float %a,   float %b) {
\t%p = fmul float %a, %b
\t%r = fsub nsz float %p, 2.50, !note !0 ; keep me
\tret   float %r
}
!0 = !{}
"""
    after = (
        """; RUN: %p
define float @f(float %a,   float %b) {
\t%r.neg = fneg float 2.50
\t%r = call nsz float @llvm.fma.f32(float %a, float %b, float %r.neg), !note !0 ; keep me
\tret   float %r
}"""
        + FMA
        + "!0 = !{}\n"
    )
    assert fused(before.replace("\n", newline)) == after.replace("\n", newline)


def test_a_module_on_one_line():
    text = fused("define float @f(float %a) { %p = fmul float %a, %a %r = fsub float %p, %a ret float %r }")
    assert [i.op for i in parse_module(text).function().instructions()] == ["fneg", "fma", "ret"]


NUMBERED = """%3 = type { float, float }
@where = global i8* blockaddress(@f, %4)
define float @f(float %0) {
  %2 = fmul float %0, %0
  %3 = fadd float %2, %0
  br label %4
4:  ; preds = %1
  %5 = insertvalue %3 undef, float %3, 0 ; not %5
  ret float %3
}
"""


def test_gaps_in_the_numbering_are_closed_for_old_readers():
    assert (
        fused(NUMBERED)
        == """%3 = type { float, float }
@where = global i8* blockaddress(@f, %3)
define float @f(float %0) {
  %2 = call float @llvm.fma.f32(float %0, float %0, float %0)
  br label %3
3:  ; preds = %1
  %4 = insertvalue %3 undef, float %2, 0 ; not %5
  ret float %2
}"""
        + FMA
    )


def test_gaps_stay_where_the_dialect_allows_them():
    text = fused(NUMBERED + "declare void @g(ptr captures(none))\n")
    assert "%5 = insertvalue %3 undef, float %3, 0" in text and "%2" not in text


@pytest.mark.parametrize(
    "record",
    [
        "#dbg_value(!DIArgList(float {}, float %a), !1, !DIExpression(), !2)",
        "call void @llvm.dbg.value(metadata float {}, metadata !1, metadata !2)",
    ],
)
def test_debug_records_of_a_deleted_value_become_poison(record):
    text = fused(f"%p = fmul float %a, %a\n{record.format('%p')}\n%r = fsub float %p, %a, !dbg !2\n")
    assert text.splitlines() == [
        record.format("poison"),
        "%r.neg = fneg float %a, !dbg !2",
        "%r = call float @llvm.fma.f32(float %a, float %a, float %r.neg), !dbg !2",
    ]


def test_replaced_values_reach_opaque_users_through_chains():
    module = parse_module("%x = fneg half %a\n%y = fneg half %x\n#dbg_value(half %y)\nstore half %y, ptr %q\n")
    editor, values = Editor(module), module.function().names
    editor.replace_uses(values["%y"], values["%x"])
    editor.remove(values["%y"])
    editor.replace_uses(values["%x"], Constant(values["%x"].type, (0x3C00,)))
    editor.remove(values["%x"])
    assert editor.text() == "#dbg_value(half 0xH3C00)\nstore half 0xH3C00, ptr %q\n"


def test_a_snippets_result_keeps_its_name():
    module = parse_module("%r = fmul float %a, 1.0\n")
    editor, result = Editor(module), module.function().result
    editor.replace_uses(result, result.operands[0])
    editor.remove_dead([result])
    assert editor.text() == "%r = bitcast float %a to float\n"


def test_a_call_keeps_its_attributes_and_its_old_declaration_goes():
    text = (
        "define float @f(float %a) {\n"
        "  %r = tail call nnan noundef float @llvm.NAME.f32(float %a, float %a, float %a) #0"
        "\n  ret float %r\n}"
    )
    groups = "attributes #0 = { nounwind }\n"
    module = parse_module(
        text.replace("NAME", "fmuladd") + "\ndeclare float @llvm.fmuladd.f32(float, float, float)\n" + groups
    )
    editor, call = Editor(module), module.function().result
    editor.rewrite(call, "fma", call.operands, call.flags)
    assert editor.verified_text() == text.replace("NAME", "fma") + FMA + groups


def test_flags_change_in_place_also_on_opaque_instructions():
    module = parse_module("%x = tail call  fast float @expf(float %a)\n%y = fadd   float %x, %x\n")
    editor, (call, total) = Editor(module), module.function().instructions()
    editor.set_flags(call, frozenset())
    editor.set_flags(total, frozenset({"contract", "nsz"}))
    assert editor.text() == "%x = tail call float @expf(float %a)\n%y = fadd nsz contract   float %x, %x\n"


def test_users_stay_right_for_a_value_that_many_share():
    module = parse_module("".join(f"%v{i} = fmul float %a, %a\n" for i in range(200)))
    editor, rng = Editor(module), random.Random(5)
    instructions, (shared,) = module.function().instructions(), module.function().parameters
    for instruction in rng.choices(instructions, k=400):
        editor.rewrite(instruction, *rng.choice([("fneg", [shared]), ("fma", [shared] * 3)]), frozenset())
    assert sorted(shared.users, key=id) == sorted((i for i in instructions for _ in i.operands), key=id)


def test_invalid_output_is_never_returned():
    module = parse_module("define float @f(float %a) {\n  %x = fneg float %a\n  ret float %x\n}\n")
    editor, result = Editor(module), module.function().result
    editor.rewrite(result, "fneg", [result], frozenset())
    with pytest.raises(InputError, match="LLVM rejects the rewritten IR"):
        editor.verified_text()


@needs("clang-22")
@pytest.mark.parametrize(
    ("version", "options"),
    [
        (14, "-O2 -g -ffp-contract=fast -mfma --target=x86_64"),
        (16, "-O0 -mfma --target=x86_64"),
        (19, "-O2 -g -ffast-math -mfma --target=x86_64"),
        (22, "-O2 -g -ffp-contract=fast -mfma --target=x86_64"),
        (22, "-O2 -g --target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -fdenormal-fp-math=preserve-sign"),
    ],
)
def test_each_clang_reads_its_own_output_back_and_check_proves_it(version, options):
    clang = shutil.which(f"clang-{version}") or pytest.skip(f"needs clang-{version}")
    before = run(clang, *options.split(), "-S", "-emit-llvm", Path(__file__).with_name("kernels.c"), "-o", "-")
    optimized = fmacontract.optimize(before)
    assert len(optimized) > 10
    run(clang, "-w", "-x", "ir", "-S", "-emit-llvm", "-", "-o", "-", stdin=optimized.text)
    assert [result.describe() for result in fmacontract.check(before, optimized.text) if result.status] == []
