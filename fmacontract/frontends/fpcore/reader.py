"""FPCore programs as subjects. Literals are rounded to the program's precision first, as a compiler does."""

import math
import re
from collections.abc import Iterator
from fractions import Fraction
from functools import reduce
from itertools import combinations, pairwise

from fmacontract.commands.error.ranges import Range
from fmacontract.commands.error.subjects import Subject, both_forms
from fmacontract.frontends.fpcore.sexpressions import Node, parse
from fmacontract.support.errors import InputError
from semantics.environment import Environment, Rounding
from semantics.exact import decode
from semantics.formats import BFLOAT, BOOL, DOUBLE, FLOAT, HALF, Format, Type
from semantics.literals import parse_number, round_fraction
from semantics.multiply_adds import every_site
from semantics.operations import OPERATIONS
from semantics.terms import Term, apply, comparison, constant, variable

SUFFIX = ".fpcore"

_PRECISIONS = {"binary16": HALF, "bfloat16": BFLOAT, "binary32": FLOAT, "binary64": DOUBLE}
_ROUNDINGS = {"nearestEven": Rounding.NEAREST_EVEN, "nearestAway": Rounding.NEAREST_AWAY,
              "toZero": Rounding.TOWARD_ZERO, "toNegative": Rounding.DOWN, "toPositive": Rounding.UP}
_CHAINED = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_FUNCTIONS = {"sqrt": "sqrt", "fabs": "fabs", "fma": "fma", "fmin": "minnum", "fmax": "maxnum", "floor": "floor",
              "ceil": "ceil", "trunc": "ftrunc", "round": "round", "copysign": "copysign"}
_COMPARISONS = {"<": "olt", "<=": "ole", ">": "ogt", ">=": "oge", "==": "oeq", "!=": "une"}
_CONSTANTS = {"PI": math.pi, "PI_2": math.pi / 2, "PI_4": math.pi / 4, "M_1_PI": 1 / math.pi, "M_2_PI": 2 / math.pi,
              "M_2_SQRTPI": 2 / math.sqrt(math.pi), "E": math.e, "LN2": math.log(2), "LN10": math.log(10),
              "LOG2E": math.log2(math.e), "LOG10E": math.log10(math.e), "SQRT2": math.sqrt(2),
              "SQRT1_2": math.sqrt(0.5), "INFINITY": math.inf, "NAN": math.nan}
_RATIONAL = re.compile(r"([+-]?[0-9]{1,400})/(0*[1-9][0-9]{0,400})")
_START = re.compile(rb"(?:\xef\xbb\xbf)?(?>\s|;[^\r\n]*)*+[(\[]")
MAX_COMPARED = 64


class _Unsupported(Exception):
    def __init__(self, node: Node, what: str) -> None:
        super().__init__(f"{what} on line {node.line} has no error model")


def looks_like_fpcore(data: bytes) -> bool:
    return bool(_START.match(data))


def read_fpcore(text: str, file: str, environment: Environment, notes: list[str]) -> list[Subject]:
    cores = parse(text, file)
    if not cores:
        raise InputError("no FPCore is defined here", file)
    return [_subject(core, number, environment, notes) for number, core in enumerate(cores, 1)]


def _subject(core: Node, number: int, environment: Environment, notes: list[str]) -> Subject:
    if core.head != "FPCore":
        raise core.error("expected (FPCore (ARGUMENTS) PROPERTIES BODY)")
    rest = core.items[1:]
    identifier = rest.pop(0).text if rest and rest[0].text else ""
    if len(rest) < 2 or len(rest) % 2 or not all(key.text.startswith(":") for key in rest[1:-1:2]):
        raise core.error("expected a list of arguments, any `:key value` pairs, and one body")
    properties = {key.text: value for key, value in zip(rest[1:-1:2], rest[2:-1:2], strict=True)}
    name = identifier or (properties[":name"].text.strip('"') if ":name" in properties else "") or f"core{number}"
    try:
        fmt = _precision(properties.get(":precision"))
        if rounding := properties.get(":round"):
            if rounding.text not in _ROUNDINGS:
                raise rounding.error(f"unknown rounding mode: expected {', '.join(_ROUNDINGS)}")
            environment = Environment(environment.denormal, environment.denormal_f32, _ROUNDINGS[rounding.text])
        scope = _arguments(rest[0], fmt)
        root = _Reader(fmt).term(rest[-1], scope)
    except _Unsupported as obstacle:
        inputs = {argument.text: DOUBLE for argument in rest[0].items if argument.text}
        return Subject(name, core.file, core.line, environment, inputs, obstacle=str(obstacle))
    ranges: dict[str, Range] = {}
    if ":pre" in properties and not _narrow(ranges, properties[":pre"], scope):
        notes.append(f"only the bounds on single arguments in :pre of {name} are used, so its ranges may be too wide")
    forms, sites = both_forms(root, every_site([root]))
    return Subject(name, core.file, core.line, environment, dict.fromkeys(scope, fmt), forms, sites, ranges)


def _precision(node: Node | None) -> Format:
    if node is None or node.text in _PRECISIONS:
        return _PRECISIONS[node.text] if node else DOUBLE
    sizes = [int(item.text) for item in node.items[1:] if re.fullmatch("[0-9]{1,4}", item.text)]
    if node.head != "float" or len(sizes) != 2 or len(node.items) != 3:
        raise _Unsupported(node, f"the precision {node.text or node.head}")
    try:
        return Format(sizes[0], sizes[1] - sizes[0])
    except ValueError as error:
        raise node.error(str(error)) from None


def _arguments(node: Node, fmt: Format) -> dict[str, Term]:
    if node.text:
        raise node.error("expected a list of arguments")
    scope = {}
    for argument in node.items:
        if not argument.text:
            raise _Unsupported(argument, "an annotated or array argument")
        if argument.text in scope:
            raise argument.error(f"the argument '{argument.text}' is named twice")
        scope[argument.text] = variable(argument.text, fmt)
    return scope


def _literal(node: Node, fmt: Format) -> int | None:
    if node.head == "-" and len(node.items) == 2:
        bits = _literal(node.items[1], fmt)
        return None if bits is None else bits ^ fmt.sign_bit
    if node.text in _CONSTANTS:
        return parse_number(fmt, _CONSTANTS[node.text].hex())
    if ratio := _RATIONAL.fullmatch(node.text):
        return round_fraction(fmt, Fraction(int(ratio[1]), int(ratio[2])))
    if not re.match(r"[+-]?\.?[0-9]", node.text):
        return None
    try:
        return parse_number(fmt, node.text + "p0" * ("x" in node.text and "p" not in node.text))
    except ValueError as error:
        raise node.error(str(error)) from None


def _narrow(ranges: dict[str, Range], condition: Node, scope: dict[str, Term]) -> bool:
    """Add the bounds that a precondition puts on single arguments. False if it says more than that."""
    if condition.head == "and":
        return [_narrow(ranges, part, scope) for part in condition.items[1:]].count(False) == 0
    if condition.head not in ("<", "<=", ">", ">=", "=="):
        return condition.text == "TRUE"
    chain = condition.items[1:] if condition.head[0] == "<" else condition.items[:0:-1]
    understood = True
    for below, above in [*pairwise(chain), *pairwise(chain[::-1] * (condition.head == "=="))]:
        is_upper = below.text in scope
        argument, limit = (below, above) if is_upper else (above, below)
        bits = None if limit.text in scope else _literal(limit, DOUBLE)
        if argument.text not in scope or bits is None or DOUBLE.is_nan(bits):
            understood = False
            continue
        end = float(decode(DOUBLE, bits))
        if condition.head in ("<", ">"):
            end = math.nextafter(end, -math.inf if is_upper else math.inf)
        low, high = ranges.get(argument.text, (-math.inf, math.inf))
        ranges[argument.text] = (low, min(high, end)) if is_upper else (max(low, end), high)
    return understood


class _Reader:
    def __init__(self, fmt: Format) -> None:
        self.format = fmt

    def term(self, node: Node, scope: dict[str, Term], expected: Type | None = None) -> Term:
        term = scope.get(node.text) or (self._atom(node) if node.text else self._form(node, scope))
        if expected not in (None, term.type):
            raise node.error(f"expected {'a truth value' if expected == BOOL else 'a number'} here")
        term.label = term.label or f"({node.head} ...) on line {node.line}"
        return term

    def _atom(self, node: Node) -> Term:
        if node.text in ("TRUE", "FALSE"):
            return constant(BOOL, int(node.text == "TRUE"))
        bits = _literal(node, self.format)
        if bits is None:
            raise node.error(f"'{node.text}' is not defined")
        return constant(self.format, bits)

    def _form(self, node: Node, scope: dict[str, Term]) -> Term:
        head, items = node.head, node.items[1:]
        if not head:
            raise node.error("expected an operation after the parenthesis")
        if head in ("let", "let*"):
            _expect_operands(node, 2, 2)
            inner = dict(scope)
            for binding in items[0].items or [items[0]] * bool(items[0].text):
                if len(binding.items) != 2 or not binding.head:
                    raise binding.error("expected a binding such as [name value]")
                inner[binding.head] = self.term(binding.items[1], inner if head == "let*" else scope)
            return self.term(items[1], inner)
        if head == "if":
            _expect_operands(node, 3, 3)
            condition, first = self.term(items[0], scope, BOOL), self.term(items[1], scope)
            return apply("select", condition, first, self.term(items[2], scope, first.type))
        if head in ("and", "or", "not"):
            _expect_operands(node, 1, 1 if head == "not" else math.inf)
            truths = [self.term(item, scope, BOOL) for item in items]
            return apply("xor", truths[0], constant(BOOL, 1)) if head == "not" else _folded(head, truths)
        if head == "pow" and len(items) == 2 and items[1].text == "2":
            base = self.term(items[0], scope, self.format)
            return apply("fmul", base, base)
        if head not in (*_CHAINED, *_FUNCTIONS, *_COMPARISONS):
            raise _Unsupported(node, f"'{head}'")
        return self._arithmetic(node, [self.term(item, scope, self.format) for item in items])

    def _arithmetic(self, node: Node, args: list[Term]) -> Term:
        head = node.head
        if head in _FUNCTIONS:
            arity = OPERATIONS[_FUNCTIONS[head]].arity
            _expect_operands(node, arity, arity)
            return apply(_FUNCTIONS[head], *args)
        if head == "-" and len(args) == 1:
            return apply("fneg", *args)
        _expect_operands(node, 2, math.inf if head in _CHAINED else MAX_COMPARED)
        if head in _CHAINED:
            return _folded(_CHAINED[head], args)
        pairs: Iterator[tuple[Term, Term]] = combinations(args, 2) if head == "!=" else pairwise(args)
        return _folded("and", [comparison("fcmp", _COMPARISONS[head], a, b) for a, b in pairs])


def _folded(op: str, terms: list[Term]) -> Term:
    return reduce(lambda a, b: apply(op, a, b), terms)


def _expect_operands(node: Node, least: int, most: float) -> None:
    if not least <= len(node.items) - 1 <= most:
        wanted = least if least == most else f"at least {least}" if most == math.inf else f"{least} to {most}"
        raise node.error(f"'{node.head}' takes {wanted} operand{'s' * (most > 1)}, not {len(node.items) - 1}")
