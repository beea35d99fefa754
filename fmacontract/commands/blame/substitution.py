"""Starts the command so that it finds our copies in the place of its binaries, which are never written to."""

import ctypes
import os
import shutil
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from fmacontract.support.mirror import Mirror

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _FOLLOWER = 0x1000, 0x4000, 0x80000
_SET_PARENT_DEATH_SIGNAL = 1


class Substitution(ABC):
    """`copies` says where to write the copy of each binary. They belong to one run at a time."""

    copies: dict[Path, Path]
    limit = ""  # What to tell a user whose command never loaded a copy.

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)

    @abstractmethod
    def start(self, command: Sequence[str], stdin: IO[bytes], stdout: IO[bytes],
              stderr: IO[bytes]) -> "subprocess.Popen[bytes]":
        """In a session of its own, so that Ctrl-C reaches only us and all its processes can be ended."""

    def as_printed_by_original(self, output: bytes) -> bytes:
        return output

    def _popen(self, command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(command, start_new_session=True, preexec_fn=self._prepare_child, **options)

    def _prepare_child(self) -> None:
        self._libc.prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL), 0, 0, 0)


def substitution_for(folder: Path, binaries: Sequence[Path]) -> Substitution:
    mounted = _Mounted(folder, binaries)
    return mounted if mounted.is_allowed() else _Mirrored(folder, binaries)


class _Mounted(Substitution):
    """In a mount namespace that only the command sees, each copy is mounted over its original."""

    def __init__(self, folder: Path, binaries: Sequence[Path]) -> None:
        super().__init__()
        self.copies = {path: folder / str(number) for number, path in enumerate(binaries)}

    def is_allowed(self) -> bool:
        for copy in self.copies.values():
            copy.touch()
        try:
            return self._popen(["/bin/sh", "-c", ""]).wait() == 0
        except subprocess.SubprocessError:
            return False

    def start(self, command: Sequence[str], stdin: IO[bytes], stdout: IO[bytes],
              stderr: IO[bytes]) -> "subprocess.Popen[bytes]":
        return self._popen(command, stdin=stdin, stdout=stdout, stderr=stderr)

    def _prepare_child(self) -> None:
        user, group = os.geteuid(), os.getegid()
        if self._libc.unshare(_NEW_MOUNTS) != 0:
            _check(self._libc.unshare(_NEW_MOUNTS | _NEW_USERS))
            identity = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
            for name, text in identity.items():
                Path("/proc/self", name).write_text(text)
        # First, so that no mount below can spread to the rest of the system.
        _check(self._libc.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVE | _FOLLOWER), None))
        for original, copy in self.copies.items():
            _check(self._libc.mount(bytes(copy), bytes(original), None, ctypes.c_ulong(_BIND), None))
        super()._prepare_child()


def _check(status: int) -> None:
    if status != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class _Mirrored(Substitution):
    """Where namespaces are forbidden, as in Docker: the copies lie in a mirror, so that $ORIGIN still finds its files.

    Words of the command are made to name them, and a small library tells the loader about the rest.
    """

    limit = ("this system forbids mount namespaces, so a binary that is not a word of the command is replaced only "
             "through glibc's LD_AUDIT, which needs `cc` and dynamic linking. Run the program directly")

    def __init__(self, folder: Path, binaries: Sequence[Path]) -> None:
        super().__init__()
        self._mirror = Mirror(folder / "mirror", binaries)
        self.copies = {path: self._mirror.twin(path) for path in binaries}
        self._environment = dict(os.environ)
        library = folder / "redirect.so"
        build = ["cc", "-shared", "-fPIC", "-o", str(library), str(Path(__file__).with_name("redirect.c"))]
        if shutil.which("cc") and subprocess.run(build, capture_output=True).returncode == 0:
            self._environment |= {"LD_AUDIT": str(library), "FMACONTRACT_MIRROR": str(self._mirror.root)}

    def start(self, command: Sequence[str], stdin: IO[bytes], stdout: IO[bytes],
              stderr: IO[bytes]) -> "subprocess.Popen[bytes]":
        program = self._copy_of(shutil.which(command[0]) or command[0])
        return self._popen([command[0], *map(self._copy_of, command[1:])], executable=program, env=self._environment,
                           stdin=stdin, stdout=stdout, stderr=stderr)

    def as_printed_by_original(self, output: bytes) -> bytes:
        return output.replace(bytes(self._mirror.root), b"")

    def _copy_of(self, word: str) -> str:
        return str(self.copies.get(Path(os.path.realpath(word)), word))
