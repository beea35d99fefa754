import random

import pytest

import fmacontract
from fmacontract.frontends.fpcore.reader import read_fpcore
from semantics.environment import Environment, Rounding
from semantics.evaluation import evaluate
from semantics.exact import decode
from semantics.formats import FLOAT, Format
from semantics.literals import parse_number
from tests.harness import EXAMPLES, invoke

EXAMPLE = (EXAMPLES / "accuracy.fpcore").read_text()


def core(text):
    only, = read_fpcore(text, "t")
    return only


@pytest.mark.parametrize(("body", "expected"), [
    ("(+ x 1/2 0x1p1 -.5e1)", 0.5), ("(- x)", -3), ("(let ([x 1] [y x]) (- y x))", 2),
    ("(let* ([x 1] [y x]) (- y x))", 0), ("(if (and (< 1 x 4) (not (== x 2))) (fma x x 1) 0)", 10),
    ("(if (or FALSE (!= x 1 3)) 1 (pow x 2))", 9), ("(fmin (floor PI) (sqrt (/ x 12)))", 0.5),
    ("(+ 0X1P1 0XA)", 12), ("(+ (exp 0) (pow x 3))", 28), ("(while (< i 3) ([i 0 (+ i 1)] [s x (+ s i)]) s)", 6),
    ("(while* (< i 3) ([i 0 (+ i 1)] [s x (+ s i)]) s)", 9), ("(cast (! :precision binary64 (- (+ x 1e10) 1e10)))", 3),
])
def test_meaning(body, expected):
    root = core(f"(FPCore (x) :precision binary32 {body})").body
    assert float(decode(FLOAT, evaluate([root], {"x": parse_number(FLOAT, "3")}, Environment())[0])) == expected


def test_properties():
    subject = core('(FPCore (x y z) :name "a b" :precision (float 4 8) :round toZero\n'
                   ":pre (and (>= 2 x 1) (<= y 3) (< (- 1) y) (== z 5) (< x y)) (+ (* x y) z))")
    assert (subject.name, subject.inputs["x"]) == ("a b", Format(4, 4))
    assert subject.rounding is Rounding.TOWARD_ZERO
    assert subject.ranges == {"x": (1, 2), "y": (-1 + 2.0**-53, 3), "z": (5, 5)} and subject.precondition


def test_the_precondition_is_over_the_reals():
    assert core("(FPCore (x) :pre (< 0.1 x 0.3) x)").ranges == {"x": (0.1, 0.3)}
    assert core("(FPCore (x) :pre (<= 0.3 x 0.4) x)").ranges == {"x": (0.30000000000000004, 0.39999999999999997)}
    result, = fmacontract.error("(FPCore (x) :pre (< 0.1 x 1) (/ 1 (- x 0.1)))\n", samples=5)
    assert "division by zero" in result.as_written.faults[0]


def test_literals_round_as_the_program_does():
    down, up = (core(f"(FPCore () :round {mode} 0.1)").body.detail for mode in ("toZero", "toPositive"))
    assert up == down + 1


@pytest.mark.parametrize(("test", "why"), [("(< i x)", "no fixed count"), ("(< i 1)", "depends on rounding")])
def test_a_loop_needs_a_fixed_count(test, why):
    assert why in core(f"(FPCore (x) (while {test} ([i 0 (+ i 0.1)]) i))").obstacle


def test_a_saved_file_gives_the_same_report(tmp_path):
    path = tmp_path / "é cores.txt"
    path.write_bytes(b"\xef\xbb\xbf" + EXAMPLE.replace("\n", "\r\n").replace("  ", "\t").rstrip().encode())
    options = "--function=horner", "--samples=20"
    clean = invoke("error", "-", *options, stdin=EXAMPLE)
    assert clean.exit_code == 0 and "4 sites fused" in clean.stdout
    assert invoke("error", path, *options).stdout == clean.stdout


@pytest.mark.parametrize(("text", "message"), [
    ("(FPCore (x)\n  (+ x y))", "t:2:8: 'y' is not defined"), ("(FPCore (x) (+ x 1)", "t:1:1: this parenthesis"),
    ("(FPCore (x) (sqrt x x))", "takes 1 operand"), ("(FPCore (x) (if x 1 2))", "expected a truth value"),
    ("(FPCore (x x) x)", "named twice"), ("(FPCore (x) :pre x)", "one body"), ("(" * 1000, "limit of 200"),
    ('(FPCore (x) :name "a x)', "string is never closed"), ("(FPCore (x) 1e999999999)", "beyond the limit"),
], ids=range(9))
def test_errors_have_a_place(text, message):
    with pytest.raises(fmacontract.InputError, match=message):
        core(text)


def test_nesting_up_to_the_limit_is_read():
    assert core("(FPCore (x) " + "(+ 1 " * 198 + "x" + ")" * 199).body


def test_one_unsupported_core_leaves_the_others():
    report = fmacontract.error("(FPCore (x) (tgamma x))\n(FPCore (x) (* x 2))", (1, 2), samples=5)
    assert "'tgamma' on line 1" in report[0].reason and report[1].as_written.bound == 0 and report.status == 3


def test_mutated_text_is_read_or_refused():
    rng, refused = random.Random(0), 0
    pieces = ["", "(", ")", "()", '"', " let ", " if ", " < ", " - ", " TRUE ", " 1/0 ", " :round ", " (float 1 2) "]
    for _ in range(600):
        text = EXAMPLE
        for at in rng.choices(range(len(text)), k=rng.randint(1, 2)):
            text = text[:at] + rng.choice(pieces) + text[at + rng.randrange(4):]
        try:
            read_fpcore(text, "t")
        except fmacontract.InputError:
            refused += 1
    assert 0 < refused < 600
