"""A rule in one setting: its guards decided, its sides as terms, and the claim that the prover judges."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from fmacontract.rules.guards import NOUNDEF, VALUE_TESTS, any_of, holds_in, negation
from fmacontract.rules.literals import fits, literal_bits
from fmacontract.rules.model import CONSTANT, LITERAL, VALUE, Guard, Node, Rule, Setting, nodes_under
from proofs.claims import EVERY_TININESS, Claim
from semantics.environment import Rounding, Tininess
from semantics.evaluation import evaluate
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import BOOL
from semantics.integer_poison import undefined_condition, with_poison
from semantics.operations import OPERATIONS, Detail
from semantics.terms import Term, apply, constant, inputs_of, ordered, reflagged, variable

DIVISION_OUTPUT = 1  # Where a rule divides integers, the claim has this output too.


def terms_of(roots: Iterable[Node], setting: Setting, *, flags: bool = True) -> tuple[Term, ...]:
    """Fresh terms for the nodes. Values and symbolic constants become inputs of the same name."""
    roots = list(roots)
    terms: dict[Node, Term] = {}
    for node in nodes_under(roots):
        type_ = setting.type(node.role)
        if node.op in (VALUE, CONSTANT):
            terms[node] = variable(node.name, type_)
        elif node.op == LITERAL:
            terms[node] = constant(type_, literal_bits(node.detail, type_))
        else:
            detail = int(node.detail) if OPERATIONS[node.op].detail is Detail.CLASS_MASK else node.detail or None
            term = Term(node.op, type_, tuple(terms[arg] for arg in node.args), node.flags if flags else NO_FLAGS,
                        detail, "" if node.name.isdigit() else node.name, _rounding(node, setting))
            terms[node] = with_poison(term)
    return tuple(terms[root] for root in roots)


def _rounding(node: Node, setting: Setting) -> Rounding | None:
    rounding = node.rounding or setting.rounding
    rounds = OPERATIONS[node.op].flushes_operands
    return rounding if rounds and rounding is not Rounding.NEAREST_EVEN else None


def condition(guard: Guard, setting: Setting) -> bool | Term:
    """The guard's truth where formats and modes decide it, and otherwise an i1 term over the rule's inputs."""
    return _holds_outright(guard, setting) or _on_values(guard, setting) or False


def _holds_outright(guard: Guard, setting: Setting) -> bool:
    return any(holds_in(test, setting) for test in guard.tests if test.name not in VALUE_TESTS)


def _on_values(guard: Guard, setting: Setting) -> Term | None:
    """The guard's tests of values, which depend on no denormal mode."""
    open_tests = []
    for test in guard.tests:
        if test.name in VALUE_TESTS:
            term = VALUE_TESTS[test.name].condition(*terms_of(test.values, setting, flags=False))
            open_tests.append(negation(term) if test.negated else term)
    return any_of(open_tests) if open_tests else None


def decide(guard: Guard, setting: Setting, constants: Mapping[str, int]) -> bool | None:
    """Whether a guard holds, given the bits of the names that matched constants; None if that depends on others."""
    term = condition(guard, setting)
    if isinstance(term, bool):
        return term
    if not inputs_of([term]).keys() <= constants.keys():
        return None
    return evaluate([term], dict(constants), setting.environment) == (1,)


def claim_of(rule: Rule, setting: Setting, tininess: tuple[Tininess, ...] = EVERY_TININESS) -> Claim | None:
    """None where the types and modes keep the rule from firing."""
    return TypedRule(rule, setting).claim_in(setting, tininess)


class TypedRule:
    """A rule with its types and rounding chosen. Its claims in all environments have the same terms."""

    def __init__(self, rule: Rule, setting: Setting, source_flags: Flags = NO_FLAGS) -> None:
        """`source_flags` are added to every operation of the source."""
        self._rule, self._setting, self._source_flags = rule, setting, source_flags
        self._is_well_typed = all(_is_well_typed(node, setting) for node in rule.nodes)
        self._guards = [guard for guard in rule.requires if not _well_defined(guard)]
        self._conditions: dict[Guard, Term | None] = {}
        values = {node.name for node in rule.nodes if node.op == VALUE and rule.version > 1}
        self._poisonable = frozenset(values.difference(map(_well_defined, rule.requires)))

    def claim_in(self, setting: Setting, tininess: tuple[Tininess, ...]) -> Claim | None:
        """For a setting that differs from the first at most in its environment."""
        if not self._is_well_typed:
            return None
        assumptions = []
        for guard in self._guards:
            if _holds_outright(guard, setting):
                continue
            if guard not in self._conditions:
                self._conditions[guard] = _on_values(guard, setting)
            if (assumption := self._conditions[guard]) is None:
                return None
            assumptions.append(assumption)
        environment = setting.environment
        if self._rule.version == 1:
            environment = replace(environment, nan_bits=False, is_version_1=True)
        source, target = self._sides
        return Claim(source, target, environment, tininess, tuple(assumptions), self._rule.ulps,
                     poisonable=self._poisonable)

    @cached_property
    def _sides(self) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
        source, target = terms_of([self._rule.source], self._setting), terms_of([self._rule.target], self._setting)
        if self._rule.version > 1:
            source, target = _with_undefined_behaviour(source, target)
        return reflagged(source, add=self._source_flags) if self._source_flags else source, target


def _with_undefined_behaviour(source: tuple[Term, ...], target: tuple[Term, ...]) -> tuple[tuple[Term, ...], ...]:
    """A source that divides by zero permits anything. One more output shows where only the target does."""
    ours, theirs = map(_divides_badly, (source, target))
    if ours is None and theirs is None:
        return source, target
    never = constant(BOOL, 0)
    return tuple(apply("poison_if", ours or never, root) for root in (*source, never)), (*target, theirs or never)


def _divides_badly(roots: tuple[Term, ...]) -> Term | None:
    faults: list[Term] = []
    for term in ordered(roots):
        if undefined_condition(term):
            # A poison dividend may be any value, and a poison divisor may be zero.
            least = constant(term.type, 1 << term.type.width - 1)
            args = [apply("select", apply("is_poison", arg, to=BOOL), worst, arg)
                    for arg, worst in zip(term.args, (least, constant(term.type, 0)), strict=True)]
            faults += filter(None, [undefined_condition(term.rebuilt(args))])
    return any_of(faults) if faults else None


def _is_well_typed(node: Node, setting: Setting) -> bool:
    type_ = setting.type(node.role)
    if not node.args:
        return node.op != LITERAL or fits(node.detail, type_)
    return OPERATIONS[node.op].signature.admits([setting.type(arg.role) for arg in node.args], type_)


def _well_defined(guard: Guard) -> str | None:
    """The operand's name, if the guard says only that it is not poison."""
    test, *others = guard.tests
    if others or test.name != NOUNDEF or test.negated or test.values[0].op != VALUE:
        return None
    return test.values[0].name
