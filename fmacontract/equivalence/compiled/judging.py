"""Lifts one function's machine code, and puts it to the checker beside its IR."""

from dataclasses import dataclass, replace
from time import monotonic

from fmacontract.equivalence.checker import judge_functions
from fmacontract.equivalence.compiled import hardware
from fmacontract.equivalence.compiled.subjects import Compiland
from fmacontract.equivalence.compiled.transcription import is_transcription, plain_claim
from fmacontract.equivalence.skeleton.proving import STRUCTURAL
from fmacontract.ir.model import Constant, Function, Instruction, Value
from fmacontract.ir.modes import Mode
from fmacontract.machine.lifters import readings_of
from fmacontract.machine.lifting import UnknownHardware, Unliftable
from fmacontract.machine.listings import Listing
from fmacontract.report.judgement import Judgement, judgement_of
from fmacontract.report.results import Status
from fmacontract.toolchain.embedded import LLVMError
from proofs.claims import Effort
from proofs.prover import judge
from semantics.environment import IEEE
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import BFLOAT, FLOAT

_OPEN_MEANING = "the verdict depends on what the hardware does, which its manuals leave open and no run has shown"


@dataclass(frozen=True)
class CodeReading:
    """One way to read the code, with the modes in which the two sides are judged."""

    code: Function
    source_mode: Mode
    target_mode: Mode


@dataclass(frozen=True, eq=False)
class Checked:
    subject: Compiland
    judgement: Judgement
    listing: Listing | None = None  # None where the back end gave no code.
    readings: tuple[CodeReading, ...] = ()  # Empty where nothing was lifted.
    caveats: tuple[str, ...] = ()
    added_flags: Flags = NO_FLAGS  # Put on every operation of the source, to see what would excuse a fault.

    @property
    def verdict(self) -> str:
        return self.judgement.verdict

    @property
    def is_proved(self) -> bool:
        return self.judgement.status is Status.OK

    def judged_again(self, effort: Effort) -> "Checked":
        return replace(self, judgement=_judged(self.subject.function, self.readings, effort, self.added_flags, False))


def check_listing(subject: Compiland, listing: Listing | LLVMError, effort: Effort, diagnose: bool = False) -> Checked:
    """`diagnose` adds a trace and remedies to a fault."""
    function, mode = subject.function, subject.mode
    if isinstance(listing, LLVMError):
        return Checked(subject, undecided(function, "unknown", f"the back end gave no code: {listing}"))
    try:
        environment = hardware.realised(function, mode)
        judged_mode = mode if environment is mode.environment else replace(mode, environment=environment)
        readings = tuple(_reading(code, mode, judged_mode) for code in readings_of(function, listing, judged_mode))
    except Unliftable as error:
        verdict = "unknown" if isinstance(error, UnknownHardware) else "unsupported"
        return Checked(subject, undecided(function, verdict, str(error)), listing)
    caveats = dict.fromkeys(caveat for reading in readings for caveat in reading.code.caveats)
    caveats.update(dict.fromkeys(hardware.caveats_of(function, mode, readings[0].source_mode.environment)))
    _free_zero_signs(function)
    return Checked(subject, _judged(function, readings, effort, NO_FLAGS, diagnose), listing, readings, tuple(caveats))


def undecided(function: Function, verdict: str, reason: str) -> Judgement:
    return Judgement(function.name, verdict, reason=reason, file=function.module.name, line=function.line)


def _reading(code: Function, declared: Mode, mode: Mode) -> CodeReading:
    environment = mode.environment
    chosen = hardware.chosen_by(code, environment)
    if chosen.denormal == declared.environment.denormal != environment.denormal:  # PTX did flush half, with `.ftz`.
        mode = replace(mode, environment=hardware.with_modes(environment, chosen.denormal, environment.mode(FLOAT)))
    if chosen.denormal == chosen.mode(FLOAT) == IEEE:
        _read_shifts_as_extensions(code)
    return CodeReading(code, mode, Mode(mode.target, chosen, NO_FLAGS, "on", mode.features))


def _judged(function: Function, readings: tuple[CodeReading, ...], effort: Effort, added_flags: Flags,
            diagnose: bool) -> Judgement:
    """A verdict must hold in every reading."""
    deadline, found = monotonic() + effort.timeout, []
    for reading in readings:
        mode = reading.source_mode
        if added_flags:
            mode = replace(mode, attribute_flags=mode.attribute_flags | added_flags)
        found.append(_judged_once(function, reading, mode, effort, diagnose))
        if found[-1].status is Status.UNDECIDED:
            return found[-1]
        if found[-1].status is not found[0].status:
            return undecided(function, "unknown", _OPEN_MEANING)
        if len(found) < len(readings):
            effort = replace(effort, timeout=max(deadline - monotonic(), 0))
    return max(found, key=lambda judgement: len(judgement.licences))


def _judged_once(function: Function, reading: CodeReading, mode: Mode, effort: Effort, diagnose: bool) -> Judgement:
    is_in_one_mode = mode.environment == reading.target_mode.environment
    if is_in_one_mode and not effort.solver and is_transcription(function, reading.code):
        return Judgement(function.name, "exact", method=STRUCTURAL, file=function.module.name, line=function.line)
    if is_in_one_mode and not effort.witnesses and (claim := plain_claim(function, reading.code, mode)):
        verdict = judge(claim, effort)
        if verdict.proved:
            return judgement_of(function.name, claim, verdict, file=function.module.name, line=function.line)
    return judge_functions(function, reading.code, mode, reading.target_mode, effort, diagnose)


def _free_zero_signs(function: Function) -> None:
    """Back ends follow the older definition, in which these may return either zero."""
    for instruction in function.instructions():
        if instruction.op in ("minnum", "maxnum"):
            instruction.flags |= {"nsz"}


def _read_shifts_as_extensions(code: Function) -> None:
    """Where nothing flushes, a bfloat moved into the top of a float is its fpext."""
    for instruction in code.instructions():
        if instruction.op == "bitcast" and instruction.type.scalar == FLOAT and (narrow := _shifted(instruction)):
            instruction.operands[0].users.remove(instruction)
            instruction.op, instruction.operands = "fpext", [narrow]
            narrow.add_user(instruction)


def _shifted(value: Value) -> Value | None:
    for op in ("bitcast", "shl", "zext", "bitcast"):
        if not isinstance(value, Instruction) or value.op != op:
            return None
        count = value.operands[-1]
        if op == "shl" and not (isinstance(count, Constant) and count.splat == BFLOAT.width):
            return None
        value = value.operands[0]
    return value if value.type.scalar == BFLOAT else None
