"""The exact evaluator: a graph's written result on one input, and every result that it permits there."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from semantics import nans
from semantics.environment import Environment
from semantics.exact import ExactKernel, Number, encode, encode_with_payload
from semantics.exact import Undecidable as Undecidable
from semantics.expansion import expand
from semantics.formats import BOOL, MAX_PRECISION, Format
from semantics.interpreter import ON_NAN, Chooser, Interpreter, Option, Site, State
from semantics.kernel import Kernel, Zero
from semantics.library_errors import LibraryErrors
from semantics.terms import Term, ordered

MAX_EXTRA_RUNS = 20_000  # Summed over all terms, beyond a few for each.
MAX_EXACT_BITS = 1 << 22

Outcome = tuple[int | None, ...]  # Bits for each root; None is poison.

# A payload here is a NaN's whole fraction, moved up so that every format's quiet bit is this one.
_QUIET = 1 << MAX_PRECISION - 2


class TooManyResults(Undecidable):
    pass


def bits_of(term: Term, state: State, nan_bits: bool = True) -> int | None:
    """Without `nan_bits`, every NaN is the preferred one."""
    if state.poison:
        return None
    if not isinstance(term.type, Format):
        return int(state.value)
    return encode_with_payload(term.type, state.value) if nan_bits else encode(term.type, state.value)


def evaluate(roots: Sequence[Term], inputs: Mapping[str, int], environment: Environment) -> Outcome:
    """The result as written, where arithmetic gives the preferred NaN. The mode must not be dynamic."""
    states = Interpreter(ExactKernel(environment, inputs), environment).run(expand(roots, reciprocals=False))
    return tuple(bits_of(root, state, environment.nan_bits) for root, state in zip(roots, states, strict=True))


def permitted(roots: Sequence[Term], inputs: Mapping[str, int], environment: Environment) -> set[Outcome]:
    """Every result that can be listed: `reassoc`, `arcp`, `afn` and `!fpmath` may permit more."""
    return set(Explorer(expand(roots), environment).outcomes(inputs))


class _GenerousKernel(ExactKernel):
    def round_unflushed(self, a: Number, fmt: Format, zero: Zero) -> Number:
        return self.round(a, fmt, None)


class _NanChoosingInterpreter(Interpreter):
    """Carries the payloads that each computed NaN may have, and chooses one only where its bits are `exposed`."""

    def __init__(self, kernel: ExactKernel, environment: Environment, chooser: Chooser,
                 exposed: Collection[Term]) -> None:
        super().__init__(kernel, environment, chooser)
        self.exposed = exposed
        self.chose_nan = False

    def step(self, term: Term, operands: Sequence[State]) -> State:
        state = super().step(term, operands)
        if not (self.environment.nan_bits and isinstance(term.type, Format) and state.value.is_nan):
            return state
        if nans.is_computed(term):
            return self._computed(term, operands, state)
        if term.op == "select":
            return state._replace(payloads=operands[1 if operands[0].value else 2].payloads)
        kept = nans.kept_operands(term)
        return state._replace(payloads=operands[term.args.index(kept[0])].payloads) if kept else state

    def may_signal(self, root: Term, state: State) -> int:
        return int(any(not payload & _QUIET for payload in _payloads(root, state)))

    def _computed(self, term: Term, operands: Sequence[State], state: State) -> State:
        spare = MAX_PRECISION - term.format.precision
        given = {payload >> spare << spare for arg, operand in zip(term.args, operands, strict=True)
                 for payload in _payloads(arg, operand)}
        payloads = {_QUIET, *(payload | _QUIET for payload in given)}
        if not (self.environment.is_machine or nans.always_quiets(term)):
            payloads |= given - {0}
        value = Number(False, 0, term.format.quiet_bit, 0)
        if term in self.exposed and not state.poison:
            self.chose_nan = True
            values = [Number(negative, 0, payload >> spare, 0) for negative in (False, True)
                      for payload in sorted(payloads, key=lambda payload: payload ^ _QUIET)]
            value = self._choose((term, ON_NAN), [(None, value) for value in values], False)
        return state._replace(value=value, payloads=frozenset(payloads))


def _payloads(term: Term, state: State) -> Collection[int]:
    if not (isinstance(term.type, Format) and state.value.is_nan):
        return ()
    return state.payloads or (state.value.exponent << MAX_PRECISION - term.type.precision,)


class ChoicePath:
    """One way through the choices: the state of its latest term, and the run that led there."""

    __slots__ = ("before", "state", "term")

    def __init__(self, term: Term, state: State, before: "ChoicePath | None") -> None:
        self.term, self.state, self.before = term, state, before

    def states(self) -> dict[Term, State]:
        states = {}
        run: ChoicePath | None = self
        while run is not None:
            states[run.term] = run.state
            run = run.before
        return dict(reversed(states.items()))


class Explorer:
    """Follows every choice at once, merging runs that agree on all values still to be read."""

    def __init__(self, expanded_roots: Sequence[Term], environment: Environment, generous: bool = False,
                 licensed: bool = True) -> None:
        """If `generous`, no permitted result may be missing: a skipped flush may also round a tiny value up to the
        smallest normal, and a frozen poison, whose values are too many, is undecidable.

        Unless `licensed`, only NaNs are chosen.
        """
        self.generous, self.licensed = generous, licensed
        self.roots = expanded_roots
        self.environment = environment
        self.order = ordered(expanded_roots)
        self.chose_nan = False  # On the latest input.
        self._exposed = frozenset(nans.computed_behind([*expanded_roots, *nans.read_as_bits(self.order)]))
        self._last_reader: dict[Term, Term | None] = {arg: term for term in self.order for arg in term.args}
        self._last_reader.update(dict.fromkeys(expanded_roots))

    def outcomes(self, inputs: Mapping[str, int], check_time: Callable[[], None] = lambda: None,
                 library_errors: LibraryErrors | None = None) -> dict[Outcome, ChoicePath]:
        """The written one first. Raises Undecidable where they are too many, or depend on what nothing specifies."""
        kernel = (_GenerousKernel if self.generous else ExactKernel)(self.environment, inputs)
        kernel.library_errors = library_errors
        choices = Odometer(kernel)

        def choose(site: Site, options: Sequence[Option], either_zero: bool) -> Any:
            term, index = site
            if term.op == "arbitrary" and self.generous and term.type != BOOL:
                raise Undecidable("the result depends on a frozen poison")
            return choices(site, options, either_zero) if self.licensed or index == ON_NAN else options[0][1]

        interpreter = _NanChoosingInterpreter(kernel, self.environment, choose, self._exposed)

        def results_of(term: Term, operands: tuple[State, ...]) -> list[State]:
            check_time()
            if term.op == "arbitrary" and not operands[0].poison:
                return [State(operands[0].value)]
            return [_checked(interpreter.step(term, operands)) for _ in choices.turns()]

        found = self._followed(results_of)
        if kernel.doubts:
            raise Undecidable(min(kernel.doubts))
        self.chose_nan = interpreter.chose_nan
        return found

    def _followed(self, results_of: Callable[[Term, tuple[State, ...]], list[State]]) -> dict[Outcome, ChoicePath]:
        agreed: dict[Term, State] = {}  # Values that are the same in every run.
        disputed: list[Term] = []
        runs: dict[tuple[State, ...], Any] = {(): None}
        allowance = MAX_EXTRA_RUNS + 4 * len(self.order)
        for term in self.order:
            results: dict[tuple[State, ...], list[State]] = {}
            if not disputed:
                operands = tuple([agreed[arg] for arg in term.args])
                results[operands] = results_of(term, operands)
                if len(results[operands]) == 1:  # The usual case: one run goes on as one.
                    agreed[term] = results[operands][0]
                    runs[()] = ChoicePath(term, agreed[term], runs[()])
                    allowance -= 1
                    continue
            kept = [i for i, live in enumerate(disputed) if self._last_reader[live] is not term]
            place = {live: i for i, live in enumerate(disputed)}
            following: dict[tuple[State, ...], Any] = {}
            for values, run in runs.items():
                operands = tuple([values[place[arg]] if arg in place else agreed[arg] for arg in term.args])
                if operands not in results:
                    results[operands] = results_of(term, operands)
                rest = [values[i] for i in kept]
                for state in results[operands]:
                    following.setdefault((*rest, state), ChoicePath(term, state, run))
                if (allowance := allowance - len(results[operands])) < 0:
                    raise TooManyResults("too many permitted results to list")
            disputed, runs = [*(disputed[i] for i in kept), term], following
            if len({values[-1] for values in runs}) == 1:
                agreed[disputed.pop()] = next(iter(runs))[-1]
                runs = {values[:-1]: run for values, run in runs.items()}
        found: dict[Outcome, ChoicePath] = {}
        for values, run in runs.items():
            final = dict(zip(disputed, values, strict=True))
            outcome = (bits_of(root, final.get(root) or agreed[root], self.environment.nan_bits) for root in self.roots)
            found.setdefault(tuple(outcome), run)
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
