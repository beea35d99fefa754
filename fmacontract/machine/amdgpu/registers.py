"""Registers: their names and their operand codes on each generation."""

import re
from functools import cache
from typing import NamedTuple

from fmacontract.machine.amdgpu.cpus import Cpu

VGPR_COUNT = 256
FIRST_VGPR_CODE = 256
_NUMBERED = re.compile(r"(v|s|a|ttmp)(?:(\d{1,4})(?:\.([lh]))?|\[ *(\d{1,4}) *(?:: *(\d{1,4}) *)?\])", re.ASCII)
_PAIRS = ("vcc", "exec", "flat_scratch", "xnack_mask", "tba", "tma")
_SINGLES = {"m0": "m0", "null": "null", "scc": "src_scc", "vccz": "src_vccz", "execz": "src_execz"}
_SINGLES |= {name: name for name in _SINGLES.values()}


class GcnRegister(NamedTuple):
    """`count` consecutive words of a file. `vcc_hi` is word 1 of the file `vcc`. `half` is `l`, `h` or empty."""

    file: str
    first: int = 0
    words: int = 1
    half: str = ""

    @property
    def is_vector(self) -> bool:
        return self.file in ("v", "a")

    @property
    def lowest_bit(self) -> int:
        return 16 if self.half == "h" else 0

    def word(self, offset: int) -> "GcnRegister":
        return GcnRegister(self.file, self.first + offset)

    def __str__(self) -> str:
        if self.file in _SINGLES:
            return self.file
        if self.file in _PAIRS:
            return self.file if self.words == 2 else self.file + ("_lo", "_hi")[self.first]
        if self.words > 1:
            return f"{self.file}[{self.first}:{self.first + self.words - 1}]"
        return f"{self.file}{self.first}.{self.half}" if self.half else f"{self.file}{self.first}"


CONDITION_CODE = GcnRegister("src_scc")


def lane_mask(file: str, cpu: Cpu) -> GcnRegister:
    return GcnRegister(file, 0, cpu.mask_words)


def parse_register(text: str) -> GcnRegister | None:
    if match := _NUMBERED.fullmatch(text):
        file, single, half, first, last = match.groups()
        if single is not None:
            return GcnRegister(file, int(single), 1, half or "") if file == "v" or not half else None
        words = int(last or first) - int(first) + 1
        return GcnRegister(file, int(first), words) if words > 0 else None
    if text in _PAIRS:
        return GcnRegister(text, 0, 2)
    if text[:-3] in _PAIRS and text[-3:] in ("_lo", "_hi"):
        return GcnRegister(text[:-3], int(text.endswith("_hi")))
    return GcnRegister(_SINGLES[text]) if text in _SINGLES else None


@cache
def _files(cpu: Cpu) -> dict[str, tuple[int, int]]:
    """The first code and the size of each register file."""
    generation = cpu.generation
    files = {"v": (FIRST_VGPR_CODE, VGPR_COUNT), "s": (0, 104 if generation < 8 else 102 if generation < 10 else 106),
             "vcc": (106, 2), "ttmp": (112, 12) if generation < 9 else (108, 16), "exec": (126, 2),
             "m0": (124 if generation < 11 else 125, 1), "src_scc": (253, 1)}
    if generation < 9:
        files |= {"tba": (108, 2), "tma": (110, 2)}
    if 7 <= generation <= 9:
        files["flat_scratch"] = (104 if generation == 7 else 102, 2)
    if "xnack" in cpu.features:
        files["xnack_mask"] = (104, 2)
    if generation >= 10:
        files["null"] = (125 if generation == 10 else 124, 1)
    if generation < 11:
        files |= {"src_vccz": (251, 1), "src_execz": (252, 1)}
    return files


def register_code(register: GcnRegister, cpu: Cpu) -> int:
    """Raises ValueError for a register that the CPU lacks."""
    base, size = _files(cpu).get(register.file, (0, 0))
    if register.first + register.words > size:
        raise ValueError(f"{cpu.name} has no register {register}" if register.file != "a" else
                         "accumulation registers are not supported as operands")
    if register.words > 1 and register.first % 2 and (not register.is_vector or "packed-f32" in cpu.features):
        raise ValueError(f"{register} must start at an even register on {cpu.name}")
    return base + register.first


def register_with_code(code: int, words: int, cpu: Cpu) -> GcnRegister | None:
    for file, (base, size) in _files(cpu).items():
        if base <= code < base + size:
            return GcnRegister(file, code - base, min(words, size))
    return None
