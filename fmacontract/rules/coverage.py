"""The formats, denormal modes and tininess models over which rules are proved."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from fmacontract.rules.instances import claim_of
from fmacontract.rules.model import Rule, Setting
from fmacontract.support.errors import InputError
from proofs.claims import EVERY_TININESS, Claim
from semantics.environment import DYNAMIC, DenormalMode, Environment, Tininess
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import BFLOAT, DOUBLE, FLOAT, FORMATS, HALF, Format
from semantics.terms import Term, transform

EVERY_MODE = tuple(DYNAMIC.cases())  # A claim under `dynamic` is the claim under each of these.

Case = tuple[Setting, Claim]


@dataclass(frozen=True)
class Coverage:
    formats: tuple[Format, ...] = (FLOAT, DOUBLE, HALF, BFLOAT)  # Float first: its witnesses read best.
    modes: tuple[DenormalMode, ...] = EVERY_MODE
    float_modes: tuple[DenormalMode, ...] = EVERY_MODE
    tininess: tuple[Tininess, ...] = EVERY_TININESS
    source_flags: Flags = NO_FLAGS  # What --fp-contract=fast adds.

    def format_pairs(self, rule: Rule) -> list[tuple[Format, Format | None]]:
        if not rule.converts:
            return [(fmt, None) for fmt in self.formats]
        return [(wide, narrow) for wide in self.formats for narrow in self.formats
                if wide != narrow and wide.holds(narrow)]

    def environments(self, wide: Format, narrow: Format | None) -> list[Environment]:
        """Only float has a mode of its own, so only a rule with float and another format sees two modes."""
        if FLOAT not in (wide, narrow):
            return [Environment(mode) for mode in self.modes]
        if narrow is None:
            return [Environment(mode) for mode in self.float_modes]
        return [Environment(mode, None if own == mode else own) for mode, own in product(self.modes, self.float_modes)]

    def cases(self, rule: Rule) -> Iterator[Case]:
        """Wherever the guards on formats and modes let the rule fire."""
        for wide, narrow in self.format_pairs(rule):
            for environment in self.environments(wide, narrow):
                setting = Setting(wide, narrow, environment)
                claim = claim_of(rule, setting, self.tininess)
                if claim is not None and self.source_flags:
                    claim = replace(claim, source=reflagged(claim.source, add=self.source_flags))
                if claim is not None:
                    yield setting, claim


def reflagged(roots: tuple[Term, ...], *, add: Flags = NO_FLAGS, keep: Flags | None = None) -> tuple[Term, ...]:
    def change(term: Term, args: tuple[Term, ...]) -> Term:
        return term.rebuilt(args, (term.flags if keep is None else term.flags & keep) | add) if args else term

    return transform(roots, change)


def parse_formats(names: Iterable[str]) -> tuple[Format, ...]:
    """LLVM's names, or `e4p4` for 4 exponent bits and a precision of 4."""
    formats = []
    for name in names:
        sizes = re.fullmatch(r"e([0-9]{1,4})p([0-9]{1,4})", name)
        if not sizes and name not in FORMATS:
            raise InputError(f"unknown type '{name}': expected {', '.join(FORMATS)}, or a size such as e4p4")
        try:
            formats.append(Format(int(sizes[1]), int(sizes[2])) if sizes else FORMATS[name])
        except ValueError as error:
            raise InputError(str(error)) from None
    return tuple(dict.fromkeys(formats))


def describe_modes(environments: Iterable[Environment], out_of: int) -> str:
    names = list(dict.fromkeys(map(str, environments)))
    if len(names) == out_of > 1:
        return "every mode"
    return " or ".join(names) if len(names) <= 3 else f"{len(names)} modes"


def describe(rule: Rule, settings: list[Setting], coverage: Coverage) -> str:
    """What a proof covered: `float, half in every mode; 3 tininess models`."""
    by_modes: dict[str, list[str]] = {}
    for wide, narrow in coverage.format_pairs(rule):
        own = [setting for setting in settings if (setting.wide, setting.narrow) == (wide, narrow)]
        if own:
            modes = describe_modes((s.environment for s in own), len(Coverage().environments(wide, narrow)))
            by_modes.setdefault(modes, []).append(own[0].formats)
    tininess = "every tininess model" if len(coverage.tininess) == len(Tininess) else "tininess " + ", ".join(
        coverage.tininess)
    return "; ".join([*(f"{', '.join(formats)} in {modes}" for modes, formats in by_modes.items()), tininess])
