"""The frame that the baselines of `audit` and `check` share: a version, and a list of entries."""

import json
from typing import Any

from fmacontract.support.errors import InputError
from fmacontract.support.files import Document


def read_entries(document: Document, key: str, version: int, entries: str, command: str) -> list[dict[str, Any]]:
    """`key` is the field that holds the version, and `entries` the one that holds the list."""
    text = document.text()
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not a baseline: {error.msg}", document.name, error.lineno, error.colno) from None
    except (RecursionError, ValueError):
        raise InputError("not a baseline: it nests too deeply or holds a huge number", document.name) from None
    if not isinstance(data, dict) or key not in data or not isinstance(data.get(entries), list):
        raise InputError(f"not a baseline: write one with `{command} --write-baseline`", document.name)
    if data[key] != version:
        raise InputError(f"this baseline has version {data[key]!r}, and this release reads version {version}: "
                         "upgrade fmacontract, or write the baseline again", document.name)
    return [entry if isinstance(entry, dict) else {} for entry in data[entries]]
