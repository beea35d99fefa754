"""Runs SMT-LIB queries: Z3 in this process where it stops on time, and either solver in a child that can be killed."""

import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

_WORKER = Path(__file__).with_name("solver_worker.py")
_MAX_REMEMBERED = 4096

_local = threading.local()

T = TypeVar("T")


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Budget:
    deadline: float  # On time.monotonic().
    emit_smt2: Path | None = None

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    def check(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime("timed out")

    def timed(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.check()
            yield item

    def share(self, seconds: float) -> "Budget":
        return Budget(min(self.deadline, time.monotonic() + seconds), self.emit_smt2)


def ask_z3(query: str, budget: Budget, kind: str) -> str:
    """`unsat`, `sat` or `unknown`. Formats are mostly symbolic, so the same text comes up often and is remembered."""
    answers: dict[str, str] = _local.__dict__.setdefault("answers", {})
    answer = answers.get(query, "unknown")
    if answer == "unknown" and budget.left > 0:
        answer = run_z3(query, budget.left)
        if len(answers) >= _MAX_REMEMBERED:
            answers.clear()
        answers[query] = answer
    _emit(f"(set-logic ALL)\n{query}", answer, budget, kind)
    return answer


def run_z3(query: str, seconds: float) -> str:
    """In a context of our own, and with no global parameter: the caller may use Z3 too."""
    import z3

    context = _local.__dict__.get("context") or _local.__dict__.setdefault("context", z3.Context())
    solver: Any = z3.SolverFor("QF_FP", ctx=context) if "FloatingPoint" in query else z3.SimpleSolver(ctx=context)
    # Without `ctrl_c`, Z3 would swallow Ctrl-C and answer `unknown`.
    solver.set("timeout", min(max(int(seconds * 1000), 1), 1 << 30), "ctrl_c", False)
    try:
        solver.from_string(query)
        return str(solver.check())
    except z3.Z3Exception as error:
        del _local.context
        if "canceled" not in str(error) and "memory" not in str(error):
            raise
        return "unknown"


def ask_in_child(solver: str, query: str, symbols: list[str], budget: Budget) -> tuple[str, dict[str, int]]:
    """The answer and, if `sat`, the symbols' bits. A crash or a hang is an answer that says so."""
    query = f"(set-option :produce-models true)\n(set-logic QF_BVFP)\n{query}"
    request = f"{' '.join(symbols)}\n{query}\0".encode()
    with subprocess.Popen([sys.executable, "-P", _WORKER, solver], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as child:
        assert child.stdin and child.stdout
        alarm = threading.Timer(min(max(budget.left, 0), threading.TIMEOUT_MAX), child.kill)
        alarm.start()
        try:
            # Standard input stays open: the child leaves when it closes, so it cannot outlive this process.
            with suppress(BrokenPipeError):
                child.stdin.write(request)
                child.stdin.flush()
            output = child.stdout.read().decode()
        finally:
            alarm.cancel()
            child.kill()
            with suppress(BrokenPipeError):
                child.stdin.close()
    words = output.split()
    answer = words[0] if words[-1:] == ["done"] else "timed out" if budget.left <= 0 else "crashed"
    _emit(query, answer, budget, solver)
    values = re.findall(r"\((x\d+) (#b[01]+|#x[0-9a-f]+|true|false)\)", output)
    return answer, {name: int(text == "true") if text[0] != "#" else int(f"0{text[1:]}", 0) for name, text in values}


def _emit(query: str, answer: str, budget: Budget, kind: str) -> None:
    if budget.emit_smt2:
        import hashlib

        budget.emit_smt2.mkdir(parents=True, exist_ok=True)
        name = f"{kind}-{hashlib.sha256(query.encode()).hexdigest()[:16]}.smt2"
        status = answer if answer in ("sat", "unsat") else "unknown"
        (budget.emit_smt2 / name).write_text(f"(set-info :status {status})\n{query}")
