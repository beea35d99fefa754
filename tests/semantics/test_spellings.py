import pytest

from semantics.formats import DOUBLE, FLOAT, HALF, X86_FP80, Integer
from semantics.operations import OPERATIONS
from semantics.spellings import approximated_by, by_c_function, by_constrained, by_intrinsic, by_structure


@pytest.mark.parametrize(("callee", "op"), [
    ("llvm.exp2.v4f32", "exp2"), ("llvm.ldexp.nxv2f64.nxv2i32", "ldexp"), ("llvm.is.fpclass.bf16", "is_fpclass"),
    ("llvm.trunc.f80", "ftrunc"), ("llvm.llround.i64.f32", "lround"), ("llvm.amdgcn.exp2.f32", None), ("exp", None),
])
def test_intrinsics(callee, op):
    assert by_intrinsic(callee) == op


def test_constrained_intrinsics_and_structures():
    names = ["fadd.f32", "fcmps.f64", "trunc.f32", "fptrunc.f32.f64", "add.i32"]
    assert [by_constrained(f"llvm.experimental.constrained.{name}") for name in names] == [
        "fadd", "fcmp", "ftrunc", "fptrunc", None]
    assert by_structure("llvm.frexp.f32.i32") == ("frexp", "frexp_exponent")


@pytest.mark.parametrize(("callee", "type_", "op"), [
    ("erf", DOUBLE, "erf"), ("erff", FLOAT, "erf"), ("ceill", X86_FP80, "ceil"), ("ceil", DOUBLE, "ceil"),
    ("sinf", DOUBLE, None), ("sin", FLOAT, None), ("pow", DOUBLE, None), ("__nv_expf", FLOAT, None),
])
def test_a_c_function_must_have_its_own_types(callee, type_, op):
    assert by_c_function(callee, [type_], type_) == op


@pytest.mark.parametrize(("callee", "op"), [
    ("__nv_expf", "exp"), ("__ocml_exp_f32", "exp"), ("_Z3expf", "exp"), ("llvm.nvvm.ex2.approx.f", "exp2"),
    ("llvm.amdgcn.log.f32", "log2"), ("_ZGVdN8v_logf", "log"), ("export", None),
])
def test_vendors_names(callee, op):
    assert approximated_by(callee) == op


def test_signatures_refuse_other_types():
    word = Integer(32)
    assert OPERATIONS["ldexp"].signature.admits([HALF, word], HALF)
    refused = [("ldexp", [HALF, word], FLOAT), ("fadd", [word, word], word), ("fpext", [FLOAT], HALF),
               ("bitcast", [X86_FP80], Integer(79)), ("bswap", [Integer(8)], Integer(8)), ("fneg", [HALF, HALF], HALF)]
    assert not any(OPERATIONS[op].signature.admits(operands, result) for op, operands, result in refused)
