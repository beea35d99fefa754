"""Builds the nodes of one variant of a rule from its parsed expressions, checking names and types."""

import re
from collections.abc import Iterable, Mapping

from lark import Token, Tree

from fmacontract.rules.literals import INTEGER_LIMITS, TRUTHS, literal_bits
from fmacontract.rules.model import CONSTANT, LITERAL, VALUE, Node, Role
from fmacontract.rules.places import Parsed, error_at, first_token, needs_version_2, unknown_word, wrong_count
from fmacontract.rules.roles import Roles
from fmacontract.rules.versions import FUSED, RESERVED, operations_of
from semantics.environment import STATIC_ROUNDINGS, Rounding
from semantics.flags import FAST, FLAG_NAMES
from semantics.float_classes import FloatClass
from semantics.formats import DOUBLE, Integer
from semantics.operations import INTEGER_PREDICATES, OPERATIONS, PREDICATES, Detail, Operation

MAX_NODES = 128
FMA_ONLY = "?"  # After a flag: the mad variant goes without it.

_CONSTANT_NAME = re.compile(r"[CK]\d*")
_PREDICATES: dict[Detail, Iterable[str]] = {Detail.FLOAT_PREDICATE: PREDICATES,
                                            Detail.INTEGER_PREDICATE: INTEGER_PREDICATES}


class NodeBuilder:
    """`chosen` says what `fused` and the variables of `for` lines stand for in this variant."""

    def __init__(self, chosen: Mapping[str, str], version: int) -> None:
        self.chosen, self.version = chosen, version
        self.named: dict[str, Node] = {}
        self.places: dict[Node, Token] = {}
        self.roles = Roles()

    def build(self, parsed: Parsed) -> Node:
        if isinstance(parsed, Token):
            return self._literal(parsed) if parsed.type == "NUMBER" else self._reference(parsed)
        if parsed.data == "group":
            return self.build(parsed.children[1])
        if parsed.data == "binding":
            return self._binding(first_token(parsed), parsed.children[1])
        first, *rest = (words_of(part) for part in parsed.children)
        for words in rest:
            if len(words) > 1:
                raise error_at(words[0], "an operation inside another needs parentheses")
        return self.application(first, [words[0] for words in rest])

    def application(self, words: list[Parsed], operands: list[Parsed]) -> Node:
        """`words` is a lone value, or an operation with its flags and first operand; `operands` are the others."""
        *head, operand = words
        if not head and not operands:
            return self.build(operand)
        if not head or not all(isinstance(word, Token) for word in head):
            raise error_at(words[0], "expected an operation, its flags, then operands with commas between them")
        return self._operation([self.substituted(first_token(word)) for word in head], [operand, *operands])

    def operand_count(self, word: Parsed) -> int:
        operation = self._row(self.substituted(first_token(word)))
        return operation.arity + (operation.detail is Detail.CLASS_MASK)

    def substituted(self, token: Token) -> Token:
        return token.update(value=self.chosen[token]) if token in self.chosen else token

    def finish(self) -> None:
        self.roles.assign(self.places)
        for node, place in self.places.items():
            if node.op == LITERAL:
                self._check_literal(node, place)
            elif node.op == "bitcast" and node.role.is_float == node.args[0].role.is_float:
                raise error_at(place, "bitcast goes between a floating-point value and an integer")

    def _check_literal(self, node: Node, place: Token) -> None:
        if self.version == 1 and not node.role.is_float:
            raise error_at(place, "this needs a floating-point value, not an i1")
        try:
            literal_bits(node.detail, DOUBLE if node.role.is_float else Integer(64))
        except ValueError as error:
            raise error_at(place, str(error)) from None

    def _add(self, node: Node, place: Token) -> Node:
        if len(self.places) == MAX_NODES:
            raise error_at(place, f"this rule has more values than the limit of {MAX_NODES}")
        node.name = node.name or str(len(self.places))
        self.places[node] = place
        return node

    def _literal(self, token: Token) -> Node:
        return self._add(Node(LITERAL, "", detail=str(token)), token)

    def _name(self, token: Token) -> str:
        if token in RESERVED or token in self.chosen or token.endswith(FMA_ONLY) or self._is_literal(token):
            raise error_at(token, f"'{token}' cannot name a value; an operation inside another needs parentheses")
        name = token.removeprefix("%")
        return str(token) if name.isdigit() else name  # Bare numbers are the names of unnamed nodes.

    def _is_literal(self, token: Token) -> bool:
        return self.version > 1 and token in (*TRUTHS, *INTEGER_LIMITS)

    def _reference(self, token: Token) -> Node:
        if self._is_literal(token):
            node = self._literal(token)
            self.roles.require_integer(node, token)
            if token in TRUTHS:
                self.roles.unify(node, Role.BOOL, token)
            return node
        name = self._name(token)
        if name not in self.named:
            self.named[name] = self._add(Node(CONSTANT if _CONSTANT_NAME.fullmatch(name) else VALUE, name), token)
        return self.named[name]

    def _binding(self, token: Token, expression: Parsed) -> Node:
        name, node = self._name(token), self.build(expression)
        if name in self.named:
            raise error_at(token, f"'{name}' is already in use; define a name once, before it is used")
        if not node.args or not node.name.isdigit():
            raise error_at(token, "only an operation can be given a name")
        node.name = name
        self.named[name] = node
        return node

    def _row(self, word: Token) -> Operation:
        known = operations_of(self.version)
        if word not in known:
            raise needs_version_2(word) if word in OPERATIONS else unknown_word(word, "operation", (*known, FUSED))
        return OPERATIONS[word]

    def _operation(self, head: list[Token], operands: list[Parsed]) -> Node:
        word, *modifiers = head
        operation, node = self._row(word), Node(str(word), "")
        if operation.detail in _PREDICATES:
            token = modifiers.pop() if modifiers else first_token(operands[0])
            if token not in _PREDICATES[operation.detail]:
                raise unknown_word(token, "predicate", _PREDICATES[operation.detail])
            node.detail = str(token)
        for token in modifiers:
            self._modify(node, operation, token)
        if len(operands) != self.operand_count(word):
            raise wrong_count(word, "operand", self.operand_count(word), len(operands))
        if operation.detail is Detail.CLASS_MASK:
            node.detail = _class_mask(operands.pop())
        node.args = tuple(map(self.build, operands))
        self.roles.constrain(self._add(node, word), [*map(self.places.__getitem__, node.args), word])
        return node

    def _modify(self, node: Node, operation: Operation, token: Token) -> None:
        if token in STATIC_ROUNDINGS:
            if self.version == 1:
                raise needs_version_2(token)
            if node.rounding or not operation.flushes_operands:
                raise error_at(token, f"this {node.op} cannot also round by '{token}'")
            node.rounding = Rounding(token)
            return
        name = token.removesuffix(FMA_ONLY)
        known = operation.integer_flags if operation.is_on_integers else (*FLAG_NAMES, "fast", *operation.integer_flags)
        if name not in known:
            raise unknown_word(token, "flag", known) if known else error_at(token, f"{node.op} takes no flag")
        if name != token and FUSED not in self.chosen:
            raise error_at(token, f"'{token}' means 'for fma but not for mad', and this rule has no '{FUSED}'")
        if name == token or self.chosen[FUSED] != "mad":
            node.flags |= FAST if name == "fast" else {name}


def words_of(parsed: Parsed) -> list[Parsed]:
    assert isinstance(parsed, Tree)
    return list(parsed.children)


def _class_mask(parsed: Parsed) -> str:
    try:
        mask = int(first_token(parsed), 0)
    except ValueError:
        mask = -1
    if not 0 <= mask <= FloatClass.ALL:
        raise error_at(parsed, f"expected LLVM's mask of classes, a number from 0 to {FloatClass.ALL:d}")
    return str(mask)
