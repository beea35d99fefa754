"""What a benchmark reports, and how it takes a time."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    goal: float
    at_most: bool = True
    detail: str = ""

    @property
    def met(self) -> bool:
        return self.value <= self.goal if self.at_most else self.value >= self.goal

    def row(self) -> str:
        goal = f"{'≤' if self.at_most else '≥'} {self.goal:g}{'' if self.met else ' (missed)'}"
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"| {self.what} | {value} | {goal} | {self.detail} |"


def best_time(action: Callable[[], object], repeats: int = 3) -> float:
    """The least wall-clock time of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return min(times)
