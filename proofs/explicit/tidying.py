"""Takes out trips through integers that only move a value or change its sign, so that fewer NaNs' bits are read."""

from collections.abc import Sequence

from proofs.explicit.building import TRUE
from semantics.formats import Format, Integer
from semantics.poison import poison_if
from semantics.terms import Term, apply, transform


def without_needless_bitcasts(roots: Sequence[Term]) -> tuple[Term, ...]:
    return transform(roots, _tidied)


def as_floats(ours: Term, theirs: Term) -> tuple[Term, Term]:
    """A pair of outputs, as floating-point values if either is the bits of one."""
    for side in (ours, theirs):
        while side.op == "poison_if":
            side = side.args[1]
        if (value := _float_behind(side)) is not None:
            return _as_float(ours, value.format), _as_float(theirs, value.format)
    return ours, theirs


def _as_float(bits: Term, fmt: Format) -> Term:
    if bits.op == "poison_if":
        return poison_if(bits.args[0], _as_float(bits.args[1], fmt))
    value = _float_behind(bits)
    return value if value is not None and value.type == fmt else apply("bitcast", bits, to=fmt)


def _float_behind(bits: Term) -> Term | None:
    reads_float = bits.op == "bitcast" and isinstance(bits.type, Integer) and isinstance(bits.args[0].type, Format)
    return bits.args[0] if reads_float else None


def _tidied(term: Term, args: tuple[Term, ...]) -> Term:
    if term.op == "bitcast" and isinstance(term.type, Format):
        if isinstance(args[0].type, Format):
            args = (apply("bitcast", args[0], to=Integer(term.type.width)),)
        if (value := _float_behind(args[0])) is not None and value.type == term.type:
            return _uncontracted(value)
    if term.op == "copysign" and args[0] is args[1] and not term.flags:
        return _uncontracted(args[0])
    if term.op in ("xor", "and", "or") and not term.flags:
        for bits, mask in (args, args[::-1]):
            if (value := _float_behind(bits)) is not None and mask.op == "constant" and (
                    signed := _sign_change(term.op, _uncontracted(value), mask.detail)):
                return apply("bitcast", signed, to=term.type, label=term.label)
    return term if args == term.args else term.rebuilt(args)


def _uncontracted(value: Term) -> Term:
    """Contraction looks through neither a bitcast nor this."""
    return apply("select", TRUE, value, value) if value.args else value


def _sign_change(op: str, value: Term, mask: int) -> Term | None:
    sign = value.format.sign_bit
    if op == "and":
        return apply("fabs", value) if mask == sign - 1 else None
    return apply("fneg", value if op == "xor" else apply("fabs", value)) if mask == sign else None
