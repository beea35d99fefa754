"""The one wrapper that puts flushing, rounding, licences and poison around each operation.

It runs on any kernel. Wherever a licence leaves the value open, a chooser settles it: one choice for each operand
that an instruction reads and one for its result, the same for every later use of that result.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from semantics import nans
from semantics.approximation import close_reciprocal, tolerance
from semantics.environment import IEEE, Denormal, Environment, Rounding
from semantics.expansion import FUSABLE, RECIPROCAL
from semantics.flags import POISONING, Licence, fpmath_ulps
from semantics.formats import BOOL, Format, Integer
from semantics.identity_operations import passed_through
from semantics.kernel import Kernel, Zero
from semantics.operations import OPERATIONS, Kind, Operation
from semantics.terms import Term, ordered

RESULT = -1
EXACT = -2  # The unrounded result.
ON_NAN = -4  # A choice about NaNs, which needs no licence: whether an operand signals, or the bits of a result.
Site = tuple[Term, int]  # An operand's position, or one of the above.
Option = tuple[Licence | None, Any]
# Gets the options, the written one first, and whether a zero may also have its sign flipped.
# For the result of `arbitrary`, the options are only examples.
Chooser = Callable[[Site, Sequence[Option], bool], Any]

_RING = ("fadd", "fsub", "fmul", "fma")
_ZEROS = {Denormal.IEEE: None, Denormal.PRESERVE_SIGN: Zero.SAME_SIGN, Denormal.POSITIVE_ZERO: Zero.POSITIVE}


class State(NamedTuple):
    value: Any
    exact: Any = None  # What a contracting user may read instead, if anything.
    poison: Any = None  # A truth value of the kernel; None where there never is any.
    payloads: frozenset[int] | None = None  # Only in `semantics.evaluation`: those that a computed NaN may have.


def _as_written(site: Site, options: Sequence[Option], either_zero: bool) -> Any:
    return options[0][1]


class Interpreter:
    """Runs graphs from `semantics.expansion.expand` in a mode that is not dynamic.

    The bits of a computed NaN are the kernel's own. `semantics.evaluation` lists those that are permitted, and provers
    run graphs that never read them.
    """

    def __init__(self, kernel: Kernel[Any], environment: Environment, chooser: Chooser | None = None,
                 unrounded: Mapping[str, Any] | None = None) -> None:
        """Without a chooser, everything is computed as written. `unrounded` makes inputs `contract` results."""
        self.kernel = kernel
        self.environment = environment
        self.chooser = chooser
        self._choose = chooser or _as_written
        self.unrounded = unrounded or {}
        self._values: dict[Term, Any] = {}
        self._signalling: dict[Term, Any] = {}
        self._known_zeros: dict[Format, tuple[Zero | None, Zero | None]] = {}

    def states(self, order: Iterable[Term]) -> dict[Term, State]:
        states: dict[Term, State] = {}
        for term in order:
            states[term] = self.step(term, [states[arg] for arg in term.args])
        return states

    def run(self, roots: Sequence[Term]) -> list[State]:
        states = self.states(ordered(roots))
        return [states[root] for root in roots]

    def kernel_for(self, term: Term) -> Kernel[Any]:
        """Dynamic rounding is the environment's."""
        if term.rounding is None or term.rounding is Rounding.DYNAMIC:
            return self.kernel
        return self.kernel.toward(term.rounding)

    def step(self, term: Term, operands: Sequence[State]) -> State:
        if term.op == "input":
            state = State(self.kernel.input(term.detail, term.type), self.unrounded.get(term.detail))
        elif term.op == "constant":
            state = State(self.kernel.constant(term.type, term.detail))
        elif term.op == "is_poison":
            poison = operands[0].poison
            state = State(self.kernel.constant(BOOL, 0) if poison is None else poison)
        elif term.op == "arbitrary":
            state = State(self._arbitrary(term, operands[0]))
        else:
            state = self._operation(term, OPERATIONS[term.op], operands)
        self._values[term] = state.value
        return state

    def _operation(self, term: Term, operation: Operation, operands: Sequence[State]) -> State:
        k, flags = self.kernel_for(term), term.flags
        read = [self._read(term, operation, index, operand) for index, operand in enumerate(operands)]
        computed = k.reciprocal(*read) if RECIPROCAL in flags else operation.meaning(k, term, *read)
        if operation.heeds_signalling and self.environment.nan_bits and nans.heeds_signalling(term):
            computed = self._heeding_signals(term, operands, computed)
        options: list[Option] = [(None, computed)]
        exact = None
        if operation.rounds:
            options = self._results(k, term, operation, computed, operands)
            if flags and self.chooser:
                options += self._approximations(term, computed, read)
            if RECIPROCAL in flags or (self.chooser and ("contract" in flags or FUSABLE in flags)):
                exact = computed
        elif operands[-1].exact is not None and (operation.kind is Kind.SIGN or term.op == "poison_if"):
            exact = operation.meaning(k, term, *read[:-1], operands[-1].exact)
        either_zero, flips = False, None
        if "nsz" in flags:
            either_zero = self.environment.langref < 23 and isinstance(term.type, Format)
            flips = self._zero_operands_flip(term, read) if self._flips_at_result(term) else None
            options = self._with_flips(options, flips)
        value = self._choose((term, RESULT), options, either_zero)
        if exact is not None:
            # Each user looks through a flagged fpext by itself, however the fpext read its operand.
            unrounded: list[Option] = [(None, exact)]
            if term.op == "fpext" and operands[0].exact is not None:
                unrounded.insert(0, (None, operands[0].exact))
            free_sign = either_zero or ("nsz" in flags and operation.kind is Kind.SIGN and term.op != "fabs")
            exact = self._choose((term, EXACT), self._with_flips(unrounded, flips), free_sign)
        return State(value, exact, self._poison(term, operation, operands, read, value))

    def _flips_at_result(self, term: Term) -> bool:
        return self.environment.langref >= 23 and self.kernel.prefers_few_choices and term.op in _RING

    def _zero_operands_flip(self, term: Term, read: Sequence[Any]) -> Any:
        """The truth value that the signs of zero operands decide the sign of a sum or product."""
        k = self.kernel
        zeros = [k.compare("=", x, k.constant(term.type, 0)) for x in read]
        if term.op in ("fmul", "fma"):
            zeros[:2] = [self._any(zeros[:2])]
        return reduce(lambda a, b: k.integer("and", BOOL, BOOL, a, b), zeros)

    def _with_flips(self, options: list[Option], flips: Any) -> list[Option]:
        if flips is None:
            return options
        k = self.kernel
        return options + [(Licence.NSZ, k.select(flips, k.flip_zero(x), x)) for _, x in options]

    def _arbitrary(self, term: Term, operand: State) -> Any:
        if operand.poison is None:
            return operand.value
        type_ = term.type
        examples = (0, type_.nan_bits, type_.one_bits) if isinstance(type_, Format) else (0, (1 << type_.width) - 1)
        values = [operand.value, *(self.kernel.constant(type_, bits) for bits in examples)]
        return self._choose((term, RESULT), [(None, value) for value in values], False)

    def _zeros(self, fmt: Format, operation: Operation) -> tuple[Zero | None, Zero | None]:
        """What replaces a subnormal input, and a subnormal result."""
        if operation.always_flushes:
            return Zero.SAME_SIGN, Zero.SAME_SIGN
        if fmt not in self._known_zeros:
            mode = self.environment.mode(fmt)
            self._known_zeros[fmt] = _ZEROS[mode.input], _ZEROS[mode.output]
        return self._known_zeros[fmt]

    def _other_zeros(self, zero: Zero) -> tuple[Zero, ...]:
        """SAME_SIGN adds no result, but provers match it by shape."""
        either_sign = self.environment.is_version_1 and self.chooser and zero is Zero.POSITIVE
        return (Zero.NEGATIVE, Zero.SAME_SIGN) if either_sign else ()

    def _read(self, term: Term, operation: Operation, index: int, operand: State) -> Any:
        producer, value = term.args[index], operand.value
        if not isinstance(producer.type, Format):
            return value
        options: list[Option] = [(None, value)]
        if operation.flushes_operands:
            zero, _ = self._zeros(producer.type, operation)
            if zero is not None:
                options = [(None, self.kernel.flush(value, producer.type, zero))]
                for other in self._other_zeros(zero):
                    options.append((Licence.FLUSH, self.kernel.flush(value, producer.type, other)))
        if operand.exact is not None and (operation.rounds or (term.op == "fcmp" and self.environment.is_version_1)):
            if RECIPROCAL in producer.flags:
                options = [(None, operand.exact), *((Licence.ARCP, value) for _, value in options)]
            elif FUSABLE in producer.flags:
                options.append((Licence.FMULADD, operand.exact))
            elif "contract" in term.flags:
                options.append((Licence.CONTRACT, operand.exact))
        return self._choose((term, index), options, "nsz" in term.flags and self._frees_sign(term, operation, index))

    def _frees_sign(self, term: Term, operation: Operation, index: int) -> bool:
        """Whether `nsz` needs a choice here: not where the sign is lost, or the result's choice covers it."""
        if index == operation.sign_operand or operation.library:
            return True
        loses_sign = operation.kind is Kind.READER or term.op in ("fabs", "copysign")
        return self.environment.langref >= 23 and not loses_sign and not self._flips_at_result(term)

    def _results(self, k: Kernel[Any], term: Term, operation: Operation, exact: Any,
                 operands: Sequence[State]) -> list[Option]:
        fmt = term.format
        input_zero, zero = self._zeros(fmt, operation)
        options: list[Option] = [(None, k.round(exact, fmt, zero))]
        if self.chooser is None or operation.always_flushes or not self.environment.optional_flush:
            return options
        if zero is not None:
            zeros = zero, *self._other_zeros(zero)
            options += [(Licence.FLUSH, k.round(exact, fmt, other)) for other in zeros[1:]]
            options.append((Licence.FLUSH, k.round_unflushed(exact, fmt, zeros[-1])))
        if input_zero is not None:
            for index, negated in passed_through(term):
                kept = operands[index].value
                options.append((Licence.FLUSH, k.neg(kept) if negated else kept))
        return options

    def _approximations(self, term: Term, exact: Any, read: Sequence[Any]) -> list[Option]:
        """Only a kernel that `approximates` has an option for every result that these licences permit."""
        ulps = tolerance(term)
        if ulps is None:
            return []
        k, fmt = self.kernel_for(term), term.format
        licence = Licence.FPMATH if ulps == fpmath_ulps(term.flags) else Licence.AFN
        options: list[Option] = []
        factor = close_reciprocal(term) if self.environment.mode(fmt) == IEEE and term.rounding is None else None
        if factor is not None:
            options.append((Licence.FPMATH, k.round(k.mul(read[0], k.constant(fmt, factor)), fmt, None)))
        if k.approximates:
            options.append((licence, k.approximate(exact, fmt, ulps)))
        return options

    def _heeding_signals(self, term: Term, operands: Sequence[State], quiet_result: Any) -> Any:
        """A signalling operand may make the result NaN, and on a machine it does."""
        k, fmt = self.kernel, term.format
        if self.chooser is None and not self.environment.is_machine:
            return quiet_result
        signals = self._any(self.may_signal(arg, state) for arg, state in zip(term.args, operands, strict=True))
        options = [signals] if self.environment.is_machine else [k.constant(BOOL, 0), signals]
        heeded = self._choose((term, ON_NAN), [(None, option) for option in options], False)
        return k.select(heeded, k.constant(fmt, fmt.nan_bits), quiet_result)

    def may_signal(self, root: Term, state: State) -> Any:
        """The truth value that a term which has been run may be a signalling NaN."""
        stack = [root]
        while stack:
            term = stack[-1]
            quiet = nans.is_computed(term) and (self.environment.is_machine or nans.always_quiets(term))
            sources = () if quiet else nans.payload_operands(term)
            if waiting := [arg for arg in sources if arg not in self._signalling]:
                stack += waiting
            elif stack.pop() not in self._signalling:
                self._signalling[term] = self._signals(term, [self._signalling[arg] for arg in sources])
        return self._signalling[root]

    def _signals(self, term: Term, sources: Sequence[Any]) -> Any:
        k, value, fmt = self.kernel, self._values[term], term.format
        if term.op == "constant":
            return k.constant(BOOL, int(fmt.is_nan(term.detail) and not term.detail & fmt.quiet_bit))
        if term.op == "select":
            return k.select(self._values[term.args[0]], *sources)
        if nans.is_computed(term) and not OPERATIONS[term.op].propagates_nan:
            return k.select(k.is_nan(value), self._any(sources), k.constant(BOOL, 0))
        if sources or nans.is_computed(term):
            return self._any(sources)
        if term.op == "bitcast" and isinstance(term.args[0].type, Integer):
            return k.has_signalling_bits(value, self._values[term.args[0]], fmt)
        return k.is_signalling(value, fmt)

    def _any(self, truths: Iterable[Any]) -> Any:
        k, truths = self.kernel, list(truths)
        return reduce(lambda a, b: k.integer("or", BOOL, BOOL, a, b), truths) if truths else k.constant(BOOL, 0)

    def _poison(self, term: Term, operation: Operation, operands: Sequence[State], read: Sequence[Any],
                value: Any) -> Any:
        k = self.kernel
        causes = [operand.poison for operand in operands if operand.poison is not None]
        flagged = not POISONING.isdisjoint(term.flags)
        if not (causes or operation.undefined or flagged):
            return None
        checked = zip((term, *term.args), (value, *read), strict=True)
        if term.op == "select":
            # The arm not taken does no harm, whether it is poison or fails a flag.
            causes = self._select_poison(term, operands)
            checked = zip((term,), (value,), strict=True)
        if operation.undefined:
            causes.append(operation.undefined(k, term, *read))
        if flagged:
            tests = [test for flag, test in (("nnan", k.is_nan), ("ninf", k.is_infinite)) if flag in term.flags]
            causes += [test(x) for owner, x in checked if isinstance(owner.type, Format) for test in tests]
        return self._any(causes) if causes else None

    def _select_poison(self, term: Term, operands: Sequence[State]) -> list[Any]:
        k, test = self.kernel, term.args[0]
        condition, *arms = (operand.poison for operand in operands)
        if test.op == "is_poison" and test.args[0] is term.args[2]:
            arms[1] = None
        causes = [] if condition is None else [condition]
        if any(arm is not None for arm in arms):
            causes.append(k.select(operands[0].value, *(k.constant(BOOL, 0) if arm is None else arm for arm in arms)))
        return causes
