"""FPCore programs. Literals are rounded to the program's precision first, as a compiler does."""

import re
from dataclasses import dataclass, field, replace

from fmacontract.frontends.fpcore.expressions import (
    ExpressionReader,
    Scope,
    Unmodelled,
    annotated_format,
    precision,
    real_term,
)
from fmacontract.frontends.fpcore.preconditions import Ends, condition_of, read_precondition
from fmacontract.frontends.fpcore.sexpressions import Sexpr, parse
from fmacontract.support.errors import InputError
from semantics.environment import Rounding
from semantics.formats import DOUBLE, Format
from semantics.terms import Term, variable

SUFFIX = ".fpcore"

_ROUNDINGS = {"nearestEven": Rounding.NEAREST_EVEN, "nearestAway": Rounding.NEAREST_AWAY,
              "toZero": Rounding.TOWARD_ZERO, "toNegative": Rounding.DOWN, "toPositive": Rounding.UP}
_START = re.compile(rb"(?:\xef\xbb\xbf)?(?>\s|;[^\r\n]*)*+[(\[]")


@dataclass(frozen=True)
class Core:
    """Without a `body`, `obstacle` says why. `precondition` and `specification` are meant over the reals."""

    name: str
    line: int
    inputs: dict[str, Format]
    body: Term | None = None
    rounding: Rounding = Rounding.NEAREST_EVEN
    ranges: Ends = field(default_factory=dict)
    precondition: Term | None = None  # What `:pre` says beyond the ranges.
    specification: Term | None = None
    obstacle: str = ""
    notes: tuple[str, ...] = ()


def looks_like_fpcore(data: bytes) -> bool:
    return bool(_START.match(data))


def read_fpcore(text: str, file: str) -> list[Core]:
    """Where there are several, a mistake inside one is its obstacle, and the others are read."""
    nodes = parse(text, file)
    if not nodes:
        raise InputError("no FPCore is defined here", file)
    return [_core(node, number, is_alone=len(nodes) == 1) for number, node in enumerate(nodes, 1)]


def _core(node: Sexpr, number: int, is_alone: bool) -> Core:
    if node.head != "FPCore":
        raise node.error("expected (FPCore (ARGUMENTS) PROPERTIES BODY)")
    rest = node.items[1:]
    name = rest.pop(0).text if rest and rest[0].text else ""
    if len(rest) < 2 or len(rest) % 2 or not all(key.text.startswith(":") for key in rest[1:-1:2]):
        raise node.error("expected a list of arguments, any `:key value` pairs, and one body")
    properties = {key.text: value for key, value in zip(rest[1:-1:2], rest[2:-1:2], strict=True)}
    if not name and ":name" in properties:
        name = properties[":name"].text.strip('"')
    names = {argument.text: DOUBLE for argument in rest[0].items if argument.text}
    unread = Core(name or f"core{number}", node.line, names)
    try:
        return _read(unread, rest[0], properties, rest[-1])
    except (Unmodelled, InputError) as obstacle:
        if is_alone and isinstance(obstacle, InputError):
            raise
        return replace(unread, obstacle=str(obstacle))


def _read(core: Core, arguments: Sexpr, properties: dict[str, Sexpr], body: Sexpr) -> Core:
    fmt = precision(properties[":precision"]) if ":precision" in properties else DOUBLE
    rounding = Rounding.NEAREST_EVEN
    if mode := properties.get(":round"):
        if mode.text not in _ROUNDINGS:
            raise mode.error(f"unknown rounding mode: expected {', '.join(_ROUNDINGS)}")
        rounding = _ROUNDINGS[mode.text]
    scope = _arguments(arguments, fmt)
    core = replace(core, inputs={name: term.format for name, term in scope.items()}, rounding=rounding,
                   body=ExpressionReader(fmt, rounding, []).term(body, scope))
    if ":pre" in properties:
        ranges, others = read_precondition(properties[":pre"], scope)
        core = replace(core, ranges=ranges)
        try:
            core = replace(core, precondition=condition_of(others, scope))
        except Unmodelled as obstacle:
            core = replace(core, notes=(f"only the ranges in :pre of {core.name} are used: {obstacle}",))
    if ":spec" in properties:
        try:
            core = replace(core, specification=real_term(properties[":spec"], scope))
        except Unmodelled as obstacle:
            core = replace(core, notes=(*core.notes, f"the :spec of {core.name} is not used: {obstacle}"))
    return core


def _arguments(node: Sexpr, fmt: Format) -> Scope:
    if node.text:
        raise node.error("expected a list of arguments")
    scope = {}
    for argument in node.items:
        is_annotated = argument.head == "!"
        name = argument.items[-1].text if is_annotated else argument.text
        if not name:
            raise Unmodelled(argument, "an array argument")
        if name in scope:
            raise argument.error(f"the argument '{name}' is named twice")
        scope[name] = variable(name, annotated_format(argument, fmt) if is_annotated else fmt)
    return scope
