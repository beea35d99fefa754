"""Reading users' files and writing ours."""

import errno
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeGuard

from fmacontract.support.errors import InputError

MAX_FILE_BYTES = 256 << 20
_PIECE_BYTES = 1 << 20
STANDARD_STREAM = "-"
SOURCE_CODE_SUFFIXES = (".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".cu", ".hip", ".cl", ".rs")
_PACKED = {b"\x1f\x8b": "compressed with gzip", b"\xfd7zXZ\0": "compressed with xz",
           b"BZh91AY": "compressed with bzip2", b"\x28\xb5\x2f\xfd": "compressed with zstd",
           b"PK\x03\x04": "a zip archive"}

# The API takes a path, or the text itself where a string holds a line break.
Source = str | os.PathLike[str]


@dataclass(frozen=True)
class Document:
    """A file's bytes, under the name that messages use."""

    name: str
    data: bytes

    def expect_unpacked(self) -> None:
        for magic, what in _PACKED.items():
            if self.data.startswith(magic):
                raise InputError(f"this is {what}; unpack it first", self.name)
        if self.data[257:262] == b"ustar" and b"\0" in self.data[:257]:
            raise InputError("this is a tar archive; unpack it first", self.name)

    def text(self) -> str:
        """The text without its byte-order mark. Line endings stay as they are."""
        self.expect_unpacked()
        try:
            text = self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = self.data.count(b"\n", 0, error.start) + 1
            raise InputError("this is not UTF-8 text; save the file as UTF-8", self.name, line) from None
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise InputError("a NUL byte: this is not UTF-8 text", self.name, line)
        return text


def shown_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def is_text(source: Source) -> TypeGuard[str]:
    return isinstance(source, str) and "\n" in source


def read(source: Source) -> Document:
    if is_text(source):
        return Document("<text>", source.encode())
    name = "<stdin>" if source == STANDARD_STREAM else os.fspath(source).replace("\n", "\\n")
    try:
        if source == STANDARD_STREAM:
            data = _bytes_of(sys.stdin.buffer, name)
        else:
            with open(source, "rb") as file:
                data = _bytes_of(file, name)
    except IsADirectoryError:
        raise InputError("this is a folder, and one file is needed here", name) from None
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", name) from None
    return Document(name, data)


def _bytes_of(file: BinaryIO, name: str) -> bytes:
    """In pieces, because one read up to the limit would reserve that much memory for the smallest file."""
    pieces: list[bytes] = []
    size = 0
    while piece := file.read(_PIECE_BYTES):
        size += len(piece)
        if size > MAX_FILE_BYTES:
            raise InputError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB; split it", name)
        pieces.append(piece)
        if len(piece) < _PIECE_BYTES:  # A terminal would wait for a second Ctrl-D.
            break
    return b"".join(pieces)


def expand(sources: Source | Iterable[Source], *suffixes: str) -> list[Source]:
    """The sources in order, with each folder replaced by its files that end in one of `suffixes`."""
    found: list[Source] = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        if not os.path.isdir(source):
            found.append(source)
            continue
        inside = sorted(path for path in Path(source).rglob("*") if path.suffix in suffixes and path.is_file())
        if not inside:
            raise InputError(f"this folder has no {' or '.join(suffixes)} file", os.fspath(source))
        found += inside
    return found


def write(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write the whole file or leave it as it was. `-` is standard output."""
    # A report may quote a file name that is not UTF-8.
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    if path == STANDARD_STREAM:
        _print(data)
        return
    try:
        _write_to(path, data)
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", os.fspath(path)) from None


def descriptor_of(path: str | os.PathLike[str]) -> int | None:
    """The open descriptor that a path such as /dev/stdout stands for."""
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,6})", os.fspath(path))
    for descriptor in [int(numbered[1])] if numbered else [1, 2]:
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def _write_to(path: str | os.PathLike[str], data: bytes) -> None:
    if (descriptor := descriptor_of(path)) is not None:
        sys.stdout.flush()
        with open(descriptor, "wb", closefd=False) as stream:  # Opening it anew would empty a log that it adds to.
            stream.write(data)
        return
    with suppress(FileNotFoundError):
        mode = os.stat(path).st_mode  # A loop of links fails here.
        if not stat.S_ISREG(mode):
            Path(path).write_bytes(data)  # Renaming over /dev/null or a pipe would replace it.
            return
        if not (mode & 0o222 and os.access(path, os.W_OK)):  # Renaming over it would succeed.
            raise PermissionError(errno.EACCES, "the file is read-only")
    _replace(Path(path).resolve(), data)


def _print(data: bytes) -> None:
    sys.stdout.flush()
    rest = memoryview(data)
    while rest:  # Under PYTHONUNBUFFERED a write may take only a part, and the failure comes with the next.
        rest = rest[sys.stdout.buffer.write(rest):]
    sys.stdout.buffer.flush()


def _replace(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        partial.write_bytes(data)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
