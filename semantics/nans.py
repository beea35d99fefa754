"""Where a NaN's bits come from: some operations keep an operand's, and arithmetic makes new ones."""

from collections.abc import Iterable, Sequence

from semantics.formats import Format
from semantics.operations import OPERATIONS, Kind, operand_with_nan_bits
from semantics.terms import Term


def is_computed(term: Term) -> bool:
    """Whether a NaN here may have either sign, and the preferred payload or that of a NaN operand."""
    return bool(term.args) and OPERATIONS[term.op].kind is Kind.ARITHMETIC


def kept_operands(term: Term) -> tuple[Term, ...]:
    """The operands among which a floating-point term finds its bits, but for the sign."""
    if term.op in ("select", "poison_if"):
        return term.args[1:]
    if term.op == "copysign" or (term.args and OPERATIONS[term.op].kind is Kind.SIGN):
        return term.args[:1]
    return ()


def payload_operands(term: Term) -> tuple[Term, ...]:
    """The operands whose payload a NaN here may have."""
    if is_computed(term):
        return tuple(arg for arg in term.args if isinstance(arg.type, Format))
    return kept_operands(term)


def always_quiets(term: Term) -> bool:
    """Other arithmetic may pass a signalling NaN on. So may a `canonicalize` of arithmetic, which LLVM may drop."""
    return term.op == "canonicalize" and not is_always_computed(term.args[0])


def is_never_nan(term: Term) -> bool:
    """Plainly so, unless it is poison."""
    if term.op == "constant":
        return not term.format.is_nan(term.detail)
    return "nnan" in term.flags or (is_computed(term) and not payload_operands(term))


def is_always_computed(root: Term) -> bool:
    """Whether every NaN that it can be is one that arithmetic made, but for the sign."""
    seen, stack = {root}, [root]
    while stack:
        term = stack.pop()
        if is_never_nan(term) or is_computed(term):
            continue
        kept = kept_operands(term)
        if not kept:
            return False
        stack += set(kept) - seen
        seen.update(kept)
    return True


def heeds_signalling(term: Term) -> bool:
    return bool(term.args) and OPERATIONS[term.op].heeds_signalling and "nnan" not in term.flags


def read_as_bits(order: Iterable[Term]) -> list[Term]:
    """The values whose sign or payload an operation reads, even where they are NaN."""
    return [term.args[index] for term in order if term.args and (index := operand_with_nan_bits(term)) is not None]


def computed_behind(values: Sequence[Term]) -> list[Term]:
    """The arithmetic whose NaNs can be the given values', with no other arithmetic between."""
    seen: dict[Term, None] = {}
    stack = [term for term in reversed(values) if isinstance(term.type, Format)]
    while stack:
        term = stack.pop()
        if term not in seen and not is_never_nan(term):
            seen[term] = None
            stack += reversed(kept_operands(term))
    return [term for term in seen if is_computed(term)]
