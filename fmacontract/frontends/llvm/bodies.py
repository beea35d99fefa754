"""The statements of one function, or of a snippet, to blocks of instructions linked to their operands."""

import re

from fmacontract.frontends.llvm.arithmetic import INTRINSICS, leading_flags
from fmacontract.frontends.llvm.calls import describe_call
from fmacontract.frontends.llvm.common_lines import common_instruction
from fmacontract.frontends.llvm.context import ModuleContext
from fmacontract.frontends.llvm.opaque import link_opaque, opaque_instruction
from fmacontract.frontends.llvm.scope import ForwardReference, Scope
from fmacontract.frontends.llvm.statements import read_instruction
from fmacontract.frontends.llvm.syntax import (
    CALLS,
    GAP,
    KEYWORDS,
    NAME,
    OPCODES,
    TERMINATORS,
    Malformed,
    excerpt,
    local_names,
    statement_end,
    without_comments,
)
from fmacontract.ir.control_flow import reachable
from fmacontract.ir.instructions import Call, Opaque, Phi
from fmacontract.ir.model import Block, Constant, Function, Instruction, Parameter
from fmacontract.ir.types import OTHER, VOID

_HEAD = re.compile(rf"""{GAP}(?P<statement>
      (?P<label>{NAME}):
    | (?P<record>\#dbg_\w+|uselistorder\b)
    | (?P<outside>\}}|\Z|{KEYWORDS}|[@!$]{NAME}\s*=|%{NAME}\s*=\s*type\b)
    | (?:(?P<name>%{NAME}){GAP}={GAP})?(?:notail\s+|(?P<tail>(?:must)?tail)\s+)?(?P<opcode>\w*)
    )""", re.VERBOSE | re.ASCII)
_ATOMIC_OPERATION = re.compile(r"(?:\s+volatile)?\s+\w+|")


def statements_end(text: str, position: int) -> int:
    """The offset of the first thing that is no statement."""
    while (head := _head(text, position))["outside"] is None:
        position = _end_of(head, text)
    return head.start("statement")


def _head(text: str, position: int) -> re.Match[str]:
    head = _HEAD.match(text, position)
    assert head is not None
    return head


def _end_of(head: re.Match[str], text: str) -> int:
    if head["label"]:
        return head.end()
    if not head["record"] and head["opcode"] not in OPCODES:
        offset = head.start("opcode")
        raise Malformed(f"expected an instruction, found {excerpt(text[offset:offset + 200])}", offset)
    operation = _ATOMIC_OPERATION.match(text, head.end()) if head["opcode"] == "atomicrmw" else None
    return statement_end(text, (operation or head).end())


class BodyReader:
    def __init__(self, function: Function, context: ModuleContext) -> None:
        self.function = function
        self.module = function.module
        self.scope = Scope(function, context)
        self.block: Block | None = None
        self.start = function.start  # Of the statement being read.
        self.forward: list[tuple[Instruction, int]] = []
        self.opaque: list[tuple[Opaque, str]] = []

    def read(self, position: int) -> int:
        """Read statements up to the first thing that is none, and give its offset."""
        try:
            while True:
                position = self._common_lines(position)
                head = _head(self.module.text, position)
                self.start = head.start("statement")
                if head["outside"] is not None:
                    return self.start
                position = self._statement(head)
        except Malformed as fault:
            raise self.module.error(str(fault), self.start if fault.offset is None else fault.offset) from None

    def _common_lines(self, position: int) -> int:
        """Gives the offset after them."""
        text, scope = self.module.text, self.scope
        while instruction := common_instruction(text, position, scope):
            block = instruction.block = self.block or self._open_block(None)
            block.instructions.append(instruction)
            for operand in instruction.operands:
                operand.users.append(instruction)
            if instruction.spelling:
                self.start = instruction.start
                scope.define(instruction.spelling, instruction)
            elif instruction.op == "ret":
                self.block = None
            position = instruction.end
        return position

    def _statement(self, head: re.Match[str]) -> int:
        end = _end_of(head, self.module.text)
        if head["label"]:
            if self.block and not self.module.is_snippet:
                raise Malformed(f"block {self.block.spelling} ends without a terminator")
            self._open_block("%" + head["label"])
            return end
        body = without_comments(self.module.text[head.end():end])
        is_debug_call = "@llvm.dbg." in body and (describe_call(body)[0] or "").startswith("llvm.dbg.")
        if head["record"] or (head["opcode"] == "call" and is_debug_call):
            self.function.records.append((self.start, end))
        else:
            instruction = self._instruction(head["name"], head["opcode"], body, end)
            if isinstance(instruction, Call):
                instruction.is_tail = bool(head["tail"])
        return end

    def _open_block(self, spelling: str | None) -> Block:
        self.function.implicit_numbers |= spelling is None and bool(self.function.blocks)
        if spelling is None and self.module.is_snippet:
            self.block = Block("%entry", self.function)  # A pasted snippet's numbers are its own.
        else:
            self.block = self.scope.define_block(spelling)
        self.function.blocks.append(self.block)
        return self.block

    def _instruction(self, name: str | None, opcode: str, body: str, end: int) -> Instruction:
        block = self.block or self._open_block(None)
        flags, body = leading_flags(body)
        instruction = read_instruction(self.scope, opcode, flags, body)
        if instruction is None:
            instruction = opaque_instruction(opcode, flags, body)
            self.opaque.append((instruction, body))
        instruction.start, instruction.end = self.start, end
        if instruction.type is not VOID or (name and opcode in CALLS):
            self.function.implicit_numbers |= name is None
            self.scope.define(name, instruction)
        elif name:
            raise Malformed(f"'{opcode}' has no result to name")
        block.append(instruction)
        self.forward += [(instruction, index) for index, operand in enumerate(instruction.operands)
                         if isinstance(operand, ForwardReference)]
        if opcode in TERMINATORS:
            self.block = None
        return instruction

    def link(self) -> None:
        """Resolve the names that were used before their definitions."""
        try:
            if self.module.is_snippet:
                self._declare_inputs()
            for opaque, body in self.opaque:
                self.start = opaque.start
                link_opaque(self.scope, opaque, body)
            for user, index in self.forward:
                self.start, reference = user.start, user.operands[index]
                user.operands[index] = self.scope.defined(reference.type, reference.spelling)
                user.operands[index].users.append(user)
            self._expect_blocks()
            self._break_cycles()
        except Malformed as fault:
            raise self.module.error(str(fault), self.start) from None

    def _declare_inputs(self) -> None:
        """A snippet's undefined names are its parameters."""
        uses = [(user.start, user.operands[index].spelling) for user, index in self.forward]
        uses += [(user.start, spelling) for user, body in self.opaque for spelling in local_names(body)]
        for _, spelling in sorted(uses, key=lambda use: use[0]):
            if spelling not in self.scope.names and spelling not in self.module.types:
                self.scope.names[spelling] = parameter = Parameter(spelling, OTHER)
                self.function.parameters.append(parameter)

    def _expect_blocks(self) -> None:
        for spelling in self.scope.awaited_blocks:
            self.start = max(self.module.text.find(spelling, self.function.body), self.function.start)
            raise self.scope.undefined(spelling)

    def _break_cycles(self) -> None:
        """Unreachable code may use its own result. Making it opaque keeps the arithmetic free of cycles."""
        early = [(user, value) for user, index in self.forward
                 if isinstance(value := user.operands[index], Instruction) and not isinstance(user, Phi)]
        live = reachable(self.function.blocks[:1]) if early else set()
        for user, value in early:
            if user.block not in live and not self.module.is_snippet:
                _withdraw_from_arithmetic(user)
            elif value.block is user.block or self.module.is_snippet:
                self.start = user.start
                raise Malformed(f"{value.spelling} is used before its definition")


def _withdraw_from_arithmetic(instruction: Instruction) -> None:
    if instruction.is_arithmetic:
        if instruction.op in INTRINSICS:
            instruction.op, instruction.detail = "call", INTRINSICS[instruction.op]
        instruction.is_arithmetic = False
        instruction.operands = [operand for operand in instruction.operands if not isinstance(operand, Constant)]
