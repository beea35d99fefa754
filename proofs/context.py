"""A rewrite inside a larger computation, where contraction can reach across its edges."""

from collections.abc import Collection
from dataclasses import replace

from proofs.claims import Claim
from semantics.flags import CONTRACT
from semantics.formats import Format, Type
from semantics.terms import Term, apply, transform, variable


def contracted_value(name: str, type_: Type) -> Term:
    """Stands for any `contract` result: an fma of fresh inputs has an unrounded value about which nothing is known."""
    return apply("fma", *(variable(f"{name}<{part}>", type_) for part in "abc"), flags=CONTRACT, label=name)


def contracting_user(value: Term, name: str) -> Term:
    """Stands for any `contract` user: it shows every bit of what it reads, rounded or not."""
    return apply("fma", value, *(variable(f"<user {name}><{part}>", value.type) for part in "bc"), flags=CONTRACT)


def in_context(claim: Claim, contracted_inputs: Collection[str], contracted_users: bool) -> Claim:
    """The claim where the named inputs are `contract` results and, if asked, each output also has a `contract` user."""

    def inside(roots: tuple[Term, ...]) -> tuple[Term, ...]:
        stand_ins: dict[str, Term] = {}

        def change(term: Term, args: tuple[Term, ...]) -> Term:
            if term.op == "input" and term.detail in contracted_inputs:
                return stand_ins.setdefault(term.detail, contracted_value(term.detail, term.type))
            return term.rebuilt(args) if args else term

        return transform(roots, change)

    def used(roots: tuple[Term, ...]) -> tuple[Term, ...]:
        return roots + tuple(contracting_user(root, str(index)) for index, root in enumerate(roots)
                             if contracted_users and isinstance(root.type, Format))

    return replace(claim, source=used(inside(claim.source)), target=used(inside(claim.target)),
                   assumptions=inside(claim.assumptions))
