import random

import pytest

from fmacontract.rules import builtin
from fmacontract.rules.model import Promise, Role
from fmacontract.rules.reader import load
from fmacontract.support.errors import InputError
from semantics.flags import FAST
from tests.harness import ROOT

FIXTURE = ROOT / "tests/fixtures/v1.rules"


def one(*lines):
    (rule,) = load("\n".join(["rule r", *lines, ""]))
    return rule


def summary(rules):
    return [(r.name, r.line, str(r), r.claim, r.ulps, r.expect_refuted, list(map(str, r.requires + r.prefer)))
            for r in rules]


def test_one_rule_serves_fma_and_mad():
    fma, mad = load(FIXTURE)[:2]
    assert str(fma) == "p = fmul contract a, b; fadd contract p, c => fma a, b, c"
    assert str(mad) == "p = fmul a, b; fadd p, c => mad a, b, c"
    assert (fma.name, fma.claim, fma.requires, len(fma.prefer)) == ("variants/fma", Promise.CONTRACTION, (), 2)
    assert (mad.name, mad.claim, len(mad.requires), mad.prefer) == ("variants/mad", Promise.EXACT, 2, ())


def test_a_named_value_is_one_node_on_both_sides():
    rule = one("fsub (p = fmul fast a, b), p => fma a, b, (fneg p)")
    product = rule.source.args[0]
    assert rule.source.args[1] is product is rule.target.args[2].args[0]
    assert product.flags == FAST


def test_conversions_give_each_value_its_type():
    rule = one("fadd (fpext (fmul a, 2.0)), c => fma (fpext a), 2.0, c")
    roles = {node.name: node.role for node in rule.nodes}
    assert rule.converts
    assert (roles["a"], roles["c"]) == (Role.NARROW, Role.WIDE)
    assert [node.role for node in rule.nodes if node.detail == "2.0"] == [Role.NARROW, Role.WIDE]


def test_operations_on_constants_fold():
    rule = one("fmul (fmul x, K1), K2 => fmul x, (fmul K1, (fneg K2))")
    assert [arg.is_constant for arg in rule.target.args] == [False, True]


def test_operand_orders_are_generated():
    assert [str(pattern) for pattern in one("fadd (fmul a, b), c => c").patterns] == [
        "fadd (fmul a, b), c", "fadd (fmul b, a), c", "fadd c, (fmul a, b)", "fadd c, (fmul b, a)"]
    assert len(one("fsub (fmul a, a), c => c").patterns) == 1


@pytest.mark.parametrize(("text", "place", "cause"), [
    ("rule r\n  fadd a, b => fadd a, c", (2, 24), "'c' does not appear in the source"),
    ("rule r\n  fadd contact a, b => a", (2, 8), "did you mean 'contract'"),
    ("rule r\n  fad a, b => a", (2, 3), "did you mean 'fadd'"),
    ("rule r\n  fma a, b => a", (2, 3), "takes 3 operands, not 2"),
    ("rule r\n  fadd fmul a, b, c => a", (2, 8), "unknown flag 'fmul'"),
    ("rule r\n  fadd (fpext a), a => a", (2, 3), "types do not agree"),
    ("rule r\n  fneg (fcmp olt a, b) => a", (2, 9), "needs a floating-point value"),
    ("rule r\n  fadd a, 1.2.3 => a", (2, 11), "not a number"),
    ("rule r\n  fadd (fneg a, b => a\nrule s", (2, 8), "never closed"),
    ("rule r\n  fadd a, b => @", (2, 16), "unexpected character '@'"),
    ("rule r\n  fadd a, b", (2, 12), "'=>'"),
    ("rule r\n  a => a", (2, 3), "must be an operation"),
    ("rule r\n  claim exact", (1, 6), "no line 'SOURCE => TARGET'"),
    ("rule r\n  claim 1.5 ulps\n  fneg a => a", (2, 9), "whole number"),
    ("rule r\n  claim exact\n  claim exact\n  fneg a => a", (3, 9), "already has a claim"),
    ("rule r\n  requires one_use(a)\n  fneg a => a", (2, 12), "put it after 'prefer'"),
    ("rule r\n  prefer flushes\n  fneg a => a", (2, 10), "put it after 'requires'"),
    ("rule r\n  requires finite(z)\n  fneg a => a", (2, 19), "'z' does not appear"),
    ("rule r\n  requires mode(type, flushy)\n  fneg a => a", (2, 23), "unknown word 'flushy'"),
    ("rule r\n  requires ieee(narrow)\n  fneg a => a", (2, 17), "two formats"),
    ("rule r\n  mad: requires flushes\n  fneg a => a", (2, 3), "written with 'fused'"),
    ("rule r\n  fneg contract? a => a", (2, 8), "no 'fused'"),
    ("rule r\n  p = fneg a\n  fneg a => a", (2, 7), "never used"),
    ("rule r\n  fneg a => a\nrule r\n  fneg a => a", (3, 6), "already defined"),
    ("version 3\nrule r\n  fneg a => a", (1, 9), "reads versions 1 to 2"),
    ("rule r\n  fneg " + "(fneg " * 70 + "a" + ")" * 70 + " => a", (2, 392), "limit of 64"),
    ("rule r\n" + "".join(f"p{i + 1} = fneg p{i}\n" for i in range(200)) + "p200 => p0", (129, 8), "limit of 128"),
    ("# nothing", (None, None), "has no rule"),
])
def test_errors_have_a_place_and_a_cause(text, place, cause):
    with pytest.raises(InputError, match=cause) as caught:
        load(text + "\n")
    assert (caught.value.line, caught.value.column) == place


def test_files_as_people_save_them(tmp_path):
    text = FIXTURE.read_text().rstrip().replace("  ", "\t").replace("\n", "\r\n")
    (tmp_path / "règles.rules").write_bytes(text.encode("utf-8-sig"))
    assert summary(load(tmp_path)) == summary(load(FIXTURE))


@pytest.mark.parametrize("fixture", [FIXTURE, FIXTURE.with_stem("v2")], ids=["v1", "v2"])
def test_mutated_files_load_or_are_refused(fixture):
    generator, words = random.Random(1), fixture.read_text().replace("(", " ( ").replace(")", " ) ").split(" ")
    loaded = 0
    for _ in range(60):
        mutated = list(words)
        for _ in range(generator.randint(1, 2)):
            mutated[generator.randrange(len(words))] = generator.choice(words)
        try:
            loaded += bool(summary(load(" ".join(mutated))))
        except InputError as error:
            assert error.line and error.column
    assert 0 < loaded < 60


def test_the_parsed_library_follows_its_text(tmp_path, monkeypatch):
    monkeypatch.setattr(builtin, "LIBRARY", tmp_path)
    monkeypatch.setattr(builtin, "_PARSED", tmp_path / "parsed")
    read = builtin.builtin_rules.__wrapped__
    for name in ("first", "other"):
        (tmp_path / "a.rules").write_text(f"rule {name}\n  fneg (fneg a) => a\n")
        assert [rule.name for rule in read() + read()] == [name, name]


def test_version_1_keeps_the_names_that_later_became_operations():
    assert str(one("requires true < add", "fadd add, (exp = fneg true) => exp")).endswith("fadd add, exp => fneg true")


def test_signatures_give_integers_their_types():
    (rule,) = load("version 2\nrule r\n ldexp (bitcast (n = or m, 1)), (sext e) => bitcast (zext (p = icmp eq e, 0))\n")
    roles = {node.name: node.role for node in rule.nodes}
    assert [roles[name] for name in "mnep"] == [Role.WIDE_BITS, Role.WIDE_BITS, Role.SHORT, Role.BOOL]


def test_a_printed_rule_reads_back():
    for rule in load(ROOT / "tests/fixtures/v2.rules"):
        (again,) = load("version 2\nrule r\n" + str(rule).replace("; ", "\n") + "\n")
        assert str(again) == str(rule)


@pytest.mark.parametrize(("text", "cause"), [
    ("is_power_of_two x => x", "needs a floating-point value"), ("ldexp x, (fneg y) => x", "not an integer"),
    ("add x, 1.5 => x", "not an integer"), ("add nsz x, y => x", "unknown flag 'nsz'"),
    ("xor nsw x, y => x", "takes no flag"), ("fneg rz x => x", "cannot also round"),
    ("is_fpclass x, 1024 => true", "mask of classes"), ("zext (zext x) => zext x", "one short and one long"),
    ("for a, b in (olt, ogt), oeq\n fcmp a x, y => fcmp b y, x", "one word for each"),
    ("requires width(x, 0)\n abs x => x", "widths of 1 to 128"), ("requires finite x\n fneg x => x", "in parentheses"),
    ("requires range(fmul x, x, 1)\n fneg x => x", "takes 3 arguments, not 2"),
    ("fneg (bitcast (fneg x)) => x", "bitcast goes between"),
])
def test_errors_in_version_2(text, cause):
    with pytest.raises(InputError, match=cause):
        load(f"version 2\nrule r\n {text}\n")


@pytest.mark.parametrize("text", ["exp x => x", "fadd rz x, y => x", "requires noundef(x)\n fneg x => x"])
def test_version_1_names_the_version_that_a_word_needs(text):
    with pytest.raises(InputError, match="needs the line 'version 2'"):
        one(text)
