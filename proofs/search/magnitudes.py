"""True values that are too large or too small to compute, as `ldexp` makes them, known by their exponents."""

from collections.abc import Mapping

from semantics.environment import Environment
from semantics.evaluation import evaluate
from semantics.exact import decode
from semantics.formats import Format
from semantics.integers import as_signed
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Term, ordered

_FAR = 1 << 24  # In binades: beyond every format's range, and the slack of one binade for each product.


def are_far_apart(ours: Term, theirs: Term, inputs: Mapping[str, int]) -> bool:
    """Whether two products differ over the reals by more than any format spans."""
    first, second = _binade(ours, inputs), _binade(theirs, inputs)
    return first is not None and second is not None and abs(first - second) > _FAR


def _binade(root: Term, inputs: Mapping[str, int]) -> int | None:
    """None unless the term only multiplies and scales finite values other than zero."""
    binades: dict[Term, int] = {}
    for term in ordered([root]):
        if not isinstance(term.type, Format):
            if any(isinstance(arg.type, Format) for arg in term.args):
                return None
        elif (binade := _own_binade(term, binades, inputs)) is None:
            return None
        else:
            binades[term] = binade
    return binades.get(root)


def _own_binade(term: Term, binades: Mapping[Term, int], inputs: Mapping[str, int]) -> int | None:
    if not term.args:
        number = decode(term.format, inputs[term.detail] if term.op == "input" else term.detail)
        return number.binade() if number.numerator and number.denominator else None
    if term.op == "ldexp":
        (power,) = evaluate(term.args[1:], inputs, Environment())
        return None if power is None else binades[term.args[0]] + as_signed(power, term.args[1].type.width)
    if term.op == "fmul" or OPERATIONS[term.op].kind is Kind.SIGN:
        return sum(binades[arg] for arg in term.args)
    return None
