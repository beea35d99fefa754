"""Splits operations that make a choice about a hidden value, and respells some as those that provers know best."""

from collections.abc import Sequence

from semantics.flags import FAST, POISONING
from semantics.formats import Format
from semantics.integers import as_signed
from semantics.poison import is_poison, poison_if
from semantics.terms import Term, apply, constant, transform

# Marks, among the flags, for a hidden value.
FUSABLE = "<fusable>"  # The product of an fmuladd: rounded as written, and its add may read it exactly.
RECIPROCAL = "<reciprocal>"  # The 1/y of an arcp division: exact as written, and its multiply may read it rounded.

_WHOLE_FIRST = {"lround": "round", "lrint": "rint"}
_NARROWED = {("sitofp", "sext"): "sitofp", ("sitofp", "zext"): "uitofp", ("uitofp", "zext"): "uitofp"}


def literal_bits(term: Term) -> int | None:
    """The bits of a floating-point constant, also under fneg and fabs."""
    signs = []
    while term.op in ("fneg", "fabs"):
        signs.append(term.op)
        term = term.args[0]
    if term.op != "constant" or not isinstance(term.type, Format):
        return None
    bits: int = term.detail
    for op in reversed(signs):
        bits = bits ^ term.type.sign_bit if op == "fneg" else bits & ~term.type.sign_bit
    return bits


def is_unit(term: Term) -> bool:
    bits = literal_bits(term)
    return bits is not None and bits & ~term.format.sign_bit == term.format.one_bits


def _normal_power(fmt: Format, exponent: Term) -> Term | None:
    """Two to a constant power, if no mode flushes it. Every stage knows more of a product than of `ldexp`."""
    power = as_signed(exponent.detail, exponent.type.width) if exponent.op == "constant" else None
    if power is None or not fmt.min_exponent <= power <= fmt.max_exponent:
        return None
    return constant(fmt, fmt.one_bits + power * fmt.min_normal_bits)


def _frozen(value: Term, label: str = "") -> Term:
    return apply("select", is_poison(value), apply("arbitrary", value), value, label=label)


def _nearest_integer(term: Term, operand: Term) -> Term:
    """Out of range the result is any integer, but not poison."""
    whole = Term(_WHOLE_FIRST[term.op], operand.type, (operand,), term.flags & POISONING, rounding=term.rounding)
    return poison_if(is_poison(whole), _frozen(apply("fptosi", whole, to=term.type)), term.label)


def _from_narrow_integer(term: Term, extended: Term) -> Term:
    op = term.op
    while (op, extended.op) in _NARROWED:
        op, extended = _NARROWED[op, extended.op], extended.args[0]
    return Term(op, term.type, (extended,), term.flags, label=term.label, rounding=term.rounding)


def expand(roots: Sequence[Term], reciprocals: bool = True) -> tuple[Term, ...]:
    """Without `reciprocals`, the graph is fit only for evaluation as written."""

    def split(term: Term, args: tuple[Term, ...]) -> Term:
        if term.op == "fmuladd":
            # `!fpmath` bounds the error of the result, which an error in the product could exceed without limit.
            product = Term("fmul", term.type, args[:2], term.flags & FAST | {FUSABLE}, rounding=term.rounding)
            return Term("fadd", term.type, (product, args[2]), term.flags, label=term.label, rounding=term.rounding)
        if term.op == "ldexp" and (factor := _normal_power(term.format, args[1])):
            return Term("fmul", term.type, (args[0], factor), term.flags, label=term.label, rounding=term.rounding)
        if term.op == "freeze":
            return _frozen(args[0], term.label)
        if term.op in _WHOLE_FIRST:
            return _nearest_integer(term, args[0])
        if (term.op, args and args[0].op) in _NARROWED:
            return _from_narrow_integer(term, args[0])
        if reciprocals and term.op == "fdiv" and "arcp" in term.flags and not any(map(is_unit, args)):
            one = constant(term.type, term.format.one_bits)
            reciprocal = Term("fdiv", term.type, (one, args[1]), term.flags | {RECIPROCAL}, rounding=term.rounding)
            return Term("fmul", term.type, (args[0], reciprocal), term.flags, label=term.label, rounding=term.rounding)
        return term if args == term.args else term.rebuilt(args)

    return transform(roots, split)
