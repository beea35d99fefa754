import pytest

from fmacontract.equivalence.checker import judge_functions
from fmacontract.equivalence.compiled.transcription import is_transcription, plain_claim
from fmacontract.machine.lifters import readings_of
from fmacontract.machine.objects.reading import read_listings
from proofs.claims import Effort
from proofs.prover import judge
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


FUSED = "vfmadd213ss %xmm2, %xmm1, %xmm0"


@pytest.mark.parametrize(("body", "instruction", "expected"), [
    ("%p = fmul contract float %x, %y\n%r = fadd contract float %p, %z", FUSED, "allowed"),
    ("%r = call float @llvm.fmuladd.f32(float %x, float %y, float %z)", FUSED, "allowed"),
    ("%p = fmul float %x, %y\n%r = fadd contract float %p, %z", FUSED, "wrong"),
    ("%p = fmul contract float %x, %z\n%r = fadd contract float %p, %y", FUSED, "wrong"),
    ("%r = fmul float %x, 2.0", "addss %xmm0, %xmm0", "exact"),
    ("%r = fadd float %x, undef", "addss %xmm0, %xmm0", None),
    ("%r = fadd float %x, %y", "vaddss {rz-sae}, %xmm1, %xmm0, %xmm0", None),
    ("%r = fadd float %x, %y", "movss (%rdi), %xmm3\naddss %xmm1, %xmm0", None),
])
def test_a_plain_claim_gets_the_verdict_of_the_whole_checker(body, instruction, expected):
    (subject,) = subjects_in(f"define float @f(float %x, float %y, float %z) {{\n{body}\nret float %r\n}}", mcpu="knl")
    source, mode = subject.function, subject.mode
    (code,) = readings_of(source, read_listings(f"f:\n{instruction}\nretq\n", "x86")["f"], mode)
    claim = plain_claim(source, code, mode)
    assert (claim and judge(claim).kind) == expected
    assert not claim or judge_functions(source, code, mode, mode, Effort()).verdict == expected
