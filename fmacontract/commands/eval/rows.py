"""Rows of inputs, from CSV as spreadsheets save it or from Python."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from fmacontract.ir.model import Value
from fmacontract.support import files
from fmacontract.support.errors import InputError
from semantics.formats import Format, Type
from semantics.literals import parse_number

_DELIMITERS = ",;\t|"
_PATTERN = re.compile(r"0[xX][0-9a-fA-F]+")
_INTEGER = re.compile(r"[-+]?\d{1,60}(?:\.0*)?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{INFINITY}": "inf"})

Columns = Mapping[str, tuple[Value, int]]  # The value and lane of each input, by the name of its term.


@dataclass
class Table:
    name: str
    rows: list[tuple[int, dict[str, str]]]  # Each row's line, and its cells by column.
    header: list[str]
    header_line: int | None = None
    decimal_comma: bool = False
    notes: list[str] = field(default_factory=list)

    def has(self, name: str, value: Value) -> bool:
        return name in self.header or value.name in self.header

    def bits(self, line: int, cells: Mapping[str, str], columns: Columns) -> dict[str, int]:
        """A vector has a column for each lane, or one column whose cells list the lanes."""
        found = {}
        for name, (value, lane) in columns.items():
            column = name if name in cells else value.name
            try:
                text = cells.get(column, "")
                if column != name:
                    text = _lane_of(text, lane, value.type.lanes)
                found[name] = self._number(value.type.element, text)
            except ValueError as error:
                raise InputError(f"column '{column}': {error}", self.name, line) from None
        return found

    def _number(self, type_: Type, text: str) -> int:
        text = text.translate(_TYPOGRAPHY)
        if not text:
            raise ValueError("the cell is empty")
        if _PATTERN.fullmatch(text):
            if int(text, 16) >> type_.width:
                raise ValueError(f"{text} has more than the {type_.width} bits of {type_}")
            return int(text, 16)
        grouped = _GROUPED.fullmatch(text)
        if grouped and (grouped[1] == ",") != self.decimal_comma:
            raise ValueError(f"'{grouped[1]}' in {text} may group thousands or mark the decimals; "
                             "write numbers with a decimal point and no grouping")
        if _DECIMAL_COMMA.fullmatch(text):
            text = text.replace(",", ".")
        return parse_number(type_, text) if isinstance(type_, Format) else _integer(type_, text)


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
    table = Table(document.name, [], header, header_line)
    if repeated := [name for name in header if name in wanted and header.count(name) > 1]:
        raise InputError(f"two columns are named '{repeated[0]}'", document.name, header_line)
    if not wanted.isdisjoint(header):
        _expect_full_rows(table, records[index + 1:])
    table.rows = [(line, dict(zip(header, cells, strict=False))) for line, cells in records[index + 1:]]
    table.decimal_comma = any(_DECIMAL_COMMA.fullmatch(cell) and not _GROUPED.fullmatch(cell)
                              for _, cells in table.rows for name, cell in cells.items() if name in wanted)
    if ignored := [name for name in header if name and name not in wanted]:
        table.notes.append(f"{document.name}: ignored columns that name no input: {', '.join(ignored)}")
    if index and not records[0][1][0].startswith("sep="):
        table.notes.append(f"{document.name}: skipped the text above the header on line {header_line}")
    if not table.rows:
        table.notes.append(f"{document.name} has no rows below its header")
    return table


def _records(text: str, delimiter: str, name: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        records = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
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
        if any(cells[width:]):
            raise InputError(f"this row has more cells than the header's {width}; a number with a comma needs quotes",
                             table.name, line)


def table_of(rows: Iterable[Mapping[str, Any]]) -> Table:
    """Cells are numbers, strings as in a CSV file, or sequences of those for a vector."""
    numbered = [(number, {_column(name): _cell(cell) for name, cell in row.items()})
                for number, row in enumerate(rows, 1)]
    return Table("<rows>", numbered, list(dict.fromkeys(name for _, cells in numbered for name in cells)))


def _cell(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, Iterable):
        return " ".join(map(_cell, cell))
    # Hexadecimal keeps every bit of a Python float, where its shortest decimal would be rounded again.
    return str(int(cell)) if hasattr(cell, "__index__") else float(cell).hex()
