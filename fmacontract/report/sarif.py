"""SARIF 2.1.0, as code-scanning services read it."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from fmacontract.support.version import __version__


@dataclass(frozen=True)
class Alert:
    kind: str  # SARIF's rule id.
    level: Literal["error", "warning", "note"]
    message: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    fingerprint: str = ""  # Identifies the alert when lines move.
    properties: Mapping[str, Any] = field(default_factory=dict)


def sarif_text(alerts: Iterable[Alert], descriptions: Mapping[str, str]) -> str:
    """`descriptions` has a sentence for each kind of alert, and may go on to say what to do about it."""
    seen: Counter[str] = Counter()
    run = {"tool": {"driver": {"name": "fmacontract", "version": __version__,
                               "rules": [_rule(kind, text) for kind, text in descriptions.items()]}},
           "columnKind": "unicodeCodePoints", "results": [_result(alert, seen) for alert in alerts]}
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=1, allow_nan=False) + "\n"


def _rule(kind: str, description: str) -> dict[str, Any]:
    first_sentence = description.partition(". ")[0].removesuffix(".") + "."
    return {"id": kind, "shortDescription": _message(first_sentence), "fullDescription": _message(description),
            "help": _message(description)}


def _message(text: str) -> dict[str, str]:
    """Viewers read [text](target) as a link, and {0} as a placeholder."""
    return {"text": text.replace("](", "\\](").replace("{", "{{").replace("}", "}}")}


def _result(alert: Alert, seen: Counter[str]) -> dict[str, Any]:
    result: dict[str, Any] = {"ruleId": alert.kind, "level": alert.level, "message": _message(alert.message)}
    if alert.file is not None:
        line, column = alert.line or 1, alert.column or 1
        # Only where it starts is known. It ends where the next line begins.
        region = {"startLine": line, "startColumn": column, "endLine": line + 1, "endColumn": 1}
        result["locations"] = [{"physicalLocation": {"artifactLocation": {"uri": _uri(alert.file)}, "region": region}}]
    # GitHub reads only primaryLocationLineHash, and takes two alerts with the same one for one alert.
    identity = f"{alert.kind} {alert.file} {alert.fingerprint or alert.message}"
    seen[identity] += 1
    digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
    result["partialFingerprints"] = {"primaryLocationLineHash": f"{digest}:{seen[identity]}"}
    if alert.fingerprint:
        result["partialFingerprints"]["fmacontract/v1"] = alert.fingerprint
    if alert.properties:
        result["properties"] = dict(alert.properties)
    return result


def _uri(file: str) -> str:
    """Relative where it can be: code scanning matches paths against the repository."""
    path = Path(file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
