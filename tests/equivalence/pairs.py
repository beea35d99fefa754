"""A short way to write a source and a target. `;` ends a line, and `T` is the type."""

import re

from fmacontract import check

PARAMETERS = "T %a, T %b, T %c"


def function(name, body, type_="float", parameters=PARAMETERS, attributes="", returns="T"):
    """`fma(flags; ...)` is written `fma.flags(%a, %b, %c)`. Without a `ret`, %r is returned."""

    def call(match):
        intrinsic = {"mad": "amdgcn.fmad.ftz"}.get(match[1], match[1])
        operands = ", ".join(f"T {operand}" for operand in match[3].split(", "))
        return f"= call {match[2].replace('.', ' ')} T @llvm.{intrinsic}({operands})"

    body = re.sub(r"= (fma|fmuladd|mad|fabs|copysign)((?:\.\w+)*)\(([^)]*)\)", call, body)
    lines = body.split("; ") + ([] if "ret " in body else ["ret T %r"])
    text = "\n".join([f"define {returns} @{name}({parameters}) {attributes} {{", *lines, "}", ""])
    return re.sub(r"\bT\b", type_, text)


def judged(source, target, *, rest="", options=None, target_header=None, timeout=60, **header):
    text = function("src", source, **header) + function("tgt", target, **header | (target_header or {})) + rest
    (result,) = check(text, timeout=timeout, **options or {})
    return result
