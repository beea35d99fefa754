"""SARIF 2.1.0, as code-scanning services read it."""

import json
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
    """`descriptions` has a sentence for each kind of alert."""
    rules = [{"id": kind, "shortDescription": {"text": text}} for kind, text in descriptions.items()]
    run = {"tool": {"driver": {"name": "fmacontract", "version": __version__, "rules": rules}},
           "columnKind": "unicodeCodePoints", "results": [_result(alert) for alert in alerts]}
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=1, allow_nan=False) + "\n"


def _result(alert: Alert) -> dict[str, Any]:
    # Viewers read [text](target) in a message as a link.
    text = alert.message.replace("](", "\\](")
    result: dict[str, Any] = {"ruleId": alert.kind, "level": alert.level, "message": {"text": text}}
    if alert.file is not None:
        place: dict[str, Any] = {"artifactLocation": {"uri": _uri(alert.file)}}
        if alert.line:
            place["region"] = {"startLine": alert.line} | ({"startColumn": alert.column} if alert.column else {})
        result["locations"] = [{"physicalLocation": place}]
    if alert.fingerprint:
        result["partialFingerprints"] = {"fmacontract/v1": alert.fingerprint}
    if alert.properties:
        result["properties"] = dict(alert.properties)
    return result


def _uri(file: str) -> str:
    """Relative where it can be: code scanning matches paths against the repository."""
    path = Path(file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
