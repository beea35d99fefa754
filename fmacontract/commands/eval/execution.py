"""Runs a function on one input, following its branches. Memory and calls are inputs like the parameters."""

import re
from collections.abc import Mapping
from dataclasses import replace

from fmacontract.frontends.llvm.constants import parse_constant
from fmacontract.frontends.llvm.operands import atoms
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.frontends.llvm.syntax import STRING, Malformed
from fmacontract.frontends.llvm.types import NUMBER_TYPE, parse_type
from fmacontract.ir.model import Block, Constant, Function, Instruction, Module, Value
from fmacontract.ir.terms import Lanes, TermBuilder, poison
from fmacontract.ir.types import OTHER, ValueType
from semantics.environment import Environment
from semantics.evaluation import Outcome, evaluate
from semantics.formats import BOOL
from semantics.terms import Term, apply, inputs_of, variable

MAX_BLOCKS_RUN = 100_000  # For one row.

_INTEGER_FLAGS = re.compile(rf"{STRING}|(?<=\s)(nuw|nsw|nneg|disjoint|exact|samesign)(?=\s)")


def with_wrapping_integers(module: Module) -> Module:
    """`add nsw` is opaque to proofs, but a run may give its wrapped value. Every offset stays where it is."""
    text = _INTEGER_FLAGS.sub(lambda match: " " * len(match[1]) if match[1] else match[0], module.text)
    return module if text == module.text else replace(parse_module(text, module.name), notes=module.notes)


class Runner:
    """`inputs` are what a row must give: each parameter, load and call that the result or a branch may depend on."""

    def __init__(self, function: Function, environment: Environment) -> None:
        self.function, self.environment = function, environment
        self._builder = TermBuilder()
        self._phis: dict[Block, dict[Instruction, Lanes]] = {}  # The inputs that hold each phi's latest value.
        self._incoming: dict[tuple[Instruction, Block], Lanes] = {}
        self._exits: dict[Block, Lanes] = {}  # The returned value, or the condition and then a switch's cases.
        self.inputs: dict[str, tuple[Value, int]] = {}
        self.type = self._result_type()
        try:
            self._prepare()
        except Malformed as fault:
            raise function.module.error(f"cannot evaluate @{function.name}: {fault}", function.start) from None

    def _result_type(self) -> ValueType:
        result = self.function.result
        type_ = result.type if result else self.function.return_type
        if type_ is OTHER or type_.scalable:
            raise self.function.module.error(
                f"@{self.function.name} returns no number or fixed vector of numbers, so there is nothing to evaluate",
                self.function.start)
        return type_

    def _prepare(self) -> None:
        result = self.function.result
        if self.function.module.is_snippet and result:
            self._exits = {self.function.blocks[0]: self._builder.lanes(result)}
            self.inputs = self._builder.inputs
            return
        phis = [i for i in self.function.instructions() if i.op == "phi" and i.type is not OTHER]
        held = {phi: self._builder.free(phi) for phi in phis}
        for phi, lanes in held.items():
            self._builder.bind(phi, [apply("select", variable(f"poison {lane.detail}", BOOL), poison(lane.type), lane)
                                     for lane in lanes])
        self._exits = {block: self._exit(block) for block in self.function.blocks}
        wanted = [term for lanes in self._exits.values() for term in lanes]
        while wanted:
            names, wanted = inputs_of(wanted), []
            for name in filter(self._builder.inputs.__contains__, names):
                value = self._builder.inputs[name][0]
                if not isinstance(value, Instruction) or value not in held:
                    self.inputs[name] = self._builder.inputs[name]
                elif value not in self._phis.setdefault(value.block, {}):
                    self._phis[value.block][value] = held[value]
                    wanted += self._read_phi(value)

    def _operand(self, type_: ValueType, spelling: str) -> Lanes:
        value = self.function.names.get(spelling) or parse_constant(type_, spelling)
        if isinstance(value, Block):
            raise Malformed(f"{spelling} is a block, not a value")
        if value.type is OTHER:
            value.type = type_
        return self._builder.lanes(value)

    def _read_phi(self, phi: Instruction) -> Lanes:
        words, every = atoms(phi), list[Term]()
        for index, word in enumerate(words[:-4]):
            block = self.function.names.get(words[index + 3])
            if word == "[" and isinstance(block, Block):
                self._incoming[phi, block] = self._operand(phi.type, words[index + 1])
                every += self._incoming[phi, block]
        return tuple(every)

    def _exit(self, block: Block) -> Lanes:
        last = block.instructions[-1]
        if last.is_arithmetic:
            return self._builder.lanes(last.operands[0])
        words = atoms(last)
        if last.op not in ("br", "switch"):
            return ()
        return tuple(self._operand(parse_type(word), words[index + 1])[0]
                     for index, word in enumerate(words) if re.fullmatch(NUMBER_TYPE, word))

    def undefined_input(self) -> Constant | None:
        return next((value for value, _ in self.inputs.values() if isinstance(value, Constant)), None)

    def run(self, inputs: Mapping[str, int]) -> Outcome:
        """Raises ValueError where the function has no defined result."""
        known, block = dict(inputs), self.function.blocks[0]
        for _ in range(MAX_BLOCKS_RUN):
            values = evaluate(self._exits[block], known, self.environment)
            if self.function.module.is_snippet or block.instructions[-1].is_arithmetic:
                return values
            following = _successor(block.instructions[-1], values)
            known |= self._entering(following, block, known)
            block = following
        raise ValueError(f"@{self.function.name} is still running after {MAX_BLOCKS_RUN} blocks")

    def _entering(self, block: Block, predecessor: Block, known: Mapping[str, int]) -> dict[str, int]:
        """The phis of a block take their values all at once."""
        taken = {}
        for phi, lanes in self._phis.get(block, {}).items():
            if (phi, predecessor) not in self._incoming:
                raise ValueError(f"cannot read the phi on line {phi.line}")
            values = evaluate(self._incoming[phi, predecessor], known, self.environment)
            for lane, bits in zip(lanes, values, strict=True):
                taken[lane.detail], taken[f"poison {lane.detail}"] = bits or 0, int(bits is None)
        return taken


def _successor(last: Instruction, values: Outcome) -> Block:
    successors = last.block.successors
    if None in values or last.op not in ("br", "switch", "invoke"):
        cause = "a branch on poison" if None in values else f"'{last.op}'"
        raise ValueError(f"this input reaches {cause} on line {last.line} of {last.function.module.name}")
    if last.op == "switch":
        taken = values.index(values[0], 1) if values and values[0] in values[1:] else 0
    else:
        taken = int(values == (0,))
    if taken >= len(successors):
        raise ValueError(f"cannot read the '{last.op}' on line {last.line}")
    return successors[taken]
