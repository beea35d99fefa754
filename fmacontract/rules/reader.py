"""Reads rule files. A rule that could not be matched or proved is refused here, with its line and column."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import product

from lark import Token, Tree

from fmacontract.rules.expressions import NodeBuilder
from fmacontract.rules.guard_reader import GuardReader
from fmacontract.rules.model import CONSTANT, VALUE, Node, Promise, Rule, commutes, nodes_under
from fmacontract.rules.places import error_at, first_token, needs_version_2, subtrees, unknown_word
from fmacontract.rules.syntax import parse
from fmacontract.rules.versions import FIRST_OPERATIONS, FUSED, UNSTATED_VERSION, VERSIONS, operations_of
from fmacontract.support import files
from fmacontract.support.errors import InputError
from semantics.environment import STATIC_ROUNDINGS
from semantics.flags import FLAG_NAMES
from semantics.integer_poison import INTEGER_FLAGS
from semantics.operations import INTEGER_PREDICATES, OPERATIONS, PREDICATES

SUFFIX = ".rules"
MAX_VARIANTS = 64
MAX_COMMUTATIVE_OPERATIONS = 12  # Each doubles the operand orders.
MAX_ULPS = 10 ** 18
FUSED_OPERATIONS = ("fma", "mad")
_MODIFIERS = (*PREDICATES, *INTEGER_PREDICATES, *FLAG_NAMES, *INTEGER_FLAGS, *STATIC_ROUNDINGS)

Chosen = dict[str, str]  # What some variables stand for.


def load(sources: files.Source | Iterable[files.Source], errors: list[InputError] | None = None) -> list[Rule]:
    """Every variant of every rule in the files, folders or texts, in order.

    Given `errors`, a bad file among several is left out and its error goes there.
    """
    rules: list[Rule] = []
    found = files.expand(sources, SUFFIX)
    for source in found:
        try:
            rules += _load_file(files.read(source), {rule.family: rule for rule in rules})
        except InputError as error:
            if errors is None or len(found) == 1:
                raise
            errors.append(error)
    return rules


def _load_file(document: files.Document, defined: dict[str, Rule]) -> list[Rule]:
    rules = []
    try:
        for name, variants in _read(document):
            if other := defined.get(name):
                raise error_at(name, f"rule '{name}' is already defined at {other.file}:{other.line}")
            defined[name] = variants[0]
            rules += variants
    except InputError as error:
        raise InputError(error.message, document.name, error.line, error.column) from None
    return rules


def _read(document: files.Document) -> Iterator[tuple[Token, list[Rule]]]:
    parts, version = subtrees(parse(document.text(), document.name)), UNSTATED_VERSION
    if parts and parts[0].data == "version":
        stated = first_token(parts.pop(0))
        if stated not in map(str, VERSIONS):
            raise error_at(stated, f"this file is in version {stated} of the rule language, and this release of "
                                   f"fmacontract reads versions {VERSIONS[0]} to {VERSIONS[-1]}")
        version = int(stated)
    if not parts:
        raise InputError("this file has no rule; one starts with a line 'rule NAME'")
    for part in parts:
        name = first_token(part)
        yield name, [_Variant(chosen, version).read(name, subtrees(part), document.name)
                     for chosen in _variants(part, version)]


def _variants(rule: Tree[Token], version: int) -> list[Chosen]:
    """Each combination of what `fused` and the variables of the `for` lines stand for."""
    choices: list[list[Chosen]] = []
    if any(rule.scan_values(lambda token: token == FUSED)):
        choices.append([{FUSED: op} for op in FUSED_OPERATIONS])
    for line in subtrees(rule):
        if line.data == "choice":
            choices.append(_options(line, version, [name for options in choices for name in options[0]]))
    if math.prod(map(len, choices)) > MAX_VARIANTS:
        raise error_at(rule, f"this rule has more variants than the limit of {MAX_VARIANTS}")
    return [{name: word for chosen in combination for name, word in chosen.items()}
            for combination in product(*choices)]


def _options(line: Tree[Token], version: int, taken: list[str]) -> list[Chosen]:
    variables, *options = ([token for token in map(first_token, part.children) if token not in ("(", ")")]
                           for part in subtrees(line))
    known = FIRST_OPERATIONS if version == 1 else (*operations_of(version), *_MODIFIERS)
    for position, variable in enumerate(variables):
        if variable in (*taken, *FIRST_OPERATIONS, *variables[:position]):
            raise error_at(variable, f"'{variable}' already stands for an operation")
    for option in options:
        if len(option) != len(variables):
            raise error_at(option[0], f"expected one word for each of {', '.join(variables)}")
        for word in option:
            if word not in known:
                raise needs_version_2(word) if word in OPERATIONS else unknown_word(word, "operation", known)
    distinct = dict.fromkeys(tuple(map(str, option)) for option in options)
    return [dict(zip(map(str, variables), option, strict=True)) for option in distinct]


class _Variant:
    def __init__(self, chosen: Mapping[str, str], version: int) -> None:
        self.chosen = chosen
        self.nodes = NodeBuilder(chosen, version)

    def read(self, name: Token, lines: list[Tree[Token]], file: str) -> Rule:
        source, target = self._sides(name, lines)
        clauses, guards = self._clauses(lines), GuardReader(self.nodes, source)
        claim, ulps = _claim(clauses["claim"])
        requires = tuple(guards.read(guard, True) for line in clauses["requires"] for guard in subtrees(line))
        prefer = tuple(guards.read(guard, False) for line in clauses["prefer"] for guard in subtrees(line))
        self.nodes.finish()
        rule = Rule("/".join((name, *self.chosen.values())), str(name), source, target, file, name.line or 1,
                    self.chosen.get(FUSED, ""), claim, ulps, _expects_refuted(clauses["expect"]), requires, prefer,
                    self.nodes.version)
        self._check_names(rule)
        if ulps is not None and not source.role.is_float:
            raise error_at(name, "a bound in ulps needs a floating-point result")
        return rule

    def _sides(self, name: Token, lines: list[Tree[Token]]) -> tuple[Node, Node]:
        sides: list[Node] = []
        for line in lines:
            if line.data == "binding":
                self.nodes.build(line)
            elif line.data == "rewrite":
                if sides:
                    raise error_at(line, f"rule '{name}' already has a rewrite; start another with 'rule NAME'")
                sides = [self.nodes.build(side) for side in line.children]
                self.nodes.roles.unify(sides[0], sides[1], line.children[1])
                if not sides[0].args:
                    raise error_at(line, "the source must be an operation")
        if not sides:
            raise error_at(name, f"rule '{name}' has no line 'SOURCE => TARGET'")
        if sum(map(commutes, nodes_under(sides[:1]))) > MAX_COMMUTATIVE_OPERATIONS:
            raise error_at(name, f"more commutative operations than the limit of {MAX_COMMUTATIVE_OPERATIONS}")
        return sides[0], sides[1]

    def _clauses(self, lines: list[Tree[Token]]) -> dict[str, list[Tree[Token]]]:
        """This variant's clauses. A claim or expectation marked for it replaces the common one."""
        common: dict[str, list[Tree[Token]]] = {"claim": [], "expect": [], "requires": [], "prefer": []}
        own: dict[str, list[Tree[Token]]] = {kind: [] for kind in common}
        for line in lines:
            if line.data == "only":
                variant, (clause,) = first_token(line), subtrees(line)
                if variant not in FUSED_OPERATIONS:
                    raise unknown_word(variant, "variant", FUSED_OPERATIONS)
                if FUSED not in self.chosen:
                    raise error_at(variant, f"'{variant}:' needs a rule that is written with '{FUSED}'")
                if variant == self.chosen[FUSED]:
                    own[clause.data].append(clause)
            elif line.data in common:
                common[line.data].append(line)
        return {kind: own[kind] or common[kind] if kind in ("claim", "expect") else common[kind] + own[kind]
                for kind in common}

    def _check_names(self, rule: Rule) -> None:
        matched, used = set(nodes_under([rule.source])), set(rule.nodes)
        for node, place in self.nodes.places.items():
            if node.op in (VALUE, CONSTANT) and node not in matched:
                raise error_at(place, f"'{node.name}' does not appear in the source")
        for node in self.nodes.named.values():
            if node not in used and not self.chosen:  # Another variant's guard may use it.
                raise error_at(self.nodes.places[node], f"'{node.name}' is never used")


def _claim(lines: list[Tree[Token]]) -> tuple[Promise, int | None]:
    if not lines:
        return Promise.ALLOWED, None
    if len(lines) > 1:
        raise error_at(lines[1], "this rule already has a claim")
    *count, word = map(first_token, lines[0].children)
    if word in ("ulp", "ulps") or count:
        if not (count and word in ("ulp", "ulps") and count[0].isdecimal() and len(count[0]) < len(str(MAX_ULPS))):
            raise error_at(lines[0], "write a bound as a whole number of ulps: 'claim 2 ulps'")
        return Promise.ULPS, int(count[0])
    if word not in tuple(Promise):
        raise unknown_word(word, "claim", Promise)
    return Promise(word), None


def _expects_refuted(lines: list[Tree[Token]]) -> bool:
    for line in lines:
        if first_token(line) != "refuted":
            raise unknown_word(first_token(line), "expectation", ["refuted"])
    return bool(lines)
