"""A function's results on many rows: all rows at once where its paths can be listed, and otherwise one by one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fmacontract.commands.eval.slices import Slice, callee_of
from fmacontract.ir.execution.concrete import Bits, Run, StillRunning, UndefinedBehaviour
from fmacontract.ir.execution.executor import execute
from fmacontract.ir.execution.loops import Unexecutable
from fmacontract.ir.execution.state import Options, TooLong
from fmacontract.ir.execution.world import World
from fmacontract.ir.instructions import Branch, Switch, Terminator, Unreachable
from fmacontract.ir.model import Instruction, Parameter, Value
from semantics.array_rounding import from_bits, to_bits
from semantics.arrays import ArrayKernel, fits_arrays
from semantics.environment import Environment
from semantics.expansion import expand
from semantics.formats import Format, Type
from semantics.interpreter import Interpreter, State
from semantics.kernel import NoInstruction
from semantics.operations import OPERATIONS
from semantics.terms import Term, ordered

MAX_STEPS = 1_000_000  # For one row.
MIN_ROWS_FOR_ARRAYS = 16
_UNROLLING = 64
_MAX_CELLS = 1 << 24  # Rows times terms at one time, which bounds memory.

Columns = Mapping[Value, Sequence[Sequence[int]]]  # For each lane of each input, its bits on every row.


class NoResult(Exception):
    def __init__(self, message: str, row: int) -> None:
        super().__init__(message)
        self.row = row


def results(part: Slice, columns: Columns, rows: int, environment: Environment) -> list[Bits]:
    """Raises NoResult and Unexecutable."""
    found: list[Bits | None] | None = None
    if rows >= MIN_ROWS_FOR_ARRAYS:
        try:
            found = _all_at_once(part, columns, rows, environment)
        except (Unexecutable, TooLong, NoInstruction):
            found = None
    return [_one_row(part, columns, row, environment) if bits is None else bits
            for row, bits in enumerate(found or [None] * rows)]


def _stops(instruction: Instruction | None) -> bool:
    """Whether undefined behaviour there leaves no result at all. A broken promise does not."""
    return instruction is not None and (isinstance(instruction, Branch | Switch | Unreachable)
                                        or instruction.op in ("udiv", "sdiv", "urem", "srem"))


def _all_at_once(part: Slice, columns: Columns, rows: int, environment: Environment) -> list[Bits | None] | None:
    """None for each row that has to be run by itself."""
    function, world = part.function, World(has_poison=False)
    execution = execute(function, Options(
        unroll=_UNROLLING, wraps=True, inline=callee_of, volatile_is_plain=True,
        is_given=lambda instruction: instruction.function is function and instruction not in part.computed), world)
    if not execution.result:
        return None
    doubt = world.fold.any_of([execution.unfinished, *(condition for condition, cause in execution.undefined.items()
                                                       if _stops(cause))])
    roots = expand([doubt, *execution.result], reciprocals=False)
    order, given = ordered(roots), {}
    for value, lanes in columns.items():
        terms = execution.arguments_given.get(value) if isinstance(value, Parameter) else execution.lanes.get(value)
        given.update({term.detail: (term.type, lane) for term, lane in zip(terms or (), lanes, strict=False)})
    if not all(_suits_arrays(term, given) for term in order):
        return None
    found: list[Bits | None] = []
    step = max(_MAX_CELLS // len(order), 1)
    with np.errstate(all="ignore"):
        for start in range(0, rows, step):
            inputs = {name: _array(type_, lane[start:start + step]) for name, (type_, lane) in given.items()}
            states = Interpreter(ArrayKernel(environment, inputs), environment).states(order)
            doubtful, *lanes_found = (_bits(root, states[root], min(step, rows - start)) for root in roots)
            found += [bits if unsure == 0 else None
                      for unsure, bits in zip(doubtful, zip(*lanes_found, strict=True), strict=True)]
    return found


def _suits_arrays(term: Term, given: Mapping[str, object]) -> bool:
    """Arrays only come close to libm's functions."""
    if not term.args:
        return fits_arrays(term.type) and (term.op == "constant" or term.detail in given)
    return fits_arrays(term.type) and term.op != "freeze" and OPERATIONS[term.op].library is None


def _array(type_: Type, bits: Sequence[int]) -> Any:
    words = np.asarray(bits, dtype=np.uint64)
    return from_bits(type_, words) if isinstance(type_, Format) else words


def _bits(term: Term, state: State, rows: int) -> list[int | None]:
    words = np.broadcast_to(to_bits(term.type, state.value) if isinstance(term.type, Format) else state.value, rows)
    bits: list[int | None] = words.tolist()
    for row in np.flatnonzero(np.broadcast_to(0 if state.poison is None else state.poison, rows)):
        bits[row] = None
    return bits


class _Row(Run):
    def __init__(self, part: Slice, given: Mapping[Value, Bits], environment: Environment) -> None:
        super().__init__(part.function, environment, MAX_STEPS)
        self.part, self.given, self.wraps = part, given, True
        self.met_undef = False

    def observed(self, instruction: Instruction) -> Bits | None:
        if instruction.function is not self.function or instruction in self.part.computed:
            return None
        return self.given.get(instruction, ())

    def undefined_if(self, condition: Term, instruction: Instruction | None) -> None:
        if _stops(instruction):
            super().undefined_if(condition, instruction)

    def undef(self, type_: Type) -> Term:
        self.met_undef = True
        return self.fold.poison(type_)


def _one_row(part: Slice, columns: Columns, row: int, environment: Environment) -> Bits:
    function = part.function
    given: dict[Value, Bits] = {value: tuple(int(lane[row]) for lane in lanes) for value, lanes in columns.items()}
    run = _Row(part, given, environment)
    try:
        bits = run.call(given)
    except StillRunning:
        raise NoResult(f"@{function.name} is still running after {MAX_STEPS} steps", row) from None
    except UndefinedBehaviour as error:
        cause = error.instruction
        assert cause
        what = f"'{cause.op}'" if isinstance(cause, Unreachable) else (
            "a branch on poison" if isinstance(cause, Terminator) else f"an undefined '{cause.op}'")
        raise NoResult(f"this input reaches {what} on line {cause.line} of {function.module.name}", row) from None
    if run.met_undef and None in bits:
        raise Unexecutable("it depends on undef, which has no known value")
    return bits
