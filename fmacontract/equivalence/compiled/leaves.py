"""A leaf function that only computes: the unit that is compiled, lifted and judged."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from fmacontract.frontends.llvm.arithmetic import INTRINSICS
from fmacontract.frontends.llvm.printing import declaration, operand_text, operation_text
from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32
from fmacontract.ir.model import Constant, Function, Instruction, Value
from fmacontract.ir.modes import Mode
from fmacontract.ir.names import spelled
from fmacontract.ir.terms import TermBuilder
from fmacontract.ir.types import OTHER, ValueType
from fmacontract.machine.lifting import Argument, Shape, Signature
from fmacontract.rules.guards import VALUE_TESTS, negation
from semantics.environment import IEEE
from semantics.flags import CONTRACT, NO_FLAGS
from semantics.formats import FLOAT, Format
from semantics.terms import Term, apply, comparison, constant, transform

_CONVENTION = re.compile(r"\b(\w*cc|cc \d+|amdgpu_\w+|aarch64_\w+_pcs|ptx_\w+)\b")
_PASSING = re.compile(r"\b(?:inreg|zeroext|signext)\b")
_EXCLUDED = re.compile(r"nofpclass\s*\(([^)]*)\)")
_CLASSES = {"inf": "infinite", "zero": "zero", "sub": "subnormal", "norm": "normal"}
_STEER_CODE = ("minsize", "noinline", "optnone", "optsize", "strictfp")  # Beside the string attributes.


def is_leaf(function: Function) -> bool:
    """One block of modelled instructions, from arithmetic parameters to an arithmetic result."""
    if len(function.blocks) != 1 or function.result is None or function.module.is_snippet:
        return False
    instructions = function.blocks[0].instructions
    constants = (value for step in instructions for value in step.operands if isinstance(value, Constant))
    return (all(step.is_arithmetic for step in instructions) and not any("opaque" in value.bits for value in constants)
            and all(value.type is not OTHER and not value.type.scalable
                    for value in (*function.parameters, *instructions) if value.spelling))


@dataclass(frozen=True, eq=False)
class Leaf:
    function: Function
    mode: Mode

    @classmethod
    def of(cls, function: Function, mode: Mode) -> "Leaf":
        """An AMD CPU alone implies the HSA triple, under which llc aborts on a graphics function."""
        leaf = cls(function, mode)
        if leaf.convention.startswith("amdgpu_") and mode.target.triple.endswith("amdhsa"):
            return cls(function, replace(mode, target=replace(mode.target, triple="amdgcn--")))
        return leaf

    @cached_property
    def _builder(self) -> TermBuilder:
        return TermBuilder(self.mode.flags)

    @property
    def result(self) -> Value:
        assert self.function.result is not None
        return self.function.result

    @cached_property
    def formats(self) -> set[Format]:
        values = (value for step in self.function.instructions() for value in (step, *step.operands))
        return {value.type.scalar for value in values if isinstance(value.type.scalar, Format)}

    @cached_property
    def source(self) -> tuple[Term, ...]:
        def loosened(term: Term, args: tuple[Term, ...]) -> Term:
            # Back ends follow the older definition, in which these may return either zero.
            return term.rebuilt(args, term.flags | {"nsz"} if term.op in ("minnum", "maxnum") else None)

        lanes = self._builder.lanes(self.result)
        ordering = any(step.op in ("minnum", "maxnum") for step in self.function.instructions())
        return transform(lanes, loosened) if ordering else lanes

    @cached_property
    def parameters(self) -> dict[str, Term | tuple[Term, ...]]:
        return {value.name: self._builder.lanes(value) if value.type.is_vector else self._builder.lanes(value)[0]
                for value in self.function.parameters}

    @cached_property
    def assumptions(self) -> tuple[Term, ...]:
        """What `nofpclass` promises about the parameters and the result."""
        promised = [(value.text, self._builder.lanes(value)) for value in self.function.parameters]
        return tuple(negation(test) for text, lanes in (*promised, (self.function.prefix, self.source))
                     for classes in _EXCLUDED.findall(text) for name in classes.split() for lane in lanes
                     for test in _in_class(name, lane))

    @property
    def convention(self) -> str:
        found = _CONVENTION.search(self.function.prefix)
        return found[0] if found else "ccc"

    @cached_property
    def attributes(self) -> dict[str, str]:
        """The function's own, with the denormal modes that the options chose."""
        environment = self.mode.environment
        own = {key: value for key, value in self.function.attributes.items()
               if ("-" in key or key in _STEER_CODE) and key not in (DENORMAL, DENORMAL_F32)}
        for key, mode, usual in ((DENORMAL, environment.denormal, IEEE),
                                 (DENORMAL_F32, environment.mode(FLOAT), environment.denormal)):
            if mode != usual:
                own[key] = f"{mode.output},{mode.input}"
        return own

    def signature(self) -> Signature:
        arguments = tuple(Argument(_shape(value.type), self._builder.lanes(value),
                                   frozenset(_PASSING.findall(value.text) + ["unused"] * (not value.users)))
                          for value in self.function.parameters)
        return Signature(arguments, _shape(self.result.type), self.mode.target, self.mode.environment,
                         self.convention, self.attributes)

    def definition(self, name: str) -> str:
        """The IR for a compiler, without metadata. It holds the whole mode, since LLVM ignores some options."""
        names = self._names()
        parameters = ", ".join(f"{value.text or value.type} {names.get(value, value.spelling)}"
                               for value in self.function.parameters)
        returned = [*_PASSING.findall(self.function.prefix), *(m[0] for m in _EXCLUDED.finditer(self.function.prefix))]
        convention = [self.convention] * (self.convention != "ccc")
        header = ["define", *convention, *returned, self.result.type.text, f"@{name}({parameters})",
                  *spelled_attributes(self.attributes), "{"]
        body = [f"  {line}" for step in self.function.instructions() for line in compiler_lines(step, self.mode, names)]
        return "\n".join([" ".join(header), *body, "}\n"])

    def declarations(self) -> set[str]:
        return {declaration(step.op, step.type, tuple(operand.type for operand in step.operands))
                for step in self.function.instructions() if step.op in INTRINSICS}

    def _names(self) -> dict[Value, str]:
        """Numbered values get names, so that none has to be the next in line."""
        return {value: _fresh(self.function, f"v{value.name}")
                for value in (*self.function.parameters, *self.function.instructions()) if value.spelling[1:].isdigit()}


def compiler_lines(step: Instruction, mode: Mode, renamed: Mapping[Value, str]) -> Iterator[str]:
    """A modelled instruction with `--fp-contract` applied to it."""
    operands = [(value.type, renamed.get(value) or operand_text(value)) for value in step.operands]
    op, flags = step.op, step.flags | (CONTRACT if mode.fp_contract == "fast" and step.type.is_float else NO_FLAGS)
    if op == "fmuladd" and mode.fp_contract == "off":
        product = _fresh(step.function, f"product.{step.name}")
        yield f"{product} = {operation_text('fmul', step.type, operands[:2], flags)}"
        op, operands = "fadd", [(step.type, product), operands[2]]
    text = operation_text(op, step.type, operands, flags, step.detail)
    yield f"{renamed.get(step, step.spelling)} = {text}" if step.spelling else text


def _fresh(function: Function, name: str) -> str:
    while spelled("%", name) in function.names:
        name += "_"
    return spelled("%", name)


def spelled_attributes(attributes: Mapping[str, str]) -> list[str]:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\\x00-\x1f]', lambda match: f"\\{ord(match[0]):02X}", text) + '"'

    return [key if key in _STEER_CODE else f"{quoted(key)}={quoted(value)}" for key, value in attributes.items()]


def _shape(type_: ValueType) -> Shape:
    return Shape(type_.element, type_.lanes if type_.is_vector else None)


def _in_class(name: str, value: Term) -> Iterator[Term]:
    """Tests for one word of `nofpclass`. All NaNs are equal here, so excluding one kind of them says nothing."""
    if name == "nan":
        yield VALUE_TESTS["is_nan"].condition(value)
    elif name in _CLASSES:
        yield VALUE_TESTS[_CLASSES[name]].condition(value)
    elif name[1:] in _CLASSES:
        sign = apply("copysign", constant(value.type, value.format.one_bits), value)
        signed = comparison("compare", "olt" if name[0] == "n" else "ogt", sign, constant(value.type, 0))
        yield apply("and", signed, VALUE_TESTS[_CLASSES[name[1:]]].condition(value))
