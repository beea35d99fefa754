"""A file of accepted findings, so that CI fails only on new ones."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fmacontract.commands.audit.findings import Finding
from fmacontract.support import files
from fmacontract.support.baselines import read_entries
from fmacontract.support.errors import InputError

VERSION = 1
_KEY = "fmacontract-baseline"


def write_baseline_file(path: files.Source, findings: Sequence[Finding]) -> Counter[str]:
    """Sorted and free of line numbers, so that it changes only when the findings do. Gives what it accepts."""
    counts = Counter((f.function, f.kind, f.fingerprint) for f in findings if f.fingerprint)
    entries = [{"function": function, "kind": kind, "fingerprint": fingerprint, "count": count}
               for (function, kind, fingerprint), count in sorted(counts.items())]
    files.write(path, json.dumps({_KEY: VERSION, "findings": entries}, indent=1) + "\n")
    return Counter(finding.fingerprint for finding in findings if finding.fingerprint)


def accepting(findings: Sequence[Finding], accepted: Counter[str]) -> tuple[list[Finding], int]:
    """The findings, with those of the baseline marked; and how many of the baseline's were not found.

    A site that is accepted stays so when a later release rates it as another kind.
    """
    left, marked = Counter(accepted), list(findings)
    for by_alias in (False, True):
        for number, finding in enumerate(marked):
            names = finding.aliases if by_alias else (finding.fingerprint or "",)
            known = next((name for name in names if left[name] > 0), None)
            if known and not finding.in_baseline:
                left[known] -= 1
                marked[number] = replace(finding, in_baseline=True)
    return marked, left.total()


def read_baseline(source: files.Source) -> Counter[str]:
    """How many findings are accepted under each fingerprint."""
    document = files.read(source)
    counts: Counter[str] = Counter()
    for number, entry in enumerate(read_entries(document, _KEY, VERSION, "findings", "audit"), 1):
        fingerprint, count = entry.get("fingerprint"), entry.get("count")
        if not isinstance(fingerprint, str) or not isinstance(count, int) or count < 0:
            raise InputError(f"finding {number} needs a \"fingerprint\" and a \"count\"", document.name)
        counts[fingerprint] += count
    return counts
