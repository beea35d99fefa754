"""Keeps a report, a baseline or a patch from taking the place of a file that the user would miss.

`audit --write-baseline *.ll` gives the first input to the option, so the inputs alone are not enough to go by.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from fmacontract.support import files
from fmacontract.support.errors import InputError

_HEAD_BYTES = 4096


class FileKind(NamedTuple):
    name: str
    opening: bytes  # A pattern for how such a file starts.


REPORT = FileKind("report", rb'\{\s*"(?:schema|notes|results)"\s*:')
BASELINE = FileKind("baseline", rb'\{\s*"(?:fmacontract-baseline|findings)"\s*:')
PATCH = FileKind("patch", rb"(?:---|diff) ")


def expect_replaceable(path: str | os.PathLike[str] | None, kind: FileKind,
                       others: Iterable[files.Source] = ()) -> None:
    """Call before the work starts. `others` are the command's inputs and its other outputs."""
    if path is None or path == files.STANDARD_STREAM or files.descriptor_of(path) is not None:
        return
    name = os.fspath(path)
    if os.path.exists(path) and not os.path.isfile(path):
        return
    if any(os.path.realpath(other) == os.path.realpath(path) for other in others if not files.is_text(other)):
        raise InputError(f"this command also reads or writes this file, so the {kind.name} cannot go there", name)
    head = b""
    with suppress(OSError), open(path, "rb") as file:  # `files.write` says what else is wrong with the path.
        head = file.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()
    if head and not re.match(kind.opening, head):
        raise InputError(f"this file is not a {kind.name}, so it is not replaced; name another, or delete it", name)
