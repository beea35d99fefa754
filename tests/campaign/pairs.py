"""Random expressions, and rewrites of them that are legal or not by chance."""

from dataclasses import dataclass, replace

from semantics.formats import BOOL
from semantics.literals import parse_number
from semantics.terms import Term, constant, variable

FLAGS = ("contract", "nsz", "nnan", "ninf", "arcp", "afn")
MODES = (["ieee"] * 8 + ["preserve-sign"] * 5 + ["positive-zero", "preserve-sign,ieee", "ieee,preserve-sign",
                                                 "positive-zero,ieee", "ieee,positive-zero", "dynamic,ieee", "dynamic"])
CONSTANTS = (0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 0.5, 3.0)
ARITY = {"fadd": 2, "fsub": 2, "fmul": 2, "fma": 3, "fmuladd": 3, "mad": 3, "fneg": 1, "fabs": 1, "fdiv": 2, "sqrt": 1,
         "minnum": 2, "maximum": 2, "floor": 1, "copysign": 2, "select": 2}
WEIGHTS = (14, 10, 20, 6, 4, 1, 8, 2, 3, 2, 1, 1, 1, 1, 4)


@dataclass(frozen=True, eq=False)
class Node:
    op: str  # Or "input" or "constant", with a name or a value in `detail`.
    args: tuple = ()
    flags: frozenset = frozenset()
    detail: object = None
    wide: bool = False

    def __repr__(self):
        flags = [repr(" ".join(sorted(self.flags)))] if self.flags else []
        return f"{self.op}({', '.join([*map(repr, self.args), *flags])})" if self.args else str(self.detail)


def number(value):
    return Node("constant", detail=value)


def nodes(root):
    """Operands first."""
    return list(dict.fromkeys([*(node for arg in root.args for node in nodes(arg)), root]))


def expression(rng, names):
    odds = {flag: rng.choice((0, 0, 0, 0.7, 1)) for flag in FLAGS} | {"contract": rng.choice((0, 0.7, 1))}
    made = []

    def grow(depth):
        if depth == 0 or (made and rng.random() < 0.2):
            if made and rng.random() < 0.12:
                return made[0]
            return number(rng.choice(CONSTANTS)) if rng.random() < 0.2 else Node("input", detail=rng.choice(names))
        op = rng.choices(list(ARITY), WEIGHTS)[0]
        args = tuple(grow(depth - 1 if i == 0 or rng.random() < 0.4 else 0) for i in range(ARITY[op]))
        if op == "copysign":
            args = args[0], Node("input", detail=rng.choice(names))
        if op == "select":
            flags = frozenset({"contract"} if rng.random() < odds["contract"] else ())
            tested = Node("fmul", (grow(0), grow(0)), flags) if rng.random() < 0.4 else args[0]
            args = Node("fcmp", (tested, grow(0)), flags, rng.choice(("olt", "oeq", "uge"))), *args
        if op == "fmul" and rng.random() < 0.1:
            args = args[0], flagged(Node("fdiv", (number(1.0), args[1])), {"arcp"} if odds["arcp"] else ())
        made.append(node := flagged(Node(op, args), {flag for flag in FLAGS if rng.random() < odds[flag]}))
        return node

    return grow(rng.choice((1, 2, 2, 2, 3)))


def flagged(node, flags):
    # The oracle computes in double, which holds no unrounded quotient or root.
    inexact = {"contract"} if node.op in ("fdiv", "sqrt") else set()
    # It also approximates only roots, and lists no product with a reciprocal that is then read unrounded.
    unlisted = set() if node.op == "sqrt" else {"afn"}
    if node.op == "fmul" and "arcp" in flags and node.args[1].op == "fdiv":
        unlisted.add("contract")
    return replace(node, flags=frozenset(flags) - inexact - unlisted)


class Rewrites:
    """Everything that might replace one node."""

    def __init__(self, node, rng):
        self.node, self.rng = node, rng

    def every(self):
        node = self.node
        return [*self.of_any(node), *self.of_sums(node.op, node.args), *self.of_units(node.op, node.args),
                *self.of_products(node.op, node.args), *self.of_others(node, node.op, node.args)]

    def new(self, op, *args, merged=None):
        return flagged(Node(op, args), self.node.flags if merged is None else merged)

    def neg(self, a):
        return a.args[0] if a.op == "fneg" and self.rng.random() < 0.5 else Node("fneg", (a,))

    def of_any(self, node):
        rng, new, x = self.rng, self.new, node.args
        yield flagged(node, node.flags ^ {rng.choice(FLAGS)})
        yield flagged(node, ())
        yield rng.choice([new("fmul", node, number(1.0)), new("fadd", node, number(rng.choice((0.0, -0.0)))),
                          self.neg(self.neg(node))])
        if len(x) > 1 and node.op not in ("select", "copysign"):
            yield replace(node, args=(x[1], x[0], *x[2:]))

    def of_sums(self, op, x):
        new, neg, flags = self.new, self.neg, self.node.flags
        if op not in ("fadd", "fsub"):
            return
        yield new("fsub" if op == "fadd" else "fadd", x[0], neg(x[1]))
        yield neg(new(op, neg(x[0]), neg(x[1])))
        for side, product in enumerate(x):
            if product.op == "fmul":
                a, b = product.args
                operands = (a, b, x[1 - side]) if op == "fadd" else (neg(a), b, x[0]) if side else (a, b, neg(x[1]))
                merged = self.rng.choice([flags & product.flags] * 3 + [frozenset(), flags | product.flags])
                yield from (new(fused, *operands, merged=merged) for fused in ("fma", "fma", "fma", "mad", "fmuladd"))

    def of_units(self, op, x):
        new, zero = self.new, number(self.rng.choice((0.0, -0.0)))
        if op in ("fadd", "fmul"):
            yield new("fma", *x, zero) if op == "fmul" else new("fma", x[0], number(1.0), x[1])
            if x[0].op == op:
                yield new(op, x[0].args[0], new(op, x[0].args[1], x[1]))
        if op in ("fadd", "fsub", "fmul", "fma") and any(arg.op == "constant" for arg in x):
            yield from [next((arg for arg in reversed(x) if arg.op != "constant"), x[0])] * 2

    def of_products(self, op, x):
        new, neg = self.new, self.neg
        if op in ("fmul", "fdiv"):
            yield neg(new(op, neg(x[0]), x[1]))
        if op == "fmul" and x[1].detail == 2.0:
            yield new("fadd", x[0], x[0])
        if op == "fmul" and x[1].op == "fdiv" and x[1].args[0].detail == 1.0:
            yield from [new("fdiv", x[0], x[1].args[1])] * 3
        if op in ("fma", "fmuladd", "mad"):
            yield new("fadd", new("fmul", *x[:2]), x[2])
            yield new(self.rng.choice(("fma", "fmuladd", "mad")), *x)
            yield neg(new(op, neg(x[0]), x[1], neg(x[2])))
            yield new(op, neg(x[0]), neg(x[1]), x[2])
        if op == "fdiv":
            yield from [new("fmul", x[0], new("fdiv", number(1.0), x[1]))] * 2

    def of_others(self, node, op, x):
        new, rng = self.new, self.rng
        if op in ("fneg", "fabs") and x[0].op in ("fmul", "fadd"):
            first, second = x[0].args
            yield replace(x[0], args=(new(op, first), new(op, second) if rng.random() < 0.7 else second))
        if op == "fabs":
            yield new("fneg", new("fneg", new("fabs", x[0], merged=()), merged=()), merged=node.flags & {"nsz"})
        if op == "sqrt":
            yield flagged(node, node.flags ^ {"afn"})
        if op == "select":
            opposite = {"olt": "uge", "uge": "olt", "oeq": "une", "une": "oeq"}[x[0].detail]
            yield new(op, replace(x[0], detail=opposite), x[2], x[1])
            # This one reads both arms, so poison in either shows.
            yield new("select", Node("fcmp", x[1:], detail="oeq"), node, node, merged=())
            if x[0].args[0].op == "fmul" and not x[0].args[0].wide:
                product = Node("fmul", tuple(map(widened, x[0].args[0].args)), wide=True)
                yield from [new(op, Node("fcmp", (product, widened(x[0].args[1])), detail=x[0].detail), *x[1:])] * 6
        if op in ("fadd", "fmul", "fma", "fdiv", "sqrt") and rng.random() < 0.15:
            yield Node("fptrunc", (Node(op, tuple(map(widened, x)), node.flags - {"afn"}, wide=True),))


def widened(node):
    return Node("fpext", (node,), wide=True)


def rewritten(root, rng):
    for _ in range(rng.choice((1, 1, 2))):
        places = [node for node in nodes(root) if node.op in ARITY and not node.wide]
        if not places:
            break
        place = rng.choice(places)
        new = {place: rng.choice(Rewrites(place, rng).every())}
        shares = rng.random() < 0.8  # Otherwise the new node's operands are computed twice, with choices of their own.
        for node in nodes(root):
            args = tuple(new[arg] for arg in node.args)
            new.setdefault(node, node if shares and args == node.args else replace(node, args=args))
        root = new[root]
    return root


def to_term(root, narrow, wide):
    terms = {}
    for node in nodes(root):
        fmt = BOOL if node.op == "fcmp" else wide if node.wide else narrow
        if node.op == "input":
            terms[node] = variable(node.detail, fmt)
        elif node.op == "constant":
            terms[node] = constant(fmt, parse_number(fmt, repr(node.detail)))
        else:
            terms[node] = Term(node.op, fmt, tuple(terms[arg] for arg in node.args), node.flags, node.detail)
    return terms[root]
