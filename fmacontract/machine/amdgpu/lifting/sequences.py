"""The sequences into which LLVM expands roots, exponentials and logarithms. Their fmas are not the user's.

Only audits use them, so a pattern need not pin down every constant. A division is known by its last instruction.
"""

from collections.abc import Iterator

from fmacontract.ir.model import Function, Instruction, Value
from fmacontract.machine.gpu.editing import Idiom
from fmacontract.machine.gpu.patterns import Motif, fadd, fdiv, fma, fmul, fsub, matches, node, select, sqrt

ldexp, exp2, log2, bitcast = map(node, ("ldexp", "exp2", "log2", "bitcast"))


def _is_choice(value: Value | float) -> bool:
    return isinstance(value, Instruction) and value.op == "select"


def _chosen() -> Motif:
    """One of two constants, by whether the operand is tiny."""
    return Motif(test=_is_choice)


def _constant() -> Motif:
    return Motif(test=lambda value: isinstance(value, float))


def _roots() -> Iterator[Idiom]:
    x, small = Motif(), Motif()
    neighbours = select(Motif(), bitcast(Motif()), select(Motif(), bitcast(Motif()), sqrt(x)))
    yield Idiom(neighbours, sqrt(x))
    rough = fdiv(1, sqrt(x))
    root, half = fmul(x, rough), fmul(rough, 0.5)
    error = fma(-half, root, 0.5)
    root, half = fma(root, error, root), fma(half, error, half)
    root = fma(fma(-root, root, x), half, root)
    yield Idiom(root, sqrt(x))
    root = sqrt(x)
    yield Idiom(fma(fma(-root, root, x), Motif("fma", (Motif(), Motif(), Motif())), root), sqrt(x))
    for scaled in (select(small, fmul(x, Motif()), x), ldexp(x, _chosen())):
        root = sqrt(scaled)
        yield Idiom(select(small, fmul(root, Motif()), root), sqrt(x))
        yield Idiom(ldexp(root, _chosen()), sqrt(x))
        yield Idiom(select(Motif(), scaled, sqrt(x)), sqrt(x))
        inverse = fdiv(1, root)
        yield Idiom(select(small, fmul(inverse, Motif()), inverse), fdiv(1, sqrt(x)), approximate=("fdiv", "sqrt"))
    yield Idiom(fmul(fdiv(1, sqrt(fmul(x, _chosen()))), _chosen()), fdiv(1, sqrt(x)), approximate=("fdiv", "sqrt"))


def _exponentials() -> Iterator[Idiom]:
    x, high = Motif(), _constant()
    for scale in (ldexp, fmul):
        yield Idiom(scale(exp2(fadd(x, _chosen())), _chosen()), exp2(x), approximate=("exp2",))
        yield Idiom(fsub(log2(scale(x, _chosen())), _chosen()), log2(x), approximate=("log2",))
    for name, factor in (("exp", 1.4426950216293335), ("exp10", 3.321928024291992)):
        product = fmul(x, factor)
        tail = fma(x, _constant(), fma(x, factor, -product))
        fraction = fadd(fsub(product, node("roundeven")(product)), tail)
        yield Idiom(ldexp(exp2(fraction), Motif()), node(name)(x), approximate=(name,))
    logarithm = log2(x)
    product = fmul(logarithm, high)
    tail = fma(logarithm, _constant(), fma(logarithm, high, -product))
    yield Idiom(fadd(product, tail), fmul(logarithm, high))


def long_products(function: Function) -> frozenset[Instruction]:
    """The library multiplies by a constant of two words, such as a quarter turn, with fmas that are written so."""
    x, high = Motif(), _constant()
    tail = fma(x, _constant(), fma(x, high, -fmul(x, high)))
    factors = (bound[x].base for instruction in function.instructions() for bound in matches(tail, instruction))
    return frozenset(user for factor in factors if isinstance(factor, Instruction) for user in factor.users)


SEQUENCES = [*_roots(), *_exponentials()]
