"""Terms without the plumbing: calling conventions and registers pack floats into integers, and take them out again."""

from collections.abc import Collection, Sequence

from fmacontract.ir.model import Instruction
from fmacontract.ir.terms import Lanes, TermBuilder
from semantics.formats import Format
from semantics.operations import OPERATIONS
from semantics.terms import Term, apply, variable

_LEFT_ALONE = frozenset({"fadd", "fsub", "fmul", "fmuladd"})  # Most of any function.


class UnpackingBuilder(TermBuilder):
    """Each of `contracted`, an fma that a compiler made, becomes the fmuladd that it was made from."""

    def __init__(self, contracted: Collection[Instruction] = ()) -> None:
        super().__init__()
        self.fields: dict[Term, tuple[Term, int]] = {}  # For an input cut out of another: that one, and the first bit.
        self._contracted = contracted
        self._cut_out: dict[tuple[Term, int, Format], Term] = {}

    def computed(self, instruction: Instruction, operands: Sequence[Lanes]) -> Lanes:
        lanes = super().computed(instruction, operands)
        if instruction.op == "fma" and instruction in self._contracted:
            return tuple(Term("fmuladd", lane.type, lane.args, label=lane.label, rounding=lane.rounding)
                         for lane in lanes)
        return lanes if instruction.op in _LEFT_ALONE else tuple(map(self.unpacked, lanes))

    def unpacked(self, term: Term) -> Term:
        if not term.args:
            return term
        if term.op in ("canonicalize", "freeze", "poison_if"):
            return term.args[-1]
        if term.op == "select" and term.args[0].op == "is_poison":
            return term.args[2]
        if (term.op == "select" or OPERATIONS[term.op].selects) and term.args[-1] is term.args[-2]:
            return term.args[-1]
        if term.op == "bitcast" and isinstance(term.type, Format):
            return self._float_in(term.args[0], term.type, term.label) or term
        return term

    def _float_in(self, bits: Term, fmt: Format, label: str) -> Term | None:
        whole, offset = _source_of_field(bits, fmt.width)
        if whole.type == fmt:
            return whole
        if whole.op == "input":
            key = whole, offset, fmt
            if key not in self._cut_out:
                lane = f"[{offset // fmt.width}]" if whole.type.width > fmt.width else ""
                self._cut_out[key] = variable(whole.label + lane, fmt)
                self.fields[self._cut_out[key]] = whole, offset
            return self._cut_out[key]
        mask = _constant(whole.args[-1]) if len(whole.args) == 2 else None
        op = {("xor", fmt.sign_bit): "fneg", ("and", fmt.sign_bit - 1): "fabs"}.get((whole.op, mask or 0))
        operand = _source_of_field(whole.args[0], fmt.width)[0] if op and offset == 0 else None
        return apply(op, operand, label=label) if op and operand and operand.type == fmt else None


def _source_of_field(term: Term, width: int) -> tuple[Term, int]:
    """The furthest term that holds the low `width` bits of this one, and where they start in it."""
    offset = 0
    while moved := _moved_from(term, offset, width):
        source, start = moved
        if start < 0 or start + width > source.type.width:
            break
        term, offset = moved
    return term, offset


def _moved_from(term: Term, offset: int, width: int) -> tuple[Term, int] | None:
    distance = _constant(term.args[-1]) if term.args else None
    match term.op:
        case "bitcast" | "trunc" | "zext" | "sext":
            return term.args[0], offset
        case "lshr" | "ashr" if distance is not None:
            return term.args[0], offset + distance
        case "shl" if distance is not None:
            return term.args[0], offset - distance
        case "and" if distance is not None and ~distance >> offset & (1 << width) - 1 == 0:
            return term.args[0], offset
        case "or":
            holders = [arg for arg in term.args if not _is_zero(arg, offset, width)]
            return (holders[0], offset) if len(holders) == 1 else None
    return None


def _is_zero(term: Term, offset: int, width: int) -> bool:
    """Whether this field of the term is plainly zero."""
    if term.op == "zext":
        return offset >= term.args[0].type.width
    known = _constant(term.args[-1] if term.op in ("shl", "and") else term)
    if known is None:
        return False
    return offset + width <= known if term.op == "shl" else known >> offset & (1 << width) - 1 == 0


def _constant(term: Term) -> int | None:
    return int(term.detail) if term.op == "constant" else None
