"""The verdict on a compiler's code, and the report of a fault that a bug tracker wants."""

from dataclasses import dataclass
from typing import Any

from fmacontract.report.judgement import Example, Judgement


@dataclass(frozen=True)
class FaultReport:
    ir: str
    command: str
    instructions: tuple[str, ...]
    witness: Example
    caveats: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {"ir": self.ir, "command": self.command, "instructions": list(self.instructions),
                "witness": self.witness.to_json(), "caveats": list(self.caveats)}

    def lines(self) -> list[str]:
        example = self.witness
        return ["fault.ll:", *(f"  {line}" for line in self.ir.splitlines() if line),
                f"{self.command} gives:" if self.command else "the assembly:",
                *(f"  {line}" for line in self.instructions),
                f"input (denormals: {example.mode}):", *(f"  {name} = {v}" for name, v in example.inputs.items()),
                f"the IR gives   {example.source}",
                f"the code {'gives' if example.as_written else 'may give'} {example.target}",
                *(f"assumes: {caveat}" for caveat in self.caveats)]


@dataclass(frozen=True)
class CompilerJudgement(Judgement):
    caveats: tuple[str, ...] = ()  # What the verdict takes on trust about the hardware.
    report: FaultReport | None = None  # For a wrong verdict: the smallest case, ready to file.
    regions: int = 0  # How many were checked in the function's stead; 0 where it was checked in place.

    @property
    def is_partial(self) -> bool:
        return self.regions > 0

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"caveats": list(self.caveats), "report": self.report and self.report.to_json(),
                                    "regions": self.regions}

    def headline(self) -> str:
        return f"{super().headline()}, in regions only" if self.regions else super().headline()

    def details(self) -> list[str]:
        lines = super().details() + [f"assumes: {caveat}" for caveat in self.caveats]
        return [*lines, "", "To report:", *self.report.lines(), ""] if self.report else lines
