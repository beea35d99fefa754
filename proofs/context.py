"""A rewrite inside a larger computation, where contraction can reach across its edges."""

from collections.abc import Collection
from dataclasses import replace

from proofs.claims import Claim
from semantics.flags import CONTRACT
from semantics.formats import Format, Type
from semantics.terms import Term, apply, transform, variable


def _contracted_value(name: str, type_: Type) -> Term:
    """Stands for any `contract` result: an fma of fresh inputs has an unrounded value about which nothing is known."""
    return apply("fma", *(variable(f"{name}<{part}>", type_) for part in "abc"), flags=CONTRACT, label=name)


def contracting_user(value: Term, name: str) -> Term:
    """Stands for any `contract` user: it shows every bit of what it reads, rounded or not."""
    return apply("fma", value, *(variable(f"<user {name}><{part}>", value.type) for part in "bc"), flags=CONTRACT)


def in_context(claim: Claim, contracted_inputs: Collection[str], contracted_users: bool) -> Claim:
    """The claim where the named inputs are `contract` results and, if asked, each output also has a `contract` user."""

    types = {name: type_ for name, type_ in claim.inputs().items() if name in contracted_inputs}

    def inside(roots: tuple[Term, ...], outputs: bool = True) -> tuple[Term, ...]:
        stand_ins = {name: _contracted_value(name, type_) for name, type_ in types.items()}
        roots = transform(roots, lambda term, args: term.rebuilt(args) if args else stand_ins.get(term.detail, term))
        if not outputs:
            return roots
        users = [contracting_user(root, str(index)) for index, root in enumerate(roots)
                 if contracted_users and isinstance(root.type, Format)]
        # The stand-ins may have other users, so the source may not choose them differently from the target.
        return (*roots, *users, *stand_ins.values())

    return replace(claim, source=inside(claim.source), target=inside(claim.target),
                   assumptions=inside(claim.assumptions, outputs=False))
