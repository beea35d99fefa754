import pytest

from fmacontract.equivalence.compiled.transcription import is_transcription
from fmacontract.machine.lifters import readings_of
from fmacontract.machine.objects.reading import read_listings
from tests.machine.functions import subjects_in


@pytest.mark.parametrize(("operation", "instruction", "expected"), [
    ("fadd nnan float %y, %x", "addss %xmm1, %xmm0", True),
    ("fsub float %x, %y", "subss %xmm1, %xmm0", True),
    ("fsub float %y, %x", "subss %xmm1, %xmm0", False),
    ("fmul float %x, %y", "addss %xmm1, %xmm0", False),
    ("fadd float %x, %y", "vaddss {rz-sae}, %xmm1, %xmm0, %xmm0", False),
    ("fadd float %x, 0.0", "xorps %xmm1, %xmm1\naddss %xmm1, %xmm0", True),
    ("fadd float %x, -0.0", "xorps %xmm1, %xmm1\naddss %xmm1, %xmm0", False),
    ("call float @llvm.fma.f32(float %x, float %x, float %y)", "vfmadd213ss %xmm0, %xmm1, %xmm0", False),
    ("call float @llvm.fmuladd.f32(float %x, float %y, float %x)", "vfmadd213ss %xmm0, %xmm1, %xmm0", False),
])
def test_only_the_same_operations_on_the_same_operands_count(operation, instruction, expected):
    (subject,) = subjects_in(f"define float @f(float %x, float %y) {{\n%r = {operation}\nret float %r\n}}", mcpu="knl")
    (code,) = readings_of(subject.function, read_listings(f"f:\n{instruction}\nretq\n", "x86")["f"], subject.mode)
    assert is_transcription(subject.function, code) == expected
