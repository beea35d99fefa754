"""Floating-point arithmetic and comparisons."""

from collections.abc import Callable

from fmacontract.ir.bits import Bits
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.x86 import flags
from fmacontract.machine.x86.execution import X86Step, handles
from semantics.environment import Denormal
from semantics.formats import DOUBLE, FLOAT, HALF, Format, Type
from semantics.terms import Term, apply, comparison

FORMATS = {"h": HALF, "s": FLOAT, "d": DOUBLE}
X87_RESULTS: dict[Type, str] = {FLOAT: "st0 as a float", DOUBLE: "st0 as a double"}
_ROUNDINGS = ("roundeven", "floor", "ceil", "ftrunc")
USES_CURRENT_ROUNDING = 4
OPERAND_ORDERS = {"132": (0, 2, 1), "213": (1, 0, 2), "231": (1, 2, 0), "": (0, 1, 2)}
# In the order of their encodings.
_PREDICATES = {"eq": "oeq", "lt": "olt", "le": "ole", "unord": "uno", "neq": "une", "nlt": "uge", "nle": "ugt",
               "ord": "ord", "eq_u": "ueq", "nge": "ult", "ngt": "ule", "false": "false", "neq_o": "one", "ge": "oge",
               "gt": "ogt", "true": "true"}


def _lanewise(run: X86Step, packing: str, fmt: Format, count: int, meaning: Callable[..., Term],
              kept: int = -2) -> None:
    """`meaning` takes a lane's number and its operands. A scalar form keeps the upper bits of operand `kept`."""
    if packing == "s":
        run.write_scalar(meaning(0, *run.scalars(count, fmt)), kept)
        return
    operands = [source.lanes(fmt) for source in run.sources(count, run.width)]
    run.write(Bits.of(*[meaning(lane, *values) for lane, values in enumerate(zip(*operands, strict=True))]), fmt.width)


@handles("(add|sub|mul|div)([sp])([hsd])")
def _binary(run: X86Step, op: str, packing: str, letter: str) -> None:
    _lanewise(run, packing, FORMATS[letter], 2, lambda _, a, b: run.apply(f"f{op}", a, b))


@handles("addsubp([sd])")
def _alternating(run: X86Step, letter: str) -> None:
    _lanewise(run, "p", FORMATS[letter], 2, lambda lane, a, b: run.apply("fadd" if lane % 2 else "fsub", a, b))


@handles("h(add|sub)p([sd])")
def _horizontal(run: X86Step, op: str, letter: str) -> None:
    left, right = (source.split(128) for source in run.sources(2, run.width))
    lanes = Bits.join(block for pair in zip(left, right, strict=True) for block in pair).lanes(FORMATS[letter])
    run.write(Bits.of(*(run.apply(f"f{op}", a, b) for a, b in zip(lanes[::2], lanes[1::2], strict=True))))


@handles("sqrt([sp])([hsd])")
def _square_root(run: X86Step, packing: str, letter: str) -> None:
    _lanewise(run, packing, FORMATS[letter], 1, lambda _, a: run.apply("sqrt", a))


@handles("(?:round|rndscale)([sp])([hsd])")
def _integral(run: X86Step, packing: str, letter: str) -> None:
    control = run.take_immediate()
    if control >> 4:
        raise Unliftable("no model for rounding to a fraction")
    op = _ROUNDINGS[0 if control & USES_CURRENT_ROUNDING else control & 3]
    _lanewise(run, packing, FORMATS[letter], 1, lambda _, a: apply(op, a))


@handles("(min|max)([sp])([hsd])")
def _extreme(run: X86Step, op: str, packing: str, letter: str) -> None:
    if run.environment.mode(FORMATS[letter]).input is not Denormal.IEEE:
        raise Unliftable("no model for a minimum or maximum where inputs are flushed")
    predicate = "olt" if op == "min" else "ogt"
    _lanewise(run, packing, FORMATS[letter], 2,
              lambda _, a, b: apply("select", comparison("fcmp", predicate, a, b), a, b))


@handles("f(n?)m(add|sub|addsub|subadd)(132|213|231|)([sp])([hsd])")
def _fused(run: X86Step, negated: str, kind: str, order: str, packing: str, letter: str) -> None:
    """FMA3 names its operands' order in digits; FMA4 has a fourth operand, and clears the bits above a scalar."""
    first, second, third = OPERAND_ORDERS[order]

    def meaning(lane: int, *operands: Term) -> Term:
        a, b, c = operands[first], operands[second], operands[third]
        subtracts = kind[:3] == "sub" if lane % 2 else kind[-3:] == "sub"
        return run.apply("fma", apply("fneg", a) if negated else a, b, apply("fneg", c) if subtracts else c)

    if len(run.operands) != (3 if order else 4):
        raise Unliftable("no model for these operands")
    _lanewise(run, packing, FORMATS[letter], 3, meaning, kept=0)
    if not order and packing == "s":
        run.write(run.read(0, FORMATS[letter].width))


@handles("cmp([a-z]*?)(_[ou]?[qs]|)([sp])([hsd])")
def _compare(run: X86Step, relation: str, variant: str, packing: str, letter: str) -> None:
    if relation:
        predicate = _PREDICATES.get(relation + variant[:2]) or _PREDICATES.get(relation)
    else:
        predicate = list(_PREDICATES.values())[run.take_immediate() & (15 if run.parsed.is_vex else 7)]
    if predicate is None:
        raise Unliftable("no model for this instruction")
    fmt = FORMATS[letter]
    width = run.width if packing == "p" else fmt.width
    left, right = (source.lanes(fmt) for source in run.sources(2, width))
    answers = [comparison("fcmp", predicate, a, b) for a, b in zip(left, right, strict=True)]
    if run.register(0).is_mask:
        run.write(Bits.of(*answers), 1)
    else:
        run.write(Bits.join(Bits.mask(answer, fmt.width) for answer in answers),
                   rest=run.read(-2, 128) if packing == "s" else None)


@handles("u?comis([hsd])")
def _compare_into_flags(run: X86Step, letter: str) -> None:
    flags.set_by_floats(run.machine, *run.scalars(2, FORMATS[letter]))


@handles("fld([sl])")
def _load_x87(run: X86Step, size: str) -> None:
    """32-bit code returns its result so. No other x87 instruction has a model."""
    machine = run.machine
    if machine.architecture.pointer_width != 32 or any(cell in machine.contents for cell in X87_RESULTS.values()):
        raise Unliftable("no model for this instruction")
    fmt = FLOAT if size == "s" else DOUBLE
    machine.set(X87_RESULTS[fmt], run.read(0, fmt.width).resized(64))
