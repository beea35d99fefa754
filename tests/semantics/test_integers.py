"""The integer operations and their poison, against LLVM running them."""

import re
from itertools import product

import pytest

from semantics.environment import Environment
from semantics.evaluation import evaluate
from semantics.formats import FLOAT, Integer
from semantics.integer_poison import undefined_condition, with_poison
from semantics.operations import OPERATIONS, STRUCTURES, Detail
from semantics.terms import Term, constant
from tests.harness import needs, run
from tests.semantics.samples import samples_of

WORD = Integer(16)
VALUES = (0, 1, 3, 16, 0x0180, 0x7FFF, 0x8000, 0xFFFF)
FIELDS = {fields[1]: name for name, fields in STRUCTURES.items()}


def constant_terms():
    for op, row in OPERATIONS.items():
        for sample in samples_of(op, FLOAT, word=WORD) if row.is_on_integers else ():
            type_ = Integer(8) if op == "trunc" else sample.type
            details = (0, 1) if row.detail is Detail.POISON_SWITCH else (sample.detail,)
            for values, detail in product(product(VALUES[::row.arity // 3 + 1], repeat=row.arity), details):
                yield Term(op, type_, tuple(constant(WORD, value) for value in values), detail=detail)


def in_llvm(term):
    row, typed = OPERATIONS[term.op], [f"{WORD} {arg.detail}" for arg in term.args]
    if row.instruction:
        rest = f" to {term.type}" if row.arity == 1 else f", {term.args[1].detail}"
        return f"%r = {row.instruction} {term.detail or ''} {typed[0]}{rest}"
    if term.op in FIELDS:
        pair = f"{{{WORD}, i1}}"
        return f"%p = call {pair} @{FIELDS[term.op]}({', '.join(typed)})\n%r = extractvalue {pair} %p, 1"
    switch = [] if term.detail is None else [f"i1 {term.detail}"]
    return f"%r = call {term.type} @{row.intrinsics[0]}({', '.join(typed + switch)})"


def value_of(term):
    undefined = undefined_condition(term)
    if undefined and evaluate([undefined], {}, Environment()) == (1,):
        return None
    return evaluate([with_poison(term)], {}, Environment())[0]


@needs("opt-22")
def test_every_operation_gives_what_llvm_folds_it_to():
    terms = list(constant_terms())
    module = "".join(f"define {term.type} @f{i}() {{\n{in_llvm(term)}\nret {term.type} %r\n}}\n"
                     for i, term in enumerate(terms))
    folded = run("opt-22", "-S", "-passes=instsimplify", stdin=module)
    for term, text in zip(terms, re.findall(r"ret i\d+ (\S+)", folded), strict=True):
        expected = None if text == "poison" else int({"true": 1, "false": 0}.get(text, text)) % 2 ** term.type.width
        assert value_of(term) == expected, in_llvm(term)


def signed(value):
    return value - 16 * (value >= 8)


@pytest.mark.parametrize(("op", "flag", "holds"), [
    ("add", "nuw", lambda a, b: a + b < 16), ("sub", "nsw", lambda a, b: -8 <= signed(a) - signed(b) < 8),
    ("mul", "nsw", lambda a, b: -8 <= signed(a) * signed(b) < 8), ("shl", "nuw", lambda a, b: b < 4 and a << b < 16),
    ("shl", "nsw", lambda a, b: b < 4 and -8 <= signed(a) << b < 8), ("or", "disjoint", lambda a, b: not a & b),
    ("ashr", "exact", lambda a, b: b < 4 and a % 2 ** b == 0),
    ("sdiv", "exact", lambda a, b: b and (a, b) != (8, 15) and signed(a) % signed(b) == 0),
])
def test_a_flag_makes_poison_exactly_where_its_promise_fails(op, flag, holds):
    for a, b in product(range(16), repeat=2):
        term = Term(op, Integer(4), (constant(Integer(4), a), constant(Integer(4), b)), frozenset({flag}))
        assert (value_of(term) is not None) == bool(holds(a, b)), (a, b)
