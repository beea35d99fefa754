"""What a benchmark reports."""

from dataclasses import dataclass
from importlib import import_module


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    goal: float | None  # None for a figure that only shows where a goal stops holding.
    at_most: bool = True
    detail: str = ""

    @property
    def met(self) -> bool:
        if self.goal is None:
            return True
        return self.value <= self.goal if self.at_most else self.value >= self.goal

    def row(self) -> str:
        sign, missed = "≤" if self.at_most else "≥", "" if self.met else " (missed)"
        goal = "none" if self.goal is None else f"{sign} {self.goal:g}{missed}"
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"| {self.what} | {value} | {goal} | {self.detail} |"


def figures_of(topic: str) -> list[Figure]:
    return list(import_module(f"benchmarks.{topic}").measure())
