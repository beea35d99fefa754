"""Sketches a function from what each instruction reads and writes, without lifting it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from fmacontract.ir.sketch import Derivation, SketchValue
from fmacontract.machine.frame.architecture import Architecture, Transfer
from fmacontract.machine.frame.blocks import CodeBlock, code_blocks
from fmacontract.machine.frame.library import library_routine
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line, Listing

_SOURCE_COUNTS = {Derivation.FUSED: 3, Derivation.PRODUCT: 2}
_GRAIN = 4  # Bytes, in which a load is matched with the stores that it may read.


class MemoryRange(NamedTuple):
    """Without a `base` register, it is counted from a symbol."""

    base: str | None
    offset: int
    size: int
    index_register: str | None = None
    scale: int = 1


Storage = str | MemoryRange  # A register goes by its name.


class Stroke(NamedTuple):
    """One assignment that an instruction makes. `distance` is added to an address.

    A copy of nothing is a constant, and a merge of nothing is zero or a new input.
    """

    derivation: Derivation
    target: Storage | None
    sources: tuple[Storage, ...] = ()
    distance: int = 0
    negates: bool = False


class Derivations:
    """By patterns of mnemonics, of which the first that matches wins. What none matches is other arithmetic."""

    def __init__(self, patterns: Mapping[Derivation, str], negating: str) -> None:
        self._patterns, self._negating = patterns, negating
        self._found: dict[str, tuple[Derivation, bool]] = {}

    def stroke(self, mnemonic: str, target: Storage | None, sources: tuple[Storage, ...]) -> Stroke:
        if mnemonic not in self._found:
            matching = (each for each, pattern in self._patterns.items() if re.fullmatch(pattern, mnemonic))
            self._found[mnemonic] = next(matching, Derivation.OTHER), bool(re.match(self._negating, mnemonic))
        derivation, negates = self._found[mnemonic]
        if _SOURCE_COUNTS.get(derivation, len(sources)) != len(sources):
            derivation = Derivation.OTHER
        return Stroke(derivation, target, sources, negates=negates)


class Sketch(NamedTuple):
    values: list[SketchValue]
    fused_lines: list[Line]


Outliner = Callable[[str], Sequence[Stroke]]  # From an instruction's text.
_Registers = dict[str, SketchValue]
_Anchor = tuple[SketchValue, SketchValue | None, int]  # The unknown parts of an address: base, index and scale.


def sketch(listing: Listing, architecture: Architecture, outline: Outliner) -> Sketch:
    blocks = code_blocks(listing.lines, architecture, with_orphans=True)
    return _Sketcher(architecture, outline).run(blocks)


class _Sketcher:
    """Every constant and every static variable is one value. A load may read any store to its address, early or late.

    As in the examination, different pointers are taken not to overlap.
    """

    def __init__(self, architecture: Architecture, outline: Outliner) -> None:
        self.architecture, self.outline = architecture, outline
        self.values: list[SketchValue] = []
        self.constant = self._new(Derivation.COPY, negates=True)
        self.at_entry: _Registers = defaultdict(lambda: SketchValue(Derivation.COPY))
        self.combinations: dict[frozenset[SketchValue], SketchValue] = {}
        self.addresses: dict[tuple[SketchValue, int], SketchValue] = {}  # Each at a known distance from a root.
        self.roots: dict[SketchValue, tuple[SketchValue, int]] = {}
        self.loads: dict[tuple[_Anchor, int], SketchValue] = {}
        self.load_sizes: dict[SketchValue, int] = {}
        self.stores: dict[_Anchor, dict[int, list[SketchValue]]] = defaultdict(lambda: defaultdict(list))

    def run(self, blocks: list[CodeBlock]) -> Sketch:
        fused_lines: list[Line] = []
        strokes = [list(self._strokes(block, fused_lines)) for block in blocks]
        leaving: list[_Registers] = []
        carried: list[tuple[CodeBlock, str, SketchValue]] = []
        for block in blocks:
            earlier = (other for other in block.predecessors if other.index < block.index)
            registers = self._merged([leaving[other.index] for other in earlier])
            for name in self._written_in_loop(block, strokes):
                registers[name] = self._new(Derivation.MERGE, [self._read(registers, name)])
                carried.append((block, name, registers[name]))
            for stroke in strokes[block.index]:
                self._draw(registers, stroke)
            leaving.append(registers)
        for header, name, merge in carried:
            merge.operands += [self._read(leaving[latch.index], name) for latch in _latches(header)]
        self._connect_loads()
        return Sketch(self.values, fused_lines)

    def _strokes(self, block: CodeBlock, fused_lines: list[Line]) -> Iterator[Stroke]:
        for line, flow, label in block.statements:
            if flow is Transfer.CALL:
                yield from self._call(label)
            elif flow is Transfer.NEXT and line.text[0] != ".":
                try:
                    strokes = self.outline(line.text)
                except (ValueError, IndexError):
                    raise Unliftable("no model for these operands", line) from None
                for stroke in strokes:
                    if stroke.derivation is Derivation.FUSED:
                        fused_lines.append(line)
                    yield stroke
        if block.callee:
            yield from self._call(block.callee)

    def _call(self, callee: str | None) -> list[Stroke]:
        convention = self.architecture.convention
        if callee and library_routine(callee):
            return [Stroke(Derivation.OTHER, convention.float_results[0], tuple(convention.float_arguments[:2]))]
        return [Stroke(Derivation.MERGE, register) for register in convention.float_results]

    def _written_in_loop(self, header: CodeBlock, strokes: list[list[Stroke]]) -> set[str]:
        body = _latches(header)
        if not body:
            return set()
        seen = {header, *body}
        for block in body:
            entering = [other for other in block.predecessors if other not in seen and other.index > header.index]
            seen.update(entering)
            body += entering
        targets = {stroke.target for block in seen for stroke in strokes[block.index]}
        return {target for target in targets if isinstance(target, str) and target != self.architecture.stack_pointer}

    def _merged(self, arriving: list[_Registers]) -> _Registers:
        if len(arriving) < 2:
            return dict(*arriving)
        first, merged = arriving[0], dict(arriving[0])
        differing = {name for other in arriving[1:] for name, _ in first.items() ^ other.items()}
        for name in differing - {self.architecture.stack_pointer}:
            choices = {self._read(registers, name) for registers in arriving}
            merged[name] = self._new(Derivation.MERGE, choices) if len(choices) > 1 else choices.pop()
        return merged

    def _new(self, derivation: Derivation, operands: Iterable[SketchValue] = (), negates: bool = False) -> SketchValue:
        value = SketchValue(derivation, operands, negates)
        self.values.append(value)
        return value

    def _draw(self, registers: _Registers, stroke: Stroke) -> None:
        derivation, target, sources, distance, negates = stroke
        operands = [self._read(registers, source) for source in sources]
        if derivation is not Derivation.COPY:
            value = self._new(derivation, operands, negates)
        elif negates or len(operands) > 1:
            value = self._combined(frozenset(operands), negates)
        elif distance:
            value = self._moved(operands[0], distance)
        else:
            value = operands[0] if operands else self.constant
        if isinstance(target, str):
            registers[target] = value
        elif target is not None:
            self._store(registers, target, value)

    def _combined(self, operands: frozenset[SketchValue], negates: bool) -> SketchValue:
        """An address that is computed twice must be one value."""
        if operands not in self.combinations:
            self.combinations[operands] = self._new(Derivation.COPY, operands)
        value = self.combinations[operands]
        value.negates |= negates
        return value

    def _moved(self, address: SketchValue, distance: int) -> SketchValue:
        root, offset = self.roots.get(address) or (address, 0)
        place = root, offset + distance
        if root is self.constant or not place[1]:
            return root
        if place not in self.addresses:
            moved = self.addresses[place] = self._new(Derivation.COPY, [root])
            self.roots[moved] = place
        return self.addresses[place]

    def _read(self, registers: _Registers, source: Storage) -> SketchValue:
        if isinstance(source, str):
            return registers.get(source) or self.at_entry[source]
        place = self._place(registers, source)
        if place is None:
            return self.constant
        load = self.loads.get(place)
        if load is None:
            load = self.loads[place] = self._new(Derivation.COPY)
        self.load_sizes[load] = max(source.size, self.load_sizes.get(load, 0))
        return load

    def _store(self, registers: _Registers, target: MemoryRange, value: SketchValue) -> None:
        place = self._place(registers, target)
        if place is None:
            self.constant.operands.append(value)
            return
        stored = self.stores[place[0]]
        for grain in _grains(place[1], target.size):
            stored[grain].append(value)

    def _place(self, registers: _Registers, memory: MemoryRange) -> tuple[_Anchor, int] | None:
        """None for a constant or a static variable."""
        base = self._read(registers, memory.base) if memory.base else self.constant
        base, offset = self.roots.get(base) or (base, 0)
        index = self._read(registers, memory.index_register) if memory.index_register else self.constant
        if index is self.constant:
            return None if base is self.constant else ((base, None, 1), offset + memory.offset)
        index, steps = self.roots.get(index) or (index, 0)
        return (base, index, memory.scale), offset + memory.offset + steps * memory.scale

    def _connect_loads(self) -> None:
        for (anchor, offset), load in self.loads.items():
            if stored := self.stores.get(anchor):
                load.operands += {value for grain in _grains(offset, self.load_sizes[load])
                                  for value in stored.get(grain, ())}


def _latches(header: CodeBlock) -> list[CodeBlock]:
    return [other for other in header.predecessors if other.index >= header.index]


def _grains(offset: int, size: int) -> range:
    return range(offset // _GRAIN, (offset + size - 1) // _GRAIN + 1)
