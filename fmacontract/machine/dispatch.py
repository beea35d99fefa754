"""Finds an instruction's meaning from its mnemonic."""

import re
from collections.abc import Callable

from fmacontract.machine.lifting import Unliftable

Handler = Callable[..., None]  # Takes the instruction, then the groups of its pattern.


class SpelledInstruction:
    """An instruction whose handler reads its operands from their text."""

    mnemonic: str
    operands: list[str]

    def expect(self, count: int) -> None:
        if len(self.operands) != count:
            raise ValueError(self.mnemonic)


class InstructionSet:
    """The first pattern that matches wins. Each is compiled when it is first tried."""

    def __init__(self) -> None:
        self._handlers: dict[str, Handler] = {}
        self._found: dict[str, tuple[Handler, tuple[str, ...]] | None] = {}

    def handles(self, pattern: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self._handlers[pattern] = handler
            return handler

        return register

    @property
    def patterns(self) -> list[re.Pattern[str]]:
        return [*map(re.compile, self._handlers)]

    def find(self, mnemonic: str) -> tuple[Handler, tuple[str, ...]]:
        if mnemonic not in self._found:
            matches = ((handler, re.fullmatch(pattern, mnemonic)) for pattern, handler in self._handlers.items())
            self._found[mnemonic] = next(((handler, match.groups("")) for handler, match in matches if match), None)
        if found := self._found[mnemonic]:
            return found
        raise Unliftable("no model for this instruction")
