"""The stages that put a case to a solver."""

from proofs.cases import Case
from proofs.search.replay import Replay
from proofs.smt.abstraction import AbstractKernel
from proofs.smt.bit_blasting import BitKernel
from proofs.smt.obligations import Obligation
from proofs.smt.solvers import Budget, ask_in_child, ask_z3
from proofs.smt.text import Script, real
from proofs.verdicts import Method
from semantics.exact import decode
from semantics.flags import Licence
from semantics.terms import Term

MAX_ABSTRACT_TERMS = 120
MAX_BLASTED_TERMS = 300
MAX_SOURCE_RUNS = 48
MAX_EXPONENT_BITS = 15  # Beyond, a format's limits are numerals too long for Z3 to work with.

_REAL_OPERATIONS = {"fadd": "(+ {} {})", "fsub": "(- {} {})", "fmul": "(* {} {})", "fneg": "(- {})", "fpext": "{}",
                    "fma": "(+ (* {} {}) {})", "mad": "(+ (* {} {}) {})"}


def fits_abstraction(case: Case) -> bool:
    return (sum(bool(term.args) for term in case.terms) <= MAX_ABSTRACT_TERMS
            and all(fmt.exponent_bits <= MAX_EXPONENT_BITS for fmt in case.formats))


class AbstractQueries:
    """A case put to Z3 over abstract rounding. A query that has a model is not asked again."""

    def __init__(self, case: Case, withheld: frozenset[Licence] = frozenset(), written_target: bool = False,
                 kernel: AbstractKernel | None = None) -> None:
        self._case, self._withheld, self._kernel = case, withheld, kernel or AbstractKernel()
        unrounded = {name: self._kernel.arbitrary(f"e{index}") for index, name in enumerate(sorted(case.contracted))}
        self._obligation = Obligation(self._kernel, case, written_target, unrounded)
        self._goals = [self._obligation.unmatched(withheld)]
        self._asked: set[frozenset[str]] = set()
        self._is_naming = written_target
        self._has_more_goals = False

    def with_few_axioms(self, budget: Budget) -> bool:
        """Quick either way, and mostly enough."""
        if not self._is_naming and self._refuted(budget, 0.6, self._goals[:1]):
            return True
        if not self._has_more_goals:
            self._goals += self._obligation.unmatched_by_all(1, self._withheld, budget)
            self._has_more_goals = True
        return self._refuted(budget, 1.0, self._goals)

    def with_every_axiom(self, budget: Budget) -> bool:
        if self.with_few_axioms(budget.share(budget.left / 2)):
            return True
        kernel = self._kernel
        facts = [*kernel.relations(), *self._goals]
        limits = list(kernel.pin(self._case.tininess))
        if not kernel.needs_pinning() and self._refuted(budget, 0.3, facts):
            return True
        if self._refuted(budget, 0.5, limits + facts):
            return True
        more = self._obligation.unmatched_by_all(MAX_SOURCE_RUNS, self._withheld, budget)
        return self._refuted(budget, 1.0, limits + facts + more)

    def _refuted(self, budget: Budget, share: float, facts: list[str]) -> bool:
        if frozenset(facts) in self._asked:
            return False
        query = self._kernel.script.text(*dict.fromkeys(facts))
        answer = ask_z3(query, budget.share(budget.left * share), "abstraction")
        if answer == "sat":
            self._asked.add(frozenset(facts))
        return answer == "unsat"


def proved_abstractly(case: Case, budget: Budget) -> bool:
    return AbstractQueries(case).with_every_axiom(budget)


def confirmed(case: Case, regrouped: bool, budget: Budget) -> Method | None:
    """Has Z3 prove again, and independently, what the normal form proved."""
    if not fits_abstraction(case):
        return None
    if regrouped:
        return Method.REALS if equal_over_reals(case, budget) else None
    return Method.ABSTRACTION if proved_abstractly(case, budget.share(budget.left / 2)) else None


def refuted_by_z3(case: Case, budget: Budget) -> bool:
    """Has Z3 find, bit by bit, an input of its own that replays as a fault. Raises NoInstruction."""
    answer, inputs = blasted(case, "z3", budget)
    return answer == "sat" and Replay(case, budget).first_fault(inputs) is not None


def equal_over_reals(case: Case, budget: Budget) -> bool:
    """Whether both sides are the same polynomial."""
    script = Script()
    values: dict[Term, str] = {}
    for term in case.source_order + case.target_order:
        if term.op == "input":
            values[term] = script.declare(script.input_symbol(term.detail), "Real")
        elif term.op in _REAL_OPERATIONS:
            values[term] = script.define("Real", _REAL_OPERATIONS[term.op].format(*(values[x] for x in term.args)))
        elif term.op == "constant" and (number := decode(term.format, term.detail)).denominator:
            values[term] = real(number.fraction())
        else:
            return False
    differences = " ".join(f"(distinct {values[a]} {values[b]})" for a, b in zip(case.source, case.target, strict=True))
    return ask_z3(script.text(f"(or false {differences})"), budget, "reals") == "unsat"


def blasted(case: Case, solver: str, budget: Budget) -> tuple[str, dict[str, int]]:
    """The solver's answer and, if `sat`, its input, yet to be replayed. Raises NoInstruction."""
    kernel = BitKernel()
    obligation = Obligation(kernel, case)
    goals = dict.fromkeys(
        [obligation.unmatched(), obligation.unmatched(chooser=lambda site, options, _: options[0][1])]
    )
    symbols = kernel.script.inputs
    answer, values = ask_in_child(solver, kernel.script.text(*goals), list(symbols.values()), budget)
    return answer, {name: values.get(symbol, 0) for name, symbol in symbols.items()}
