"""The one wrapper that puts flushing, rounding, licences and poison around each operation.

It runs on any kernel. Wherever a licence leaves the value open, a chooser settles it: one choice for each operand
that an instruction reads and one for its result, the same for every later use of that result.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from semantics.environment import Denormal, Environment, Rounding
from semantics.expansion import FUSABLE, RECIPROCAL, is_unit, literal_bits
from semantics.flags import POISONING, Licence
from semantics.formats import BOOL, Format
from semantics.kernel import Kernel, Zero
from semantics.operations import OPERATIONS, Kind, Operation
from semantics.terms import Term, ordered

RESULT, EXACT = -1, -2
Site = tuple[Term, int]  # An operand's position, RESULT, or EXACT for the unrounded result.
Option = tuple[Licence | None, Any]
# Gets the options, the written one first, and whether a zero may also have its sign flipped.
Chooser = Callable[[Site, Sequence[Option], bool], Any]

# Under positive-zero a flushed value may have either sign. SAME_SIGN adds no result, but provers match it by shape.
_ZEROS: dict[Denormal, tuple[Zero | None, ...]] = {
    Denormal.IEEE: (None,),
    Denormal.PRESERVE_SIGN: (Zero.SAME_SIGN,),
    Denormal.POSITIVE_ZERO: (Zero.POSITIVE, Zero.NEGATIVE, Zero.SAME_SIGN),
}
_FREE_ZERO_PRODUCT = frozenset({"nnan", "ninf", "nsz"})


class State(NamedTuple):
    value: Any
    exact: Any = None  # What a contracting user may read instead, if anything.
    poison: Any = None  # A truth value of the kernel; None where there never is any.


class Interpreter:
    """Runs graphs from `semantics.expansion.expand` in a mode that is not dynamic."""

    def __init__(self, kernel: Kernel[Any], environment: Environment, chooser: Chooser | None = None,
                 unrounded: Mapping[str, Any] | None = None) -> None:
        """Without a chooser, everything is computed as written. `unrounded` makes inputs `contract` results."""
        self.kernel = kernel
        self.environment = environment
        self.chooser = chooser
        self.unrounded = unrounded or {}
        self._computed: set[Term] = set()  # Terms whose NaN may have been made by arithmetic.
        self._known_zeros: dict[int, tuple[Format, tuple[Zero | None, ...], tuple[Zero | None, ...]]] = {}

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
        k = self.kernel_for(term)
        if term.op == "input":
            return State(k.input(term.detail, term.type), self.unrounded.get(term.detail))
        if term.op == "constant":
            return State(k.constant(term.type, term.detail))
        operation = OPERATIONS[term.op]
        read = [self._read(term, operation, index, operand) for index, operand in enumerate(operands)]
        if operation.kind is Kind.ARITHMETIC or not self._computed.isdisjoint(term.args):
            self._computed.add(term)
            if self.chooser and term.args[-1] in self._computed and reads_bits(term):
                read[-1] = k.with_unspecified_nan(read[-1])
        computed = k.reciprocal(*read) if RECIPROCAL in term.flags else operation.meaning(k, term, *read)
        options: list[Option] = [(None, computed)]
        exact = None
        if operation.kind is Kind.ARITHMETIC:
            options = self._results(term, operation, computed, operands)
            if RECIPROCAL in term.flags or (self.chooser and ("contract" in term.flags or FUSABLE in term.flags)):
                exact = computed
        elif operation.kind is Kind.SIGN and operands[0].exact is not None:
            exact = operation.meaning(k, term, operands[0].exact)
        either_zero = "nsz" in term.flags and isinstance(term.type, Format)
        value = self._choose((term, RESULT), options, either_zero)
        if exact is not None:
            # Each user looks through a flagged fpext by itself, however the fpext read its operand.
            through = [operands[0].exact] if term.op == "fpext" and operands[0].exact is not None else []
            exact = self._choose((term, EXACT), [(None, x) for x in (*through, exact)], either_zero)
        return State(value, exact, self._poison(term, operation, operands, read, value))

    def _choose(self, site: Site, options: Sequence[Option], either_zero: bool) -> Any:
        return options[0][1] if self.chooser is None else self.chooser(site, options, either_zero)

    def _zeros(self, fmt: Format, operation: Operation, output: bool) -> tuple[Zero | None, ...]:
        if operation.always_flushes:
            return _ZEROS[Denormal.PRESERVE_SIGN]
        if id(fmt) not in self._known_zeros:
            mode, count = self.environment.mode(fmt), None if self.chooser and self.environment.optional_flush else 1
            self._known_zeros[id(fmt)] = fmt, _ZEROS[mode.input][:count], _ZEROS[mode.output][:count]
        _, for_inputs, for_outputs = self._known_zeros[id(fmt)]
        return for_outputs if output else for_inputs

    def _read(self, term: Term, operation: Operation, index: int, operand: State) -> Any:
        producer = term.args[index]
        if not isinstance(producer.type, Format):
            return operand.value
        options: list[Option] = [(None, operand.value)]
        if operation.kind in (Kind.ARITHMETIC, Kind.READER):
            zeros = self._zeros(producer.type, operation, output=False)
            if zeros[0] is not None:
                options = [(Licence.FLUSH if i else None, self.kernel.flush(operand.value, producer.type, zero))
                           for i, zero in enumerate(zeros) if zero is not None]
            if operand.exact is not None:
                if RECIPROCAL in producer.flags:
                    options = [(None, operand.exact), *((Licence.ARCP, value) for _, value in options)]
                elif FUSABLE in producer.flags:
                    options.append((Licence.FMULADD, operand.exact))
                elif "contract" in term.flags:
                    options.append((Licence.CONTRACT, operand.exact))
        return self._choose((term, index), options, index == operation.sign_operand and "nsz" in term.flags)

    def _results(self, term: Term, operation: Operation, exact: Any, operands: Sequence[State]) -> list[Option]:
        k, fmt = self.kernel_for(term), term.format
        zeros = self._zeros(fmt, operation, output=True)
        options: list[Option] = [(None, k.round(exact, fmt, zeros[0]))]
        for zero in zeros[1:]:
            options.append((Licence.FLUSH, k.round(exact, fmt, zero)))
        if self.chooser is None or operation.always_flushes or not self.environment.optional_flush:
            return options
        if zeros[0] is not None:
            options.append((Licence.FLUSH, k.round_unflushed(exact, fmt)))
        if self._zeros(fmt, operation, output=False)[0] is not None:
            for index, negated in _passed_through(term):
                kept = operands[index].value
                options.append((Licence.FLUSH, k.neg(kept) if negated else kept))
        return options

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
            condition, *arms = (operand.poison for operand in operands)
            causes = [] if condition is None else [condition]
            if any(arm is not None for arm in arms):
                causes.append(k.select(read[0], *(k.constant(BOOL, 0) if arm is None else arm for arm in arms)))
            checked = zip((term,), (value,), strict=True)
        if operation.undefined:
            causes.append(operation.undefined(k, term, *read))
        if flagged:
            tests = [test for flag, test in (("nnan", k.is_nan), ("ninf", k.is_infinite)) if flag in term.flags]
            causes += [test(x) for owner, x in checked if isinstance(owner.type, Format) for test in tests]
        poison = None
        for cause in causes:
            poison = cause if poison is None else k.integer("or", BOOL, BOOL, poison, cause)
        return poison


def reads_bits(term: Term) -> bool:
    """Whether the sign or payload of a NaN in the last operand can show."""
    operand = term.args[-1]
    return (term.op == "bitcast" and isinstance(operand.type, Format)) or (
        term.op == "copysign" and operand.op != "fabs"
    )


def _passed_through(term: Term) -> list[tuple[int, bool]]:
    """For an identity operation: the operand that it passes on, and whether it negates it."""
    args = term.args

    def negative(operand: Term) -> bool:
        return bool((literal_bits(operand) or 0) & term.format.sign_bit)

    def has_zero_factor(product: Term) -> bool:
        return product.flags >= _FREE_ZERO_PRODUCT and any(
            literal_bits(factor) in (0, term.format.sign_bit) for factor in product.args[:2])

    def neutral(addend: Term, subtracted: bool = False) -> bool:
        if literal_bits(addend) in (0, term.format.sign_bit):
            never_negative = term.op != "fma" and args[0].op == "fabs" and addend is args[1]
            return "nsz" in term.flags or negative(addend) != subtracted or never_negative
        return addend.op == "fmul" and has_zero_factor(addend)

    if term.op == "fmul" or (term.op == "fma" and neutral(args[2])):
        return [(1 - i, negative(args[i])) for i in (0, 1) if is_unit(args[i])]
    if term.op == "fma" and has_zero_factor(term):
        return [(2, False)]
    if term.op in ("minnum", "maxnum", "minimum", "maximum") and (
            args[0] is args[1] or (args[0].op == args[1].op == "input" and args[0].detail == args[1].detail)):
        return [(0, False)]
    if term.op == "fdiv" and is_unit(args[1]):
        return [(0, negative(args[1]))]
    if term.op in ("fadd", "fsub"):
        subtracts = term.op == "fsub"
        return [(1 - i, subtracts and i == 0) for i in (0, 1) if neutral(args[i], subtracts and i == 1)]
    return []
