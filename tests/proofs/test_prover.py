import pickle

import pytest

from proofs.assumptions import satisfiable
from proofs.claims import RECORDED_TININESS, Claim, Effort
from proofs.context import in_context
from proofs.diagnosis import remedies, trace
from proofs.prover import judge
from semantics.environment import FLUSH, IEEE, Environment, Rounding
from semantics.evaluation import evaluate, permitted
from semantics.flags import POISONING
from semantics.formats import BFLOAT, BOOL, DOUBLE, FLOAT, HALF, Format
from semantics.terms import apply, variable
from tests.proofs.expressions import claim, dot_product, terms

QUICK = Effort(brute_force=False)
FTZ = "preserve-sign"
SUM, FMA = "add(mul(a, b), c)", "fma(a, b, c)"
CHAIN = "add(fma(a, b, mul(c, d)), e)", "fma(a, b, fma(c, d, e))"
WIDE = "ext(h, to=f32), ext(i, to=f32)"

EXACT = [
    (SUM, "add(c, mul(b, a))", {}),
    (SUM, SUM, {"flags": "fast", "target_flags": "fast", "mode": "dynamic"}),
    (SUM, "mad(a, b, c)", {"mode": FTZ}),
    (SUM, "mad(a, b, c)", {"mode": FTZ, "flags": "fast", "target_flags": "fast"}),
    ("add(add(a, a), b)", "mad(a, 2, b)", {"mode": FTZ}),
    ("sub(c, mul(a, b))", "mad(neg(a), b, c)", {"mode": FTZ}),
    ("fma(a, b, -0.0)", "mul(a, b)", {"mode": "dynamic"}),
    ("fma(a, -1, c)", "sub(c, a)", {"fmt": DOUBLE, "mode": "dynamic"}),
    ("fma(neg(a), neg(b), c)", FMA, {"mode": FTZ}),
    (f"add(mul({WIDE}), c)", f"fma({WIDE}, c)", {}),
    ("add(p := mul(a, b), c), p", "mad(a, b, c), mul(a, b)", {"mode": FTZ}),
    ("add(h, i)", f"trunc(add({WIDE}), to=half)", {}),
    ("div(a, 4)", "mul(a, 0.25)", {}),
    ("add(add(a, a), b)", "fma(a, 2, b)", {"assume": "olt(abs(a), 1e30)"}),
    ("mul(abs(a), abs(b))", "abs(mul(a, b))", {}),
    ("select(olt(a, b), a, b)", "select(olt(b, a), b, select(olt(a, b), a, b))", {}),
]
ALLOWED = [
    (SUM, FMA, {"flags": "contract", "target_flags": "contract", "mode": "dynamic"}, "contract"),
    (SUM, FMA, {"flags": "fast", "target_flags": "fast", "mode": FTZ}, "contract"),
    ("fmuladd(a, b, c)", FMA, {"fmt": DOUBLE}, "fmuladd"),
    ("sub(p := mul(a, b), p)", "fma(a, b, neg(mul(a, b)))", {"flags": "contract"}, "contract"),
    ("add(ext(mul(h, i), to=f32), c)", f"fma({WIDE}, c)", {"flags": "contract"}, "contract"),
    ("mul(add(a, 1), b)", "fma(a, b, b)", {"flags": "contract ninf nsz"}, "contract nsz ninf"),
    ("mul(add(x := ext(mul(h, i, 'contract'), 'contract', to=f32), c, 'contract'), add(x, d, 'contract'))",
     f"mul(fma({WIDE}, c), add(ext(mul(h, i), to=f32), d))", {}, "contract"),
    ("neg(fma(a, b, c))", "fma(neg(a), b, neg(c))", {"flags": "nsz", "target_flags": "nsz"}, "nsz"),
    ("fma(a, 0, c)", "c", {"flags": "nnan ninf nsz"}, "nsz nnan"),
    ("mul(a, 1)", "a", {"mode": FTZ}, "flush"),
    ("mul(a, div(k(1), 0))", "mul(a, 0)", {"flags": "ninf"}, "ninf"),
    ("abs(mul(a, b))", "mul(abs(a), abs(b))", {"flags": "nnan"}, "nnan"),
    ("div(a, b)", "mul(a, div(1, b))", {"flags": "arcp"}, "arcp"),
    ("div(a, 3)", "mul(a, 1 / 3)", {"flags": "arcp"}, "arcp"),
    (*CHAIN, {"flags": "reassoc contract", "target_flags": "reassoc contract"}, "contract reassoc"),
    ("mul(add(a, 1), b)", "fma(a, b, b)", {"flags": "reassoc contract"}, "contract reassoc"),
    ("fma(a, 0.1, mul(a, 0.7))", "mul(a, 0.7999999999999999)", {"flags": "reassoc", "fmt": DOUBLE}, "reassoc"),
    ("sub(add(a, b), a)", "b", {"flags": "reassoc nsz"}, "nsz reassoc"),
    ("sub(b, add(a, b))", "neg(a)", {"flags": "reassoc nsz", "target_flags": "reassoc nsz"}, "nsz reassoc"),
    ("mul(a, div(1, b))", "div(a, b)", {"flags": "arcp", "target_flags": "arcp"}, "arcp"),
    ("div(a, b)", "mul(a, div(1, b))", {"flags": "arcp", "target_flags": "arcp"}, "arcp"),
    ("div(a, div(b, c))", "mul(a, div(c, b))", {"flags": "arcp", "target_flags": "arcp"}, "arcp"),
    ("mul(neg(div(c, b)), a)", "div(a, div(neg(b), c))", {"flags": "arcp"}, "arcp"),
    ("div(div(a, b), c)", "div(a, mul(b, c))", {"flags": "reassoc"}, "reassoc"),
    ("add(div(a, c), div(b, c))", "div(add(a, b), c)", {"flags": "reassoc"}, "reassoc"),
    ("sub(div(a, c), div(b, c))", "div(sub(b, a), neg(c))", {"flags": "reassoc nsz"}, "nsz reassoc"),
    ("div(mul(a, 7), 3)", "mul(a, 7 / 3)", {"flags": "reassoc"}, "reassoc"),
    ("mul(sqrt(a), sqrt(b))", "sqrt(mul(a, b))", {"flags": "fast", "target_flags": "fast"}, "nnan reassoc"),
    ("mul(abs(a), sqrt(b))", "sqrt(mul(mul(a, b), a))", {"flags": "fast", "target_flags": "fast"}, "nnan reassoc"),
    *((f"mul(r := sqrt({x}), r)", x, {"flags": "reassoc nnan nsz"}, "nsz nnan reassoc") for x in "abcd"),
    ("add(add(add(a, b), a), a)", "add(mul(a, 3), b)", {"flags": "reassoc"}, "reassoc"),
]
WRONG = [
    (SUM, FMA, {}),
    (SUM, FMA, {"fmt": Format(4, 4)}),
    (SUM, FMA, {"fmt": Format(15, 113)}),
    (FMA, SUM, {"flags": "contract"}),
    ("fma(neg(a), neg(b), c)", FMA, {"mode": "positive-zero"}),
    ("abs(mul(a, b))", "mul(abs(a), abs(b))", {}),
    (SUM, "mad(a, b, c)", {}),
    (SUM, "mad(a, b, c)", {"mode": "dynamic"}),
    (SUM, SUM, {"target_flags": "contract"}),
    ("add(add(a, b), c)", "add(add(a, b), c)", {"target_flags": "contract"}),
    ("add(add(a, b), c)", "add(add(a, b), c)", {"target_flags": "reassoc"}),
    (SUM, SUM, {"target_flags": "nsz"}),
    (SUM, SUM, {"target_flags": "nnan"}),
    ("div(a, b)", "div(a, b)", {"target_flags": "arcp"}),
    (FMA, "fmuladd(a, b, c)", {}),
    ("add(mul(a, b, 'contract'), c, 'contract ninf')", FMA, {"target_flags": "ninf"}),
    ("add(add(a, a), b)", "fma(a, 2, b)", {"fmt": DOUBLE}),
    ("add(mul(a, 0.5), b)", "fma(a, 0.5, b)", {}),
    ("mul(mul(a, b), 2)", "mul(add(a, a), b)", {}),
    ("neg(fma(a, b, c))", "fma(neg(a), b, neg(c))", {"fmt": DOUBLE}),
    ("a", "mul(a, 1)", {"mode": FTZ}),
    ("add(a, 0)", "a", {}),
    ("div(a, b)", "neg(div(neg(a), b))", {"flags": "arcp", "mode": "positive-zero"}),
    ("sqrt(mul(a, a))", "a", {"flags": "fast"}),
    ("sub(a, b)", "mul(sub(b, a), -1)", {"flags": "reassoc"}),
    (*CHAIN, {"flags": "contract"}),
    (CHAIN[0], "fma(a, b, fma(c, d, neg(e)))", {"flags": "fast"}),
    (FMA, "trunc(fma(ext(a, to=f32), ext(b, to=f32), ext(c, to=f32)), to=half)", {"fmt": HALF}),
    (FMA, "trunc(fma(ext(a, to=f64), ext(b, to=f64), ext(c, to=f64)), to=bfloat)", {"fmt": BFLOAT}),
    (FMA, "trunc(fma(ext(a, to=f64), ext(b, to=f64), ext(c, to=f64)), to=f32)", {}),
    ("add(mul(ext(a, to=f32), ext(b, to=f32)), ext(c, to=f32))",
     "fma(ext(a, to=f32), ext(b, to=f32), ext(c, to=f32))", {"fmt": BFLOAT}),
    ("sub(f := fmuladd(a, b, c), f)", f"sub({FMA}, {SUM})", {}),
    ("select(oeq(a, 12345.678), b, c)", "c", {}),
]
# Equal over the reals, so `reassoc` rules out `wrong`; and not licensed, so they must not be proved either.
UNLICENSED = [
    (*CHAIN, {"flags": "reassoc"}),
    ("sub(add(a, b), a)", "b", {"flags": "reassoc"}),
    ("mul(sqrt(a), sqrt(b))", "sqrt(mul(a, b))", {"flags": "reassoc"}),
    ("sub(div(a, c), div(b, c))", "div(sub(b, a), neg(c))", {"flags": "reassoc"}),
    ("sqrt(mul(a, b))", "mul(sqrt(a), sqrt(b))", {"flags": "fast"}),
    ("mul(mul(a, b), c)", "div(mul(a, b), div(1, c))", {"flags": "reassoc"}),
    ("mul(mul(a, b), div(1, c))", "mul(a, div(b, c))", {"flags": "arcp"}),
    ("div(mul(a, 7), 3)", "mul(a, 2.3333337)", {"flags": "reassoc"}),
    ("sqrt(a)", "sqrt(a)", {"target_flags": "afn"}),
    ("sub(a, add(b, c))", "neg(sub(add(b, c), a))", {"flags": "reassoc"}),
    ("mul(mul(a, 2), 3)", "mul(mul(a, 2.0 ** 100), 6 * 2.0 ** -100)", {"flags": "reassoc"}),
    ("add(add(a, b), c)", "add(a, add(b, c))", {"flags": "reassoc", "target_flags": "reassoc nnan"}),
    ("add(add(a, b), c)", "add(add(a, add(b, c)), mul(mul(c, c), 0))", {"flags": "fast"}),
    ("sub(a, add(b, c))", "mul(sub(add(b, c), a), -1)", {"flags": "reassoc"}),
    ("add(mul(add(a, b, 'reassoc'), 1), c, 'reassoc')", "add(add(a, b), c)", {"target_flags": "reassoc"}),
    ("add(add(a, b), c, 'reassoc')", "add(add(a, b), c)", {"target_flags": "reassoc", "flags": "contract"}),
]


@pytest.mark.parametrize(("source", "target", "options"), EXACT)
def test_exact(source, target, options):
    assert judge(claim(source, target, **options), QUICK).kind == "exact"


@pytest.mark.parametrize(("source", "target", "options", "licences"), ALLOWED)
def test_allowed_names_its_licences_and_shows_a_difference(source, target, options, licences):
    verdict = judge(claim(source, target, **options), QUICK)
    assert (verdict.kind, " ".join(verdict.licences)) == ("allowed", licences)
    assert verdict.witness.source != verdict.witness.target
    assert bool(verdict.bound) == (licences.startswith(("contract", "fmuladd")) and "reassoc" not in licences)


@pytest.mark.parametrize(("source", "target", "options"), WRONG)
def test_wrong_comes_with_an_input_that_replays(source, target, options):
    question = claim(source, target, **options)
    verdict = judge(question, QUICK)
    assert verdict.kind == "wrong"
    witness = verdict.witness
    assert witness.source == evaluate(question.source, witness.inputs, witness.environment)
    assert witness.target not in permitted(question.source, witness.inputs, witness.environment)
    if options.get("target_flags") != "reassoc":
        assert witness.target in permitted(question.target, witness.inputs, witness.environment)


@pytest.mark.parametrize(("source", "target", "options"), WRONG + UNLICENSED)
def test_no_proof_of_a_false_claim_even_without_samples_to_catch_it(source, target, options):
    assert judge(claim(source, target, **options), Effort(witnesses=False, brute_force=False)).kind == "unknown"


@pytest.mark.parametrize(("source", "target", "options"), UNLICENSED[:-2])
def test_reassoc_is_never_wrong_where_the_reals_agree(source, target, options):
    verdict = judge(claim(source, target, **options), QUICK)
    assert verdict.kind == "unknown"
    assert "samples" in verdict.reason


def test_the_solver_confirms_the_normal_form_when_asked(tmp_path):
    question = claim(SUM, FMA, flags="contract", target_flags="contract", mode=FTZ)
    assert judge(question).method == "normal-form"
    assert judge(question, Effort(solver=True, emit_smt2=tmp_path)).method == "normal-form+z3-abstraction"
    assert any(":status unsat" in path.read_text() for path in tmp_path.glob("*.smt2"))


def test_a_fault_under_only_some_tininess_models_is_unknown():
    # Rounded into the format, the one product at issue reaches the smallest normal; tested earlier, it is flushed.
    options = {"assume": "oeq(a, 1 - 2.0 ** -24), oeq(b, 2.0 ** -126)"}
    pair = "mad(a, b, 0)", "b"
    assert judge(claim(*pair, **options), Effort(timeout=10)).kind == "unknown"
    assert judge(claim(*pair, **options, tininess=RECORDED_TININESS)).kind == "wrong"


def test_the_sides_may_run_in_different_modes():
    assert judge(claim(SUM, SUM, target_environment=Environment(FLUSH)), QUICK).kind == "wrong"


def test_directed_rounding_is_not_judged():
    same = terms("neg(mul(a, b))"), terms("mul(neg(a), b)")
    assert judge(Claim(*same, Environment(rounding=Rounding.UP))).kind == "unknown"


def test_a_deep_graph_is_proved_and_pickled_without_recursion():
    question = pickle.loads(pickle.dumps(Claim(dot_product(1500, False), dot_product(1500, True))))
    assert judge(question, Effort(witnesses=False)).kind == "allowed"


def test_one_mistake_in_a_large_graph_is_found():
    assert judge(Claim(dot_product(100, False), dot_product(100, True, mistake=50)), QUICK).kind == "wrong"


def test_a_large_graph_with_one_step_that_needs_the_solver():
    (ours,), (theirs,) = dot_product(100, False), dot_product(100, True)
    x, y = variable("x", FLOAT), variable("y", FLOAT)
    ours = apply("fadd", apply("fma", x, *terms("k(0)"), ours, flags=frozenset({"nnan", "ninf", "nsz"})), y,
                 flags=frozenset({"nsz"}))
    verdict = judge(Claim((ours,), (apply("fadd", theirs, y),)), QUICK)
    assert (verdict.kind, verdict.method) == ("allowed", "normal-form+z3-abstraction")


def test_the_faulty_lane_is_named():
    verdict = judge(claim(f"mul(d, e), {SUM}", f"mul(e, d), {FMA}"), QUICK)
    assert (verdict.kind, verdict.witness.output) == ("wrong", 1)


def test_context_shows_a_second_reader_of_a_contract_result():
    twice = claim("mul(add(a, 1), b)", "fma(a, b, b)", flags="reassoc contract", target_flags="contract")
    assert judge(in_context(twice, {"a"}, True), QUICK).proved
    leak = claim("fma(a, 1, -0.0)", "a")
    assert judge(leak, QUICK).proved
    assert not judge(in_context(leak, {"a"}, True), QUICK).proved


@pytest.mark.parametrize(("assumptions", "expected"), [
    ("olt(a, 1), oge(a, 0.5)", True), ("olt(a, 1), oge(a, 2)", False), ("olt(mul(a, a), 0),", False)])
def test_preconditions_that_can_and_cannot_hold(assumptions, expected):
    assert satisfiable(terms(assumptions), Environment(IEEE)) is expected


@pytest.mark.parametrize(("ulps", "kind"), [(0, "wrong"), (1, "allowed")])
def test_a_bound_in_ulps(ulps, kind):
    assert judge(claim("div(a, 3)", "mul(a, 1 / 3)", fmt=HALF, ulps=ulps)).kind == kind


@pytest.mark.parametrize(("low", "kind"), [(1, "allowed"), (-2, "wrong")])
def test_a_bound_in_ulps_over_a_range_holds_only_without_cancellation(low, kind):
    ranges = f"within(a, 1, 2), within(b, 1, 2), within(c, {low}, 2)"
    assert judge(claim(SUM, FMA, fmt=DOUBLE, ulps=3, assume=ranges), QUICK).kind == kind


def test_choices_of_a_shared_result_are_not_made_twice():
    once = "add(neg(f := fmuladd(a, b, c, 'contract'), 'nsz'), f, 'contract nsz')"
    twice = "add(neg(fmuladd(a, b, c, 'contract')), fmuladd(a, b, c, 'contract'), 'contract nsz')"
    assert not judge(claim(once, twice), Effort(witnesses=False, brute_force=False)).proved


@pytest.mark.parametrize(("source", "target", "mode"), [
    ("(p := mul(a, b, 'contract')), abs(p)", "(p := mul(a, b, 'contract')), abs(mul(p, 1))", FTZ),
    ("sub(t := add(add(a, b, 'reassoc'), c, 'reassoc'), t)",
     "sub(add(add(a, b, 'reassoc'), c, 'reassoc'), add(add(a, b, 'reassoc'), c, 'reassoc'))", "ieee"),
    ("k(1)", "copysign(1, mul(abs(a), abs(b)))", "ieee"),
    ("copysign(1, neg(a))", "copysign(1, sub(-0.0, a))", "ieee"),
    ("bitcast(a, to=i32)", "bitcast(trunc(ext(a, to=f64), to=f32), to=i32)", "ieee"),
])
def test_what_no_single_output_or_specified_bit_shows_is_still_not_proved(source, target, mode):
    assert not judge(claim(source, target, mode=mode), Effort(timeout=3)).proved


def test_bits_of_the_same_computed_value_are_the_same():
    assert judge(claim("bitcast(add(a, b), to=i32)", "bitcast(add(b, a), to=i32)"), QUICK).kind == "exact"
    assert judge(claim("add(a, b)", "bitcast(bitcast(add(a, b), to=i32), to=f32)"), QUICK).kind == "exact"


def test_nested_selects_with_poison_take_no_exponential_time():
    def nested(flags):
        value, b, k = variable("a", FLOAT), variable("b", FLOAT), variable("k", BOOL)
        for _ in range(40):
            value = apply("select", k, apply("fadd", value, b, flags=flags), apply("fmul", value, b, flags=flags))
        return (value,)

    assert judge(Claim(nested(POISONING), nested(frozenset({"nnan"}))), QUICK).kind == "exact"


def test_the_timeout_holds_for_the_normal_form_too():
    verdict = judge(Claim(dot_product(300, False), dot_product(300, True)), Effort(timeout=0))
    assert (verdict.kind, verdict.reason[-11:]) == ("unknown", "out of time")


def test_a_graph_too_large_for_the_time_is_not_begun():
    verdict = judge(Claim(dot_product(2000, False), dot_product(2000, True)), Effort(timeout=0.2))
    assert (verdict.kind, "too many" in verdict.reason) == ("unknown", True)


def test_regrouping_a_target_leaves_the_halves_of_a_division_together():
    verdict = judge(claim("mul(div(a, b), c)", "mul(div(a, b), c)", flags="arcp", target_flags="arcp reassoc"), QUICK)
    assert not verdict.proved


def test_the_trace_has_every_value_and_both_errors():
    question = claim(SUM, FMA)
    found = trace(question, judge(question).witness)
    assert [step.op for step in found.source + found.target] == ["fmul", "fadd", "fma"]
    assert found.target_ulps <= 0.5 <= found.source_ulps


@pytest.mark.parametrize(("source", "target", "options", "remedy"), [
    (SUM, FMA, {}, "put `contract` on the source's operations"),
    (SUM, "mad(a, b, c)", {}, "use the denormal mode `preserve-sign`"),
    (SUM, SUM, {"target_flags": "ninf"}, "drop `ninf` from the target"),
])
def test_remedies(source, target, options, remedy):
    assert remedy in remedies(claim(source, target, **options))


@pytest.mark.parametrize(("source", "target", "flags", "target_flags", "leans_on_practice"), [
    ("add(add(a, b), c)", "add(a, add(b, c))", "reassoc ninf", "ninf", True),
    ("add(add(a, b), c)", "add(a, add(b, c))", "reassoc ninf", "", False),
    ("div(a, b)", "mul(a, div(1, b))", "arcp ninf", "ninf", True),
    ("div(a, b)", "mul(a, div(1, b))", "arcp ninf", "", False),
    ("div(a, 3)", "mul(a, 1 / 3)", "arcp ninf", "ninf", False),
])
def test_a_verdict_says_when_new_operations_keep_ninf(source, target, flags, target_flags, leans_on_practice):
    verdict = judge(claim(source, target, flags=flags, target_flags=target_flags), QUICK)
    assert (verdict.kind, "LLVM's practice" in verdict.proviso) == ("allowed", leans_on_practice)
