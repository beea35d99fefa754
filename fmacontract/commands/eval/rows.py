"""Rows of inputs, from CSV as spreadsheets save it or from Python."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from fmacontract.commands.eval.numbers import plain_column
from fmacontract.ir.model import Value
from fmacontract.support import files
from fmacontract.support.errors import InputError
from semantics.formats import Format, Type, from_stored
from semantics.literals import parse_number

_DELIMITERS = ",;\t|"
_PATTERN = re.compile(r"0[xX][0-9a-fA-F]+")
_INTEGER = re.compile(r"[-+]?\d{1,60}(?:\.0*)?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{INFINITY}": "inf"})


@dataclass
class Table:
    name: str
    lines: list[int]  # Of each row.
    columns: dict[str, Sequence[str]]
    header: list[str]
    header_line: int | None = None
    decimal_comma: bool = False
    notes: list[str] = field(default_factory=list)

    def has(self, value: Value) -> bool:
        return value.name in self.header or all(name in self.header for name in lane_names(value))

    def bits(self, value: Value) -> list[list[int]]:
        """Lane by lane. A vector has a column for each lane, or one column whose cells list the lanes."""
        return [self._lane(value, lane, name) for lane, name in enumerate(lane_names(value))]

    def _lane(self, value: Value, lane: int, name: str) -> list[int]:
        own, whole = (self.columns.get(column) or [""] * len(self.lines) for column in (name, value.name))
        if not self.decimal_comma and (bits := plain_column(value.type.element, own)):
            return bits
        bits = []
        for line, text, lanes in zip(self.lines, own, whole, strict=True):
            is_listed = value.type.is_vector and not text and value.name in self.columns
            try:
                bits.append(
                    self._number(value.type.element, _lane_of(lanes, lane, value.type.lanes) if is_listed else text)
                )
            except ValueError as error:
                raise InputError(f"column '{value.name if is_listed else name}': {error}", self.name, line) from None
        return bits

    def _number(self, type_: Type, text: str) -> int:
        text = text.translate(_TYPOGRAPHY)
        if not text:
            raise ValueError("the cell is empty")
        if _PATTERN.fullmatch(text):
            if int(text, 16) >> type_.stored_width:
                raise ValueError(f"{text} has more than the {type_.stored_width} bits of {type_}")
            if (bits := from_stored(type_, int(text, 16))) is None:
                raise ValueError(f"{text} is not a valid encoding of {type_}")
            return bits
        grouped = _GROUPED.fullmatch(text)
        if grouped and (grouped[1] == ",") != self.decimal_comma:
            raise ValueError(f"'{grouped[1]}' in {text} may group thousands or mark the decimals; "
                             "write numbers with a decimal point and no grouping")
        if _DECIMAL_COMMA.fullmatch(text):
            text = text.replace(",", ".")
        return parse_number(type_, text) if isinstance(type_, Format) else _integer(type_, text)


def lane_names(value: Value) -> list[str]:
    return [f"{value.name}[{lane}]" for lane in range(value.type.lanes)] if value.type.is_vector else [value.name]


def _integer(type_: Type, text: str) -> int:
    if text.lower() in ("true", "false"):
        return int(text.lower() == "true")
    number = int(text.partition(".")[0]) if _INTEGER.fullmatch(text) else None
    if number is None or not -(1 << type_.width - 1) <= number < 1 << type_.width:
        raise ValueError(f"'{text}' is not a value of {type_}")
    return number & (1 << type_.width) - 1


def _lane_of(cell: str, lane: int, count: int) -> str:
    lanes = re.split(r",?\s+", cell.strip("<>[] "))
    if len(lanes) != count:
        raise ValueError(f"expected {count} lanes with spaces between them, found '{cell}'")
    return lanes[lane]


def read_table(source: files.Source, wanted: set[str]) -> Table:
    """The header is the row, under whichever delimiter, that has the most `wanted` names."""
    document = files.read(source)
    text = document.text()
    readings = [_records(text, delimiter, document.name) for delimiter in _DELIMITERS
                if delimiter == "," or delimiter in text]
    if not readings[0]:
        raise InputError("this file is empty; its first row should name the parameters", document.name)
    spellings = _spellings(wanted)
    candidates = [(records, index) for records in readings for index in range(min(len(records), 50))]
    records, index = max(candidates, key=lambda at: len(spellings.keys() & map(_column, at[0][at[1]][1])))
    header_line, header = records[index][0], [_column(cell) for cell in records[index][1]]
    header = [name if spellings.get(name) in header else spellings.get(name, name) for name in header]
    table = Table(document.name, [line for line, _ in records[index + 1:]], {}, header, header_line)
    if repeated := [name for name in header if name in wanted and header.count(name) > 1]:
        raise InputError(f"two columns are named '{repeated[0]}'", document.name, header_line)
    if not wanted.isdisjoint(header):
        _expect_full_rows(table, records[index + 1:])
    columns = zip_longest(*(cells for _, cells in records[index + 1:]), fillvalue="")
    table.columns = dict(zip(header, columns, strict=False))
    table.decimal_comma = any(_DECIMAL_COMMA.fullmatch(cell) and not _GROUPED.fullmatch(cell)
                              for name, cells in table.columns.items() if name in wanted and "," in "".join(cells)
                              for cell in cells)
    if ignored := [name for name in header if name and name not in wanted]:
        table.notes.append(f"{document.name}: ignored columns that name no input: {', '.join(ignored)}")
    if index and not records[0][1][0].startswith("sep="):
        table.notes.append(f"{document.name}: skipped the text above the header on line {header_line}")
    if not table.lines:
        table.notes.append(f"{document.name} has no rows below its header")
    return table


def _records(text: str, delimiter: str, name: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        records = [(reader.line_num, list(map(str.strip, cells))) for cells in reader]
    except csv.Error as error:
        raise InputError(f"cannot read this as CSV: {error}", name, reader.line_num) from None
    return [(line, cells) for line, cells in records if any(cells) and not cells[0].startswith("# ")]


def _spellings(names: set[str]) -> dict[str, str]:
    """Spreadsheets capitalise headers. A name's own spelling always wins."""
    return {changed: name for name in sorted(names) for changed in (name.upper(), name.capitalize())} | {
        name: name for name in names}


def _column(cell: str) -> str:
    return cell.removeprefix("%")


def _expect_full_rows(table: Table, records: list[tuple[int, list[str]]]) -> None:
    width = max(index for index, name in enumerate(table.header) if name) + 1
    for line, cells in records:
        if len(cells) > width and any(cells[width:]):
            raise InputError(f"this row has more cells than the header's {width}; a number with a comma needs quotes",
                             table.name, line)


def table_of(rows: Iterable[Mapping[str, Any]]) -> Table:
    """Cells are numbers, strings as in a CSV file, or sequences of those for a vector."""
    spelled = [{_column(name): _cell(cell) for name, cell in row.items()} for row in rows]
    header = list(dict.fromkeys(name for cells in spelled for name in cells))
    return Table("<rows>", list(range(1, len(spelled) + 1)),
                 {name: [cells.get(name, "") for cells in spelled] for name in header}, header)


def _cell(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, Iterable):
        return " ".join(map(_cell, cell))
    # Hexadecimal keeps every bit of a Python float, where its shortest decimal would be rounded again.
    return str(int(cell)) if hasattr(cell, "__index__") else float(cell).hex()
