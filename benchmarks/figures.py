"""What a benchmark reports, and how it takes a time."""

import math
import time
from collections.abc import Callable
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


def best_times(*actions: Callable[[], object], repeats: int = 3) -> list[float]:
    """Each action's least wall-clock time, in seconds. They take turns, so that a busy spell slows them all."""
    best = [math.inf] * len(actions)
    for _ in range(repeats):
        for index, action in enumerate(actions):
            started = time.perf_counter()
            action()
            best[index] = min(best[index], time.perf_counter() - started)
    return best
