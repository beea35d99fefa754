"""What the source code calls a function's values, according to its debug records."""

import re

from fmacontract.frontends.llvm.syntax import NAME, STRING
from fmacontract.ir.model import Function, Instruction, Value
from fmacontract.ir.names import unescaped

# A record with an expression describes only a part of the variable, or something computed from the value.
_RECORD = re.compile(rf"(?P<value>%{NAME}),\s*(?:metadata\s+)?(?P<variable>!\d+),\s*(?:metadata\s+)?!DIExpression\(\)")
_VARIABLE = re.compile(rf"\bname:\s*({STRING})")


def source_names(function: Function) -> dict[str, str]:
    """By the value's name in the IR. Unoptimised code describes a variable's address instead of its values."""
    module = function.module
    names: dict[str, str] = {}
    for span in function.records:
        record = _RECORD.search(module.text, *span)
        value = record and function.names.get(record["value"])
        node = record and module.metadata.get(record["variable"])
        variable = node and _VARIABLE.search(module.text, *node)
        if not variable or not isinstance(value, Value):
            continue
        is_computed = isinstance(value, Instruction) and value.op != "alloca"
        if is_computed and node and "arg:" in module.source(node):
            continue  # An inlined function's name for it.
        holders: list[Value] = [value]
        if isinstance(value, Instruction) and value.op == "alloca":
            holders = [user if user.op == "load" else user.operands[0] for user in value.users
                       if user.op in ("load", "store") and user.operands[-1] is value]
        for holder in holders:
            names.setdefault(holder.name, unescaped(variable[1][1:-1]))
    return names
