"""A file of accepted findings, so that CI fails only on new ones."""

import json
from collections import Counter
from collections.abc import Iterable

from fmacontract.commands.audit.findings import Finding
from fmacontract.support import files
from fmacontract.support.errors import InputError

VERSION = 1
_KEY = "fmacontract-baseline"


def baseline_text(findings: Iterable[Finding]) -> str:
    """Sorted and free of line numbers, so that it changes only when the findings do."""
    counts = Counter((f.function, f.kind, f.fingerprint) for f in findings if f.fingerprint)
    entries = [{"function": function, "kind": kind, "fingerprint": fingerprint, "count": count}
               for (function, kind, fingerprint), count in sorted(counts.items())]
    return json.dumps({_KEY: VERSION, "findings": entries}, indent=1) + "\n"


def read_baseline(source: files.Source) -> Counter[str]:
    """How many findings are accepted under each fingerprint."""
    document = files.read(source)
    text = document.text()
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not a baseline: {error.msg}", document.name, error.lineno, error.colno) from None
    except (RecursionError, ValueError):
        raise InputError("not a baseline: it nests too deeply or holds a huge number", document.name) from None
    if not isinstance(data, dict) or _KEY not in data or not isinstance(data.get("findings"), list):
        raise InputError("not a baseline: write one with `audit --write-baseline`", document.name)
    if data[_KEY] != VERSION:
        raise InputError(f"this baseline has version {data[_KEY]!r}, and this release reads version {VERSION}: "
                         "upgrade fmacontract, or write the baseline again", document.name)
    counts: Counter[str] = Counter()
    for number, entry in enumerate(data["findings"], 1):
        fingerprint, count = (entry.get("fingerprint"), entry.get("count")) if isinstance(entry, dict) else (None, None)
        if not isinstance(fingerprint, str) or not isinstance(count, int) or count < 0:
            raise InputError(f"finding {number} needs a \"fingerprint\" and a \"count\"", document.name)
        counts[fingerprint] += count
    return counts
