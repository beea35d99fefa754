"""What ELF's relocations mean, by their numbers in each processor's ABI."""

from fmacontract.machine.objects.image import Use

_WORD, _POINTER = (Use.ABSOLUTE, 4), (Use.ABSOLUTE, 8)
_RELATIVE = Use.RELATIVE, 4

# The use and the size in bytes. None marks a hint to the linker, which changes no meaning.
USES: dict[str, dict[int, tuple[Use, int] | None]] = {
    "x86": {0: None, **dict.fromkeys((1, 6, 7, 8), _POINTER), 10: _WORD, 11: _WORD, 2: _RELATIVE, 4: _RELATIVE,
            **dict.fromkeys((9, 41, 42), (Use.GOT, 4)), **dict.fromkeys(range(19, 24), (Use.OTHER, 4))},
    "aarch64": {0: None, **dict.fromkeys((257, 1025, 1026, 1027), _POINTER), 258: _WORD,
                **dict.fromkeys((261, 273, 274, 279, 280, 282, 283), _RELATIVE), 275: (Use.HIGH, 4), 276: (Use.HIGH, 4),
                **dict.fromkeys((277, 278, 284, 285, 286, 299), (Use.LOW, 4)),
                311: (Use.GOT_HIGH, 4), 312: (Use.GOT_LOW, 4)},
    "riscv": {0: None, 43: None, 51: None, 1: _WORD, **dict.fromkeys((2, 3, 5), _POINTER),
              **dict.fromkeys((16, 17, 57), _RELATIVE), 18: (Use.RELATIVE, 8), 19: (Use.RELATIVE, 8),
              44: (Use.RELATIVE, 2), 45: (Use.RELATIVE, 2), 20: (Use.GOT_HIGH, 4), 23: (Use.RELATIVE_HIGH, 4),
              24: (Use.RELATIVE_LOW, 4), 25: (Use.RELATIVE_LOW, 4), 26: (Use.HIGH, 4), 27: (Use.LOW, 4),
              28: (Use.LOW, 4), 35: (Use.OTHER, 4), 39: (Use.OTHER, 4)},
    "amdgcn": {0: None, 3: _POINTER, 13: _POINTER, 6: _WORD, 10: (Use.RELATIVE_LOW, 4), 11: (Use.RELATIVE_HIGH, 4)},
}
# The loader copies a library's variable over the zeros that the program has in its place.
COPY = {"x86": 5, "aarch64": 1024, "riscv": 4}

_VARIABLE_LENGTH = 0
# In debug information: the bits of the field, and the factors of what it held and of the symbol's address. RISC-V's
# linker shortens code, so its assembler leaves even the difference of two labels to a pair of relocations.
_FIELDS: dict[str, dict[int, tuple[int, int, int]]] = {
    "x86": {1: (64, 0, 1), 10: (32, 0, 1), 11: (32, 0, 1)},
    "aarch64": {257: (64, 0, 1), 258: (32, 0, 1)},
    "amdgcn": {3: (64, 0, 1), 6: (32, 0, 1)},
    "cuda": {1: (32, 0, 1), 2: (64, 0, 1)},
    "riscv": {1: (32, 0, 1), 2: (64, 0, 1), 33: (8, 1, 1), 34: (16, 1, 1), 35: (32, 1, 1), 36: (64, 1, 1),
              37: (8, 1, -1), 38: (16, 1, -1), 39: (32, 1, -1), 40: (64, 1, -1), 54: (8, 0, 1), 55: (16, 0, 1),
              56: (32, 0, 1), 60: (_VARIABLE_LENGTH, 0, 1), 61: (_VARIABLE_LENGTH, 1, -1)},
}


def apply(arch: str, kind: int, contents: bytearray, offset: int, value: int) -> None:
    """Relocates debug information. Other kinds belong to variables' locations, which we do not read."""
    if kind not in _FIELDS[arch] or offset >= len(contents):
        return
    bits, kept, sign = _FIELDS[arch][kind]
    if bits != _VARIABLE_LENGTH:
        field = slice(offset, offset + bits // 8)
        result = kept * int.from_bytes(contents[field], "little") + sign * value
        contents[field] = (result % (1 << bits)).to_bytes(bits // 8, "little")
        return
    last = offset  # A ULEB128 number, which keeps its length.
    while contents[last] & 0x80 and last + 1 < len(contents):
        last += 1
    old = sum((byte & 0x7F) << 7 * index for index, byte in enumerate(contents[offset:last + 1]))
    result = kept * old + sign * value
    for index, at in enumerate(range(offset, last + 1)):
        contents[at] = contents[at] & 0x80 | result >> 7 * index & 0x7F
