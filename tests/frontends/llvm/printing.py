"""Instructions and terms as LLVM text, for tests that make their own functions."""

from collections.abc import Sequence

from fmacontract.frontends.llvm.constants import spell_scalar
from fmacontract.frontends.llvm.printing import operand_text, operation_text
from fmacontract.ir.model import Instruction
from fmacontract.ir.names import spelled
from fmacontract.ir.types import value_type
from semantics.terms import Term, inputs_of, ordered


def print_instruction(instruction: Instruction) -> str:
    """The instruction as it now is in the graph, on one line and without metadata."""
    if not instruction.is_arithmetic:
        return " ".join(instruction.text.split()).partition(", !")[0]
    operands = [(operand.type, operand_text(operand, has_splat=True)) for operand in instruction.operands]
    text = operation_text(instruction.op, instruction.type, operands, instruction.flags, instruction.detail)
    return f"{instruction.spelling} = {text}" if instruction.spelling else text


def print_function(name: str, roots: Sequence[Term], attributes: str = "") -> str:
    """A function of the terms' inputs. Several roots, all of one type, are returned as a vector.

    Intrinsics are left undeclared, as LLVM 19 and later allow, so that such functions can be joined into a module.
    """
    inputs = inputs_of(roots)
    taken = set(inputs)
    texts: dict[Term, str] = {}
    lines: list[str] = []

    def emit(label: str, text: str) -> str:
        unique = label if label[:1].isalpha() else f"t{label or len(lines)}"
        while unique in taken:
            unique += f".{len(lines)}"
        taken.add(unique)
        lines.append(f"  {spelled('%', unique)} = {text}")
        return spelled("%", unique)

    for term in ordered(roots):
        if term.op == "input":
            texts[term] = _parameter(term.detail)
        elif term.op == "constant":
            texts[term] = spell_scalar(term.type, term.detail)
        else:
            operands = [(value_type(arg.type), texts[arg]) for arg in term.args]
            texts[term] = emit(term.label, operation_text(term.op, value_type(term.type), operands, term.flags,
                                                          term.detail))
    type_, result = value_type(roots[0].type), texts[roots[0]]
    if len(roots) > 1:
        type_, result = value_type(roots[0].type, len(roots)), "poison"
        for lane, root in enumerate(roots):
            result = emit("", f"insertelement {type_} {result}, {root.type} {texts[root]}, i32 {lane}")
    parameters = ", ".join(f"{scalar} {_parameter(input_name)}" for input_name, scalar in inputs.items())
    header = f"define {type_} {spelled('@', name)}({parameters}) {attributes}".rstrip()
    return "\n".join([header + " {", *lines, f"  ret {type_} {result}", "}", ""])


def _parameter(name: str) -> str:
    """Quotes keep a number from having to be the next in line."""
    return f'%"{name}"' if name.isdigit() else spelled("%", name)
