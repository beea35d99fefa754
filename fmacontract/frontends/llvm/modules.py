"""The top level of a module: definitions, declarations, attribute groups, types, globals and metadata."""

import re
import shlex
from functools import lru_cache

from fmacontract.frontends.llvm.attributes import read_attributes, read_groups
from fmacontract.frontends.llvm.bodies import BodyReader
from fmacontract.frontends.llvm.syntax import (
    GAP,
    KEYWORDS,
    NAME,
    OPCODES,
    STRING,
    WORD_END,
    Malformed,
    excerpt,
    group_end,
    split_commas,
    statement_end,
    without_comments,
)
from fmacontract.frontends.llvm.types import TYPE, parse_type
from fmacontract.ir.model import Function, Module, Parameter
from fmacontract.ir.names import canonical, plain_name, unescaped
from fmacontract.ir.types import OTHER, ValueType
from semantics.operations import OPERATIONS, Kind

SNIPPET = "snippet"

_ENTITY = re.compile(rf"""{GAP}(?P<entity>
      (?P<name>[!@$^]{NAME})\s*=
    | (?P<type>%{NAME})\s*=\s*type{WORD_END}
    | attributes\s*(?P<group>\#\d+)\s*=
    | target\s+(?P<setting>triple|datalayout)\s*=\s*"(?P<value>[^"]*)"
    | (?P<keyword>{KEYWORDS})
    | (?P<bare>%{NAME}\s*=|{NAME}:\s+(?=%|\#dbg_|;)|\#dbg_|(?:{'|'.join(OPCODES)}|tail){WORD_END})
    | (?P<end>\Z) | )""", re.VERBOSE | re.ASCII)
_FUNCTION_NAME = re.compile(rf'(?>[^@";]++|;[^\r\n]*+|{STRING})*+(@{NAME}){GAP}(?=\()', re.ASCII)
_SUFFIX = re.compile(rf'(?>[^{{}}";!(]++|;[^\r\n]*+|{STRING}|!\{{[^{{}}]*\}}|!|\((?>[^()]|\([^()]*\))*+\)|\()*+(?=\{{)')
_PARAMETER = re.compile(rf"(.*?\S)(?:\s*(%{NAME}))?", re.DOTALL | re.ASCII)
_SIMPLE_PARAMETER = re.compile(r"(\w(?>[\w ]++|\(\w++\))*+)(%[\w.]++)(?:, |(?=\)))", re.ASCII)
_PARAMETER_TYPE = re.compile(rf"({TYPE})(?!\s*\()")
_RETURN_TYPE = re.compile(rf"(?<![\w.%])({TYPE})\s*$")
_GROUP = re.compile(r"#\d+")
_C_SOURCE = re.compile(r"(?m)^\s*(#\s*(include|pragma|define|if)|//|/\*"
                       r"|(static|inline|extern|template|__kernel|__global__|void|float|double|int)\b.*\()")
_MODE_DEPENDENT = {op for op, operation in OPERATIONS.items() if operation.kind in (Kind.ARITHMETIC, Kind.READER)}


class ModuleReader:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.bodies: list[BodyReader] = []
        self.start = 0  # Of the entity being read.

    def read(self) -> None:
        module, position = self.module, 0
        try:
            while (entity := _ENTITY.match(module.text, position)) and entity["end"] is None:
                self.start = entity.start("entity")
                position = self._entity(entity)
            groups = read_groups(module)
            defined: set[str] = set()
            for body in self.bodies:
                function = body.function
                self.start = function.start
                if function.name in defined:
                    raise Malformed(f"@{function.name} is defined twice")
                defined.add(function.name)
                function.attributes = read_attributes(function.suffix, groups)
                self._check_groups(function)
                body.link()
        except Malformed as fault:
            raise module.error(str(fault), self.start if fault.offset is None else fault.offset) from None

    def _check_groups(self, function: Function) -> None:
        """LLVM lets an undefined group pass, and the function silently loses its denormal mode and CPU."""
        for group in filter(_GROUP.fullmatch, function.attributes):
            problem = f"attribute group {group} of @{function.name} is not defined"
            if any(i.is_arithmetic and i.op in _MODE_DEPENDENT for i in function.instructions()):
                raise Malformed(f"{problem}; add its line, `attributes {group} = {{ ... }}`")
            self.module.notes.append(f"{problem}, but no arithmetic there depends on it")

    def _entity(self, entity: re.Match[str]) -> int:
        module, position = self.module, entity.end()
        if not entity["entity"]:
            raise Malformed(self._not_ir())
        if entity["bare"]:
            return self._snippet()
        if entity["keyword"] == "define":
            return self._definition(position)
        if entity["setting"]:
            if entity["setting"] == "triple":
                module.triple = unescaped(entity["value"]) or None
            else:
                module.datalayout = entity["value"]
            return position
        end = statement_end(module.text, position)
        if name := entity["name"]:
            if name[0] == "!":
                module.metadata[name] = position, end
            elif name[0] == "@":
                module.globals[plain_name(name)] = position, end
        elif entity["type"]:
            module.types[canonical(entity["type"])] = position, end
        elif entity["group"]:
            if entity["group"] in module.attribute_groups:
                raise Malformed(f"attribute group {entity['group']} is defined twice")
            module.attribute_groups[entity["group"]] = position, end
        elif entity["keyword"] == "declare":
            module.declarations[plain_name(self._function_name(position, end)[1])] = self.start, end
        return end

    def _not_ir(self) -> str:
        text = self.module.text
        if not self.bodies and _C_SOURCE.search(text, 0, 10_000):
            return compile_first("FILE.c")
        return f"this is not LLVM IR: expected a definition or an instruction, found {excerpt(text[self.start:])}"

    def _function_name(self, position: int, end: int) -> re.Match[str]:
        name = _FUNCTION_NAME.match(self.module.text, position, end)
        if name is None:
            raise Malformed("expected a function's name and parameters")
        return name

    def _definition(self, position: int) -> int:
        module, text = self.module, self.module.text
        if module.is_snippet:
            raise Malformed("a definition follows bare instructions; put those in a function too")
        name = self._function_name(position, len(text))
        function = Function(plain_name(name[1]), module, self.start)
        function.prefix = without_comments(text[position:name.start(1)])
        if returned := _RETURN_TYPE.search(function.prefix):
            function.return_type = parse_type(returned[1])
        body = self._new_body(function)
        parameters_end = self._parameters(body, name.end())
        suffix = _SUFFIX.match(text, parameters_end)
        if suffix is None:
            raise Malformed(f"expected '{{' to open the body of @{function.name}", parameters_end)
        function.suffix, function.body = without_comments(suffix[0]), suffix.end() + 1
        end = body.read(function.body)
        if text[end:end + 1] != "}":
            raise Malformed(f"expected '}}' to close the body of @{function.name}", end)
        if body.block or not function.blocks:
            raise Malformed(f"@{function.name} ends without a terminator such as 'ret'", end)
        function.end = end + 1
        return function.end

    def _parameters(self, body: BodyReader, opening: int) -> int:
        text, position = self.module.text, opening + 1
        found: list[tuple[str, str | None]] = []
        while simple := _SIMPLE_PARAMETER.match(text, position):
            found.append((simple[1].strip(), simple[2]))
            position = simple.end()
        end = position + 1 if text.startswith(")", position) else group_end(text, opening)
        for part in split_commas(without_comments(text[position:end - 1])):
            match = _PARAMETER.fullmatch(part)
            if match is None:
                raise Malformed("expected a parameter")
            if part == "...":
                body.function.variadic = True
            else:
                found.append((match[1], match[2]))
        for declared, spelling in found:
            parameter = Parameter("", _parameter_type(declared), declared)
            body.define(spelling, parameter)
            body.function.parameters.append(parameter)
        return end

    def _new_body(self, function: Function) -> BodyReader:
        self.module.functions.append(function)
        self.bodies.append(BodyReader(function))
        return self.bodies[-1]

    def _snippet(self) -> int:
        module = self.module
        if self.bodies and not module.is_snippet:
            raise Malformed("this instruction is outside any function")
        module.is_snippet = True
        body = self.bodies[0] if self.bodies else self._new_body(Function(SNIPPET, module, self.start, self.start))
        body.function.end = body.read(self.start)
        if body.function.end == self.start:
            raise Malformed(self._not_ir())
        return body.function.end


@lru_cache(maxsize=1024)
def _parameter_type(declared: str) -> ValueType:
    match = _PARAMETER_TYPE.match(declared)
    return parse_type(match[1]) if match else OTHER


def compile_first(name: str) -> str:
    """What to tell someone who passes source code."""
    stem, _, suffix = name.rpartition(".")
    if suffix == "rs":
        compiler = "rustc -O -g --crate-type=lib --emit=llvm-ir"
    else:
        compiler = f"{'clang' if suffix in ('c', 'h', 'cl') else 'clang++'} -O2 -g -S -emit-llvm"
    return f"this is source code, not LLVM IR; compile it first: {compiler} {shlex.join([name, '-o', stem + '.ll'])}"
