"""A small lane-wise computation, cut from a function or made up, that can be turned into a function of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from string import ascii_lowercase

from fmacontract.equivalence.compiled.subjects import Compiland
from fmacontract.frontends.llvm.arithmetic import INTRINSICS
from fmacontract.frontends.llvm.compiling import spelled_attributes, steering_attributes
from fmacontract.frontends.llvm.printing import declaration, operand_text, operation_text
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.model import Constant, Function, Instruction, Value
from fmacontract.ir.modes import Mode
from fmacontract.ir.names import spelled
from fmacontract.ir.types import value_type
from semantics.terms import Term, constant, inputs_of, ordered, transform, variable

MAX_REGION_OPERATIONS = 32  # A longer chain is checked in pieces.
# Division and square root are left out: their expansions have no model, and no fusion reaches through them.
REGION_OPERATIONS = frozenset({"fadd", "fsub", "fmul", "fneg", "fabs", "fma", "fmuladd", "mad", "fpext", "fptrunc",
                               "canonicalize"})


@dataclass(frozen=True, eq=False)
class Computation:
    root: Term
    mode: Mode
    lanes: int | None = None  # Every value is a vector of this many, or a scalar.
    attributes: tuple[tuple[str, str], ...] = ()

    @cached_property
    def text(self) -> str:
        inputs = inputs_of([self.root])
        free_names = (name for index in count() if (name := f"t{index}") not in inputs)
        names: dict[Term, str] = {}
        lines = []
        for term in ordered([self.root]):
            type_ = value_type(term.type, self.lanes)
            if term.op == "constant":
                names[term] = operand_text(Constant(type_, (term.detail,) * type_.lanes))
            elif term.op == "input":
                names[term] = spelled("%", term.detail)
            else:
                names[term] = f"%{next(free_names)}"
                operands = [(value_type(arg.type, self.lanes), names[arg]) for arg in term.args]
                lines.append(f"  {names[term]} = {operation_text(term.op, type_, operands, term.flags, term.detail)}")
        parameters = ", ".join(f"{value_type(scalar, self.lanes)} {spelled('%', name)}"
                               for name, scalar in inputs.items())
        header = " ".join([f"define {type_} @f({parameters})", *spelled_attributes(dict(self.attributes)), "{"])
        return "\n".join([header, *lines, f"  ret {type_} {names[self.root]}", "}\n"])

    @property
    def key(self) -> tuple[str, Mode]:
        return self.text, self.mode

    def declarations(self) -> set[str]:
        """LLVM 18 needs them."""
        return {declaration(term.op, value_type(term.type, self.lanes),
                            tuple(value_type(arg.type, self.lanes) for arg in term.args))
                for term in ordered([self.root]) if term.op in INTRINSICS}

    def renamed(self) -> "Computation":
        """With inputs called a, b, c and so on, which makes equal shapes equal texts."""
        letters = {name: ascii_lowercase[index] if index < len(ascii_lowercase) else f"x{index}"
                   for index, name in enumerate(inputs_of([self.root]))}

        def rename(term: Term, args: tuple[Term, ...]) -> Term:
            return variable(letters[term.detail], term.type) if term.op == "input" else term.rebuilt(args)

        return replace(self, root=transform([self.root], rename)[0])


def subjects_of(expressions: Sequence[Computation]) -> list[Compiland]:
    """Read back from one module's text, so that what is judged is what the compiler is given."""
    definitions = [each.text.replace("@f(", f"@f{index or ''}(", 1) for index, each in enumerate(expressions)]
    declarations = sorted({f"{line}\n" for expression in expressions for line in expression.declarations()})
    module = parse_module("".join(definitions + declarations), whole=True)
    return [Compiland(function, each.mode) for function, each in zip(module.functions, expressions, strict=True)]


def regions(function: Function, mode: Mode) -> Iterator[tuple[Instruction, Computation]]:
    """For each multiply-add value that something else reads, the arithmetic of its block that leads to it."""
    attributes = tuple(steering_attributes(function).items())
    for block in function.blocks:
        roots = {step for step in block.instructions if _in_region(step)
                 and (not step.users or any(user.block is not block or not _in_region(user) for user in step.users))}
        found = []
        for root in reversed(block.instructions):
            if root in roots:
                inside, cut_off = _cone(root)
                roots |= cut_off
                lanes = root.type.lanes if root.type.is_vector else None
                found.append((root, Computation(_term(inside), mode, lanes, attributes)))
        yield from reversed(found)


def _in_region(value: Value) -> bool:
    return (isinstance(value, Instruction) and value.is_arithmetic and value.op in REGION_OPERATIONS
            and not value.type.scalable)


def _cone(root: Instruction) -> tuple[list[Instruction], set[Instruction]]:
    """The nearest operations that feed `root`, in the block's order, and those that did not fit."""
    inside, cut_off = [root], set()
    for step in inside:
        for operand in step.operands:
            if isinstance(operand, Instruction) and _in_region(operand) and operand.block is root.block:
                if len(inside) == MAX_REGION_OPERATIONS and operand not in inside:
                    cut_off.add(operand)
                elif operand not in inside:
                    inside.append(operand)
    return sorted(inside, key=lambda step: step.start), cut_off


def _term(inside: list[Instruction]) -> Term:
    terms: dict[Value, Term] = {}

    def operand_term(value: Value) -> Term:
        if isinstance(value, Constant) and value.splat is not None:
            return constant(value.type.element, value.splat)
        if value not in terms:  # A constant whose lanes differ becomes a parameter too.
            name = f"constant.{len(terms)}" if isinstance(value, Constant) else value.name
            name = f"v.{name}" if name.isdigit() else name  # A numbered parameter would have to be the next in line.
            terms[value] = variable(name, value.type.element)
        return terms[value]

    for step in inside:
        terms[step] = Term(step.op, step.type.element, tuple(map(operand_term, step.operands)), step.flags)
    return terms[inside[-1]]
