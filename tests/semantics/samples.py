"""Edge-heavy inputs, and one small graph for each operation."""

from proofs.search.sampling import directed_inputs
from semantics.arrays import to_bits
from semantics.formats import BOOL, Format, Integer
from semantics.integers import INTEGER_OPERATIONS
from semantics.operations import OPERATIONS
from semantics.terms import Term, apply, comparison, inputs_of, variable


def every_operation(fmt, other, word=Integer(8)):  # noqa: B008
    """`other` is a format that holds `fmt`."""
    a, b, c = (variable(name, fmt) for name in "abc")
    i, j = variable("i", word), variable("j", word)
    special = {
        "fpext": [apply("fpext", a, to=other)],
        "fptrunc": [apply("fptrunc", variable("w", other), to=fmt)],
        "select": [apply("select", variable("p", BOOL), a, b)],
        "bitcast": [apply("bitcast", apply("minnum", a, apply("sitofp", i, to=fmt)), to=Integer(fmt.width)),
                    apply("bitcast", variable("n", Integer(fmt.width)), to=fmt)],
        "copysign": [apply("copysign", a, b)],
        "is_power_of_two": [apply("is_power_of_two", a, to=BOOL)],
        "icmp": [comparison("icmp", predicate, i, j) for predicate in ("eq", "ult", "sge")],
        "trunc": [apply("trunc", i, to=Integer(3))],
        **{op: [apply(op, i, to=Integer(word.width + 3))] for op in ("zext", "sext")},
        **{op: [apply(op, i, to=fmt)] for op in ("sitofp", "uitofp")},
        **{op: [apply(op, a, to=word)] for op in ("fptosi", "fptoui")},
        **{op: [comparison(op, predicate, a, b) for predicate in ("olt", "ueq", "oge")] for op in ("fcmp", "compare")},
    }
    return [term for op, operation in OPERATIONS.items() for term in special.get(op) or [
        Term(op, word, (i, j)) if op in INTEGER_OPERATIONS else apply(op, *(a, b, c)[:operation.arity])]]


def rows(roots, count, seed=0):
    """The same inputs as arrays, and as one dictionary of bits per row."""
    arrays, types = directed_inputs(roots, count, seed), inputs_of(roots)
    columns = [
        (to_bits(types[name], x) if isinstance(types[name], Format) else x).tolist() for name, x in arrays.items()
    ]
    return arrays, [dict(zip(arrays, row, strict=True)) for row in zip(*columns, strict=True)]
