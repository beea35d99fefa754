"""AArch64's flags. They are kept as the fourteen conditions, so that a test reads as the comparison that set them."""

from collections.abc import Callable

from fmacontract.ir.bits import Bits, choose
from fmacontract.machine.aarch64.execution import ArmExecution, handles
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.state import Machine
from semantics.formats import BOOL
from semantics.terms import Term, apply, comparison

FLAGS = "nzcv"
CONDITIONS = ("eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le")
SYNONYMS = {"cs": "hs", "cc": "lo"}

_AFTER_SUBTRACTION = {"eq": "eq", "ne": "ne", "hs": "uge", "lo": "ult", "hi": "ugt", "ls": "ule", "ge": "sge",
                      "lt": "slt", "gt": "sgt", "le": "sle"}
# Unordered operands set the carry and overflow flags.
_AFTER_FCMP = {"eq": "oeq", "ne": "une", "gt": "ogt", "ge": "oge", "mi": "olt", "lo": "olt", "ls": "ole", "lt": "ult",
               "le": "ule", "hi": "ugt", "pl": "uge", "hs": "uge", "vs": "uno", "vc": "ord"}

Tests = Callable[[str], Term]  # Gives a condition by its name.


def holds(machine: Machine, condition: str) -> Term:
    if condition in ("al", "nv"):
        return integers.TRUE
    return machine.get(FLAGS).cut(CONDITIONS.index(SYNONYMS.get(condition, condition)), 1).read(BOOL)


def set_flags(machine: Machine, tests: Tests) -> None:
    machine.set(FLAGS, Bits.conditions(len(CONDITIONS), lambda index: tests(CONDITIONS[index])))


def _from_flags(condition: str, flag: Callable[[str], Bits]) -> Term:
    """`flag` gives N, Z, C or V. Each second condition is the opposite of the one before."""
    pair, is_opposite = divmod(CONDITIONS.index(condition), 2)
    if pair < 4:
        truth = flag("ZCNV"[pair])
    elif pair == 4:
        truth = flag("C") & ~flag("Z")
    else:
        truth = ~(flag("N") ^ flag("V"))
        truth = truth & ~flag("Z") if pair == 6 else truth
    return (~truth if is_opposite else truth).read(BOOL)


def _after(result: Callable[[], Bits], carry: Callable[[], Term], overflow: Callable[[], Term]) -> Tests:
    def flag(name: str) -> Bits:
        if name in "CV":
            return Bits.of(carry() if name == "C" else overflow())
        bits = result()
        return Bits.of(integers.compare("slt" if name == "N" else "eq", bits, Bits.number(0, bits.width)))

    return lambda condition: _from_flags(condition, flag)


def _overflows(op: str, left: Bits, right: Bits) -> Term:
    if right.value == 0:
        return integers.FALSE
    return apply(op, integers.term_of(left), integers.term_of(right), to=BOOL)


def after_subtraction(left: Bits, right: Bits) -> Tests:
    general = _after(lambda: integers.subtract(left, right), lambda: integers.compare("uge", left, right),
                     lambda: _overflows("ssub_overflows", left, right))
    return lambda condition: (integers.compare(_AFTER_SUBTRACTION[condition], left, right)
                              if condition in _AFTER_SUBTRACTION else general(condition))


def after_addition(left: Bits, right: Bits) -> Tests:
    """Compilers compare with a negative constant by adding its magnitude."""
    if right.value is not None and 0 < right.value < 1 << right.width - 1:
        return after_subtraction(left, Bits.number(-right.value, right.width))
    return _after(lambda: integers.add(left, right), lambda: _overflows("uadd_overflows", left, right),
                  lambda: _overflows("sadd_overflows", left, right))


def after_logic(result: Bits) -> Tests:
    return _after(lambda: result, lambda: integers.FALSE, lambda: integers.FALSE)


def _compared(step: ArmExecution, kind: str) -> Tests:
    step.expect(2)
    left, right = step.read(0), step.read(1)
    if kind != "f":
        return after_addition(left, right) if kind == "n" else after_subtraction(left, right)
    fmt = step.destination.format
    return lambda condition: comparison("fcmp", _AFTER_FCMP[condition], left.read(fmt), right.read(fmt))


@handles("(f)cmpe?|cm([pn])")
def _compare(step: ArmExecution, floating: str, kind: str) -> None:
    set_flags(step.machine, _compared(step, floating or kind))


@handles("(f)ccmpe?|ccm([pn])")
def _compare_if(step: ArmExecution, floating: str, kind: str) -> None:
    """Where the condition fails, the flags are the immediate's."""
    guard, otherwise = holds(step.machine, step.operands[3]), step.number(2, 15)
    del step.operands[2:]
    tests = _compared(step, floating or kind)

    def test(condition: str) -> Term:
        fixed = _from_flags(condition, lambda name: Bits.number(otherwise >> "VCZN".index(name), 1))
        if fixed.detail:
            return integers.either(integers.negation(guard), tests(condition))
        return integers.both(guard, tests(condition))

    set_flags(step.machine, test)


def _altered(change: str, bits: Bits) -> Bits:
    if change == "inc":
        return integers.offset_by(bits, 1)
    return ~bits if change == "inv" else integers.negate(bits)


@handles("f?csel|cs(inc|inv|neg)")
def _select(step: ArmExecution, change: str) -> None:
    condition = holds(step.machine, step.operands.pop())
    first, second = step.sources(2)
    step.write(choose(condition, first, _altered(change, second) if change else second))


@handles("c(inc|inv|neg)")
def _change_if(step: ArmExecution, change: str) -> None:
    condition = holds(step.machine, step.operands.pop())
    (bits,) = step.sources(1)
    step.write(choose(condition, _altered(change, bits), bits))


@handles("cset(m?)")
def _set_if(step: ArmExecution, mask: str) -> None:
    step.expect(2)
    condition, width = holds(step.machine, step.operands[1]), step.destination.width
    step.write(Bits.mask(condition, width) if mask else Bits.of(condition).resized(width))


@handles(rf"b\.?({'|'.join((*CONDITIONS, *SYNONYMS))})")
def _branch_if(step: ArmExecution, condition: str) -> None:
    step.machine.branch(holds(step.machine, condition))


@handles("([ct])b(n?)z")
def _branch_if_zero(step: ArmExecution, kind: str, negated: str) -> None:
    bits = step.exactly(0)
    bit = step.number(1, bits.width - 1) if kind == "t" else None
    if bit == bits.width - 1:  # Compilers test a sign this way.
        step.machine.branch(integers.compare("slt" if negated else "sge", bits, Bits.number(0, bits.width)))
        return
    tested = bits if bit is None else bits.cut(bit, 1)
    step.machine.branch(integers.compare("ne" if negated else "eq", tested, Bits.number(0, tested.width)))
