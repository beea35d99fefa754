"""What holds of a counter on every pass of its loop, as far as its start and its step show."""

from collections.abc import Iterator

from fmacontract.ir.execution.folding import Folder
from fmacontract.ir.execution.loops import Loop
from fmacontract.ir.instructions import Phi
from fmacontract.ir.model import Constant, Instruction, Value
from semantics.formats import Integer
from semantics.integers import as_signed
from semantics.terms import Term


def broken_invariants(fold: Folder, phi: Phi, loop: Loop, value: Term) -> Iterator[Term]:
    """Conditions on the phi's value that never hold."""
    if phi.type.is_vector or not isinstance(phi.type.scalar, Integer):
        return
    incoming = list(zip(phi.operands, phi.predecessors, strict=True))
    starts = {_number(operand) for operand, block in incoming if block not in loop.blocks}
    updates = {operand for operand, block in incoming if block in loop.blocks}
    start, update = starts.pop(), updates.pop()
    if starts or updates or start is None or not isinstance(update, Instruction) or not update.is_arithmetic:
        return
    others = [operand for operand in update.operands if operand is not phi]
    step = _number(others[0]) if update.op == "add" and len(others) == 1 else None
    if not step:
        return
    known = fold.negation(fold.is_poison(value))
    if "nsw" in update.flags:
        yield fold.both(known, fold.test("slt" if step > 0 else "sgt", value, start))
    if "nuw" in update.flags:
        yield fold.both(known, fold.test("ult", value, start))
    if low_bits := (step & -step) - 1:
        yield fold.both(known, fold.test("ne", fold.offset("and", value, low_bits), start & low_bits))


def _number(value: Value) -> int | None:
    if not isinstance(value, Constant) or value.splat is None:
        return None
    return as_signed(value.splat, value.type.element.width)
