"""Where in the user's source code an instruction came from."""

from typing import NamedTuple


class Location(NamedTuple):
    file: str  # As the compiler was given it.
    line: int
    column: int  # 0 where unknown.

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.column else f"{self.file}:{self.line}"


class Place(NamedTuple):
    """For inlined code, `location` is in the inlined function, and `inlined_at` has its callers, innermost first."""

    location: Location
    inlined_at: tuple[Location, ...] = ()
    directory: str = ""  # Where the compiler ran, which relative files are relative to.
    function: str = ""  # The source function that holds `location`, where known.
