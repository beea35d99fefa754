"""Compiles leaf functions, many at a time, with the embedded LLVM or the user's own llc."""

import shlex
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from multiprocessing.pool import ThreadPool

from fmacontract.equivalence.compiled.leaves import Leaf
from fmacontract.ir.modes import Mode
from fmacontract.machine.lifting import Listing
from fmacontract.machine.listings import find_listing
from fmacontract.machine.objects.reading import read_listings
from fmacontract.support.errors import InputError
from fmacontract.toolchain import embedded
from fmacontract.toolchain.embedded import LLVMError

FIRST_BATCH, BATCH = 30, 200
SECONDS_PER_FUNCTION = 0.05  # Added to the time limit, which is for one function.


@dataclass(frozen=True)
class Compiler:
    llc_path: str | None = None  # None is the embedded LLVM.
    timeout: float = 30.0

    def command(self, mode: Mode, file: str) -> str:
        """What reproduces a compilation in a shell."""
        return shlex.join([self.llc_path or "llc", *_options(mode), file, "-o", "-"])

    def assembly(self, module: str, mode: Mode, functions: int = 1) -> str:
        """Raises LLVMError where the back end refuses, aborts or hangs."""
        timeout = self.timeout + functions * SECONDS_PER_FUNCTION
        if self.llc_path is None:
            return embedded.compile_to_assembly(module, mode.target.triple, mode.target.cpu, mode.features,
                                                timeout=timeout)
        try:
            done = subprocess.run([self.llc_path, *_options(mode), "-o", "-"], input=module.encode(),
                                  capture_output=True, timeout=timeout)
        except subprocess.TimeoutExpired:
            raise LLVMError(f"llc was stopped after {timeout:g} s", died=True) from None
        except OSError as error:
            raise InputError(f"cannot run this llc: {error.strerror}", self.llc_path) from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().splitlines()[:1]
            raise LLVMError(": ".join([f"llc failed with status {done.returncode}", *said]), died=True)
        return done.stdout.decode(errors="replace")

    def compile(self, leaves: Sequence[Leaf]) -> Iterator[tuple[Leaf, Listing | LLVMError]]:
        """In no set order. The compiler works on the next batch while the caller has this one."""
        by_target: dict[tuple[str, ...], list[Leaf]] = {}
        for leaf in leaves:
            by_target.setdefault(_options(leaf.mode), []).append(leaf)
        batches = [batch for group in by_target.values() for batch in _batches(group)]
        if len(batches) <= 1:
            yield from (pair for batch in batches for pair in zip(batch, self._compile_together(batch), strict=True))
            return
        # This pool's thread is a daemon, so Ctrl-C does not wait for a compiler.
        with ThreadPool(1) as background:
            for batch, listings in zip(batches, background.imap(self._compile_together, batches), strict=True):
                yield from zip(batch, listings, strict=True)

    def _compile_together(self, leaves: Sequence[Leaf]) -> list[Listing | LLVMError]:
        """A failure halves the module until it costs only the function that caused it."""
        names, mode = [f"f{index}" for index in range(len(leaves))], leaves[0].mode
        try:
            text = self.assembly(module_text(leaves, names), mode, len(leaves))
        except LLVMError as error:
            if len(leaves) == 1:
                return [error]
            half = len(leaves) // 2
            return self._compile_together(leaves[:half]) + self._compile_together(leaves[half:])
        listings = read_listings(text, mode.target.arch)
        return [find_listing(listings, name) or LLVMError("the compiler's output lacks the function") for name in names]


def module_text(leaves: Sequence[Leaf], names: Sequence[str]) -> str:
    declarations = sorted(set().union(*(leaf.declarations() for leaf in leaves)))
    return "".join([*map(Leaf.definition, leaves, names), *(f"{line}\n" for line in declarations)])


def _batches(leaves: list[Leaf]) -> list[list[Leaf]]:
    """The first of several is small, because nothing can be judged until it is compiled."""
    starts = [0, *range(FIRST_BATCH, len(leaves), BATCH)] if len(leaves) > BATCH else [0]
    return [leaves[start:end] for start, end in pairwise([*starts, len(leaves)])]


def _options(mode: Mode) -> tuple[str, ...]:
    given = {"mtriple": mode.target.triple, "mcpu": mode.target.cpu, "mattr": mode.features}
    return tuple(f"-{name}={value}" for name, value in given.items() if value)
