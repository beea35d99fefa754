"""A claim covers one pass of a loop, so it must not let the source choose anew on each pass what it chose before it.

Each value that enters a loop is tied to the target's value from the same block, which is computed as seldom. Where the
target has none, as for a product fused into the loop, the source loses that operation's choices instead.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from fmacontract.equivalence.alignment import Alignment, Sink
from fmacontract.ir.control_flow import reachable
from fmacontract.ir.model import Block, Function
from fmacontract.ir.terms import TermBuilder
from proofs.claims import Claim
from proofs.context import contracting_user
from proofs.correspondence import fingerprints
from semantics.environment import FLUSH, IEEE
from semantics.expansion import expand
from semantics.formats import BOOL, Format
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Term, apply, constant, ordered, transform

_OWN_CHOICES = frozenset({"nsz", "arcp"})


class ChoiceInLoop(Exception):
    """The source's term chooses before a loop, and nothing in the target stands for that choice."""


def tied_across_loops(claim: Claim, sinks: Sequence[Sink], alignment: Alignment, old: TermBuilder,
                      new: TermBuilder) -> Claim:
    """The claim with any further outputs after its own. `sinks` has one entry for each of those."""
    if len(alignment.source.blocks) == 1:
        return claim
    homes = _homes(alignment.source, old, claim.source)
    repeats = cache(lambda block, since: block is not since and block in reachable(block.successors, avoiding=since))
    uses: list[tuple[Term, Term | None, Block]] = [(arg, term, homes[term]) for term in homes for arg in term.args]
    uses += [(root, None, sink.user.block) for root, sink in zip(claim.source, sinks, strict=True)]
    pending = [(value, user) for value, user, block in uses if value in homes and repeats(block, homes[value])]
    if not pending:
        return claim
    twins = _twins(homes, {term: alignment.partners[block]
                           for term, block in _homes(alignment.target, new, claim.target).items()})
    ties: dict[Term, Term] = {}
    rounded_reads: set[tuple[Term, Term | None]] = set()
    untied: set[Term] = set()
    while pending:
        value, user = pending.pop()
        if twin := twins.get(value):
            ties[value] = twin
            if _contracts(value) and not _contracts(twin):
                rounded_reads.add((value, user))
            continue
        _expect_no_other_choice(claim, value, user)
        if value not in untied:
            untied.add(value)
            operands = [(arg, value) for arg in value.args if arg in homes]
            pending += operands
            if OPERATIONS[value.op].kind is not Kind.SIGN:
                rounded_reads.update(operands)

    def restricted(term: Term, args: tuple[Term, ...]) -> Term:
        if not args:
            return term
        reads = [apply("select", constant(BOOL, 1), arg, arg) if (before, term) in rounded_reads else arg
                 for before, arg in zip(term.args, args, strict=True)]
        return term.rebuilt(reads, term.flags - _OWN_CHOICES if term in untied else None)

    source = transform([*claim.source, *ties], restricted)
    target = (*claim.target, *ties.values())
    unrounded = [i for i in range(len(claim.source), len(source)) if _contracts(source[i]) and _contracts(target[i])]
    return replace(claim, source=(*source, *(contracting_user(source[i], str(i)) for i in unrounded)),
                   target=(*target, *(contracting_user(target[i], str(i)) for i in unrounded)))


def _homes(function: Function, builder: TermBuilder, roots: Sequence[Term]) -> dict[Term, Block]:
    """The block of each operation under `roots`, operands first."""
    blocks = {term: instruction.block for instruction in function.instructions()
              for term in builder.made_by(instruction)}
    order = ordered(roots)
    for term in reversed(order):
        # One instruction can make several terms; the inner ones belong with their user.
        for arg in term.args if term in blocks else ():
            blocks.setdefault(arg, blocks[term])
    return {term: blocks[term] for term in order if term.args and term in blocks}


def _twins(ours: dict[Term, Block], theirs: dict[Term, object]) -> dict[Term, Term]:
    """Equal functions of the same block pair up from the last. A wrong guess only loses the proof."""
    prints: dict[Term, int] = {}
    roots = [*ours, *theirs]
    expanded = expand(roots, reciprocals=False)
    fingerprints(ordered(expanded), prints)
    keys = {term: (term.type, prints[twin]) for term, twin in zip(roots, expanded, strict=True)}
    found: dict[object, list[Term]] = {}
    for term, block in theirs.items():
        found.setdefault((block, keys[term]), []).append(term)
    return {term: alike.pop() if len(alike) > 1 else alike[0] for term, block in reversed(ours.items())
            if (alike := found.get((block, keys[term])))}


def _contracts(term: Term) -> bool:
    while term.op in ("fneg", "fabs"):
        term = term.args[0]
    return "contract" in term.flags and isinstance(term.type, Format)


def _expect_no_other_choice(claim: Claim, value: Term, user: Term | None) -> None:
    """Those that no flag carries: an fmuladd's, and a flush that is skipped where the user does not make up for it."""
    if OPERATIONS[value.op].kind in (Kind.SIGN, Kind.BITS):
        return
    modes = {claim.environment.mode(term.type) for term in (value, *value.args) if isinstance(term.type, Format)}
    flushed_again = user is not None and OPERATIONS[user.op].kind in (Kind.ARITHMETIC, Kind.READER)
    if value.op == "fmuladd" or not modes <= ({IEEE, FLUSH} if flushed_again else {IEEE}):
        raise ChoiceInLoop(value.label)
