"""A claim in one concrete mode, which is what each stage of the prover works on."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

from proofs.claims import Claim
from proofs.explicit.rewriting import made_explicit
from proofs.poison_inputs import with_switches
from semantics.environment import IEEE, Denormal, DenormalMode, Environment, Tininess
from semantics.expansion import RECIPROCAL, expand
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import FLOAT, Format, Type
from semantics.interpreter import Site
from semantics.nans import heeds_signalling
from semantics.operations import OPERATIONS, Kind
from semantics.terms import Flat, Term, flatten, ordered, transform

_AFN = frozenset({"afn"})


@dataclass(frozen=True, eq=False)
class Case:
    """The graphs are expanded (`semantics.expansion`) and no mode is dynamic."""

    source: tuple[Term, ...]
    target: tuple[Term, ...]
    assumptions: tuple[Term, ...]
    environment: Environment
    target_environment: Environment
    tininess: tuple[Tininess, ...]
    licensed: bool = True  # False compares the written results only.
    # Sites of the source whose choice was made elsewhere: True if as written, False if in some unknown way.
    settled: Mapping[Site, bool] = field(default_factory=dict)
    contracted: frozenset[str] = frozenset()  # Inputs that are `contract` results, with any unrounded value.
    positions: tuple[int, ...] = ()  # Where these outputs stand in the claim, if they are not all of them.
    subjects: tuple[int, ...] | None = None  # In an explicit case: the original output that each one is about.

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
    def has_modes(self) -> bool:
        """Whether either side flushes anything by its mode."""
        return any(environment.mode(fmt) != IEEE for fmt in self.formats
                   for environment in (self.environment, self.target_environment))

    @cached_property
    def models(self) -> tuple[Tininess, ...]:
        """The tininess models that can make a difference."""
        return self.tininess if self.has_modes or any(t.op == "mad" for t in self.terms) else self.tininess[:1]

    @cached_property
    def explicit(self) -> "Case":
        """A case that implies this one, and that may be proved with all NaNs taken for equal."""
        if self.subjects is not None:
            return self
        found = made_explicit(self.source, self.target, self.assumptions, self.terms, self.environment.nan_bits,
                              self.target_environment.is_machine)
        case = replace(self, source=found.source, target=found.target, assumptions=found.assumptions,
                       subjects=found.subjects)
        if (case.source, case.target, case.assumptions) == (self.source, self.target, self.assumptions):
            vars(case).update(source_order=self.source_order, target_order=self.target_order, terms=self.terms)
        return case

    def values_and_nans(self) -> tuple["Case", "Case"]:
        """The explicit case in two parts. Any one result is NaN or is not, so each part may make its own choices."""
        case, count = self.explicit, len(self.source)
        return (replace(case, source=case.source[:count], target=case.target[:count]),
                replace(case, source=case.source[count:], target=case.target[count:]))

    def is_unchanged(self) -> bool:
        """Whether both sides are the same instructions, shared in the same way, in the same mode."""
        return unlabelled(self.source) == unlabelled(self.target) and self.environment == self.target_environment

    def under(self, tininess: Tininess) -> tuple[Environment, Environment]:
        if tininess is self.environment.tininess is self.target_environment.tininess:
            return self.environment, self.target_environment
        return replace(self.environment, tininess=tininess), replace(self.target_environment, tininess=tininess)

    def outputs(self, indices: Sequence[int]) -> "Case":
        if len(indices) == len(self.source):
            return self
        return replace(self, source=tuple(self.source[i] for i in indices),
                       target=tuple(self.target[i] for i in indices), positions=tuple(indices))

    def as_written(self, source_keeps: Flags = NO_FLAGS) -> "Case":
        """The question whether both sides give the same bits, whatever their flags say."""
        case = replace(self, source=without_flags(self.source, source_keeps), target=without_flags(self.target),
                       licensed=False)
        if not (self.environment.nan_bits and self.target_environment.is_machine
                and any(map(heeds_signalling, self.target_order))):
            return case
        # To follow a machine's `minnum` the source must choose, although that takes no licence.
        return replace(case, licensed=True, environment=replace(self.environment, optional_flush=False))

    def unlike_parts(self) -> list["Case"]:
        """The case split by outputs that share no choice. Of parts that differ only in names, one stands for all."""
        parts: dict[object, Case] = {}
        for group in self._independent_outputs():
            part = self.outputs(group)
            parts.setdefault(nameless(part.source + part.target + part.assumptions), part)
        return list(parts.values())

    def _independent_outputs(self) -> list[list[int]]:
        """Groups of outputs that share no instruction, and so no choice."""
        leader = list(range(len(self.source)))

        def find(i: int) -> int:
            while leader[i] != i:
                leader[i] = leader[leader[i]]
                i = leader[i]
            return i

        for roots in (self.source, self.target):
            owner: dict[Term, int] = {}
            for index, root in enumerate(roots):
                stack = [root]
                while stack:
                    term = stack.pop()
                    if term in owner:
                        leader[find(owner[term])] = find(index)
                    elif term.args:
                        owner[term] = index
                        stack += term.args
        groups: dict[int, list[int]] = {}
        for index in range(len(leader)):
            groups.setdefault(find(index), []).append(index)
        return list(groups.values())


def unlabelled(roots: Sequence[Term]) -> Flat:
    rows, places = flatten(roots)
    return tuple((*row[:-1], "") for row in rows), places


def nameless(roots: Sequence[Term]) -> Flat:
    """The same for graphs that differ only in what their inputs and values are called."""
    numbers: dict[str, int] = {}
    rows, places = flatten(roots)
    renamed = []
    for op, type_, args, flags, detail, rounding, _ in rows:
        detail = numbers.setdefault(detail, len(numbers)) if op == "input" else detail
        renamed.append((op, type_, args, flags, detail, rounding, ""))
    return tuple(renamed), places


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


def cases_of(claim: Claim) -> list[Case]:
    claim = with_switches(claim)
    source, target = expand(claim.source), expand(claim.target)
    if claim.environment.is_version_1:
        source, target = without(source, _AFN), without(target, _AFN)
    assumptions = without_flags(expand(claim.assumptions))
    theirs = replace(claim.target_environment or claim.environment, optional_flush=not claim.target_is_machine,
                     is_machine=claim.target_is_machine, nan_bits=claim.environment.nan_bits,
                     langref=claim.environment.langref, is_version_1=claim.environment.is_version_1)
    first = Case(source, target, assumptions, claim.environment, theirs, claim.tininess)
    sides = first.environment, first.target_environment
    if not any(_is_dynamic(mode) for side in sides for mode in (side.denormal, side.mode(FLOAT))):
        return [first]
    every = DenormalMode(Denormal.DYNAMIC, Denormal.DYNAMIC).cases()
    separate = any(side.denormal_f32 is not None for side in sides)
    found: dict[tuple[DenormalMode, ...], Case] = {}
    for actual, actual_f32 in product(every, every) if separate else zip(every, every, strict=True):
        ours, theirs = (replace(side, denormal=side.denormal.resolved(actual),
                                denormal_f32=side.mode(FLOAT).resolved(actual_f32) if separate else None)
                        for side in sides)
        key = tuple(side.mode(fmt) for side in (ours, theirs) for fmt in first.formats)
        found.setdefault(key, replace(first, environment=ours, target_environment=theirs))
    return list(found.values())


def essence(claim: Claim) -> Hashable:
    """The same for claims that differ only in a half of a denormal mode that none of their operations heeds."""
    (rows, roots), outputs, environment, *rest = claim.key()
    halves: set[tuple[Type, str, Denormal]] = set()
    for op, type_, args, *_ in rows:
        kind = OPERATIONS[op].kind if args else Kind.BITS
        if kind in (Kind.ARITHMETIC, Kind.READER):
            read = (rows[arg][1] for arg in args)
            halves.update((fmt, "in", environment.mode(fmt).input) for fmt in read if isinstance(fmt, Format))
        if kind is Kind.ARITHMETIC:
            halves.add((type_, "out", environment.mode(type_).output))
    return rows, roots, outputs, frozenset(halves), replace(environment, denormal=IEEE, denormal_f32=None), *rest


def _is_dynamic(mode: DenormalMode) -> bool:
    return Denormal.DYNAMIC in (mode.output, mode.input)
