"""A term's value over the reals, modulo a prime, at one fixed input: equal functions have equal fingerprints."""

import zlib
from collections.abc import Callable, Sequence
from functools import lru_cache

from semantics.formats import Format
from semantics.terms import Term

PRIME = (1 << 61) - 1
_HALF = PRIME // 2

_ALGEBRA: dict[str, Callable[..., int]] = {
    "fmul": lambda a, b: a * b,
    "fadd": lambda a, b: a + b,
    "fsub": lambda a, b: a - b,
    "fdiv": lambda a, b: a * pow(b or 1, -1, PRIME),
    "fneg": lambda a: -a,
    "fabs": lambda a: a * pow(a, PRIME // 2, PRIME),  # Like abs, this is even and multiplicative.
    "sqrt": lambda a: pow(a, (PRIME + 1) // 4, PRIME),  # Multiplicative, and its square is that abs.
    **dict.fromkeys(("fma", "mad"), lambda a, b, c: a * b + c),
    **dict.fromkeys(("fpext", "fptrunc", "canonicalize", "poison_if", "arbitrary"), lambda *args: args[-1]),
}


def fingerprints(order: Sequence[Term], prints: dict[Term, int]) -> None:
    for term in order:
        op, x = term.op, [prints[arg] for arg in term.args]
        if op in _ALGEBRA:
            value = _ALGEBRA[op](*x)
        elif op == "input":
            value = _of_input(term.detail)
        elif op == "select" and (x[1] == x[2] or term.args[0].op == "is_poison"):
            value = x[2]
        elif op == "constant":
            value = _constant(term)
        else:
            value = zlib.crc32(op.encode()) + sum(pow(unsigned(operand) + 5, 7, PRIME) for operand in x)
        prints[term] = value % PRIME


@lru_cache(maxsize=256)
def _of_input(name: str) -> int:
    return pow(zlib.crc32(name.encode("utf-8", "replace")) + 3, 17, PRIME)


def _constant(term: Term) -> int:
    bits: int = term.detail
    if not isinstance(term.type, Format):
        return bits
    field, fraction = divmod(bits & ~term.type.sign_bit, term.type.min_normal_bits)
    exponent = term.type.quantum + max(field, 1) - 1
    significand = fraction + term.type.min_normal_bits if field else fraction
    size = significand << exponent % 61  # 2^61 is 1 modulo the prime.
    return -size if bits & term.type.sign_bit else size


def unsigned(fingerprint: int) -> int:
    return fingerprint if fingerprint <= _HALF else PRIME - fingerprint
