"""The exact evaluator: a graph's written result on one input, and every result that it permits there."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from semantics.environment import Environment
from semantics.exact import ExactKernel, Number, encode
from semantics.exact import Undecidable as Undecidable
from semantics.expansion import expand
from semantics.formats import Format
from semantics.interpreter import Interpreter, Option, Site, State
from semantics.kernel import Kernel
from semantics.terms import Term, ordered

MAX_EXTRA_RUNS = 20_000  # Summed over all terms, beyond a few for each.
MAX_EXACT_BITS = 1 << 22

Outcome = tuple[int | None, ...]  # Bits for each root; None is poison.


class TooManyResults(Undecidable):
    pass


def bits_of(term: Term, state: State) -> int | None:
    if state.poison:
        return None
    bits: int = encode(term.type, state.value) if isinstance(term.type, Format) else state.value
    return bits


def evaluate(roots: Sequence[Term], inputs: Mapping[str, int], environment: Environment) -> Outcome:
    """The result as written. The mode must not be dynamic."""
    states = Interpreter(ExactKernel(environment, inputs), environment).run(expand(roots, reciprocals=False))
    return tuple(map(bits_of, roots, states))


def permitted(roots: Sequence[Term], inputs: Mapping[str, int], environment: Environment) -> set[Outcome]:
    """Every result under every licence but `reassoc`, whose results cannot be listed."""
    return set(Explorer(expand(roots), environment).outcomes(inputs))


class _GenerousKernel(ExactKernel):
    def round_unflushed(self, a: Number, fmt: Format) -> Number:
        return self.round(a, fmt, None)


class Run:
    """One way through the choices: the state of its latest term, and the run that led there."""

    __slots__ = ("before", "state", "term")

    def __init__(self, term: Term, state: State, before: "Run | None") -> None:
        self.term, self.state, self.before = term, state, before

    def states(self) -> dict[Term, State]:
        states = {}
        run: Run | None = self
        while run is not None:
            states[run.term] = run.state
            run = run.before
        return dict(reversed(states.items()))


class Explorer:
    """Follows every choice at once, merging runs that agree on all values still to be read."""

    def __init__(self, expanded_roots: Sequence[Term], environment: Environment, generous: bool = False) -> None:
        """If `generous`, a skipped flush may also round a tiny value up to the smallest normal."""
        self.generous = generous
        self.roots = expanded_roots
        self.environment = environment
        self.order = ordered(expanded_roots)
        self._last_reader: dict[Term, Term | None] = {arg: term for term in self.order for arg in term.args}
        self._last_reader.update(dict.fromkeys(expanded_roots))

    def outcomes(self, inputs: Mapping[str, int]) -> dict[Outcome, Run]:
        """Raises Undecidable where the results are too many, or depend on bits that nothing specifies."""
        kernel = (_GenerousKernel if self.generous else ExactKernel)(self.environment, inputs)
        choices = Odometer(kernel)
        interpreter = Interpreter(kernel, self.environment, choices)
        agreed: dict[Term, State] = {}  # Values that are the same in every run.
        disputed: list[Term] = []
        runs: dict[tuple[State, ...], Any] = {(): None}
        allowance = MAX_EXTRA_RUNS + 4 * len(self.order)
        for term in self.order:
            kept = [i for i, live in enumerate(disputed) if self._last_reader[live] is not term]
            place = {live: i for i, live in enumerate(disputed)}
            results: dict[tuple[State, ...], list[State]] = {}
            following: dict[tuple[State, ...], Any] = {}
            for values, run in runs.items():
                operands = tuple([values[place[arg]] if arg in place else agreed[arg] for arg in term.args])
                if operands not in results:
                    results[operands] = [_checked(interpreter.step(term, operands)) for _ in choices.turns()]
                rest = [values[i] for i in kept]
                for state in results[operands]:
                    following.setdefault((*rest, state), Run(term, state, run))
                if (allowance := allowance - len(results[operands])) < 0:
                    raise TooManyResults("too many permitted results to list")
            disputed, runs = [*(disputed[i] for i in kept), term], following
            if len({values[-1] for values in runs}) == 1:
                agreed[disputed.pop()] = next(iter(runs))[-1]
                runs = {values[:-1]: run for values, run in runs.items()}
        if kernel.doubts:
            raise Undecidable(min(kernel.doubts))
        found: dict[Outcome, Run] = {}
        for values, run in runs.items():
            final = dict(zip(disputed, values, strict=True))
            found.setdefault(tuple(bits_of(root, final.get(root) or agreed[root]) for root in self.roots), run)
        return found


def _checked(state: State) -> State:
    """Strip an exact value's trailing zeros, so that equal values merge, and stop where it grows without end."""
    exact = state.exact
    if exact is None or not (exact.numerator and exact.denominator):
        return state
    if exact.numerator.bit_length() + exact.denominator.bit_length() + abs(exact.exponent) > MAX_EXACT_BITS:
        raise Undecidable("unrounded values grow too long")
    zeros = (exact.numerator & -exact.numerator).bit_length() - 1
    return state._replace(exact=exact._replace(numerator=exact.numerator >> zeros, exponent=exact.exponent + zeros))


class Odometer:
    """A chooser that, over repeated turns of one step, makes each combination of distinct choices; written first."""

    def __init__(self, kernel: Kernel[Any]) -> None:
        self._kernel = kernel
        self._dials: list[list[int]] = []  # Position and size.
        self._at = 0

    def turns(self) -> Iterator[None]:
        while True:
            self._at = 0
            yield
            while self._dials and self._dials[-1][0] + 1 == self._dials[-1][1]:
                self._dials.pop()
            if not self._dials:
                return
            self._dials[-1][0] += 1

    def __call__(self, site: Site, options: Sequence[Option], either_zero: bool) -> Any:
        if len(options) == 1 and not either_zero:
            return options[0][1]
        values = [value for _, value in options]
        values = list(dict.fromkeys([*values, *map(self._kernel.flip_zero, values)] if either_zero else values))
        if self._at == len(self._dials):
            self._dials.append([0, len(values)])
        self._at += 1
        return values[self._dials[self._at - 1][0]]
