import pytest

from fmacontract.toolchain import embedded

CALL = "define float @f(float %a) {{\n  %r = call float @{}.f32(float %a, float %a, float %a)\n  ret float %r\n}}\n"


def test_compiles_for_any_target():
    assert "v_fma" in embedded.compile_to_assembly(CALL.format("llvm.fma"), "amdgcn", "gfx900")
    assert "vfmadd" in embedded.compile_to_assembly(CALL.format("llvm.fma"), "x86_64", "x86-64", "+fma")


def test_a_syntax_error_has_its_place():
    with pytest.raises(embedded.LLVMError, match="expected type") as caught:
        embedded.verify("\ndefine oops @f() {}")
    assert (caught.value.line, caught.value.column) == (2, 8)


def test_an_abort_or_a_hang_costs_one_call():
    with pytest.raises(embedded.LLVMError, match=r"Cannot select|Abort"):
        embedded.compile_to_assembly(CALL.format("llvm.amdgcn.fmad.ftz"), "amdgcn", "gfx1100")
    with pytest.raises(embedded.LLVMError, match="stopped after"):
        embedded.compile_to_assembly(CALL.format("llvm.fma"), "amdgcn", "gfx1100", timeout=0.001)
    assert "v_fma" in embedded.compile_to_assembly(CALL.format("llvm.fma"), "amdgcn", "gfx1100")
