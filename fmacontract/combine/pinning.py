"""`--pin`: leaves a back end nothing to decide about fusing, and says what could still make results differ."""

from collections import Counter

from fmacontract.combine.situation import SIGN_OPERATIONS
from fmacontract.frontends.llvm.editing import Editor
from fmacontract.ir.model import Function, Instruction
from fmacontract.ir.modes import Mode
from fmacontract.report.text import counted
from semantics.environment import IEEE
from semantics.flags import CONTRACT, FLAG_NAMES

_FREEDOM = {"reassoc": "regroup them", "nsz": "change the sign of a zero", "arcp": "multiply by a reciprocal",
            "afn": "approximate them", "nnan": "give anything for a NaN", "ninf": "give anything for an infinity"}


class Pinner:
    """Dropping a flag needs no proof: it only takes results away from those permitted."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._flags: Counter[str] = Counter()
        self._mads = self._fmuladds = 0
        self._flushes = self._fast = False

    def pin(self, function: Function, mode: Mode, made: list[Instruction]) -> None:
        self._fast |= mode.fp_contract == "fast"
        for instruction in dict.fromkeys([*function.instructions(), *made]):
            if self._editor.is_removed(instruction):
                continue
            if "contract" in instruction.flags:
                self._editor.set_flags(instruction, instruction.flags - CONTRACT)
            self._flags.update(instruction.flags)
            if instruction.is_arithmetic and instruction.type.is_float and instruction.op not in SIGN_OPERATIONS:
                self._flags.update(mode.attribute_flags - instruction.flags)
                self._flushes |= any(case != IEEE for case in (mode.environment.denormal,
                                                               mode.environment.denormal_f32 or IEEE))
            self._mads += instruction.op == "mad"
            self._fmuladds += instruction.op == "fmuladd" or "fmuladd" in (instruction.callee or "")

    def warnings(self) -> list[str]:
        notes = [f"{counted(self._flags[flag], 'operation')} keep{'s' * (self._flags[flag] == 1)} {flag}, so a back "
                 f"end may still {_FREEDOM[flag]}" for flag in FLAG_NAMES if flag in _FREEDOM and self._flags[flag]]
        if self._mads:
            notes.append(f"the output has {counted(self._mads, 'mad')}, which only an AMD GPU that has the instruction "
                         "can compile; the same bits elsewhere need a multiply and an add that flush")
        elif self._flushes:
            notes.append("denormals may be flushed, and targets differ in which results they flush")
        if self._fmuladds:
            notes.append(f"{counted(self._fmuladds, 'fmuladd')} in strictfp or unreachable code, or of a type that is "
                         "not modelled, may still be fused or not")
        if self._fast:
            notes.append("compile the output without -fp-contract=fast, which fuses unflagged code")
        return [f"--pin: {note}" for note in notes]
