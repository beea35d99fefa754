"""Finds an instruction's meaning from its mnemonic."""

import re
from collections.abc import Callable

from fmacontract.machine.lifting import Unliftable

Handler = Callable[..., None]  # Takes the instruction, then the groups of its pattern.


class InstructionSet:
    def __init__(self) -> None:
        self._patterns: list[tuple[re.Pattern[str], Handler]] = []
        self._found: dict[str, tuple[Handler, tuple[str, ...]]] = {}

    def handles(self, pattern: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self._patterns.append((re.compile(pattern), handler))
            return handler

        return register

    @property
    def patterns(self) -> list[re.Pattern[str]]:
        return [pattern for pattern, _ in self._patterns]

    def find(self, mnemonic: str) -> tuple[Handler, tuple[str, ...]]:
        if mnemonic not in self._found:
            for pattern, handler in self._patterns:
                if match := pattern.fullmatch(mnemonic):
                    self._found[mnemonic] = handler, match.groups("")
                    break
            else:
                raise Unliftable("no model for this instruction")
        return self._found[mnemonic]
