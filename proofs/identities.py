"""What `reassoc` permits of libm's functions: the source with some of their identities over the reals applied.

Whatever such a source permits, the written one does, so the other stages can go on from there.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

from semantics.expansion import RECIPROCAL, expand, literal_bits
from semantics.flags import FAST, NO_FLAGS, Flags
from semantics.formats import Format
from semantics.integers import as_signed, integer_range
from semantics.literals import parse_number
from semantics.operations import OPERATIONS
from semantics.terms import Term, constant, ordered, transform

MAX_SOURCES = 24
MAX_TERMS = 400


@dataclass(frozen=True)
class Exponent:
    """A constant integer, plus `factor` times another or times one."""

    name: str
    factor: int
    other: str | None = None

    def folded(self, names: dict[str, Term]) -> Term | None:
        """None unless both are constants, and the sum does not wrap."""
        first = names[self.name]
        second, width = names[self.other] if self.other else constant(first.type, 1), first.type.width
        if first.op != "constant" or second.op != "constant" or second.type != first.type or width == 1:
            return None
        total = as_signed(first.detail, width) + self.factor * as_signed(second.detail, width)
        return constant(first.type, total % (1 << width)) if total in integer_range(width, signed=True) else None


Pattern = str | float | Exponent | tuple[Any, ...]  # A name, a constant, or an operation and its operands.


class Identity(NamedTuple):
    before: tuple[Any, ...]
    after: Pattern
    needs: Flags = NO_FLAGS  # Beside `reassoc`. With `nnan`, it holds only where the left side is real.


_BASES = {"exp": ("log", math.e), "exp2": ("log2", 2.0), "exp10": ("log10", 10.0)}
_REAL = frozenset({"nnan"})


def _of_exponential(exp: str, log: str, base: float) -> Iterator[Identity]:
    yield Identity(("fmul", (exp, "a"), (exp, "b")), (exp, ("fadd", "a", "b")))
    yield Identity(("fdiv", (exp, "a"), (exp, "b")), (exp, ("fsub", "a", "b")))
    yield Identity(("fdiv", 1.0, (exp, "a")), (exp, ("fneg", "a")))
    yield Identity(("fdiv", "z", (exp, "a")), ("fmul", "z", (exp, ("fneg", "a"))))
    yield Identity(("sqrt", (exp, "a")), (exp, ("fmul", "a", 0.5)))
    yield Identity(("pow", (exp, "a"), "b"), (exp, ("fmul", "a", "b")))
    yield Identity((log, (exp, "a")), "a")
    yield Identity((exp, (log, "a")), "a", _REAL)
    yield Identity(("fadd", (log, "a"), (log, "b")), (log, ("fmul", "a", "b")), _REAL)
    yield Identity(("fsub", (log, "a"), (log, "b")), (log, ("fdiv", "a", "b")), _REAL)
    yield Identity((log, ("sqrt", "a")), ("fmul", (log, "a"), 0.5))
    if base.is_integer():
        yield Identity(("pow", base, "a"), (exp, "a"))
        yield Identity((log, ("pow", base, "a")), "a")


IDENTITIES = (
    *(identity for exp, (log, base) in _BASES.items() for identity in _of_exponential(exp, log, base)),
    Identity(("log2", ("fmul", "a", 0.5)), ("fsub", ("log2", "a"), 1.0)),
    *(Identity(("pow", 2.0 ** n, "a"), ("exp2", ("fmul", "a", float(n)))) for n in (-2, -1, 2, 3, 4)),
    *(Identity((log, (exp, "a")), ("fmul", "a", getattr(math, log)(base))) for exp, (own, base) in _BASES.items()
      for log in ("log", "log2", "log10") if log != own),
    Identity(("fmul", ("powi", "x", "m"), ("powi", "x", "n")), ("powi", "x", Exponent("m", 1, "n"))),
    Identity(("fmul", ("powi", "x", "m"), "x"), ("powi", "x", Exponent("m", 1))),
    Identity(("fdiv", ("powi", "x", "m"), "x"), ("powi", "x", Exponent("m", -1))),
    Identity(("pow", "a", 2.0), ("fmul", "a", "a")),
    Identity(("pow", "a", -1.0), ("fdiv", 1.0, "a")),
    Identity(("pow", "a", 0.5), ("sqrt", "a"), frozenset({"nsz", "ninf"})),
    Identity(("pow", "a", -0.5), ("fdiv", 1.0, ("sqrt", "a")), frozenset({"nsz", "ninf"})),
    Identity(("fmul", ("pow", "x", "a"), ("pow", "x", "b")), ("pow", "x", ("fadd", "a", "b")), _REAL),
    Identity(("fmul", ("pow", "x", "a"), ("pow", "y", "a")), ("pow", ("fmul", "x", "y"), "a"), _REAL),
    Identity(("fmul", ("pow", "x", "a"), "x"), ("pow", "x", ("fadd", "a", 1.0))),
    Identity(("fdiv", ("pow", "x", "a"), "x"), ("pow", "x", ("fadd", "a", -1.0))),
    Identity(("fdiv", 1.0, ("pow", "x", "a")), ("pow", "x", ("fneg", "a"))),
    Identity(("fdiv", "z", ("pow", "x", "a")), ("fmul", "z", ("pow", "x", ("fneg", "a")))),
    Identity(("fdiv", ("sin", "a"), ("cos", "a")), ("tan", "a")),
    Identity(("fdiv", ("cos", "a"), ("sin", "a")), ("fdiv", 1.0, ("tan", "a"))),
    Identity(("fmul", ("tan", "a"), ("cos", "a")), ("sin", "a")),
    Identity(("fdiv", ("sinh", "a"), ("cosh", "a")), ("tanh", "a")),
    Identity(("tan", ("atan", "a")), "a"),
    Identity(("sinh", ("asinh", "a")), "a"),
    Identity(("asinh", ("sinh", "a")), "a"),
    Identity(("atanh", ("tanh", "a")), "a"),
    *(Identity((outer, (inner, "a")), "a", _REAL)
      for outer, inner in (("sin", "asin"), ("cos", "acos"), ("cosh", "acosh"), ("tanh", "atanh"))),
)


def rewritten_sources(roots: tuple[Term, ...]) -> Iterator[tuple[Term, ...]]:
    """Of expanded graphs: each by one identity more than an earlier one, then the one where none is left to apply."""
    order = ordered(roots)
    if len(order) > MAX_TERMS or not any("reassoc" in term.flags and OPERATIONS[term.op].library for term in order):
        return
    waiting, count = deque([roots]), 0
    while waiting and count < MAX_SOURCES:
        for source in _steps(waiting.popleft()):
            yield source
            waiting.append(source)
            if (count := count + 1) == MAX_SOURCES:
                break
    if waiting:
        for _ in order:
            roots = next(_steps(roots), roots)
        yield roots


def _steps(roots: tuple[Term, ...]) -> Iterator[tuple[Term, ...]]:
    for term in ordered(roots):
        for identity in IDENTITIES if "reassoc" in term.flags else ():
            if new := _applied(identity, term):
                yield expand(_replaced(roots, term, new))


def _replaced(roots: Sequence[Term], old: Term, new: Term) -> tuple[Term, ...]:
    def change(term: Term, args: tuple[Term, ...]) -> Term:
        if term is old:
            return new
        return term if args == term.args else term.rebuilt(args)

    return transform(roots, change)


def _applied(identity: Identity, term: Term) -> Term | None:
    for names, matched in _matches(identity.before, term, {}):
        if all({"reassoc", *identity.needs} <= one.flags and one.rounding is None for one in matched):
            flags = reduce(frozenset.intersection, (one.flags for one in matched), FAST)
            return built(identity.after, names, term.format, flags)
    return None


def _matches(pattern: Any, term: Term, names: dict[str, Term]) -> Iterator[tuple[dict[str, Term], list[Term]]]:
    """Each way to bind the names, with the operations that it matches."""
    if isinstance(pattern, str):
        if _is_same(names.get(pattern, term), term):
            yield {pattern: term, **names}, []
    elif isinstance(pattern, float):
        if isinstance(term.type, Format) and literal_bits(term) == parse_number(term.type, repr(pattern)):
            yield names, []
    else:
        for args in _operand_orders(pattern[0], term):
            partial: list[tuple[dict[str, Term], list[Term]]] = [(names, [term])]
            for inner, arg in zip(pattern[1:], args, strict=True):
                partial = [(more, [*matched, *below]) for bound, matched in partial
                           for more, below in _matches(inner, arg, bound)]
            yield from partial


def _operand_orders(op: str, term: Term) -> list[tuple[Term, ...]]:
    """Empty if the term is another operation. An `arcp` division counts as written, not as its two halves."""
    if RECIPROCAL in term.flags:
        return []
    if term.op == "fmul" and RECIPROCAL in term.args[1].flags:
        return [(term.args[0], term.args[1].args[1])] if op == "fdiv" else []
    if term.op != op:
        return []
    return [term.args, term.args[::-1]] if OPERATIONS[op].commutative else [term.args]


def _is_same(a: Term, b: Term) -> bool:
    return a is b or (not a.args and (a.op, a.type, a.detail) == (b.op, b.type, b.detail))


def built(pattern: Pattern, names: dict[str, Term], fmt: Format, flags: Flags = NO_FLAGS) -> Term | None:
    if isinstance(pattern, str):
        return names[pattern]
    if isinstance(pattern, float):
        return constant(fmt, parse_number(fmt, repr(pattern)))
    if isinstance(pattern, Exponent):
        return pattern.folded(names)
    args = [arg for inner in pattern[1:] if (arg := built(inner, names, fmt, flags))]
    return Term(pattern[0], fmt, tuple(args), flags) if len(args) == len(pattern) - 1 else None
