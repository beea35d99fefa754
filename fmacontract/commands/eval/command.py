"""The `evaluate` of the Python API."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, TypeVar, Unpack

from fmacontract.commands.eval.numbers import spelled_column
from fmacontract.commands.eval.rows import Table, lane_names, read_table, table_of
from fmacontract.commands.eval.runs import NoResult, results
from fmacontract.commands.eval.slices import Slice, may_be_given
from fmacontract.frontends.llvm.reader import read_module
from fmacontract.ir.execution.loops import Unexecutable
from fmacontract.ir.model import Function, Instruction
from fmacontract.ir.modes import ModeOptions, Modes
from fmacontract.ir.types import ValueType
from fmacontract.report.judgement import ReportedValue
from fmacontract.report.results import Report, Result
from fmacontract.support import files
from fmacontract.support.errors import InputError
from semantics.environment import Denormal, Environment, Rounding, Tininess
from semantics.formats import FLOAT
from semantics.literals import decimal
from semantics.terms import paused_gc

Choice = TypeVar("Choice", bound=StrEnum)


@dataclass(frozen=True)
class Evaluation(Result):
    """The function's result on the row at `line`."""

    line: int
    value: ReportedValue

    def to_json(self) -> dict[str, Any]:
        lanes = ["poison" if bits is None else decimal(self.value.type, bits) for bits in self.value.lanes]
        return {"line": self.line, "value": self.value.to_json(), "decimal": lanes if self.value.vector else lanes[0]}


def evaluate(source: files.Source, inputs: files.Source | Iterable[Mapping[str, Any]], *, function: str | None = None,
             rounding: str = "rn", tininess: str = "after-rounding",
             **options: Unpack[ModeOptions]) -> Report[Evaluation]:
    """The bit-exact result, as written, for each row of a CSV file or each mapping from parameter to value."""
    modes = Modes(needs_cpu=False, **options)
    if source == inputs == files.STANDARD_STREAM:
        raise InputError("the IR and the inputs cannot both come from standard input")
    module = read_module(source, whole=True)
    chosen = module.function(function)
    environment = replace(_settled(chosen, modes), rounding=_choice(Rounding, "--rounding", rounding),
                          tininess=_choice(Tininess, "--tininess", tininess))
    type_ = _result_type(chosen)
    values = [*chosen.parameters, *filter(may_be_given, chosen.instructions())]
    known = {name for value in values for name in (value.name, *lane_names(value))}
    with paused_gc():
        table = read_table(inputs, known) if isinstance(inputs, str | os.PathLike) else table_of(inputs)
        part = Slice(chosen, table.has)
        _expect_columns(table, part)
        try:
            found = results(part, {value: table.bits(value) for value in part.inputs}, len(table.lines), environment)
        except NoResult as error:
            raise InputError(str(error), table.name, table.lines[error.row]) from None
        except Unexecutable as error:
            raise InputError(
                f"cannot evaluate @{chosen.name}: {error}", module.name, error.line or chosen.line
            ) from None
        scalar, is_vector = type_.element, type_.is_vector
        return Report(
            [Evaluation(line, ReportedValue(scalar, bits, is_vector))
             for line, bits in zip(table.lines, found, strict=True)],
            [*module.notes, *modes.notes, *table.notes],
        )


def as_text(report: Report[Evaluation]) -> str:
    values = [result.value for result in report]
    scalars = [bits for value in values if not value.vector and (bits := value.lanes[0]) is not None]
    if len(scalars) == len(values) > 0 and (decimals := spelled_column(values[0].type, scalars)):
        line = f"0x%0{values[0].type.width // 4}x (%s)\n"
        return "".join([line % pair for pair in zip(scalars, decimals, strict=True)])
    return "".join(f"{value}\n" for value in values)


def _result_type(function: Function) -> ValueType:
    type_ = function.result.type if function.result else function.return_type
    if not type_.is_number or type_.scalable:
        raise function.module.error(
            f"@{function.name} returns no number or fixed vector of numbers, so there is nothing to evaluate",
            function.start,
        )
    return type_


def _choice(kind: type[Choice], option: str, text: str) -> Choice:
    if text not in list(kind):
        raise InputError(f"{option}: unknown mode '{text}': expected one of {', '.join(kind)}")
    return kind(text)


def _settled(function: Function, modes: Modes) -> Environment:
    """A dynamic mode is whatever the caller has set, and here the options play the caller."""
    own, asked = modes.of(function).environment, modes.default().environment
    if len(own.denormal.cases()) == len(own.mode(FLOAT).cases()) == 1:
        return own
    general, single = own.denormal.resolved(asked.denormal), own.mode(FLOAT).resolved(asked.mode(FLOAT))
    named = modes.options.get("denormal_fp_math") or modes.options.get("denormal_fp_math_f32")
    if not named or len(general.cases()) > 1 or len(single.cases()) > 1:
        raise function.module.error(f"@{function.name} has a dynamic denormal mode; say which one it runs in, "
                                    "as in --denormal-fp-math=ieee", function.start)
    modes.notes[:] = [note for note in modes.notes if Denormal.DYNAMIC not in note]
    return Environment(general, single)


def _expect_columns(table: Table, part: Slice) -> None:
    if pointer := next((value for value in part.inputs if not value.type.is_number), None):
        raise part.function.module.error(f"@{part.function.name} depends on {pointer.spelling}, which is not a number",
                                         part.function.start)
    missing = [value for value in part.inputs if not table.has(value)]
    if not missing or not (table.lines or table.header):
        return
    names = [f"'{value.name}'" + (f" (the {value.op} on line {value.line})" if isinstance(value, Instruction) else "")
             for value in missing[:8]]
    found = ", ".join(f"'{name}'" for name in table.header[:8])
    raise InputError(f"the header has no column for {', '.join(names)}; it names {found}", table.name,
                     table.header_line)
