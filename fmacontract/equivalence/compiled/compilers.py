"""Compiles functions, many at a time, with the embedded LLVM or the user's own llc."""

import shlex
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from fmacontract.equivalence.compiled.subjects import Compiland
from fmacontract.frontends.llvm.compiling import CompilerInput
from fmacontract.frontends.llvm.dialects import for_llvm22
from fmacontract.ir.model import Module
from fmacontract.ir.modes import Mode
from fmacontract.machine.listings import Listing, find_listing
from fmacontract.machine.objects.reading import read_listings
from fmacontract.support.errors import InputError
from fmacontract.support.parallel.background import mapped_ahead
from fmacontract.toolchain import embedded
from fmacontract.toolchain.embedded import LLVMError

FIRST_BATCH, BATCH = 30, 100
SECONDS_PER_FUNCTION = 0.05  # Added to the time limit, which is for one function.


class _Output(NamedTuple):
    """Of one run of the compiler. The caller reads it, so that the next run need not wait."""

    subjects: Sequence[Compiland]
    assembly: str | LLVMError

    def listings(self) -> list[tuple[Compiland, Listing | LLVMError]]:
        if isinstance(self.assembly, LLVMError):
            return [(subject, self.assembly) for subject in self.subjects]
        listings = read_listings(self.assembly, self.subjects[0].mode.target.arch)
        lacking = LLVMError("its output lacks the function")
        return [(subject, find_listing(listings, subject.function.name) or lacking) for subject in self.subjects]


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

    def compile(self, subjects: Sequence[Compiland]) -> Iterator[tuple[Compiland, Listing | LLVMError]]:
        """In no set order. The compiler works on the next batch while the caller has this one."""
        groups: dict[tuple[Module, tuple[str, ...]], list[Compiland]] = {}
        for subject in subjects:
            groups.setdefault((subject.function.module, _options(subject.mode)), []).append(subject)
        inputs = {module: CompilerInput(module) for module, _ in groups}
        batches = [batch for group in groups.values() for batch in _batches(group)]

        def compiled(batch: list[Compiland]) -> list[_Output]:
            return self._compile_together(inputs[batch[0].function.module], batch)

        outputs = chain.from_iterable(mapped_ahead(compiled, batches) if len(batches) > 1 else map(compiled, batches))
        return chain.from_iterable(output.listings() for output in outputs)

    def _compile_together(self, module: CompilerInput, subjects: Sequence[Compiland]) -> list[_Output]:
        """A failure halves the batch until it costs only the function that caused it."""
        mode, text = subjects[0].mode, module.text({subject.function: subject.mode for subject in subjects})
        try:
            return [_Output(subjects, self._assembly_of_any_dialect(text, mode, len(subjects)))]
        except LLVMError as error:
            if len(subjects) == 1:
                return [_Output(subjects, error)]
            half = len(subjects) // 2
            return self._compile_together(module, subjects[:half]) + self._compile_together(module, subjects[half:])

    def _assembly_of_any_dialect(self, text: str, mode: Mode, functions: int) -> str:
        try:
            return self.assembly(text, mode, functions)
        except LLVMError:
            respelled = for_llvm22(text)
            if respelled == text:
                raise
        return self.assembly(respelled, mode, functions)


def _batches(subjects: list[Compiland]) -> list[list[Compiland]]:
    """Several start small and grow slowly, so that each is compiled by the time that the one before is judged."""
    batches, start = [], 0
    size = FIRST_BATCH if len(subjects) > BATCH else BATCH
    while start < len(subjects):
        batches.append(subjects[start:start + size])
        start, size = start + size, min(size + size // 2, BATCH)
    return batches


def _options(mode: Mode) -> tuple[str, ...]:
    given = {"mtriple": mode.target.triple, "mcpu": mode.target.cpu, "mattr": mode.features}
    return tuple(f"-{name}={value}" for name, value in given.items() if value)
