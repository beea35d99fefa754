"""The flags, kept as the sixteen conditions that instructions can test."""

from collections.abc import Callable

from fmacontract.ir.bits import UNDEFINED, Bits
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.state import Machine
from semantics.formats import BOOL
from semantics.terms import Term, apply, comparison, variable

FLAGS = "flags"
# In the order of their encodings, so that each odd one negates the one before it.
CONDITIONS = ("o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g")
_OTHER_NAMES = {"c": "b", "nae": "b", "nb": "ae", "nc": "ae", "z": "e", "nz": "ne", "na": "be", "nbe": "a", "pe": "p",
                "po": "np", "nge": "l", "nl": "ge", "ng": "le", "nle": "g"}
ANY_CONDITION = "|".join([*CONDITIONS, *_OTHER_NAMES])
_AFTER_SUBTRACTION = {"b": "ult", "ae": "uge", "e": "eq", "ne": "ne", "be": "ule", "a": "ugt", "l": "slt", "ge": "sge",
                      "le": "sle", "g": "sgt"}
# Unordered operands set the zero, parity and carry flags; overflow and sign are cleared.
_AFTER_FLOATS = {"b": "ult", "ae": "oge", "e": "ueq", "ne": "one", "be": "ule", "a": "ogt", "p": "uno", "np": "ord",
                 "le": "ueq", "g": "one"}

Flag = Callable[[], Term]


def condition(machine: Machine, name: str) -> Term:
    return tested(machine.get(FLAGS), name)


def tested(flags: Bits, name: str) -> Term:
    return flags.cut(CONDITIONS.index(_OTHER_NAMES.get(name, name)), 1).read(BOOL)


def cleared() -> Term:
    return integers.FALSE


def undefined() -> Term:
    """A term of its own each time: two undefined flags need not be equal."""
    return variable(UNDEFINED + "a flag", BOOL)


def forget(machine: Machine) -> None:
    set_flags(machine, undefined, undefined, undefined, undefined, undefined)


def set_flags(machine: Machine, carry: Flag, zero: Flag, sign: Flag, overflow: Flag, parity: Flag,
              direct: Callable[[str], Term | None] = lambda name: None) -> None:
    """`direct` gives a condition in one comparison, where it can."""
    def less() -> Term:
        return (Bits.of(sign()) ^ Bits.of(overflow())).read(BOOL)

    def made(index: int) -> Term:
        if simple := direct(CONDITIONS[index]):
            return simple
        holds = (overflow, carry, zero, lambda: integers.either(carry(), zero()), sign, parity, less,
                 lambda: integers.either(zero(), less()))[index // 2]()
        return integers.negation(holds) if index % 2 else holds

    machine.set(FLAGS, Bits.conditions(len(CONDITIONS), made))


def set_by_result(machine: Machine, result: Callable[[], Bits], carry: Flag, overflow: Flag,
                  direct: Callable[[str], Term | None] = lambda name: None) -> None:
    def compared(predicate: str) -> Term:
        bits = result()
        return integers.compare(predicate, bits, Bits.number(0, bits.width))

    def parity() -> Term:
        ones = Bits.of(apply("ctpop", integers.term_of(result().cut(0, 8))))
        return (~ones.cut(0, 1)).read(BOOL)

    def simplest(name: str) -> Term | None:
        return direct(name) or (compared("ne") if name == "ne" else None)

    set_flags(machine, carry, lambda: compared("eq"), lambda: compared("slt"), overflow, parity, simplest)


def set_by_subtraction(machine: Machine, left: Bits, right: Bits) -> None:
    def direct(name: str) -> Term | None:
        return integers.compare(_AFTER_SUBTRACTION[name], left, right) if name in _AFTER_SUBTRACTION else None

    set_by_result(machine, lambda: integers.subtract(left, right), lambda: integers.compare("ult", left, right),
                  lambda: overflows("ssub", left, right), direct)


def set_by_logic(machine: Machine, result: Bits) -> None:
    set_by_subtraction(machine, result, Bits.number(0, result.width))


def set_by_floats(machine: Machine, left: Term, right: Term) -> None:
    def direct(name: str) -> Term | None:
        return comparison("fcmp", _AFTER_FLOATS[name], left, right) if name in _AFTER_FLOATS else None

    set_flags(machine, undefined, undefined, cleared, cleared, undefined, direct)


def overflows(op: str, left: Bits, right: Bits) -> Term:
    return apply(f"{op}_overflows", integers.term_of(left), integers.term_of(right), to=BOOL)
