"""Judges each function of one module against its code: the plain ones at once, and the rest in workers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from time import monotonic

from fmacontract.equivalence.compiled.compilers import Compiler
from fmacontract.equivalence.compiled.faults import fault_report
from fmacontract.equivalence.compiled.functions import check_compiled, is_whole, proof_only, result_of
from fmacontract.equivalence.compiled.judging import Checked, check_listing, undecided
from fmacontract.equivalence.compiled.results import CompilerJudgement
from fmacontract.equivalence.compiled.subjects import Compiland, compilands
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.model import Module
from fmacontract.ir.modes import Modes
from fmacontract.machine.listings import Listing, find_listing
from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.support import files
from fmacontract.support.errors import InputError
from fmacontract.support.parallel.tasks import Sharing, run_all
from fmacontract.support.parallel.worker import Lost
from fmacontract.toolchain.embedded import LLVMError
from proofs.claims import Effort

MAX_EXAMPLES = 10
_TIMEOUTS_PER_WORKER = 5  # To compile, to judge in place, and the same for regions, before it counts as hung.
_START_UP_SECONDS = 30


@dataclass(frozen=True)
class _Request:
    """All that a worker needs to set up the same judge."""

    name: str
    text: str
    datalayout: str
    options: tuple[tuple[str, object], ...]
    code: Compiler | files.Document
    effort: Effort


class ModuleJudge:
    def __init__(self, module: Module, modes: Modes, subjects: Sequence[Compiland], code: Compiler | files.Document,
                 effort: Effort) -> None:
        self.module, self.modes, self.subjects, self.code, self.effort = module, modes, subjects, code, effort

    def results(self, proved: dict[Compiland, Checked], sharing: Sharing, notes: list[str]) -> list[CompilerJudgement]:
        found: dict[Compiland, CompilerJudgement | None] = dict.fromkeys(self.subjects)
        allowed = [subject for subject in self.subjects if subject in proved and proved[subject].verdict == "allowed"]
        for subject in allowed[:MAX_EXAMPLES]:
            again = proved[subject].judged_again(replace(self.effort, shrink=len(allowed) <= MAX_EXAMPLES))
            proved[subject] = again if again.is_proved else proved[subject]
        if len(allowed) > MAX_EXAMPLES:
            notes.append(f"an input where the bits differ was sought for only the first {MAX_EXAMPLES} allowed results")
        found.update({subject: result_of(checked) for subject, checked in proved.items()})
        hard = [subject for subject in self.subjects if subject not in proved]
        found.update(zip(hard, self._shared_out(hard, sharing), strict=True))
        checked = {subject.function for subject, result in found.items() if result}
        skipped = [function.name for function in self.module.functions if function not in checked]
        if skipped and isinstance(self.code, Compiler):
            others = f" and {len(skipped) - 5} more" if len(skipped) > 5 else ""
            notes.append(f"not checked, for want of multiply-add arithmetic: @{', @'.join(skipped[:5])}{others}")
        return [result for result in found.values() if result]

    def given_code(self, subjects: Iterable[Compiland]) -> Iterator[tuple[Compiland, Listing]]:
        return ((subject, listing) for subject in subjects if (listing := self._listings[subject]))

    def proved_at_once(self, pairs: Iterable[tuple[Compiland, Listing | LLVMError]]) -> dict[Compiland, Checked]:
        """Most plain arithmetic, which a worker would only delay."""
        effort = proof_only(self.effort)
        return {subject: checked for subject, listing in pairs
                if (checked := check_listing(subject, listing, effort)).is_proved}

    def _shared_out(self, subjects: list[Compiland], sharing: Sharing) -> Sequence[CompilerJudgement | None]:
        if sharing.jobs == 1 or len(subjects) <= 1:
            return self.in_full(subjects)
        module = self.module
        request = _Request(module.name, module.text, module.datalayout, tuple(self.modes.options.items()), self.code,
                           self.effort)
        seconds = self.effort.timeout * _TIMEOUTS_PER_WORKER + _START_UP_SECONDS
        found = run_all(_work, [(request, subject.function.name) for subject in subjects], sharing, seconds, "checking")
        return [result_of(Checked(subject, undecided(subject.function, "unknown", result.reason)))
                if isinstance(result, Lost) else result for subject, result in zip(subjects, found, strict=True)]

    def in_full(self, subjects: Sequence[Compiland]) -> Sequence[CompilerJudgement | None]:
        if isinstance(self.code, Compiler):
            return check_compiled(subjects, self.code, self.effort)
        return [self._against_given(subject, self.code.name) for subject in subjects]

    def _against_given(self, subject: Compiland, file: str) -> CompilerJudgement:
        listing, deadline = self._listings[subject], monotonic() + self.effort.timeout
        if listing is None or not is_whole(subject):
            reason = (f"{file} does not have this function" if listing is None else
                      "it has a loop; --llc can check its arithmetic region by region")
            return result_of(Checked(subject, undecided(subject.function, "unsupported", reason)))
        checked = check_listing(subject, listing, self.effort, diagnose=True)
        result = result_of(checked)
        return replace(result, report=fault_report(checked, None, deadline)) if result.verdict == "wrong" else result

    @cached_property
    def _listings(self) -> dict[Compiland, Listing | None]:
        assert isinstance(self.code, files.Document)
        members: dict[str, Sequence[Mapping[str, Listing]]] = {
            arch: read_machine_code(self.code, arch) for arch in {each.mode.target.arch for each in self.subjects}}
        found = {}
        for subject in self.subjects:
            listings = (find_listing(member, subject.function.name) for member in members[subject.mode.target.arch])
            found[subject] = next(filter(None, listings), None)
        if not any(found.values()):
            raise InputError(f"read as {self.subjects[0].mode.target.arch} code, this has no function of "
                             f"{self.module.name}", self.code.name)
        return found


@lru_cache(1)
def _judge_for(request: _Request) -> ModuleJudge:
    module = parse_module(request.text, request.name, whole=True, datalayout=request.datalayout)
    modes = Modes(**dict(request.options))  # type: ignore[arg-type]
    return ModuleJudge(module, modes, compilands(module, modes), request.code, request.effort)


def _work(task: tuple[_Request, str]) -> CompilerJudgement | None:
    request, name = task
    judge = _judge_for(request)
    return judge.in_full([subject for subject in judge.subjects if subject.function.name == name])[0]
