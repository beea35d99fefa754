"""Both sides of a case with their choices of NaNs and frozen values made explicit.

The target's choices become inputs, so a proof covers them all. The source follows the target where a guess says how,
as far as it may. A prover may then take all NaNs for equal: where the bits of an output's NaN are in doubt, further
outputs compare them, each being poison where its side may give some kind of NaN.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proofs.explicit.building import FALSE, TRUE, choice, is_nan
from proofs.explicit.payloads import Fractions, Shapes, fraction_of_nan
from proofs.explicit.sides import ExplicitSide, NanChoice
from proofs.explicit.tidying import as_floats, without_needless_bitcasts
from proofs.fingerprints import fingerprints, unsigned
from semantics import nans
from semantics.formats import Format, Type
from semantics.poison import poison_if
from semantics.terms import Term, apply, comparison, constant, ordered, variable

NAN_INPUT = "<nan>"  # Starts the name of an input that stands for any NaN.
_PLAIN = frozenset({"fadd", "fsub", "fmul", "fdiv", "fma", "mad", "sqrt", "fpext"})


class Explicit(NamedTuple):
    source: tuple[Term, ...]
    target: tuple[Term, ...]
    assumptions: tuple[Term, ...]
    subjects: tuple[int, ...]  # For each output, the original one that it is about.


def made_explicit(source: Sequence[Term], target: Sequence[Term], assumptions: Sequence[Term], terms: Sequence[Term],
                  nan_bits: bool, target_is_machine: bool) -> Explicit:
    """`terms` are all those under the three, in that order, operands first."""
    if len(source) == 1 and not assumptions and _is_plain_arithmetic(source[0], terms):
        return Explicit(tuple(source), tuple(target), (), (0,))
    shapes = Shapes(target_is_machine)
    if any(term.op in ("arbitrary", "bitcast") for term in terms) or nans.read_as_bits(terms):
        source, target = without_needless_bitcasts(source), without_needless_bitcasts(target)
        if nan_bits and source:
            source, target = zip(*map(as_floats, source, target), strict=True)
        orders = ordered(source), ordered(target)
        pairing = _Pairing(*orders, target if nan_bits else (), shapes, nan_bits)
        ours = ExplicitSide(orders[0], pairing.our_nans, pairing.our_frozen, False, target_is_machine)
        theirs = ExplicitSide(orders[1], pairing.their_nans, pairing.their_frozen, target_is_machine, False)
        source, target = [ours.new[root] for root in source], [theirs.new[root] for root in target]
        assumptions = _explicit_assumptions(assumptions)
    else:
        ours = ExplicitSide((), {}, {}, False, target_is_machine)
        theirs = ExplicitSide((), {}, {}, target_is_machine, False)
    outputs = [(a, b, index) for index, (a, b) in enumerate(zip(source, target, strict=True))]
    if nan_bits:
        comparer = _NanComparer(ours, theirs, shapes)
        outputs += [(*pair, index) for a, b, index in list(outputs) if isinstance(a.type, Format)
                    for pair in comparer.outputs(a, b)]
    return Explicit(tuple(a for a, _, _ in outputs), tuple(b for _, b, _ in outputs), tuple(assumptions),
                    tuple(index for _, _, index in outputs))


def _is_plain_arithmetic(ours: Term, terms: Sequence[Term]) -> bool:
    """The common case, quickly: any NaN in the inputs of either side reaches the source's result, which computes it."""
    if ours.op not in _PLAIN:
        return False
    split = terms.index(ours) + 1
    names = {term.detail for term in terms[:split] if term.op == "input"}
    others = (term for term in terms if term.op not in _PLAIN and term.op != "fneg")
    return all(term.detail in names if term.op == "input" else
               term.op == "constant" and isinstance(term.type, Format) and nans.is_never_nan(term) for term in others)


def _explicit_assumptions(assumptions: Sequence[Term]) -> list[Term]:
    """They are read as written, so their arithmetic gives the preferred NaN."""
    tidy = without_needless_bitcasts(assumptions)
    side = ExplicitSide(ordered(tidy), {}, {}, False, False)
    return [side.new[root] for root in tidy]


class _Pairing:
    """Gives the target's choices inputs, and each of the source's that of its likeliest twin."""

    def __init__(self, source: list[Term], target: list[Term], outputs: Sequence[Term], shapes: Shapes,
                 nan_bits: bool) -> None:
        self._prints: dict[Term, int] = {}
        fingerprints(source + target, self._prints)
        our_frozen, their_frozen = ([term for term in side if term.op == "arbitrary"] for side in (source, target))
        self.their_frozen = {term: variable(f"<frozen>{i}", term.type) for i, term in enumerate(their_frozen)}
        self.our_frozen = {term: self.their_frozen[twin] for term, twin in self._twins(our_frozen, their_frozen)}

        our_read, their_read = (nans.computed_behind(nans.read_as_bits(side)) for side in (source, target))
        # Once the source has read a NaN, it can follow one that the target only returns through an input.
        returned = [twin for _, twin in self._twins(our_read, nans.computed_behind(outputs))]
        their_read = list(dict.fromkeys(their_read + returned))
        models = {term: variable(f"{NAN_INPUT}{i}", term.type) for i, term in enumerate(their_read)}
        inputs = [term for term in target if term.op == "input"]
        self.our_nans = {term: NanChoice(constant(term.type, term.format.nan_bits), False) for term in our_read}
        for term, twin in self._twins(our_read, inputs):
            self.our_nans[term] = NanChoice(self._signed_as(term, twin, twin), True)
        pairs = list(self._twins(our_read, their_read))
        doubtful = {twin for term, twin in pairs if nan_bits and not shapes.covers(term, twin)}
        # A twin's own fraction is then always permitted, so neither side needs to ask.
        unchecked = {twin for _, twin in pairs} - doubtful
        for term, twin in pairs:
            self.our_nans[term] = NanChoice(self._signed_as(term, twin, models[twin]), twin not in unchecked)
        self.their_nans = {term: NanChoice(model, term not in unchecked) for term, model in models.items()}

    def _twins(self, ours: Sequence[Term], theirs: Sequence[Term]) -> Iterator[tuple[Term, Term]]:
        """Equal terms pair up in order."""
        waiting: dict[tuple[int, Type], list[Term]] = {}
        for twin in reversed(theirs):
            waiting.setdefault((unsigned(self._prints[twin]), twin.type), []).append(twin)
        for term in ours:
            if twins := waiting.get((unsigned(self._prints[term]), term.type)):
                yield term, twins.pop() if len(twins) > 1 else twins[0]

    def _signed_as(self, term: Term, twin: Term, model: Term) -> Term:
        return model if self._prints[term] == self._prints[twin] else apply("fneg", model)


class _NanComparer:
    def __init__(self, ours: ExplicitSide, theirs: ExplicitSide, shapes: Shapes) -> None:
        self._sides, self._shapes = (ours, theirs), shapes
        self._fractions: dict[Format, list[Fractions]] = {}

    def outputs(self, ours: Term, theirs: Term) -> Iterator[tuple[Term, Term]]:
        """A NaN's sign and its payload are chosen apart, so they are compared apart."""
        if nans.is_never_nan(ours) or nans.is_never_nan(theirs):
            return
        for negative in (False, True):
            permitted = self._sides[0].may_have_sign(ours, negative)
            if permitted is not TRUE and (given := self._sides[1].may_have_sign(theirs, negative)) is not FALSE:
                yield _poison_where(ours, permitted), _poison_where(theirs, given)
        if self._sides[0].shows_a_choice(ours) or not self._shapes.covers(ours, theirs):
            our_fractions, their_fractions = self._fractions_of(ours.format)
            yield (_poison_where(ours, our_fractions.permitted_by(ours)),
                   _poison_where(theirs, their_fractions.permitted_by(theirs)))

    def _fractions_of(self, fmt: Format) -> list[Fractions]:
        if fmt not in self._fractions:
            fraction = fraction_of_nan(variable(f"{NAN_INPUT}{fmt}", fmt))
            self._fractions[fmt] = [Fractions(fraction, fmt, side.on_machine, side.against_machine,
                                              side.chosen_fraction) for side in self._sides]
        return self._fractions[fmt]


def _poison_where(value: Term, condition: Term) -> Term:
    """False, but poison where the value is, or is a NaN that meets the condition."""
    return poison_if(choice(is_nan(value), condition, FALSE), comparison("compare", "false", value, value))
