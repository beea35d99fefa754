"""Widens a patch until compiling shows that its lines are no longer fused."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from fmacontract.remedies.lines import Care
from fmacontract.remedies.recompiling import Contraction, Recompiler
from fmacontract.remedies.rewriting import FileLine, SourceRewriter
from fmacontract.toolchain.builds import Compilation

_MOST_ROUNDS = 8


class GrowingPatch:
    """An instruction's line is not always its sum's.

    A vector instruction serves several sums, and has the line of one or of the store that takes their results. A
    compiler may also give an instruction its caller's line, or none.
    """

    def __init__(self, lines: Iterable[FileLine], rewriter: SourceRewriter,
                 can_edit: Callable[[FileLine], bool]) -> None:
        self._rewriter, self._can_edit = rewriter, can_edit
        self.cares = dict.fromkeys(lines, Care.PRODUCTS)
        self.rewriting = rewriter.rewrite(self.cares)

    def follow_sources(self, lines: Iterable[FileLine]) -> set[FileLine]:
        """Adds the sums that feed `lines`, and gives those of `lines` that had any."""
        behind = {line: self._rewriter.lines_behind(line, self.cares) for line in lines}
        self._add(line for found in behind.values() for line in found)
        return {line for line, found in behind.items() if found}

    def settle(self, recompiler: Recompiler,
               compilations: Sequence[Compilation]) -> tuple[set[FileLine], set[FileLine]]:
        """The lines that are fused without the patch, and with it."""
        before = recompiler.contractions(compilations, {})
        after = recompiler.contractions(compilations, self.rewriting.files)
        for _ in range(_MOST_ROUNDS):
            if not self._widen(before, after, recompiler):
                break
            after = recompiler.contractions(compilations, self.rewriting.files)
        return {each.line for each in before}, {each.line for each in after}

    def _widen(self, before: Counter[Contraction], after: Counter[Contraction], recompiler: Recompiler) -> bool:
        """By the least step that changes the patch. Says whether one did."""
        previous = self.rewriting.files
        stubborn = {each for each in after if each.line in self.cares}
        # Patching one lane leaves the others scalar, under their own lines.
        uncovered = {each for each in _new(after, before) if each.line not in self.cares}
        self._add(each.line for each in uncovered)
        stubborn |= {each for each in uncovered if each.line in self.rewriting.untouched}
        for compilation, symbol in {(each.compilation, each.symbol) for each in stubborn}:
            hidden = recompiler.contractions_by_true_line(compilation) - before
            self._add(each.line for each in hidden if each.symbol == symbol)
        lines = {each.line for each in stubborn} & self.cares.keys()
        for care in (Care.OPERANDS, Care.STATEMENT):
            if lines and self.rewriting.files == previous:
                self.cares |= {line: max(care, self.cares[line]) for line in lines}
                self.rewriting = self._rewriter.rewrite(self.cares)
        if self.rewriting.files == previous:
            self.follow_sources(lines)
        return self.rewriting.files != previous

    def _add(self, lines: Iterable[FileLine]) -> None:
        if added := set(filter(self._can_edit, set(lines) - self.cares.keys())):
            self.cares |= dict.fromkeys(added, Care.PRODUCTS)
            self.rewriting = self._rewriter.rewrite(self.cares)


def _new(after: Iterable[Contraction], before: Iterable[Contraction]) -> list[Contraction]:
    """Code that is inlined less far is still the same code."""
    known = {(each.line, each.column, each.callers[:depth]) for each in before
             for depth in range(len(each.callers) + 1)}
    return [each for each in after if (each.line, each.column, each.callers) not in known]
