"""A finding's identity in baselines and SARIF. Baselines of version 1 hold these, so the recipe cannot change."""

import hashlib

from fmacontract.ir.model import Instruction, Value

# The operations that a fingerprint names. One that is added to the table later stays a blank.
_NAMED = frozenset({
    "fadd", "fsub", "fmul", "fdiv", "sqrt", "fma", "fmuladd", "mad", "minnum", "maxnum", "minimum", "maximum", "floor",
    "ceil", "ftrunc", "round", "roundeven", "fpext", "fptrunc", "canonicalize", "sitofp", "uitofp", "fneg", "fabs",
    "copysign", "select", "bitcast", "extractelement", "insertelement", "shufflevector",
})


def fingerprint(site: Instruction, kind: str) -> str:
    """Built from the function's name and the nearby operations, since lines and value numbers move."""
    outline = f"{site.op}({','.join(sorted(map(_outline, site.operands)))})"
    key = "\0".join([site.function.name, kind, str(site.type.element), outline])
    return hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()[:16]


def _outline(value: Value) -> str:
    if not isinstance(value, Instruction) or not value.is_arithmetic or value.op not in _NAMED:
        return "_"
    return f"{value.op}({','.join('_' for _ in value.operands)})"
