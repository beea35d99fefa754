from dataclasses import replace

from proofs.cases import RelatedClaims, cases_of
from proofs.prover import judge
from semantics.environment import DYNAMIC, Environment
from tests.proofs.expressions import claim


def in_every_mode(question):
    return [replace(question, environment=Environment(mode)) for mode in DYNAMIC.cases()]


def test_claims_that_share_their_terms_keep_their_own_verdicts():
    related, questions = RelatedClaims(), in_every_mode(claim("add(mul(a, b), c)", "mad(a, b, c)"))
    shared = [judge(question, related=related) for question in questions]
    assert shared == [judge(question) for question in questions]
    assert {verdict.kind for verdict in shared} >= {"exact", "wrong"}


def test_claims_are_alike_only_where_no_operation_heeds_the_difference():
    def essences(source, target):
        related = RelatedClaims()
        return len({related.essence(question) for question in in_every_mode(claim(source, target))})

    assert essences("neg(neg(a))", "a") == 1
    assert essences("add(a, b)", "add(b, a)") == 9


def test_a_case_with_other_roots_knows_its_own_terms():
    (case,), (other,) = cases_of(claim("a", "a")), cases_of(claim("a", "add(a, b)"))
    assert list(case.inputs) == ["a"]
    assert sorted(replace(case, target=other.target).inputs) == ["a", "b"]
