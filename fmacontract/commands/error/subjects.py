"""What `error` measures: each floating-point output of a function, in both forms."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fmacontract.analysis.flow import Flow
from fmacontract.analysis.names import source_names
from fmacontract.analysis.neighbours import operation_of
from fmacontract.combine.plans import Plan, plans
from fmacontract.commands.error.ranges import Range
from fmacontract.frontends.fpcore.reader import Core
from fmacontract.ir.model import Function, Instruction, Module, Value
from fmacontract.ir.modes import Modes
from semantics.environment import Environment
from semantics.formats import BOOL, Format
from semantics.multiply_adds import every_site, with_fused
from semantics.terms import Term, inputs_of, ordered


@dataclass(frozen=True)
class Subject:
    """`inputs` includes unused parameters. Without `forms`, as written and fused, `obstacle` says why."""

    name: str
    file: str
    line: int
    environment: Environment
    inputs: dict[str, Format] = field(default_factory=dict)
    forms: tuple[Term, Term] | None = None
    sites: int = 0
    ranges: dict[str, Range] = field(default_factory=dict)  # Those that the file states.
    obstacle: str = ""
    source_names: dict[str, str] = field(default_factory=dict)  # Of the parameters, from debug info.

    function: Function | None = None

    def spelled(self, name: str) -> str:
        return self.source_names.get(name, name)


def both_forms(root: Term, fusing: dict[Term, int]) -> tuple[tuple[Term, Term], int]:
    """The two forms, and how many sites they differ in."""
    return (root, with_fused([root], fusing)[0]), sum(term in fusing for term in ordered([root]))


def subject_of_core(core: Core, file: str, environment: Environment) -> Subject:
    forms, sites = both_forms(core.body, every_site([core.body])) if core.body else (None, 0)
    return Subject(core.name, file, core.line, replace(environment, rounding=core.rounding), core.inputs, forms, sites,
                   core.ranges, core.obstacle)


def subjects_of(module: Module, modes: Modes, name: str | None, notes: list[str]) -> Iterator[Subject]:
    functions = module.functions if name is None and module.functions else [module.function(name)]
    predicted = plans(module, modes)
    for function in functions:
        yield from _of_function(function, predicted[function], modes, notes)


def _of_function(function: Function, plan: Plan, modes: Modes, notes: list[str]) -> Iterator[Subject]:
    mode, flow, file = modes.of(function), Flow(function), function.module.name
    outputs = _outputs(function)
    if not outputs:
        yield Subject(function.name, file, function.line, mode.environment,
                      obstacle="it has no single floating-point result, and stores none")
    parameters = {lane.detail: lane.format for parameter in function.parameters if parameter.type.is_float
                  for lane in flow.lanes(parameter)}
    names = {name: spelling for name, spelling in source_names(function).items() if name in parameters}
    fusing = {term: sides[0] for site, sides in plan.choices.items() for term in flow.lanes(site)}
    if not fusing:
        fusing = every_site([lane for value, _ in outputs.values() for lane in flow.lanes(value)])
        if fusing:
            notes.append(f"where {mode.target} forms no fma as the code stands, the fused form has every "
                         "multiply-add fused")
    for name, (value, line) in outputs.items():
        for lane, root in enumerate(flow.lanes(value)):
            used = {key: type_ for key, type_ in inputs_of([root]).items() if isinstance(type_, Format)}
            obstacle = _obstacle(root, flow)
            forms, sites = (None, 0) if obstacle else both_forms(root, fusing)
            yield Subject(f"{name}[{lane}]" if value.type.is_vector else name, file, line, mode.environment,
                          parameters | used, forms, sites, obstacle=obstacle, source_names=names,
                          function=function)


def _outputs(function: Function) -> dict[str, tuple[Value, int]]:
    result = function.result
    outputs = {}
    if result is not None and (result.type.is_float or result.type.scalar == BOOL):
        outputs[function.name] = result, function.line
    for store in function.instructions():
        if store.op == "store" and store.operands and store.operands[0].type.is_float:
            value, address = store.operands[0], store.operands[-1]
            if isinstance(value, Instruction) and not (isinstance(address, Instruction) and address.op == "alloca"):
                outputs[f"{function.name}:{value.name}"] = value, store.line
    return outputs


def _obstacle(root: Term, flow: Flow) -> str:
    """A loaded value is an input like any other, but the error in a call's or a loop's result is not known."""
    for term in ordered([root]):
        source = flow.origin[term] if operation_of(term).library else None
        if term.op == "input" and isinstance(term.type, Format):
            value = flow.value_of(term)
            if isinstance(value, Instruction) and (value.op != "load" or _reads_a_variable(value)):
                source = value
        if source:
            what = f"call to {source.callee}" if source.callee else source.op
            return f"the {what} on line {source.line} has no error model"
    return ""


def _reads_a_variable(load: Instruction) -> bool:
    return any(isinstance(address, Instruction) and address.op == "alloca" for address in load.operands)
