"""Reads rule files. A rule that could not be matched or proved is refused here, with its line and column."""

import math
from collections.abc import Iterable, Mapping
from itertools import product

from lark import Token, Tree

from fmacontract.rules.expressions import (
    FUSED,
    RULE_OPERATIONS,
    TYPE_WORDS,
    NodeBuilder,
    Parsed,
    error_at,
    first_token,
    unknown_word,
)
from fmacontract.rules.guards import PRODUCTS_FIT, RELATIONS, SETTING_TESTS, VALUE_TESTS
from fmacontract.rules.model import CONSTANT, VALUE, Guard, Node, Promise, Role, Rule, Test, commutes, nodes_under
from fmacontract.rules.preferences import PREFERENCES
from fmacontract.rules.syntax import parse
from fmacontract.support import files
from fmacontract.support.errors import InputError

LANGUAGE_VERSION = 1
SUFFIX = ".rules"
MAX_VARIANTS = 64
MAX_COMMUTATIVE_OPERATIONS = 12  # Each doubles the operand orders.
MAX_ULPS = 10 ** 18
FUSED_OPERATIONS = ("fma", "mad")
_REQUIREMENTS = (*SETTING_TESTS, PRODUCTS_FIT, *(name for name in VALUE_TESTS if name not in RELATIONS))


def load(sources: files.Source | Iterable[files.Source]) -> list[Rule]:
    """Every variant of every rule in the files, folders or texts, in order."""
    rules: list[Rule] = []
    first: dict[str, Rule] = {}
    for source in files.expand(sources, SUFFIX):
        document = files.read(source)
        try:
            for name, variants in _read(document):
                if name in first:
                    raise error_at(name, f"rule '{name}' is already defined at {first[name].file}:{first[name].line}")
                first[name] = variants[0]
                rules += variants
        except InputError as error:
            raise InputError(error.message, document.name, error.line, error.column) from None
    return rules


def _read(document: files.Document) -> Iterable[tuple[Token, list[Rule]]]:
    parts = _trees(parse(document.text(), document.name).children)
    if parts and parts[0].data == "version":
        version = first_token(parts.pop(0))
        if version != str(LANGUAGE_VERSION):
            raise error_at(version, f"this file is in version {version} of the rule language, and this release of "
                                    f"fmacontract reads version {LANGUAGE_VERSION}")
    if not parts:
        raise InputError("this file has no rule; one starts with a line 'rule NAME'")
    for part in parts:
        name, lines = first_token(part), _trees(part.children)
        choices = _choices(part)
        yield name, [_Variant(dict(zip(choices, chosen, strict=True))).read(name, lines, document.name)
                     for chosen in product(*choices.values())]


def _trees(children: Iterable[Parsed]) -> list[Tree[Token]]:
    return [child for child in children if isinstance(child, Tree)]


def _choices(rule: Tree[Token]) -> dict[str, tuple[str, ...]]:
    """The operations that `fused` and each variable of a `for` line stand for in turn."""
    choices: dict[str, tuple[str, ...]] = {}
    if any(rule.scan_values(lambda token: token == FUSED)):
        choices[FUSED] = FUSED_OPERATIONS
    for line in _trees(rule.children):
        if line.data == "choice":
            variable, *options = map(first_token, line.children)
            if variable in choices or variable in RULE_OPERATIONS:
                raise error_at(variable, f"'{variable}' already stands for an operation")
            for option in options:
                if option not in RULE_OPERATIONS:
                    raise unknown_word(option, "operation", RULE_OPERATIONS)
            choices[str(variable)] = tuple(dict.fromkeys(map(str, options)))
    if math.prod(map(len, choices.values())) > MAX_VARIANTS:
        raise error_at(rule, f"this rule has more variants than the limit of {MAX_VARIANTS}")
    return choices


class _Variant:
    def __init__(self, operations: Mapping[str, str]) -> None:
        self.operations = operations
        self.nodes = NodeBuilder(operations)

    def read(self, name: Token, lines: list[Tree[Token]], file: str) -> Rule:
        self.source, target = self._sides(name, lines)
        clauses = self._clauses(lines)
        claim, ulps = _claim(clauses["claim"])
        requires = tuple(self._guard(guard, True) for line in clauses["requires"] for guard in _trees(line.children))
        prefer = tuple(self._guard(guard, False) for line in clauses["prefer"] for guard in _trees(line.children))
        self.nodes.assign_roles()
        rule = Rule("/".join((name, *self.operations.values())), str(name), self.source, target, file, name.line or 1,
                    self.operations.get(FUSED, ""), claim, ulps, _expects_refuted(clauses["expect"]), requires, prefer)
        self._check_names(rule)
        if ulps is not None and self.source.role is Role.BOOL:
            raise error_at(name, "a bound in ulps needs a floating-point result")
        return rule

    def _sides(self, name: Token, lines: list[Tree[Token]]) -> tuple[Node, Node]:
        sides: list[Node] = []
        for line in lines:
            if line.data == "binding":
                self.nodes.build(line)
            elif line.data == "rewrite":
                if sides:
                    raise error_at(line, f"rule '{name}' already has a rewrite; start another with 'rule NAME'")
                sides = [self.nodes.build(side) for side in line.children]
                self.nodes.unify(sides[0], sides[1], line.children[1])
                if not sides[0].args:
                    raise error_at(line, "the source must be an operation")
        if not sides:
            raise error_at(name, f"rule '{name}' has no line 'SOURCE => TARGET'")
        if sum(map(commutes, nodes_under(sides[:1]))) > MAX_COMMUTATIVE_OPERATIONS:
            raise error_at(name, f"more commutative operations than the limit of {MAX_COMMUTATIVE_OPERATIONS}")
        return sides[0], sides[1]

    def _clauses(self, lines: list[Tree[Token]]) -> dict[str, list[Tree[Token]]]:
        """This variant's clauses. A claim or expectation marked for it replaces the common one."""
        common: dict[str, list[Tree[Token]]] = {"claim": [], "expect": [], "requires": [], "prefer": []}
        own: dict[str, list[Tree[Token]]] = {kind: [] for kind in common}
        for line in lines:
            if line.data == "only":
                variant, (clause,) = first_token(line), _trees(line.children)
                if variant not in FUSED_OPERATIONS:
                    raise unknown_word(variant, "variant", FUSED_OPERATIONS)
                if FUSED not in self.operations:
                    raise error_at(variant, f"'{variant}:' needs a rule that is written with '{FUSED}'")
                if variant == self.operations[FUSED]:
                    own[clause.data].append(clause)
            elif line.data in common:
                common[line.data].append(line)
        return {kind: own[kind] or common[kind] if kind in ("claim", "expect") else common[kind] + own[kind]
                for kind in common}

    def _check_names(self, rule: Rule) -> None:
        matched, used = set(nodes_under([rule.source])), set(rule.nodes)
        for node, place in self.nodes.places.items():
            if node.op in (VALUE, CONSTANT) and node not in matched:
                raise error_at(place, f"'{node.name}' does not appear in the source")
        for node in self.nodes.named.values():
            if node not in used and not self.operations:  # Another variant's guard may use it.
                raise error_at(self.nodes.places[node], f"'{node.name}' is never used")

    def _guard(self, guard: Tree[Token], legality: bool) -> Guard:
        tests = []
        for test in _trees(guard.children):
            (body,) = _trees(test.children)
            if body.data == "comparison":
                word, arguments = first_token(body.children[1]), body.children[::2]
            else:
                word, arguments = first_token(body), body.children[2:-1]
            args = self._requirement(word, arguments) if legality else self._preference(word, arguments)
            tests.append(Test(str(word), args, negated=len(test.children) == 2))
        return Guard(tuple(tests), " or ".join(map(_spell, guard.children)))

    def _preference(self, word: Token, arguments: list[Parsed]) -> tuple[Node, ...]:
        if word in _REQUIREMENTS or word in RELATIONS:
            raise error_at(word, f"'{word}' is about legality; put it after 'requires'")
        if word not in PREFERENCES:
            raise unknown_word(word, "preference", PREFERENCES)
        _check_count(word, arguments, PREFERENCES[word].values)
        values = tuple(map(self.nodes.build, arguments))
        for value, place in zip(values, arguments, strict=True):
            if value not in nodes_under([self.source]):
                raise error_at(place, f"'{word}' needs the name of a value in the source")
        return values

    def _requirement(self, word: Token, arguments: list[Parsed]) -> tuple[Node | str, ...]:
        if word in VALUE_TESTS:
            _check_count(word, arguments, VALUE_TESTS[word].arity)
            values = tuple(map(self.nodes.build, arguments))
            for value, place in zip(values, arguments, strict=True):
                self.nodes.unify(values[0], value, place)
                self.nodes.require_float(value, place)
            return values
        if word == PRODUCTS_FIT:
            _check_count(word, arguments, 0)
            self._require_conversion(word)
            return ()
        if word in PREFERENCES:
            raise error_at(word, f"'{word}' is about profit, which no proof can rest on; put it after 'prefer'")
        if word not in SETTING_TESTS:
            raise unknown_word(word, "guard", _REQUIREMENTS)
        known, words = SETTING_TESTS[word].words, [first_token(argument) for argument in arguments]
        role = self._role(words.pop(0)) if words and words[0] not in known else self.nodes.role(self.source)
        if bool(known) != bool(words):
            raise error_at(word, f"'{word}' takes a type" + (f", then some of {', '.join(known)}" if known else ""))
        for token in words:
            if token not in known:
                raise unknown_word(token, "word", known)
        return (role, *map(str, words))

    def _role(self, token: Token) -> Role:
        if token == "type":
            return self.nodes.role(self.source)
        if token in TYPE_WORDS:
            self._require_conversion(token)
            return Role(token)
        if token.removeprefix("%") not in self.nodes.named:
            raise unknown_word(token, "type", (*TYPE_WORDS, *self.nodes.named))
        return self.nodes.role(self.nodes.build(token))

    def _require_conversion(self, token: Token) -> None:
        if not any(node.op in ("fpext", "fptrunc") for node in self.nodes.places):
            raise error_at(token, f"'{token}' needs a rule with two formats, that is, with fpext or fptrunc")


def _check_count(word: Token, arguments: list[Parsed], count: int) -> None:
    if len(arguments) != count:
        raise error_at(word, f"'{word}' takes {count} argument{'s' * (count != 1)}, not {len(arguments)}")


def _claim(lines: list[Tree[Token]]) -> tuple[Promise, int | None]:
    if not lines:
        return Promise.ALLOWED, None
    if len(lines) > 1:
        raise error_at(lines[1], "this rule already has a claim")
    *count, word = map(first_token, lines[0].children)
    if word in ("ulp", "ulps") or count:
        if not (count and word in ("ulp", "ulps") and count[0].isdecimal() and len(count[0]) < len(str(MAX_ULPS))):
            raise error_at(lines[0], "write a bound as a whole number of ulps: 'claim 2 ulps'")
        return Promise.ULPS, int(count[0])
    if word not in tuple(Promise):
        raise unknown_word(word, "claim", Promise)
    return Promise(word), None


def _expects_refuted(lines: list[Tree[Token]]) -> bool:
    for line in lines:
        if first_token(line) != "refuted":
            raise unknown_word(first_token(line), "expectation", ["refuted"])
    return bool(lines)


def _spell(parsed: Parsed) -> str:
    """A part of a guard, as written."""
    if isinstance(parsed, Token):
        return str(parsed)
    parts = [_spell(child) for child in parsed.children]
    if parsed.data == "call" and len(parts) > 1:
        return f"{parts[0]}({', '.join(parts[2:-1])})"
    return {"expression": ", ", "group": "", "binding": " = "}.get(parsed.data, " ").join(parts)
