"""The types that arithmetic has: floats, integers, and vectors of them."""

import re
from functools import cache

from fmacontract.frontends.llvm.syntax import Malformed
from fmacontract.ir.types import ValueType, value_type
from semantics.formats import BFLOAT, LLVM_FORMATS, Format, Integer

MAX_LANES = 4096

# Integers wider than 128 bits are opaque.
_SCALAR = rf"(?:{'|'.join(LLVM_FORMATS)}|i(?:12[0-8]|1[01]\d|[1-9]\d?))(?![\w.])"
NUMBER_TYPE = rf"(?:{_SCALAR}|<\s*(?:vscale\s+x\s+)?\d+\s+x\s+{_SCALAR}\s*>)(?!\s*(?:\*|addrspace\b))"


@cache
def parse_type(text: str) -> ValueType:
    """`text` matches NUMBER_TYPE."""
    words = re.findall(r"\w+", text)
    scalar = LLVM_FORMATS.get(words[-1]) or Integer(int(words[-1][1:]))
    if len(words) == 1:
        return value_type(scalar)
    if len(words[-3]) > 9 or not 1 <= int(words[-3]) <= MAX_LANES:
        raise Malformed(f"a vector must have from 1 to {MAX_LANES} lanes")
    return value_type(scalar, int(words[-3]), words[0] == "vscale")


@cache
def mangled(type_: ValueType) -> str:
    """The type as an intrinsic's suffix: `v4f32`."""
    element = type_.element
    name = "bf16" if element == BFLOAT else f"{'f' if isinstance(element, Format) else 'i'}{element.stored_width}"
    if not type_.is_vector:
        return name
    return f"{'nxv' if type_.scalable else 'v'}{type_.lanes}{name}"
