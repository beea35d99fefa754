"""`opt` on several files, and where its IR and its report are written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fmacontract.commands.opt.command import Optimized, optimize
from fmacontract.commands.opt.rewrites import Rewrite
from fmacontract.frontends.llvm.reader import IR_SUFFIXES
from fmacontract.report.results import Report
from fmacontract.support import files
from fmacontract.support.destinations import are_several, destinations
from fmacontract.support.overwriting import REPORT, expect_replaceable


@dataclass(frozen=True)
class OptimizedFiles:
    """`places` has where each module's IR belongs."""

    modules: list[Optimized]
    places: list[Path | str]

    @property
    def report(self) -> Report[Rewrite]:
        return Report((rewrite for module in self.modules for rewrite in module), self.notes)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for module in self.modules for note in module.notes))

    def write_ir(self) -> None:
        for module, place in zip(self.modules, self.places, strict=True):
            if isinstance(place, Path):
                place.parent.mkdir(parents=True, exist_ok=True)
            files.write(place, module.text)


def optimize_all(sources: Sequence[str], output: str, report: str | None, **options: Any) -> OptimizedFiles:
    """`output` is a folder if the sources are several. Nothing is written yet."""
    places: Mapping[Any, Path | str] = {sources[0]: output}
    if are_several(sources):
        places = destinations(sources, output, *IR_SUFFIXES)
    expect_replaceable(report, REPORT, [*places, *places.values()])
    return OptimizedFiles([optimize(source, **options) for source in places], list(places.values()))
