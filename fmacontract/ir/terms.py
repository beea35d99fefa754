"""SSA values as scalar terms, a vector lane by lane."""

from collections.abc import Callable, Sequence

from fmacontract.ir.execution.folding import Lanes as Lanes
from fmacontract.ir.model import POISON, UNDEF, Constant, Instruction, Value
from fmacontract.ir.types import ValueType
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import Format, Integer, Type
from semantics.poison import poison
from semantics.terms import Term, apply, constant, variable


def _recast(term: Term, scalar: Type, label: str = "") -> Term:
    return term if term.type == scalar else apply("bitcast", term, to=scalar, label=label)


class TermBuilder:
    """Builds each value once, so that what is shared in the function is shared among the terms.

    Parameters, the results of opaque instructions and whatever `is_free` picks are inputs, named `a`, or `a[2]` for a
    lane. So is each use of `undef` or of a constant expression. Moving a lane is not an operation and leaves no term.
    """

    def __init__(self, extra_flags: Flags = NO_FLAGS, is_free: Callable[[Value], bool] | None = None) -> None:
        self.extra_flags = extra_flags
        self.inputs: dict[str, tuple[Value, int]] = {}
        self._is_free = is_free
        self._built: dict[Value, Lanes] = {}
        self._undefined = 0

    def bind(self, value: Value, lanes: Sequence[Term]) -> None:
        """Have `value` stand for these terms."""
        self._built[value] = tuple(lanes)

    def lanes(self, value: Value) -> Lanes:
        """The value's type must be arithmetic."""
        if known := self._built.get(value):
            return known
        if isinstance(value, Constant):
            return self._constant(value)
        if not isinstance(value, Instruction) or not value.is_arithmetic:
            self._built[value] = self.free(value)
            return self._built[value]
        built, entered = self._built, set()
        stack: list[Value] = [value]
        while stack:
            top = stack[-1]
            if top in built:
                stack.pop()
            elif not (isinstance(top, Instruction) and top.is_arithmetic) or (self._is_free and self._is_free(top)):
                built[top] = self.free(top)
            elif waiting := [arg for arg in top.operands if arg not in built and not isinstance(arg, Constant)]:
                if top in entered:
                    raise top.function.module.error(f"{top.spelling} depends on itself", top.start)
                entered.add(top)
                stack += reversed(waiting)
            else:
                operands = [self._constant(arg) if isinstance(arg, Constant) else built[arg] for arg in top.operands]
                built[top] = self.computed(top, operands)
        return built[value]

    def made_by(self, instruction: Instruction) -> Lanes:
        """The terms built so far that this instruction computes, and does not merely move."""
        moved = {term for operand in instruction.operands for term in self._built.get(operand, ())}
        return tuple(term for term in self._built.get(instruction, ()) if term not in moved)

    def free(self, value: Value) -> Lanes:
        """New inputs for the value's lanes."""
        name, type_ = value.name, value.type
        if not type_.is_vector:
            return (self._input(name, value, 0),)
        return tuple(self._input(f"{name}[{lane}]", value, lane) for lane in range(type_.lanes))

    def _input(self, name: str, value: Value, lane: int) -> Term:
        while self.inputs.setdefault(name, (value, lane)) != (value, lane):
            name += "'"  # A quoted name can look like another value's lane.
        return variable(name, value.type.element)

    def _constant(self, value: Constant) -> Lanes:
        lanes = []
        for lane, bits in enumerate(value.bits):
            if isinstance(bits, int):
                lanes.append(constant(value.type.element, bits))
            elif bits == POISON:
                lanes.append(poison(value.type.element))
            elif bits == UNDEF:
                self._undefined += 1
                lanes.append(self._input(f"undef#{self._undefined}:{value.type.element}", value, lane))
            else:
                lanes.append(self._input(f"{value.type} {' '.join(value.spelling.split())}[{lane}]", value, lane))
        return tuple(lanes)

    def computed(self, instruction: Instruction, operands: Sequence[Lanes]) -> Lanes:
        """A modelled instruction's result, from the lanes of its operands."""
        op, type_, detail = instruction.op, instruction.type, instruction.detail
        if op == "extractelement":
            return (operands[0][detail],)
        if op == "insertelement":
            return operands[0][:detail] + operands[1] + operands[0][detail + 1:]
        if op == "shufflevector":
            both = operands[0] + operands[1]
            return tuple(poison(type_.element) if lane == POISON else both[lane] for lane in detail)
        name, flags = instruction.name, instruction.flags
        if op == "bitcast":
            return _bitcast(operands[0], type_, name, instruction.function.module.datalayout.startswith("E"))
        if self.extra_flags and (type_.is_float or instruction.operands[0].type.is_float):
            flags |= self.extra_flags
        if not type_.is_vector:
            return (Term(op, type_.element, sum(operands, ()), flags, detail, name, instruction.rounding),)
        # A select's condition and powi's exponent may be scalars.
        operands = [lanes * type_.lanes if len(lanes) == 1 else lanes for lanes in operands]
        return tuple(Term(op, type_.element, args, flags, detail, f"{name}[{lane}]", instruction.rounding)
                     for lane, args in enumerate(zip(*operands, strict=True)))


def _bitcast(lanes: Lanes, result: ValueType, label: str, big_endian: bool) -> Lanes:
    scalar = result.element
    if len(lanes) != result.lanes:
        old, new = Integer(lanes[0].type.width), Integer(scalar.width)
        pieces = [_recast(lane, old) for lane in (reversed(lanes) if big_endian else lanes)]
        pieces = _joined(pieces, old, new) if new.width > old.width else _split(pieces, old, new)
        lanes = tuple(reversed(pieces) if big_endian else pieces)
    elif lanes[0].type == scalar and isinstance(scalar, Format):
        # Still an instruction between a product and its user, which contraction does not look through.
        return tuple(apply("select", constant(Integer(1), 1), lane, lane, label=label) for lane in lanes)
    return tuple(_recast(lane, scalar, f"{label}[{i}]" if result.is_vector else label) for i, lane in enumerate(lanes))


def _joined(pieces: list[Term], old: Integer, new: Integer) -> list[Term]:
    count, joined = new.width // old.width, []
    for first in range(0, len(pieces), count):
        whole = apply("zext", pieces[first], to=new)
        for i in range(1, count):
            whole = apply("or", whole, apply("shl", apply("zext", pieces[first + i], to=new),
                                             constant(new, i * old.width)))
        joined.append(whole)
    return joined


def _split(pieces: list[Term], old: Integer, new: Integer) -> list[Term]:
    return [apply("trunc", apply("lshr", piece, constant(old, shift)) if shift else piece, to=new)
            for piece in pieces for shift in range(0, old.width, new.width)]
