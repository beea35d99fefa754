"""Infers from the operations' signatures which of a rule's types each value has."""

from collections.abc import Iterable

from fmacontract.rules.model import Node, Role
from fmacontract.rules.places import Parsed, error_at
from semantics.operations import OPERATIONS
from semantics.signatures import Resizing, TypeSlot

Item = Node | Role


class Roles:
    def __init__(self) -> None:
        self._same_type: dict[Item, Item] = {}
        self._floats: dict[Node, Parsed] = {}
        self._integers: dict[Node, Parsed] = {}
        self._casts: list[tuple[Node, Node]] = []  # Each bitcast and its operand.
        self._resizings: list[tuple[Node, Node, Parsed]] = []  # The shorter integer, then the longer.

    def constrain(self, node: Node, places: list[Parsed]) -> None:
        """`places` has that of each operand, then the operation's own."""
        signature, place = OPERATIONS[node.op].signature, places[-1]
        first_in_slot: dict[TypeSlot, Node] = {}
        for slot, value, where in zip((*signature.operands, signature.result), (*node.args, node), places, strict=True):
            self.unify(value, Role.BOOL if slot is TypeSlot.BOOL else first_in_slot.setdefault(slot, value), place)
            if slot.is_float:
                self.require_float(value, where)
            elif slot.is_integer:
                self.require_integer(value, where)
        if signature.resizing is Resizing.KEEPS:
            self._casts.append((node, node.args[0]))
        elif signature.resizing in (Resizing.WIDENS, Resizing.NARROWS):
            short, long = (node.args[0], node) if signature.resizing is Resizing.WIDENS else (node, node.args[0])
            if signature.result.is_float:
                self.unify(long, Role.WIDE, place)
                self.unify(short, Role.NARROW, place)
            else:
                self._resizings.append((short, long, place))

    def unify(self, left: Item, right: Item, place: Parsed) -> None:
        left, right = self._leader(left), self._leader(right)
        if left is right:
            return
        if isinstance(left, Role) and isinstance(right, Role):
            raise error_at(place, f"the types do not agree: {left} against {right}")
        if isinstance(left, Role):
            left, right = right, left
        self._same_type[left] = right

    def require_float(self, node: Node, place: Parsed) -> None:
        self._floats.setdefault(node, place)

    def require_integer(self, node: Node, place: Parsed) -> None:
        self._integers.setdefault(node, place)

    def role(self, node: Node) -> Role:
        """By what is known so far. A value that nothing constrains is of the wide format."""
        leader = self._leader(node)
        if isinstance(leader, Role):
            return leader
        if not self._is_integer(leader):
            return Role.WIDE
        for pair in self._casts:
            for own, other in (pair, pair[::-1]):
                if self._leader(own) is leader:
                    return Role.NARROW_BITS if self._leader(other) is Role.NARROW else Role.WIDE_BITS
        return Role.SHORT if self._among(leader, (short for short, _, _ in self._resizings)) else Role.INTEGER

    def assign(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            node.role = self.role(node)
        for node, place in sorted(self._floats.items(), key=lambda item: not item[0].args):  # Operations first.
            if not node.role.is_float:
                kind = "i1" if node.role is Role.BOOL else "integer"
                raise error_at(place, f"this needs a floating-point value, not an {kind}")
        for node, place in self._integers.items():
            if node.role.is_float:
                raise error_at(place, "this needs an integer, not a floating-point value")
        for short, long, place in self._resizings:
            if short.role is long.role or long.role in (Role.SHORT, Role.BOOL):
                raise error_at(place, "the types do not agree: a rule has one short and one long integer type")

    def _is_integer(self, leader: Item) -> bool:
        """A bitcast has an integer on one side: where nothing says which, on that of its result."""
        known = {self._leader(node): False for node in self._floats}
        known |= {self._leader(node): True for node in self._integers}
        waiting = [(self._leader(result), self._leader(operand)) for result, operand in self._casts]
        while waiting:
            result, operand = cast = next((cast for cast in waiting if not known.keys().isdisjoint(cast)), waiting[0])
            known.setdefault(operand, not known.setdefault(result, not known.get(operand, False)))
            waiting.remove(cast)
        return known.get(leader, False)

    def _among(self, leader: Item, nodes: Iterable[Node]) -> bool:
        return any(self._leader(node) is leader for node in nodes)

    def _leader(self, item: Item) -> Item:
        while item in self._same_type:
            item = self._same_type[item]
        return item
