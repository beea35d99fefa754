"""The ranges that the user gives, and which input each is for."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from numbers import Real

from fmacontract.support.errors import InputError
from proofs.bounds.grid import Boxes
from semantics.array_rounding import round_array
from semantics.exact import decode
from semantics.formats import DOUBLE, Format
from semantics.literals import parse_number

Range = tuple[float, float]
# One range for every input, ranges by name, or texts as on the command line.
RangeSpec = Range | Mapping[str, Range | float] | str | Sequence[str] | None


@dataclass
class GivenRanges:
    default: Range | None = None
    named: dict[str, Range] = field(default_factory=dict)

    def of(self, name: str, alias: str, own: Range | None) -> Range | None:
        """A lane `v[2]`, or a later load `v'`, takes the range of `v`. `own`, from the file, beats the default."""
        keys = name, alias, name.rstrip("'"), name.partition("[")[0], alias.partition("[")[0]
        named = (self.named.get(key) for key in keys)
        return next(filter(None, named), own or self.default)

    def expect_known(self, names: Iterable[str]) -> None:
        known = list(dict.fromkeys(part for name in names for part in (name.partition("[")[0], name)))
        for name in self.named:
            if name not in known:
                close = get_close_matches(name, known, n=1)
                hint = f"did you mean '{close[0]}'?" if close else f"the inputs are {', '.join(known[:20]) or 'none'}"
                raise InputError(f"--range: no input is named '{name}'; {hint}")


def whole_box(inputs: Mapping[str, Format], ranges: Mapping[str, Range], name: str, file: str, line: int) -> Boxes:
    """A single number means the nearest value, as in source code. The rest says whose inputs these are."""
    nearest = {key: float(round_array(inputs[key], [low])[0]) for key, (low, high) in ranges.items() if low == high}
    try:
        return Boxes.of(inputs, {**ranges, **{key: (value, value) for key, value in nearest.items()}})
    except ValueError as error:
        raise InputError(f"{name}: {error}, so it is empty", file, line) from None


def given_ranges(spec: RangeSpec) -> GivenRanges:
    given = GivenRanges()
    if isinstance(spec, Mapping):
        given.named = {name: _checked(ends, f"{name}={ends}") for name, ends in spec.items()}
    elif spec and all(isinstance(end, Real) for end in spec):
        given.default = _checked(spec, str(spec))
    else:
        for text in [spec] if isinstance(spec, str) else spec or ():
            _add(given, str(text))
    return given


def _add(given: GivenRanges, text: str) -> None:
    name, named, ends = text.rpartition("=")
    name = name.strip().removeprefix("%")
    try:
        if ends.count(":") != 1 or not all(end.strip() for end in ends.split(":")):
            raise ValueError("expected [NAME=]LO:HI, such as x=0:1")
        numbers = [float(decode(DOUBLE, parse_number(DOUBLE, end))) for end in ends.split(":")]
    except ValueError as error:
        raise InputError(f"--range '{text}': {error}") from None
    if (name in given.named) if named else given.default:
        raise InputError(f"--range '{text}': {f'{name} has a range' if named else 'there is a default range'} already")
    if named:
        given.named[name] = _checked(numbers, text)
    else:
        given.default = _checked(numbers, text)


def _checked(ends: object, text: str) -> Range:
    pair = [ends, ends] if isinstance(ends, Real) else list(ends) if isinstance(ends, Iterable) else []
    if len(pair) != 2 or not all(isinstance(end, Real) and not math.isnan(end) for end in pair):
        raise InputError(f"--range '{text}': a range needs two numbers, neither of them NaN")
    low, high = map(float, pair)
    if low > high:
        raise InputError(f"--range '{text}' is reversed: {low:g} is above {high:g}")
    return low, high
