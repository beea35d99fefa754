"""What every command returns: a report, which is a sequence of typed results."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, TypeVar, overload

SCHEMA = 1


class Status(IntEnum):
    """Exit statuses."""

    OK = 0
    FAULT = 1
    BAD_INPUT = 2
    UNDECIDED = 3


class Result(ABC):
    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """The result's entry in `--format json`."""

    @property
    def status(self) -> Status:
        return Status.OK

    def to_row(self) -> dict[str, Any]:
        """The same fields, flat: `witness.inputs.a` for a nested one."""
        return _flat(self.to_json())

    def _repr_html_(self) -> str:
        from fmacontract.report.html import table

        return table([self.to_row()])


R = TypeVar("R", bound=Result, covariant=True)


class Report(Sequence[R]):
    """`notes` are the warnings and assumptions that the command line prints on standard error."""

    def __init__(self, results: Iterable[R], notes: Iterable[str] = ()) -> None:
        self.results = tuple(results)
        self.notes = tuple(dict.fromkeys(notes))

    @overload
    def __getitem__(self, index: int) -> R: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[R]: ...

    def __getitem__(self, index: int | slice) -> R | Sequence[R]:
        return self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self.results)!r})"

    @property
    def status(self) -> Status:
        seen = {result.status for result in self.results}
        return next((s for s in (Status.BAD_INPUT, Status.FAULT, Status.UNDECIDED) if s in seen), Status.OK)

    def to_json(self) -> dict[str, Any]:
        return {"schema": SCHEMA, "results": [result.to_json() for result in self.results], "notes": list(self.notes)}

    def to_rows(self) -> list[dict[str, Any]]:
        """One flat dictionary per result, for `pandas.DataFrame`."""
        return [result.to_row() for result in self.results]

    def _repr_html_(self) -> str:
        from fmacontract.report.html import table

        return table(self.to_rows(), self.notes)


def _flat(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            row |= _flat(value, f"{prefix}{name}.")
        else:
            row[prefix + name] = value
    return row
