"""The graphs of a case, and all that follows from them alone. Cases that differ only in their modes share one."""

from collections.abc import Sequence
from functools import cached_property

from proofs.correspondence import Correspondence
from proofs.explicit.rewriting import made_explicit
from semantics.expansion import RECIPROCAL
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import Format, Type
from semantics.operations import OPERATIONS
from semantics.terms import Term, ordered, transform

Roots = tuple[Term, ...]


class Graphs:
    """They are expanded (`semantics.expansion`)."""

    def __init__(self, source: Roots, target: Roots, assumptions: Roots) -> None:
        self.source, self.target, self.assumptions = source, target, assumptions
        self._explicit: dict[tuple[bool, bool], tuple[Graphs | None, tuple[int, ...]]] = {}
        self._written: dict[Flags, Graphs] = {}
        self._against_written: dict[Flags, Graphs] = {}

    def are(self, source: Roots, target: Roots, assumptions: Roots) -> bool:
        return self.source == source and self.target == target and self.assumptions == assumptions

    @cached_property
    def source_order(self) -> list[Term]:
        return ordered(self.source)

    @cached_property
    def target_order(self) -> list[Term]:
        return ordered(self.target)

    @cached_property
    def terms(self) -> list[Term]:
        return self.source_order + self.target_order + ordered(self.assumptions)

    @cached_property
    def inputs(self) -> dict[str, Type]:
        return {term.detail: term.type for term in self.terms if term.op == "input"}

    @cached_property
    def formats(self) -> list[Format]:
        return [type_ for type_ in dict.fromkeys(term.type for term in self.terms) if isinstance(type_, Format)]

    @cached_property
    def source_flags(self) -> Flags:
        return NO_FLAGS.union(*[term.flags for term in self.source_order])

    @cached_property
    def flushable(self) -> tuple[list[Format], list[Format]]:
        """The formats whose input mode some operation heeds, and those whose output mode."""
        operations = [term for term in self.terms if term.args]
        read = {arg.type for term in operations if OPERATIONS[term.op].flushes_operands for arg in term.args}
        computed = {term.type for term in operations if OPERATIONS[term.op].rounds}
        return [fmt for fmt in self.formats if fmt in read], [fmt for fmt in self.formats if fmt in computed]

    @cached_property
    def correspondence(self) -> Correspondence:
        return Correspondence(self.source, self.target, self.source_order, self.target_order)

    def explicit(self, nan_bits: bool, target_is_machine: bool) -> tuple["Graphs", tuple[int, ...]]:
        """With their choices of NaNs made explicit, and for each output the original one that it is about."""
        key = nan_bits, target_is_machine
        if key not in self._explicit:
            found = made_explicit(self.source, self.target, self.assumptions, self.terms, *key)
            roots = found.source, found.target, found.assumptions
            self._explicit[key] = None if self.are(*roots) else Graphs(*roots), found.subjects
        changed, subjects = self._explicit[key]
        return changed or self, subjects

    def written(self, source_keeps: Flags) -> "Graphs":
        if source_keeps not in self._written:
            self._written[source_keeps] = Graphs(without_flags(self.source, source_keeps), without_flags(self.target),
                                                 self.assumptions)
        return self._written[source_keeps]

    def against_written(self, source_loses: Flags) -> "Graphs":
        """The target has no flags, and the source all but these."""
        if source_loses not in self._against_written:
            self._against_written[source_loses] = Graphs(without(self.source, source_loses),
                                                         without_flags(self.target), self.assumptions)
        return self._against_written[source_loses]


def without_flags(roots: Sequence[Term], kept: Flags = NO_FLAGS) -> tuple[Term, ...]:
    """Expanded graphs with the same written results and no flags but `kept`."""

    def strip(term: Term, args: tuple[Term, ...]) -> Term:
        if term.op == "fmul" and RECIPROCAL in term.args[1].flags:
            return Term("fdiv", term.type, (args[0], args[1].args[1]), term.flags & kept, label=term.label,
                        rounding=term.rounding)
        return term.rebuilt(args, term.flags & kept) if args else term

    return transform(roots, strip)


def without(roots: Sequence[Term], flags: Flags) -> tuple[Term, ...]:
    return transform(roots, lambda term, args: term.rebuilt(args, term.flags - flags) if args else term)
