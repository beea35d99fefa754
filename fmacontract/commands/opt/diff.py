"""A unified diff of the IR before and after."""

import difflib
import re

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # Not str.splitlines, which also breaks at form feeds inside comments.


def unified_diff(before: str, after: str, name: str) -> str:
    lines = difflib.unified_diff(_LINE.findall(before), _LINE.findall(after), name, name)
    return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)
