"""The results of `error` as the Python API gives them: able to draw themselves, and to show as a table."""

from typing import TYPE_CHECKING

from fmacontract.commands.error.rendering import display_rows
from fmacontract.commands.error.results import Accuracy
from fmacontract.report.html import table
from fmacontract.report.results import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DisplayedAccuracy(Accuracy):
    def plot(self, kind: str | None = None, against: str | None = None) -> "Figure":
        """`ulps`, `input` (the error against the input `against`) or `signs`; by default, all that apply."""
        from fmacontract.commands.error.plots import figure

        return figure([self], kind, against)

    def _repr_html_(self) -> str:
        return table(display_rows(self))


class Accuracies(Report[DisplayedAccuracy]):
    def _repr_html_(self) -> str:
        return table([row for result in self for row in display_rows(result)], self.notes)
