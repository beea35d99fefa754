"""The `evaluate` of the Python API."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, TypeVar, Unpack

from fmacontract.commands.eval.execution import Runner, with_wrapping_integers
from fmacontract.commands.eval.rows import Table, read_table, table_of
from fmacontract.frontends.llvm.reader import read_module
from fmacontract.ir.model import Function, Instruction
from fmacontract.ir.modes import ModeOptions, Modes
from fmacontract.report.judgement import Value
from fmacontract.report.results import Report, Result
from fmacontract.support import files
from fmacontract.support.errors import InputError
from semantics.environment import Denormal, DenormalMode, Environment, Rounding, Tininess
from semantics.formats import FLOAT
from semantics.literals import decimal

Choice = TypeVar("Choice", bound=StrEnum)


@dataclass(frozen=True)
class Evaluation(Result):
    """The function's result on the row at `line`."""

    line: int
    value: Value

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
    module = read_module(source)
    chosen = with_wrapping_integers(module).function(function)
    environment = replace(_settled(chosen, modes), rounding=_choice(Rounding, "--rounding", rounding),
                          tininess=_choice(Tininess, "--tininess", tininess))
    runner = Runner(chosen, environment)
    if undefined := runner.undefined_input():
        raise module.error(f"@{chosen.name} depends on {undefined.spelling}, which has no known value", chosen.start)
    known = {*runner.inputs, *(value.name for value, _ in runner.inputs.values()),
             *(parameter.name for parameter in chosen.parameters)}
    table = read_table(inputs, known) if isinstance(inputs, str | os.PathLike) else table_of(inputs)
    _expect_columns(table, runner)
    results = []
    for line, cells in table.rows:
        bits = table.bits(line, cells, runner.inputs)
        try:
            results.append(Evaluation(line, Value(runner.type.element, runner.run(bits), runner.type.is_vector)))
        except ValueError as error:
            raise InputError(str(error), table.name, line) from None
    return Report(results, [*module.notes, *modes.notes, *table.notes])


def as_text(report: Report[Evaluation]) -> str:
    return "".join(f"{result.value}\n" for result in report)


def _choice(kind: type[Choice], option: str, text: str) -> Choice:
    if text not in list(kind):
        raise InputError(f"{option}: unknown mode '{text}': expected one of {', '.join(kind)}")
    return kind(text)


def _settled(function: Function, modes: Modes) -> Environment:
    """A dynamic mode is whatever the caller has set, and here the options play the caller."""
    own, asked = modes.of(function).environment, modes.default().environment
    if len(own.denormal.cases()) == len(own.mode(FLOAT).cases()) == 1:
        return own
    general, single = _filled(own.denormal, asked.denormal), _filled(own.mode(FLOAT), asked.mode(FLOAT))
    named = modes.options.get("denormal_fp_math") or modes.options.get("denormal_fp_math_f32")
    if not named or len(general.cases()) > 1 or len(single.cases()) > 1:
        raise function.module.error(f"@{function.name} has a dynamic denormal mode; say which one it runs in, "
                                    "as in --denormal-fp-math=ieee", function.start)
    modes.notes[:] = [note for note in modes.notes if Denormal.DYNAMIC not in note]
    return Environment(general, single)


def _filled(own: DenormalMode, asked: DenormalMode) -> DenormalMode:
    return DenormalMode(asked.output if own.output is Denormal.DYNAMIC else own.output,
                        asked.input if own.input is Denormal.DYNAMIC else own.input)


def _expect_columns(table: Table, runner: Runner) -> None:
    missing = list(dict.fromkeys(value for name, (value, _) in runner.inputs.items() if not table.has(name, value)))
    if not missing or not (table.rows or table.header):
        return
    names = [f"'{value.name}'" + (f" (the {value.op} on line {value.line})" if isinstance(value, Instruction) else "")
             for value in missing[:8]]
    found = ", ".join(f"'{name}'" for name in table.header[:8])
    raise InputError(f"the header has no column for {', '.join(names)}; it names {found}", table.name,
                     table.header_line)
