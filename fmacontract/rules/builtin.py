"""The built-in library. Parsing it would be a third of `opt`'s start-up, so it is kept parsed beside the bytecode."""

import pickle
import sys
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source, source_hash
from pathlib import Path

from fmacontract.rules.model import Rule
from fmacontract.support import files
from fmacontract.support.errors import InputError

_PACKAGE = Path(__file__).parent
LIBRARY = _PACKAGE / "library"
_PARSED = Path(cache_from_source(__file__)).with_name(f"library.{sys.implementation.cache_tag}.pickle")


@cache
def builtin_rules() -> tuple[Rule, ...]:
    """The library in the order of its files' names, the rules expected to be refuted included."""
    stamp = _stamp()
    with suppress(OSError):
        stored = _PARSED.read_bytes()
        if stored.startswith(stamp):
            return tuple(pickle.loads(stored[len(stamp):]))

    from fmacontract.rules.reader import load

    rules = tuple(load(LIBRARY))
    with suppress(InputError):  # A read-only installation parses on every run.
        files.write(_PARSED, stamp + pickle.dumps(rules))
    return rules


def _stamp() -> bytes:
    """A digest of the rules' text and of the code that reads it."""
    paths = sorted([*_PACKAGE.glob("*.py"), *LIBRARY.glob("*.rules")])
    return source_hash(b"".join(bytes(path) + b"\0" + path.read_bytes() for path in paths))
