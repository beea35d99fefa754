"""What a RISC-V instruction reads and writes, for a sketch."""

import re
from functools import lru_cache

from fmacontract.ir.sketch import Derivation
from fmacontract.machine.frame.sketching import Derivations, MemoryRange, Stroke
from fmacontract.machine.riscv.execution import FLOAT_REGISTERS, INTEGER_REGISTERS, parsed

_DERIVATIONS = Derivations({
    Derivation.FUSED: r"fn?m(add|sub)\.[hsd]", Derivation.PRODUCT: r"fmul\.[hsd]",
    Derivation.SUM: r"f(add|sub)\.[hsd]",
    Derivation.COPY: r"f(sgnj[nx]?|mv|neg|abs|min|max)\..*|fcvt\.[hsd]\.[hsd]|(?!f).*"},
    negating=r"f(n|sub|msub|sgnj[nx])|xor")
_REGISTERS = {text: name for text, name in (INTEGER_REGISTERS | FLOAT_REGISTERS).items() if name != "zero"}
_TRANSFER = re.compile(r"f?([ls])([bhwd])u?")
_SIZES = {"b": 1, "h": 2, "w": 4, "d": 8}
_NUMBER = r"-?(?:0x[\da-f]+|[1-9]\d*|0)"
_ADDRESS = re.compile(rf"(?:({_NUMBER})|.*)\((\w+)\)")
_DIRECTED = ("rtz", "rdn", "rup", "rmm")


@lru_cache(1 << 15)
def outline(text: str) -> tuple[Stroke, ...]:
    mnemonic, operands = parsed(text)
    if len(operands) < 2:
        return ()
    first = _REGISTERS.get(operands[0])
    if transfer := _TRANSFER.fullmatch(mnemonic):
        memory = _memory(operands[1], _SIZES[transfer[2]])
        return (Stroke(Derivation.COPY, first, (memory,)) if transfer[1] == "l"
                else Stroke(Derivation.COPY, memory, (first,) if first else ()),)
    sources = tuple(_REGISTERS[operand] for operand in operands[1:] if operand in _REGISTERS)
    if mnemonic in ("add", "addi") and len(sources) == 1 and re.fullmatch(_NUMBER, operands[-1]):
        return (Stroke(Derivation.COPY, first, sources, int(operands[-1], 0)),)
    if mnemonic.startswith("fmv") and operands[1] in ("zero", "x0"):
        return (Stroke(Derivation.MERGE, first),)
    stroke = _DERIVATIONS.stroke(mnemonic, first, sources)
    return (stroke._replace(derivation=Derivation.OTHER) if operands[-1] in _DIRECTED else stroke,)


def _memory(operand: str, size: int) -> MemoryRange:
    address = _ADDRESS.fullmatch(operand)
    if address is None:
        return MemoryRange(None, 0, size)
    return MemoryRange(_REGISTERS.get(address[2]), int(address[1] or "0", 0), size)
