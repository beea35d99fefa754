"""Reads the guards of `requires` and `prefer`."""

from collections.abc import Sequence

from lark import Token, Tree

from fmacontract.rules.expressions import NodeBuilder, words_of
from fmacontract.rules.guards import (
    CHOICE_TESTS,
    HOLDS,
    MAX_WIDTH,
    NOUNDEF,
    PRODUCTS_FIT,
    RELATIONS,
    SETTING_TESTS,
    VALUE_TESTS,
    WIDTH,
)
from fmacontract.rules.model import Guard, Node, Role, Test, nodes_under
from fmacontract.rules.places import (
    Parsed,
    error_at,
    first_token,
    needs_version_2,
    subtrees,
    unknown_word,
    wrong_count,
)
from fmacontract.rules.preferences import PREFERENCES
from fmacontract.rules.versions import TYPE_WORDS
from semantics.operations import OPERATIONS

_REQUIREMENTS = (*SETTING_TESTS, PRODUCTS_FIT, WIDTH, *CHOICE_TESTS,
                 *(name for name in VALUE_TESTS if name not in (*RELATIONS, HOLDS)))
_SINCE_VERSION_2 = (WIDTH, *CHOICE_TESTS, NOUNDEF)

Argument = list[Parsed]  # The words between two commas.


class GuardReader:
    def __init__(self, nodes: NodeBuilder, source: Node) -> None:
        self.nodes, self.source = nodes, source

    def read(self, guard: Tree[Token], legality: bool) -> Guard:
        tests = []
        for test in subtrees(guard):
            word, arguments = _call(test)
            args = self._requirement(word, arguments) if legality else self._preference(word, arguments)
            tests.append(Test(str(word), args, negated=first_token(test).type == "NOT"))
        return Guard(tuple(tests), " or ".join(map(_spelled_test, subtrees(guard))))

    def _values(self, word: Token, arguments: list[Argument], count: int) -> tuple[Node, ...]:
        """An operation takes as many of the arguments after it as it has further operands."""
        values, waiting = [], list(arguments)
        while waiting:
            words = waiting.pop(0)
            further = self.nodes.operand_count(words[0]) - 1 if len(words) > 1 else 0
            operands, waiting = waiting[:further], waiting[further:]
            values.append(self.nodes.application(words, list(map(_lone, operands))))
        if len(values) != count:
            raise wrong_count(word, "argument", count, len(values))
        return tuple(values)

    def _preference(self, word: Token, arguments: list[Argument]) -> tuple[Node, ...]:
        if word in _REQUIREMENTS or word in VALUE_TESTS:
            raise error_at(word, f"'{word}' is about legality; put it after 'requires'")
        if word not in PREFERENCES:
            raise unknown_word(word, "preference", PREFERENCES)
        values = self._values(word, arguments, PREFERENCES[word].values)
        for value in values:
            if value not in nodes_under([self.source]):
                raise error_at(word, f"'{word}' needs the name of a value in the source")
        return values

    def _requirement(self, word: Token, arguments: list[Argument]) -> tuple[Node | str, ...]:
        if word in _SINCE_VERSION_2 and self.nodes.version == 1:
            raise needs_version_2(word)
        if word in VALUE_TESTS:
            return self._tested_values(word, arguments)
        if word == PRODUCTS_FIT:
            self._require_conversion(word)
            return self._values(word, arguments, 0)
        if word in PREFERENCES:
            raise error_at(word, f"'{word}' is about profit, which no proof can rest on; put it after 'prefer'")
        if word not in _REQUIREMENTS:
            raise unknown_word(word, "guard", _REQUIREMENTS)
        words = [self.nodes.substituted(first_token(_lone(argument))) for argument in arguments]
        if word == WIDTH:
            return self._widths(word, words)
        if word in CHOICE_TESTS:
            return _known_words(word, words, CHOICE_TESTS[word].words, "takes")
        known = SETTING_TESTS[word].words
        role = self._role(words.pop(0)) if words and words[0] not in known else self.nodes.roles.role(self.source)
        return (role, *_known_words(word, words, known, "takes a type, then" if known else "takes only a type"))

    def _tested_values(self, word: Token, arguments: list[Argument]) -> tuple[Node, ...]:
        test, roles = VALUE_TESTS[word], self.nodes.roles
        values = self._values(word, arguments, test.arity)
        for value in values:
            roles.unify(Role.BOOL if word == HOLDS else values[0], value, word)
            if not test.takes_integers or (self.nodes.version == 1 and word != HOLDS):
                roles.require_float(value, self.nodes.places[value])
        return values

    def _widths(self, word: Token, words: list[Token]) -> tuple[Node | str, ...]:
        if len(words) < 2 or not set(words[1:]) <= set(map(str, range(1, MAX_WIDTH + 1))):
            raise error_at(word, f"'{word}' takes an integer's name, then widths of 1 to {MAX_WIDTH} bits")
        value = self.nodes.build(words[0])
        self.nodes.roles.require_integer(value, words[0])
        return (value, *map(str, words[1:]))

    def _role(self, token: Token) -> Role:
        if token == "type":
            return self.nodes.roles.role(self.source)
        if token in TYPE_WORDS:
            self._require_conversion(token)
            return Role(token)
        if token.removeprefix("%") not in self.nodes.named:
            raise unknown_word(token, "type", (*TYPE_WORDS, *self.nodes.named))
        return self.nodes.roles.role(self.nodes.build(token))

    def _require_conversion(self, token: Token) -> None:
        if not any(node.args and OPERATIONS[node.op].changes_format for node in self.nodes.places):
            raise error_at(token, f"'{token}' needs a rule with two formats, that is, with fpext or fptrunc")


def _call(test: Tree[Token]) -> tuple[Token, list[Argument]]:
    """A test's word and its arguments, however it is written."""
    sides = [words_of(side) for side in subtrees(test)]
    if len(sides) == 2:
        return first_token(test.children[-2]), sides
    word, *rest = sides[0]
    if isinstance(word, Tree) and not rest:
        return first_token(word).update(value=HOLDS), sides
    if isinstance(word, Tree) or len(rest) > 1 or (rest and isinstance(rest[0], Token)):
        raise error_at(word, "expected a guard, with any arguments in parentheses")
    if not rest:
        return word, []
    inside = words_of(rest[0])[1]
    assert isinstance(inside, Tree)
    return word, [rest] if inside.data == "binding" else list(map(words_of, inside.children))


def _lone(argument: Argument) -> Parsed:
    if len(argument) > 1:
        raise error_at(argument[0], "an operation inside another needs parentheses")
    return argument[0]


def _known_words(word: Token, words: list[Token], known: Sequence[str], takes: str) -> tuple[str, ...]:
    if bool(known) != bool(words):
        raise error_at(word, f"'{word}' {takes} some of {', '.join(known)}" if known else f"'{word}' {takes}")
    for token in words:
        if token not in known:
            raise unknown_word(token, "word", known)
    return tuple(map(str, words))


def _spelled_test(test: Tree[Token]) -> str:
    """A call has no space before its arguments."""
    joiner = " " if len(subtrees(test)) == 2 else ""
    return " ".join(str(part) if isinstance(part, Token) else joiner.join(map(_spelled, part.children))
                    for part in test.children)


def _spelled(parsed: Parsed) -> str:
    if isinstance(parsed, Token):
        return str(parsed)
    joiner = {"expression": ", ", "group": "", "binding": " = "}.get(parsed.data, " ")
    return joiner.join(map(_spelled, parsed.children))
