"""Examines one function's sites: structure says what to try, a search finds inputs, and a replay decides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from fmacontract.analysis.cancellation import Cancellation, cancellation_of, rotates
from fmacontract.analysis.compensation import (
    copies_of,
    has_error_term,
    is_shared,
    self_subtractions,
    splitter_of,
    subtracts_its_halves,
    whole_of,
)
from fmacontract.analysis.consequences import consequences
from fmacontract.analysis.consumers import Probe, Symptom, probes
from fmacontract.analysis.flow import MAX_LANES, Flow
from fmacontract.analysis.names import floats_by_name
from fmacontract.analysis.preconditions import Precondition, Premise, on_being_chosen, on_reaching, on_variables
from fmacontract.analysis.reductions import is_never_negative
from fmacontract.analysis.regions import MAX_TEST_TERMS, Extent, Region, cut_out
from fmacontract.analysis.search import Inquiry, suspects
from fmacontract.analysis.sites import Choices
from fmacontract.analysis.symptoms import grade
from fmacontract.analysis.witnesses import HarmWitness, WitnessMaker, replay
from fmacontract.ir.model import Function, Instruction
from fmacontract.report.judgement import ReportedValue
from semantics.arrays import fits_arrays
from semantics.environment import Environment
from semantics.exact import decode
from semantics.formats import Format, Type
from semantics.multiply_adds import MultiplyAdd, factors_of, parts_of
from semantics.terms import Term, comparison, constant

MAX_LANES_EXAMINED = 16
MAX_PRECONDITIONS = 12
MAX_CONSEQUENCES = 16


@dataclass(frozen=True)
class Harm:
    """`unfused` and `fused` are the values of `observed`, a term of `consumer`, on the region's inputs `given`."""

    cancellation: Cancellation
    symptom: Symptom
    consumer: Instruction
    observed: Term
    unfused: ReportedValue
    fused: ReportedValue
    witness: HarmWitness
    needs_fma: bool  # The harm lies in not fusing.
    inquiry: Inquiry = field(repr=False)
    given: dict[Term, int] = field(repr=False)


class Examination:
    """One function, where each site is fused by its first choice but for the one being examined."""

    def __init__(self, function: Function, choices: Choices, environment: Environment,
                 premises: Sequence[Premise] = ()) -> None:
        self.choices, self.environment, self.premises = choices, environment.first_case(), premises
        self.flow = Flow(function, choices)
        self._site_lanes = {site: self._lanes(site) for site in choices}
        self.fusing = {term: choices[site][0] for site, lanes in self._site_lanes.items() for term in lanes}
        self.witnesses = WitnessMaker(self.flow, self.fusing, self.environment)

    def harms(self, split: Sequence[Instruction] = ()) -> dict[Instruction, Harm]:
        """`split` are the fmuladd calls that the target does not fuse, which harms an error term."""
        found = {site: self._examine(site, sides) for site, sides in self.choices.items()}
        found |= {site: self._examine_error_term(site) for site in split}
        return {site: harm for site, harm in found.items() if harm}

    @cached_property
    def named(self) -> dict[str, list[Term]]:
        return floats_by_name(self.flow, self.witnesses.names)

    @cached_property
    def premised(self) -> list[Precondition]:
        return on_variables(self.premises, self.named) if self.premises else []

    @cached_property
    def _rotates(self) -> bool:
        return rotates(self.flow, self.fusing)

    def _is_rotation(self, parts: MultiplyAdd, cancellation: Cancellation) -> bool:
        """Packed code can hide which two halves belong together, so one rotation speaks for the function's others."""
        is_like_one = cancellation is Cancellation.TWINS and len({*parts.factors, *factors_of(parts.addend.term)}) == 4
        return (cancellation is Cancellation.COMPLEX or is_like_one) and self._rotates

    def _lanes(self, site: Instruction) -> Sequence[Term]:
        """None of a site that never runs, or whose format the search cannot hold."""
        fits = site.type.lanes <= MAX_LANES and fits_arrays(site.type.element)
        return self.flow.lanes(site) if fits and site.block in self.flow.control.rank else ()

    def _examine_error_term(self, call: Instruction) -> Harm | None:
        site = next(iter(self._lanes(call)), None)
        parts = parts_of(site) if site else None
        if not site or not parts or cancellation_of(self.flow, site, parts) is not Cancellation.ERROR_TERM:
            return None
        self.fusing[site] = 0
        harm = self._attempt(site, parts, Cancellation.ERROR_TERM, Probe(Symptom.CHANGE, (site,)))
        del self.fusing[site]
        return harm

    def _examine(self, instruction: Instruction, sides: tuple[int, ...]) -> Harm | None:
        mild = None
        for site in self._site_lanes[instruction][:MAX_LANES_EXAMINED]:
            for side in sides:
                self.fusing[site] = side
                harm = self._examine_lane(site, side)
                self.fusing[site] = sides[0]
                if harm and harm.symptom is not Symptom.RESIDUE:
                    return harm
                mild = mild or harm
        return mild

    def _examine_lane(self, site: Term, side: int) -> Harm | None:
        parts = parts_of(site, side)
        if parts is None or site not in self.flow.origin:
            return None
        for cancellation, probe in self._probes(site, parts):
            if harm := self._attempt(site, parts, cancellation, probe):
                return harm
        return self._examine_halves(site, parts)

    def _examine_halves(self, site: Term, parts: MultiplyAdd) -> Harm | None:
        """A compiler splits each number once, so a line that multiplies halves may hold none of the splitting."""
        if parts.addend.term.op != "fmul" or self.fusing.keys().isdisjoint(parts.factors):
            return None
        wholes = {factor: whole for factor in parts.factors
                  if factor in self.fusing and (whole := whole_of(self.flow, factor))}
        half = next(iter(wholes), None)
        split = half and parts_of(half, self.fusing[half])
        if not half or not split:
            return None
        others = [factor for factor in parts.factors if factor not in wholes]
        free = tuple(term for term in (*split.factors, *wholes.values(), *others) if term.op != "constant")
        probe = Probe(Symptom.DRIFT, (half, site), free=free)
        return self._attempt(half, split, Cancellation.HALVES, probe)

    def _probes(self, site: Term, parts: MultiplyAdd) -> Iterator[tuple[Cancellation, Probe]]:
        flow, product = self.flow, parts.product.term
        cancellation = cancellation_of(flow, site, parts)
        is_error_term = cancellation is Cancellation.ERROR_TERM
        if is_error_term and self._is_kept(parts):
            yield Cancellation.ERROR_TERM, Probe(Symptom.CHANGE, (site,))
        elif not is_error_term and cancellation is not Cancellation.MIRROR and parts.addend.term is not product:
            yield from self._compensation_probes(site, parts)
        if cancellation is None:
            return
        may_be_split = is_error_term and not flow.function.is_machine_code
        for probe in probes(flow, site, parts, cancellation):
            is_angle = any(term.op == "atan2" for term in probe.path)  # There a residue's sign is worth a full turn.
            if probe.symptom is Symptom.RESIDUE and not is_angle and self._is_rotation(parts, cancellation):
                continue
            is_lone_error_term = may_be_split and probe.symptom is Symptom.RESIDUE
            yield cancellation, probe._replace(symptom=Symptom.CHANGE) if is_lone_error_term else probe

    def _compensation_probes(self, site: Term, parts: MultiplyAdd) -> Iterator[tuple[Cancellation, Probe]]:
        copies = copies_of(self.flow, parts.product.term)
        shared = is_shared(self.flow, site, copies)
        ends = self_subtractions(self.flow, site, parts, copies) if shared else []
        splitter = splitter_of(self.flow, parts) if ends else None
        # Such code often works on its own earlier error terms, which everyday numbers leave too short to round.
        factors = tuple(factor for factor in parts.factors if factor.op != "constant")
        for end in ends:
            if splitter:
                yield Cancellation.SPLIT, Probe(Symptom.DRIFT, (site, end), free=factors)
            else:
                yield Cancellation.SHARED, Probe(Symptom.DRIFT, (site, end))
        if len(ends) > 1 and not splitter and any(factor.args for factor in factors):
            yield Cancellation.SHARED, Probe(Symptom.DRIFT, (site, ends[0]), free=factors)
        if subtracts_its_halves(self.flow, parts):
            yield Cancellation.SHARED, Probe(Symptom.CHANGE, (site,), free=(*factors, parts.addend.term))
        if shared and has_error_term(self.flow, copies):
            yield Cancellation.SHARED, Probe(Symptom.CHANGE, (site,))

    def _is_kept(self, parts: MultiplyAdd) -> bool:
        """Whether the rounded product is wanted for itself, as the high half of a two-product."""
        product = parts.addend.term
        return product in self.flow.escapes or product in self.flow.merges or len(self.flow.users[product]) > 1

    def _attempt(self, site: Term, parts: MultiplyAdd, cancellation: Cancellation, probe: Probe) -> Harm | None:
        observed = next(term for term in reversed(probe.path) if term.op != "input")
        region, inquiry = self._inquiry(site, parts, observed, cancellation, probe)
        tests = dict(inquiry.preconditions)
        first = None
        for bits in suspects(inquiry):
            results = replay(region.rows, (inquiry.observed, *tests), bits, self.environment)
            if results is None or any(result[1:] != tuple(tests.values()) for result in results):
                continue
            if not confirms(probe.symptom, observed.type, results[0][0], results[1][0]):
                continue
            unfused, fused = (ReportedValue(observed.type, result[:1]) for result in results)
            given = dict(zip(region.inputs, bits, strict=True))
            whole = self.witnesses.of_result(given)
            witness = whole or self.witnesses.of_consumer(given, observed, unfused, fused)
            needs_fma = cancellation is Cancellation.ERROR_TERM and self._is_kept(parts)
            harm = Harm(cancellation, probe.symptom, self.flow.origin[observed], observed, unfused, fused, witness,
                        needs_fma, inquiry, given)
            if whole or self.witnesses.returned is None:
                return harm
            first = first or harm
        return first

    def _inquiry(self, site: Term, parts: MultiplyAdd, observed: Term, cancellation: Cancellation,
                 probe: Probe) -> tuple[Region, Inquiry]:
        extent = Extent(self.flow, probe.path, probe.free, probe.first_iteration)
        # Compensated code is often reached only by rare inputs, and is wrong on nearly all that reach it.
        tracks_errors = probe.symptom in (Symptom.CHANGE, Symptom.DRIFT)
        preconditions = [] if tracks_errors else self._preconditions(site, observed, extent)
        decided = consequences(self.flow, observed) if probe.symptom.is_decision else None
        if decided is not None and len(decided) > MAX_CONSEQUENCES:
            decided = None
        for term in decided or ():
            extent.add(term)
        region = cut_out(extent, self.fusing)
        if sizes := [_not_negative(term) for term in region.inputs if self._is_size(term)]:
            for size in sizes:
                extent.add(size.test, limit=1)
            preconditions, region = preconditions + sizes, cut_out(extent, self.fusing)
        index = region.index
        splits = cancellation in (Cancellation.SPLIT, Cancellation.HALVES)
        splitter = splitter_of(self.flow, parts) if splits else None
        needs_a_zero = probe.symptom is Symptom.RESIDUE or (probe.symptom.is_decision and not probe.aim)
        must_cancel = needs_a_zero and cancellation is not Cancellation.MIRROR
        return region, Inquiry(
            region.rows, index[site], index[observed], index[probe.aim] if probe.aim else None, probe.symptom,
            self.environment, must_cancel, tuple((index[test], holds) for test, holds in preconditions),
            None if decided is None else tuple(index[term] for term in decided),
            index[splitter] if splitter and splitter.op != "constant" else None)

    def _preconditions(self, site: Term, observed: Term, extent: Extent) -> list[Precondition]:
        """Those that bear on the region, which grows to hold them."""
        blocks = dict.fromkeys(self.flow.origin[term].block for term in (observed, site))
        known = [*self.premised, *on_being_chosen(self.flow, observed),
                 *(precondition for block in blocks for precondition in on_reaching(self.flow, block))]
        related = [precondition for precondition in dict.fromkeys(known)
                   if precondition.test is not observed and extent.is_related(precondition.test)]
        for precondition in related[:MAX_PRECONDITIONS]:
            extent.add(precondition.test, MAX_TEST_TERMS)
        return related[:MAX_PRECONDITIONS]

    def _is_size(self, term: Term) -> bool:
        is_computed = bool(term.args) or term in self.flow.incoming
        return is_computed and isinstance(term.type, Format) and is_never_negative(self.flow, term)


def _not_negative(term: Term) -> Precondition:
    return Precondition(comparison("fcmp", "olt", term, constant(term.type, 0)), False)


@lru_cache(maxsize=8192)
def confirms(symptom: Symptom, type_: Type, unfused: int | None, fused: int | None) -> bool:
    """Whether these two exact values show the symptom."""
    if unfused is None or fused is None or not isinstance(type_, Format):
        return unfused is not None and fused is not None and unfused != fused
    return bool(grade(symptom, type_, *(np.array([float(decode(type_, bits))]) for bits in (unfused, fused)))[0])
