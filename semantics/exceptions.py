"""Where an operation is known to raise no floating-point exception."""

from semantics.environment import Environment, Rounding
from semantics.evaluation import evaluate
from semantics.exact import decode
from semantics.formats import Format
from semantics.operations import OPERATIONS, Detail
from semantics.terms import Term


def raises_nothing(term: Term) -> bool:
    """Whether it works on ordinary constants and is exact, in every rounding and denormal mode."""
    operation = OPERATIONS[term.op]
    if operation.library or not all(arg.op == "constant" and _is_ordinary(arg, arg.detail) for arg in term.args):
        return False
    if not isinstance(term.type, Format):
        return operation.detail is Detail.FLOAT_PREDICATE
    sides = [Term(term.op, term.type, term.args, rounding=way) for way in (Rounding.UP, Rounding.DOWN)]
    above, below = evaluate(sides, {}, Environment())
    if above is None or below is None or not _is_ordinary(term, above):
        return False
    return above == below or above | below == term.type.sign_bit  # An exact zero's sign depends on the direction.


def _is_ordinary(term: Term, bits: int) -> bool:
    """An integer, a zero or a normal value."""
    if not isinstance(term.type, Format):
        return True
    number = decode(term.type, bits)
    return number.is_zero or (bool(number.denominator) and number.binade() >= term.type.min_exponent)
