"""Changes to the graph, remembered so that they can be patched into the user's own text."""

from collections.abc import Iterable, Sequence
from typing import Any

from fmacontract.frontends.llvm.patching import FENCE, Changes, patched_text
from fmacontract.frontends.llvm.verification import Verification
from fmacontract.ir.model import Constant, Function, Instruction, Module, Value
from fmacontract.ir.names import spelled
from fmacontract.ir.types import ValueType
from fmacontract.support.errors import InputError
from semantics.flags import NO_FLAGS, Flags

_MANY_USERS = 64


class Editor:
    """Operands and users are right after every call; `block.instructions` catches up in `text`."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._changes = Changes()
        self._kept: set[Instruction] = set()
        self._serials: dict[tuple[Function, str], int] = {}
        self._places: dict[Value, dict[Instruction, list[int]]] = {}  # Where each user stands in `users`.

    def insert(self, before: Instruction, op: str, type_: ValueType, operands: Sequence[Value],
               flags: Flags = NO_FLAGS, detail: Any = None) -> Instruction:
        """A new instruction, which takes its line and debug location from `before`."""
        new = Instruction(self._new_name(before, op), op, type_, list(operands), before.block, before.start, before.end,
                          flags, detail)
        before.function.names[new.spelling] = new
        self._attach(new)
        self._changes.touch(before)
        self._changes.inserted.setdefault(before, []).append(new)
        self._changes.new.add(new)
        return new

    def fence(self, value: Instruction, user: Instruction) -> None:
        """Have `user` read `value` through `llvm.arithmetic.fence`, across which a back end combines nothing."""
        fence = self.insert(user, "fence", value.type, [value])
        fence.op, fence.detail, fence.is_arithmetic = "call", FENCE, False
        self.rewrite(user, user.op, [fence if operand is value else operand for operand in user.operands], user.flags)

    def rewrite(self, instruction: Instruction, op: str, operands: Sequence[Value], flags: Flags,
                detail: Any = None) -> None:
        """Compute the value another way. Its name, type and metadata stay."""
        self._detach(instruction)
        instruction.op, instruction.operands, instruction.flags = op, list(operands), flags
        instruction.detail = detail
        self._attach(instruction)
        self._changes.touch(instruction)
        self._changes.rewritten.add(instruction)

    def set_flags(self, instruction: Instruction, flags: Flags) -> None:
        """Also for an opaque instruction."""
        if flags != instruction.flags:
            instruction.flags = flags
            self._changes.touch(instruction)
            self._changes.reflagged.add(instruction)

    def replace_uses(self, old: Instruction, new: Value) -> None:
        """`new` must be defined wherever `old` is. Debug records follow it."""
        if self.module.is_snippet and not old.users:
            # Whatever the snippet was cut from reads this name.
            self.rewrite(old, "bitcast", [new], NO_FLAGS)
            self._kept.add(old)
            return
        for user in dict.fromkeys(old.users):
            user.operands = [new if operand is old else operand for operand in user.operands]
            self._changes.touch(user)
            self._changes.redirected.add(user)
        if not isinstance(new, Constant):
            new.users += old.users
        self._places.pop(old, None)
        self._places.pop(new, None)
        old.users = []
        self._changes.touch(old)
        self._changes.replacements[old] = new

    def remove(self, instruction: Instruction) -> None:
        """Delete an instruction that has no users."""
        assert not instruction.users
        if instruction not in self._kept and not self.is_removed(instruction):
            self._detach(instruction)
            self._changes.touch(instruction)
            self._changes.removed.add(instruction)

    def remove_dead(self, values: Iterable[Value]) -> None:
        """Delete the arithmetic among `values` that has no users, and whatever only that used."""
        stack = list(values)
        while stack:
            value = stack.pop()
            if (isinstance(value, Instruction) and value.is_arithmetic and value.spelling and not value.users
                    and not self.is_removed(value)):
                self.remove(value)
                stack += value.operands

    def is_removed(self, instruction: Instruction) -> bool:
        return instruction in self._changes.removed

    def text(self) -> str:
        if not self._changes.originals:
            return self.module.text
        return patched_text(self.module, self._changes)

    def verified_text(self) -> str:
        """As `text`, once LLVM has accepted it."""
        text = self.text()
        if text is not self.module.text and not self.module.is_snippet:
            try:
                Verification(text, "<output>").notes()
            except InputError as error:
                raise InputError(f"LLVM rejects the rewritten IR, which is a fault in fmacontract: {error}",
                                 self.module.name) from None
        return text

    def _new_name(self, before: Instruction, op: str) -> str:
        """Never a number, so that no other value has to move."""
        function, owner = before.function, before.name
        stem = op.removeprefix("f") if op in ("fneg", "fadd", "fsub", "fmul", "fabs") else op.removeprefix("fp")
        base = f"{owner}.{stem}" if owner[:1].isalpha() and len(owner) < 60 else stem
        spelling = spelled("%", base)
        while spelling in function.names or spelling in self.module.types:
            self._serials[function, base] = serial = self._serials.get((function, base), 0) + 1
            spelling = spelled("%", f"{base}{serial}")
        return spelling

    def _attach(self, user: Instruction) -> None:
        for operand in user.operands:
            if not isinstance(operand, Constant):
                if operand in self._places:
                    self._places[operand].setdefault(user, []).append(len(operand.users))
                operand.users.append(user)

    def _detach(self, user: Instruction) -> None:
        for operand in user.operands:
            if operand in self._places or len(operand.users) > _MANY_USERS:
                self._remove_among_many(operand, user)
            elif not isinstance(operand, Constant):
                operand.users.remove(user)

    def _remove_among_many(self, value: Value, user: Instruction) -> None:
        """Searching the list each time would be quadratic for a value that a long chain shares."""
        if value not in self._places:
            self._places[value] = {}
            for place, known in enumerate(value.users):
                self._places[value].setdefault(known, []).append(place)
        places = self._places[value]
        place, last = places[user].pop(), value.users.pop()
        if place < len(value.users):
            value.users[place] = last
            places[last][places[last].index(len(value.users))] = place
