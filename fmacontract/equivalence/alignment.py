"""Pairs up everything but the arithmetic of two functions, and lists the values that must then agree."""

import re
from dataclasses import dataclass, field
from itertools import zip_longest

from fmacontract.equivalence.surroundings import Mismatch, Surroundings, compare_headers
from fmacontract.frontends.llvm.arithmetic import INTRINSICS
from fmacontract.frontends.llvm.constants import parse_constant
from fmacontract.frontends.llvm.operands import atoms, attachments
from fmacontract.frontends.llvm.printing import print_instruction
from fmacontract.frontends.llvm.syntax import Malformed, excerpt, names_a_type
from fmacontract.frontends.llvm.types import NUMBER_TYPE, parse_type
from fmacontract.ir.model import Block, Function, Instruction, Value
from fmacontract.ir.types import OTHER, ValueType

_HARMLESS_METADATA = {"!dbg", "!DIAssignID", "!prof", "!srcloc", "!annotation", "!unpredictable", "!nosanitize"}
_PROMISE = re.compile(r"\b(?:noundef|noreturn|returned)\b|\bnofpclass\s*\([^)]*\)")
_MULTIPLY_ADDS = {"fma", "fmuladd", "mad"}


@dataclass(frozen=True)
class Sink:
    """A value that leaves the arithmetic: returned, stored, passed to a call or a phi, or branched on."""

    source: Value
    target: Value
    user: Instruction  # In the source.


@dataclass
class Alignment:
    source: Function
    target: Function
    partners: dict[Value | Block, Value | Block] = field(default_factory=dict)  # From the target's to the source's.
    opaque: list[Instruction] = field(default_factory=list)  # The source's.
    sinks: list[Sink] = field(default_factory=list)
    # Arithmetic whose attributes or !fpmath let it give other results; the source's, then the target's.
    loosened: list[tuple[Instruction, Instruction]] = field(default_factory=list)


def align(source: Function, target: Function, surroundings: Surroundings) -> Alignment:
    """Raises Mismatch."""
    return _Aligner(source, target, surroundings).run()


def _is_fixed(instruction: Instruction) -> bool:
    return not instruction.is_arithmetic or instruction.op == "ret"


def _described(instruction: Instruction | None) -> str:
    return f"{excerpt(print_instruction(instruction))} (line {instruction.line})" if instruction else "nothing"


class _Aligner:
    def __init__(self, source: Function, target: Function, surroundings: Surroundings) -> None:
        self.source, self.target, self.surroundings = source, target, surroundings
        self.result = Alignment(source, target)

    def run(self) -> Alignment:
        source, target, partners = self.source, self.target, self.result.partners
        if len(source.blocks) != len(target.blocks):
            raise Mismatch(f"the control flow differs: the source has {len(source.blocks)} blocks and the target "
                           f"{len(target.blocks)}")
        pairs = [pair for blocks in zip(source.blocks, target.blocks, strict=True) for pair in self._fixed(*blocks)]
        self.result.opaque = [old for old, _ in pairs if not old.is_arithmetic]
        compare_headers(source, target, pure=all(old.op == "ret" for old in self.result.opaque))
        partners.update(zip(target.blocks, source.blocks, strict=True))
        partners.update((new, old) for old, new in pairs)
        self._pair_parameters()
        for old, new in pairs:
            if old.is_arithmetic:
                self._sink(old.operands[0], new.operands[0], old)
            else:
                self._compare(old, new)
        for blocks in zip(source.blocks, target.blocks, strict=True):
            self._pair_promises(*blocks)
        if source.module.is_snippet:
            self._pair_results()
        return self.result

    def _fixed(self, old_block: Block, new_block: Block) -> list[tuple[Instruction, Instruction]]:
        pairs = []
        for old, new in zip_longest(*(filter(_is_fixed, block.instructions) for block in (old_block, new_block))):
            if not old or not new or (old.op, old.is_arithmetic) != (new.op, new.is_arithmetic):
                raise self._differing(old, new)
            pairs.append((old, new))
        return pairs

    def _differing(self, old: Instruction | None, new: Instruction | None, how: str = "") -> Mismatch:
        return Mismatch(f"{how or 'the two sides differ in an instruction that has no model here'}: the source has "
                        f"{_described(old)} and the target has {_described(new)}", old.line if old else None)

    def _pair_parameters(self) -> None:
        if not self.source.module.is_snippet:
            self.result.partners.update(zip(self.target.parameters, self.source.parameters, strict=True))
            return
        by_name = {parameter.spelling: parameter for parameter in self.source.parameters}
        for new in self.target.parameters:
            old = by_name.get(new.spelling)
            if old is None or (OTHER not in (old.type, new.type) and old.type is not new.type):
                raise Mismatch(f"the source has no input {new.spelling} of the target's type")
            self.result.partners[new] = old

    def _pair_results(self) -> None:
        """Whatever a snippet computes and does not use is a result. The last ones may have different names."""
        last = self.source.result
        for old in self.source.instructions():
            if old.is_arithmetic and old.spelling and not old.users:
                new = self.target.result if old is last else None
                named = self.target.names.get(old.spelling)
                if isinstance(named, Instruction) and (new is None or not named.users):
                    new = named
                if new is None:
                    raise Mismatch(f"the target does not compute {old.spelling}", old.line)
                self._sink(old, new, old)

    def _sink(self, old: Value, new: Value, user: Instruction) -> None:
        for value, other in ((old, new), (new, old)):
            if value.type is OTHER:
                value.type = other.type
        if old.type is not new.type:
            raise Mismatch(f"the source gives {old.type} where the target gives {new.type}", user.line)
        self.result.sinks.append(Sink(old, new, user))

    def _compare(self, old: Instruction, new: Instruction) -> None:
        if not new.flags <= old.flags:
            raise self._differing(old, new, "the target adds fast-math flags outside the arithmetic")
        before, after = map(self.surroundings.with_block_positions, (0, 1), (atoms(old), atoms(new)))
        if len(before) != len(after) or not all(self._same_atom(old, new, before, after, index)
                                                for index in range(len(before))):
            raise self._differing(old, new)
        known = attachments(old)
        for kind, node in attachments(new).items():
            if kind not in _HARMLESS_METADATA and not self.surroundings.same_text(known.get(kind, ""), node):
                raise self._differing(old, new, f"the target adds or changes {kind}")

    def _same_atom(self, user: Instruction, other: Instruction, before: list[str], after: list[str],
                   index: int) -> bool:
        """Where either side has an arithmetic value, the two are left to the prover."""
        old, new = _named(user, before, index), _named(other, after, index)
        if new is not None and old is not None and self.result.partners.get(new) is old:
            return True
        if old is None and new is None and self.surroundings.same(before[index], after[index]):
            return True
        if isinstance(old, Block) or isinstance(new, Block):
            return False
        types = [value.type for value in (old, new) if value and value.type is not OTHER]
        type_ = types[0] if types else _stated_type(user, before, index)
        if type_ is OTHER:
            return False
        try:
            self._sink(old or parse_constant(type_, before[index]), new or parse_constant(type_, after[index]), user)
        except Malformed:
            return False
        return self.result.sinks[-1].source.type is not OTHER

    def _pair_promises(self, old_block: Block, new_block: Block) -> None:
        """`noundef`, `nofpclass` or `!fpmath` on the target's arithmetic must stand on an equal value in the source."""
        candidates = (old for old in old_block.instructions if old.is_arithmetic)
        for new in new_block.instructions:
            promises = _promises(new) if new.is_arithmetic else {}
            if not promises:
                continue
            old = next((old for old in candidates if self._keeps(old, new, promises)), None)
            if old is None:
                raise Mismatch(f"only the target has {' and '.join(key[1] for key in promises)} on {_described(new)}")
            self._sink(old, new, old)
            for position in sorted({position for position, _ in promises if position}):
                self._sink(old.operands[position - 1], new.operands[position - 1], old)
            if any(promise != "noundef" for _, promise in promises):
                self.result.loosened.append((old, new))

    def _keeps(self, old: Instruction, new: Instruction, promises: dict[tuple[int, str], str]) -> bool:
        if old.type is not new.type or not (old.op == new.op or {old.op, new.op} <= _MULTIPLY_ADDS):
            return False
        made = _promises(old)
        return all(key in made and self.surroundings.same_text(made[key], node) for key, node in promises.items())


def _promises(instruction: Instruction) -> dict[tuple[int, str], str]:
    """By position (0 is the result) and spelling; the value is the metadata node, if any."""
    text = instruction.text
    found: dict[tuple[int, str], str] = {}
    if instruction.op in INTRINSICS and _PROMISE.search(text):
        result, _, arguments = text.partition("=")[2].partition("@")
        for position, part in enumerate([result, *re.split(rf",\s*(?={re.escape(instruction.type.text)})", arguments)]):
            found |= {(position, " ".join(promise.split())): "" for promise in _PROMISE.findall(part)}
    if "!fpmath" in text:
        found[0, "!fpmath"] = attachments(instruction).get("!fpmath", "")
    return found


def _named(instruction: Instruction, words: list[str], index: int) -> Value | Block | None:
    function, word = instruction.function, words[index]
    if word[0] != "%" or (word in function.module.types and names_a_type(instruction.op, words, index)):
        return None
    return function.names.get(word)


def _stated_type(user: Instruction, words: list[str], index: int) -> ValueType:
    """The type of a constant, where the text gives it."""
    if user.op == "phi":
        return user.type if words[index - 1] == "[" else OTHER
    stated = words[index - 2] if words[index - 1] == "noundef" else words[index - 1]
    return parse_type(stated) if re.fullmatch(NUMBER_TYPE, stated) else OTHER
