"""What an AArch64 instruction reads and writes, for a sketch."""

import re
from collections.abc import Iterable
from functools import lru_cache

from fmacontract.ir.sketch import Derivation
from fmacontract.machine.aarch64.operands import ZERO, parsed, register_list, register_or_none
from fmacontract.machine.frame.sketching import Derivations, MemoryRange, Stroke

_DERIVATIONS = Derivations({
    Derivation.FUSED: r"fn?m(add|sub)|fml[as]", Derivation.PRODUCT: r"fn?mul", Derivation.SUM: r"f(add[pv]?|sub|abd)",
    Derivation.COPY: r"f(mov|neg|abs|csel|(min|max)(nm)?[pv]?)|b?fcvt[ln]?2?|(?![su]cvtf|f).*"},
    negating=r"f(n|sub|msub|mls|abd)|eor")
_ONLY_READS = re.compile(r"f?c?cm[pn]e?$|tst$|prf")
_KEEPS_TARGET = re.compile(r"fml[as]$|movk|bf[imx]|b(sl|it|if)|s[lr]i|tbx|\w+n2$")
_CLEARS = re.compile(r"f?movi?\S* [^,[]+, ?(#?0+|[wx]zr)")
_NUMBER = re.compile(r"#?(-?(?:0x[\da-f]+|[1-9]\d*|0))")


@lru_cache(1 << 15)
def outline(text: str) -> tuple[Stroke, ...]:
    mnemonic, operands, modifier = parsed(text)
    if mnemonic.startswith(("ld", "st")):
        return _transfer(mnemonic[0] == "l", operands)
    first = register_or_none(operands[0]) if operands else None
    if first is None:
        return ()
    target, sources = first.name, _names(operands[1:])
    if mnemonic in ("add", "sub") and len(sources) == 1:
        distance = _number(operands[-1]) << min(modifier.amount, 12)
        return (Stroke(Derivation.COPY, target, sources, distance if mnemonic == "add" else -distance),)
    if _CLEARS.fullmatch(text):
        return (Stroke(Derivation.MERGE, target),)
    only_reads = _ONLY_READS.match(mnemonic)
    if only_reads or first.index is not None or _KEEPS_TARGET.match(mnemonic) or _is_masking(mnemonic, sources):
        sources += (target,)
    return (_DERIVATIONS.stroke(mnemonic, None if only_reads else target, sources),)


def _is_masking(mnemonic: str, sources: tuple[str, ...]) -> bool:
    """With an immediate, these change a vector in place."""
    return mnemonic in ("orr", "bic") and not sources


def _transfer(is_load: bool, operands: tuple[str, ...]) -> tuple[Stroke, ...]:
    count = next((at for at, operand in enumerate(operands) if operand[:1] == "["), len(operands) - 1)
    try:
        registers = [each for operand in operands[:count] for each in register_list(operand)]
    except ValueError:  # Scalable vectors.
        return ()
    if not registers:
        return ()
    written, *after = operands[count:]
    parts = [part.strip() for part in written.removesuffix("!").strip("[]").split(",")]
    base, *index = (*_names(parts), None) if written[0] == "[" else (None, None)
    offset, size = _number(parts[-1]), registers[0].width // 8
    strokes = []
    for position, register in enumerate(registers):
        # The fields of a structure take turns in memory, so each register of a list may touch all of it.
        extent = (len(registers) - position) * size if operands[0][0] == "{" else size
        memory = MemoryRange(base, offset + position * size, extent, index[0])
        kept = () if register.index is None else (register.name,)
        strokes.append(Stroke(Derivation.COPY, register.name, (memory, *kept)) if is_load
                       else Stroke(Derivation.COPY, memory, (register.name,)))
    if is_load:  # A pair may overwrite its own base.
        strokes.sort(key=lambda stroke: stroke.target == base)
    if base and (after or written.endswith("!")):
        strokes.append(Stroke(Derivation.COPY, base, (base, *_names(after)), _number(after[0]) if after else offset))
    return tuple(strokes)


def _names(operands: Iterable[str]) -> tuple[str, ...]:
    texts = (part.strip(" {}") for operand in operands for part in re.split(",| - ", operand))
    return tuple(register.name for text in texts if (register := register_or_none(text)) and register.name != ZERO)


def _number(operand: str) -> int:
    """0 for a register or a part of a symbol's address."""
    found = _NUMBER.fullmatch(operand)
    return int(found[1], 0) if found else 0
