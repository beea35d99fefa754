"""FPCore's expressions as terms."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations, pairwise

from fmacontract.frontends.fpcore.numbers import as_real_term, literal, rounded_bits
from fmacontract.frontends.fpcore.sexpressions import Sexpr
from fmacontract.report.text import counted
from semantics.environment import Environment, Rounding
from semantics.evaluation import evaluate
from semantics.exact import Undecidable, decode
from semantics.formats import BFLOAT, BOOL, DOUBLE, FLOAT, HALF, Format, Type
from semantics.operations import OPERATIONS
from semantics.reals import real_values
from semantics.terms import Term, apply, comparison, constant, inputs_of, ordered

MAX_COMPARED = 64
MAX_PASSES = 1000  # Of all the loops of one program together.
MAX_TEST_TERMS = 300

Scope = dict[str, Term]

_PRECISIONS = {"binary16": HALF, "bfloat16": BFLOAT, "binary32": FLOAT, "binary64": DOUBLE}
_CHAINED = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_FUNCTIONS = {name: op for op, row in OPERATIONS.items() for name in row.c
              if row.signature.admits([DOUBLE] * row.arity, DOUBLE)}
_COMPARISONS = {"<": "olt", "<=": "ole", ">": "ogt", ">=": "oge", "==": "oeq", "!=": "une"}


class Unmodelled(Exception):
    """Valid FPCore that we cannot measure."""

    def __init__(self, node: Sexpr, what: str, why: str = "has no error model") -> None:
        super().__init__(f"{what} on line {node.line} {why}")
        self.what = what


def precision(node: Sexpr) -> Format:
    if node.text in _PRECISIONS:
        return _PRECISIONS[node.text]
    sizes = [int(item.text) for item in node.items[1:] if item.text.isascii() and item.text.isdigit()
             and len(item.text) <= 4]
    if node.head != "float" or len(sizes) != 2 or len(node.items) != 3:
        raise Unmodelled(node, f"the precision {node.text or node.head}")
    try:
        return Format(sizes[0], sizes[1] - sizes[0])
    except ValueError as error:
        raise node.error(str(error)) from None


def annotated_format(node: Sexpr, outer: Format) -> Format:
    """That of `(! :key value ... body)`."""
    if len(node.items) % 2:
        raise node.error("expected `:key value` pairs and one body after `!`")
    properties = {key.text: value for key, value in zip(node.items[1:-1:2], node.items[2:-1:2], strict=True)}
    if ":round" in properties:
        raise Unmodelled(node, "a rounding mode for one expression")
    return precision(properties[":precision"]) if ":precision" in properties else outer


def real_term(node: Sexpr, scope: Scope, expected: Type = DOUBLE) -> Term:
    """An expression that is meant over the reals, so its literals are not rounded."""
    return ExpressionReader(DOUBLE, Rounding.NEAREST_EVEN, [], is_real=True).term(node, scope, expected)


@dataclass(frozen=True)
class ExpressionReader:
    format: Format
    rounding: Rounding
    passes: list[Sexpr]  # The loop of each pass so far.
    is_real: bool = False

    def term(self, node: Sexpr, scope: Scope, expected: Type | None = None) -> Term:
        term = scope.get(node.text) or (self._atom(node) if node.text else self._form(node, scope))
        term.label = term.label or f"({node.head} ...) on line {node.line}"
        if expected in (None, term.type):
            return term
        if not (isinstance(expected, Format) and isinstance(term.type, Format)):
            raise node.error(f"expected {'a truth value' if expected == BOOL else 'a number'} here")
        if not expected.holds(term.type):
            raise Unmodelled(node, "an operand wider than its operation")
        return apply("fpext", term, to=expected)

    def _atom(self, node: Sexpr) -> Term:
        if node.text in ("TRUE", "FALSE"):
            return constant(BOOL, int(node.text == "TRUE"))
        number = literal(node)
        if number is None:
            raise node.error(f"'{node.text}' is not defined")
        if self.is_real:
            return as_real_term(number)
        return constant(self.format, rounded_bits(number, self.format, self.rounding))

    def _form(self, node: Sexpr, scope: Scope) -> Term:
        head, items = node.head, node.items[1:]
        if not head:
            raise node.error("expected an operation after the parenthesis")
        if head in ("let", "let*"):
            _expect_operands(node, 2, 2)
            return self.term(items[1], self._bound(_bindings(items[0], 2), 1, scope, head == "let*"))
        if head in ("while", "while*"):
            return self._loop(node, scope)
        if head in ("!", "cast"):
            return self._in_other_format(node, scope)
        if head == "if":
            _expect_operands(node, 3, 3)
            condition, first = self.term(items[0], scope, BOOL), self.term(items[1], scope)
            return apply("select", condition, first, self.term(items[2], scope, first.type))
        if head in ("and", "or", "not"):
            _expect_operands(node, 1, 1 if head == "not" else math.inf)
            truths = [self.term(item, scope, BOOL) for item in items]
            return apply("xor", truths[0], constant(BOOL, 1)) if head == "not" else _chained(head, truths)
        if head == "pow" and len(items) == 2 and items[1].text == "2":
            base = self.term(items[0], scope, self.format)
            return apply("fmul", base, base)
        if head not in (*_CHAINED, *_FUNCTIONS, *_COMPARISONS):
            raise Unmodelled(node, f"'{head}'")
        return _arithmetic(node, [self.term(item, scope, self.format) for item in items])

    def _in_other_format(self, node: Sexpr, scope: Scope) -> Term:
        if node.head == "!":
            inner = self if self.is_real else replace(self, format=annotated_format(node, self.format))
            return inner.term(node.items[-1], scope)
        _expect_operands(node, 1, 1)
        value = self.term(node.items[1], scope)
        if not isinstance(value.type, Format) or value.type == self.format:
            return value
        return apply("fpext" if self.format.holds(value.type) else "fptrunc", value, to=self.format)

    def _bound(self, bindings: list[Sexpr], column: int, scope: Scope, in_turn: bool) -> Scope:
        inner = dict(scope)
        for binding in bindings:
            inner[binding.head] = self.term(binding.items[column], inner if in_turn else scope)
        return inner

    def _loop(self, node: Sexpr, scope: Scope) -> Term:
        _expect_operands(node, 3, 3)
        _, test, variables, result = node.items
        bindings, in_turn = _bindings(variables, 3), node.head == "while*"
        scope = self._bound(bindings, 1, scope, in_turn)
        while self._holds(node, self.term(test, scope, BOOL)):
            self.passes.append(node)
            if len(self.passes) > MAX_PASSES:
                raise Unmodelled(node, "the loop", f"runs more often than the limit of {MAX_PASSES}")
            scope = self._bound(bindings, 2, scope, in_turn)
            scope |= {binding.head: self._folded(scope[binding.head]) for binding in bindings}
        return self.term(result, scope)

    def _holds(self, loop: Sexpr, test: Term) -> bool:
        if len(ordered([test])) > MAX_TEST_TERMS or inputs_of([test]):
            raise Unmodelled(loop, "the loop", "has no fixed count")
        (computed,) = evaluate([test], {}, Environment(rounding=self.rounding))
        try:
            agrees = real_values([test], {})[test] == computed
        except Undecidable:
            agrees = False
        if not agrees:
            raise Unmodelled(loop, "the loop", "has a count that depends on rounding")
        return bool(computed)

    def _folded(self, term: Term) -> Term:
        """A counter's exact step as a constant, so that each test stays small."""
        if term.op not in ("fadd", "fsub", "fmul") or any(arg.op != "constant" for arg in term.args):
            return term
        (bits,) = evaluate([term], {}, Environment(rounding=self.rounding))
        assert bits is not None
        computed = decode(term.format, bits)
        is_exact = computed.denominator and computed.fraction() == real_values([term], {})[term].fraction()
        return constant(term.type, bits) if is_exact else term


def _bindings(node: Sexpr, length: int) -> list[Sexpr]:
    for binding in [node] if node.text else node.items:
        if len(binding.items) != length or not binding.head:
            raise binding.error(f"expected a binding such as [name {'value' if length == 2 else 'first next'}]")
    return node.items


def _arithmetic(node: Sexpr, args: list[Term]) -> Term:
    head = node.head
    if head in _FUNCTIONS:
        arity = OPERATIONS[_FUNCTIONS[head]].arity
        _expect_operands(node, arity, arity)
        return apply(_FUNCTIONS[head], *args)
    if head == "-" and len(args) == 1:
        return apply("fneg", *args)
    _expect_operands(node, 2, math.inf if head in _CHAINED else MAX_COMPARED)
    if head in _CHAINED:
        return _chained(_CHAINED[head], args)
    pairs = combinations(args, 2) if head == "!=" else pairwise(args)
    return _chained("and", [comparison("fcmp", _COMPARISONS[head], a, b) for a, b in pairs])


def _chained(op: str, terms: list[Term]) -> Term:
    return reduce(lambda a, b: apply(op, a, b), terms)


def _expect_operands(node: Sexpr, least: int, most: float) -> None:
    given = len(node.items) - 1
    if least <= given <= most:
        return
    if least == most:
        wanted = counted(least, "operand")
    else:
        wanted = f"at least {counted(least, 'operand')}" if most == math.inf else f"{least} to {most} operands"
    raise node.error(f"'{node.head}' takes {wanted}, not {given}")
