"""Addresses as pointers. A machine only has numbers, but the program must say which object an access is to."""

from dataclasses import dataclass
from functools import reduce

from fmacontract.ir.untyped import Part
from semantics.formats import Integer
from semantics.terms import Term, apply, constant

_MAX_ADDENDS = 16
_MAX_CHOICES = 4  # Of nested selects between pointers.
_INDEXING = ("shl", "mul", "sext", "zext", "constant")


@dataclass(frozen=True, eq=False)
class Pointer(Integer):
    space: int


def number_of(pointer: Term) -> Term:
    return Term("ptrtoint", Integer(pointer.type.width), (pointer,))


def addends(term: Term) -> list[Term]:
    found: list[Term] = []
    waiting = [term]
    while waiting:
        term = waiting.pop()
        if term.op == "add" and len(found) + len(waiting) < _MAX_ADDENDS:
            waiting += reversed(term.args)
        else:
            found.append(term)
    return found


def is_pointer(term: Term) -> bool:
    """Whether the number was certainly made from one pointer."""
    return sum(addend.op == "ptrtoint" for addend in addends(term)) == 1


def pointer_to(address: Term, space: int = 0, choices: int = _MAX_CHOICES) -> Term:
    type_ = Pointer(address.type.width, space)
    if address.op == "constant" and not address.detail:
        return constant(type_, 0)
    parts = addends(address)
    bases = [part for part in parts if part.op == "ptrtoint"] or [part for part in parts if part.op not in _INDEXING]
    if len(bases) != 1:
        return Term("inttoptr", type_, (address,))
    parts.remove(bases[0])
    base = _base(bases[0], type_, choices)
    if base.op == "symbol" and parts[1:] and parts[-1].op == "constant":
        base = Term("address", type_, (base, parts.pop()))  # This offset may say which variable is meant.
    if not parts:
        return base
    return Term("address", type_, (base, reduce(lambda left, right: apply("add", left, right), parts)))


def _base(number: Term, type_: Pointer, choices: int) -> Term:
    if number.op == "ptrtoint":
        pointer = number.args[0]
        return pointer if pointer.type == type_ else Term("addrspacecast", type_, (pointer,))
    if isinstance(number, Part):
        return number.whole.part(number.start, type_)
    if number.op == "select" and choices:
        arms = (pointer_to(arm, type_.space, choices - 1) for arm in number.args[1:])
        return Term("select", type_, (number.args[0], *arms))
    return Term("inttoptr", type_, (number,))
