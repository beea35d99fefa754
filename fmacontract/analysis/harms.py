"""Examines one function's sites: structure says what to try, a search finds inputs, and a replay decides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from fmacontract.analysis.cancellation import Shape, cancellations, has_error_term, shape_of
from fmacontract.analysis.consumers import Effect, Probe, probes
from fmacontract.analysis.flow import Flow
from fmacontract.analysis.names import source_names
from fmacontract.analysis.regions import WHOLE_REGION, Region, Row, both_forms, cut_out, input_name
from fmacontract.analysis.sites import Choices
from fmacontract.ir.libm import CALL, evaluate, first_case
from fmacontract.ir.model import Function, Instruction
from fmacontract.ir.types import OTHER
from fmacontract.report.judgement import Value
from semantics.environment import Environment
from semantics.evaluation import Outcome
from semantics.exact import Undecidable, decode
from semantics.formats import Format, Type
from semantics.multiply_adds import MultiplyAdd, parts_of
from semantics.terms import Term

MAX_LANES_EXAMINED = 16


@dataclass(frozen=True)
class Witness:
    """An input replayed on both forms. The results are those of the value named `of`, or else the function's.

    `reachable` says that the inputs are the function's arguments, and that it runs this code whatever they are.
    `names` gives the source code's name for a value, where debug info has one.
    """

    inputs: dict[str, Value]
    unfused: Value
    fused: Value
    of: str | None
    reachable: bool
    names: dict[str, str] = field(default_factory=dict, repr=False)

    def spelled(self, name: str) -> str:
        """A value's name as a reader knows it."""
        return self.names.get(name) or "%" * name[:1].isdigit() + name

    def to_json(self) -> dict[str, Any]:
        return {"inputs": {name: value.to_json() for name, value in self.inputs.items()},
                "unfused": self.unfused.to_json(), "fused": self.fused.to_json(), "of": self.of,
                "reachable": self.reachable,
                "source_names": {name: self.names[name] for name in self.inputs if name in self.names}}


@dataclass(frozen=True)
class Hazard:
    """`unfused` and `fused` are the values of `consumer`, whose operation is `operation`."""

    shape: Shape
    effect: Effect
    consumer: Instruction
    operation: str
    unfused: Value
    fused: Value
    witness: Witness
    needs_fma: bool  # The harm lies in not fusing.


def find_hazards(function: Function, choices: Choices, environment: Environment,
                 unfused: Sequence[Instruction] = ()) -> dict[Instruction, Hazard]:
    """The harmful sites, where each is fused by its first choice but for the one being examined.

    `unfused` are the fmuladd calls that the target splits, which harms an error term.
    """
    if not choices and not unfused:
        return {}
    examiner = _Examiner(Flow(function), choices, first_case(environment))
    found = {site: examiner.examine(site, sides) for site, sides in choices.items()}
    found |= {site: examiner.examine_error_term(site) for site in unfused}
    return {site: hazard for site, hazard in found.items() if hazard}


class _Examiner:
    def __init__(self, flow: Flow, choices: Choices, environment: Environment) -> None:
        self.flow, self.environment = flow, environment
        self.fusing = {term: sides[0] for site, sides in choices.items() for term in flow.lanes(site)}

    def examine_error_term(self, call: Instruction) -> Hazard | None:
        site = self.flow.lanes(call)[0]
        parts = parts_of(site)
        if parts is None or shape_of(self.flow, site, parts) is not Shape.ERROR_TERM:
            return None
        self.fusing[site] = 0
        hazard = self._attempt(site, parts, Shape.ERROR_TERM, Probe(Effect.CHANGE, (site,)))
        del self.fusing[site]
        return hazard

    def examine(self, instruction: Instruction, sides: tuple[int, ...]) -> Hazard | None:
        mild = None
        for site in self.flow.lanes(instruction)[:MAX_LANES_EXAMINED]:
            for side in sides:
                self.fusing[site] = side
                hazard = self._examine_lane(site, side)
                self.fusing[site] = sides[0]
                if hazard and hazard.effect is not Effect.RESIDUE:
                    return hazard
                mild = mild or hazard
        return mild

    def _examine_lane(self, site: Term, side: int) -> Hazard | None:
        parts = parts_of(site, side)
        if parts is None or site not in self.flow.origin:
            return None
        attempts = (self._attempt(site, parts, shape, probe) for shape, probe in self._probes(site, parts))
        return next(filter(None, attempts), None)

    def _probes(self, site: Term, parts: MultiplyAdd) -> Iterator[tuple[Shape, Probe]]:
        flow, product = self.flow, parts.product.term
        shape = shape_of(flow, site, parts)
        if shape is Shape.ERROR_TERM and self._is_kept(parts):
            yield shape, Probe(Effect.CHANGE, (site,))
        elif shape not in (Shape.ERROR_TERM, Shape.MIRROR) and parts.addend.term is not product:
            for end in cancellations(flow, site, parts):
                yield Shape.SHARED, Probe(Effect.DRIFT, (site, end))
            if has_error_term(flow, product):
                yield Shape.SHARED, Probe(Effect.CHANGE, (site,))
        for probe in probes(flow, site, parts, shape) if shape else ():
            assert shape is not None
            lone_error_term = shape is Shape.ERROR_TERM and probe.effect is Effect.RESIDUE
            yield shape, probe._replace(effect=Effect.CHANGE) if lone_error_term else probe

    def _is_kept(self, parts: MultiplyAdd) -> bool:
        """Whether the rounded product is wanted for itself, as the high half of a two-product."""
        product = parts.addend.term
        return product in self.flow.escapes or product in self.flow.merges or len(self.flow.users[product]) > 1

    def _attempt(self, site: Term, parts: MultiplyAdd, shape: Shape, probe: Probe) -> Hazard | None:
        from fmacontract.analysis.search import Query, suspects

        region = cut_out(probe.path, self.fusing)
        observed = next(term for term in reversed(probe.path) if term.op != "input")
        place = region.index[observed]
        aim = region.index[probe.aim] if probe.aim else None
        query = Query(region.rows, region.index[site], place, aim, probe.effect,
                      probe.effect is Effect.RESIDUE and shape is not Shape.MIRROR, self.environment)
        first = None
        for bits in suspects(query):
            results = _replay(region.rows, (place,), bits, self.environment)
            if results is None or not _confirms(probe.effect, observed.type, results[0][0], results[1][0]):
                continue
            unfused, fused = (Value(observed.type, result) for result in results)
            whole = self._whole_witness(region, bits)
            witness = whole or self._region_witness(region, bits, observed, unfused, fused)
            operation = observed.detail if observed.op == CALL else observed.op
            hazard = Hazard(shape, probe.effect, self.flow.origin[observed], operation, unfused, fused, witness,
                            shape is Shape.ERROR_TERM and self._is_kept(parts))
            if whole or self._returned is None:
                return hazard
            first = first or hazard
        return first

    @cached_property
    def _names(self) -> dict[str, str]:
        return source_names(self.flow.function)

    @cached_property
    def _returned(self) -> tuple[Term, ...] | None:
        """The function's result, if it is small straight-line arithmetic on the parameters alone."""
        function = self.flow.function
        result = function.result
        if result is None or len(function.blocks) > 1 or len(self.flow.origin) > WHOLE_REGION:
            return None
        lanes = self.flow.lanes(result)
        return lanes if all(map(self._is_argument, cut_out([], {}, lanes).inputs)) else None

    def _is_argument(self, term: Term) -> bool:
        return term.op == "input" and self.flow.is_parameter(term.detail)

    def _whole_witness(self, region: Region, bits: tuple[int, ...]) -> Witness | None:
        result = self.flow.function.result
        if self._returned is None or result is None or not all(map(self._is_argument, region.inputs)):
            return None
        whole = cut_out([], self.fusing, self._returned)
        given = dict(zip(region.inputs, bits, strict=True))
        results = _replay(whole.rows, tuple(whole.index[lane] for lane in self._returned),
                          tuple(given.get(term, _filler(term.type)) for term in whole.inputs), self.environment)
        if results is None or results[0] == results[1]:
            return None
        unfused, fused = (Value(result.type.element, lanes, result.type.is_vector) for lanes in results)
        return Witness(self._arguments(given), unfused, fused, None, True, self._names)

    def _region_witness(self, region: Region, bits: tuple[int, ...], observed: Term, unfused: Value,
                        fused: Value) -> Witness:
        given = dict(zip(region.inputs, bits, strict=True))
        consumer = self.flow.origin[observed]
        from_arguments = all(map(self._is_argument, given))
        inputs = self._arguments(given) if from_arguments else {
            term.label or term.op: Value(term.type, (value,)) for term, value in given.items()}
        return Witness(inputs, unfused, fused, observed.label,
                       from_arguments and consumer.block is self.flow.function.blocks[0], self._names)

    def _arguments(self, given: dict[Term, int]) -> dict[str, Value]:
        return {parameter.name: Value(parameter.type.element,
                                      tuple(given.get(lane, _filler(lane.type)) for lane in self.flow.lanes(parameter)),
                                      parameter.type.is_vector)
                for parameter in self.flow.function.parameters if parameter.type is not OTHER}


def _filler(type_: Type) -> int:
    """For an argument that the hazard does not depend on: one, which hides nothing in a product."""
    return type_.one_bits if isinstance(type_, Format) else 1


@lru_cache(maxsize=8192)
def _replay(rows: tuple[Row, ...], places: tuple[int, ...], bits: tuple[int, ...],
            environment: Environment) -> tuple[Outcome, Outcome] | None:
    """The values at `places` in the exact evaluator, as written and fused."""
    roots = [form[place] for form in both_forms(rows) for place in places]
    try:
        results = evaluate(roots, {input_name(i): value for i, value in enumerate(bits)}, environment)
    except Undecidable:
        return None
    return results[:len(places)], results[len(places):]


@lru_cache(maxsize=8192)
def _confirms(effect: Effect, type_: Type, unfused: int | None, fused: int | None) -> bool:
    import numpy as np

    from fmacontract.analysis.search import harm

    if unfused is None or fused is None or not isinstance(type_, Format):
        return unfused is not None and unfused != fused
    return bool(harm(effect, type_, *(np.array([float(decode(type_, bits))]) for bits in (unfused, fused)))[0])
