"""Builds the nodes of one variant of a rule from its parsed expressions, checking names and types."""

import difflib
import re
from collections.abc import Iterable, Mapping

from lark import Token, Tree

from fmacontract.rules.instances import literal_bits
from fmacontract.rules.model import CONSTANT, LITERAL, VALUE, Node, Role
from fmacontract.support.errors import InputError
from semantics.flags import FAST, FLAG_NAMES
from semantics.formats import DOUBLE
from semantics.operations import OPERATIONS, PREDICATES

MAX_NODES = 128
FUSED = "fused"
FMA_ONLY = "?"  # After a flag: the mad variant goes without it.

RULE_OPERATIONS = ("fadd", "fsub", "fmul", "fdiv", "sqrt", "fma", "fmuladd", "mad", "minnum", "maxnum", "minimum",
                   "maximum", "floor", "ceil", "ftrunc", "round", "roundeven", "fpext", "fptrunc", "canonicalize",
                   "fneg", "fabs", "copysign", "select", "fcmp")
TYPE_WORDS = ("type", "wide", "narrow")
_RESERVED = frozenset((*RULE_OPERATIONS, *FLAG_NAMES, *TYPE_WORDS, FUSED, "fast"))
_CONSTANT_NAME = re.compile(r"[CK]\d*")

Parsed = Token | Tree[Token]


def first_token(parsed: Parsed) -> Token:
    while isinstance(parsed, Tree):
        parsed = parsed.children[0]
    return parsed


def error_at(parsed: Parsed, message: str) -> InputError:
    """The reader adds the file's name."""
    token = first_token(parsed)
    return InputError(message, None, token.line, token.column)


def unknown_word(token: Token, what: str, known: Iterable[str]) -> InputError:
    known = list(known)
    close = difflib.get_close_matches(token[:80], known, 1)
    hint = f"did you mean '{close[0]}'?" if close else f"expected one of {', '.join(known)}"
    return error_at(token, f"unknown {what} '{token[:80]}'; {hint}")


class NodeBuilder:
    """`operations` says what `fused` and the variables of `for` lines stand for in this variant."""

    def __init__(self, operations: Mapping[str, str]) -> None:
        self.operations = operations
        self.named: dict[str, Node] = {}
        self.places: dict[Node, Token] = {}
        self._same_type: dict[Node | Role, Node | Role] = {}

    def build(self, parsed: Parsed) -> Node:
        if isinstance(parsed, Token):
            return self._literal(parsed) if parsed.type == "NUMBER" else self._reference(parsed)
        if parsed.data == "group":
            return self.build(parsed.children[1])
        if parsed.data == "binding":
            return self._binding(first_token(parsed), parsed.children[1])
        words, *rest = parsed.children
        assert isinstance(words, Tree)
        *head, operand = words.children
        if not head and not rest:
            return self.build(operand)
        if not head or not all(isinstance(word, Token) for word in head):
            raise error_at(parsed, "expected an operation, its flags, then operands with commas between them")
        return self._operation([first_token(word) for word in head], [operand, *rest])

    def unify(self, left: Node | Role, right: Node | Role, place: Parsed) -> None:
        left, right = self._type_of(left), self._type_of(right)
        if left is right:
            return
        if isinstance(left, Role) and isinstance(right, Role):
            raise error_at(place, f"the types do not agree: {left} against {right}")
        if isinstance(left, Role):
            left, right = right, left
        self._same_type[left] = right

    def require_float(self, node: Node, place: Parsed) -> None:
        if self.role(node) is Role.BOOL:
            raise error_at(place, "this needs a floating-point value, not an i1")

    def role(self, node: Node) -> Role:
        found = self._type_of(node)
        return found if isinstance(found, Role) else Role.WIDE

    def assign_roles(self) -> None:
        for node, place in self.places.items():
            node.role = self.role(node)
            if node.op == "fcmp":
                self.require_float(node.args[0], place)
            elif node.op not in (VALUE, "select"):
                self.require_float(node, place)

    def _type_of(self, item: Node | Role) -> Node | Role:
        while item in self._same_type:
            item = self._same_type[item]
        return item

    def _add(self, node: Node, place: Token) -> Node:
        if len(self.places) == MAX_NODES:
            raise error_at(place, f"this rule has more values than the limit of {MAX_NODES}")
        node.name = node.name or str(len(self.places))
        self.places[node] = place
        return node

    def _literal(self, token: Token) -> Node:
        try:
            literal_bits(token, DOUBLE)
        except ValueError as error:
            raise error_at(token, str(error)) from None
        return self._add(Node(LITERAL, "", detail=str(token)), token)

    def _name(self, token: Token) -> str:
        if token in _RESERVED or token in self.operations or token.endswith(FMA_ONLY):
            raise error_at(token, f"'{token}' cannot name a value; an operation inside another needs parentheses")
        name = token.removeprefix("%")
        return str(token) if name.isdigit() else name  # Bare numbers are the names of unnamed nodes.

    def _reference(self, token: Token) -> Node:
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

    def _operation(self, head: list[Token], operands: list[Parsed]) -> Node:
        word, *modifiers = head
        op = self.operations.get(word, str(word))
        if op not in RULE_OPERATIONS:
            raise unknown_word(word, "operation", (*RULE_OPERATIONS, FUSED))
        predicate = ""
        if op == "fcmp":
            token = modifiers.pop() if modifiers else first_token(operands[0])
            if token not in PREDICATES:
                raise unknown_word(token, "predicate", PREDICATES)
            predicate = str(token)
        flags = frozenset(flag for token in modifiers for flag in self._flags(token))
        arity = OPERATIONS[op].arity
        args = tuple(self.build(operand) for operand in operands)
        if len(args) != arity:
            raise error_at(word, f"{op} takes {arity} operand{'s' * (arity > 1)}, not {len(args)}")
        node = self._add(Node(op, "", args, flags, predicate), word)
        self._constrain(node, word)
        return node

    def _flags(self, token: Token) -> Iterable[str]:
        name = token.removesuffix(FMA_ONLY)
        if name != "fast" and name not in FLAG_NAMES:
            raise unknown_word(token, "flag", (*FLAG_NAMES, "fast"))
        if name != token and FUSED not in self.operations:
            raise error_at(token, f"'{token}' means 'for fma but not for mad', and this rule has no '{FUSED}'")
        if name != token and self.operations[FUSED] == "mad":
            return ()
        return FAST if name == "fast" else (name,)

    def _constrain(self, node: Node, place: Token) -> None:
        pairs: list[tuple[Node, Node | Role]]
        if node.op == "fpext":
            pairs = [(node, Role.WIDE), (node.args[0], Role.NARROW)]
        elif node.op == "fptrunc":
            pairs = [(node, Role.NARROW), (node.args[0], Role.WIDE)]
        elif node.op == "fcmp":
            pairs = [(node, Role.BOOL), (node.args[0], node.args[1])]
        elif node.op == "select":
            pairs = [(node.args[0], Role.BOOL), (node, node.args[1]), (node, node.args[2])]
        else:
            pairs = [(node, arg) for arg in node.args]
        for left, right in pairs:
            self.unify(left, right, place)
