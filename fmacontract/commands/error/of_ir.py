"""The outputs of an IR function as terms of its inputs, without the branches that the ranges exclude."""

from collections.abc import Iterator
from dataclasses import replace

from fmacontract.analysis.names import source_names
from fmacontract.combine.plans import plans
from fmacontract.commands.error.ranges import GivenRanges, whole_box
from fmacontract.commands.error.running import UNFINISHED, MeasuredRun
from fmacontract.commands.error.settings import ErrorSettings
from fmacontract.commands.error.subjects import Measurand
from fmacontract.ir.execution.loops import Unexecutable
from fmacontract.ir.execution.memory import TooEntangled
from fmacontract.ir.execution.state import TooLong
from fmacontract.ir.instructions import Phi
from fmacontract.ir.layout import Unsized
from fmacontract.ir.model import Function, Module, Value
from fmacontract.ir.modes import Modes
from fmacontract.support.errors import InputError
from proofs.bounds.pruning import pruned
from semantics.flags import NO_FLAGS
from semantics.formats import BOOL, DOUBLE, Format
from semantics.multiply_adds import every_site, with_fused
from semantics.terms import Term, constant, inputs_of, ordered, transform

# A loop first runs once, from any state: what it stores may not depend on the pass. Then it is unrolled.
PASSES = (None, 4, 32, 1024)


class ModuleReading:
    def __init__(self, module: Module, modes: Modes, given: GivenRanges, settings: ErrorSettings,
                 notes: list[str]) -> None:
        self.module, self.modes, self.given, self.settings, self.notes = module, modes, given, settings, notes
        self.sides = {site: sides[0] for plan in plans(module, modes).values() for site, sides in plan.choices.items()}

    def outputs(self, function: Function) -> list[Measurand]:
        names = source_names(function)
        names = {value.name: names[value.name] for value in function.parameters if value.name in names}
        blank = Measurand(function.name, self.module.name, function.line, self.modes.of(function).environment,
                          source_names=names, function=function)
        found: list[Measurand] = []
        sizes: list[int] = []  # Of the condition that a loop goes on, which grows unless the count is fixed.
        for passes in PASSES:
            if passes == PASSES[-1] and sizes[-1] > sizes[-2]:
                break
            run = MeasuredRun(function, self._fixed(function, blank), passes, self.settings.deadline())
            try:
                run.run()
            except (Unexecutable, Unsized, TooLong, TooEntangled) as reason:
                line = reason.line if isinstance(reason, Unexecutable) else None
                obstacle = f"{reason}, on line {line}" if line else str(reason)
                return found or [replace(blank, inputs=_parameters(run), obstacle=obstacle or "it is too large")]
            elements = {name: f"{blank.spelled(array)}[{index}]" for name, (array, index) in run.elements.items()}
            outputs = list(self._outputs(run, replace(blank, inputs=_parameters(run), source_names=names | elements)))
            is_cut_short = run.has_cut_loops or run.unfinished is not run.fold.false or (
                passes is None and any(isinstance(cause, Phi) for cause in run.causes.values()))
            if not (is_cut_short and any(output.obstacle for output in outputs)):
                return outputs
            found = outputs
            sizes.append(len(ordered([run.unfinished])))
        return found

    def _fixed(self, function: Function, blank: Measurand) -> dict[Value, int]:
        fixed: dict[Value, int] = {}
        for value in function.parameters:
            ends = self.given.named.get(value.name) or self.given.named.get(blank.spelled(value.name))
            if ends and value.type.is_number and not value.type.is_float and not value.type.is_vector:
                width = value.type.element.width
                if ends[0] != ends[1] or not ends[0].is_integer() or not -(2 ** (width - 1)) <= ends[0] < 2**width:
                    name = blank.spelled(value.name)
                    raise InputError(f"--range: {name} is an i{width}, and takes one value, as in {name}=1:1")
                fixed[value] = int(ends[0])
        return fixed

    def _outputs(self, run: MeasuredRun, blank: Measurand) -> Iterator[Measurand]:
        function, outputs = run.function, {}
        type_ = function.result.type if function.result else function.return_type
        if run.result and (type_.is_float or (type_.is_number and type_.element == BOOL)):
            outputs[function.name] = run.result, type_.is_vector, function.line
        for store, lanes in run.stored.items():
            outputs[f"{function.name}:{store.value.name}"] = lanes, store.value.type.is_vector, store.line
        if not outputs:
            yield replace(blank, obstacle="it has no single floating-point result, and stores none")
        fusing = {term: self.sides[site] for term, site in run.made_by.items() if site in self.sides}
        if not fusing and (fusing := every_site([lane for lanes, _, _ in outputs.values() for lane in lanes])):
            note = (f"where {self.modes.of(function).target} forms no fma as the code stands, the fused form has every "
                    "multiply-add fused")
            if note not in self.notes:
                self.notes.append(note)
        for name, (lanes, is_vector, line) in outputs.items():
            for lane, value in enumerate(lanes):
                root = run.guarded(value)
                output = replace(blank, name=f"{name}[{lane}]" if is_vector else name, line=line)
                yield self._within_ranges(output, (root, with_fused([root], fusing)[0]), run)

    def _within_ranges(self, output: Measurand, forms: tuple[Term, Term], run: MeasuredRun) -> Measurand:
        def with_loads(roots: tuple[Term, ...]) -> dict[str, Format]:
            return output.inputs | {name: fmt for name, fmt in inputs_of(roots).items()
                                    if name in run.loaded and isinstance(fmt, Format)}

        inputs = with_loads(forms)
        ranges = {name: ends for name, fmt in inputs.items()
                  if DOUBLE.holds(fmt) and (ends := self.given.of(name, output.spelled(name), None))}
        box = whole_box({name: inputs[name] for name in ranges}, ranges, output.name, output.file, output.line)
        written, fused = (pruned(form, box, output.environment, self.settings.libm_ulps)
                          for form in transform(forms, _plain))
        output = replace(output, inputs=with_loads((written, fused)))
        unknown = [name for name in inputs_of((written, fused)) if name not in output.inputs]
        if unknown:
            return replace(output, obstacle=_obstacle(unknown, output, run))
        return replace(output, forms=(written, fused))


def _parameters(run: MeasuredRun) -> dict[str, Format]:
    return {lane.detail: lane.format for parameter, lanes in run.arguments_given.items() if parameter.type.is_float
            for lane in lanes}


def _plain(term: Term, args: tuple[Term, ...]) -> Term:
    """Without flags and attributes, an overflow is an infinity to report, and not poison."""
    if term.op == "is_poison":
        return constant(BOOL, 0)
    if term.op == "poison_if" and args[0].op == "constant" and isinstance(term.type, Format):
        return constant(term.type, term.type.nan_bits) if args[0].detail else args[1]
    if term.op in ("poison_if", "freeze"):
        return args[-1]
    return term.rebuilt(args, NO_FLAGS)


def _obstacle(unknown: list[str], output: Measurand, run: MeasuredRun) -> str:
    for parameter, lanes in run.arguments_given.items():
        if parameter.type.is_number and any(lane.op == "input" and lane.detail in unknown for lane in lanes):
            name = output.spelled(parameter.name)
            return f"it depends on the integer {name}: give its value, as in --range {name}=1:1"
    if UNFINISHED in unknown:
        return f"a loop has no fixed count, or runs more often than the limit of {PASSES[-1]}"
    cause = next((run.causes[name] for name in unknown if name in run.causes), None)
    if cause is None:
        return f"it depends on {unknown[0]}, which has no error model"
    what = f"call to {cause.callee}" if cause.callee else cause.op
    return f"the {what} on line {cause.line} has no error model"
