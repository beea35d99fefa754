"""Terms that make, test and stop poison. With them a claim can speak of `undef` and of undefined behaviour."""

from semantics.formats import BOOL, Type
from semantics.terms import Term, constant


def poison_if(condition: Term, value: Term, label: str = "") -> Term:
    """`value`, but poison where the condition is true or poison."""
    return Term("poison_if", value.type, (condition, value), label=label)


def poison(type_: Type) -> Term:
    return poison_if(constant(BOOL, 1), constant(type_, 0), "poison")


def is_poison(value: Term) -> Term:
    """An i1 that is never poison itself."""
    return Term("is_poison", BOOL, (value,))


def freeze(value: Term, label: str = "") -> Term:
    """`value` or, where that is poison, any one value of its type."""
    return Term("freeze", value.type, (value,), label=label)
