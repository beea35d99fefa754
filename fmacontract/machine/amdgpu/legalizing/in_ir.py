"""Lowers llvm.cos and llvm.sin in LLVM IR to AMDGPU's intrinsics."""

import re

from fmacontract.frontends.llvm.constants import spell_scalar
from fmacontract.frontends.llvm.syntax import without_comments
from fmacontract.frontends.llvm.types import NUMBER_TYPE
from fmacontract.ir.model import Instruction, Module
from fmacontract.ir.types import ValueType
from fmacontract.machine.amdgpu.cpus import CPU_NAMES
from fmacontract.machine.amdgpu.legalizing.outcome import Legalization
from fmacontract.machine.amdgpu.legalizing.trig import TrigLowering
from fmacontract.machine.amdgpu.settings import Settings
from fmacontract.machine.amdgpu.text_edits import line_ending
from fmacontract.targets.cpus import architecture_of
from semantics.flags import spell
from semantics.formats import FORMATS

_TRIG = re.compile(r"llvm\.(experimental\.constrained\.)?(cos|sin)(\.\w+)?")
_ARGUMENT = re.compile(rf"@\"?llvm\.[\w.]+\"?\s*\(\s*{NUMBER_TYPE}\s*(?:(?:noundef|nofpclass\s*\([^)]*\))\s*)*(.*)\)"
                       r"((?:\s*#\d+)*)\s*(,\s*!.*)?$", re.DOTALL)
_DEBUG_LOCATION = re.compile(r",\s*!dbg\s+!\d+")


def legalize_ir(module: Module, settings: Settings) -> tuple[list[Legalization], str]:
    text, results = module.text, []
    newline = line_ending(text)
    writer = _IrWriter(text)
    pieces: list[str] = []
    position = 0
    for function in module.functions:
        for call in function.instructions():
            callee = _TRIG.fullmatch(f"llvm.{call.op}" if call.is_arithmetic else call.callee or "")
            if not callee:
                continue
            place = (module.name, function.name, call.line, f"llvm.{callee[2]}", str(call.type))
            parts = _ARGUMENT.search(without_comments(call.text).strip())
            if callee[1] or not parts or not _is_lowered(call.type):
                results.append(Legalization(*place, unsupported="only plain calls on half, bfloat, float, double and "
                                                           "fixed vectors of them are lowered"))
                continue
            own = function.attributes.get("target-cpu")
            cpu = settings.cpu(own if own in CPU_NAMES else None)
            if own not in (None, *CPU_NAMES) or architecture_of(module.triple) not in (None, "amdgcn"):
                settings.notes.append(f"@{function.name} is not written for AMDGPU; it is lowered as for {cpu.name}")
            trig = TrigLowering.on(cpu, callee[2], FORMATS[str(call.type.scalar)])
            results.append(Legalization(*place, trig.steps, trig=trig))
            indent = re.sub(r"[^\t]", " ", text[module.line_starts[call.line - 1]:call.start])
            pieces += text[position:call.start], (newline + indent).join(writer.lower(call, trig, *parts.groups("")))
            position = call.end
    pieces.append(text[position:])
    if missing := [line for name, line in writer.declarations.items() if name not in module.declarations]:
        ending = "" if text.endswith("\n") else newline
        pieces += [] if module.is_snippet else [ending, newline, *(line + newline for line in missing)]
    return results, "".join(pieces)


def _is_lowered(type_: ValueType) -> bool:
    return type_.scalar in FORMATS.values() and not type_.scalable


class _IrWriter:
    def __init__(self, text: str) -> None:
        self.declarations: dict[str, str] = {}
        # New values have names, so that no numbered value has to move.
        self._serial = max(map(int, re.findall(r'%"?trig\.(\d{1,9})', text)), default=0)
        self._new: list[tuple[str, str]] = []

    def lower(self, call: Instruction, trig: TrigLowering, operand: str, groups: str, metadata: str) -> list[str]:
        self._new, type_ = [], call.type
        flags = f"{spell(call.flags)} " if call.flags else ""
        if type_.is_vector:
            vector = "poison"
            for index in range(type_.lanes):
                value = self._lane(trig, self._emit(f"extractelement {type_} {operand}, i32 {index}"), flags, groups)
                vector = self._emit(f"insertelement {type_} {vector}, {trig.format} {value}, i32 {index}")
        else:
            self._lane(trig, operand, flags, groups)
        location = _DEBUG_LOCATION.search(metadata)
        name = f"{call.spelling} = " if call.text.startswith("%") else ""
        return [*(f"{value} = {operation}{location[0] if location else ''}" for value, operation in self._new[:-1]),
                f"{name}{self._new[-1][1]}{metadata}"]

    def _emit(self, operation: str) -> str:
        self._serial += 1
        self._new.append((f"%trig.{self._serial}", operation))
        return self._new[-1][0]

    def _lane(self, trig: TrigLowering, value: str, flags: str, groups: str) -> str:
        narrow, working = trig.format, trig.working
        for step in trig.steps:
            if step == "fpext":
                value = self._emit(f"fpext {narrow} {value} to {working}")
            elif step == "fptrunc":
                value = self._emit(f"fptrunc {working} {value} to {narrow}")
            elif step == "fmul":
                value = self._emit(f"fmul {flags}{working} {value}, {spell_scalar(working, trig.scale)}")
            else:
                name = f"llvm.amdgcn.{step}.f{working.width}"
                self.declarations[name] = f"declare {working} @{name}({working})"
                value = self._emit(f"call {flags}{working} @{name}({working} {value}){groups}")
        return value
