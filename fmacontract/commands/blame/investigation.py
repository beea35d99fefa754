"""The order of the runs: is the command repeatable, is fusion the cause, which lines, and does that answer hold."""

from collections.abc import Sequence
from itertools import zip_longest

from fmacontract.commands.blame.narrowing import Choice, Narrowing
from fmacontract.commands.blame.results import Conclusion
from fmacontract.commands.blame.runs import Behaviour, BudgetSpent, CommandRunner
from fmacontract.commands.blame.suspects import Suspects
from fmacontract.report.text import counted
from fmacontract.support.errors import InputError

_NONE: Choice = frozenset()
_QUOTED_CHARACTERS = 100


class Investigation:
    """The goal of a command that fails is to pass. That of one that passes is what it does with every line split."""

    def __init__(self, suspects: Suspects, jobs: int) -> None:
        self._suspects, self._jobs = suspects, jobs
        self._count = len(suspects.lines)
        self.narrowing: Narrowing | None = None
        self.notes: list[str] = []
        self.interrupted = False

    def conclude(self, runner: CommandRunner) -> tuple[Conclusion, str]:
        try:
            return self._investigate(runner)
        except (KeyboardInterrupt, BudgetSpent) as stop:
            self.interrupted = isinstance(stop, KeyboardInterrupt)
        stopped = f"{'Interrupted' if self.interrupted else 'Out of time'} after {counted(runner.count, 'run')}"
        if self.narrowing is None:
            return Conclusion.UNFINISHED, f"{stopped}, before anything was known."
        kept, needed = len(self.narrowing.kept), len(self.narrowing.needed)
        return Conclusion.PARTIAL, (f"{stopped}. Fusion is the cause: splitting {kept} of "
                                    f"{counted(self._count, 'fused line')} is enough, and {needed} seemed needed.")

    def _investigate(self, runner: CommandRunner) -> tuple[Conclusion, str]:
        (fused,) = runner.run([_NONE])
        self._require_loaded(fused, runner)
        # As many at once as the search will run, since they may get in each other's way.
        for again in runner.run([_NONE] * self._jobs):
            if not _agree(fused, again, by_output=fused.passed):
                return Conclusion.NOT_REPEATABLE, self._unrepeatable("two runs as built differ", fused, again)
        (split,) = runner.run([frozenset(range(self._count))])
        if _agree(fused, split, by_output=fused.passed):
            return Conclusion.NOT_FUSION, self._acquittal(fused, split)
        if split.exit_status is None:
            return Conclusion.UNFINISHED, (f"With every fused line split, the command ran for more than "
                                           f"{runner.timeout:.3g} s. Raise --timeout if it may need longer.")
        return self._search(runner, fused, split)

    def _search(self, runner: CommandRunner, fused: Behaviour, split: Behaviour) -> tuple[Conclusion, str]:
        by_output = fused.passed and split.passed

        def trial(choices: Sequence[Choice]) -> list[bool]:
            return [_agree(split, behaviour, by_output) for behaviour in runner.run(choices)]

        narrowing = self.narrowing = Narrowing(self._count, trial, self._jobs)
        narrowing.run()
        for choice, expected, what in ((_NONE, fused, "as built"), (narrowing.kept, split, "with the answer split")):
            (last,) = runner.run([choice])
            if not _agree(expected, last, by_output):
                self.narrowing = None
                return Conclusion.NOT_REPEATABLE, self._unrepeatable(f"a last run {what} differs", expected, last)
        found = f"{len(narrowing.kept)} of {counted(self._count, 'fused line')}"
        if by_output:
            effect = (f"Fusion changes what the command prints: {_first_difference(fused, split)}.\n"
                      f"With {found} split, it prints what it does with all of them split.")
        else:
            effect = f"The command {fused.ending} as built, and {split.ending} with {found} split."
        return Conclusion.CONFIRMED, f"{effect}\nNone can be left out. Confirmed by the last of {runner.count} runs."

    def _require_loaded(self, run: Behaviour, runner: CommandRunner) -> None:
        unused = [self._suspects.binaries[path].name for path in self._suspects.copies if path not in run.loaded]
        if not unused:
            return
        complaint = f"the command {run.ending} without loading {', '.join(unused)}"
        if runner.limit_of_substitution:
            complaint += f": {runner.limit_of_substitution}"
        if run.loaded:
            self.notes.append(complaint)
        else:
            raise InputError("\n".join([complaint, *run.output.splitlines()[-3:]]))

    def _acquittal(self, fused: Behaviour, split: Behaviour) -> str:
        lines = f"with {'its' if self._count == 1 else 'all'} {counted(self._count, 'fused line')} split"
        if fused.passed:
            return f"Fusion is not the cause: the command passes, and prints the same {lines}."
        summary = f"Fusion here is not the cause, or not the only one: the command still {split.ending} {lines}."
        if fused.output != split.output:
            summary += f"\nIt does print something else: {_first_difference(fused, split)}."
        return summary

    def _unrepeatable(self, what: str, first: Behaviour, second: Behaviour) -> str:
        if first.passed != second.passed:
            summary = f"The command is not repeatable: {what}. It {first.ending}, then {second.ending}."
        else:
            summary = (f"The command is not repeatable: {what}: {_first_difference(first, second)}.\n"
                       "Leave out text that varies with --ignore REGEX.")
        if self._jobs > 1:
            summary += " If runs at the same time disturb each other, use -j 1."
        return summary


def _agree(first: Behaviour, second: Behaviour, by_output: bool) -> bool:
    return first == second if by_output else first.passed == second.passed


def _first_difference(first: Behaviour, second: Behaviour) -> str:
    for old, new in zip_longest(first.output.split("\n"), second.output.split("\n"), fillvalue=""):
        if old != new:
            same = next((at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one != other), 0)
            start = max(same - _QUOTED_CHARACTERS // 2, 0)
            return f"{old[start:start + _QUOTED_CHARACTERS]!r} becomes {new[start:start + _QUOTED_CHARACTERS]!r}"
    return "the number of line breaks"
