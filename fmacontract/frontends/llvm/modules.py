"""The top level of a module: definitions, declarations, attribute groups, types, globals and metadata."""

import re
import shlex
from collections.abc import Container

from fmacontract.frontends.llvm.bodies import BodyReader, statements_end
from fmacontract.frontends.llvm.context import ModuleContext
from fmacontract.frontends.llvm.debug import DebugInformation
from fmacontract.frontends.llvm.definitions import read_definition
from fmacontract.frontends.llvm.dialects import writer_version
from fmacontract.frontends.llvm.headers import FUNCTION_NAME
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
    statement_end,
    without_comments,
)
from fmacontract.ir.model import Function, Module, Span
from fmacontract.ir.names import canonical, plain_name, unescaped

SNIPPET = "snippet"

_ENTITY = re.compile(rf"""{GAP}(?P<entity>
      (?P<name>[!@$^]{NAME})\s*=
    | (?P<type>%{NAME})\s*=\s*type{WORD_END}
    | attributes\s*(?P<group>\#\d+)\s*=
    | target\s+(?P<setting>triple|datalayout)\s*=\s*"(?P<value>[^"]*)"
    | (?P<keyword>{KEYWORDS})
    | (?P<bare>%{NAME}\s*=|{NAME}:\s+(?=%|\#dbg_|;)|\#dbg_|(?:{'|'.join(OPCODES)}|tail){WORD_END})
    | (?P<end>\Z) | )""", re.VERBOSE | re.ASCII)
_SUFFIX = re.compile(rf'(?>[^{{}}";!(]++|;[^\r\n]*+|{STRING}|!\{{[^{{}}]*\}}|!|\((?>[^()]|\([^()]*\))*+\)|\()*+(?=\{{)')
_SIMPLE_LIST = re.compile(r'\((?>[^()";]++|\(\w++\))*+\)')
_BRACE = re.compile(rf'(?>[^{{}}";]++|;[^\r\n]*+|{STRING})*+([{{}}])')
_C_SOURCE = re.compile(r"(?m)^\s*(#\s*(include|pragma|define|if)|//|/\*"
                       r"|(static|inline|extern|template|__kernel|__global__|void|float|double|int)\b.*\()")


class ModuleReader:
    """Finds every entity first, since a body may name types, attributes and metadata that are defined after it."""

    def __init__(self, module: Module, is_whole: bool, only: Container[str] | None = None) -> None:
        self.module, self.is_whole, self.only = module, is_whole, only
        self.start = 0  # Of the entity being read.
        self.headers: dict[str, Span] = {}
        self.parameter_lists: list[Span] = []
        self.snippet_starts: list[int] = []

    def read(self) -> None:
        module, position = self.module, 0
        try:
            while (entity := _ENTITY.match(module.text, position)) and entity["end"] is None:
                self.start = entity.start("entity")
                position = self._entity(entity)
            context = ModuleContext(module, self.headers, self.is_whole)
            module.symbols, module.origin = context.symbols, DebugInformation(module)
            module.llvm_version = writer_version(module.text)
            if module.is_snippet:
                self._read_snippet(context)
            for function, parameters in zip(module.functions, self.parameter_lists, strict=False):
                self.start = function.start
                read_definition(function, parameters, context)
        except Malformed as fault:
            raise module.error(str(fault), self.start if fault.offset is None else fault.offset) from None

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
        self._remember(entity, (position, end))
        return end

    def _remember(self, entity: re.Match[str], span: Span) -> None:
        module = self.module
        if name := entity["name"]:
            if name[0] == "!":
                module.metadata[name] = span
            elif name[0] == "@":
                module.globals[plain_name(name)] = span
        elif entity["type"]:
            module.types[canonical(entity["type"])] = span
        elif entity["group"]:
            if entity["group"] in module.attribute_groups:
                raise Malformed(f"attribute group {entity['group']} is defined twice")
            module.attribute_groups[entity["group"]] = span
        elif entity["keyword"] == "declare":
            module.declarations[plain_name(self._function_name(*span)[1])] = self.start, span[1]

    def _not_ir(self) -> str:
        text = self.module.text
        if not self.module.functions and _C_SOURCE.search(text, 0, 10_000):
            return compile_first("FILE.c")
        return f"this is not LLVM IR: expected a definition or an instruction, found {excerpt(text[self.start:])}"

    def _function_name(self, position: int, end: int) -> re.Match[str]:
        name = FUNCTION_NAME.match(self.module.text, position, end)
        if name is None:
            raise Malformed("expected a function's name and parameters")
        return name

    def _definition(self, position: int) -> int:
        module, text = self.module, self.module.text
        if module.is_snippet:
            raise Malformed("a definition follows bare instructions; put those in a function too")
        name = self._function_name(position, len(text))
        function = Function(plain_name(name[1]), module, self.start)
        if function.name in self.headers:
            raise Malformed(f"@{function.name} is defined twice")
        simple = _SIMPLE_LIST.match(text, name.end())
        parameters_end = simple.end() if simple else group_end(text, name.end())
        suffix = _SUFFIX.match(text, parameters_end)
        if suffix is None:
            raise Malformed(f"expected '{{' to open the body of @{function.name}", parameters_end)
        function.prefix, function.suffix = without_comments(text[position:name.start(1)]), without_comments(suffix[0])
        function.parameters_end, function.body = parameters_end, suffix.end() + 1
        function.end = _body_end(text, function.body)
        self.headers[function.name] = function.start, suffix.end()
        if self.only is None or function.name in self.only:
            module.functions.append(function)
            self.parameter_lists.append((name.end() + 1, parameters_end - 1))
        return function.end

    def _snippet(self) -> int:
        module = self.module
        if self.headers:
            raise Malformed("this instruction is outside any function")
        end = statements_end(module.text, self.start)
        if end == self.start:
            raise Malformed(self._not_ir())
        if not module.is_snippet:
            module.is_snippet = True
            module.functions.append(Function(SNIPPET, module, self.start))
            module.functions[0].body = self.start
        module.functions[0].end = end
        self.snippet_starts.append(self.start)
        return end

    def _read_snippet(self, context: ModuleContext) -> None:
        body = BodyReader(self.module.functions[0], context)
        for start in self.snippet_starts:
            body.read(start)
        body.link()


def _body_end(text: str, position: int) -> int:
    """After the closing brace. Without one it is the end of the text, and reading the body will say what is wrong."""
    depth = 1
    while depth and (brace := _BRACE.match(text, position)):
        depth += 1 if brace[1] == "{" else -1
        position = brace.end()
    return len(text) if depth else position


def compile_first(name: str) -> str:
    """What to tell someone who passes source code."""
    stem, _, suffix = name.rpartition(".")
    if suffix == "rs":
        compiler = "rustc -O -g --crate-type=lib --emit=llvm-ir"
    else:
        compiler = f"{'clang' if suffix in ('c', 'h', 'cl') else 'clang++'} -O2 -g -S -emit-llvm"
    return f"this is source code, not LLVM IR; compile it first: {compiler} {shlex.join([name, '-o', stem + '.ll'])}"
