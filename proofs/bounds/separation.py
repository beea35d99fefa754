"""Parts a term into arithmetic, which has a real value, and what integers and bits give it, which has none.

Integers are what the program computes: a reduction's `k` is right whichever way it rounds, as the rest makes up for
it. A float that they give is an input to the arithmetic. But one that keeps the whole fraction of another float is
that float times a power of two, and keeps its error too.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from semantics.formats import BOOL, DOUBLE, Format, Integer
from semantics.literals import parse_number
from semantics.operations import OPERATIONS
from semantics.terms import Term, apply, comparison, constant, inputs_of, ordered, variable

# Where each bit of an integer comes from, the lowest first: a constant, a float's bit, or unknown.
Origins = tuple[int | tuple[Term, int] | None, ...]

_SUMS = ("fadd", "fsub", "fma", "fmuladd")


class Given(NamedTuple):
    term: Term  # As computed.
    is_whole: bool = False
    is_power_of_two: bool = False  # Or zero.


@dataclass(frozen=True)
class Separated:
    """`arithmetic` has the `given` values among its inputs. It is for bounds and real values, not for running."""

    arithmetic: Term
    given: dict[str, Given]


def separate(root: Term, scales_inputs: bool = False) -> Separated:
    """`scales_inputs` makes even an input with a new exponent a product, and so a smooth function of that input."""
    separator = _Separator(root, scales_inputs)
    for term in separator.order:
        separator.visit(term)
    arithmetic = separator.real[root]
    used = inputs_of([arithmetic])
    return Separated(arithmetic, {name: given for name, given in separator.given.items() if name in used})


def _number(fmt: Format, text: str) -> Term:
    return constant(fmt, parse_number(fmt, text))


def _unless_zero(factor: Term) -> Term:
    """A power of two that has underflowed must leave no bound."""
    fmt = factor.format
    is_zero = comparison("compare", "oeq", factor, constant(fmt, 0))
    return apply("select", is_zero, constant(fmt, fmt.nan_bits), factor, label=factor.label)


def _leading_power(value: Term) -> Term:
    fmt, word = value.format, Integer(value.type.width)
    masked = apply("and", apply("bitcast", value, to=word), constant(word, fmt.sign_bit | fmt.infinity_bits))
    power = apply("bitcast", masked, to=fmt)
    return power if fmt == DOUBLE else apply("fpext", power, to=DOUBLE)


class _Separator:
    def __init__(self, root: Term, scales_inputs: bool) -> None:
        self.order, self.scales_inputs = ordered([root]), scales_inputs
        self.users: dict[Term, list[Term]] = defaultdict(list)
        for term in self.order:
            for arg in term.args:
                self.users[arg].append(term)
        self.real: dict[Term, Term] = {}
        self.given: dict[str, Given] = {}
        self.origins: dict[Term, Origins] = {}

    def visit(self, term: Term) -> None:
        if isinstance(term.type, Integer):
            self.origins[term] = _origins(term, [self.origins.get(arg, ()) for arg in term.args])
            if term.type != BOOL:
                return
        self.real[term] = self._real(term) if term.args else term

    def _real(self, term: Term) -> Term:
        if term.op == "bitcast" and isinstance(term.type, Format):
            return self._from_bits(term)
        if term.op in ("sitofp", "uitofp"):
            return self._from_integer(term)
        if term.op in ("ldexp", "frexp"):
            return self._scaled(term)
        if self._is_reduction(term):
            return self._take(Given(term, is_whole=term.op not in _SUMS))
        if self._has_no_real_value(term):
            return self._take(Given(term))
        return term.rebuilt(self.real.get(arg, arg) for arg in term.args)

    def _take(self, given: Given) -> Term:
        name = f"\0{len(self.given)}"  # No input of a program has such a name.
        self.given[name] = given
        taken = variable(name, given.term.type)
        taken.label = given.term.label or given.term.op
        return taken

    def _is_given(self, term: Term) -> bool:
        return self.real[term].op == "input" and self.real[term].detail in self.given

    def _has_no_real_value(self, term: Term) -> bool:
        if term.op == "is_fpclass" or (term.type == BOOL and any(arg not in self.real for arg in term.args)):
            return True
        if term.op in ("fcmp", "compare"):
            limits = [arg for arg in term.args if arg.op == "constant"]
            return any(limit.detail & limit.format.infinity_bits == limit.format.infinity_bits for limit in limits)
        # A table is a long chain of these, which needs no steps.
        is_choice = term.op == "select" or term.type == BOOL
        return is_choice and self._is_given(term.args[0]) and all(
            arg.op == "constant" or self._is_given(arg) for arg in term.args)

    def _is_read_as_integer(self, term: Term) -> bool:
        return any(isinstance(user.type, Integer) and user.type != BOOL and not self._only_truncates(user)
                   for user in self.users[term])

    def _only_truncates(self, term: Term) -> bool:
        return term.op == "fptosi" and all(user.op == "sitofp" for user in self.users[term])

    def _is_reduction(self, term: Term) -> bool:
        """Whether it rounds on purpose, to a number that is also used as an integer."""
        if not isinstance(term.type, Format):
            return False
        if OPERATIONS[term.op].to_whole is not None:
            operand_users = self.users[term.args[0]]
            return self._is_read_as_integer(term) or any(user.op in ("lrint", "lround") for user in operand_users)
        if term.op not in _SUMS:
            return False
        # Adding a large constant and taking it off again.
        addends = term.args[2:] or term.args
        shifts = {arg.detail & ~term.type.sign_bit for arg in addends if arg.op == "constant"}
        back = [user for user in self.users[term] if user.op in ("fadd", "fsub")
                and any(arg.op == "constant" and arg.detail & ~term.type.sign_bit in shifts for arg in user.args)]
        return bool(back) and any(map(self._is_read_as_integer, [term, *back]))

    def _from_integer(self, term: Term) -> Term:
        (whole,), fmt = term.args, term.format
        if whole.type == BOOL:
            one = _number(fmt, "-1" if term.op == "sitofp" else "1")
            return apply("select", self.real[whole], one, constant(fmt, 0), label=term.label)
        if self._only_truncates(whole):
            source = whole.args[0]
            limit = _number(source.format, str(2 ** (whole.type.width - 1)))
            fits = self._take(Given(comparison("compare", "olt", apply("fabs", source), limit)))
            exact = apply("select", fits, apply("ftrunc", self.real[source]), _number(source.format, "nan"))
        else:
            exact = self._take(Given(apply(term.op, whole, to=DOUBLE, label=term.label), is_whole=True))
        return apply("fptrunc", exact, to=fmt, label=term.label, rounding=term.rounding)

    def _scaled(self, term: Term) -> Term:
        value = term.args[0]
        if term.op == "ldexp":
            exponent = term.args[1]
        elif value.op == "input" and not self.scales_inputs:
            return self._take(Given(term))
        else:
            word = Integer(32)
            exponent = apply("sub", constant(word, 0), apply("frexp_exponent", value, to=word))
        factor = apply("ldexp", _number(DOUBLE, "1"), exponent, to=DOUBLE, label=term.label)
        return self._times(term, value, factor)

    def _times(self, term: Term, value: Term, factor: Term) -> Term:
        power = self._take(Given(_unless_zero(factor), is_power_of_two=True))
        return apply("fmul", self.real[value], power, to=term.type, label=term.label, rounding=term.rounding)

    def _from_bits(self, term: Term) -> Term:
        (bits,) = term.args
        fraction = self.origins[bits][:term.format.precision - 1] if bits in self.origins else (None,)
        source = fraction[0][0] if isinstance(fraction[0], tuple) else None
        keeps_fraction = source and source.type == term.type and all(
            origin == (source, position) for position, origin in enumerate(fraction))
        if source and keeps_fraction and (self.scales_inputs or source.op != "input"):
            ratio = apply("fdiv", _leading_power(term), _leading_power(source), label=term.label)
            return self._times(term, source, ratio)
        return self._take(Given(term, is_power_of_two=all(origin == 0 for origin in fraction)))


def _origins(term: Term, args: list[Origins]) -> Origins:
    width = term.type.width
    if term.op == "constant":
        return tuple(term.detail >> position & 1 for position in range(width))
    if term.op == "bitcast":
        return args[0] or tuple((term.args[0], position) for position in range(width))
    if term.op == "select":
        return tuple(a if a == b else None for a, b in zip(*args[1:], strict=True))
    if term.op in ("and", "or", "xor"):
        return tuple(_combined(term.op, a, b) for a, b in zip(*args, strict=True))
    known = _lowest_origins(term, args)
    return (known + (None,) * width)[:width]


def _lowest_origins(term: Term, args: list[Origins]) -> Origins:
    zeros = (0,) * term.type.width
    if term.op in ("trunc", "sext", "zext"):
        return args[0] + zeros if term.op == "zext" else args[0]
    if term.op in ("shl", "lshr", "ashr") and term.args[1].op == "constant":
        distance = min(term.args[1].detail, len(zeros))
        if term.op == "shl":
            return zeros[:distance] + args[0]
        return args[0][distance:] + zeros if term.op == "lshr" else args[0][distance:]
    known = []
    if term.op in ("add", "sub"):
        for a, b in zip(*args, strict=True):
            if b != 0 and (a != 0 or term.op == "sub"):
                break
            known.append(a if b == 0 else b)
    return tuple(known)


def _combined(op: str, a: int | tuple[Term, int] | None, b: int | tuple[Term, int] | None,
              ) -> int | tuple[Term, int] | None:
    neutral = int(op == "and")
    if neutral in (a, b):
        return b if a == neutral else a
    return 1 - neutral if op != "xor" and 1 - neutral in (a, b) else None
