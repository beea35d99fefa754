import math

import numpy as np
import pytest

import fmacontract
from fmacontract import fma, function
from fmacontract.analysis.kinds import SEVERITIES
from semantics.exact import decode
from semantics.formats import BOOL, FORMATS


def renormalised(a, b):
    p = a * b
    e = fma(a, b, -p)
    return e - ((p + e) - p)


def split(a):
    c = 17 * a
    return c - (c - a)


def two_sum(a, b, c):
    p = a * b
    s = p + c
    v = s - c
    return (c - (s - v)) + (p - v)


def self_difference(a, b):
    p = a * b
    return p - p


def fraction(x, s):
    p = x * s
    return p - np.floor(p)


def softmax(x, y, s):
    p = x * s
    return np.exp(p - np.maximum(p, y * s))


def leaky_relu(w, x, b):
    y = w * x + b
    return np.where(y > 0, y, 0.01 * y)


def clamp(x, s, o):
    y = x * s - o
    return np.where(y > 1, 1, np.where(y < 0, 0, y))


HARMFUL = {
    "domain-error": [lambda a, b, c: np.sqrt(b * b - 4 * a * c), lambda a, b, c: np.sqrt(a * b - c),
                     lambda a, b, c, d: np.log(a * b - c * d), lambda a, b, c, d: np.arccos(a * b + c * d),
                     lambda x: np.sqrt(1 - x * (1 / x))],
    "overflow": [lambda x, m, s: np.exp(x * s - m * s), lambda x, s, m: np.exp(x * s - m), softmax],
    "division": [lambda a, b, c, d: 1 / (a * d - b * c)],
    "comparison": [lambda a, b, c, d: a * d - b * c > 0, lambda a, b, c, d: a * d - b * c == 0,
                   lambda a, b, c: a * b + c < 0, lambda x, y, u, v: x * x + y * y < u * u + v * v,
                   lambda a, b, c, d: np.where(a * d - b * c >= 0, a, -a), lambda a, x, b, y: a * x + b == y],
    "integer-step": [lambda x, o, s: np.floor(x * s - o * s), lambda x: np.floor(x * 10 - 7),
                     lambda x, s, o: np.ceil(x * s + o)],
    "error-free-transformation": [renormalised, split, two_sum],
    "lost-zero": [lambda a, b, c, d: a * d - b * c, lambda x, y: x * -y + y * x, self_difference, fraction,
                  lambda x: 1 - x * (1 / x), lambda a, b: a - a / b * b, lambda x, y: x - y * np.floor(x / y),
                  lambda x, y: 1 - x * (1 / y), lambda x: x - np.floor(x * (1 / 0.7)) * 0.7,
                  lambda a, b, c, d: np.sqrt(np.maximum(a * b - c * d, 0))],
    "lost-symmetry": [lambda a, b, c, d: (a * b + c * d) - (c * d + a * b)],
}
HARMLESS = [
    lambda a, x, y: a * x + y,
    lambda a, x, y: y - a * x,
    lambda x: 1 - x * (0.5 - x * (0.17 - x * 0.04)) > 0,
    lambda x, a, b, c: (a * x + b) * x + c,
    lambda a, b, c, d, e, f: a * b + c * d + e * f,
    lambda x, y, z: np.sqrt(x * x + y * y + z * z),
    lambda x, y: np.log(1 + x * x + y * y),
    lambda x, y: x * x + y * y > 4,
    lambda a, b, t: a + t * (b - a),
    lambda a, b, t: (1 - t) * a + t * b,
    lambda x: 0.95 * x - 0.129 * (x * x * x),
    lambda x: np.floor(x * 1.4427 + 0.5),
    lambda x: np.sqrt(1 - x * x),
    lambda a, x, b: np.exp(a * x + b),
    lambda x, s, m: np.exp(-((x * s - m) ** 2)),
    lambda a, b: 2 * a - 4 * b,
    lambda a, b, c, d, e: a * b - c * d + e,
    leaky_relu,
    clamp,
]


def numbers(value):
    return [bits if value.type == BOOL else float(decode(value.type, bits)) for bits in value.lanes]


def worst(report):
    return max(report, key=lambda finding: SEVERITIES.index(finding.severity))


@pytest.mark.parametrize("fmt", FORMATS)
@pytest.mark.parametrize(("kind", "body"), [(kind, body) for kind, bodies in HARMFUL.items() for body in bodies])
def test_a_harmful_shape_has_a_witness_that_replays(kind, body, fmt):
    subject = function(body, format=fmt)
    finding = worst(fmacontract.audit(subject))
    assert finding.kind == kind
    witness = finding.witness
    assert witness.reachable and witness.of is None
    inputs = {name: numbers(value)[0] for name, value in witness.inputs.items()}
    np.testing.assert_array_equal(subject(**inputs), numbers(witness.unfused))
    np.testing.assert_array_equal(subject(**inputs, fused=True), numbers(witness.fused))
    assert witness.unfused != witness.fused


@pytest.mark.parametrize("fmt", ["half", "double"])
@pytest.mark.parametrize("body", HARMLESS)
def test_a_harmless_shape_is_low(body, fmt):
    report = fmacontract.audit(function(body, format=fmt))
    assert {(finding.severity, finding.witness) for finding in report} == {("low", None)}


def test_a_witness_has_natural_values():
    finding, = fmacontract.audit(function(lambda r, x: np.sqrt(r * r - x * x), format="double"))
    (r,), (x,) = map(numbers, finding.witness.inputs.values())
    assert r == x == round(r, 1)
    assert numbers(finding.witness.unfused) == [0] and math.isnan(numbers(finding.witness.fused)[0])


ERROR_TERM = """define float @f(float %a, float %b, ptr %high) {
  %p = fmul float %a, %b
  store float %p, ptr %high
  %n = fneg float %p
  %e = call float @llvm.fmuladd.f32(float %a, float %b, float %n)
  ret float %e
}
"""


@pytest.mark.parametrize("cpu", ["gfx906", "verde"])
def test_an_error_term_is_high_whether_or_not_the_target_fuses(cpu):
    finding, = fmacontract.audit(ERROR_TERM, mcpu=cpu)
    assert (finding.kind, finding.line) == ("error-term", 5)
    assert "@llvm.fma.f32" in fmacontract.optimize(ERROR_TERM, policy="safe", mcpu=cpu).text


def test_a_vector_witness_names_every_lane():
    finding, = fmacontract.audit("""define <2 x half> @f(<2 x half> %r, <2 x half> %x, i32 %unused) {
  %rr = fmul fast <2 x half> %r, %r
  %xx = fmul fast <2 x half> %x, %x
  %d = fsub fast <2 x half> %rr, %xx
  %s = call <2 x half> @_Z4sqrtDv2_Dh(<2 x half> %d)
  ret <2 x half> %s
}
declare <2 x half> @_Z4sqrtDv2_Dh(<2 x half>)
""")
    witness = finding.to_json()["witness"]
    assert list(witness["inputs"]) == ["r", "x", "unused"] and len(witness["inputs"]["r"]) == 2
    assert (witness["unfused"][0], witness["fused"][0]) == ("0x0000", "0x7e00")


THROUGH_MEMORY = """define double @f(ptr %in, ptr %slot, ptr %other) {
  %r = load double, ptr %in
  %x = load double, ptr %other
  %rr = fmul contract double %r, %r
  %xx = fmul contract double %x, %x
  %d = fsub contract double %rr, %xx
  store double %d, ptr %slot
  BETWEEN
  %again = load double, ptr %slot
  %s = call double @llvm.sqrt.f64(double %again)
  ret double %s
}
"""


def test_a_value_is_followed_through_memory_until_it_is_overwritten():
    finding, = fmacontract.audit(THROUGH_MEMORY.replace("BETWEEN", "store double 1.0, ptr %other"))
    assert finding.kind == "domain-error"
    assert finding.witness.reachable and list(finding.witness.inputs) == ["in[0]", "other[0]"]
    finding, = fmacontract.audit(THROUGH_MEMORY.replace("BETWEEN", "store double 1.0, ptr %slot"))
    assert finding.kind == "lost-zero"


def test_a_mad_keeps_the_bits():
    subject = function(lambda r, x: np.sqrt(r * r - x * x))
    assert worst(fmacontract.audit(subject, mcpu="gfx900")).severity == "high"
    assert worst(fmacontract.audit(subject, mcpu="gfx900", denormal_fp_math="preserve-sign")).severity == "low"


def test_a_deep_chain_is_cut_to_a_region():
    steps = "".join(f"%v{i + 1} = fdiv float %v{i}, %y\n" for i in range(3000))
    finding, = fmacontract.audit(steps + "%p = fmul contract float %v3000, %y\n%q = fmul contract float %a, %b\n"
                                 "%d = fsub contract float %p, %q\n%c = fcmp ogt float %d, 0.0\n")
    assert finding.kind == "comparison" and not finding.witness.reachable
