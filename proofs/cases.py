"""A claim in one concrete mode, which is what each stage of the prover works on."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

from proofs.claims import Claim
from proofs.graphs import Graphs, without, without_flags
from proofs.poison_inputs import with_switches
from semantics.environment import IEEE, Denormal, DenormalMode, Environment, Tininess
from semantics.expansion import expand
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import FLOAT, Format, Type
from semantics.interpreter import Site
from semantics.nans import heeds_signalling
from semantics.terms import Flat, Term, flatten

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
    graphs: Graphs  # A copy with other roots gets its own.
    licensed: bool = True  # False compares the written results only.
    # Sites of the source whose choice was made elsewhere: True if as written, False if in some unknown way.
    settled: Mapping[Site, bool] = field(default_factory=dict)
    contracted: frozenset[str] = frozenset()  # Inputs that are `contract` results, with any unrounded value.
    positions: tuple[int, ...] = ()  # Where these outputs stand in the claim, if they are not all of them.
    subjects: tuple[int, ...] | None = None  # In an explicit case: the original output that each one is about.

    def __post_init__(self) -> None:
        if not self.graphs.are(self.source, self.target, self.assumptions):
            object.__setattr__(self, "graphs", Graphs(self.source, self.target, self.assumptions))

    @property
    def source_order(self) -> list[Term]:
        return self.graphs.source_order

    @property
    def target_order(self) -> list[Term]:
        return self.graphs.target_order

    @property
    def terms(self) -> list[Term]:
        return self.graphs.terms

    @property
    def inputs(self) -> dict[str, Type]:
        return self.graphs.inputs

    @property
    def formats(self) -> list[Format]:
        return self.graphs.formats

    @cached_property
    def has_modes(self) -> bool:
        """Whether either side flushes anything by its mode."""
        return any(environment.mode(fmt) != IEEE for fmt in self.formats
                   for environment in (self.environment, self.target_environment))

    @cached_property
    def models(self) -> tuple[Tininess, ...]:
        """The tininess models that can make a difference."""
        return self.tininess if self.has_modes or any(t.op == "mad" for t in self.terms) else self.tininess[:1]

    @property
    def explicit(self) -> "Case":
        """A case that implies this one, and that may be proved with all NaNs taken for equal."""
        return self._made_explicit if self.subjects is None else self

    @cached_property
    def _made_explicit(self) -> "Case":
        graphs, subjects = self.graphs.explicit(self.environment.nan_bits, self.target_environment.is_machine)
        return self.on(graphs, subjects=subjects)

    def on(self, graphs: Graphs, **changes: Any) -> "Case":
        return replace(self, source=graphs.source, target=graphs.target, assumptions=graphs.assumptions, graphs=graphs,
                       **changes)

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
        case = self.on(self.graphs.written(source_keeps), licensed=False)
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


def cases_of(claim: Claim) -> list[Case]:
    return _cases_on(_graphs_of(claim), claim)


class RelatedClaims:
    """Claims of which many have the very same terms in another mode. The work on those terms is done once."""

    def __init__(self) -> None:
        self._graphs: dict[Hashable, Graphs] = {}

    def cases_of(self, claim: Claim) -> list[Case]:
        return _cases_on(self._graphs_of(claim), claim)

    def essence(self, claim: Claim) -> Hashable:
        """The same for claims that differ only in a half of a denormal mode that none of their operations heeds."""
        graphs, environment = self._graphs_of(claim), claim.environment
        read, computed = graphs.flushable
        return (graphs, *[environment.mode(fmt).input for fmt in read],
                *[environment.mode(fmt).output for fmt in computed],
                replace(environment, denormal=IEEE, denormal_f32=None), claim.tininess, claim.ulps,
                claim.target_environment, claim.target_is_machine)

    def _graphs_of(self, claim: Claim) -> Graphs:
        key = claim.source, claim.target, claim.assumptions, claim.poisonable, claim.environment.is_version_1
        if key not in self._graphs:
            self._graphs[key] = _graphs_of(claim)
        return self._graphs[key]


def _graphs_of(claim: Claim) -> Graphs:
    claim = with_switches(claim)
    source, target = expand(claim.source), expand(claim.target)
    if claim.environment.is_version_1:
        source, target = without(source, _AFN), without(target, _AFN)
    return Graphs(source, target, without_flags(expand(claim.assumptions)) if claim.assumptions else ())


def _cases_on(graphs: Graphs, claim: Claim) -> list[Case]:
    theirs = _for_target(claim.environment, claim.target_environment, claim.target_is_machine)
    first = Case(graphs.source, graphs.target, graphs.assumptions, claim.environment, theirs, claim.tininess, graphs)
    sides = first.environment, first.target_environment
    if not any(map(_is_dynamic, sides)):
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


@lru_cache(1024)
def _for_target(ours: Environment, theirs: Environment | None, is_machine: bool) -> Environment:
    return replace(theirs or ours, optional_flush=not is_machine, is_machine=is_machine, nan_bits=ours.nan_bits,
                   langref=ours.langref, is_version_1=ours.is_version_1)


def _is_dynamic(environment: Environment) -> bool:
    general, single = environment.denormal, environment.mode(FLOAT)
    return Denormal.DYNAMIC in (general.output, general.input, single.output, single.input)
