"""Tries every input, where they total 32 bits or fewer: compiled, vectorised and on all cores."""

import ctypes
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import accumulate, islice
from typing import Any

from proofs.cases import Case
from proofs.smt.solvers import Budget, OutOfTime
from proofs.sweep.kernel import LANES, Lanes, SweepKernel
from semantics.environment import Environment, Tininess
from semantics.evaluation import Odometer
from semantics.formats import BOOL
from semantics.fused import NoInstruction
from semantics.interpreter import Interpreter, State
from semantics.terms import Term

MAX_BITS = 32
MAX_RUNS = 32  # Ways through one side's choices.
MAX_TERMS = 200
_CHUNK = 1 << 22
_CHUNKS_TIMED = max(16, 2 * (os.cpu_count() or 1))
_LINES_COMPILED_A_SECOND = 2000
_BLOCK = 1 << 10  # Inputs between two looks at whether any has failed.

_FUNCTION = """
define i64 @sweep(i64 %start, i64 %stop) {{
entry:
  br label %block
block:
  %base = phi i64 [ %start, %entry ], [ %next_base, %passed ]
  %low = trunc i64 %base to i32
  %one = insertelement {words} poison, i32 %low, i32 0
  %all = shufflevector {words} %one, {words} poison, {words} zeroinitializer
  %first = add {words} %all, <{steps}>
  br label %loop
loop:
  %done = phi i32 [ 0, %block ], [ %next_done, %loop ]
  %counter = phi {words} [ %first, %block ], [ %next_counter, %loop ]
  %good = phi {truths} [ splat (i1 true), %block ], [ %still_good, %loop ]
{code}
  %still_good = and {truths} %good, {holds}
  %next_counter = add {words} %counter, splat (i32 {lanes})
  %next_done = add i32 %done, {lanes}
  %more = icmp ult i32 %next_done, {block}
  br i1 %more, label %loop, label %tally
tally:
  %mask = bitcast {truths} %still_good to i{lanes}
  %clean = icmp eq i{lanes} %mask, -1
  br i1 %clean, label %passed, label %failed
failed:
  ret i64 %base
passed:
  %next_base = add i64 %base, {block}
  %going = icmp ult i64 %next_base, %stop
  br i1 %going, label %block, label %finished
finished:
  ret i64 -1
}}
"""


def can_sweep(case: Case) -> bool:
    case = case.explicit
    return (sum(type_.width for type_ in case.inputs.values()) <= MAX_BITS and len(case.terms) <= MAX_TERMS
            and all(term.type.width <= 64 for term in case.terms) and find_spec("llvmlite") is not None)


def failing_block(case: Case, tininess: Tininess, budget: Budget) -> list[dict[str, int]] | None:
    """Inputs among which one fails, or None if none does. Raises NoInstruction or OutOfTime."""
    case = case.explicit
    *positions, total = accumulate((type_.width for type_ in case.inputs.values()), initial=0)
    places = dict(zip(case.inputs, positions, strict=True))
    program = _program(case, places, tininess, budget)
    if program.count("\n") > budget.left * _LINES_COMPILED_A_SECOND:
        raise OutOfTime("too long to compile in time")
    starts = range(0, 1 << total, _CHUNK)
    with compiled(program) as function, ThreadPoolExecutor(os.cpu_count()) as pool:
        stopped, began = False, time.monotonic()

        def chunk(start: int) -> int | None:
            return None if stopped or budget.left <= 0 else function(start, min(start + _CHUNK, 1 << total))

        try:
            for done, base in enumerate(pool.map(chunk, starts), 1):
                seconds_needed = (time.monotonic() - began) / done * (len(starts) - done)
                # What the sweep cannot finish in, bit-blasting may.
                if base is None or (base < 0 and done >= _CHUNKS_TIMED and seconds_needed > 2 * budget.left):
                    raise OutOfTime("timed out")
                if base >= 0:
                    return [{name: counter >> places[name] & (1 << type_.width) - 1
                             for name, type_ in case.inputs.items()}
                            for counter in range(base, min(base + _BLOCK, 1 << total))]
        finally:
            stopped = True
    return None


def _program(case: Case, places: dict[str, int], tininess: Tininess, budget: Budget) -> str:
    k = SweepKernel(Lanes("%counter", "i32"), places, tininess)

    def join(op: str, parts: Sequence[Any]) -> Any:
        result = k.constant(BOOL, int(op == "and"))
        for part in parts:
            result = k.integer(op, BOOL, BOOL, result, part)
        return result

    def negation(truth: Any) -> Any:
        return k.integer("xor", BOOL, BOOL, truth, k.constant(BOOL, 1))

    def refines(ours: State, theirs: State) -> Any:
        same = join("and", [k.same(ours.value, theirs.value), *([negation(theirs.poison)] if theirs.poison else [])])
        return join("or", [same, ours.poison]) if ours.poison else same

    our_runs = _runs(k, case, case.source, case.source_order, case.environment)
    their_runs = _runs(k, case, case.target, case.target_order, case.target_environment)
    # Leaving out runs of the source can only lose a proof; every run of the target is needed.
    ours = list(filter(None, islice(budget.timed(our_runs), MAX_RUNS)))
    theirs = list(islice(budget.timed(their_runs), MAX_RUNS + 1))
    if not ours:
        raise NoInstruction("the source has an operation that it cannot compute")
    if len(theirs) > MAX_RUNS or not all(theirs):
        raise NoInstruction("the target has too many choices, or reads an unrounded sum")
    holds = join("and", [join("or", [join("and", list(map(refines, run, other))) for run in dict.fromkeys(ours)])
                         for other in dict.fromkeys(theirs)])
    assumed = Interpreter(k, case.environment).run(case.assumptions)
    holds = join("or", [holds, *(negation(state.value) for state in assumed)])
    return "\n".join(sorted(k.declarations)) + _FUNCTION.format(
        words=f"<{LANES} x i32>", truths=f"<{LANES} x i1>", lanes=LANES, block=_BLOCK, holds=holds.text,
        steps=", ".join(f"i32 {lane}" for lane in range(LANES)),
        code="\n".join(f"  {name} = {instruction}" for instruction, name in k.code.items()))


def _runs(k: SweepKernel, case: Case, roots: Sequence[Term], order: Sequence[Term],
          environment: Environment) -> Iterator[tuple[State, ...]]:
    """The outputs for each way through the choices; empty where the processor cannot follow it."""
    choices = Odometer(k)
    for _ in choices.turns():
        outputs: tuple[State, ...] = ()
        with suppress(NoInstruction):
            states = Interpreter(k, environment, choices if case.licensed else None).states(order)
            outputs = tuple(states[root]._replace(exact=None) for root in roots)
        yield outputs


@contextmanager
def compiled(program: str) -> Iterator[Any]:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=3)
    # No IR passes run: the sweep must not lean on the optimiser whose rewrites it is asked about.
    with llvm.create_mcjit_compiler(llvm.parse_assembly(program, llvm.create_context()), machine) as engine:
        engine.finalize_object()
        yield ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)(engine.get_function_address("sweep"))
