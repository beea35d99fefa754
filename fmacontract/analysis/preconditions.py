"""What the code rules out before it reaches a site: earlier branches, `assert`, `__builtin_assume` and `--assume`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

from fmacontract.analysis.consequences import is_errno_check
from fmacontract.analysis.flow import Flow
from fmacontract.analysis.neighbours import users_of
from fmacontract.ir.model import Block
from fmacontract.support.errors import InputError
from semantics.formats import BOOL, DOUBLE, Format
from semantics.literals import parse_number
from semantics.terms import Term, comparison, constant

MAX_DOMINATORS = 48
_RELATIONS = {"<=": "ole", ">=": "oge", "==": "oeq", "!=": "une", "<": "olt", ">": "ogt"}
_NAME = re.compile(r"%[\w.]+|[A-Za-z_][\w.]*")


class Precondition(NamedTuple):
    test: Term
    holds: bool


class Premise(NamedTuple):
    """A comparison that the user vouches for. Each side is a variable's name or a number."""

    left: str
    predicate: str
    right: str

    @property
    def names(self) -> list[str]:
        return [side.removeprefix("%") for side in (self.left, self.right) if _NAME.fullmatch(side)]


def read_premises(text: str) -> list[Premise]:
    """`mass>=0`, `0 <= t <= 1`, or several of those joined by `&&` or commas."""
    premises = []
    for clause in re.split("&&|,", text):
        words = [word.strip() for word in re.split(f"({'|'.join(_RELATIONS)})", clause)]
        found = [Premise(words[i], _RELATIONS[words[i + 1]], words[i + 2]) for i in range(0, len(words) - 2, 2)]
        if not found or not all(premise.names for premise in found) or not all(map(_is_operand, words[::2])):
            raise InputError(f"--assume: cannot read '{clause.strip()}': compare a variable with a number or another "
                             "variable, as in 'mass >= 0' or '0 < t <= 1'")
        premises += found
    return premises


def _is_operand(word: str) -> bool:
    try:
        return bool(_NAME.fullmatch(word)) or parse_number(DOUBLE, word) >= 0
    except ValueError:
        return False


def on_variables(premises: Sequence[Premise], named: Mapping[str, Sequence[Term]]) -> list[Precondition]:
    """The premises, on each of the floats that have their names."""
    found = []
    for premise in premises:
        for terms in islice(product(*(named.get(name, ()) for name in premise.names)), 256):
            fmt, variables = terms[0].format, iter(terms)
            left, right = (next(variables) if _NAME.fullmatch(side) else constant(fmt, parse_number(fmt, side))
                           for side in (premise.left, premise.right))
            if left.type == right.type:
                found.append(Precondition(comparison("fcmp", premise.predicate, left, right), True))
    return found


def on_reaching(flow: Flow, block: Block) -> list[Precondition]:
    """What holds of floats whenever the block runs, nearest first."""
    found: list[Precondition] = []
    for dominator in islice(flow.control.dominators(block), MAX_DOMINATORS):
        for test in flow.assumed.get(dominator, ()):
            found += _conjuncts(flow, test, True)
        entry = flow.control.entry_condition(dominator)
        if entry and flow.follows(entry[0]):
            found += _conjuncts(flow, flow.lanes(entry[0])[0], entry[1])
    return found


def on_being_chosen(flow: Flow, term: Term) -> list[Precondition]:
    """A compiler may compute both arms of `k > 0 ? 1/k : 0`, and an arm matters only when it is chosen."""
    users = users_of(flow, term)
    if len(users) != 1 or users[0].op != "select" or users[0].args[0] is term or term in flow.escapes:
        return []
    return list(_conjuncts(flow, users[0].args[0], users[0].args[1] is term))


def _conjuncts(flow: Flow, test: Term, holds: bool) -> Iterator[Precondition]:
    pending = [Precondition(test, holds)]
    for precondition in pending:
        parts = _implied(precondition) if len(pending) < 32 else []
        pending += parts
        if not parts and precondition.test in flow.origin and not is_errno_check(flow, precondition.test):
            yield precondition


def _implied(precondition: Precondition) -> list[Precondition]:
    """The separate things that a compound test says."""
    test, holds = precondition
    if test.type != BOOL or not test.args or isinstance(test.args[0].type, Format):
        return []
    if test.op == ("and" if holds else "or"):
        return [Precondition(arg, holds) for arg in test.args]
    if test.op == "xor" and test.args[1].op == "constant":
        return [Precondition(test.args[0], holds != bool(test.args[1].detail))]
    if test.op == "select":
        for position in (1, 2):
            arm = test.args[position]
            if arm.op == "constant" and bool(arm.detail) != holds:
                return [Precondition(test.args[0], position == 2), Precondition(test.args[3 - position], holds)]
    return []
