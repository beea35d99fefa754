"""The floating-point graph of each function before and after `opt`, in Graphviz's language."""

from collections.abc import Iterator

from fmacontract.combine.formulas import operand_formula
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.model import Constant, Function, Instruction, Value
from semantics.flags import spell

_FILLS = {"fma": "#b7e4c7", "mad": "#bde0fe", "fmuladd": "#ffe8a3"}


def before_and_after(before: str, after: str) -> str:
    lines = ["digraph fmacontract {",
             '  node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica];',
             "  edge [fontname=Helvetica, fontsize=9];", "  graph [fontname=Helvetica];"]
    pairs = zip(*(parse_module(text, whole=False).functions for text in (before, after)), strict=True)
    for number, pair in enumerate(pairs):
        if _arithmetic(pair[0]):
            for side, function in zip(("before", "after"), pair, strict=True):
                lines += _cluster(function, f"{side}{number}", f"@{function.name}, {side}")
    return "\n".join([*lines, "}", ""])


def _arithmetic(function: Function) -> list[Instruction]:
    return [instruction for instruction in function.instructions()
            if instruction.is_arithmetic and instruction.spelling and instruction.type.is_float]


def _cluster(function: Function, key: str, title: str) -> Iterator[str]:
    yield f"  subgraph cluster_{key} {{"
    yield f"    label={_quoted(title)};"
    operations = _arithmetic(function)
    nodes: dict[Value, str] = {instruction: f"{key}_{number}" for number, instruction in enumerate(operations)}
    for instruction in operations:
        label = _quoted(instruction.spelling, f"{instruction.op} {spell(instruction.flags)}".strip())
        yield f'    {nodes[instruction]} [label={label}, fillcolor="{_FILLS.get(instruction.op, "white")}"];'
        for position, operand in enumerate(instruction.operands):
            if operand not in nodes:
                nodes[operand] = f"{key}_{len(nodes)}"
                shape = "plaintext" if isinstance(operand, Constant) else "ellipse"
                yield f"    {nodes[operand]} [label={_quoted(operand_formula(operand))}, shape={shape}];"
            yield f"    {nodes[operand]} -> {nodes[instruction]}{_role(instruction, position)};"
    yield "  }"


def _role(instruction: Instruction, position: int) -> str:
    """Marks the operand that cannot be told from the others by symmetry."""
    mark = {("fsub", 1): "-", ("fdiv", 1): "/"}.get((instruction.op, position))
    if instruction.op in _FILLS and position == 2:
        mark = "+"
    return f' [label=" {mark}"]' if mark else ""


def _quoted(*lines: str) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'
