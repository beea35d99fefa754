"""Debian 12 has Python 3.11.2, where `(?:...)*+` keeps what a failed last repetition consumed."""

import ast
import re

from tests.harness import ROOT

_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(?P<open>\((?:\?>)?)|(?P<close>\)(?:(?:[*+?]|\{[\d,]+\})\+)?)")


def repeats_a_plain_group_possessively(pattern):
    groups = []
    for piece in _PIECE.finditer(pattern):
        if piece["open"]:
            groups.append(piece[0])
        elif piece["close"] and groups and groups.pop() == "(" and piece[0] != ")":
            return True
    return False


def test_only_atomic_groups_are_repeated_possessively():
    assert repeats_a_plain_group_possessively(r"(?:a[(]|(?>b)*+\()*+")
    for package in "fmacontract", "proofs", "semantics":
        for path in (ROOT / package).rglob("*.py"):
            source = path.read_text(encoding="utf-8")
            if re.search(r"\)([*+?]|\{+[\d,]+\}+)\+", source):
                for node in ast.walk(ast.parse(source)):
                    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
                    text = "".join(str(part.value) for part in parts if isinstance(part, ast.Constant))
                    assert not repeats_a_plain_group_possessively(text), f"{path}:{node.lineno}"
