"""Changes a lifted kernel in place: puts one operation for a sequence, and removes what is then unused."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from fmacontract.ir.attributes import NO_EFFECTS
from fmacontract.ir.instructions import Call, Load, Opaque
from fmacontract.ir.model import Constant, Function, Instruction, Value
from fmacontract.ir.types import VOID, ValueType
from fmacontract.machine.gpu.patterns import Bindings, Motif, Unwrapped, matches
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import Format
from semantics.literals import parse_number

APPROXIMATE: Flags = frozenset({"afn"})
_RESPELLED = ("select", "bitcast", "xor", "or", "shl", "lshr", "trunc", "zext", "fneg", "fabs")


class Idiom(NamedTuple):
    """`meaning` is a pattern over the same unknowns. Its `approximate` operations get `afn`."""

    sequence: Motif
    meaning: Motif
    flags: Flags = NO_FLAGS
    approximate: tuple[str, ...] = ()
    holds: Callable[[Bindings], bool] | None = None


def collapse(function: Function, idioms: Iterable[Idiom]) -> list[Idiom]:
    """Returns those that were found. An instruction becomes its meaning, so its place and its users stay."""
    by_root: dict[str, list[Idiom]] = {}
    for idiom in idioms:
        by_root.setdefault(idiom.sequence.op, []).append(idiom)
    found = []
    for block in function.blocks:
        old, block.instructions = block.instructions, []
        for instruction in old:
            while matched := _first_match(by_root.get(instruction.op, ()), instruction):
                _Writer(instruction, *matched).write()
                found.append(matched[0])
            block.instructions.append(instruction)
    return found


def _first_match(idioms: Iterable[Idiom], instruction: Instruction) -> tuple[Idiom, Bindings] | None:
    for idiom in idioms:
        for bindings in matches(idiom.sequence, instruction):
            if idiom.holds is None or idiom.holds(bindings):
                return idiom, bindings
    return None


class _Writer:
    def __init__(self, root: Instruction, idiom: Idiom, bindings: Bindings) -> None:
        self.root, self.idiom, self.bindings = root, idiom, bindings

    def write(self) -> None:
        root, meaning = self.root, self.idiom.meaning
        flags = self._flags(meaning.op) | (root.flags if meaning.op == root.op else NO_FLAGS)
        set_operands(root, [self._value(operand) for operand in meaning.operands])
        root.op, root.flags, root.detail, root.is_arithmetic = meaning.op, flags, None, True

    def _flags(self, op: str) -> Flags:
        return APPROXIMATE if op in self.idiom.approximate else self.idiom.flags

    def _value(self, pattern: Motif | float) -> Value:
        if not isinstance(pattern, Motif):
            return float_constant(self.root.type, pattern)
        if pattern in self.bindings:
            return self._signed(self.bindings[pattern])
        return self._new(pattern.op, [self._value(operand) for operand in pattern.operands], self._flags(pattern.op))

    def _signed(self, seen: Unwrapped) -> Value:
        if not isinstance(seen.base, Value):
            return float_constant(self.root.type, -seen.base if seen.negated else seen.base)
        value = self._new("fabs", [seen.base]) if seen.absolute else seen.base
        return self._new("fneg", [value]) if seen.negated else value

    def _new(self, op: str, operands: list[Value], flags: Flags = NO_FLAGS) -> Instruction:
        return add_before(self.root, Instruction("", op, self.root.type, operands, flags=flags))


def add_before(later: Instruction, new: Instruction) -> Instruction:
    """For a block that is being filled again, and that `later` has not yet returned to."""
    new.spelling = f"{later.spelling or '%step'}.{later.block.name}.{len(later.block.instructions)}"
    new.start, new.end = later.start, later.end
    return later.block.append(new)


def float_constant(type_: ValueType, number: float) -> Constant:
    assert isinstance(type_.scalar, Format)
    return Constant(type_, (parse_number(type_.scalar, float(number).hex()),), repr(number))


def set_operands(instruction: Instruction, operands: list[Value]) -> None:
    for old in instruction.operands:
        if not isinstance(old, Constant):
            old.users.remove(instruction)
    instruction.operands = operands
    for new in operands:
        new.add_user(instruction)


def replace_uses(old: Value, new: Value) -> None:
    for user in old.users:
        user.operands[user.operands.index(old)] = new
        new.add_user(user)
    old.users = []


def _has_effect(instruction: Instruction) -> bool:
    if isinstance(instruction, (Call, Opaque)):
        return instruction.effects is not NO_EFFECTS or instruction.type is VOID
    return instruction.type is VOID


def remove_unused(function: Function, keeps_loads: bool = False) -> None:
    """A proof keeps the loads, which can fault."""
    needed = {instruction for instruction in function.instructions()
              if _has_effect(instruction) or (keeps_loads and isinstance(instruction, Load))}
    pending = list(needed)
    while pending:
        for operand in pending.pop().operands:
            if isinstance(operand, Instruction) and operand not in needed:
                needed.add(operand)
                pending.append(operand)
    for value in (*function.parameters, *needed):
        value.users = [user for user in value.users if user in needed]
    for block in function.blocks:
        block.instructions = [instruction for instruction in block.instructions if instruction in needed]


def share_duplicates(function: Function) -> None:
    """Reading a register again can spell its select or its packing again, and a pattern needs them to be one."""
    for block in function.blocks:
        first: dict[object, Instruction] = {}
        for instruction in block.instructions:
            if instruction.is_arithmetic and not instruction.flags and instruction.op in _RESPELLED:
                operands = tuple((value.type, value.bits) if type(value) is Constant else value
                                 for value in instruction.operands)
                same = first.setdefault((instruction.op, instruction.type, instruction.detail, operands), instruction)
                if same is not instruction:
                    replace_uses(instruction, same)
