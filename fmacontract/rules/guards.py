"""The words of `requires`: a closed vocabulary, so that the prover understands every legality guard."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

from fmacontract.rules.model import Role, Setting, Test
from semantics.environment import FLUSH, IEEE, SETTABLE_ROUNDINGS, STATIC_ROUNDINGS, Denormal, DenormalMode, Rounding
from semantics.formats import BOOL, LLVM_FORMATS, Format
from semantics.terms import Term, apply, comparison, constant

MODE_WORDS = tuple(str(mode) for mode in Denormal.DYNAMIC.cases())
RELATIONS = {"<": "olt", "<=": "ole", ">": "ogt", ">=": "oge", "==": "oeq", "!=": "une"}
_SIGNED = {"olt": "slt", "ole": "sle", "ogt": "sgt", "oge": "sge", "oeq": "eq", "une": "ne"}


class SettingTest(NamedTuple):
    """Decided by formats and modes. Its arguments are a type, then any number of `words` if it has some."""

    holds: Callable[[Format, DenormalMode, Sequence[str]], bool]
    words: Sequence[str] = ()


class ChoiceTest(NamedTuple):
    """Decided by something that the whole rule shares. Its arguments are some of `words`."""

    holds: Callable[[Setting, Sequence[str]], bool]
    words: Sequence[str]


class ValueTest(NamedTuple):
    """Decided by values: `condition` builds an i1 term from `arity` terms of one type."""

    condition: Callable[..., Term]
    arity: int = 1
    takes_integers: bool = False


def _rounds_by(setting: Setting, words: Sequence[str]) -> bool:
    return setting.rounding in words or (Rounding.DYNAMIC in words and setting.rounding in SETTABLE_ROUNDINGS)


ROUNDING, LANGREF = "rounding", "langref"
CHOICE_TESTS = {
    ROUNDING: ChoiceTest(_rounds_by, (*STATIC_ROUNDINGS, Rounding.DYNAMIC)),
    LANGREF: ChoiceTest(lambda setting, words: str(setting.environment.langref) in words, ("22", "23")),
}
WIDTH = "width"  # Takes an integer value, then widths.
MAX_WIDTH = 128
HOLDS = "(...)"  # An i1 expression that stands by itself.
NOUNDEF = "noundef"
PRODUCTS_FIT = "products_fit"  # Takes no argument: it is about both formats.
SETTING_TESTS = {
    "flushes": SettingTest(lambda fmt, mode, words: mode == FLUSH),
    "ieee": SettingTest(lambda fmt, mode, words: mode == IEEE),
    "mode": SettingTest(lambda fmt, mode, words: mode.input is mode.output and mode.input in words, MODE_WORDS),
    "input_mode": SettingTest(lambda fmt, mode, words: mode.input in words, MODE_WORDS),
    "output_mode": SettingTest(lambda fmt, mode, words: mode.output in words, MODE_WORDS),
    "format": SettingTest(lambda fmt, mode, words: str(fmt) in words, tuple(LLVM_FORMATS)),
}


def holds_in(test: Test, setting: Setting) -> bool:
    """Decide a test of formats and modes. Under `dynamic` it must hold in every case."""
    if test.name == PRODUCTS_FIT:
        return _products_fit(setting.format(Role.NARROW), setting.wide) != test.negated
    if test.name == WIDTH:
        return (str(setting.type(test.values[0].role).width) in test.args[1:]) != test.negated
    if test.name in CHOICE_TESTS:
        return CHOICE_TESTS[test.name].holds(setting, list(map(str, test.args))) != test.negated
    role, *words = (str(arg) for arg in test.args)
    holds = SETTING_TESTS[test.name].holds
    return all(holds(setting.format(role), mode, words) != test.negated for mode in setting.mode(role).cases())


def _products_fit(narrow: Format, wide: Format) -> bool:
    """Whether every product of two finite narrow values is zero or a normal wide value."""
    return (2 * narrow.precision <= wide.precision and 2 * narrow.max_exponent < wide.max_exponent
            and 2 * narrow.quantum >= wide.min_exponent)


def any_of(conditions: Sequence[Term]) -> Term:
    return reduce(lambda left, right: apply("or", left, right), conditions)


def negation(condition: Term) -> Term:
    return apply("xor", condition, constant(BOOL, 1))


def _both(left: Term, right: Term) -> Term:
    return apply("and", left, right)


def _size(predicate: str, value: Term, bits: int) -> Term:
    return comparison("compare", predicate, apply("fabs", value), constant(value.type, bits))


def _finite(value: Term) -> Term:
    return _size("olt", value, value.format.infinity_bits)


def _infinite(value: Term) -> Term:
    return _size("oeq", value, value.format.infinity_bits)


def _zero(value: Term) -> Term:
    return _size("oeq", value, 0)


def _normal(value: Term) -> Term:
    return _both(_size("oge", value, value.format.min_normal_bits), _finite(value))


def _subnormal(value: Term) -> Term:
    return _both(_size("olt", value, value.format.min_normal_bits), _size("ogt", value, 0))


def _negative_zero(value: Term) -> Term:
    sign = apply("copysign", constant(value.type, value.format.one_bits), value)
    return _both(_zero(value), comparison("compare", "olt", sign, constant(value.type, 0)))


def _power_of_two(value: Term) -> Term:
    if isinstance(value.type, Format):
        return apply("is_power_of_two", value, to=BOOL)
    return comparison("icmp", "eq", apply("ctpop", value), constant(value.type, 1))


def _no_overflow(value: Term) -> Term:
    operands = [arg for arg in value.args if isinstance(arg.type, Format)]
    return any_of([_size("une", value, value.format.infinity_bits), *map(_infinite, operands)])


def _no_underflow(value: Term) -> Term:
    # The smallest normal itself may be a tiny value rounded up, so it does not count.
    factors = value.args if value.op == "fmul" else ()
    return any_of([_size("ugt", value, value.format.min_normal_bits), *map(_zero, factors)])


def _related(predicate: str, left: Term, right: Term) -> Term:
    if isinstance(left.type, Format):
        return comparison("compare", predicate, left, right)
    return comparison("icmp", _SIGNED[predicate], left, right)


def _range(value: Term, low: Term, high: Term) -> Term:
    return _both(_related("oge", value, low), _related("ole", value, high))


VALUE_TESTS = {
    "finite": ValueTest(_finite),
    "infinite": ValueTest(_infinite),
    "is_nan": ValueTest(lambda value: comparison("compare", "uno", value, value)),
    "zero": ValueTest(_zero),
    "negative_zero": ValueTest(_negative_zero),
    "normal": ValueTest(_normal),
    "subnormal": ValueTest(_subnormal),
    "power_of_two": ValueTest(_power_of_two, takes_integers=True),
    "no_overflow": ValueTest(_no_overflow),
    "no_underflow": ValueTest(_no_underflow),
    "range": ValueTest(_range, 3, takes_integers=True),
    NOUNDEF: ValueTest(lambda value: negation(apply("is_poison", value, to=BOOL)), takes_integers=True),
    HOLDS: ValueTest(lambda value: value, takes_integers=True),
    **{sign: ValueTest(partial(_related, predicate), 2, takes_integers=True) for sign, predicate in RELATIONS.items()},
}
