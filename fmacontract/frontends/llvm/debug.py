"""Source places and variable names, from a module's debug information."""

import re
from functools import cached_property

from fmacontract.frontends.llvm.syntax import NAME, STRING
from fmacontract.ir.model import Function, Instruction, Module, Origin, Value
from fmacontract.ir.names import canonical, unescaped
from fmacontract.ir.places import Location, Place

MAX_DEPTH = 1000  # Of scopes, and of inlining.

_ATTACHMENT = re.compile(r",\s*!dbg\s+(!\d+)")
_FIELD = re.compile(rf"\b(line|column|scope|file|filename|directory|name|inlinedAt|arg):\s*(!?\d{{1,10}}|{STRING})"
                    rf"|{STRING}")
# A record with an expression describes only a part of the variable, or something computed from the value.
_RECORD = re.compile(rf"(?P<value>%{NAME}),\s*(?:metadata\s+)?(?P<variable>!\d+),\s*(?:metadata\s+)?!DIExpression\(\)")


def _attachment(instruction: Instruction) -> str | None:
    """The node of the instruction's `!dbg`."""
    match = _ATTACHMENT.search(instruction.block.function.module.text, instruction.start, instruction.end)
    return match[1] if match else None


class DebugInformation(Origin):
    def __init__(self, module: Module) -> None:
        self._module = module
        self._nodes: dict[str | None, dict[str, str]] = {}

    @cached_property
    def _is_present(self) -> bool:
        return "!DILocation" in self._module.text

    def place(self, instruction: Instruction) -> Place | None:
        if not self._is_present:
            return None
        node = _attachment(instruction)
        own = self._location(node)
        if own is None:
            return None
        callers, caller = [], node
        for _ in range(MAX_DEPTH):
            caller = self._fields(caller).get("inlinedAt")
            if caller is None:
                break
            callers.append(self._location(caller))
        directory = self._enclosing(node, "filename", "file").get("directory")
        function = self._enclosing(node, "name", "scope").get("name")
        return Place(own, tuple(filter(None, callers)), _string(directory), _string(function))

    def variable_names(self, function: Function) -> dict[Value, str]:
        names: dict[Value, str] = {}
        for span in function.records:
            record = _RECORD.search(self._module.text, *span)
            if record is None:
                continue
            value, variable = function.names.get(canonical(record["value"])), self._fields(record["variable"])
            is_inlined_parameter = "arg" in variable and isinstance(value, Instruction) and value.op != "alloca"
            if isinstance(value, Value) and "name" in variable and not is_inlined_parameter:
                names.setdefault(value, _string(variable["name"]))
        return names

    def _location(self, node: str | None) -> Location | None:
        fields, file = self._fields(node), self._enclosing(node, "filename", "file")
        line, column = fields.get("line", ""), fields.get("column", "")
        if not file or not line.isdigit() or int(line) == 0:
            return None
        return Location(_string(file["filename"]), int(line), int(column) if column.isdigit() else 0)

    def _enclosing(self, node: str | None, wanted: str, link: str) -> dict[str, str]:
        """The first node with the wanted field, following `link` or else the scope."""
        for _ in range(MAX_DEPTH):
            fields = self._fields(node)
            if wanted in fields or not fields:
                return fields
            node = fields.get(link) or fields.get("scope")
        return {}

    def _fields(self, node: str | None) -> dict[str, str]:
        if node not in self._nodes:
            span = self._module.metadata.get(node or "")
            found = _FIELD.findall(self._module.text, *span) if span else []
            self._nodes[node] = {key: value for key, value in found if key}
        return self._nodes[node]


def _string(quoted: str | None) -> str:
    return unescaped(quoted[1:-1]) if quoted else ""
