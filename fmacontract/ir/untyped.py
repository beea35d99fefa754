"""Bits that have no type until they are read: what a machine loads, merges at a label or finds in a register."""

from collections.abc import Callable
from functools import cache, partial, reduce

from semantics.formats import BOOL, Integer, Type
from semantics.terms import Term, apply, constant


class _Raw(Integer):
    """Equal to no type that anything is read as."""


_raw = cache(_Raw)


class Untyped(Term):
    """Only its parts are ever operands, so a loaded vector becomes the floats that are read from it."""

    __slots__ = ("parts",)

    def __init__(self, op: str, width: int, args: tuple[Term, ...] = (), detail: object = None) -> None:
        super().__init__(op, _raw(width), args, detail=detail)
        self.parts: dict[tuple[int, Type], Term] = {}

    def part(self, start: int, type_: Type) -> Term:
        key = start, type_
        part = self.parts.get(key)
        if part is None:
            part = self.parts[key] = Part(self, start, type_)
        return part


class Part(Term):
    __slots__ = ("start", "whole")

    def __init__(self, whole: Untyped, start: int, type_: Type) -> None:
        super().__init__("part", type_, (whole,))
        self.whole = whole
        self.start = start


class Conditions(Untyped):
    """A flags register with one bit for each condition. Most are never tested, so each is built when it is read."""

    __slots__ = ("condition",)

    def __init__(self, count: int, condition: Callable[[int], Term]) -> None:
        super().__init__("conditions", count)
        self.condition = condition

    def part(self, start: int, type_: Type) -> Term:
        if type_ == BOOL:
            return self.condition(start)
        bits = (apply("shl", apply("zext", self.condition(start + at), to=type_), constant(type_, at))
                for at in range(type_.width))
        return reduce(partial(apply, "or"), bits)
