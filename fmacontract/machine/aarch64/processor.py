"""AArch64 as the frame sees it: control flow, and what an instruction without a model may write."""

import re

from fmacontract.ir.bits import Bits
from fmacontract.machine.aarch64 import floating, integer, vectors  # noqa: F401 (they register their instructions)
from fmacontract.machine.aarch64.convention import ArmConvention
from fmacontract.machine.aarch64.execution import INSTRUCTIONS, ArmExecution, handles
from fmacontract.machine.aarch64.flags import CONDITIONS, FLAGS, SYNONYMS
from fmacontract.machine.aarch64.operands import LINK, STACK_POINTER, ZERO, register_or_none
from fmacontract.machine.frame.architecture import Architecture, Transfer
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line

_FLOWS = {"b": Transfer.JUMP, "bl": Transfer.CALL, "blr": Transfer.CALL, "nop": Transfer.PADDING,
          **dict.fromkeys(("ret", "retaa", "retab"), Transfer.RETURN),
          **dict.fromkeys(("br", "braa", "brab", "braaz", "brabz"), Transfer.INDIRECT),
          **dict.fromkeys(("brk", "udf", "hlt"), Transfer.TRAP),
          **dict.fromkeys(("cbz", "cbnz", "tbz", "tbnz"), Transfer.BRANCH),
          **{f"b{dot}{condition}": Transfer.BRANCH for condition in (*CONDITIONS, *SYNONYMS) for dot in ("", ".")}}
_HINTS = {25: ("pac", "a"), 29: ("aut", "a"), 27: ("pac", "b"), 31: ("aut", "b")}
_HARMLESS_HINTS = (0, 1, 20, 32, 34, 36, 38)
_REGISTER = re.compile(r"\b([bhsdqvzwx])(\d\d?)\b")
_WRITES_NOTHING = re.compile(r"st(?!l?x)|prf|msr|sys|d[cms]b?$|isb|hint")
_SETS_FLAGS = re.compile(r"(adc|sbc|ngc|and|bic|ptrue|brk\w+)s$|f?c?cm[pn]|while|ptest|msr|rmif|setf|cfinv|fjcvt")


class AArch64(Architecture):
    stack_pointer = STACK_POINTER

    def __init__(self, triple: str) -> None:
        self.convention = ArmConvention(re.search("apple|darwin|macos|ios", triple) is not None,
                                        re.search("windows|android|fuchsia", triple) is not None)

    def register_width(self, register: str) -> int:
        if register == FLAGS:
            return len(CONDITIONS)
        return 128 if register[0] == "v" else 64

    def flow(self, line: Line) -> tuple[Transfer, str | None]:
        mnemonic, _, operands = line.text.partition(" ")
        flow = _FLOWS.get(mnemonic, Transfer.NEXT)
        if flow is Transfer.RETURN and operands not in ("", LINK, "lr"):
            return Transfer.INDIRECT, None
        names_a_label = flow in (Transfer.JUMP, Transfer.BRANCH) or mnemonic == "bl"
        return flow, operands.rpartition(",")[2].strip() if names_a_label else None

    def execute(self, machine: Machine, line: Line) -> None:
        step = ArmExecution(machine, line.text)
        handler, groups = INSTRUCTIONS.find(step.mnemonic)
        handler(step, *groups)

    def guess(self, machine: Machine, line: Line) -> None:
        """The first operand is the destination. Atomic instructions and loads of pairs also write their second."""
        mnemonic, operands = line.parts()
        if mnemonic == "undecoded":
            operands = _undecoded_destination(operands)
        names = [_whole_registers(operand) for operand in operands if not operand.startswith("[")]
        reads = [machine.get(name) for group in names for name in group if name[0] == "v"]
        count = 2 if mnemonic.startswith(("ld", "swp", "cas")) and "{" not in line.text else 1
        if not _WRITES_NOTHING.match(mnemonic):
            for name in (name for group in names[:count] for name in group):
                machine.set(name, machine.opaque(self.register_width(name), reads))
        if _SETS_FLAGS.match(mnemonic):
            machine.set(FLAGS, machine.opaque_conditions(len(CONDITIONS)))


def _whole_registers(operand: str) -> list[str]:
    """SVE's registers hold the vector registers in their low bits."""
    place = register_or_none(operand)
    if place:
        return [] if place.name in (ZERO, STACK_POINTER) else [place.name]
    return [f"{'x' if bank in 'wx' else 'v'}{number}" for bank, number in _REGISTER.findall(operand)]


def _undecoded_destination(operands: list[str]) -> list[str]:
    """Nearly every instruction has it in the lowest five bits, and bit 26 marks those on vectors."""
    word = int(operands[0], 16) if operands and re.fullmatch(r"0x[\da-f]+", operands[0]) else 31
    return [f"q{word & 31}" if word >> 26 & 1 else f"x{word & 31}".replace("x31", ZERO)]


@handles("bl?r?|ret|nop|bti|yield|csdb|brk|udf|hlt")
def _nothing(step: ArmExecution) -> None:
    """The frame itself jumps, calls and returns."""


@handles("(pac|aut)i([ab])sp|reta([ab])")
def _toggle_signature(step: ArmExecution, action: str, key: str, returning_key: str = "") -> None:
    """A signature in the return address's upper bits. Only the same key and stack pointer take it off."""
    machine = step.machine
    before = machine.get(LINK)
    after = before ^ Bits.number(1 << 52 if "a" in (key, returning_key) else 1 << 53, 64)
    unsigned = before if action == "pac" else after
    if machine.strict and (machine.stack.top != 0 or unsigned.runs != machine.at_entry(LINK).runs):
        raise Unliftable("the return address may fail its authentication")
    machine.set(LINK, after)


@handles("hint")
def _hint(step: ArmExecution) -> None:
    number = step.number(0, 127)
    if number in _HINTS:
        _toggle_signature(step, *_HINTS[number])
    elif number not in _HARMLESS_HINTS:
        raise Unliftable("no model for this hint")
