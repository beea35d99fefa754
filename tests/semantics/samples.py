"""Edge-heavy inputs, and one small graph for each operation."""

from proofs.search.sampling import directed_inputs
from semantics.arrays import to_bits
from semantics.formats import BOOL, Format, Integer
from semantics.operations import OPERATIONS, Detail
from semantics.signatures import TypeSlot
from semantics.terms import Term, apply, inputs_of, variable

DETAILS = {Detail.FLOAT_PREDICATE: ["olt", "ueq", "oge"], Detail.INTEGER_PREDICATE: ["eq", "ult", "sge"],
           Detail.CLASS_MASK: [0b0010110011, 0b1101001100]}


def every_operation(fmt, other, word=Integer(8)):  # noqa: B008
    """Built from the signatures, for all but the maths library. `other` is a format that holds `fmt`."""
    a, i = variable("a", fmt), variable("i", word)
    special = {
        "fptrunc": [apply("fptrunc", variable("w", other), to=fmt)],
        "bitcast": [apply("bitcast", apply("minnum", a, apply("sitofp", i, to=fmt)), to=Integer(fmt.width)),
                    apply("bitcast", variable("n", Integer(fmt.width)), to=fmt)],
        "trunc": [apply("trunc", i, to=Integer(3))],
        "bswap": [apply("bswap", variable("h", Integer(16)))],
    }
    return [term for op, operation in OPERATIONS.items() if not operation.library and op != "arbitrary"
            for term in special.get(op) or samples_of(op, fmt, other, word)]


def from_primitives(terms):
    """Those that every kernel can compute."""
    others = ("frem", "remainder", "frexp", "frexp_exponent", "lround", "lrint", "arbitrary")
    return [term for term in terms if term.op not in others]


def samples_of(op, fmt, other=None, word=Integer(8)):  # noqa: B008
    types = {TypeSlot.FLOAT: fmt, TypeSlot.ANY: fmt, TypeSlot.OTHER_FLOAT: other, TypeSlot.INTEGER: word,
             TypeSlot.BOOL: BOOL, TypeSlot.OTHER_INTEGER: Integer(word.width + 3)}
    operation = OPERATIONS[op]
    names = {fmt: iter("abc"), word: iter("ijk"), BOOL: iter("p")}
    args = tuple(variable(next(names[types[slot]]), types[slot]) for slot in operation.signature.operands)
    return [Term(op, types[operation.signature.result], args, detail=detail)
            for detail in DETAILS.get(operation.detail, [None])]


def rows(roots, count, seed=0):
    """The same inputs as arrays, and as one dictionary of bits per row."""
    arrays, types = directed_inputs(roots, count, seed), inputs_of(roots)
    columns = [
        (to_bits(types[name], x) if isinstance(types[name], Format) else x).tolist() for name, x in arrays.items()
    ]
    return arrays, [dict(zip(arrays, row, strict=True)) for row in zip(*columns, strict=True)]
