"""Adds function attributes to a module's text, which is how LLVM's optimiser learns of a mode or a CPU."""

import re
from collections.abc import Mapping

from fmacontract.frontends.llvm.syntax import GAP
from fmacontract.ir.model import Module

_BEFORE_ATTRIBUTES = re.compile(rf"(?:{GAP}(?:(?:local_)?unnamed_addr\b|addrspace\s*\(\d+\)))*")


def with_function_attributes(module: Module, attributes: Mapping[str, str]) -> str:
    """A function that already has one of them keeps its own."""
    pieces: list[str] = []
    position = 0
    for function in module.functions:
        opening = _BEFORE_ATTRIBUTES.match(module.text, function.parameters_end)
        assert opening is not None
        added = "".join(f' "{key}"="{value}"' for key, value in attributes.items() if key not in function.attributes)
        pieces += module.text[position:opening.end()], added
        position = opening.end()
    return "".join([*pieces, module.text[position:]])
