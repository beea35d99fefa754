"""Every shipped rule fires on IR made from its own source, on some real CPU, and its output is proved as a whole."""

import pytest

from fmacontract import check, optimize
from fmacontract.combine.preferences import SCENE_WORDS, VALUE_WORDS
from fmacontract.rules.builtin import builtin_rules
from fmacontract.rules.instances import terms_of
from fmacontract.rules.model import CONSTANT, Setting, nodes_under
from fmacontract.rules.preferences import PREFERENCES
from semantics.environment import Environment
from semantics.formats import FLOAT, HALF
from semantics.literals import parse_number
from semantics.terms import apply, constant, transform, variable
from tests.frontends.llvm.printing import print_function

RULES = [rule for rule in builtin_rules() if not rule.expect_refuted]
FLUSH32 = {"denormal_fp_math_f32": "preserve-sign"}
CONSTANTS = {"K": "4.0", "K1": "3.0", "K2": "5.0"}


def example(rule):
    """The rule's source as a function, with what its preferences ask for besides."""
    words = {test.name for guard in rule.prefer for test in guard.tests}
    symbolic = {node.name for node in nodes_under([rule.source]) if node.op == CONSTANT}
    sinks = rule.family == "chain-sink"
    regrouping = frozenset({"reassoc"} if rule.fused == "mad" else {"reassoc", "contract"})

    def filled(term, args):
        if term.op != "input":
            return term.rebuilt(args, regrouping if sinks else None)
        if term.detail in symbolic:
            return constant(term.type, parse_number(term.type, CONSTANTS[term.detail]))
        if "converted" in words and term.detail == "x":
            return apply("fpext", variable("x", HALF), to=FLOAT)
        if sinks and term.detail == "rest":
            product = apply("fmul", variable("u", FLOAT), variable("v", FLOAT), flags=regrouping)
            return apply(rule.fused, variable("s", FLOAT), variable("t", FLOAT), product, flags=regrouping)
        return term

    return print_function("f", transform(terms_of([rule.source], Setting(FLOAT, HALF, Environment())), filled))


def settings(rule):
    """A CPU and a mode in which the rule is the first that applies."""
    if rule.name == "fmuladd-split":
        return {"mcpu": "verde"}
    uses_mad = any(node.op == "mad" for node in rule.nodes)
    flushes = uses_mad or rule.family.startswith("mix-")
    return {"mcpu": "gfx900" if uses_mad else "gfx1100", **(FLUSH32 if flushes else {})}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_every_rule_fires_and_the_output_is_proved(rule):
    text, options = example(rule), settings(rule)
    optimized = optimize(text, policy="llvm" if rule.name == "negate-fma" else "fewest", **options)
    assert rule.name in [rewrite.rule for rewrite in optimized]
    (judgement,) = check(text, optimized.text, **options)
    assert judgement.verdict in ("exact", "allowed"), judgement.describe()


def test_every_preference_is_evaluated_and_used():
    used = {test.name for rule in RULES for guard in rule.prefer for test in guard.tests}
    assert used == PREFERENCES.keys() == SCENE_WORDS.keys() | VALUE_WORDS.keys()


@pytest.mark.parametrize("rule", [rule for rule in builtin_rules() if rule.expect_refuted], ids=lambda rule: rule.name)
def test_llvms_unsound_forms_are_never_applied(rule):
    text, options = example(rule), {"mcpu": "gfx900", **FLUSH32}
    optimized = optimize(text, **options)
    assert rule.name not in [rewrite.rule for rewrite in optimized]
    assert check(text, optimized.text, **options)[0].verdict in ("exact", "allowed")
