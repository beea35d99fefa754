"""Decides in the exact evaluator what one input shows. No witness reaches a verdict except through here."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from proofs.cases import Case
from proofs.normal.reassociation import regroupable
from semantics.environment import Environment
from semantics.evaluation import Explorer, TooManyResults, Undecidable, bits_of
from semantics.exact import ExactKernel, decode
from semantics.interpreter import Interpreter, State
from semantics.terms import Term, ordered

_CONTINUOUS = {"input", "constant", "fadd", "fsub", "fmul", "fdiv", "sqrt", "fma", "mad", "fneg", "fabs", "fpext",
               "fptrunc", "minnum", "maxnum", "minimum", "maximum"}


@dataclass(frozen=True)
class Fault:
    """A result of the target that the source does not permit; None is poison."""

    inputs: dict[str, int]
    output: int
    value: int | None
    as_written: bool


class Replay:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.exhausted = 0  # Inputs given up on, each at the evaluator's full cost.
        self._explorers: dict[tuple[Term, Environment, bool], Explorer] = {}
        self._unlistable: dict[int, bool] = {}

    def assumed(self, inputs: Mapping[str, int]) -> bool:
        if not self.case.assumptions:
            return True
        environments = (self.case.under(model)[0] for model in self.case.models)
        return all(state.value and not state.poison for environment in environments
                   for state in Interpreter(ExactKernel(environment, inputs), environment).run(self.case.assumptions))

    def first_fault(self, inputs: dict[str, int]) -> Fault | None:
        return next(filter(None, (self.fault(inputs, output) for output in range(len(self.case.source)))), None)

    def fault(self, inputs: dict[str, int], output: int) -> Fault | None:
        """A fault must show under every tininess model, since any of them may be the hardware's."""
        try:
            if not self.assumed(inputs):
                return None
            faults = []
            for model in self.case.models:
                if (fault := self._fault_under(inputs, output, *self.case.under(model))) is None:
                    return None
                faults.append(fault)
            return faults[0]
        except Undecidable as error:
            self.exhausted += isinstance(error, TooManyResults)
            return None

    def _fault_under(self, inputs: dict[str, int], output: int, ours: Environment, theirs: Environment) -> Fault | None:
        allowed = self._results(self.case.source[output], inputs, ours, generous=True)
        if None in allowed:
            return None
        for index, value in enumerate(self._results(self.case.target[output], inputs, theirs)):
            if value not in allowed and (not self._is_unlistable(output) or self._apart(inputs, output, value)):
                return Fault(inputs, output, value, as_written=index == 0)
        return None

    def _results(self, root: Term, inputs: Mapping[str, int], environment: Environment,
                 generous: bool = False) -> list[int | None]:
        """The written result, then the others permitted. The source gets the benefit of any doubt."""
        key = root, environment, generous
        explorer = self._explorers.get(key) or self._explorers.setdefault(key, Explorer([root], environment, generous))
        if self.case.licensed and (self.case.has_modes or any(term.flags for term in explorer.order)):
            return [value for (value,) in explorer.outcomes(inputs)]
        kernel = ExactKernel(environment, inputs)
        state: State = Interpreter(kernel, environment).states(explorer.order)[root]
        if kernel.doubts:
            raise Undecidable(min(kernel.doubts))
        return [bits_of(root, state)]

    def _is_unlistable(self, output: int) -> bool:
        if output not in self._unlistable:
            self._unlistable[output] = bool(regroupable(ordered([self.case.source[output]])))
        return self._unlistable[output]

    def _apart(self, inputs: Mapping[str, int], output: int, value: int | None) -> bool:
        """Whether the sides differ over the reals, by far more than any regrouping's rounding could make up."""
        from semantics.reals import real_values

        ours, theirs = self.case.source[output], self.case.target[output]
        reals = real_values([ours, theirs], inputs)
        if value is None or any(term.op not in _CONTINUOUS or not real.denominator for term, real in reals.items()):
            return False
        result = decode(theirs.format, value)
        margin = Fraction(1, 1 << min(term.format.precision for term in reals) // 2)
        sizes: list[Fraction] = [
            abs(real.fraction()) for term, real in reals.items() if term.op != "constant" and not real.is_zero
        ]
        # A regrouping may overflow, underflow or absorb a term, unless every value is of a moderate size.
        if not result.denominator or any(not margin <= size <= 1 / margin ** 2 for size in sizes):
            return False
        gap: Fraction = abs(reals[ours].fraction() - reals[theirs].fraction())
        error: Fraction = abs(result.fraction() - reals[theirs].fraction())
        return gap > margin * max(sizes, default=1) and error <= gap / 4
