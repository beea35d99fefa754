"""Inputs on which floating-point rewrites tend to fail: edges of the format, and values solved for from the graph."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from semantics.array_rounding import from_bits, round_array, to_bits
from semantics.arrays import ArrayKernel
from semantics.environment import Environment
from semantics.error_free import Floats
from semantics.expansion import expand
from semantics.formats import Format, Integer, Type
from semantics.interpreter import Interpreter, State
from semantics.operations import OPERATIONS, Detail
from semantics.terms import Term, inputs_of, ordered

Samples = dict[str, Any]

# Each block of rows draws every input from one of these mixtures. The plainest come first, as witnesses should.
_RECIPES = (
    ("small",), ("small", "small", "special"), ("near_one",), ("special", "edge", "small"), ("short", "short", "tiny"),
    ("huge", "small"), ("root_tiny", "tiny", "edge"), ("root_huge", "huge"), ("tiny", "tiny", "small", "near_one"),
    ("near_one", "near_one", "near_one", "special", "tiny", "huge"), ("edge", "any", "short", "near_one"),
    ("short", "short", "minute"),
)
_POOL = 1024
_MAX_PATH = 40


def _values(kind: str, fmt: Format, rng: np.random.Generator, count: int) -> Floats:
    p, low, high = fmt.precision, fmt.min_exponent, fmt.max_exponent
    if kind == "any":
        return from_bits(fmt, rng.integers(0, 1 << fmt.width, count, dtype=np.uint64))
    if kind == "small":
        sizes = rng.choice([1.0, 1.0, 1.0, 2.0, 2.0, 3.0, 0.5, 5.0, 0.0], count)
    elif kind == "special":
        sizes = rng.choice([0.0, 0.0, np.inf, np.inf, np.nan], count)
    elif kind == "edge":
        edges = [1, 2, fmt.min_normal_bits >> 1, fmt.infinity_bits - 1, fmt.infinity_bits - fmt.min_normal_bits,
                 *(centre + step for centre in (fmt.min_normal_bits, fmt.one_bits) for step in (-2, -1, 0, 1))]
        sizes = from_bits(fmt, rng.choice(np.array(edges, dtype=np.uint64), count))
    else:
        first, last = {"near_one": (-2, 2), "short": (-1, 4), "tiny": (fmt.quantum, low + 1), "huge": (high - 1, high),
                       "root_tiny": ((low - p) // 2, low // 2 + 1), "root_huge": (high // 2 - 1, high // 2 + 1),
                       "minute": (fmt.quantum, max(-p - 2, fmt.quantum))}[kind]
        # Two significands of half length multiply to a tie, which is where rounding twice goes wrong.
        length = (p - 1 if kind == "near_one" else rng.integers(max(p // 2 - 1, 0), p // 2 + 1, count)
                  if kind == "short" else rng.choice([0, 1, p - 1], count))
        significand = 1 + np.floor(np.ldexp(rng.random(count), length)) / np.ldexp(1.0, length)
        sizes = np.ldexp(significand, rng.integers(first, last + 1, count))
    values = round_array(fmt, np.copysign(sizes, rng.random(count) - 0.45))
    return np.where(np.isnan(values), some_nans(fmt, (), rng, count), values) if kind == "special" else values


def some_nans(type_: Type, terms: Sequence[Term], rng: np.random.Generator, count: int) -> Floats:
    """Of both signs and few payloads, so that they often meet; those among `terms` too."""
    assert isinstance(type_, Format)
    quiet, other = type_.quiet_bit, type_.quiet_bit >> 1
    own = [term.detail for term in terms if term.op == "constant" and term.type == type_ and type_.is_nan(term.detail)]
    fractions = [quiet, quiet, quiet | other, other or quiet, (1 if other else 0) | quiet, 1, *own]
    choices = [sign | type_.infinity_bits | bits for bits in fractions for sign in (0, type_.sign_bit)]
    return from_bits(type_, rng.choice(np.array(choices, dtype=np.uint64), count))


def _integers(type_: Integer, rng: np.random.Generator, count: int) -> Any:
    top = np.uint64((1 << type_.width) - 1)
    bits = rng.integers(0, 1 << 64, count, dtype=np.uint64)
    small, power = bits & np.uint64(3), np.uint64(1) << rng.integers(0, type_.width, count, dtype=np.uint64)
    shapes = [small, bits, ~small, bits >> rng.integers(0, 64, count, dtype=np.uint64), power + small - np.uint64(1)]
    # Just beyond a tie of half, bfloat or float, where rounding twice goes wrong.
    shapes.append(power + (power >> rng.choice(np.array([8, 11, 24], dtype=np.uint64), count)) + np.uint64(1))
    return np.choose(rng.integers(0, len(shapes), count), shapes) & top


@lru_cache(maxsize=32)
def _pool(type_: Type, seed: int, size: int) -> Any:
    rng = np.random.default_rng(seed)
    if isinstance(type_, Integer):
        return np.stack([_integers(type_, rng, size) for _ in _RECIPES])
    with np.errstate(all="ignore"):
        kinds = {kind: _values(kind, type_, rng, size) for kind in dict.fromkeys(sum(_RECIPES, ()))}
    return np.stack([rng.choice(np.concatenate([kinds[kind] for kind in recipe]), size) for recipe in _RECIPES])


def drawn_inputs(inputs: Mapping[str, Type], count: int, seed: int) -> Samples:
    """About `count` rows that take no account of the graph. Cheap: each column is a slice of a pool."""
    block = max(count // len(_RECIPES), 1)
    size = _POOL if block <= _POOL // 8 else 1 << (4 * block).bit_length()
    samples = {}
    for index, (name, type_) in enumerate(inputs.items()):
        start = zlib.crc32(b"%d %d" % (index, seed)) % (size - block)
        samples[name] = _pool(type_, seed % 4, size)[:, start:start + block].reshape(-1).copy()
    return samples


def directed_inputs(roots: Sequence[Term], count: int, seed: int = 0) -> Samples:
    """About `count` rows; in half of them an input is solved for, so that some value cancels, ties or meets an edge."""
    rng = np.random.default_rng(seed)
    samples = drawn_inputs(inputs_of(roots), count, seed)
    order = ordered(expand(roots, reciprocals=False))
    goals = [term for term in order if term.args and isinstance(term.args[-1].type, Format)]
    if not samples or not goals:
        return samples
    rows = rng.permutation(len(next(iter(samples.values()))))
    constants = [term for term in order if term.op == "constant" and isinstance(term.type, Format)]
    with np.errstate(all="ignore"):
        # The second round builds on part of the first, for faults that need two coincidences.
        for chosen in (rows[:len(rows) // 2], rows[:len(rows) // 6]):
            states = Interpreter(ArrayKernel(Environment(), {name: x[chosen] for name, x in samples.items()}),
                                 Environment()).states(order)
            for part in np.array_split(np.arange(len(chosen)), min(max(len(chosen) // 16, 1), 48)):
                solver = _Solver(states, part, rng)
                if solution := solver.solve(goals[rng.integers(len(goals))], constants):
                    samples[solution[0]][chosen[part]] = solution[1]
    _repeat_values(samples, inputs_of(roots), rows[len(rows) // 2:len(rows) * 5 // 8], rng)
    return samples


def _repeat_values(samples: Samples, inputs: Mapping[str, Type], rows: Any, rng: np.random.Generator) -> None:
    """Make inputs equal or opposite to each other."""
    earlier: dict[Type, list[str]] = {}
    for name, type_ in inputs.items():
        for other in earlier.setdefault(type_, [])[-3:]:
            some = rows[rng.random(len(rows)) < 0.3]
            values = samples[other][some]
            if isinstance(type_, Format):
                values = np.where(rng.random(len(some)) < 1 / 3, -values, values)
            samples[name][some] = values
        earlier[type_].append(name)


class _Solver:
    """Works back from a wanted value to one input, on some rows."""

    def __init__(self, states: Mapping[Term, State], rows: Any, rng: np.random.Generator) -> None:
        self.states, self.rows, self.rng = states, rows, rng

    def value(self, term: Term) -> Any:
        values = self.states[term].value
        return values[self.rows] if len(values) > 1 else np.repeat(values, len(self.rows))

    def solve(self, goal: Term, constants: Sequence[Term]) -> tuple[str, Floats] | None:
        term, wanted = self._aim(goal, constants)
        for _ in range(_MAX_PATH):
            if term.op == "input":
                bits = to_bits(term.format, round_array(term.format, wanted))
                nudge = self.rng.choice([0, 0, 0, 0, 1, -1], len(bits)).astype(np.uint64)
                return term.detail, from_bits(term.format, bits + nudge & np.uint64((1 << term.format.width) - 1))
            open_ = [i for i, arg in enumerate(term.args) if arg.op != "constant" and isinstance(arg.type, Format)]
            if not open_:
                return None
            index = open_[self.rng.integers(len(open_))]
            if term.op in _INVERSES:
                wanted = _INVERSES[term.op](index, wanted, [self.value(arg) for arg in term.args])
            term = term.args[index]
        return None

    def _aim(self, goal: Term, constants: Sequence[Term]) -> tuple[Term, Any]:
        if OPERATIONS[goal.op].selects or OPERATIONS[goal.op].detail is Detail.FLOAT_PREDICATE:
            side = int(self.rng.integers(2)) if goal.args[1].op != "constant" else 0
            return goal.args[side], self.value(goal.args[1 - side])
        goal = goal if isinstance(goal.type, Format) else goal.args[-1]
        fmt, count = goal.format, len(self.rows)
        smallest, largest = 2.0 ** fmt.min_exponent, float(from_bits(fmt, [fmt.infinity_bits - 1])[0])
        aims = [0.0, 0.0, 0.0, 0.0, smallest, smallest, smallest / 2, 2.0 ** fmt.quantum, largest, largest, 1.0]
        aims += (
            [float(self.value(constants[i])[0]) for i in self.rng.integers(len(constants), size=2)] if constants else []
        )
        return goal, self.rng.choice(aims, count) * self.rng.choice([1.0, -1.0], count)


def _inverse_fma(i: int, v: Any, x: list[Any]) -> Any:
    return v - x[0] * x[1] if i == 2 else (v - x[2]) / x[1 - i]


_INVERSES: dict[str, Callable[[int, Any, list[Any]], Any]] = {
    "fadd": lambda i, v, x: v - x[1 - i],
    "fsub": lambda i, v, x: x[0] - v if i else v + x[1],
    "fmul": lambda i, v, x: v / x[1 - i],
    "fdiv": lambda i, v, x: x[0] / v if i else v * x[1],
    "fneg": lambda i, v, x: -v,
    "sqrt": lambda i, v, x: v * v,
    "fma": _inverse_fma,
    "mad": _inverse_fma,
}
