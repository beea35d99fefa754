"""LLVM's opinion of a module, asked for while our own reader works."""

import re
import threading

from fmacontract.frontends.llvm.dialects import for_llvm22
from fmacontract.frontends.llvm.pastes import completed
from fmacontract.support.errors import InputError
from fmacontract.toolchain import embedded


class Verification:
    """Starts at once, in the background."""

    def __init__(self, text: str, name: str) -> None:
        self._text, self._name = text, name
        self._fault: embedded.LLVMError | None = None
        self._unverified = "LLVM could not be started" if embedded.available() else "llvmlite is not installed"
        self._is_incomplete = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        try:
            self._verify()
            self._unverified = ""
        except embedded.LLVMError as fault:
            if "no longer supported" in str(fault):
                self._unverified = f"line {fault.line} has syntax that LLVM 22 has dropped ({fault})"
            else:
                self._fault = fault
        except (InputError, OSError):
            pass  # `_unverified` says why.

    def _verify(self) -> None:
        try:
            embedded.verify(self._text)
        except embedded.LLVMError as fault:
            older = self._text if fault.died else for_llvm22(self._text)
            if older == self._text:
                raise
            embedded.verify(older)
            self._is_incomplete = completed(self._text) != self._text

    def syntax_error(self) -> InputError | None:
        self._thread.join()
        fault = self._fault
        return InputError(str(fault), self._name, fault.line, fault.column) if fault and fault.line else None

    def notes(self) -> list[str]:
        """Waits for the answer. Raises InputError where the module is invalid."""
        if error := self.syntax_error():
            raise error
        if self._fault:
            cause, *details = [line.strip() for line in str(self._fault).splitlines() if line.strip()] or ["invalid"]
            message = cause if self._fault.died else "invalid IR: " + " ".join([cause, *details[:1]])[:400]
            raise InputError(message, self._name, self._line_of(details))
        if self._is_incomplete:
            return [f"{self._name} names metadata or globals that it lacks; what they would promise is not known"]
        return [f"{self._name} was not verified by LLVM: {self._unverified}"] if self._unverified else []

    def _line_of(self, details: list[str]) -> int | None:
        """The verifier prints the instructions at fault without their places, so look for their text."""
        for detail in details[:4]:
            words = detail.partition(", !")[0].partition(", align")[0].split()
            found = re.search(r"(?<!\S)" + r"\s+".join(map(re.escape, words)), self._text)
            if found and len(words) > 1:
                return self._text.count("\n", 0, found.start()) + 1
        return None
