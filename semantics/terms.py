"""Scalar computations as graphs.

A term is one instruction, compared by identity: two equal instructions make their licensed choices
independently, so they must not be merged. Inputs are the exception: a name is one value, however often it is built.
"""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from semantics.environment import Rounding
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import BOOL, Format, Type

_LARGE_GRAPH = 50_000  # In objects.
_GRAPHS_BETWEEN_COLLECTIONS = 16
_large_graphs = count(1)


class Term:
    """`op` is `input`, `constant` or a key of `semantics.operations.OPERATIONS`.

    `detail` is an input's name, a constant's bits, or what the operation's row says. `label` names the value in
    reports. `rounding` is None for the environment's.
    """

    __slots__ = ("args", "detail", "flags", "label", "op", "rounding", "type")

    def __init__(self, op: str, type_: Type, args: tuple["Term", ...] = (), flags: Flags = NO_FLAGS,
                 detail: Any = None, label: str = "", rounding: Rounding | None = None) -> None:
        self.op = op
        self.type = type_
        self.args = args
        self.flags = flags
        self.detail = detail
        self.label = label
        self.rounding = rounding

    @property
    def format(self) -> Format:
        assert isinstance(self.type, Format)
        return self.type

    def rebuilt(self, args: Iterable["Term"], flags: Flags | None = None) -> "Term":
        return Term(self.op, self.type, tuple(args), self.flags if flags is None else flags, self.detail, self.label,
                    self.rounding)

    def __repr__(self) -> str:
        return f"<{self.op} {self.type} {self.label or self.detail or ''}>"


def variable(name: str, type_: Type) -> Term:
    return Term("input", type_, detail=name, label=name)


def constant(type_: Type, bits: int) -> Term:
    return Term("constant", type_, detail=bits)


def apply(op: str, *args: Term, flags: Flags = NO_FLAGS, to: Type | None = None, label: str = "",
          rounding: Rounding | None = None) -> Term:
    """An operation of its last operand's type, or a conversion `to` another."""
    return Term(op, to or args[-1].type, args, flags, label=label, rounding=rounding)


def comparison(op: str, predicate: str, left: Term, right: Term, flags: Flags = NO_FLAGS, label: str = "") -> Term:
    """`fcmp`, `icmp` or `compare`, with LLVM's predicate names."""
    return Term(op, BOOL, (left, right), flags, predicate, label)


def ordered(roots: Iterable[Term]) -> list[Term]:
    """Every term under `roots`, operands first. Iterative: chains can be very deep."""
    order: list[Term] = []
    seen: set[Term] = set()
    stack = list(roots)[::-1]
    while stack:
        term = stack[-1]
        if term in seen:
            stack.pop()
            continue
        for arg in term.args:
            if arg not in seen:
                stack.append(arg)
                break
        else:
            seen.add(term)
            order.append(stack.pop())
    return order


def inputs_of(roots: Iterable[Term]) -> dict[str, Type]:
    return {term.detail: term.type for term in ordered(roots) if term.op == "input"}


def transform(roots: Sequence[Term], change: Callable[[Term, tuple[Term, ...]], Term]) -> tuple[Term, ...]:
    """Rebuild a graph; `change` gets each term and its already rebuilt operands."""
    new: dict[Term, Term] = {}
    for term in ordered(roots):
        new[term] = change(term, tuple([new[arg] for arg in term.args]))
    return tuple(new[root] for root in roots)


def reflagged(roots: tuple[Term, ...], *, add: Flags = NO_FLAGS, keep: Flags | None = None) -> tuple[Term, ...]:
    def change(term: Term, args: tuple[Term, ...]) -> Term:
        return term.rebuilt(args, (term.flags if keep is None else term.flags & keep) | add) if args else term

    return transform(roots, change)


@contextmanager
def paused_gc() -> Iterator[None]:
    """Building a large graph makes no garbage, yet the collector would walk it again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if gc.get_count()[0] > _LARGE_GRAPH and not gc.get_freeze_count():
                # Moves everything to the oldest generation, without the two walks that it takes to get there.
                gc.freeze()
                gc.unfreeze()
                # The collector does not count what arrives that way, so alone it would never free the earlier graphs.
                if next(_large_graphs) % _GRAPHS_BETWEEN_COLLECTIONS == 0:
                    gc.collect()
            gc.enable()


Row = tuple[str, Type, tuple[int, ...], Flags, Any, Rounding | None, str]
Flat = tuple[tuple[Row, ...], tuple[int, ...]]


def flatten(roots: Sequence[Term]) -> Flat:
    """A graph as flat, hashable data: a key for caches, and safe to pickle at any depth."""
    order = ordered(roots)
    index = {term: i for i, term in enumerate(order)}
    rows = tuple((t.op, t.type, tuple([index[arg] for arg in t.args]), t.flags, t.detail, t.rounding, t.label)
                 for t in order)
    return rows, tuple(index[root] for root in roots)


def unflatten(flat: Flat) -> tuple[Term, ...]:
    rows, roots = flat
    terms: list[Term] = []
    for op, type_, args, flags, detail, rounding, label in rows:
        terms.append(Term(op, type_, tuple([terms[i] for i in args]), flags, detail, label, rounding))
    return tuple(terms[i] for i in roots)
