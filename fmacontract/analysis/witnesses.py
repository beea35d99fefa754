"""An input that shows a harm, replayed in the exact evaluator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import PurePath
from typing import Any

from fmacontract.analysis.flow import Flow
from fmacontract.analysis.names import source_names
from fmacontract.analysis.regions import WHOLE_REGION, Extent, Region, both_forms, cut_out, input_name
from fmacontract.ir.instructions import Load, Phi
from fmacontract.ir.model import Instruction
from fmacontract.ir.types import ValueType
from fmacontract.report.judgement import ReportedValue
from semantics.environment import Environment
from semantics.evaluation import Outcome, evaluate
from semantics.exact import Undecidable
from semantics.formats import Format, Type
from semantics.terms import Row, Term


@dataclass(frozen=True)
class HarmWitness:
    """An input replayed on both forms. The results are those of the value named `of`, or else the function's.

    `reachable` says that the inputs are the function's arguments and memory, and that it then runs this code.
    `names` gives the source code's name for a value, where debug info has one, and `origins` says where others arise.
    """

    inputs: dict[str, ReportedValue]
    unfused: ReportedValue
    fused: ReportedValue
    of: str | None
    reachable: bool
    names: Mapping[str, str] = field(default_factory=dict, repr=False)
    origins: Mapping[str, str] = field(default_factory=dict, repr=False)

    def spelled(self, name: str) -> str:
        """A value's name as a reader knows it."""
        return self.names.get(name) or (f"%{name}" if name[:1].isdigit() else name)

    def to_json(self) -> dict[str, Any]:
        return {"inputs": {name: value.to_json() for name, value in self.inputs.items()},
                "unfused": self.unfused.to_json(), "fused": self.fused.to_json(), "of": self.of,
                "reachable": self.reachable,
                "source_names": {name: self.names[name] for name in self.inputs if name in self.names}}


@lru_cache(maxsize=8192)
def replay(rows: tuple[Row, ...], places: tuple[int, ...], bits: tuple[int, ...],
           environment: Environment) -> tuple[Outcome, Outcome] | None:
    """The values at `places`, as written and fused."""
    roots = [form[place] for form in both_forms(rows) for place in places]
    try:
        results = evaluate(roots, {input_name(i): value for i, value in enumerate(bits)}, environment)
    except Undecidable:
        return None
    return results[:len(places)], results[len(places):]


def filler(type_: Type) -> int:
    """For an argument that the harm does not depend on: one, which hides nothing in a product."""
    return type_.one_bits if isinstance(type_, Format) else 1


@lru_cache(maxsize=4096)
def _reported(type_: ValueType, bits: tuple[int, ...]) -> ReportedValue:
    """Witnesses reuse a few numbers."""
    return ReportedValue(type_.element, bits, type_.is_vector)


class WitnessMaker:
    """Turns the inputs of a region into a witness, on the function's own parameters where that is simple."""

    def __init__(self, flow: Flow, fusing: Mapping[Term, int], environment: Environment) -> None:
        self.flow, self.fusing, self.environment = flow, fusing, environment

    @cached_property
    def names(self) -> dict[str, str]:
        return source_names(self.flow.function)

    @cached_property
    def returned(self) -> tuple[Term, ...] | None:
        """The function's result, if it is small straight-line arithmetic on the parameters alone."""
        function = self.flow.function
        result = function.result
        if function.is_machine_code and not function.return_type.is_float:
            return None  # How wide an integer it returns is not known.
        if result is None or len(function.blocks) > 1 or len(self.flow.origin) > WHOLE_REGION:
            return None
        lanes = self.flow.lanes(result)
        return lanes if all(map(self.flow.is_parameter, self._cut(lanes).inputs)) else None

    def of_result(self, given: Mapping[Term, int]) -> HarmWitness | None:
        result = self.flow.function.result
        if self.returned is None or result is None or not all(map(self.flow.is_parameter, given)):
            return None
        whole = self._cut(self.returned)
        results = replay(whole.rows, tuple(whole.index[lane] for lane in self.returned),
                         tuple(given.get(term, filler(term.type)) for term in whole.inputs), self.environment)
        if results is None or results[0] == results[1]:
            return None
        unfused, fused = (ReportedValue(result.type.element, lanes, result.type.is_vector) for lanes in results)
        return HarmWitness(self._arguments(given), unfused, fused, None, True, self.names)

    def of_consumer(self, given: Mapping[Term, int], observed: Term, unfused: ReportedValue,
                    fused: ReportedValue) -> HarmWitness:
        from_arguments = all(map(self.flow.is_parameter, given))
        inputs, origins = self._arguments(given) if from_arguments else {}, {}
        for term, bits in () if from_arguments else given.items():
            name = term.label or term.op
            while name in inputs:
                name += "'"
            inputs[name], origins[name] = ReportedValue(term.type, (bits,)), self._origin_of(term)
        always_runs = self.flow.origin[observed].block is self.flow.function.blocks[0]
        return HarmWitness(inputs, unfused, fused, observed.label, from_arguments and always_runs, self.names, origins)

    def _origin_of(self, term: Term) -> str:
        value = self.flow.origin.get(term) or self.flow.value_of(term)
        if not isinstance(value, Instruction) or isinstance(value, Phi):
            return ""
        verb = "loaded" if isinstance(value, Load) else "computed"
        if place := value.place:
            return f"{verb} at {PurePath(place.location.file).name}:{place.location.line}"
        return f"{verb} by `{value.text}`" if self.flow.function.is_machine_code and value.text else ""

    def _cut(self, lanes: tuple[Term, ...]) -> Region:
        extent = Extent(self.flow, ())
        for lane in lanes:
            extent.add(lane)
        return cut_out(extent, self.fusing)

    def _arguments(self, given: Mapping[Term, int]) -> dict[str, ReportedValue]:
        arguments = {}
        for parameter in self.flow.function.parameters:
            lanes = self.flow.lanes(parameter) if parameter.type.is_number else ()
            # Machine code has a parameter for each register that it might read.
            is_listed = not self.flow.function.is_machine_code or any(lane in given for lane in lanes)
            if lanes and is_listed:
                bits = tuple([given[lane] if lane in given else filler(lane.type) for lane in lanes])
                arguments[parameter.name] = _reported(parameter.type, bits)
        return dict(sorted(arguments.items())) if self.flow.function.is_machine_code else arguments
