"""Poison and undefined behaviour outside the arithmetic, which must neither hide a fault nor make one up."""

import pytest

from fmacontract import check

REST = """declare void @exit(i32) noreturn
declare void @use(float noundef)
declare float @llvm.fabs.f32(float)
"""
SHIELD = "%n = add nsw i32 %i, 1\n%x = icmp sgt i32 %n, 0\n%r = {}\n%f = uitofp i1 %r to float\nret float %f"
SELECT, AND = "select i1 %k, i1 %x, i1 false", "and i1 %k, %x"
IS_NAN = "%u = fcmp uno float %v, %v\n%f = uitofp i1 %u to float\nret float %f"
ORDERED = "%o = fcmp ord float %a, %a\n%r = select i1 %o, float %b, float 0.0\nret float %r"


def verdict(source, target, promise=""):
    text = "".join(f"define float @{name}(float {promise} %a, float %b, i1 %k, i32 %i, ptr %p) {{\n{body}\n}}\n"
                   for name, body in (("src", source), ("tgt", target)))
    (result,) = check(text + REST, timeout=5)
    return result.verdict


def test_a_select_shields_from_poison_and_an_and_does_not():
    assert verdict(SHIELD.format(SELECT), SHIELD.format(SELECT)) == "exact"
    assert verdict(SHIELD.format(AND), SHIELD.format(SELECT)) == "exact"
    assert verdict(SHIELD.format(SELECT), SHIELD.format(AND)) == "wrong"


def test_nofpclass_is_an_assumption_only_with_noundef():
    assert verdict("ret float %b", ORDERED, "noundef nofpclass(nan)") == "exact"
    assert verdict("ret float %b", ORDERED, "nofpclass(nan)") == "wrong"
    assert verdict(ORDERED, "ret float %b", "nofpclass(nan)") == "exact"


def test_an_undef_of_another_type_is_another_value():
    assert (
        verdict("%r = fpext half undef to float\nret float %r", "%r = fadd float undef, -0.0\nret float %r")
        == "unknown"
    )


@pytest.mark.parametrize("before", ["call void @exit(i32 0)", "store float 0.0, ptr null",
                                    "%z = fdiv nnan float 0.0, 0.0\ncall void @use(float %z)"])
def test_a_difference_after_which_nothing_is_defined_is_not_wrong(before):
    assert verdict("ret float %a", "ret float %b") == "wrong"
    assert verdict(f"{before}\nret float %a", f"{before}\nret float %b") in ("exact", "allowed")


def test_a_promise_on_the_sources_arithmetic_may_make_it_poison():
    source = "%v = call nofpclass(nan) float @llvm.fabs.f32(float %a)\n" + IS_NAN
    assert verdict(source, "ret float 0.0") == "exact"


def test_a_store_that_an_aggregate_overwrites_is_not_seen():
    body = ("%q = getelementptr i8, ptr %p, i64 4\nstore float {}, ptr %q\n"
            "store {{float, float}} zeroinitializer, ptr %p\nret float 0.0")
    assert verdict(body.format("%a"), body.format("%b")) == "exact"


def test_poison_does_not_stand_for_undef_or_for_a_parameter_that_the_source_ignores():
    body = "%x = frem nnan float %a, %a\nret float {}"
    assert verdict(body.format("undef"), body.format("%x")) == "unknown"
    assert verdict(body.format("undef"), body.format("%a"), "noundef") == "exact"
    assert verdict("ret float %b", ORDERED.replace("0.0", "%b"), "nofpclass(nan)") == "wrong"


def test_a_remainder_may_contract_too():
    body = "%m = fmul {} float %a, %b\n%r = call contract float @llvm.amdgcn.rcp.f32(float %m)\nret float %r"
    assert verdict(body.format("contract"), body.format("")) == "exact"
    assert verdict(body.format(""), body.format("contract")) in ("wrong", "unknown")
