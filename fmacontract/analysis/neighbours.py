"""Short walks among the terms near a site."""

from collections.abc import Callable, Iterable

from fmacontract.analysis.flow import Flow
from semantics.exact import decode
from semantics.expansion import literal_bits
from semantics.multiply_adds import MULTIPLY_ADDS, SUMS, Signed, factors_of, stripped
from semantics.operations import OPERATIONS, Operation
from semantics.signatures import TypeSlot
from semantics.terms import Term

MAX_NEIGHBOURS = 32  # Terms looked at by any one walk.


def walk(starts: Iterable[Term], following: Callable[[Term], Iterable[Term]]) -> list[Term]:
    """The nearest terms, breadth first."""
    found = list(dict.fromkeys(starts))
    for term in found:
        if len(found) >= MAX_NEIGHBOURS:
            break
        found += [other for other in dict.fromkeys(following(term)) if other not in found]
    return found


def operation_of(term: Term) -> Operation:
    """An input or a constant has none of an operation's traits, like a bitcast."""
    return OPERATIONS[term.op if term.args else "bitcast"]


def users_of(flow: Flow, term: Term) -> list[Term]:
    return flow.users.get(term, [])[:MAX_NEIGHBOURS]


def users_past_negation(flow: Flow, term: Term) -> list[Term]:
    users = users_of(flow, term)
    return users + [last for user in users if user.op == "fneg" for last in users_of(flow, user)]


def multiplies(term: Term) -> bool:
    return term.op == "fmul" or term.op in MULTIPLY_ADDS


def products_of(flow: Flow, factor: Term) -> list[Term]:
    return flow.products.get(factor, [])[:MAX_NEIGHBOURS]


def summands(term: Term) -> list[Signed]:
    """The operands that a term only adds, subtracts or converts."""
    if term.op == "fneg" or operation_of(term).changes_format:
        return [Signed(term.args[0], term.op == "fneg")]
    if term.op in SUMS:
        operands = [Signed(term.args[0], False), Signed(term.args[1], term.op == "fsub")]
    elif term.op in MULTIPLY_ADDS:
        operands = [Signed(term.args[2], False)]
    else:
        return []
    # Adding a huge constant is the usual way of rounding to an integer; what comes out is a new value.
    return [] if any(is_huge(operand) for operand, _ in operands) else operands


def alternatives(flow: Flow, term: Term) -> list[Term]:
    """The values that a select, a phi or a shuffle may take."""
    if term.op == "select":
        return list(term.args[1:])
    return [*flow.incoming.get(term, ()), *flow.carried.get(term, ())]


def is_square(term: Term) -> bool:
    """x*x, or the same with a weight: (w*x)*x or w*(x*x)."""
    if not multiplies(term):
        return False
    a, b = factors_of(term)
    inner = [(factors_of(one), other) for one, other in ((a, b), (b, a)) if one.op == "fmul"]
    return a is b or any(other in factors or factors[0] is factors[1] for factors, other in inner)


def magnitude(term: Term) -> float | None:
    bits = literal_bits(term)
    return None if bits is None else abs(float(decode(term.format, bits)))


def is_huge(term: Term) -> bool:
    """A constant so large that its neighbours are whole numbers."""
    return term.op == "constant" and (magnitude(term) or 0) >= 2.0 ** (term.format.precision - 1)


def same_value(a: Term, b: Term) -> bool:
    """Up to sign, for constants."""
    return a is b or (a.op == b.op == "constant" and a.type == b.type and magnitude(a) == magnitude(b))


def same_factors(a: Term, b: Term) -> bool:
    (w, x), (y, z) = factors_of(a), factors_of(b)
    return (same_value(w, y) and same_value(x, z)) or (same_value(w, z) and same_value(x, y))


def unconverted(term: Term) -> Term:
    """The value under any negations and changes of format."""
    term = stripped(term).term
    while operation_of(term).changes_format:
        term = stripped(term.args[0]).term
    return term


def is_from_integer(term: Term) -> bool:
    signature = operation_of(unconverted(term)).signature
    return signature.operands == (TypeSlot.INTEGER,) and signature.result is TypeSlot.FLOAT


def is_whole(term: Term) -> bool:
    return is_from_integer(term) or (term.op == "fsub" and all(map(is_from_integer, term.args)))
