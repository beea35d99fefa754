"""Every permitted result on every input of a tiny format, sharing no code with `semantics` or `proofs`.

Double holds the unrounded values of these formats exactly. An array has one row per input and one column per way that
the licensed choices can fall.
"""

from collections import Counter

import numpy as np

from tests.campaign.pairs import Node, nodes

POISON = 1e300
SIGNS = {"fneg": np.negative, "fabs": np.abs}
TESTS = {"olt": np.less, "oeq": np.equal, "uge": lambda a, b: ~(a < b), "une": np.not_equal}


def ordered_pick(a, b, smaller, nan_wins):
    first = np.where(a == b, np.signbit(a) == smaller, a < b if smaller else a > b)
    return np.where(first | np.isnan(a if nan_wins else b), a, b)


EXACT = {
    "fadd": np.add,
    "fsub": np.subtract,
    "fmul": np.multiply,
    "fdiv": np.divide,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "fma": lambda a, b, c: a * b + c,
    "fpext": np.positive,
    "fptrunc": np.positive,
    "minnum": lambda a, b: ordered_pick(a, b, True, False),
    "maximum": lambda a, b: ordered_pick(a, b, False, True),
}


def all_values(fmt):
    emin = 2 - 2 ** (fmt.exponent_bits - 1)
    sizes = {m * 2.0 ** (e - fmt.precision + 1) for e in range(emin, 2 - emin) for m in range(2 ** fmt.precision)}
    sizes = np.array([*sorted(sizes), np.inf])
    return np.concatenate([sizes, -sizes, [np.nan]])


def keys(x):
    return np.where(np.isnan(x), np.nan, x).view(np.int64)


def side_by_side(arrays):
    rows = max(len(x) for x in arrays)
    return np.concatenate([np.broadcast_to(x, (rows, x.shape[1])) for x in arrays], axis=1)


def distinct(*arrays):
    """Drop columns that repeat within their row."""
    arrays = np.broadcast_arrays(*arrays)
    if arrays[0].shape[1] <= 2:
        return arrays
    key = sum((keys(x) >> 7 * i) * (1 + 2 * i) for i, x in enumerate(arrays))
    order = np.argsort(key, axis=1)
    key = np.take_along_axis(key, order, axis=1)
    rank = np.concatenate([np.zeros((len(key), 1), int), np.cumsum(key[:, 1:] != key[:, :-1], axis=1)], axis=1)
    columns = np.repeat(order[:, :1], rank.max() + 1, axis=1)
    np.put_along_axis(columns, rank, order, axis=1)
    return [np.take_along_axis(x, columns, axis=1) for x in arrays]


def combinations(arrays):
    picks = np.indices([x.shape[1] for x in arrays]).reshape(len(arrays), -1)
    return [x[:, pick] for x, pick in zip(arrays, picks, strict=True)]


def literal(node):
    return (
        SIGNS[node.op](literal(node.args[0])) if node.op in SIGNS else node.detail if node.op == "constant" else np.nan
    )


def is_reciprocal(node):
    return node.op == "fdiv" and "arcp" in node.flags and literal(node.args[0]) == 1


class Oracle:
    def __init__(self, inputs, narrow, wide, output_mode, input_mode, tininess, written=False, langref=22):
        self.inputs, self.formats, self.tininess, self.written = inputs, (narrow, wide), tininess, written
        self.output_mode, self.input_mode, self.langref = output_mode, input_mode, langref

    def results(self, root):
        with np.errstate(all="ignore"):
            uses = Counter(arg for node in nodes(root) for arg in node.args)
            shared = [node for node in nodes(root) if node.args and uses[node] > 1]
            return distinct(side_by_side(list(self.runs(root, shared, {}))))[0]

    def runs(self, root, shared, fixed):
        """An instruction with several users gives them all the same result."""
        value, exact = self.state(shared[0] if shared else root, fixed)
        if not shared:
            yield value
            return
        for i in range(value.shape[1]):
            column = value[:, i:i + 1], None if exact is None else exact[:, i:i + 1]
            yield from self.runs(root, shared[1:], fixed | {shared[0]: column})

    def rounded(self, x, fmt, lowest=None):
        emin = 2 - 2 ** (fmt.exponent_bits - 1)
        unit = np.ldexp(1.0, np.maximum(np.frexp(x)[1] - 1, emin if lowest is None else lowest) - fmt.precision + 1)
        result = np.rint(x / unit) * unit
        return np.where(np.abs(result) >= 2.0 ** (2 - emin), np.copysign(np.inf, x), result)

    def flushes(self, tested, x, otherwise, fmt, mode):
        if mode == "ieee":
            return [otherwise]
        tiny = (np.abs(tested) < 2.0 ** (2 - 2 ** (fmt.exponent_bits - 1))) & (x != 0)
        return [np.where(tiny, np.copysign(0, x) if mode == "preserve-sign" else 0.0, otherwise)]

    def results_of(self, exact, fmt, mode):
        plain = self.rounded(exact, fmt)
        if mode == "ieee":
            return [plain]
        tested = {"before-rounding": exact, "in-format": plain}.get(self.tininess)
        return self.flushes(self.rounded(exact, fmt, -500) if tested is None else tested, exact, plain, fmt, mode)

    def read(self, node, arg, state, mode):
        value, exact = state
        options = self.flushes(value, value, value, self.formats[arg.wide], mode)
        if exact is not None and node.op != "fcmp" and ("contract" in node.flags or "fusable" in arg.flags):
            options.append(exact)
        return options

    def state(self, node, fixed):
        """The rounded values and, column for column, the unrounded ones if a user may read them."""
        if node in fixed:
            return fixed[node]
        if not node.args:
            return (self.inputs[node.detail][:, None] if node.op == "input" else np.array([[node.detail]])), None
        if node.op == "fmuladd":
            product = Node("fmul", node.args[:2], node.flags | {"fusable"})
            return self.state(Node("fadd", (product, node.args[2]), node.flags), fixed)
        flags = frozenset() if self.written else node.flags
        states = [self.state(arg, fixed) for arg in node.args]
        if node.op in SIGNS:
            value = states[0][0]
            signed = [None if x is None else np.where(value == POISON, POISON, SIGNS[node.op](x)) for x in states[0]]
            return self.finished(flags, [], [signed[0]], signed[1], result_is_free=node.op == "fneg")
        if node.op in ("select", "copysign"):
            x = combinations([self.either_zero(value, flags) for value, _ in states])
            if node.op == "copysign":
                return self.finished(flags, x, [np.copysign(*x)], None)
            return self.finished(flags, [], [np.where(x[0] == POISON, POISON, np.where(x[0] == 1, x[1], x[2]))], None)
        found = [self.arithmetic(node, flags, states)]
        if node.op == "fdiv" and "arcp" in flags and all(abs(literal(arg)) != 1 for arg in node.args):
            # The reciprocal may be poison whether or not it is then rounded, and x times its exact value is x / y.
            inverse = Node("fdiv", (Node("constant", detail=1.0), node.args[1]), flags - {"arcp"})
            found.append(self.state(Node("fmul", (node.args[0], inverse), flags), fixed))
        if node.op == "fmul" and "arcp" in flags and is_reciprocal(node.args[1]):
            found.append(self.arithmetic(Node("fdiv", (node.args[0], node.args[1].args[1])), flags - {"contract"},
                                         [states[0], self.state(node.args[1].args[1], fixed)]))
        return found[0] if len(found) == 1 else (distinct(side_by_side([value for value, _ in found]))[0], None)

    def arithmetic(self, node, flags, states):
        fmt, mad = self.formats[node.wide], node.op == "mad"
        input_mode, output_mode = ("preserve-sign",) * 2 if mad else (self.input_mode, self.output_mode)
        reads = [side_by_side(self.read(node, arg, state, input_mode))
                 for arg, state in zip(node.args, states, strict=True)]
        if self.langref == 23:
            reads = [self.either_zero(read, flags) for read in reads]
        elif node.op == "fdiv":
            # Any other operand's zero shows its sign only in a zero result, which is as free.
            reads[1] = self.either_zero(reads[1], flags)
        x = combinations([distinct(read)[0] for read in reads])
        if node.op == "fcmp":
            return self.finished(flags, x, [TESTS[node.detail](*x) * 1.0], None)
        exact = self.results_of(x[0] * x[1], fmt, output_mode)[0] + x[2] if mad else EXACT[node.op](*x)
        values = self.results_of(exact, fmt, output_mode)
        if "afn" in flags:
            values.append(self.rounded(exact * 1.5, fmt))
        if not mad and not self.written and output_mode != "ieee":
            plain = self.rounded(exact, fmt)
            subnormal = np.abs(plain) < 2.0 ** (2 - 2 ** (fmt.exponent_bits - 1))
            values.append(np.where(subnormal, plain, self.results_of(exact, fmt, output_mode)[0]))
        value, unrounded = self.finished(flags, x, values, exact if flags & {"contract", "fusable"} else None)
        for index, sign in self.identity(node) if not mad and not self.written and input_mode != "ieee" else ():
            # Dropping the operation passes on one operand, in each run of the others.
            raw = combinations([state[0] for state in states])
            flushed = [self.flushes(r, r, r, self.formats[arg.wide], input_mode)[0]
                       for r, arg in zip(raw, node.args, strict=True)]
            more = self.finished(
                flags, flushed, [sign * raw[index]], None if unrounded is None else EXACT[node.op](*flushed)
            )
            value = side_by_side([value, more[0]])
            unrounded = None if unrounded is None else side_by_side([unrounded, more[1]])
        return value, unrounded

    def identity(self, node):
        x = [literal(arg) for arg in node.args]

        def vanishes(product):
            return product.flags >= {"nnan", "ninf", "nsz"} and 0 in [literal(arg) for arg in product.args[:2]]

        def neutral(i, sign=1):
            either_sign = "nsz" in node.flags or (i == 1 and node.args[0].op == "fabs")
            return (x[i] == 0 and (either_sign or np.signbit(sign * x[i]))) or (
                node.args[i].op == "fmul" and vanishes(node.args[i]))

        if node.op == "fmul" or (node.op == "fma" and neutral(2)):
            return [(1 - i, x[i]) for i in (0, 1) if abs(x[i]) == 1]
        if node.op in ("fadd", "fsub"):
            sign = 1 if node.op == "fadd" else -1
            return [kept for kept, holds in (((0, 1), neutral(1, sign)), ((1, sign), neutral(0))) if holds]
        if node.op in ("minnum", "maximum"):
            a, b = node.args
            return [(0, 1)] if a is b or (a.op == b.op == "input" and a.detail == b.detail) else []
        if node.op == "fdiv":
            return [(0, x[1])] if abs(x[1]) == 1 else []
        return [(2, 1)] if node.op == "fma" and vanishes(node) else []

    def either_zero(self, x, flags):
        return side_by_side([x, np.where(x == 0, -x, x)]) if "nsz" in flags else x

    def finished(self, flags, operands, values, exact, result_is_free=False):
        """From LLVM 23 on, `nsz` frees a result only as far as its operands' signs do."""
        flags = flags if self.langref == 22 or result_is_free else flags - {"nsz"}
        value = side_by_side(values)
        operands = [side_by_side([x] * len(values)) for x in operands]
        poison = np.zeros((1, 1), bool)
        for x in (*operands, value):
            poison = (
                poison | (np.abs(x) == POISON) | (np.isnan(x) & ("nnan" in flags)) | (np.isinf(x) & ("ninf" in flags))
            )
        value = self.either_zero(np.where(poison, POISON, value), flags)
        if exact is None:
            return distinct(value)[0], None
        exact = np.where(poison, POISON, side_by_side([exact] * len(values)))
        if "nsz" in flags:
            exact = side_by_side([exact, exact])
            value, exact = side_by_side([value, value]), self.either_zero(exact, flags)
        return tuple(distinct(value, exact))


def unpermitted(source, target):
    """Per row: whether the target has a result that the source lacks."""
    matched = (keys(target)[:, :, None] == keys(source)[:, None, :]).any(axis=2).all(axis=1)
    return ~(matched | (source == POISON).any(axis=1))
