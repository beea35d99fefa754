"""Claims about single instructions, built by executing them on symbolic registers: swaps and folded modifiers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from fmacontract.ir.bits import Bits
from fmacontract.machine.amdgpu.cpus import CPU_NAMES, cpu_named
from fmacontract.machine.amdgpu.datapath import HardwareMode, as_integer
from fmacontract.machine.amdgpu.float_meanings import number
from fmacontract.machine.amdgpu.instructions import GcnInstruction, Operand, Selector, default_op_sel_hi
from fmacontract.machine.amdgpu.lane import OMOD_FACTORS, Lane
from fmacontract.machine.amdgpu.registers import GcnRegister
from fmacontract.machine.amdgpu.table import MASK, MIX, OperandKind, TableRow, rows
from proofs.claims import Claim
from semantics.environment import FLUSH, Environment
from semantics.formats import BOOL, FLOAT, HALF, Integer
from semantics.terms import Term, apply, comparison, constant, transform, variable

MULTIPLY_ADDS = ("mad", "fma", "mad_to_half", "fma_to_half")
LEGACY_EXTREMES = ("min_legacy", "max_legacy")
_NAMES = "abc"
_PLAIN, _FLUSHING = Environment(), Environment(FLUSH)


class Lemma(NamedTuple):
    name: str
    claim: Claim
    caveats: tuple[str, ...]


def _contents(name: str, kind: OperandKind) -> Bits:
    """A register full of inputs of the operand's type."""
    if kind is MASK:
        return Bits.of(variable(name, BOOL)).resized(64)
    element = FLOAT if kind is MIX else kind.format or Integer(32 * kind.words)
    if element.width == 32 * kind.words:
        return Bits.of(variable(name, element))
    return Bits.of(variable(f"{name}.lo", element), variable(f"{name}.hi", element))


class _Bench:
    """One instruction whose sources are in registers of their own."""

    def __init__(self, row: TableRow, form: str) -> None:
        self.row = row
        self.cpu = max((cpu for cpu in map(cpu_named, CPU_NAMES) if row.exists_on(cpu)),
                       key=lambda cpu: (cpu.generation == 9, -cpu.generation))
        tied = row.results[:1] if "tied" in row.traits else ()
        self.kinds = row.sources + tied
        self.contents = [_contents(name, kind) for name, kind in zip(_NAMES, self.kinds, strict=False)]
        sources = [Operand(kind, GcnRegister("v", 2 * index, kind.words)) for index, kind in enumerate(row.sources)]
        # The third source's register is the destination, as an accumulating instruction needs.
        results = [Operand(kind, GcnRegister("vcc", 0, 2) if kind is MASK else GcnRegister("v", 4, kind.words))
                   for kind in row.results]
        self.plain = GcnInstruction(row, form, tuple(results), tuple(sources), op_sel_hi=default_op_sel_hi(row))
        self.caveats: dict[str, None] = {}

    def input(self, index: int) -> Term:
        """The value that a source of the plain instruction reads."""
        term = self.contents[index].runs[0].term
        assert term is not None
        return term

    def modified(self, index: int, instruction: GcnInstruction | None = None, *, neg: bool = False,
                 absolute: bool = False) -> GcnInstruction:
        instruction = instruction or self.plain
        if self.kinds[index].packed:
            negated = instruction.neg_lo | neg << index
            return replace(instruction, neg_lo=negated, neg_hi=negated)
        sources = list(instruction.sources)
        sources[index] = replace(sources[index], neg=neg, abs=absolute)
        return replace(instruction, sources=tuple(sources))

    def outputs(self, instruction: GcnInstruction, mode: HardwareMode, first: Bits | None = None) -> tuple[Term, ...]:
        """`first` replaces the low bits of the first source's register."""
        machine = Lane(self.cpu, mode)
        for index, bits in enumerate(self.contents):
            machine.write(GcnRegister("v", 2 * index), 0, bits.put(0, first) if first and index == 0 else bits)
        outputs: list[Term] = []
        for kind, (_, _, bits) in zip(self.row.results, machine.effects(instruction), strict=False):
            value = bits.cut(0, kind.width)
            outputs += ([machine.path.floating(lane, kind.format, False) for lane in value.split(kind.format.width)]
                        if kind.format else [as_integer(value)])
        self.caveats |= dict.fromkeys(caveat.sentence() for caveat in machine.path.caveats)
        return tuple(outputs)

    def lemma(self, name: str, source: Sequence[Term], target: Sequence[Term], environment: Environment) -> Lemma:
        caveats, self.caveats = tuple(self.caveats), {}
        return Lemma(name, Claim(tuple(source), tuple(target), environment), caveats)


def can_swap(row: TableRow) -> bool:
    return row.meaning is not None and len(row.sources) > 1 and row.sources[0] is row.sources[1]


def _swapped(instruction: GcnInstruction) -> GcnInstruction:
    def exchanged(bits: int) -> int:
        return bits & ~3 | (bits & 1) << 1 | bits >> 1 & 1

    row, (a, b, *rest) = instruction.row, instruction.sources
    partner = next(other for other in rows()[row.commuted or row.name] if other.results == row.results)
    return replace(instruction, row=partner, sources=(b, a, *rest), src0_sel=instruction.src1_sel,
                   src1_sel=instruction.src0_sel, op_sel=exchanged(instruction.op_sel),
                   op_sel_hi=exchanged(instruction.op_sel_hi), neg_lo=exchanged(instruction.neg_lo),
                   neg_hi=exchanged(instruction.neg_hi))


def commutation(row: TableRow, form: str, environment: Environment) -> Lemma:
    """Swapping the first two sources, with their modifiers, keeps the bits.

    Modifiers act on one source each, before the operation, so the plain instruction on free inputs stands for all of
    them. A second copy, with different modifiers on each source, shows that the swap takes them along.
    """
    bench, kind = _Bench(row, form), row.sources[0]
    modified = bench.plain
    if form != "e32" and (kind.signed or kind.packed):
        modified = bench.modified(1, bench.modified(0, neg=True), absolute=True)
    if form == "sdwa" and (kind.format is None or kind.width == 16):
        modified = replace(modified, src0_sel=Selector.WORD_1, src1_sel=Selector.WORD_0)
    if kind.packed:
        modified = replace(modified, op_sel=1)
    copies = [bench.plain] if modified == bench.plain else [bench.plain, modified]
    mode = HardwareMode(environment)
    source = [term for copy in copies for term in bench.outputs(copy, mode)]
    target = [term for copy in copies for term in bench.outputs(_swapped(copy), mode)]
    lemma = bench.lemma(f"{row.name} a, b is {row.commuted or row.name} b, a", source, target, environment)
    if row.meaning not in LEGACY_EXTREMES:
        return lemma
    # Which zero wins a tie is not verified, so the witness is kept away from ties; a NaN shows the fault for certain.
    no_tie = comparison("fcmp", "une", bench.input(0), bench.input(1))
    return Lemma(lemma.name, replace(lemma.claim, assumptions=(no_tie,)), ())


def folds(row: TableRow, form: str) -> Iterator[Lemma]:
    """Each claims that a modifier of a multiply-add may replace a separate operation."""
    if row.meaning not in MULTIPLY_ADDS or form == "e32":
        return
    bench = _Bench(row, form)
    for environment in (_PLAIN, _FLUSHING):
        yield from _sign_folds(bench, environment)
        yield from _selector_folds(bench, environment)
    if form != "packed":
        yield from _output_folds(bench)


def _with_nsz(roots: Sequence[Term]) -> tuple[Term, ...]:
    return transform(roots, lambda term, args: term.rebuilt(args, frozenset({"nsz"})) if args else term)


def _sign_folds(bench: _Bench, environment: Environment) -> Iterator[Lemma]:
    mode, packed = HardwareMode(environment), bench.kinds[0].packed
    lanes = bench.contents[0].lanes(bench.input(0).type)
    zero = constant(lanes[0].type, 0)
    before = {"-a as neg": [apply("fneg", lane) for lane in lanes],
              "0 - a as neg": [apply("fsub", zero, lane) for lane in lanes]}
    if not packed:
        before["|a| as abs"] = [apply("fabs", lane) for lane in lanes]
    for name, values in before.items():
        source = bench.outputs(bench.plain, mode, Bits.of(*values))
        target = bench.outputs(bench.modified(0, neg="neg" in name, absolute="abs" in name), mode)
        yield bench.lemma(f"{name}, {environment}", source, target, environment)
    if len(bench.row.sources) < 3:
        return  # An accumulator takes no modifier.
    for nsz in (False, True):
        source = tuple(apply("fneg", result) for result in bench.outputs(bench.plain, mode))
        target = bench.outputs(bench.modified(2, bench.modified(0, neg=True), neg=True), mode)
        yield bench.lemma(f"-result as neg of a and c, {environment}{', nsz' * nsz}",
                          _with_nsz(source) if nsz else source, target, environment)


def _selector_folds(bench: _Bench, environment: Environment) -> Iterator[Lemma]:
    mode, kind = HardwareMode(environment), bench.kinds[0]
    low, high = variable("a.lo", HALF), variable("a.hi", HALF)
    if kind is MIX:
        selecting, name = replace(bench.plain, op_sel=1, op_sel_hi=1), "op_sel"
    elif bench.plain.form == "sdwa" and not kind.packed:
        selecting, name = replace(bench.plain, src0_sel=Selector.WORD_1), "src0_sel:WORD_1"
    else:
        return
    before = {} if kind is MIX else {"a >> 16": Bits.of(high).resized(32)}
    if kind.width == 32:
        before["fpext of a's upper half"] = Bits.of(apply("fpext", high, to=FLOAT))
    for operation, bits in before.items():
        yield bench.lemma(f"{operation} as {name}, {environment}", bench.outputs(bench.plain, mode, bits),
                          bench.outputs(selecting, mode, Bits.of(low, high)), environment)


def _output_folds(bench: _Bench) -> Iterator[Lemma]:
    settings = ((_PLAIN, False, True), (_FLUSHING, True, True), (_FLUSHING, False, False), (_FLUSHING, False, True))
    for omod, factor in list(enumerate(OMOD_FACTORS))[1:]:
        for environment, ieee, nsz in settings:
            mode = HardwareMode(environment, ieee)
            (result,) = bench.outputs(bench.plain, mode)
            scaled = apply("fmul", result, number(result.format, factor), flags=frozenset({"nsz"} if nsz else ()))
            name = f"result * {factor} as omod, {environment}, IEEE bit {'on' if ieee else 'off'}{', nsz' * nsz}"
            yield bench.lemma(name, [scaled], bench.outputs(replace(bench.plain, omod=omod), mode), environment)
