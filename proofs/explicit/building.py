"""Truth values and bit fields as terms, with constants folded."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from semantics.formats import BOOL, Format, Integer
from semantics.terms import Term, apply, comparison, constant

K = TypeVar("K")
V = TypeVar("V")

TRUE, FALSE = constant(BOOL, 1), constant(BOOL, 0)


def truth(holds: object) -> Term:
    return TRUE if holds else FALSE


def negation(p: Term) -> Term:
    return truth(not p.detail) if p.op == "constant" else apply("xor", p, TRUE)


def any_of(parts: Iterable[Term]) -> Term:
    result = FALSE
    for part in parts:
        if part is TRUE:
            return TRUE
        if part is not FALSE:
            result = part if result is FALSE else apply("or", result, part)
    return result


def choice(condition: Term, a: Term, b: Term) -> Term:
    if condition.op == "constant" or a is b:
        return a if condition.detail else b
    return apply("select", condition, a, b)


def is_nan(value: Term) -> Term:
    if value.op == "constant":
        return truth(value.format.is_nan(value.detail))
    return comparison("compare", "uno", value, value)


def equal(a: Term, b: Term) -> Term:
    return truth(a.detail == b.detail) if a.op == b.op == "constant" else comparison("icmp", "eq", a, b)


def masked(word: Term, mask: int) -> Term:
    return constant(word.type, word.detail & mask) if word.op == "constant" else apply(
        "and", word, constant(word.type, mask))


def with_bits(word: Term, mask: int) -> Term:
    return constant(word.type, word.detail | mask) if word.op == "constant" else apply(
        "or", word, constant(word.type, mask))


def bits_of_kept(value: Term) -> Term:
    """Of a value that neither arithmetic nor a move made."""
    word = Integer(value.type.width)
    if value.op == "constant":
        return constant(word, value.detail)
    return value.args[0] if value.op == "bitcast" else apply("bitcast", value, to=word)


def moved_fraction(bits: Term, own: Format, wanted: Format, precision: int) -> Term:
    """A NaN's fraction once it has been converted to `wanted`, by way of a format of this precision."""
    kept = masked(bits, own.min_normal_bits - (1 << max(own.precision - precision, 0)))
    word, shift = Integer(wanted.width), wanted.precision - own.precision
    if kept.op == "constant":
        return constant(word, kept.detail << shift if shift >= 0 else kept.detail >> -shift)
    if shift < 0:
        kept = apply("lshr", kept, constant(kept.type, -shift))
    if own.width != wanted.width:
        kept = apply("zext" if own.width < wanted.width else "trunc", kept, to=word)
    return apply("shl", kept, constant(word, shift)) if shift > 0 else kept


def solved(root: K, known: dict[K, V], needs: Callable[[K], Sequence[K]], combine: Callable[[K, list[V]], V]) -> V:
    """A recursive definition, worked out without recursion and remembered in `known`."""
    stack = [root]
    while stack:
        key = stack[-1]
        if key in known:
            stack.pop()
            continue
        parts = needs(key)
        if waiting := [part for part in parts if part not in known]:
            stack += waiting
        else:
            known[key] = combine(key, [known[part] for part in parts])
    return known[root]
