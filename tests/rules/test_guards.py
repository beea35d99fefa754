import pytest

from fmacontract.rules.instances import claim_of, decide
from fmacontract.rules.model import Setting
from fmacontract.rules.reader import load
from semantics.environment import DYNAMIC, FLUSH, IEEE, DenormalMode, Environment
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF
from semantics.literals import parse_number


def rule_with(guard, rewrite="p = fmul x, K\n p => x"):
    return load(f"rule r\n requires {guard}\n {rewrite}\n")[0]


@pytest.mark.parametrize(("guard", "true", "false"), [
    ("finite(K)", "3e38", "inf"), ("finite(K)", "0", "nan"), ("infinite(K)", "-inf", "nan"),
    ("is_nan(K)", "nan", "inf"), ("zero(K)", "-0", "1e-45"), ("negative_zero(K)", "-0", "0"),
    ("normal(K)", "-0x1p-126", "0x1p-127"), ("subnormal(K)", "1e-45", "0"), ("power_of_two(K)", "-0.25", "3"),
    ("range(K, -1, 2)", "2", "nan"), ("(fabs K) < min_normal", "-1e-40", "-1"), ("K != 1.0", "nan", "1"),
    ("no_overflow((fmul K, K))", "inf", "1e30"), ("no_underflow(fmul K, K)", "0", "1e-30"),
    ("range(fabs K, 1, fadd 1, 1)", "-2", "3"), ("fabs K < 1", "-0.5", "-1"),
    ("not zero(K) or ieee", "1", "0"),
])
def test_guards_on_values_see_through_flushing(guard, true, false):
    (parsed,), setting = rule_with(guard).requires, Setting(FLOAT, None, Environment(FLUSH))
    assert [decide(parsed, setting, {"K": parse_number(FLOAT, text)}) for text in (true, false)] == [True, False]
    assert decide(parsed, setting, {}) is None


@pytest.mark.parametrize(("guard", "modes"), [
    ("flushes", ["preserve-sign"]), ("ieee", ["ieee"]), ("mode(ieee, preserve-sign)", ["ieee", "preserve-sign"]),
    ("not flushes", ["ieee", "preserve-sign,ieee", "dynamic,ieee"]),
    ("input_mode(ieee)", ["ieee", "preserve-sign,ieee", "dynamic,ieee"]),
    ("output_mode(x, preserve-sign)", ["preserve-sign", "preserve-sign,ieee"]),
])
def test_a_guard_on_modes_must_hold_in_every_case(guard, modes):
    tried = [IEEE, FLUSH, DenormalMode.parse("preserve-sign,ieee"), DenormalMode.parse("dynamic,ieee"), DYNAMIC]
    rule = rule_with(guard)
    assert [str(mode) for mode in tried if claim_of(rule, Setting(FLOAT, None, Environment(mode)))] == modes


def test_products_fit_needs_range_as_well_as_precision():
    rule = rule_with("products_fit", "fpext x => fpext x")
    pairs = [(FLOAT, HALF), (FLOAT, BFLOAT), (DOUBLE, FLOAT)]
    assert [bool(claim_of(rule, Setting(*pair, Environment()))) for pair in pairs] == [True, False, True]
