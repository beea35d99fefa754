"""Conversions between floating-point formats, and to and from integers."""

from collections.abc import Callable

from fmacontract.ir.bits import Bits
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.x86.arithmetic import FORMATS, USES_CURRENT_ROUNDING
from fmacontract.machine.x86.execution import X86Step, handles
from semantics.environment import Rounding
from semantics.formats import BOOL, Integer, Type
from semantics.terms import Term, apply, constant

_CONTROLLED = (None, Rounding.DOWN, Rounding.UP, Rounding.TOWARD_ZERO)
_TO_WHOLE = {None: "roundeven", Rounding.NEAREST_EVEN: "roundeven", Rounding.DOWN: "floor", Rounding.UP: "ceil",
             Rounding.TOWARD_ZERO: "ftrunc"}
_INTEGERS = {"dq": Integer(32), "qq": Integer(64)}
_SUFFIX_WIDTHS = {"x": 128, "y": 256, "z": 512}


def _convert_lanes(run: X86Step, old: Type, new: Type, suffix: str, convert: Callable[[Term], Term]) -> None:
    if new.width >= old.width:
        count = run.register(0).width // new.width
    elif run.is_register(-1):
        count = run.register(-1).width // old.width
    elif run.parsed.copies > 1:
        count = run.parsed.copies
    elif not run.parsed.is_vex or suffix:
        count = _SUFFIX_WIDTHS[suffix or "x"] // old.width
    elif run.register(0).width == 256:
        count = 256 // new.width
    else:
        raise Unliftable("the size of the memory operand is not given")
    run.write(Bits.of(*map(convert, run.read(-1, count * old.width).lanes(old))), new.width)


@handles("cvt([sp])([hsd])2[sp]([hsd])([xyz]?)")
def _between_formats(run: X86Step, packing: str, old_letter: str, new_letter: str, suffix: str) -> None:
    old, new = FORMATS[old_letter], FORMATS[new_letter]
    control = run.take_immediate() if run.has_immediate else USES_CURRENT_ROUNDING
    rounding = run.parsed.rounding if control & USES_CURRENT_ROUNDING else _CONTROLLED[control & 3]

    def convert(value: Term) -> Term:
        return apply("fpext" if new.width > old.width else "fptrunc", value, to=new, rounding=rounding)

    if packing == "p":
        _convert_lanes(run, old, new, suffix, convert)
    else:
        run.write_scalar(convert(*run.scalars(1, old)))


@handles("cvt(u?)si2s([hsd])([lq]?)")
def _from_integer(run: X86Step, unsigned: str, letter: str, suffix: str) -> None:
    word = Integer(run.register(-1).width if run.is_register(-1) else 64 if suffix == "q" else 32)
    run.write_scalar(run.apply("uitofp" if unsigned else "sitofp", *run.scalars(1, word), to=FORMATS[letter]))


@handles("cvt(u?)([dq]q)2p([hsd])([xyz]?)")
def _from_integers(run: X86Step, unsigned: str, size: str, letter: str, suffix: str) -> None:
    op, fmt = "uitofp" if unsigned else "sitofp", FORMATS[letter]
    _convert_lanes(run, _INTEGERS[size], fmt, suffix, lambda lane: run.apply(op, lane, to=fmt))


def _integer_of(run: X86Step, value: Term, word: Integer, truncates: str, unsigned: str) -> Term:
    """Where the IR's conversion is poison, the machine gives one fixed value."""
    whole = value if truncates else apply(_TO_WHOLE[run.parsed.rounding], value)
    converted = apply("fptoui" if unsigned else "fptosi", whole, to=word)
    indefinite = (1 << word.width) - 1 if unsigned else 1 << word.width - 1
    return apply("select", apply("is_poison", converted, to=BOOL), constant(word, indefinite), converted)


@handles("cvt(t?)s([hsd])2(u?)si[lq]?")
def _to_integer(run: X86Step, truncates: str, letter: str, unsigned: str) -> None:
    (value,) = run.scalars(1, FORMATS[letter])
    run.write(Bits.of(_integer_of(run, value, Integer(run.register(0).width), truncates, unsigned)))


@handles("cvt(t?)p([hsd])2(u?)([dq]q)([xyz]?)")
def _to_integers(run: X86Step, truncates: str, letter: str, unsigned: str, size: str, suffix: str) -> None:
    word = _INTEGERS[size]
    _convert_lanes(run, FORMATS[letter], word, suffix, lambda lane: _integer_of(run, lane, word, truncates, unsigned))
