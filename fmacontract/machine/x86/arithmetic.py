"""Floating-point arithmetic, comparisons and conversions."""

from collections.abc import Callable

from fmacontract.ir.bits import Bits
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.x86.machine import Step, handles
from semantics.environment import Denormal
from semantics.formats import DOUBLE, FLOAT, HALF, Format, Integer
from semantics.terms import Term, apply, comparison

FORMATS = {"h": HALF, "s": FLOAT, "d": DOUBLE}
_ROUNDINGS = ("roundeven", "floor", "ceil", "ftrunc")
_USES_CURRENT_ROUNDING = 4
_PREDICATES = {"eq": "oeq", "lt": "olt", "le": "ole", "unord": "uno", "neq": "une", "nlt": "uge", "nle": "ugt",
               "ord": "ord", "eq_u": "ueq", "nge": "ult", "ngt": "ule", "neq_o": "one", "ge": "oge", "gt": "ogt",
               "true": "true", "false": "false"}


def _lanewise(step: Step, packing: str, fmt: Format, count: int, meaning: Callable[..., Term], kept: int = -2) -> None:
    """`meaning` takes a lane's number and its operands. A scalar form keeps the upper bits of operand `kept`."""
    width = step.width if packing == "p" else fmt.width
    operands = [source.lanes(fmt) for source in step.sources(count, width)]
    result = Bits.of(*(meaning(lane, *values) for lane, values in enumerate(zip(*operands, strict=True))))
    step.write(result, fmt.width, rest=step.read(kept, 128) if packing == "s" else None)


@handles("(add|sub|mul|div)([sp])([hsd])")
def _binary(step: Step, op: str, packing: str, letter: str) -> None:
    _lanewise(step, packing, FORMATS[letter], 2, lambda _, a, b: step.apply(f"f{op}", a, b))


@handles("addsubp([sd])")
def _alternating(step: Step, letter: str) -> None:
    _lanewise(step, "p", FORMATS[letter], 2, lambda lane, a, b: step.apply("fadd" if lane % 2 else "fsub", a, b))


@handles("h(add|sub)p([sd])")
def _horizontal(step: Step, op: str, letter: str) -> None:
    left, right = (source.split(128) for source in step.sources(2, step.width))
    lanes = Bits.join(block for pair in zip(left, right, strict=True) for block in pair).lanes(FORMATS[letter])
    step.write(Bits.of(*(step.apply(f"f{op}", a, b) for a, b in zip(lanes[::2], lanes[1::2], strict=True))))


@handles("sqrt([sp])([hsd])")
def _square_root(step: Step, packing: str, letter: str) -> None:
    _lanewise(step, packing, FORMATS[letter], 1, lambda _, a: step.apply("sqrt", a))


@handles("(?:round|rndscale)([sp])([hsd])")
def _integral(step: Step, packing: str, letter: str) -> None:
    control = step.take_immediate()
    if control >> 4:
        raise Unliftable("no model for rounding to a fraction")
    op = _ROUNDINGS[0 if control & _USES_CURRENT_ROUNDING else control & 3]
    _lanewise(step, packing, FORMATS[letter], 1, lambda _, a: step.apply(op, a))


@handles("(min|max)([sp])([hsd])")
def _extreme(step: Step, op: str, packing: str, letter: str) -> None:
    if step.machine.environment.mode(FORMATS[letter]).input is not Denormal.IEEE:
        raise Unliftable("no model for a minimum or maximum where inputs are flushed")
    predicate = "olt" if op == "min" else "ogt"
    _lanewise(step, packing, FORMATS[letter], 2,
              lambda _, a, b: step.apply("select", comparison("fcmp", predicate, a, b), a, b))


@handles("f(n?)m(add|sub|addsub|subadd)(132|213|231|)([sp])([hsd])")
def _fused(step: Step, negated: str, kind: str, order: str, packing: str, letter: str) -> None:
    """FMA3 names its operands' order in digits; FMA4 has a fourth operand, and clears the bits above a scalar."""
    def meaning(lane: int, *operands: Term) -> Term:
        a, b, c = (operands[int(digit) - 1] for digit in order or "123")
        subtracts = kind[:3] == "sub" if lane % 2 else kind[-3:] == "sub"
        return step.apply("fma", apply("fneg", a) if negated else a, b, apply("fneg", c) if subtracts else c)

    if len(step.operands) != (3 if order else 4):
        raise ValueError(step.label)
    _lanewise(step, packing, FORMATS[letter], 3, meaning, kept=0)
    if not order and packing == "s":
        step.write(step.read(0, FORMATS[letter].width))


@handles("cmp([a-z]+?)(_[ou]?[qs]|)([sp])([hsd])")
def _compare(step: Step, relation: str, variant: str, packing: str, letter: str) -> None:
    fmt, predicate = FORMATS[letter], _PREDICATES.get(relation + variant[:2]) or _PREDICATES[relation]
    width = step.width if packing == "p" else fmt.width
    left, right = (source.lanes(fmt) for source in step.sources(2, width))
    answers = [comparison("fcmp", predicate, a, b, label=step.label) for a, b in zip(left, right, strict=True)]
    if step.operands[0].startswith("%k"):
        step.write(Bits.of(*answers))
    else:
        step.write(Bits.join(Bits.mask(answer, fmt.width) for answer in answers),
                   rest=step.read(-2, 128) if packing == "s" else None)


@handles("u?comis([hsd])")
def _compare_into_flags(step: Step, letter: str) -> None:
    left, right = (source.read(FORMATS[letter]) for source in step.sources(2, FORMATS[letter].width))
    step.machine.compared = left, right


@handles("cvt([sp])([hsd])2[sp]([hsd])([xy]?)")
def _convert(step: Step, packing: str, old: str, new: str, size: str) -> None:
    source, result = FORMATS[old], FORMATS[new]
    op = "fpext" if result.width > source.width else "fptrunc"
    control = step.take_immediate() if step.operands[-1].startswith("$") else 0
    if control & 3 and not control & _USES_CURRENT_ROUNDING:
        raise Unliftable("no model for a rounding mode in an instruction")
    if packing == "p" and new == "h" and not step.is_register(-1):
        raise Unliftable("no model for narrowing to half from memory")
    if packing == "s":
        count = 1
    elif op == "fpext":
        count = step.size_of(0) // result.width
    else:
        in_memory = {"x": 128, "y": 256}.get(size, 512) if step.vex else 128
        count = (step.size_of(-1) if step.is_register(-1) else in_memory) // source.width
    lanes = step.read(-1, count * source.width).lanes(source)
    step.write(Bits.of(*(step.apply(op, lane, to=result) for lane in lanes)), result.width,
               rest=step.read(-2, 128) if packing == "s" else None)


@handles("cvt(u?)si2s([hsd])([lq]?)")
def _from_integer(step: Step, unsigned: str, letter: str, size: str) -> None:
    word = Integer(step.size_of(-1) if step.is_register(-1) else 64 if size == "q" else 32)
    value = step.apply("uitofp" if unsigned else "sitofp", step.read(-1, word.width).read(word), to=FORMATS[letter])
    step.write(Bits.of(value), rest=step.read(-2, 128))


@handles("cvtdq2ps")
def _from_integers(step: Step) -> None:
    lanes = step.read(-1, step.width).lanes(Integer(32))
    step.write(Bits.of(*(step.apply("sitofp", lane, to=FLOAT) for lane in lanes)), FLOAT.width)


@handles("cvtts([hsd])2(u?)si[lq]?")
def _to_integer(step: Step, letter: str, unsigned: str) -> None:
    value = step.read(-1, FORMATS[letter].width).read(FORMATS[letter])
    step.write(Bits.of(step.apply("fptoui" if unsigned else "fptosi", value, to=Integer(step.size_of(0)))))


@handles("fld([sl])")
def _load_x87(step: Step, size: str) -> None:
    """32-bit code returns its result so. No other x87 instruction has a model."""
    fmt = FLOAT if size == "s" else DOUBLE
    step.machine.x87_result = step.read(0, fmt.width).read(fmt)
