"""One side of a case, rebuilt so that no kernel is asked for the bits of a NaN that is not an input."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from proofs.explicit.building import (
    FALSE,
    TRUE,
    bits_of_kept,
    choice,
    equal,
    is_nan,
    masked,
    negation,
    solved,
    truth,
    with_bits,
)
from proofs.explicit.payloads import Fractions, fraction_of_nan
from semantics import nans
from semantics.float_classes import FloatClass
from semantics.formats import BOOL, Integer
from semantics.operations import operand_with_nan_bits
from semantics.poison import poison_if
from semantics.terms import Term, apply, comparison, constant


class NanChoice(NamedTuple):
    """The NaN that an arithmetic term gives: the sign and fraction of an input, or the preferred fraction."""

    model: Term
    checked: bool  # False where the fraction is known to be permitted whenever it matters.


class ExplicitSide:
    def __init__(self, order: Sequence[Term], choices: Mapping[Term, NanChoice], frozen: Mapping[Term, Term],
                 on_machine: bool, against_machine: bool) -> None:
        """`choices` is for arithmetic whose NaN is read, and `frozen` gives inputs for `arbitrary` terms."""
        self.on_machine, self.against_machine = on_machine, against_machine
        self.new: dict[Term, Term] = {}
        self._choices: dict[Term, NanChoice] = {}
        self._bits: dict[Term, Term] = {}
        self._signs: dict[Term, Term] = {}
        self._fractions: dict[Term, Term] = {}
        self._open_signs: dict[tuple[Term, bool], Term] = {}
        for term in order:
            args = tuple([self.new[arg] for arg in term.args])
            self.new[term] = frozen.get(term) or self._rebuilt(term, args)
            if term in choices:
                self._choices[self.new[term]] = choices[term]

    def may_have_sign(self, value: Term, negative: bool) -> Term:
        """For an output that is NaN."""
        return solved((value, negative), self._open_signs, _sign_needs, self._may_have_sign)

    def chosen_fraction(self, term: Term) -> Term | None:
        """For arithmetic whose NaN is read: an output must show the same one."""
        return self._fraction(term) if term in self._choices else None

    def shows_a_choice(self, value: Term) -> bool:
        return bool(self._choices) and any(term in self._choices for term in nans.computed_behind([value]))

    def _may_have_sign(self, key: tuple[Term, bool], parts: list[Term]) -> Term:
        term, negative = key
        if nans.is_never_nan(term):
            # Either answer is right. This one makes a source of arithmetic and numbers plainly free.
            return TRUE
        if (nans.is_computed(term) and term not in self._choices) or term.op == "arbitrary":
            return TRUE
        if parts:
            return choice(term.args[0], *parts) if term.op == "select" else parts[0]
        is_negative = self._sign(term)
        return is_negative if negative else negation(is_negative)

    def _rebuilt(self, term: Term, args: tuple[Term, ...]) -> Term:
        index = operand_with_nan_bits(term) if args else None
        if index is None or args[index].op == "input":
            return term if args == term.args else term.rebuilt(args)
        value = args[index]
        if term.op == "bitcast":
            return solved(value, self._bits, _bits_needs, self._bits_of)
        if term.op == "copysign":
            return term.rebuilt((args[0], value if _has_plain_sign(value) else self._with_sign_shown(value)))
        assert term.op == "is_fpclass"
        quiet = masked(self._fraction(value), value.format.quiet_bit)
        signals = equal(quiet, constant(quiet.type, 0))
        otherwise = Term(term.op, BOOL, args, detail=term.detail & ~int(FloatClass.NAN))
        return choice(is_nan(value), signals if term.detail & FloatClass.SNAN else negation(signals),
                      otherwise)

    def _with_sign_shown(self, value: Term) -> Term:
        one = value.format.one_bits
        unit = choice(self._sign(value), constant(value.type, one | value.format.sign_bit), constant(value.type, one))
        return choice(is_nan(value), unit, value)

    def _bits_of(self, term: Term, parts: list[Term]) -> Term:
        word, fmt = Integer(term.type.width), term.format
        if not (nans.is_computed(term) or nans.kept_operands(term)):
            return bits_of_kept(term)
        if nans.is_never_nan(term):
            return apply("bitcast", term, to=word)
        if not parts:
            sign = choice(self._sign(term), constant(word, fmt.sign_bit), constant(word, 0))
            nan = apply("or", sign, with_bits(self._fraction(term), fmt.infinity_bits))
            return choice(is_nan(term), nan, apply("bitcast", term, to=word))
        if term.op == "select":
            return apply("select", term.args[0], *parts)
        if term.op == "poison_if":
            return poison_if(term.args[0], parts[0])
        if term.op == "fneg":
            return apply("xor", parts[0], constant(word, fmt.sign_bit))
        return masked(parts[0], fmt.sign_bit - 1)

    def _sign(self, value: Term) -> Term:
        """Whether a value that is NaN is negative."""
        return solved(value, self._signs, _nan_sign_needs, self._sign_of)

    def _sign_of(self, term: Term, parts: list[Term]) -> Term:
        if nans.is_never_nan(term) or term.op == "fabs":
            return FALSE
        if parts:
            return choice(term.args[0], *parts) if term.op == "select" else (
                negation(parts[0]) if term.op == "fneg" else parts[0])
        if nans.is_computed(term):
            return self._sign(self._choices[term].model) if term in self._choices else FALSE
        if term.op == "constant":
            return truth(term.detail & term.format.sign_bit)
        if term.op == "bitcast":
            return comparison("icmp", "slt", term.args[0], constant(term.args[0].type, 0))
        giver, flags = (term.args[1], term.flags) if term.op == "copysign" else (term, None)
        unit = Term("copysign", term.type, (constant(term.type, term.format.one_bits), giver), flags or frozenset())
        return comparison("compare", "olt", unit, constant(term.type, 0))

    def _fraction(self, value: Term) -> Term:
        """Of a value that is NaN."""
        return solved(value, self._fractions, _kept_operands, self._fraction_of)

    def _fraction_of(self, term: Term, parts: list[Term]) -> Term:
        fmt = term.format
        preferred = constant(Integer(fmt.width), fmt.quiet_bit)
        if parts:
            return choice(term.args[0], *parts) if term.op == "select" else parts[0]
        if nans.is_never_nan(term) or (nans.is_computed(term) and term not in self._choices):
            return preferred
        if not nans.is_computed(term):
            return masked(bits_of_kept(term), fmt.min_normal_bits - 1)
        model, checked = self._choices[term]
        fraction = fraction_of_nan(model.args[0] if model.args else model)
        if not checked:
            return with_bits(fraction, fmt.quiet_bit) if self.on_machine or self.against_machine else fraction
        permitted = Fractions(fraction, fmt, self.on_machine, self.against_machine).permitted_by(term)
        return choice(permitted, fraction, preferred)


def _kept_operands(term: Term) -> tuple[Term, ...]:
    return () if nans.is_never_nan(term) else nans.kept_operands(term)


def _bits_needs(term: Term) -> tuple[Term, ...]:
    """A flag can change a zero's sign or make poison, which only the term itself shows."""
    return () if term.flags or term.op == "copysign" else nans.kept_operands(term)


def _nan_sign_needs(term: Term) -> tuple[Term, ...]:
    return () if term.op in ("fabs", "copysign") else _kept_operands(term)


def _sign_needs(key: tuple[Term, bool]) -> list[tuple[Term, bool]]:
    term, negative = key
    return [(arg, negative != (term.op == "fneg")) for arg in _nan_sign_needs(term)]


def _has_plain_sign(value: Term) -> bool:
    """Whether every kernel knows its sign, even if it is NaN."""
    while value.op in ("fneg", "poison_if") and not value.flags:
        value = value.args[-1]
    return value.op == "input" or nans.is_never_nan(value) or (value.op == "fabs" and "nsz" not in value.flags)
