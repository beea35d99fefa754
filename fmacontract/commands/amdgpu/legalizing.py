"""`amdgpu legalize`."""

from dataclasses import replace
from typing import Unpack

from fmacontract.commands.amdgpu.lowered import Lowered
from fmacontract.commands.amdgpu.reports import PatchedReport, byte_order_mark
from fmacontract.frontends.llvm.reader import module_of
from fmacontract.ir.modes import ModeOptions
from fmacontract.machine.amdgpu.legalizing.in_ir import legalize_ir
from fmacontract.machine.amdgpu.legalizing.in_mir import legalize_mir
from fmacontract.machine.amdgpu.legalizing.trig import lowering_error, parse_range
from fmacontract.machine.amdgpu.mir import is_mir
from fmacontract.machine.amdgpu.settings import Settings
from fmacontract.support import files
from semantics.formats import DOUBLE


def legalize(source: files.Source, *, range: str | tuple[float, float] | None = None,
             **options: Unpack[ModeOptions]) -> PatchedReport[Lowered]:
    """Lower cos and sin in MIR or IR, and G_FMAD in MIR. With a `range` of inputs, measure the error that this adds."""
    settings, document = Settings(**options), files.read(source)
    bounds = None if range is None else parse_range(range)
    notes = settings.notes
    if is_mir(document.name, document.data.decode("utf-8-sig", "replace")):
        changes, text = legalize_mir(document.text(), document.name, settings)
    else:
        module = module_of(document, whole=False)
        notes += module.notes
        changes, text = legalize_ir(module, settings)
    results = [Lowered(**vars(change)) for change in changes]
    lowerings = dict.fromkeys(result.trig for result in results if result.trig)
    if not results:
        notes.append(f"{document.name} has nothing to lower")
    if any(lowering.working == DOUBLE for lowering in lowerings):
        notes.append("no CPU has a cos or sin instruction for double: llc cannot compile that sequence")
    if bounds:
        errors = {lowering: lowering_error(lowering, *bounds) for lowering in lowerings}
        notes += [f"the range holds no finite {lowering.format}" for lowering, error in errors.items() if not error]
        results = [replace(result, error=errors[result.trig]) if result.trig else result for result in results]
    return PatchedReport(results, notes, byte_order_mark(document.data) + text)
