"""What `amdgpu legalize` reports for each instruction that it looked at."""

from dataclasses import dataclass
from typing import Any

from fmacontract.machine.amdgpu.legalizing.outcome import Legalization
from fmacontract.machine.amdgpu.legalizing.trig import TrigError
from fmacontract.report.results import Result, Status


@dataclass(frozen=True)
class Lowered(Legalization, Result):
    error: TrigError | None = None

    @property
    def status(self) -> Status:
        return Status.UNDECIDED if self.unsupported else Status.OK

    def to_json(self) -> dict[str, Any]:
        return {"file": self.file, "function": self.function, "line": self.line, "operation": self.operation,
                "type": self.type, "steps": list(self.steps), "unsupported": self.unsupported or None,
                "error": self.error and self.error.to_json()}

    def describe(self) -> str:
        outcome = f"unsupported: {self.unsupported}" if self.unsupported else ", ".join(self.steps)
        error = f"\n  {self.error.describe()}" if self.error else ""
        return f"{self.file}:{self.line}: {self.function}: {self.operation} {self.type}: {outcome}{error}"
