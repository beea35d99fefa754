"""A module's text as a compiler gets it: only the chosen functions, with the mode options written into them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from fmacontract.frontends.llvm.printing import operand_text, operation_text
from fmacontract.frontends.llvm.syntax import NAME
from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32
from fmacontract.ir.model import Function, Instruction, Module
from fmacontract.ir.modes import Mode
from fmacontract.ir.names import plain_name, spelled
from semantics.environment import IEEE
from semantics.flags import CONTRACT
from semantics.formats import FLOAT

Edit = tuple[int, int, str]

_STEER_CODE = ("minsize", "noinline", "optnone", "optsize", "strictfp")  # Beside the string attributes.
_CONTRACTING = ("fadd", "fsub", "fmul", "fdiv", "fneg", "fabs", "fma", "fmuladd", "fpext", "fptrunc")
_BEFORE_ATTRIBUTES = re.compile(r"(\s*(?:\w*unnamed_addr|addrspace\s*\(\d+\)))*")
_GLOBAL_NAME = re.compile(f"@{NAME}", re.ASCII)


class CompilerInput:
    def __init__(self, module: Module) -> None:
        self.module = module

    def text(self, modes: Mapping[Function, Mode]) -> str:
        """Any other function is left out or, if something names it, left without a body."""
        edits: list[Edit] = []
        for function in self.module.functions:
            if function in modes:
                edits += mode_edits(function, modes[function])
            elif self._mentions[function.name] > 1:
                edits.append((function.body, function.end, "\n  unreachable\n}"))
            else:
                edits.append((function.start, function.end, ""))
        return edited(self.module, edits)

    @cached_property
    def _mentions(self) -> Counter[str]:
        return Counter(map(plain_name, _GLOBAL_NAME.findall(self.module.text)))


def edited(module: Module, edits: Iterable[Edit]) -> str:
    pieces, at = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [module.text[at:start], replacement]
        at = end
    return "".join([*pieces, module.text[at:]])


def mode_edits(function: Function, mode: Mode) -> Iterator[Edit]:
    """LLVM ignores some options, so the IR has to hold the whole mode."""
    yield from attribute_edits(function, mode)
    if mode.fp_contract != "on":
        for instruction in function.instructions():
            if instruction.is_arithmetic and instruction.op in _CONTRACTING:
                yield instruction.start, instruction.end, "\n  ".join(contracted_lines(instruction, mode))


def attribute_edits(function: Function, mode: Mode) -> Iterator[Edit]:
    return _added(function, _denormal_attributes(mode))


def with_function_attributes(module: Module, attributes: Mapping[str, str]) -> str:
    """The module's text. A function that already has one of the attributes keeps its own."""
    return edited(module, (edit for function in module.functions for edit in _added(function, attributes)))


def _added(function: Function, attributes: Mapping[str, str]) -> Iterator[Edit]:
    missing = {key: value for key, value in attributes.items() if key not in function.attributes}
    if missing and (skipped := _BEFORE_ATTRIBUTES.match(function.module.text, function.parameters_end)):
        yield skipped.end(), skipped.end(), " " + " ".join(spelled_attributes(missing)) + " "


def _denormal_attributes(mode: Mode) -> dict[str, str]:
    general, single = mode.environment.denormal, mode.environment.mode(FLOAT)
    return {key: f"{denormal.output},{denormal.input}"
            for key, denormal, usual in ((DENORMAL, general, IEEE), (DENORMAL_F32, single, general))
            if denormal != usual}


def steering_attributes(function: Function) -> dict[str, str]:
    """Those that a piece cut out of the function must keep to be compiled alike, the denormal modes aside."""
    return {key: value for key, value in function.attributes.items()
            if ("-" in key or key in _STEER_CODE) and key not in (DENORMAL, DENORMAL_F32)}


def spelled_attributes(attributes: Mapping[str, str]) -> list[str]:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\\x00-\x1f]', lambda match: f"\\{ord(match[0]):02X}", text) + '"'

    return [key if key in _STEER_CODE else f"{quoted(key)}={quoted(value)}" for key, value in attributes.items()]


def contracted_lines(instruction: Instruction, mode: Mode) -> Iterator[str]:
    """An arithmetic instruction with `--fp-contract` applied to it, and without metadata."""
    operands = [(value.type, operand_text(value)) for value in instruction.operands]
    op, type_, flags = instruction.op, instruction.type, instruction.flags
    if mode.fp_contract == "fast":
        flags |= CONTRACT
    if op == "fmuladd" and mode.fp_contract == "off":
        product = _fresh(instruction.function, f"product.{instruction.name}")
        yield f"{product} = {operation_text('fmul', type_, operands[:2], flags)}"
        op, operands = "fadd", [(type_, product), operands[2]]
    yield f"{instruction.spelling} = {operation_text(op, type_, operands, flags, instruction.detail)}"


def _fresh(function: Function, name: str) -> str:
    while spelled("%", name) in function.names:
        name += "_"
    return spelled("%", name)
