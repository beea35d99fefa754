"""Delta debugging: shrinks a set that is enough to one in which every member is needed."""

from collections.abc import Callable, Sequence

Choice = frozenset[int]
# Says of each choice whether it is enough. They may be tried at once.
Trial = Callable[[Sequence[Choice]], list[bool]]


class Narrowing:
    """Drops ever smaller parts of the members 0 to `count` - 1, which together are enough.

    `kept` is enough at every moment, so a search that is cut short still has an answer.
    """

    def __init__(self, count: int, trial: Trial, width: int = 1) -> None:
        self.kept: Choice = frozenset(range(count))
        self._trial, self._width = trial, width
        self._is_enough: dict[Choice, bool] = {frozenset(): False}
        self.needed: set[int] = set()

    def run(self) -> None:
        self._drop([sorted(self.kept)])
        # A member that was needed beside one that went later may not be needed now.
        before = None
        while before != self.kept:
            before = self.kept
            self._drop([[member] for member in sorted(self.kept, reverse=True)])

    def _drop(self, parts: list[list[int]]) -> None:
        """`parts` is a stack. Depth first, a half is known to be needed, with no run, once the other half has gone."""
        while parts:
            self._try_ahead(parts)
            part = parts.pop()
            if self._is_enough[self.kept.difference(part)]:
                self.kept = self.kept.difference(part)
                self.needed.difference_update(part)
            else:
                parts += self._halves(part)
                if len(part) == 1:
                    self.needed.update(part)

    def _try_ahead(self, parts: list[list[int]]) -> None:
        """Tries dropping the next part and, with runs to spare, what would be tried next after either outcome."""
        if self.kept.difference(parts[-1]) in self._is_enough:
            return
        choices = [self.kept.difference(parts[-1])]
        # States that the search may reach, nearest first.
        futures = [(self.kept, parts)]
        for kept, stack in futures:
            if len(choices) >= self._width:
                break
            *rest, part = stack
            without = kept.difference(part)
            known = self._is_enough.get(without)
            if known is None and without not in choices:
                choices.append(without)
            if known is not True and (following := [*rest, *self._halves(part)]):
                futures.append((kept, following))
            if known is not False and rest:
                futures.append((without, rest))
        self._is_enough.update(zip(choices, self._trial(choices), strict=True))

    @staticmethod
    def _halves(part: list[int]) -> list[list[int]]:
        middle = len(part) // 2
        return [part[middle:], part[:middle]] if middle else []
