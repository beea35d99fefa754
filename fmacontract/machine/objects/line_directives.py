"""Source places from the `.file` and `.loc` directives of assembly text."""

import posixpath
import re
from bisect import bisect_right
from functools import cached_property

from fmacontract.ir.places import Location, Place
from fmacontract.machine.listings import Line
from fmacontract.machine.objects.data_directives import string_operands
from fmacontract.machine.objects.statements import source_lines

_FILE = re.compile(r"\s*\.file\s+(\d{1,9})\s+(.*)")
_LOC = re.compile(r"\s*\.loc\s+(\d{1,9})\s+(\d{1,9})(?:\s+(\d{1,9}))?(.*)")
_CALLER = re.compile(r"@\[ (.+?):(\d{1,9})(?::(\d{1,9}))? (?=@\[|\])")  # In a comment of LLVM's; GCC writes none.


class LineDirectives:
    def __init__(self, text: str) -> None:
        self._text = text

    @property
    def is_empty(self) -> bool:
        return not self._table[0]

    def place(self, line: Line) -> Place | None:
        numbers, places = self._table
        index = bisect_right(numbers, line.number) - 1
        return places[index] if index >= 0 else None

    @cached_property
    def _table(self) -> tuple[list[int], list[Place | None]]:
        files: dict[int, str] = {}
        numbers: list[int] = []
        places: list[Place | None] = []
        directory = ""
        for number, text in enumerate(source_lines(self._text), 1):
            if (file := _FILE.match(text)) and (path := string_operands(file[2])[:2]):
                if len(path) == 2 and not files:  # The first folder named is the one where the compiler ran.
                    directory = path[0]
                files[int(file[1])] = path[-1] if path[0] == directory else posixpath.join(*path)
            elif (loc := _LOC.match(text)) and int(loc[1]) in files:
                written = [(files[int(loc[1])], loc[2], loc[3]), *_CALLER.findall(loc[4])]
                known = [Location(name, int(row), int(column or 0)) for name, row, column in written if int(row)]
                numbers.append(number)
                places.append(Place(known[0], tuple(known[1:]), directory) if known else None)
        return numbers, places
