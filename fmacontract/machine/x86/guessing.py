"""What an audit assumes of an x86 instruction without a model: it writes something unknown."""

import re
from contextlib import suppress

from fmacontract.machine.frame.state import Machine
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line
from fmacontract.machine.x86 import flags
from fmacontract.machine.x86.execution import X86Step
from fmacontract.machine.x86.syntax import REGISTERS, RegisterOperand, operand, operand_texts, parse
from semantics.environment import Environment

_ONLY_READS = re.compile(r"v?(p?test|u?comi|ldmxcsr)|cmp|bt[wlq]? |f(?!i?st|nst)|push")
_MAY_KEEP_FLAGS = re.compile(r"v(?!p?test|u?comi|pcmp.str)|p(?!test|opf|opcnt|cmp.str)|f(?!u?comi)|mov")


def guess(machine: Machine, line: Line) -> None:
    """A decoder says what is written. In assembly text it is taken to be the last operand, and the flags."""
    texts = operand_texts(line.text)
    named = [REGISTERS[text] for text in texts if text in REGISTERS]
    writes = line.writes if line.writes is not None else _writes_by_text(line.text, texts)
    reads = [machine.get(register.cell).cut(0, register.width) for register in named if register.is_vector]
    for name in writes:
        register = REGISTERS.get(f"%{name}")
        if name == "flags":
            machine.set(flags.FLAGS, machine.opaque(len(flags.CONDITIONS), reads))
        elif name == "memory" and texts:
            with suppress(Unliftable):
                address = X86Step(machine, parse("mov"), Environment()).address(operand(texts[0]))
                machine.store(address, machine.opaque(_stored_width(named), reads))
        elif register is not None and register.cell != "rsp":
            machine.set(register.cell, machine.opaque(machine.architecture.register_width(register.cell), reads))


def _writes_by_text(text: str, operands: list[str]) -> list[str]:
    writes = [] if _MAY_KEEP_FLAGS.match(text) else ["flags"]
    if operands and not _ONLY_READS.match(text):
        writes.append(operands[0][1:] if operands[0] in REGISTERS else "memory")
    return writes


def _stored_width(registers: list[RegisterOperand]) -> int:
    return max((register.width for register in registers), default=64)
