import pytest

from fmacontract.frontends.llvm.reader import parse_module, read_module
from fmacontract.ir.terms import TermBuilder
from semantics.environment import Environment
from semantics.evaluation import evaluate
from semantics.terms import inputs_of, ordered
from tests.frontends.llvm.printing import print_function


def lanes(text, **options):
    return TermBuilder(**options).lanes(parse_module(text).function().result)


def test_lanes_move_without_leaving_terms():
    roots = lanes("""%i = insertelement <2 x half> %v, half %s, i32 1
                     %r = shufflevector <2 x half> %i, <2 x half> %w, <4 x i32> <i32 1, i32 0, i32 3, i32 poison>""")
    assert [root.detail for root in roots[:3]] == ["s", "v[0]", "w[1]"]
    assert evaluate(roots[3:], {}, Environment()) == (None,)


def test_opaque_results_and_chosen_values_are_inputs():
    text = "%x = load float, ptr %q\n%p = fmul float %x, %a\n%r = fadd float %p, %p"
    assert list(inputs_of(lanes(text))) == ["x", "a"]
    assert list(inputs_of(lanes(text, is_free=lambda value: value.name == "p"))) == ["p"]


def test_each_undef_and_each_name_is_an_input_of_its_own():
    assert len(inputs_of(lanes("%r = fsub float undef, undef"))) == 2
    assert len(inputs_of(lanes('%x = extractelement <2 x float> %v, i32 0\n%r = fsub float %x, %"v[0]"'))) == 2


def test_extra_flags_reach_only_floating_point_operations():
    roots = lanes(
        "%k = add i32 %n, 1\n%x = sitofp i32 %k to float\n%r = fadd nsz float %x, %x", extra_flags=frozenset({"nnan"})
    )
    assert {t.op: t.flags for t in ordered(roots) if t.args} == {
        "add": set(),
        "sitofp": {"nnan"},
        "fadd": {"nnan", "nsz"},
    }


@pytest.mark.parametrize(("layout", "word", "halves"), [("e", 0x40003C00, (0, 0x3F80)), ("E", 0x3C004000, (0x3F80, 0))])
def test_bitcasts_between_shapes_follow_the_byte_order(layout, word, halves):
    header = f'target datalayout = "{layout}"\n'
    assert evaluate(lanes(header + "%r = bitcast <2 x half> <half 1.0, half 2.0> to i32"), {}, Environment()) == (word,)
    assert evaluate(lanes(header + "%r = bitcast float 1.0 to <2 x i16>"), {}, Environment()) == halves


def test_a_deep_chain_overflows_no_stack():
    text = "".join(f"%s{i + 1} = fadd float %s{i}, %a\n" for i in range(5000))
    assert len(ordered(lanes(text))) == 5002


def test_terms_print_as_a_function_that_reads_back():
    roots = lanes("""%1 = fmul contract <2 x float> %0, <float 0.5, float -0.0>
                     %c = fcmp ole <2 x float> %1, %b
                     %m = call <2 x float> @llvm.fabs.v2f32(<2 x float> %b)
                     %r = select nsz <2 x i1> %c, <2 x float> %1, <2 x float> %m""")
    again = TermBuilder().lanes(read_module(print_function("a name", roots)).function("a name").result)
    assert [(t.op, t.flags, t.detail) for t in ordered(again)] == [(t.op, t.flags, t.detail) for t in ordered(roots)]
