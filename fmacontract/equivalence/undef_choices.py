"""The source may take any value for each `undef`. These are the ones that compilers take."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from proofs.claims import Claim
from semantics.formats import Format, Type
from semantics.poison import is_poison
from semantics.terms import Term, apply, constant, ordered, transform


def with_undef_chosen(claim: Claim, undefs: Collection[Term]) -> Iterator[Claim]:
    """Claims whose source permits no more than this one's, each with one kind of value for every undef."""
    used = [term for term in ordered(claim.source) if term in undefs] if undefs else []
    if not used:
        return
    leaves = [term for term in ordered(claim.target) if not term.args]
    candidates = {term: _candidates(term.type, leaves, claim.poisonable) for term in used}
    for index in range(max(map(len, candidates.values()))):
        chosen = {term: values[index % len(values)] for term, values in candidates.items()}
        yield replace(claim, source=_substituted(claim.source, chosen))


def _candidates(type_: Type, leaves: list[Term], poisonable: Collection[str]) -> list[Term]:
    own = [_unless_poison(leaf) if leaf.detail in poisonable else leaf for leaf in leaves if leaf.type == type_]
    if isinstance(type_, Format):
        special = [type_.nan_bits, 0, type_.sign_bit, type_.one_bits, type_.infinity_bits]
    else:
        special = [0, 1, (1 << type_.width) - 1]
    return [*(constant(type_, bits) for bits in special), *own[:3]]


def _unless_poison(term: Term) -> Term:
    return apply("select", is_poison(term), constant(term.type, 0), term)


def _substituted(roots: tuple[Term, ...], chosen: dict[Term, Term]) -> tuple[Term, ...]:
    return transform(roots, lambda term, args: chosen.get(term) or term.rebuilt(args))
