"""`--pin`: leaves a back end nothing to decide about fusing, and says what could still make results differ."""

from collections import Counter

from fmacontract.combine.situation import SIGN_OPERATIONS, is_operation
from fmacontract.frontends.llvm.editing import Editor
from fmacontract.ir.model import Constant, Function, Instruction, Value
from fmacontract.ir.modes import Mode
from fmacontract.report.text import counted
from semantics.environment import IEEE
from semantics.flags import CONTRACT, FLAG_NAMES
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF

_FREEDOM = {"reassoc": "regroup them", "nsz": "change the sign of a zero", "arcp": "multiply by a reciprocal",
            "afn": "approximate them", "nnan": "give anything for a NaN", "ninf": "give anything for an infinity"}


class Pinner:
    """Dropping a flag or adding a fence needs no proof: it only takes results away from those permitted."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._flags: Counter[str] = Counter()
        self._operations: Counter[str] = Counter()
        self._cpus: dict[str, None] = {}
        self._narrow = 0
        self._flushes = self._fast = False

    def pin(self, function: Function, mode: Mode, made: list[Instruction]) -> None:
        self._fast |= mode.fp_contract == "fast"
        if cpu := function.attributes.get("target-cpu"):
            self._cpus[cpu] = None
        for instruction in dict.fromkeys([*function.instructions(), *made]):
            if self._editor.is_removed(instruction):
                continue
            self._editor.set_flags(instruction, instruction.flags - CONTRACT)
            self._count(instruction, mode)
            # On AArch64, llc 22 takes -fma(a, b, c) for fma(-a, b, -c), whose zero has the other sign.
            negated = _negated(instruction)
            if negated and is_operation(negated, "fma") and negated.type.scalar in (FLOAT, DOUBLE):
                self._editor.fence(negated, instruction)

    def _count(self, instruction: Instruction, mode: Mode) -> None:
        self._flags.update(instruction.flags)
        self._operations["fmuladd" if "fmuladd" in (instruction.callee or "") else instruction.op] += 1
        if instruction.is_arithmetic and instruction.type.is_float and instruction.op not in SIGN_OPERATIONS:
            self._flags.update(mode.attribute_flags - instruction.flags)
            self._flushes |= {mode.environment.denormal, mode.environment.denormal_f32 or IEEE} != {IEEE}
            self._narrow += instruction.type.scalar in (HALF, BFLOAT)

    def warnings(self) -> list[str]:
        notes = [f"{counted(count, 'operation')} {'keeps' if count == 1 else 'keep'} {flag}, so a back end may still "
                 f"{_FREEDOM[flag]}" for flag in FLAG_NAMES if flag in _FREEDOM and (count := self._flags[flag])]
        if mads := self._operations["mad"]:
            notes.append(f"the output has {counted(mads, 'mad')}, which only an AMD GPU that has the instruction "
                         "can compile; the same bits elsewhere need a multiply and an add that flush")
        elif self._flushes:
            notes.append("denormals may be flushed, and targets differ in which results they flush")
        if fmuladds := self._operations["fmuladd"]:
            notes.append(f"{counted(fmuladds, 'fmuladd')} in strictfp or unreachable code, or of a type wider than "
                         "double, may still be fused or not")
        if self._narrow:
            notes.append(f"llc 22 skips or doubles roundings of half and bfloat on some CPUs, and the output has "
                         f"{counted(self._narrow, 'such operation')}; `check --llc` judges the code for each")
        if self._cpus and self._operations["fma"]:
            notes.append(f'the functions keep "target-cpu" ({", ".join(self._cpus)}) and "target-features", which win '
                         "over a compiler's options; delete both to build for another CPU. "
                         "Without hardware FMA each fma is a library call, and several times slower")
        if self._fast:
            notes.append("compile the output without -fp-contract=fast, which fuses unflagged code")
        return [f"--pin: {note}" for note in notes]


def _negated(instruction: Instruction) -> Value | None:
    """What the instruction negates, in any spelling that llc turns into an fneg."""
    if is_operation(instruction, "fneg"):
        return instruction.operands[0]
    if not is_operation(instruction, "fsub", "fmul", "fdiv") or instruction.type.scalar not in (FLOAT, DOUBLE):
        return None
    fmt, (left, right) = FLOAT if instruction.type.scalar == FLOAT else DOUBLE, instruction.operands
    minus_one = fmt.sign_bit | fmt.one_bits
    if instruction.op == "fsub":
        return right if _is_splat(left, fmt.sign_bit) else None
    if _is_splat(right, minus_one):
        return left
    return right if instruction.op == "fmul" and _is_splat(left, minus_one) else None


def _is_splat(value: Value, bits: int) -> bool:
    return isinstance(value, Constant) and value.splat == bits
