"""What an x86 instruction reads and writes, for a sketch."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from fmacontract.ir.sketch import Derivation
from fmacontract.machine.frame.sketching import Derivations, MemoryRange, Storage, Stroke
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.x86.arithmetic import OPERAND_ORDERS
from fmacontract.machine.x86.syntax import REGISTERS, MemoryOperand, operand, operand_texts, without_prefixes

_FUSED = re.compile(r"vfn?m(?:add|sub|addsub|subadd)(132|213|231|)[sp][hsd]")
_DERIVATIONS = Derivations({
    Derivation.FUSED: _FUSED.pattern, Derivation.PRODUCT: r"v?mul[sp][hsd]",
    Derivation.SUM: r"v?(h?add|h?sub|addsub)[sp][hsd]",
    Derivation.COPY: r"v?(mov|lddqu|maskmov|broadcast|shuf|perm|unpck|insert|extract|blend|align|and|or|xor|min|max"
                     r"|gather|scatter|p|cvt[sp][hsd]2[sp][hsd]).*"},
    negating=r"v?(\w*sub(add)?\d*[sp][hsd]|fnm|p?x?or|pternlog)|bt[cs]")
_ONLY_READS = re.compile(r"v?(p?test|u?comi)|cmp[bwlq]?$|bt[wlq]?$|prefetch")
_KEEPS_TARGET = re.compile(r"v(perm[it]2|pternlog|gather|pgather)|(?!v|mov|lea)|mov(s[hsd]|[hl]+p[sd])$")
_CONTROLS = {"vpermi2": 0, "vperm(t2|p[sd]|[dq])|vp?maskmov": 1, "vpermil|vpshufb": 2}
_CLEARS = re.compile(r"v?p?xor|sub[bwlq]?$")
_SCALAR_SIZES = {"sh": 2, "ss": 4, "sd": 8}
_STEPS = {"add": 1, "sub": -1, "inc": 1, "dec": -1}
_STEPPING = re.compile(rf"({'|'.join(_STEPS)})[lq]? (?:\$(-?\d+), ?)?(%\w+)")
_VECTOR = re.compile("%[xyz]mm")
_ZERO_ALL = tuple(Stroke(Derivation.MERGE, f"xmm{number}") for number in range(16))
_TOP = MemoryRange("rsp", 0, 8)
_UNKNOWN, _UNMASKED = "an operand without a model", "the result before its mask"


class _Family(NamedTuple):
    """What a mnemonic alone says."""

    order: tuple[int, ...] | None  # Of a fused instruction's factors and addend, among its last three operands.
    control: int | None  # The operand that only says where the lanes go.
    writes: bool
    keeps_target: bool
    clears: bool
    size: int


@cache
def _family(mnemonic: str) -> _Family:
    fused = _FUSED.fullmatch(mnemonic)
    control = next((position for pattern, position in _CONTROLS.items() if re.match(pattern, mnemonic)), None)
    return _Family(OPERAND_ORDERS[fused[1]] if fused else None, control, not _ONLY_READS.match(mnemonic),
                   bool(_KEEPS_TARGET.match(mnemonic)), bool(_CLEARS.match(mnemonic)),
                   _SCALAR_SIZES.get(mnemonic[-2:], 0))


@lru_cache(1 << 15)
def outline(text: str) -> tuple[Stroke, ...]:
    if text[0] != "v":
        text = without_prefixes(text)
        if moves := _of_addresses(text):
            return moves
    mnemonic = text.partition(" ")[0]
    family = _family(mnemonic)
    places = _places(operand_texts(text), family.size)
    if not places:
        return _ZERO_ALL if text == "vzeroall" else ()
    if family.order and len(places) >= len(family.order):
        sources = tuple(places[position - len(family.order)] for position in family.order)
    elif family.control is not None and len(places) == 3:
        sources = tuple(place for position, place in enumerate(places)
                        if position != family.control and (position or family.keeps_target))
    else:
        sources = tuple(places if family.keeps_target or not family.writes else places[1:])
    if family.clears and len(sources) == 2 and sources[0] == sources[1]:
        return (Stroke(Derivation.MERGE, places[0]),)
    stroke = _DERIVATIONS.stroke(mnemonic, places[0] if family.writes else None, sources)
    if not _VECTOR.search(text):
        return (stroke._replace(derivation=Derivation.COPY),)
    if "-sae" in text and "{rn" not in text:  # A compiler does not choose another rounding when it fuses.
        stroke = stroke._replace(derivation=Derivation.OTHER)
    if "{%k" in text:
        return stroke._replace(target=_UNMASKED), Stroke(Derivation.COPY, stroke.target, (_UNMASKED, places[0]))
    return (stroke,)


def _of_addresses(text: str) -> tuple[Stroke, ...]:
    """The instructions that move an address by a known distance."""
    if (found := _STEPPING.fullmatch(text)) and (register := REGISTERS.get(found[3])):
        return (Stroke(Derivation.COPY, register.cell, (register.cell,), _STEPS[found[1]] * int(found[2] or 1)),)
    if not text.startswith(("push", "pop", "lea")):
        return ()
    match text.partition(" ")[0].removesuffix("q"), _places(operand_texts(text), 8):
        case "push", [source]:
            return Stroke(Derivation.COPY, "rsp", ("rsp",), -8), Stroke(Derivation.COPY, _TOP, (source,))
        case "pop", [target]:
            return Stroke(Derivation.COPY, target, (_TOP,)), Stroke(Derivation.COPY, "rsp", ("rsp",), 8)
        case "lea" | "leal", [target, MemoryRange(base, offset, _, index)]:
            sources = tuple(filter(None, (base, index)))
            return (Stroke(Derivation.COPY, target, sources, offset if sources == (base,) else 0),)
    return ()


def _places(texts: list[str], size: int) -> list[Storage]:
    """Without a `size`, memory is as wide as the widest register."""
    places: list[Storage] = []
    for text in texts:
        if register := REGISTERS.get(text):
            places.append(register.cell)
        elif text[0] != "$":
            size = size or max((REGISTERS[each].width // 8 for each in texts if each in REGISTERS), default=8)
            places.append(_memory(text, size))
    return places


def _memory(text: str, size: int) -> Storage:
    if text.endswith("(%rip)"):
        return MemoryRange(None, 0, size)
    try:
        memory = operand(text)
    except Unliftable:
        return _UNKNOWN
    assert isinstance(memory, MemoryOperand)
    return MemoryRange(memory.base.cell if memory.base else None, memory.offset, size,
                       memory.index_register.cell if memory.index_register else None, memory.scale)
