"""One instruction at a time: what each kind means, in terms of the few things that a state must supply."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import reduce

from fmacontract.ir.attributes import FloatClass, ValueAttributes
from fmacontract.ir.execution.folding import Lanes
from fmacontract.ir.execution.loops import Unexecutable
from fmacontract.ir.execution.signatures import COPIES
from fmacontract.ir.execution.values import Values
from fmacontract.ir.instructions import (
    Address,
    Alloca,
    Branch,
    Call,
    Constrained,
    Load,
    MemoryAccess,
    Rearrangement,
    Store,
    Switch,
)
from fmacontract.ir.model import Block, Instruction
from fmacontract.ir.types import TypeKind, ValueType
from semantics.formats import Format, Integer, Type
from semantics.spellings import by_c_function, by_structure
from semantics.terms import Term

_WITHOUT_MEANING = ("llvm.dbg.", "llvm.donothing", "llvm.pseudoprobe", "llvm.experimental.noalias.scope.decl",
                    "llvm.prefetch", "llvm.fake.use")
_IDENTITIES = ("llvm.expect", "llvm.expect.with.probability", "llvm.ssa.copy")
_REDUCTION = "llvm.vector.reduce."
_REDUCERS = {"fmax": "maxnum", "fmin": "minnum", "fmaximum": "maximum", "fminimum": "minimum"}


class Steps(Values):
    @abstractmethod
    def allocate(self, instruction: Alloca) -> Term: ...

    @abstractmethod
    def load(self, instruction: Load, pointer: Term, fields: Sequence[tuple[int, Type]]) -> Lanes:
        """Each field is an offset and a type of whole bytes."""

    @abstractmethod
    def store(self, instruction: Store, pointer: Term, fields: Sequence[tuple[int, Term]]) -> None: ...

    @abstractmethod
    def copy(self, instruction: Call, arguments: Sequence[Lanes]) -> None:
        """memcpy, memmove or memset."""

    @abstractmethod
    def external(self, instruction: Instruction, operands: Sequence[Lanes]) -> Lanes:
        """A call, or an instruction, whose meaning is not known here."""

    def assume(self, condition: Term, instruction: Instruction) -> None:
        self.undefined_if(self.fold.either(self.is_undefined(condition), self.fold.negation(condition)), instruction)

    def constrained(self, instruction: Constrained, operands: Sequence[Lanes]) -> Lanes:
        return self.lanewise(instruction.op, instruction, operands)

    def library_call(self, op: str, instruction: Call, arguments: Sequence[Lanes]) -> Lanes:
        return self.lanewise(op, instruction, arguments)

    def lifetime(self, instruction: Call, pointer: Term) -> None:
        """`llvm.lifetime.start` or `llvm.lifetime.end`."""

    def unspecified_if(self, condition: Term) -> None:
        """Where the reference leaves open what is computed here, so that no witness may rest on it."""

    def spare_bits(self, width: int) -> Term | None:
        """What a store of a type such as i1 writes to the rest of its byte. None for zeros, which a load ignores."""
        return None

    def step(self, instruction: Instruction) -> Lanes:
        """Any instruction but a phi or a terminator."""
        if instruction.is_arithmetic:
            return self.arithmetic(instruction)
        if isinstance(instruction, Rearrangement):
            is_uneven = instruction.op == "bitcast" and instruction.type.is_number
            return self._uneven_bitcast(instruction) if is_uneven else self.rearranged(instruction)
        if isinstance(instruction, Address):
            return self.address(instruction)
        if isinstance(instruction, Alloca):
            return (self.allocate(instruction),)
        if isinstance(instruction, MemoryAccess):
            return self._access(instruction)
        operands = self.arguments(instruction, [self.of(operand) for operand in instruction.operands])
        if isinstance(instruction, Constrained):
            result = self.constrained(instruction, operands)
        elif isinstance(instruction, Call):
            result = self._call(instruction, operands)
        else:
            result = self.external(instruction, operands)
        return self.promised(result, instruction)

    def exits(self, last: Instruction) -> list[tuple[Block, Term]]:
        """Where a terminator goes, each under its condition."""
        fold, targets = self.fold, last.block.successors
        if isinstance(last, Branch) and last.condition is None:
            return [(targets[0], fold.true)]
        if not isinstance(last, Branch | Switch):
            raise Unexecutable(f"'{last.op}' has no model", last.line)
        (value,) = self.of(last.operands[0])
        self.undefined_if(self.is_undefined(value), last)
        if isinstance(last, Branch):
            return [(targets[0], value), (targets[1], fold.negation(value))]
        tests = [fold.test("eq", value, case) for case in last.cases]
        return [*zip(targets[1:], tests, strict=True), (targets[0], fold.negation(fold.any_of(tests)))]

    def _uneven_bitcast(self, instruction: Instruction) -> Lanes:
        """Between lanes that do not divide each other, or from x86_fp80. Not every 80 bits are an x86_fp80."""
        old, new = instruction.operands[0].type, instruction.type
        if not old.is_number or old.scalable or new.element.width != new.element.stored_width:
            raise Unexecutable(f"a bitcast from {old} to {new} has no model", instruction.line)
        lanes = self.of(instruction.operands[0])
        return self.bitcast(tuple(map(self._as_stored, lanes)) if old.is_float else lanes, self.scalars(new),
                            instruction.name)

    def _access(self, instruction: MemoryAccess) -> Lanes:
        (pointer,) = self.of(instruction.address)
        type_ = instruction.value.type if isinstance(instruction, Store) else instruction.type
        if type_.is_vector and type_.element.width % 8 and not type_.is_float and not type_.scalable:
            return self._packed_access(instruction, pointer, type_)
        fields = list(self._fields(type_, 0, instruction))
        if isinstance(instruction, Store):
            if any(isinstance(scalar, Integer) and scalar.width % 8 for _, scalar in fields):
                self.unspecified_if(self.fold.true)
            lanes = map(self._as_stored, self.of(instruction.value))
            self.store(instruction, pointer, [(offset, lane) for (offset, _), lane in zip(fields, lanes, strict=True)])
            return ()
        assert isinstance(instruction, Load)
        stored = self.load(instruction, pointer, [(offset, _stored_type(scalar)) for offset, scalar in fields])
        loaded = tuple(map(self._as_loaded, stored, (scalar for _, scalar in fields)))
        for bits, value in zip(stored, loaded, strict=True):
            if bits is not value:  # No store of this type writes those bits.
                self.unspecified_if(self.fold.test("ne", self._as_stored(value), bits))
        return self.promised(loaded, instruction)

    def _packed_access(self, instruction: MemoryAccess, pointer: Term, type_: ValueType) -> Lanes:
        """Lanes that are not whole bytes lie in memory as one integer."""
        whole = Integer(type_.lanes * type_.element.width)
        if isinstance(instruction, Store):
            (packed,) = self.bitcast(self.of(instruction.value), [whole], "")
            self.store(instruction, pointer, [(0, self._as_stored(packed))])
            return ()
        assert isinstance(instruction, Load)
        (stored,) = self.load(instruction, pointer, [(0, _stored_type(whole))])
        return self.promised(self.bitcast((self._as_loaded(stored, whole),), self.scalars(type_), ""), instruction)

    def _fields(self, type_: ValueType, start: int, instruction: Instruction) -> Iterator[tuple[int, Type]]:
        scalars = self.scalars(type_)
        if type_.is_aggregate:
            for index in range(type_.length):
                yield from self._fields(type_.member(index), start + self.layout.offset(type_, index), instruction)
        elif type_.kind is TypeKind.OTHER or type_.scalable or (type_.is_vector and scalars[0].width % 8):
            raise Unexecutable(f"a {instruction.op} of {type_} has no model", instruction.line)
        else:
            yield from ((start + lane * scalar.width // 8, scalar) for lane, scalar in enumerate(scalars))

    def _as_stored(self, value: Term) -> Term:
        fold, type_ = self.fold, value.type
        if type_.width % 8 == 0:
            return value
        if isinstance(type_, Integer):
            spare = self.spare_bits(-type_.width % 8)
            return fold.joined([value, spare]) if spare else fold.resized(value, _stored_type(type_).width)
        fraction = type_.precision - 1  # x86_fp80 spells out its leading bit.
        leading = fold.test("ne", fold.field(value, fraction, type_.exponent_bits), 0)
        return fold.joined(
            [fold.field(value, 0, fraction), leading, fold.field(value, fraction, type_.width - fraction)]
        )

    def _as_loaded(self, stored: Term, type_: Type) -> Term:
        fold = self.fold
        if stored.type == type_:
            return stored
        if not isinstance(type_, Format):
            value, spare = fold.resized(stored, type_.width), self.spare_bits(-type_.width % 8)
            if spare is None:
                return value
            return fold.poison_if(fold.test("ne", fold.field(stored, type_.width, spare.type.width), spare), value)
        parts = [
            fold.field(stored, 0, type_.precision - 1),
            fold.field(stored, type_.precision, type_.exponent_bits + 1),
        ]
        return fold.recast(fold.joined(parts), type_)

    def _call(self, call: Call, operands: Sequence[Lanes]) -> Lanes:
        name = call.intrinsic or ""
        if name.startswith(_WITHOUT_MEANING):
            return ()
        if name == "llvm.assume" and not call.bundles:
            self.assume(operands[0][0], call)
        elif name.startswith("llvm.lifetime."):
            self.lifetime(call, operands[-1][0])
        elif name in COPIES:
            self.copy(call, operands)
        else:
            result = self._computed_call(call, operands)
            return self._flagged_call(call, operands) if result is None else result
        return ()

    def _flagged_call(self, call: Call, operands: Sequence[Lanes]) -> Lanes:
        """nnan and ninf hold of any call's arguments and result, and nsz of its result."""
        result = tuple(self.flagged(lane, call.flags & {"nsz"}, call.name) for lane in self.external(call, operands))
        excluded = FloatClass.NONE
        for flag, classes in (("nnan", FloatClass.NAN), ("ninf", FloatClass.INF)):
            if flag in call.flags:
                excluded |= classes
        if not excluded:
            return result
        fold, attributes = self.fold, ValueAttributes(excluded_classes=excluded)
        arguments = [lane for lanes in operands for lane in lanes if not call.type.is_vector or len(lanes) == 1]
        # A poison argument alone does not make a call's result poison.
        broken = fold.any_of(fold.both(fold.negation(fold.is_poison(lane)), self.breaks(lane, attributes))
                             for lane in arguments)
        return tuple(fold.poison_if(broken, lane) for lane in self.restricted(result, attributes, call))

    def _computed_call(self, call: Call, operands: Sequence[Lanes]) -> Lanes | None:
        name, types = call.intrinsic or "", [operand.type for operand in call.operands]
        if not types or not all(type_.is_number for type_ in types):
            return None
        if name in _IDENTITIES:
            return operands[0]
        if name == "llvm.arithmetic.fence":
            # Reassociation sees through a barrier's select, but not through a value's bits.
            return tuple(
                self.fold.computed(Term("bitcast", lane.type, (self.fold.bits(lane),))) for lane in operands[0]
            )
        if name.startswith(_REDUCTION) and not types[-1].scalable:
            op = name.removeprefix(_REDUCTION)
            lanes = [lane for operand in operands for lane in operand]
            if len(lanes) == 1:
                return (self.flagged(lanes[0], call.flags, call.name),)
            return (reduce(lambda a, b: self.scalar(_REDUCERS.get(op, op), a.type, (a, b), call, call.name), lanes),)
        if ops := by_structure(name):
            return tuple(lane for op, member in zip(ops, call.type.members, strict=True)
                         for lane in self.lanewise(op, call, operands, member))
        if call.is_builtin and call.callee and call.type.is_number and not call.type.is_vector:
            function = by_c_function(call.callee, [type_.element for type_ in types], call.type.element)
            return self.library_call(function, call, operands) if function else None
        return None


def _stored_type(scalar: Type) -> Type:
    return scalar if scalar.width % 8 == 0 else Integer(scalar.width + -scalar.width % 8)
