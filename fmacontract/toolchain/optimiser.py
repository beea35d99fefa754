"""Runs a pipeline of LLVM's passes: in the embedded LLVM, or in the user's own opt."""

import re
import shutil
import subprocess
from dataclasses import dataclass

from fmacontract.support.errors import InputError
from fmacontract.toolchain import embedded, embedded_passes
from fmacontract.toolchain.embedded import LLVMError

TIMEOUT = 600.0
_INSTALLED = ("opt-22", "opt")
_PLAIN_INSTCOMBINE = re.compile(r"(?<![\w-])instcombine(?![\w<-])")


@dataclass(frozen=True)
class Optimiser:
    """Its methods raise LLVMError where LLVM refuses the module, aborts or hangs."""

    pipeline: str
    opt_path: str | None = None  # None is the embedded LLVM.

    @classmethod
    def choose(cls, pipeline: str, opt_path: str | None, notes: list[str]) -> "Optimiser":
        if not pipeline.strip():
            raise InputError("--passes needs a pipeline, such as instcombine or 'default<O2>'")
        lacking = [name for name in _names(pipeline)
                   if name not in embedded_passes.PASSES and not embedded_passes.DEFAULT_PIPELINE.fullmatch(name)]
        if opt_path or not lacking:
            return cls(pipeline, opt_path)
        installed = next(filter(None, map(shutil.which, _INSTALLED)), None)
        if installed is None:
            raise InputError(f"the embedded LLVM cannot run '{lacking[0]}'; name an opt with --opt-path. Without one, "
                             f"these work: default<O0> to default<O3>, {', '.join(embedded_passes.PASSES)}")
        notes.append(f"the embedded LLVM cannot run '{lacking[0]}', so {installed} is used")
        return cls(pipeline, installed)

    def reprinted(self, text: str) -> str:
        """The module as this LLVM prints it, so that only what the passes change differs afterwards."""
        if self.opt_path is None:
            return embedded.optimise(text, [], TIMEOUT)
        return self._opt(text, "verify", "-S").stdout

    def optimised(self, text: str) -> str:
        if self.opt_path is None:
            return embedded.optimise(text, _names(self.pipeline), TIMEOUT)
        return self._opt(text, self.pipeline, "-S").stdout

    def dump(self, text: str) -> str:
        """The whole module after each pass that changes it."""
        if self.opt_path is None:
            return embedded.print_changes(text, _names(self.pipeline), TIMEOUT)
        return self._opt(text, self.pipeline, "-disable-output", "-print-changed=quiet", "-print-module-scope").stderr

    def _opt(self, text: str, pipeline: str, *options: str) -> subprocess.CompletedProcess[str]:
        assert self.opt_path is not None
        try:
            done = subprocess.run([self.opt_path, f"-passes={pipeline}", *options], input=text, capture_output=True,
                                  encoding="utf-8", errors="replace", timeout=TIMEOUT)
        except subprocess.TimeoutExpired:
            raise LLVMError(f"opt was stopped after {TIMEOUT:g} s", died=True) from None
        except OSError as error:
            raise InputError(f"cannot run this opt: {error.strerror}", self.opt_path) from None
        if done.returncode == 0:
            return done
        # Named alone, instcombine aborts unless one round is enough. That is a check for LLVM's own tests.
        if "did not reach a fixpoint" in done.stderr and _PLAIN_INSTCOMBINE.search(pipeline):
            return self._opt(text, _PLAIN_INSTCOMBINE.sub("instcombine<no-verify-fixpoint>", pipeline), *options)
        said = next((line for line in done.stderr.splitlines() if "error" in line.lower()), done.stderr.strip()[:300])
        raise LLVMError(f"opt failed with status {done.returncode}: {said}", died=True)


def _names(pipeline: str) -> list[str]:
    return [name.strip() for name in pipeline.split(",")]
