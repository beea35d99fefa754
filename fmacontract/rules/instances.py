"""A rule in one setting: its guards decided, its sides as terms, and the claim that the prover judges."""

from collections.abc import Iterable, Mapping

from fmacontract.rules.guards import VALUE_TESTS, any_of, holds_in, negation
from fmacontract.rules.model import CONSTANT, LITERAL, VALUE, Guard, Node, Rule, Setting, nodes_under
from proofs.claims import EVERY_TININESS, Claim
from semantics.environment import Tininess
from semantics.evaluation import evaluate
from semantics.formats import Format
from semantics.literals import parse_number
from semantics.terms import Term, constant, inputs_of, variable


def literal_bits(text: str, fmt: Format) -> int:
    """A literal's value in a format, rounded to nearest. Raises ValueError for what is no number."""
    named = {"min_normal": fmt.min_normal_bits, "max_finite": fmt.infinity_bits - 1}.get(text.lstrip("+-"))
    if named is None:
        return parse_number(fmt, text)
    return named | fmt.sign_bit if text.startswith("-") else named


def terms_of(roots: Iterable[Node], setting: Setting, *, flags: bool = True) -> tuple[Term, ...]:
    """Fresh terms for the nodes. Values and symbolic constants become inputs of the same name."""
    roots = list(roots)
    terms: dict[Node, Term] = {}
    for node in nodes_under(roots):
        type_ = setting.type(node.role)
        if node.op in (VALUE, CONSTANT):
            terms[node] = variable(node.name, type_)
        elif node.op == LITERAL:
            terms[node] = constant(type_, literal_bits(node.detail, setting.format(node.role)))
        else:
            terms[node] = Term(node.op, type_, tuple(terms[arg] for arg in node.args),
                               node.flags if flags else frozenset(), node.detail or None,
                               "" if node.name.isdigit() else node.name)
    return tuple(terms[root] for root in roots)


def condition(guard: Guard, setting: Setting) -> bool | Term:
    """The guard's truth where formats and modes decide it, and otherwise an i1 term over the rule's inputs."""
    open_tests = []
    for test in guard.tests:
        if test.name in VALUE_TESTS:
            term = VALUE_TESTS[test.name].condition(*terms_of(test.values, setting, flags=False))
            open_tests.append(negation(term) if test.negated else term)
        elif holds_in(test, setting):
            return True
    return any_of(open_tests) if open_tests else False


def decide(guard: Guard, setting: Setting, constants: Mapping[str, int]) -> bool | None:
    """Whether a guard holds, given the bits of the names that matched constants; None if that depends on others."""
    term = condition(guard, setting)
    if isinstance(term, bool):
        return term
    if not inputs_of([term]).keys() <= constants.keys():
        return None
    return evaluate([term], dict(constants), setting.environment) == (1,)


def claim_of(rule: Rule, setting: Setting, tininess: tuple[Tininess, ...] = EVERY_TININESS) -> Claim | None:
    """None where the formats and modes keep the rule from firing."""
    conditions = [condition(guard, setting) for guard in rule.requires]
    if False in conditions:
        return None
    assumptions = tuple(term for term in conditions if isinstance(term, Term))
    return Claim(terms_of([rule.source], setting), terms_of([rule.target], setting), setting.environment, tininess,
                 assumptions, rule.ulps)
