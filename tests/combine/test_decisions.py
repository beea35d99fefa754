"""What the `llvm` policy decides, and that nothing unproved gets through."""

import pytest

from fmacontract import check, optimize
from fmacontract.combine import guards
from fmacontract.combine.prediction import fusions
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.modes import Modes
from fmacontract.rules.builtin import builtin_rules
from tests.combine.modules import FLUSH, counts, formulas, function, tangled_module
from tests.harness import EXAMPLES

PLAIN = "%p = fmul T %a, %b; %r = fadd T %p, %c"
LOOSE = "%p = fmul contract T %a, %b; %r = fadd contract T %p, %c"
FMULADD = "%r = call T @llvm.fmuladd.f32(T %a, T %b, T %c)"
SHARED = "%r0 = fmul contract T %a, %b; %r = fadd contract T %r0, %c"
FMA, MAD, SPLIT = ["fma(%a, %b, %c)"], ["mad(%a, %b, %c)"], ["%a*%b + %c"]


@pytest.mark.parametrize(("options", "plain", "loose", "fmuladd"), [
    ({"mcpu": "tahiti"}, [], FMA, FMA),
    ({"mcpu": "tahiti", **FLUSH}, MAD, MAD, MAD),
    ({"mcpu": "verde"}, [], [], SPLIT),
    ({"mcpu": "gfx906", **FLUSH}, MAD, FMA, FMA),
    ({"mcpu": "gfx906", "strict": True, **FLUSH}, MAD, MAD, MAD),
    ({"mcpu": "gfx906", "strict": True}, [], [], SPLIT),
    ({"mcpu": "gfx900", "denormal_fp_math": "dynamic"}, [], FMA, FMA),
    ({"mcpu": "gfx900", "denormal_fp_math": "preserve-sign,ieee"}, [], FMA, FMA),
    ({"mcpu": "gfx1030", **FLUSH}, [], FMA, FMA),
    ({"mcpu": "haswell", "fp_contract": "fast"}, FMA, FMA, FMA),
    ({"mcpu": "haswell", "fp_contract": "off"}, [], FMA, SPLIT),
    ({"mcpu": "x86-64", "fp_contract": "fast"}, [], [], SPLIT),
])
def test_two_rounds(options, plain, loose, fmuladd):
    assert [formulas(body, **options) for body in (PLAIN, LOOSE, FMULADD)] == [plain, loose, fmuladd]


@pytest.mark.parametrize(("cpu", "expected"), [("gfx1100", FMA), ("sm_90", FMA), ("sifive-u74", FMA), ("haswell", []),
                                               ("cortex-a72", []), ("apple-m1", FMA)])
def test_shared_products_are_fused_by_some_targets(cpu, expected):
    assert formulas(SHARED, mcpu=cpu) == expected


def test_of_two_products_the_left_or_the_less_shared_is_taken():
    body = "%p = fmul contract T %a, %b; %q = fmul contract T %c, %d; %r = fadd contract T %p, %q"
    assert formulas(body, mcpu="gfx1100") == ["fma(%a, %b, %q)"]
    assert formulas(body.replace("%p", "%r0"), mcpu="gfx1100") == ["fma(%c, %d, %r0)"]


def test_a_product_in_another_block_is_left_except_by_fewest():
    text = ("define float @f(float %a, float %b, float %c) {\n  %p = fmul contract float %a, %b\n  br label %next\n"
            "next:\n  %r = fadd contract float %p, %c\n  ret float %r\n}\n")
    assert not optimize(text, mcpu="haswell")
    fewest = optimize(text, mcpu="haswell", policy="fewest")
    assert counts(fewest.text) == (1, 0, 0) and check(text, fewest.text)[0].verdict == "allowed"


@pytest.mark.parametrize(("mode", "fused"), [("ieee", 1), ("preserve-sign", 1), ("positive-zero", 0)])
def test_a_product_fused_into_a_loop_reads_its_factors_rounded(mode, fused):
    text = """define void @f(float %a, float %b, ptr %io) {
      %x = fdiv contract float %a, %b
      %p = fmul contract float %x, %b
      br label %loop
    loop:
      %c = load volatile float, ptr %io
      %r = fadd contract float %p, %c
      store volatile float %r, ptr %io
      br label %loop
    }
    """
    output = optimize(text, mcpu="haswell", policy="fewest", denormal_fp_math=mode).text
    assert output.count("call float @llvm.fma") == counts(output)[0] == fused
    assert check(text, output, denormal_fp_math=mode)[0].verdict in ("exact", "allowed")


def test_merged_flags_are_intersected_and_the_modes_stay_unwritten():
    body = "%p = fmul nnan nsz contract T %a, %b; %r = fadd nnan ninf contract T %p, %c"
    assert "call nnan contract float @llvm.fma" in optimize(function(body)).text
    assert "contract" not in optimize(function(PLAIN), fp_contract="fast").text


def test_a_contract_result_that_gains_a_reader_is_read_rounded():
    text = function("%x = fmul contract T %d, %e; " + SHARED.replace("%a", "%x"))
    output = optimize(text, mcpu="gfx1100").text
    assert "%r0 = fmul float %x, %b" in output and "%r = call float @llvm.fma" in output
    assert "%x = fmul contract" in output
    assert check(text, output, mcpu="gfx1100")[0].verdict == "allowed"


def test_copies_of_an_operation_agree_on_what_they_read():
    """The fma made of %r reads %s rounded, so %r0 may not go on to absorb %s."""
    text = function("%s = fadd contract ninf T %x, 1.0; %r0 = fmul contract ninf nsz T %s, %y; "
                    "%r = fadd contract ninf nsz T %r0, %c")
    assert [rewrite.after for rewrite in optimize(text, mcpu="gfx1100")] == ["fma(%s, %y, %c)"]


@pytest.mark.parametrize("type_", ["half", "bfloat", "double", "<4 x float>", "<vscale x 2 x double>"])
def test_every_type(type_):
    assert formulas(LOOSE, type_) == FMA


def test_a_vector_mad_is_split_into_lanes():
    text = function("%p = fmul T %a, <float 3.0, float 5.0>; %r = fsub T %p, %c", "<2 x float>")
    output = optimize(text, mcpu="gfx900", **FLUSH).text
    assert counts(output) == (0, 2, 0) and "ftz.v2f32" not in output
    assert check(text, output, mcpu="gfx900", **FLUSH)[0].verdict == "exact"
    assert not optimize(text, mcpu="gfx90a", **FLUSH)  # It has packed multiplies and adds.


def test_exact_fusions_need_a_known_range():
    scaled = "%x = {}; %p = fmul T %x, {}; %r = fadd T %p, %c"
    assert formulas(scaled.format("sitofp i32 7 to T", "0.25"), strict=True) == ["fma(sitofp(7), 0.25, %c)"]
    assert formulas(scaled.format("fpext half %h to T", "3.0"), strict=True) == []
    assert formulas(scaled.format("fpext half %h to T", "0x47E0000000000000"), strict=True) == []
    assert formulas(scaled.format("fneg T %a", "0.25"), strict=True) == []


def test_a_long_chain_sinks_its_addend():
    body = ("%p = fmul fast T %a, %b; %q = fmul fast T %c, %d; %s = fmul fast T %e, %f; %t = fadd fast T %q, %p; "
            "%u = fadd fast T %s, %t; %r = fadd fast T %u, %z")
    assert counts(optimize(function(body), mcpu="haswell").text) == (3, 0, 0)
    assert counts(optimize(function(body.replace("fast", "contract")), mcpu="haswell").text) == (2, 0, 2)
    assert counts(optimize(function(body), mcpu="gfx906", **FLUSH).text)[2] == 0


def test_the_prover_refuses_what_the_guards_wrongly_admit(monkeypatch):
    monkeypatch.setattr(guards, "obstacles", lambda *_: [])
    monkeypatch.setattr("fmacontract.combine.matching.RulePattern.fits",
                        lambda self, *_: self.rule.name == "fuse-add/fma")
    monkeypatch.setattr("fmacontract.combine.combiner.library_index", lambda: guards.RuleIndex(
        [rule for rule in builtin_rules() if rule.name == "fuse-add/fma"]))
    optimized = optimize(function(PLAIN), mcpu="haswell")
    assert optimized.text == function(PLAIN) and "could not be proved" in optimized.notes[0]


def test_an_fmuladd_of_constants_is_split_and_not_folded():
    assert formulas(FMULADD.replace("%a", "3.0").replace("%b", "5.0"), mcpu="verde") == ["3.0*5.0 + %c"]


def test_strictfp_and_unreachable_code_are_left_alone():
    strict = optimize(function(LOOSE, attributes="strictfp"), mcpu="haswell")
    assert not strict and "strictfp" in strict.notes[0]
    assert not optimize("define void @f(float %c) {\n  ret void\nloop:\n  %p = fmul contract float %r, %c\n"
                        "  %r = fadd contract float %p, %c\n  br label %loop\n}\n")


def test_a_deep_chain_needs_no_stack():
    steps = "; ".join(f"%p{i} = fmul contract T %s{i}, %x; %s{i + 1} = fadd contract T %p{i}, %c" for i in range(1500))
    assert counts(optimize(function(steps + "; %r = fneg T %s1500"), mcpu="haswell").text) == (1500, 0, 0)


def test_fusions_predicts_without_changing_the_module():
    module = parse_module((EXAMPLES / "kernel.ll").read_text())
    found = {site.name: (fusion.op, fusion.product and fusion.product.name, fusion.exact)
             for site, fusion in fusions(module, Modes(mcpu="gfx906", **FLUSH)).items()}
    assert found == {"plain": ("mad", "ab", True), "loose": ("fma", "xy", False), "any": ("fma", None, False),
                     "shared": ("fma", "bx", False), "twice": ("mad", None, True)}
    assert not any(instruction.op in ("fma", "mad") for instruction in module.function().instructions())


@pytest.mark.parametrize("policy", ["llvm", "fewest", "safe"])
@pytest.mark.parametrize(("seed", "options"), [(0, {"mcpu": "gfx906", **FLUSH}), (1, {"mcpu": "haswell"})])
def test_check_proves_the_output(policy, seed, options):
    for text in (tangled_module(seed, 30), (EXAMPLES / "kernel.ll").read_text()):
        optimized = optimize(text, policy=policy, **options)
        assert optimized
        assert {judgement.verdict for judgement in check(text, optimized.text, **options)} <= {"exact", "allowed"}


def test_strict_output_is_exact():
    text = tangled_module(7, 30)
    optimized = optimize(text, strict=True, mcpu="gfx900", **FLUSH)
    assert {rewrite.verdict for rewrite in optimized} == {"exact"}
    assert {judgement.verdict for judgement in check(text, optimized.text, mcpu="gfx900", **FLUSH)} == {"exact"}
