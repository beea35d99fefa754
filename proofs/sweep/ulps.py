"""Tries every value of one input against a real function: compiled, vectorised and on all cores.

The function is evaluated in double, with an estimate of its own error: its doubt. So each input gets a figure that its
error does not exceed, and the caller settles the highest of those exactly.
"""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from proofs.sweep.exhaustive import compiled
from proofs.sweep.kernel import LANES, Lanes, SweepKernel
from semantics.arrays import evaluate_arrays, from_bits, to_bits
from semantics.environment import Environment, Rounding
from semantics.error_free import Floats
from semantics.expansion import expand
from semantics.formats import BOOL, DOUBLE, Format, Integer, Type
from semantics.fused import NoInstruction, rounded_only
from semantics.interpreter import Interpreter
from semantics.kernel import KnownFunction
from semantics.literals import parse_number
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Term, apply, comparison, constant, ordered, variable

KEPT = 128  # Inputs with the highest figures.
_BLOCK = 1 << 15
_CHUNK = 1 << 21
_ROUNDOFF, _LIBRARY_ROUNDOFF = 2.0**-52, 2.0**-50
_IN_EVERY_C_LIBRARY = frozenset(name for name, row in OPERATIONS.items() if row.library and row.c) - {"exp10", "rsqrt"}

_FUNCTION = """
define i64 @sweep(i64 %start, i64 %address) {{
entry:
  %out = inttoptr i64 %address to ptr
  %low = trunc i64 %start to i32
  %one = insertelement {words} poison, i32 %low, i32 0
  %all = shufflevector {words} %one, {words} poison, {words} zeroinitializer
  %first = add {words} %all, <{steps}>
  br label %loop
loop:
  %done = phi i64 [ 0, %entry ], [ %next_done, %loop ]
  %counter = phi {words} [ %first, %entry ], [ %next_counter, %loop ]
  %column = getelementptr double, ptr %out, i64 %done
{code}
  %next_counter = add {words} %counter, splat (i32 {lanes})
  %next_done = add i64 %done, {lanes}
  %more = icmp ult i64 %next_done, {block}
  br i1 %more, label %loop, label %finished
finished:
  ret i64 0
}}
"""


@dataclass
class Tally:
    """Of one form. No input that is not among `bits` errs by more than the least of `ulps`."""

    bits: Any
    ulps: Floats
    absolute: float = 0.0

    def add(self, bits: Any, ulps: Floats) -> None:
        bits, ulps = np.concatenate([self.bits, bits]), np.concatenate([self.ulps, ulps])
        kept = np.argpartition(-ulps, KEPT)[:KEPT] if len(ulps) > KEPT else slice(None)
        self.bits, self.ulps = bits[kept], ulps[kept]


def sweep_ulps(forms: Sequence[Term], reference: Term, x: Term, ends: tuple[float, float], environment: Environment,
               deadline: float, show: Callable[[float], None]) -> list[Tally] | None:
    """None if time ran out. `x` is the only input, and `show` gets the share that is done."""
    truth = _with_doubt(reference)
    figures = _figures(len(forms), forms[0].format)
    chunks = [range(start, min(start + _CHUNK, patterns.stop))
              for patterns in _patterns(x.format, *ends) for start in patterns[::_CHUNK]]
    totals = [Tally(np.zeros(0, np.int64), np.zeros(0)) for _ in forms]
    with ExitStack() as stack:
        try:
            function = stack.enter_context(compiled(_program(forms, truth, figures, x, environment)))
        except NoInstruction:
            function = None

        def fill(block: range, out: Floats) -> None:
            if function:
                function(block.start, out.ctypes.data)
                return
            inputs = {x.detail: from_bits(x.format, np.arange(block.start, block.stop, dtype=np.uint64))}
            values = [*evaluate_arrays(truth, inputs, Environment()), *evaluate_arrays(forms, inputs, environment)]
            named = {str(number): value for number, value in enumerate(values)}
            out[:, :len(block)] = evaluate_arrays(figures, named, Environment())

        def sweep_chunk(chunk: range) -> list[Tally] | None:
            return _tallies(chunk, fill, [total.ulps for total in totals], deadline)

        pool = ThreadPoolExecutor(os.cpu_count())
        stack.callback(pool.shutdown, cancel_futures=True)
        for done, tallies in enumerate(pool.map(sweep_chunk, chunks), 1):
            if tallies is None:
                return None
            for total, tally in zip(totals, tallies, strict=True):
                total.add(tally.bits, tally.ulps)
                total.absolute = max(total.absolute, tally.absolute)
            show(done / len(chunks))
    return totals


def _tallies(chunk: range, fill: Callable[[range, Floats], None], so_far: list[Floats],
             deadline: float) -> list[Tally] | None:
    tallies = [Tally(np.zeros(0, np.int64), np.zeros(0)) for _ in so_far]
    out = np.empty((2 * len(so_far), _BLOCK))
    for start in chunk[::_BLOCK]:
        if time.monotonic() > deadline:
            return None
        block = range(start, min(start + _BLOCK, chunk.stop))
        fill(block, out)
        rows = out[:, :len(block)]
        for tally, earlier, ulps, absolute in zip(tallies, so_far, rows[::2], rows[1::2], strict=True):
            least = max((kept.min() for kept in (earlier, tally.ulps) if len(kept) == KEPT), default=-1.0)
            tally.absolute = max(tally.absolute, float(absolute.max()))
            if (higher := np.flatnonzero(ulps > least)).size:
                tally.add(higher + start, ulps[higher])
    return tallies


def _patterns(fmt: Format, low: float, high: float) -> Iterator[range]:
    first, last = map(int, to_bits(fmt, np.array([low, high])))
    if first >= fmt.sign_bit:
        yield range(max(last, fmt.sign_bit), first + 1)
    if last < fmt.sign_bit:
        yield range(first if first < fmt.sign_bit else 0, last + 1)


def _double(value: float) -> Term:
    return constant(DOUBLE, parse_number(DOUBLE, repr(value)))


def _with_doubt(reference: Term) -> tuple[Term, Term]:
    """Each operation adds its rounding, and as much as its result moves when an operand moves by its doubt."""
    zero, infinity = _double(0.0), _double(math.inf)
    doubts: dict[Term, Term] = {}
    for term in ordered([reference]):
        parts = []
        if term.op == "select" and (term.args[1] in doubts or term.args[2] in doubts):
            parts.append(apply("select", term.args[0], *(doubts.get(arm, zero) for arm in term.args[1:])))
        for position, arg in enumerate(term.args):
            if arg in doubts and arg.type == BOOL:
                parts.append(doubts[arg])
            elif arg in doubts and term.op != "select":
                parts += [_movement(term, position, apply(op, arg, doubts[arg]), infinity) for op in ("fadd", "fsub")]
        if term.args and OPERATIONS[term.op].kind is Kind.ARITHMETIC and term.op != "fpext":
            roundoff = _LIBRARY_ROUNDOFF if OPERATIONS[term.op].library else _ROUNDOFF
            parts.append(apply("fmul", apply("fabs", term), _double(roundoff)))
        for part in parts:
            doubts[term] = apply("fadd", doubts[term], part) if term in doubts else part
    return reference, doubts.get(reference, zero)


def _movement(term: Term, position: int, operand: Term, infinity: Term) -> Term:
    moved = term.rebuilt([*term.args[:position], operand, *term.args[position + 1:]])
    if term.type == BOOL:
        return apply("select", apply("xor", moved, term), infinity, _double(0.0))
    return apply("fabs", apply("fsub", moved, term))


def _figures(count: int, fmt: Format) -> list[Term]:
    """For each form, the most that its error can be in ulps and absolutely. Inputs are truth, doubt and the forms."""
    truth, doubt, *results = (variable(str(number), DOUBLE) for number in range(count + 2))
    word, infinity, zero = Integer(64), _double(math.inf), _double(0.0)
    least, normal = apply("fsub", apply("fabs", truth), doubt), _double(2.0**fmt.min_exponent)
    least = apply("select", comparison("fcmp", "ogt", least, normal), least, normal)
    binade = apply("bitcast", apply("and", apply("bitcast", least, to=word), constant(word, DOUBLE.infinity_bits)),
                   to=DOUBLE)
    per_ulp = apply("fdiv", _double(2.0 ** (fmt.precision - 1)), binade)
    beyond = _double((2 - 2.0**-fmt.precision) * 2.0**fmt.max_exponent)
    overflowed = apply("select", comparison("fcmp", "oge", apply("fsub", apply("fabs", truth), doubt), beyond),
                       apply("copysign", infinity, truth), truth)
    figures = []
    for result in results:
        distance = apply("fadd", apply("fabs", apply("fsub", result, truth)), doubt)
        distance = apply("select", comparison("fcmp", "uno", distance, distance), infinity, distance)
        # An infinity or a NaN is no error where it is the right answer.
        both_nan = apply("and", *(comparison("fcmp", "uno", value, value) for value in (result, truth)))
        is_infinite = comparison("fcmp", "oeq", apply("fabs", result), infinity)
        is_right = apply("or", both_nan, apply("and", is_infinite, comparison("fcmp", "oeq", result, overflowed)))
        ulps = apply("select", comparison("fcmp", "oeq", distance, infinity), infinity,
                     apply("fmul", distance, per_ulp))
        figures += [apply("select", is_right, zero, ulps), distance]
    return figures


def _program(forms: Sequence[Term], truth: Sequence[Term], figures: Sequence[Term], x: Term,
             environment: Environment) -> str:
    if environment.rounding is not Rounding.NEAREST_EVEN or find_spec("llvmlite") is None:
        raise NoInstruction("compiled code needs llvmlite, and rounds to nearest")
    k = _LibraryKernel(Lanes("%counter", "i32"), {x.detail: 0}, environment.tininess)
    states = [*Interpreter(k, Environment()).run(expand(truth, reciprocals=False)),
              *Interpreter(k, environment).run(expand(forms, reciprocals=False))]
    k.results = {str(number): k.convert(state.value, DOUBLE, None) for number, state in enumerate(states)}
    rows = [state.value for state in Interpreter(k, Environment()).run(figures)]
    lines = [f"  {name} = {instruction}" for instruction, name in k.code.items()]
    for number, row in enumerate(rows):
        lines += [f"  %row{number} = getelementptr double, ptr %column, i64 {number * _BLOCK}",
                  f"  store {row.typed}, ptr %row{number}, align 8"]
    return "\n".join(sorted(k.declarations)) + _FUNCTION.format(
        words=f"<{LANES} x i32>", lanes=LANES, block=_BLOCK, steps=", ".join(f"i32 {lane}" for lane in range(LANES)),
        code="\n".join(lines))


class _LibraryKernel(SweepKernel):
    """Calls the host's C library in double, a lane at a time."""

    results: dict[str, Lanes] | None = None  # Once set, these are the inputs.

    def input(self, name: str, type_: Type) -> Lanes:
        return self.results[name] if self.results else super().input(name, type_)

    def function(self, function: KnownFunction, term: Term, *args: Lanes) -> Lanes:
        if term.op not in _IN_EVERY_C_LIBRARY:
            raise NoInstruction(f"no {term.op} in the C library")
        rounded_only(*args)
        callee = f"double @{OPERATIONS[term.op].c[0]}"
        self.declarations.add(f"declare {callee}({', '.join('double' for _ in args)}) nounwind")
        result = Lanes("poison", "double")
        for lane in range(LANES):
            operands = [self._emit(f"extractelement {self._held_in(x, 'double').typed}, i32 {lane}", "") for x in args]
            value = self._emit(f"call {callee}({', '.join(f'double {x.text}' for x in operands)})", "")
            result = self._emit(f"insertelement {result.typed}, double {value.text}, i32 {lane}", "double")
        return result
