"""Reads the text of a PTX module: its functions, their declarations, and the source place of each statement."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from fmacontract.ir.places import Location, Place
from fmacontract.machine.listings import Line
from fmacontract.support.errors import InputError

MAX_VARIABLE_BYTES = 1 << 15  # Of a parameter. The driver's own limit is a little below this.

_STRING_OR_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.S)
_SPACE = re.compile(r"\s*")
_TO_LINE_END = re.compile(r"\.(?:version|target|address_size|file|loc)\b[^\n]*")
_LABEL = re.compile(r"([\w$%]+)\s*:(?!:)")
_HEAD = re.compile(r'(?:"[^"\n]*"|[^;{"])*')
_STATEMENT = re.compile(r'(?:"[^"\n]*"|[^;"])*')
_FUNCTION = re.compile(r"\.(entry|func) ?(?:\.attribute ?\(.*?\) ?\) ?)?(?:\(([^)]*)\))? ?([\w$%]+) ?(?:\(([^)]*)\))?")
_DECLARATION = re.compile(r"\.(reg|param|shared|local|global|const)\b((?: ?\.[\w:]+(?: \d+)?)*) ([^=]*)")
_DECLARED_NAME = re.compile(r"([\w$%]+) ?(<\d+>)?((?: ?\[\d{0,12}\])*)")
_TYPE = re.compile(r"\.(pred|[bsu](?:8|16|32|64|128)|b?f(?:16|32|64)(?:x2)?)\b")
_FILE = re.compile(r'\.file (\d+) "([^"]*)"(?: "([^"]*)")?')
_LOC = re.compile(r"\.loc (\d{1,9}) (\d{1,9}) (\d{1,9})(?:.*inlined_at (\d{1,9}) (\d{1,9}) (\d{1,9}))?")
_REQUIRED_THREADS = re.compile(r"\.reqntid ([1-9]\d{0,3}(?: ?, ?[1-9]\d{0,3})*)")
_MOST_THREADS = re.compile(r"\.maxntid ([1-9]\d{0,3}(?: ?, ?[1-9]\d{0,3})*)")
_NAME = re.compile(r"(?<![\w$%.:])[A-Za-z_$%][\w$]*")

Position = tuple[int, ...]  # The number of a file, a line and a column.


class Variable(NamedTuple):
    name: str
    space: str
    type: str  # Of one element: `f32`, `b8`, `pred`.
    width: int  # Of the whole, in bits.
    alignment: int  # In bytes.


@dataclass
class PtxFunction:
    """A name that an inner scope declares gets that scope's number as a prefix, so that all scopes can be flattened."""

    name: str
    is_kernel: bool
    line: int
    parameters: list[Variable]
    results: list[Variable]
    most_threads: tuple[int, ...] = ()  # In each dimension of a block.
    is_block_fixed: bool = False
    lines: list[Line] = field(default_factory=list)
    variables: dict[str, Variable] = field(default_factory=dict)  # `%r<5>` is under `%r<`.
    positions: dict[int, tuple[Position, ...]] = field(default_factory=dict)  # By line; innermost first.

    def variable(self, name: str) -> Variable | None:
        """A register of a numbered family may end in digits of its own, as `%r1<4>` does."""
        if name in self.variables:
            return self.variables[name]
        digits = len(name) - len(name.rstrip("0123456789"))
        families = (f"{name[:-count]}<" for count in range(digits, 0, -1))
        return next((self.variables[family] for family in families if family in self.variables), None)


@dataclass
class PtxModule:
    target: str = ""
    functions: list[PtxFunction] = field(default_factory=list)
    variables: dict[str, Variable] = field(default_factory=dict)
    files: dict[int, str] = field(default_factory=dict)

    def place(self, function: PtxFunction, line: int) -> Place | None:
        locations = [Location(self.files[file], row, column) for file, row, column in function.positions.get(line, ())
                     if row and file in self.files]
        return Place(locations[0], tuple(locations[1:])) if locations else None


def type_width(name: str) -> int:
    if name == "pred":
        return 1
    scalar, packed, _ = name.partition("x2")
    return int(scalar.lstrip("bsuf")) * (2 if packed else 1)


def read_ptx(text: str, file: str) -> PtxModule:
    module = _Reader(text, file).read()
    if not module.target:
        raise InputError("this is not a module of PTX, which starts with .version and .target", file)
    return module


def _without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda found: found[0] if found[0][0] == '"' else " " + "\n" * found[0].count("\n"),
                                  text)


def _variables(text: str) -> Iterator[Variable]:
    declaration = _DECLARATION.search(text)
    type_name = declaration and _TYPE.search(declaration[2])
    if not declaration or not type_name:  # A texture, a surface or a sampler.
        return
    space, qualifiers, names = declaration.groups()
    vector = re.search(r"\.v([248])\b", qualifiers)
    element = type_width(type_name[1]) * (int(vector[1]) if vector else 1)
    aligned = re.search(r"\.align (\d{1,9})", qualifiers.partition(".ptr")[0])
    for name, numbered, dimensions in _DECLARED_NAME.findall(names):
        width = element
        for length in re.findall(r"\[(\d*)\]", dimensions):
            width *= int(length or 0)
        alignment = int(aligned[1]) if aligned else element // 8
        yield Variable(name + numbered[:1], space, type_name[1], width, max(alignment, 1))


class _Scope(NamedTuple):
    first: int  # The index of its first line in the function.
    labels: set[str]
    declared: list[Variable]


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self.text, self.file = _without_comments(text.replace("\r\n", "\n").replace("\r", "\n")), file
        self.offset, self.line = 0, 1
        self.module = PtxModule()
        self._scopes_closed = 0
        self._callers: dict[Position, tuple[Position, ...]] = {}

    def read(self) -> PtxModule:
        while self._skip_space():
            if directive := _TO_LINE_END.match(self.text, self.offset):
                self._directive(self._take(directive.end()))
                continue
            line, head = self.line, self._take_match(_HEAD)
            has_body = self.text.startswith("{", self.offset)
            if has_body and (header := _FUNCTION.search(head)):
                self._body(self._function(header, line))
            elif has_body and head.startswith(".section"):
                self._take(self._after("}", "this section is not closed"))
            else:
                self._take(self._after(";", "expected ';'"))
                if not _FUNCTION.search(head):
                    self.module.variables |= {variable.name: variable for variable in _variables(head)}
        return self.module

    def _skip_space(self) -> bool:
        """Whether any text is left."""
        self._take_match(_SPACE)
        return self.offset < len(self.text)

    def _take_match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.offset)
        assert found is not None
        return self._take(found.end())

    def _take(self, end: int) -> str:
        taken = self.text[self.offset:end]
        self.offset, self.line = end, self.line + taken.count("\n")
        return " ".join(taken.split())

    def _after(self, mark: str, problem: str) -> int:
        end = self.text.find(mark, self.offset)
        if end < 0:
            raise InputError(f"{problem}: the PTX may be cut short", self.file, self.line)
        return end + 1

    def _directive(self, text: str) -> None:
        if named := _FILE.match(text):
            self.module.files[int(named[1][:9])] = f"{named[2]}/{named[3]}" if named[3] else named[2]
        elif text.startswith(".target "):
            self.module.target = text.split()[1].rstrip(",")

    def _function(self, header: re.Match[str], line: int) -> PtxFunction:
        results, parameters = ([variable for part in (listed or "").split(",") for variable in _variables(part)]
                               for listed in (header[2], header[4]))
        function = PtxFunction(header[3], header[1] == "entry", line, parameters, results)
        if required := _REQUIRED_THREADS.search(header.string, header.end()):
            function.most_threads = (*map(int, required[1].split(",")), 1, 1)[:3]
            function.is_block_fixed = True
        elif most := _MOST_THREADS.search(header.string, header.end()):  # Only their product is limited.
            function.most_threads = (prod(map(int, most[1].split(",")[:3])),) * 3
        for variable in (*results, *parameters):
            self._declare(function, variable)
        self.module.functions.append(function)
        return function

    def _declare(self, function: PtxFunction, variable: Variable) -> None:
        if variable.space in ("reg", "param") and variable.width > 8 * MAX_VARIABLE_BYTES:
            raise InputError(f"{variable.name} is larger than any parameter can be", self.file, self.line)
        function.variables[variable.name] = variable

    def _body(self, function: PtxFunction) -> None:
        scopes: list[_Scope] = []
        position: tuple[Position, ...] = ()
        while self._skip_space():
            line, first = self.line, self.text[self.offset]
            if first == "{":
                self._take(self.offset + 1)
                scopes.append(_Scope(len(function.lines), set(), []))
            elif first == "}":
                self._take(self.offset + 1)
                self._close(function, scopes.pop(), is_inner=bool(scopes))
                if not scopes:
                    return
            elif directive := _TO_LINE_END.match(self.text, self.offset):
                position = self._position(self._take(directive.end()))
            elif label := _LABEL.match(self.text, self.offset):
                self._take(label.end())
                scopes[-1].labels.add(label[1])
                function.lines.append(Line(line, f"{label[1]}:"))
            elif (statement := self._statement()).startswith("."):
                scopes[-1].declared.extend(_variables(statement))
            elif statement:
                function.lines.append(Line(line, statement))
                function.positions[line] = position
        raise InputError(f"{function.name} is not closed: the PTX may be cut short", self.file, function.line)

    def _statement(self) -> str:
        statement = self._take_match(_STATEMENT)
        self._take(self._after(";", "expected ';'"))
        return statement

    def _position(self, directive: str) -> tuple[Position, ...]:
        found = _LOC.match(directive)
        if not found:
            return ()
        numbers = tuple(int(number) for number in found.groups() if number)
        own, caller = numbers[:3], numbers[3:]
        self._callers[own] = (own, *self._callers.get(caller, (caller,))) if caller else (own,)
        return self._callers[own]

    def _close(self, function: PtxFunction, scope: _Scope, is_inner: bool) -> None:
        self._scopes_closed += 1
        prefix = f"${self._scopes_closed}$" if is_inner else ""
        for variable in scope.declared:
            self._declare(function, variable._replace(name=prefix + variable.name))
        names = scope.labels | {variable.name for variable in scope.declared}
        if not (is_inner and names):
            return

        def renamed(found: re.Match[str]) -> str:
            is_local = found[0] in names or f"{found[0].rstrip('0123456789')}<" in names
            return prefix + found[0] if is_local else found[0]

        for index, line in enumerate(function.lines[scope.first:], scope.first):
            function.lines[index] = line._replace(text=_NAME.sub(renamed, line.text))
