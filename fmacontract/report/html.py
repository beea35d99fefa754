"""Results as an HTML table, for notebooks. Every text is escaped, and the colours suit light and dark themes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

MAX_ROWS = 200
MAX_UNWRAPPED = 36  # Characters.
MAX_OPEN_LINES = 12  # A longer cell is folded.

_RED, _AMBER, _GREEN = "rgba(220,60,50,.25)", "rgba(240,170,0,.28)", "rgba(40,170,90,.22)"
_TINTS = {"wrong": _RED, "high": _RED, "unknown": _AMBER, "unsupported": _AMBER, "medium": _AMBER, "exact": _GREEN,
          "allowed": _GREEN, "low": _GREEN}
_CELL = "text-align:left;vertical-align:top;padding:.25em .6em;border-bottom:1px solid rgba(128,128,128,.3)"


def table(rows: Sequence[Mapping[str, Any]], notes: Iterable[str] = ()) -> str:
    """Fields such as `witness.inputs.a` share the column `witness`, and columns with nothing in them are left out."""
    grouped = [_grouped(row) for row in rows[:MAX_ROWS]]
    columns = [name for name in dict.fromkeys(name for row in grouped for name in row)
               if any(row.get(name) for row in grouped)]
    head = "".join(f'<th style="{_CELL}">{_text(name.replace("_", " "))}</th>' for name in columns)
    body = "".join(f"<tr>{''.join(_cell(row.get(name, [])) for name in columns)}</tr>" for row in grouped)
    remarks, parts = list(notes), []
    if len(rows) > MAX_ROWS:
        remarks.insert(0, f"{len(rows) - MAX_ROWS} more rows; to_rows() has them all")
    if rows:
        parts.append(f'<table style="border-collapse:collapse"><thead><tr>{head}</tr></thead><tbody>{body}</tbody>'
                     "</table>")
    elif not remarks:
        remarks.append("no results")
    parts += [f'<div style="opacity:.75;margin:.2em .6em">{_text(remark)}</div>' for remark in remarks]
    # The classes keep MathJax from reading a `$` in a name as the start of a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{"".join(parts)}</div>'


def _text(text: str) -> str:
    return re.sub("`([^`\n]+)`", r"<code>\1</code>", escape(text)).replace("\n", "<br>")


def _grouped(row: Mapping[str, Any]) -> dict[str, list[str]]:
    cells: dict[str, list[str]] = {}
    for key, value in row.items():
        column, _, field = key.partition(".")
        lines = cells.setdefault(column, [])
        if value is None or (isinstance(value, str | list | tuple) and not value):
            continue
        field = field.removeprefix("inputs.").replace(".", " ")
        if isinstance(value, list | tuple) and isinstance(value[0], Mapping):
            if field:
                lines.append(f"{field}:")
            lines += map(_plain, value)
        else:
            lines.append(f"{field}: {_plain(value)}" if field else _plain(value))
    return cells


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        return "  ".join(_plain(part) for part in value.values() if part is not None)
    if isinstance(value, list | tuple):
        return ", ".join(map(_plain, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _cell(lines: list[str]) -> str:
    content, style = _text("\n".join(lines)), _CELL
    if len(lines) == 1 and lines[0] in _TINTS:
        style += f";background:{_TINTS[lines[0]]};font-weight:bold"
    elif all(len(line) <= MAX_UNWRAPPED for line in lines):
        style += ";white-space:nowrap"
    else:
        style += ";min-width:14em"
    if len(lines) > MAX_OPEN_LINES:
        content = f"<details><summary>{len(lines)} lines</summary>{content}</details>"
    return f'<td style="{style}">{content}</td>'
