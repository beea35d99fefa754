"""The matrix as a table of at most WIDTH columns."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from fmacontract.commands.explain.matrix import Matrix, MatrixCell, MatrixRow
from fmacontract.report.text import coloured

WIDTH = 100
NO_SITES = "no multiply feeds an add here, and there is no fmuladd\n"
DECISION_COLOURS = {"fma": "green", "mad": "cyan", "mul+add": "reset", "simplified": "magenta"}

_LEAST_SITE_WIDTH = 26
_BAR = " │ "
_WORDS = {"mul+add": "·", "simplified": "simpl"}
_MEANINGS = {"fma": "one rounding", "mad": "two roundings, flushes denormals", "·": "multiply, then add",
             "simpl": "simplified"}
Headings = tuple[str, ...]


def matrix_text(matrix: Matrix) -> str:
    if not matrix:
        return NO_SITES
    tables = ["\n".join(_table(matrix, columns)) for columns in _pages(matrix.columns)]
    return "\n\n".join([*tables, "\n".join(_legend(matrix))]) + "\n"


def _cell_width(column: Headings) -> int:
    return max(len(column[-1]), 6)


def _groups(columns: Sequence[Headings], depth: int) -> list[list[Headings]]:
    return [list(group) for _, group in groupby(columns, key=lambda column: column[:depth])]


def _panels(columns: Sequence[Headings]) -> list[list[Headings]]:
    """The runs of columns between two bars."""
    return _groups(columns, max(len(columns[0]) - 1, 1))


def _width(columns: Sequence[Headings]) -> int:
    bars = len(_panels(columns)) - 1
    return sum(map(_cell_width, columns)) + bars * len(_BAR) + len(columns) - 1 - bars


def _pages(columns: Sequence[Headings]) -> list[list[Headings]]:
    """A long list of CPUs goes on in further tables."""
    pages: list[list[Headings]] = [[]]
    for column in columns:
        if pages[-1] and _LEAST_SITE_WIDTH + len(_BAR) + _width([*pages[-1], column]) > WIDTH:
            pages.append([])
        pages[-1].append(column)
    return pages


def _table(matrix: Matrix, columns: list[Headings]) -> Iterator[str]:
    digits = max(len("line"), *(len(_place(row)) for row in matrix))
    room = WIDTH - len(_BAR) - _width(columns)
    labels = {id(row): f"{_place(row):>{digits}}  {_formula(row, room - digits - 2)}" for row in matrix}
    width = min(max(map(len, [*labels.values(), *(f"@{row.function}" for row in matrix)])), room)
    panels, levels = _panels(columns), len(columns[0])

    def line(label: str, parts: Sequence[str]) -> str:
        return _BAR.join([f"{_shortened(label, width):<{width}}", *parts]).rstrip()

    for depth in range(1, levels):
        yield line("", [_title(group[0][depth - 1]).center(_width(group)) for group in _groups(columns, depth)])
    yield line(f"{'line':>{digits}}  site", [" ".join(column[-1].center(_cell_width(column)) for column in panel)
                                             for panel in panels])
    yield "─┼─".join("─" * size for size in (width, *map(_width, panels)))
    several_files = len({row.file for row in matrix}) > 1
    for (file, function), rows in groupby(matrix, key=lambda row: (row.file, row.function)):
        yield line(f"@{function} in {file}" if several_files else f"@{function}", [" " * _width(p) for p in panels])
        for row in rows:
            yield line(labels[id(row)], [" ".join(_cell(row.cells["/".join(column)], _cell_width(column))
                                                  for column in panel) for panel in panels])


def _place(row: MatrixRow) -> str:
    """The line that the user wrote: in the source where debug info tells it."""
    return str(row.location.line if row.location else row.line)


def _formula(row: MatrixRow, room: int) -> str:
    """Without the % signs, except where a value's name would read as a number; without the name where room is short."""
    name, site = (re.sub(r"%(?=[A-Za-z_])", "", text) for text in (f"%{row.value} = ", row.site))
    return name + site if len(name + site) <= room else site


def _title(heading: str) -> str:
    return {"flush": "flush denormals", "ieee": "keep denormals (ieee)"}.get(heading, heading)


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[:width - 1] + "…"


def _word(cell: MatrixCell) -> str:
    return _WORDS.get(cell.decision, cell.decision)


def _cell(cell: MatrixCell, width: int) -> str:
    text = _word(cell).center(3) + ("*" if cell.verdict == "allowed" else " ")
    return coloured(text.center(width), DECISION_COLOURS[cell.decision])


def _legend(matrix: Matrix) -> Iterator[str]:
    used = {_word(cell) for row in matrix for cell in row.cells.values()}
    lines = ["   ".join(f"{word} {meaning}" for word, meaning in _MEANINGS.items() if word in used),
             "* proved allowed, and can change the result; without it, proved to give the same bits"]
    if matrix.targets:
        lines += ["strict: only the code's own flags count   contract: --fp-contract=fast",
                  f"fast and slow fma: {'; '.join(matrix.targets)}"]
    if files := sorted({row.location.file for row in matrix if row.location}):
        lines.append(f"lines are those of {', '.join(files)}, where debug info gives one")
    for line in lines:
        yield from textwrap.wrap(line, WIDTH)
