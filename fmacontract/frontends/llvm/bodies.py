"""The statements of one function, or of a snippet, to blocks of instructions linked to their operands."""

import re

from fmacontract.frontends.llvm.constants import parse_constant
from fmacontract.frontends.llvm.instructions import (
    FLAGS,
    INTRINSICS,
    describe_call,
    leading_flags,
    leading_type,
    parse_flags,
    parse_modelled,
)
from fmacontract.frontends.llvm.syntax import (
    CALLS,
    GAP,
    KEYWORDS,
    NAME,
    OPCODES,
    TERMINATORS,
    TOKEN,
    WORD,
    Malformed,
    excerpt,
    local_names,
    names_a_type,
    statement_end,
    without_comments,
)
from fmacontract.frontends.llvm.types import parse_type
from fmacontract.ir.control_flow import reachable
from fmacontract.ir.model import Block, Constant, Function, Instruction, Parameter, Value
from fmacontract.ir.names import canonical
from fmacontract.ir.types import OTHER, ValueType

# Most of a large numerical module is these lines. Anything else, or anything unusual in them, takes the general path.
_POINTER = r"ptr(?>\ addrspace\(\d++\))?+"
_COMMON = re.compile(rf"""\s*+((?:
      (%{WORD})\ =\ (?: (f(?:add|sub|mul))({FLAGS})\ (float|double|half)\ (%{WORD}),\ (%{WORD})
                      | load\ (float|double|half),\ {_POINTER}\ (%{WORD})(?>,\ align\ \d++)?+ )
    | store\ (?>volatile\ )?+\w++\ (%{WORD}),\ {_POINTER}\ (%{WORD})(?>,\ align\ \d++)?+
    | ret\ void
    )(?>,\ ![a-z.]++\ !\d++)*+)(?=\r?\n\s*+[^\s,;])""", re.VERBOSE | re.ASCII)
_HEAD = re.compile(rf"""{GAP}(?P<statement>
      (?P<label>{NAME}):
    | (?P<record>\#dbg_\w+|uselistorder\b)
    | (?P<outside>\}}|\Z|{KEYWORDS}|[@!$]{NAME}\s*=|%{NAME}\s*=\s*type\b)
    | (?:(?P<name>%{NAME}){GAP}={GAP})?(?:(?:must|no)?tail\s+)?(?P<opcode>\w*)
    )""", re.VERBOSE | re.ASCII)
_ATOMIC_OPERATION = re.compile(r"(?:\s+volatile)?\s+\w+|")
_LOCAL = re.compile(rf"%{NAME}", re.ASCII)
_WITHOUT_RESULT = (TERMINATORS - CALLS - {"catchswitch"}) | {"store", "fence"}


class BodyReader:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.module = function.module
        self.names = function.names
        self.block: Block | None = None
        self.number = 0  # What the next unnamed value is called.
        self.start = function.start  # Of the statement being read.
        self.forward: list[tuple[Instruction, int, str, ValueType]] = []
        self.opaque: list[tuple[Instruction, str]] = []

    def define(self, spelling: str | None, value: Value | Block) -> None:
        """Without a spelling, the value takes the next number."""
        if not spelling or spelling[1] == '"':
            spelling = canonical(spelling) if spelling else f"%{self.number}"
        if spelling in self.names:
            raise Malformed(f"{spelling} is defined twice")
        if spelling[1].isdigit():
            if not spelling[1:].isdigit() or len(spelling) > 11:
                raise Malformed(f"{excerpt(spelling)} is neither a name nor a value's number")
            self.number = int(spelling[1:]) + 1
        value.spelling = spelling
        self.names[spelling] = value

    def read(self, position: int) -> int:
        """Read statements up to the first thing that is none, and give its offset."""
        text = self.module.text
        try:
            while True:
                position = self._common_lines(position)
                head = _HEAD.match(text, position)
                assert head is not None
                self.start = head.start("statement")
                if head["outside"] is not None:
                    return self.start
                position = self._statement(head)
        except Malformed as fault:
            raise self.module.error(str(fault), self.start if fault.offset is None else fault.offset) from None

    def _common_lines(self, position: int) -> int:
        """Read lines that match _COMMON and use only values already defined, and give the offset after them."""
        text, names, common = self.module.text, self.names, _COMMON.match
        while match := common(text, position):
            _, name, op, flags, type_text, left, right, loaded, address, stored, destination = match.groups()
            block = self.block or self._open_block(None)
            start, end = match.span(1)
            first, second = names.get(left or stored or address), names.get(right or destination or address)
            if not (name or stored):
                instruction = Instruction("", "ret", OTHER, [], block, start, end, is_arithmetic=False)
                self.block = None
            elif not (isinstance(first, Value) and isinstance(second, Value)):
                break
            elif loaded:
                instruction = Instruction(name, "load", parse_type(loaded), [first], block, start, end,
                                          is_arithmetic=False)
            elif stored:
                instruction = Instruction("", "store", OTHER, [first, second], block, start, end, is_arithmetic=False)
            elif first.type is second.type is parse_type(type_text):
                instruction = Instruction(name, op, first.type, [first, second], block, start, end, parse_flags(flags))
            else:
                break
            for operand in instruction.operands:
                operand.users.append(instruction)
            if name:
                self.start = start
                self.define(name, instruction)
            block.instructions.append(instruction)
            position = end
        return position

    def _statement(self, head: re.Match[str]) -> int:
        text, position, opcode = self.module.text, head.end(), head["opcode"]
        if head["label"]:
            if self.block and not self.module.is_snippet:
                raise Malformed(f"block {self.block.spelling} ends without a terminator")
            self._open_block("%" + head["label"])
            return position
        if head["record"]:
            end = statement_end(text, position)
            self.function.records.append((self.start, end))
            return end
        if opcode not in OPCODES:
            offset = head.start("opcode")
            raise Malformed(f"expected an instruction, found {excerpt(text[offset:offset + 200])}", offset)
        operation = _ATOMIC_OPERATION.match(text, position) if opcode == "atomicrmw" else None
        end = statement_end(text, operation.end() if operation else position)
        body = without_comments(text[position:end])
        if opcode == "call" and "@llvm.dbg." in body and (describe_call(body)[0] or "").startswith("llvm.dbg."):
            self.function.records.append((self.start, end))
        else:
            self._instruction(head["name"], opcode, body, end)
        return end

    def _open_block(self, spelling: str | None) -> Block:
        self.function.implicit_numbers |= spelling is None and bool(self.function.blocks)
        self.block = Block("", self.function)
        if spelling is None and self.module.is_snippet:
            self.block.spelling = "%entry"  # A pasted snippet's numbers are its own.
        else:
            self.define(spelling, self.block)
        self.function.blocks.append(self.block)
        return self.block

    def _instruction(self, name: str | None, opcode: str, body: str, end: int) -> None:
        block = self.block or self._open_block(None)
        flags, body = leading_flags(body)
        has_result = opcode not in _WITHOUT_RESULT
        parsed = parse_modelled(opcode, body)
        if parsed:
            instruction = Instruction("", parsed.op, parsed.type, [], block, self.start, end, flags, parsed.detail)
            for type_, spelling in parsed.operands:
                instruction.operands.append(self._operand(instruction, type_, spelling))
        else:
            instruction = Instruction("", opcode, OTHER, [], block, self.start, end, flags, is_arithmetic=False)
            if opcode in CALLS:
                instruction.detail, returned = describe_call(body)
                instruction.type, has_result = returned or OTHER, returned is not None
            elif opcode in ("load", "phi", "freeze"):
                instruction.type = leading_type(body)
            self.opaque.append((instruction, body))
        if has_result or (name and opcode in CALLS):
            self.function.implicit_numbers |= name is None
            self.define(name, instruction)
        elif name:
            raise Malformed(f"'{opcode}' has no result to name")
        block.instructions.append(instruction)
        if opcode in TERMINATORS:
            self.block = None

    def _operand(self, user: Instruction, type_: ValueType, spelling: str) -> Value:
        if not _LOCAL.fullmatch(spelling):
            return parse_constant(type_, spelling)
        spelling = canonical(spelling)
        if spelling in self.names:
            return self._use(user, type_, spelling)
        self.forward.append((user, len(user.operands), spelling, type_))
        return Parameter(spelling, type_)

    def _use(self, user: Instruction, type_: ValueType, spelling: str) -> Value:
        value = self.names[spelling]
        if isinstance(value, Block):
            raise Malformed(f"{spelling} is a block, not a value")
        if value.type is OTHER and not (isinstance(value, Parameter) and value.text):
            value.type = type_
        if value.type is not type_:
            found = value.text if isinstance(value, Parameter) and value.type is OTHER else value.type
            raise Malformed(f"{spelling} has type {found}, but is used here as {type_}")
        value.users.append(user)
        return value

    def link(self) -> None:
        """Resolve the names that were used before their definitions. Types must all have been read."""
        try:
            if self.module.is_snippet:
                self._declare_inputs()
            for user, body in self.opaque:
                self.start = user.start
                self._link_opaque(user, body)
            for user, index, spelling, type_ in self.forward:
                self.start = user.start
                self._expect_defined(spelling)
                user.operands[index] = self._use(user, type_, spelling)
            self._break_cycles()
        except Malformed as fault:
            raise self.module.error(str(fault), self.start) from None

    def _declare_inputs(self) -> None:
        """A snippet's undefined names are its parameters."""
        uses = [(user.start, spelling) for user, _, spelling, _ in self.forward]
        uses += [(user.start, spelling) for user, body in self.opaque for spelling in local_names(body)]
        for _, spelling in sorted(uses, key=lambda use: use[0]):
            if spelling not in self.names and spelling not in self.module.types:
                self.names[spelling] = parameter = Parameter(spelling, OTHER)
                self.function.parameters.append(parameter)

    def _expect_defined(self, spelling: str) -> None:
        if spelling not in self.names:
            raise Malformed(f"{spelling} is not defined in @{self.function.name}")

    def _link_opaque(self, user: Instruction, body: str) -> None:
        spellings, types = local_names(body), self.module.types
        if types and any(spelling in types and spelling in self.names for spelling in spellings):
            tokens = TOKEN.findall(body)
            spellings = [canonical(token) for index, token in enumerate(tokens) if len(token) > 1 and token[0] == "%"
                         and not (canonical(token) in types and names_a_type(user.op, tokens, index))]
        for spelling in spellings:
            value = self.names.get(spelling)
            if isinstance(value, Value):
                user.operands.append(value)
                value.users.append(user)
            elif value is None and spelling not in types:
                self._expect_defined(spelling)
            elif value is not None and user.op in TERMINATORS:
                user.block.successors.append(value)

    def _break_cycles(self) -> None:
        """Unreachable code may use its own result. Making it opaque keeps the arithmetic free of cycles."""
        early = [(user, value) for user, index, _, _ in self.forward
                 if isinstance(value := user.operands[index], Instruction)]
        live = reachable(self.function.blocks[:1]) if early else set()
        for user, value in early:
            if user.block not in live and not self.module.is_snippet:
                if user.op in INTRINSICS:
                    user.op, user.detail = "call", INTRINSICS[user.op]
                elif user.op != "call":
                    user.detail = None
                user.is_arithmetic = False
                user.operands = [operand for operand in user.operands if not isinstance(operand, Constant)]
            elif value.block is user.block or self.module.is_snippet:
                self.start = user.start
                raise Malformed(f"{value.spelling} is used before its definition")
