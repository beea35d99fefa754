"""The types, denormal modes and tininess models over which rules are proved."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

from fmacontract.rules.guards import LANGREF, MAX_WIDTH, ROUNDING, WIDTH
from fmacontract.rules.instances import TypedRule
from fmacontract.rules.model import Role, Rule, Setting
from fmacontract.support.errors import InputError
from proofs.claims import EVERY_TININESS, Claim
from semantics.environment import DYNAMIC, STATIC_ROUNDINGS, DenormalMode, Environment, Rounding, Tininess
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, LLVM_FORMATS, Format, Integer, Type

EVERY_MODE = tuple(DYNAMIC.cases())  # A claim under `dynamic` is the claim under each of these.

Instance = tuple[Setting, Claim]


@dataclass(frozen=True)
class Coverage:
    formats: tuple[Format, ...] = (FLOAT, DOUBLE, HALF, BFLOAT)  # Float first: its witnesses read best.
    modes: tuple[DenormalMode, ...] = EVERY_MODE
    float_modes: tuple[DenormalMode, ...] = EVERY_MODE
    tininess: tuple[Tininess, ...] = EVERY_TININESS
    source_flags: Flags = NO_FLAGS  # What --fp-contract=fast adds.
    integers: tuple[Integer, ...] = (Integer(32), Integer(8), Integer(16), Integer(64))
    langrefs: tuple[int, ...] = (22,)
    nan_bits: bool = True

    def format_pairs(self, rule: Rule) -> list[tuple[Format, Format | None]]:
        if not rule.has_floats:
            return [(FLOAT, None)]
        formats = self.formats
        if formats == Coverage.formats:
            named = {word for test in rule.tests("format") if not test.negated for word in test.args}
            formats += tuple(fmt for name, fmt in LLVM_FORMATS.items() if name in named and fmt not in formats)
        if not rule.converts:
            return [(fmt, None) for fmt in formats]
        return [(wide, narrow) for wide in formats for narrow in formats if wide != narrow and wide.holds(narrow)]

    def environments(self, wide: Format, narrow: Format | None) -> list[Environment]:
        """Only float has a mode of its own, so only a rule with float and another format sees two modes."""
        if FLOAT not in (wide, narrow):
            return [Environment(mode) for mode in self.modes]
        if narrow is None:
            return [Environment(mode) for mode in self.float_modes]
        return [Environment(mode, None if own == mode else own) for mode, own in product(self.modes, self.float_modes)]

    def settings(self, rule: Rule, wide: Format, narrow: Format | None,
                 environments: Iterable[Environment]) -> Iterator[Setting]:
        """In each environment, every choice of what else the rule depends on."""
        reads_nsz = rule.tests(LANGREF) or any("nsz" in node.flags for node in rule.nodes)
        langrefs = self.langrefs if reads_nsz else self.langrefs[:1]
        choices = product(environments, self._integer_pairs(rule), _roundings(rule), langrefs)
        for environment, (integer, short), rounding, langref in choices:
            yield Setting(wide, narrow, _read_as(environment, langref, self.nan_bits), integer, short, rounding)

    def cases(self, rule: Rule) -> Iterator[Instance]:
        """Wherever the guards on types and modes let the rule fire."""
        for wide, narrow in self.format_pairs(rule):
            typed: dict[Hashable, TypedRule] = {}
            environments = self.environments(wide, narrow) if rule.has_floats else [Environment()]
            for setting in self.settings(rule, wide, narrow, environments):
                key = setting.integer, setting.short, setting.rounding
                if key not in typed:
                    typed[key] = TypedRule(rule, setting, self.source_flags)
                if claim := typed[key].claim_in(setting, self.tininess):
                    yield setting, claim

    def _integer_pairs(self, rule: Rule) -> Iterator[tuple[Integer | None, Integer | None]]:
        integers = self.integers
        if integers == Coverage.integers:
            named = (int(str(word)) for test in rule.tests(WIDTH) if not test.negated for word in test.args[1:])
            integers = tuple(dict.fromkeys((*integers, *map(Integer, named))))
        long, short = (integers if role in rule.roles else (None,) for role in (Role.INTEGER, Role.SHORT))
        return product(long, short)


@cache
def _read_as(environment: Environment, langref: int, nan_bits: bool) -> Environment:
    return replace(environment, langref=langref, nan_bits=nan_bits)


def _roundings(rule: Rule) -> list[Rounding]:
    """Only a rule that speaks of rounding is proved in other modes than the default, and in `ra` only by name."""
    tests = rule.tests(ROUNDING)
    if not tests:
        return [Rounding.NEAREST_EVEN]
    named = {word for test in tests for word in test.args}
    return [rounding for rounding in STATIC_ROUNDINGS if rounding is not Rounding.NEAREST_AWAY or rounding in named]


def parse_types(names: Iterable[str]) -> tuple[tuple[Format, ...], tuple[Integer, ...]]:
    types = dict.fromkeys(map(_parse_type, names))
    return (tuple(type_ for type_ in types if isinstance(type_, Format)),
            tuple(type_ for type_ in types if isinstance(type_, Integer)))


def _parse_type(name: str) -> Type:
    """LLVM's names, or `e4p4` for 4 exponent bits and a precision of 4."""
    if name in LLVM_FORMATS:
        return LLVM_FORMATS[name]
    if re.fullmatch(r"i[1-9][0-9]{0,2}", name) and int(name[1:]) <= MAX_WIDTH:
        return Integer(int(name[1:]))
    sizes = re.fullmatch(r"e([0-9]{1,4})p([0-9]{1,4})", name)
    if not sizes:
        raise InputError(f"unknown type '{name}': expected {', '.join(LLVM_FORMATS)}, a size such as e4p4, or one of "
                         f"i1 to i{MAX_WIDTH}")
    try:
        return Format(int(sizes[1]), int(sizes[2]))
    except ValueError as error:
        raise InputError(str(error)) from None


def describe_modes(environments: Iterable[Environment], out_of: int) -> str:
    names = list(dict.fromkeys(map(str, environments)))
    if len(names) == out_of > 1:
        return "every mode"
    return " or ".join(names) if len(names) <= 3 else f"{len(names)} modes"


def describe_setting(rule: Rule, setting: Setting) -> str:
    parts = [f"{setting.formats} in {setting.environment}"] if rule.has_floats else []
    return "; ".join(parts + _other_choices(rule, [setting]))


def describe(rule: Rule, settings: list[Setting], coverage: Coverage) -> str:
    """What a proof covered: `float, half in every mode; every tininess model`."""
    others = _other_choices(rule, settings)
    if not rule.has_floats:
        return "; ".join(others)
    by_modes: dict[str, list[str]] = {}
    for wide, narrow in coverage.format_pairs(rule):
        own = [setting for setting in settings if (setting.wide, setting.narrow) == (wide, narrow)]
        if own:
            modes = describe_modes((s.environment for s in own), len(Coverage().environments(wide, narrow)))
            by_modes.setdefault(modes, []).append(own[0].formats)
    tininess = "every tininess model"
    if len(coverage.tininess) < len(Tininess):
        tininess = "tininess " + ", ".join(coverage.tininess)
    return "; ".join([*(f"{', '.join(formats)} in {modes}" for modes, formats in by_modes.items()), *others, tininess])


def _other_choices(rule: Rule, settings: list[Setting]) -> list[str]:
    parts = [_distinct(setting.integers for setting in settings) or ("" if rule.has_floats else "i1")]
    if rule.tests(ROUNDING):
        parts.append(f"rounding {_distinct(setting.rounding for setting in settings)}")
    langrefs = _distinct(setting.environment.langref for setting in settings)
    if langrefs != "22" or rule.tests(LANGREF):
        parts.append(f"langref {langrefs}")
    return list(filter(None, parts))


def _distinct(items: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(map(str, items)))
