"""The lanes of each value, and the instructions that only compute them. Symbolic and concrete runs share this."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import reduce

from fmacontract.ir.attributes import NO_ATTRIBUTES, UNQUALIFIED, ValueAttributes
from fmacontract.ir.execution.folding import Folder, Lanes, is_constant
from fmacontract.ir.execution.loops import Unexecutable
from fmacontract.ir.instructions import Address, Call
from fmacontract.ir.model import POISON, UNDEF, Aggregate, Constant, Function, GlobalAddress, Instruction, Value
from fmacontract.ir.types import TypeKind, ValueType
from semantics.flags import NO_FLAGS, Flags, fpmath
from semantics.formats import BOOL, Format, Integer, Type
from semantics.integer_poison import INTEGER_FLAGS, poison_condition, undefined_condition
from semantics.operations import OPERATIONS
from semantics.terms import Term

MAX_LANES = 1 << 16
TOKEN = Integer(64)  # Stands for a value of a type that has no model: it can only be passed on and compared.
# Where the flag holds the two are equal. One spelling lets two sides meet without a solver.
_SAME_UNDER_FLAG = {"zext": {"nneg": "sext"}, "or": {"disjoint": "add"}}
_FLAGS_OF_A_SELECT = frozenset({"nnan", "ninf", "nsz"})


class Values(ABC):
    def __init__(self, function: Function, fold: Folder, extra_flags: Flags = NO_FLAGS) -> None:
        self.function, self.fold, self.extra_flags = function, fold, extra_flags
        self.layout = function.module.layout
        self.lanes: dict[Value, Lanes] = {}
        self.one_lane = False  # Whether each vector is cut down to its first lane.
        self.wraps = function.is_machine_code  # Whether integer flags and wide shifts make no poison.

    @abstractmethod
    def undefined_if(self, condition: Term, instruction: Instruction | None) -> None:
        """Behaviour is undefined on the current path where the condition holds or is poison."""

    @abstractmethod
    def undef(self, type_: Type) -> Term: ...

    @abstractmethod
    def unknown_constant(self, value: Constant, lane: int, type_: Type) -> Term: ...

    @abstractmethod
    def global_address(self, symbol: str, width: int) -> Term: ...

    @abstractmethod
    def is_out_of_bounds(self, pointer: Term) -> Term: ...

    def is_undefined(self, value: Term) -> Term:
        """Where `noundef` does not hold of it."""
        return self.fold.is_poison(value)

    def operation(self, term: Term) -> Term:
        """Every floating-point operation passes through here."""
        return self.fold.computed(term)

    def scalars(self, type_: ValueType) -> list[Type]:
        if type_.is_number:
            return [type_.element] * (1 if self.one_lane else type_.lanes)
        if type_.is_pointer:
            return [Integer(self.layout.pointer_width(type_.address_space))]
        if not type_.is_aggregate:
            return [] if type_.kind is TypeKind.VOID else [TOKEN]
        members = [scalar for member in type_.members for scalar in self.scalars(member)]
        copies = type_.length if type_.kind is TypeKind.ARRAY else 1
        if copies * len(members) > MAX_LANES:
            raise Unexecutable(f"a value of type {type_} is too large")
        return members * copies

    def lane_names(self, name: str, type_: ValueType) -> list[str]:
        if type_.is_vector or type_.is_aggregate:
            return [f"{name}[{lane}]" for lane in range(len(self.scalars(type_)))]
        return [name] * len(self.scalars(type_))

    def of(self, value: Value) -> Lanes:
        lanes = self.lanes.get(value)
        if lanes is not None:
            return lanes
        if not isinstance(value, Constant):
            raise Unexecutable(f"{value.spelling} is used before it has a value")
        return self._constant(value)

    def _constant(self, value: Constant) -> Lanes:
        if isinstance(value, Aggregate):
            return tuple(lane for member in value.members for lane in self._constant(member))
        scalars = self.scalars(value.type)
        if isinstance(value, GlobalAddress):
            return (self.fold.offset("add", self.global_address(value.symbol, scalars[0].width), value.offset),)
        lanes = []
        for lane, scalar in enumerate(scalars):
            bits = value.bits[lane if value.type.is_number else 0]
            if isinstance(bits, int):
                lanes.append(self.fold.constant(scalar, bits))
            elif bits in (POISON, UNDEF):
                lanes.append(self.fold.poison(scalar) if bits == POISON else self.undef(scalar))
            else:
                lanes.append(self.unknown_constant(value, lane, scalar))
        return tuple(lanes)

    def arithmetic(self, instruction: Instruction) -> Lanes:
        op, type_, detail = instruction.op, instruction.type, instruction.detail
        operands = [self.of(operand) for operand in instruction.operands]
        if op == "extractelement":
            return (operands[0][detail],)
        if op == "insertelement":
            return operands[0][:detail] + operands[1] + operands[0][detail + 1:]
        if op == "shufflevector":
            return tuple(self._shuffled(operands[0] + operands[1], detail, type_.element))
        if op == "bitcast":
            return self.bitcast(operands[0], self.scalars(type_), instruction.name)
        if instruction.qualifiers is UNQUALIFIED:
            return self.lanewise(op, instruction, operands)
        return self.promised(self.lanewise(op, instruction, self.arguments(instruction, operands)), instruction)

    def _shuffled(self, lanes: Lanes, mask: Sequence[int | str], scalar: Type) -> Iterator[Term]:
        for lane in mask:
            yield lanes[lane] if isinstance(lane, int) else self.fold.poison(scalar)

    def label(self, instruction: Instruction) -> str:
        """What a trace calls its result."""
        return " ".join(instruction.text.split()) if self.function.is_machine_code else instruction.name

    def lanewise(self, op: str, instruction: Instruction, operands: Sequence[Lanes],
                 type_: ValueType | None = None) -> Lanes:
        type_ = type_ or instruction.type
        name = self.label(instruction)
        if not type_.is_vector:
            return (self.scalar(op, type_.element, tuple([lanes[0] for lanes in operands]), instruction, name),)
        names = self.lane_names(name, type_)
        spread = [lanes * len(names) if len(lanes) == 1 else lanes for lanes in operands]
        return tuple(self.scalar(op, type_.element, args, instruction, name)
                     for name, args in zip(names, zip(*spread, strict=True), strict=True))

    def scalar(self, op: str, type_: Type, args: tuple[Term, ...], instruction: Instruction, label: str) -> Term:
        flags, qualifiers = instruction.flags, instruction.qualifiers
        detail = None if instruction.callee else instruction.detail
        if op == "freeze":
            return self.freeze(args[0], label)
        if op == "is_poison":  # How machine code says what a conversion gives out of range.
            return self.fold.is_poison(args[0])
        if op == "select":
            flags = flags | self.extra_flags if isinstance(type_, Format) else NO_FLAGS
            return self.flagged(self.fold.select(args[0], args[1], args[2], label), flags, label)
        if not isinstance(type_, Format) and not isinstance(args[0].type, Format):
            return self._integer(Term(op, type_, args, flags, detail, label), instruction)
        if isinstance(instruction, Call) and not instruction.intrinsic and not self.function.is_machine_code:
            flags |= OPERATIONS[op].c_flags
        if self.extra_flags:
            flags |= self.extra_flags
        if qualifiers.accuracy is not None:
            flags |= {fpmath(qualifiers.accuracy)}
        term = Term(op, type_, args, flags, detail, label, qualifiers.rounding)
        if "nneg" not in flags:
            return self.operation(term)
        plain = self.operation(term.rebuilt(args, flags.difference(INTEGER_FLAGS)))
        return self.fold.poison_if(self._violation(term), plain)

    def freeze(self, value: Term, label: str) -> Term:
        return self.fold.freeze(value, label)

    def flagged(self, value: Term, flags: Flags, label: str) -> Term:
        """The result of a select or a phi, with the flags that act on it."""
        flags &= _FLAGS_OF_A_SELECT
        if not flags or not isinstance(value.type, Format):
            return value
        args = value.args if value.op == "select" and not value.flags else (self.fold.true, value, value)
        return self.operation(Term("select", value.type, args, flags, label=label))

    def _integer(self, term: Term, instruction: Instruction) -> Term:
        fold = self.fold
        if (undefined := undefined_condition(term)) and not self.function.is_machine_code:
            self.undefined_if(fold.either(self.is_undefined(term.args[1]), self._folded(undefined, term)), instruction)
        op = term.op if self.wraps else next((same for flag, same in _SAME_UNDER_FLAG.get(term.op, {}).items()
                                              if flag in term.flags), term.op)
        value = fold.integer(op, *term.args, to=term.type, detail=term.detail, label=term.label)
        return fold.poison_if(self._violation(term), value, term.label)

    def _violation(self, term: Term) -> Term:
        condition = None if self.wraps else poison_condition(term)
        return self._folded(condition, term) if condition else self.fold.false

    def _folded(self, condition: Term, term: Term) -> Term:
        """A small condition on the term's operands, built anew by the folder."""
        if condition in term.args:
            return condition
        if is_constant(condition):
            return self.fold.constant(condition.type, condition.detail)
        args = [self._folded(arg, term) for arg in condition.args]
        if condition.op == "select":
            return self.fold.select(args[0], args[1], args[2])
        return self.fold.integer(condition.op, *args, to=condition.type, detail=condition.detail)

    def bitcast(self, lanes: Lanes, scalars: list[Type], label: str) -> Lanes:
        fold, old, new = self.fold, lanes[0].type.width, scalars[0].width
        if old == new:
            return tuple(fold.barrier(lane) if lane.type == scalars[0] else fold.recast(lane, scalars[0], label)
                         for lane in lanes)
        order = -1 if self.layout.is_big_endian else 1
        lanes, cut = lanes[::order], []
        for index, scalar in enumerate(scalars):
            first, last = index * new // old, ((index + 1) * new - 1) // old
            whole = lanes[first] if first == last else fold.joined(lanes[first:last + 1])
            cut.append(fold.recast(fold.field(whole, index * new - first * old, new), scalar, label))
        return tuple(cut[::order])

    def arguments(self, instruction: Instruction, operands: Sequence[Lanes]) -> list[Lanes]:
        return [self.restricted(lanes, instruction.qualifiers.operand(index), instruction)
                for index, lanes in enumerate(operands)]

    def promised(self, result: Lanes, instruction: Instruction) -> Lanes:
        return self.restricted(result, instruction.qualifiers.result, instruction)

    def restricted(self, lanes: Lanes, attributes: ValueAttributes, instruction: Instruction | None) -> Lanes:
        """Poison where the attributes do not hold; with `noundef`, that is undefined behaviour."""
        if attributes is NO_ATTRIBUTES or self.function.is_machine_code:
            return lanes
        fold, kept = self.fold, []
        for lane in lanes:
            broken = self.breaks(lane, attributes)
            if attributes.noundef or attributes.dereferenceable:
                self.undefined_if(fold.either(self.is_undefined(lane), broken), instruction)
                kept.append(lane)
            else:
                kept.append(fold.poison_if(broken, lane))
        return tuple(kept)

    def breaks(self, lane: Term, attributes: ValueAttributes) -> Term:
        fold = self.fold
        if isinstance(lane.type, Format):
            mask = int(attributes.excluded_classes)
            return fold.computed(Term("is_fpclass", BOOL, (lane,), detail=mask)) if mask else fold.false
        faults = []
        if attributes.ranges:
            faults.append(reduce(fold.both, (
                fold.test("uge", fold.offset("sub", lane, low), high - low) for low, high in attributes.ranges)))
        if attributes.nonnull or attributes.dereferenceable or attributes.by_value:
            faults.append(fold.test("eq", lane, 0))
        if attributes.alignment > 1:
            faults.append(fold.test("ne", fold.offset("and", lane, attributes.alignment - 1), 0))
        return fold.any_of(faults)

    def rearranged(self, instruction: Instruction) -> Lanes:
        op, fold, scalars = instruction.op, self.fold, self.scalars(instruction.type)
        operands = [self.of(operand) for operand in instruction.operands]
        first = operands[0]
        if op == "freeze":
            return tuple(map(self.freeze, first, self.lane_names(instruction.name, instruction.type)))
        if op in ("extractvalue", "insertvalue"):
            start = self._member_start(instruction.operands[0].type, instruction.detail)
            if op == "extractvalue":
                return first[start:start + len(scalars)]
            return first[:start] + operands[1] + first[start + len(operands[1]):]
        if TypeKind.OTHER in (value.type.kind for value in (instruction, *instruction.operands)):
            raise Unexecutable(f"'{op}' has no model on this type", instruction.line)
        if op in ("extractelement", "insertelement"):
            return self._at_variable_lane(instruction, operands)
        if op == "select":
            return tuple(self.flagged(fold.select(first[0], a, b), instruction.flags, instruction.name)
                         for a, b in zip(operands[1], operands[2], strict=True))
        if op == "icmp":
            return self.lanewise(op, instruction, operands)
        if op == "addrspacecast":
            return (self.in_address_space(first[0], instruction),)
        return (fold.resized(first[0], scalars[0].width),)

    def in_address_space(self, pointer: Term, instruction: Instruction) -> Term:
        return self.fold.resized(pointer, self.scalars(instruction.type)[0].width)

    def _member_start(self, type_: ValueType, indices: Sequence[int]) -> int:
        start = 0
        for index in indices:
            start += sum(len(self.scalars(type_.member(earlier))) for earlier in range(index))
            type_ = type_.member(index)
        return start

    def _at_variable_lane(self, instruction: Instruction, operands: Sequence[Lanes]) -> Lanes:
        if instruction.operands[0].type.scalable:
            raise Unexecutable("a lane of a scalable vector is chosen at run time", instruction.line)
        fold, vector = self.fold, operands[0]
        index = fold.resized(operands[-1][0], max(operands[-1][0].type.width, 32))
        beyond = fold.test("uge", index, len(vector))
        if instruction.op == "insertelement":
            return tuple(fold.poison_if(beyond, fold.select(fold.test("eq", index, lane), operands[1][0], old))
                         for lane, old in enumerate(vector))
        picked = vector[0]
        for lane, value in enumerate(vector[1:], 1):
            picked = fold.select(fold.test("eq", index, lane), value, picked)
        return (fold.poison_if(beyond, picked),)

    def address(self, instruction: Address) -> Lanes:
        fold, flags = self.fold, NO_FLAGS if self.wraps else instruction.flags
        if not instruction.type.is_pointer:
            raise Unexecutable("a vector of addresses has no model", instruction.line)
        (base,) = self.of(instruction.base)
        pointer, width, faults = base, base.type.width, []
        for value, stride in zip(instruction.indices, instruction.strides, strict=True):
            (whole,) = self.of(value)
            index = fold.resized(whole, self.layout.index_width(instruction.type.address_space), signed=True)
            if flags and index.type.width < whole.type.width:
                is_signed = not flags.isdisjoint(("inbounds", "nusw"))
                faults.append(fold.test("ne", fold.resized(index, whole.type.width, is_signed), whole))
            index = self.as_offset(fold.resized(index, width, signed=True))
            before, pointer = pointer, fold.integer("add", pointer, fold.offset("mul", index, stride))
            if flags and stride and pointer is not before:
                faults.append(fold.both(fold.test("ne", index, 0), self._strays(before, pointer, index, stride, flags)))
        return (fold.poison_if(fold.any_of(faults), pointer),)

    def as_offset(self, index: Term) -> Term:
        return index

    def _strays(self, before: Term, after: Term, index: Term, stride: int, flags: Flags) -> Term:
        """Where one step of an address breaks the flags."""
        fold, half = self.fold, 1 << index.type.width - 1
        backwards = fold.test("slt", index, 0)
        if flags.isdisjoint(("inbounds", "nusw")):
            return fold.either(fold.test("ugt", index, (2 * half - 1) // stride), fold.test("ult", after, before))
        faults = [backwards] if "nuw" in flags else []
        if stride > 1:
            faults += [fold.test("sgt", index, (half - 1) // stride), fold.test("slt", index, -(half // stride))]
        if "inbounds" in flags:
            return fold.any_of([*faults, self.is_out_of_bounds(before), self.is_out_of_bounds(after)])
        return fold.any_of([*faults, fold.integer("xor", backwards, fold.test("ult", after, before))])
