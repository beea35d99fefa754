"""Where in the user's source code an instruction came from."""

import re

from fmacontract.frontends.llvm.syntax import STRING
from fmacontract.ir.model import Instruction, Module
from fmacontract.ir.names import unescaped
from fmacontract.ir.places import Location

MAX_SCOPE_DEPTH = 1000

_ATTACHMENT = re.compile(r",\s*!dbg\s+(!\d+)")
_FIELD = re.compile(rf"\b(line|column|scope|file|filename):\s*(!?\d{{1,10}}|{STRING})|{STRING}")


def attachment(instruction: Instruction) -> str | None:
    """The node of the instruction's `!dbg`."""
    match = _ATTACHMENT.search(instruction.block.function.module.text, instruction.start, instruction.end)
    return match[1] if match else None


def location(instruction: Instruction) -> Location | None:
    """For inlined code, the place in the inlined function. None without debug info or a line."""
    module = instruction.block.function.module
    if not module.metadata:
        return None
    place = fields = _fields(module, attachment(instruction))
    if not place.get("line", "").isdigit() or int(place["line"]) == 0:
        return None
    for _ in range(MAX_SCOPE_DEPTH):
        if "filename" in fields or not fields:
            break
        fields = _fields(module, fields.get("file") or fields.get("scope"))
    if "filename" not in fields:
        return None
    column = place.get("column", "")
    return Location(unescaped(fields["filename"][1:-1]), int(place["line"]), int(column) if column.isdigit() else 0)


def _fields(module: Module, node: str | None) -> dict[str, str]:
    span = module.metadata.get(node or "")
    return {key: value for key, value in _FIELD.findall(module.text, *span) if key} if span else {}
