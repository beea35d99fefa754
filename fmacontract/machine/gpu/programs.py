"""Runs the vendors' disassemblers. No Python library decodes either vendor's machine code."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from fmacontract.support.errors import InputError

TIMEOUT = 60.0
BYTES_PER_EXTRA_SECOND = 1 << 15


def disassembly(command: Sequence[str], name: str, data: bytes) -> str:
    """What the command prints for a copy of the file, which may be a member of an archive or standard input."""
    program = Path(command[0]).name
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "code")
        copy.write_bytes(data)
        try:
            done = subprocess.run([*command, copy], capture_output=True, encoding="utf-8", errors="replace",
                                  stdin=subprocess.DEVNULL, timeout=TIMEOUT + len(data) / BYTES_PER_EXTRA_SECOND,
                                  check=False)
        except subprocess.TimeoutExpired:
            raise InputError(f"{program} did not finish reading this file", name) from None
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}", name) from None
    if done.returncode:
        said = " ".join(done.stderr.replace(str(copy), name).split())[:300]
        raise InputError(f"{program} cannot read this file: {said or 'it crashed'}", name)
    return done.stdout
