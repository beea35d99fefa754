"""Stubs for AArch64's fused instructions: scalar, Advanced SIMD and SVE. Each borrows a register and gives it back."""

import struct
from collections.abc import Callable
from functools import lru_cache

from fmacontract.machine.objects.fused import FusedInstruction
from fmacontract.machine.objects.image import Routine
from fmacontract.machine.splitting.detour import Detour

_BRANCH = 0x14000000
_PUSH_Q, _POP_Q = 0x3C9F0FE0, 0x3CC107E0  # str q0, [sp, #-16]!; ldr q0, [sp], #16
_GROW_STACK, _SHRINK_STACK = 0x043F57FF, 0x043F503F  # addvl sp, sp, #-1; addvl sp, sp, #1
_STORE_Z, _LOAD_Z = 0xE58043E0, 0x858043E0  # str z0, [sp]; ldr z0, [sp]
_COPY_Z = 0x04603000  # orr z0.d, z0.d, z0.d
_SCALAR_MUL, _SCALAR_NMUL, _SCALAR_ADD, _SCALAR_SUB = 0x1E200800, 0x1E208800, 0x1E202800, 0x1E203800
_SVE_ADD, _SVE_SUB, _SVE_MUL, _SVE_SUBR, _SVE_NEG = 0x65008000, 0x65018000, 0x65028000, 0x65038000, 0x041DA000
_Q, _SZ, _SIZE, _PREDICATE = 1 << 30, 1 << 22, 3 << 22, 7 << 10
_REGISTERS = 0x1F03FF

# The multiply and the add for one instruction, given a register to hold the product.
_Steps = Callable[[int, int], list[int]]


def detour_of(fused: FusedInstruction) -> Detour | None:
    word = int.from_bytes(fused.code, "little")
    steps = next((steps for mask, pattern, steps in _ENCODINGS if word & mask == pattern), None)
    if steps is None:
        return None
    # A movprfx may be followed only by the instruction that it prefixes, so it moves into the stub too.
    before = int.from_bytes(fused.routine.section.read(fused.address - 4, 4), "little")
    prefix = [before] if _is_movprfx(before) else []
    return _AArch64Detour(fused.address, word, prefix, steps, _uses_sve(fused.routine))


@lru_cache(maxsize=1)
def _uses_sve(routine: Routine) -> bool:
    """Then all of a borrowed register must be saved, not only its low 128 bits."""
    return any(top_byte & 0x1E == 0x04 for top_byte in routine.code[3::4])


def _is_movprfx(word: int) -> bool:
    return word & 0xFFFFFC00 == 0x0420BC00 or word & 0xFF3EE000 == 0x04102000


class _AArch64Detour(Detour):
    reach = 1 << 27

    def __init__(self, address: int, word: int, prefix: list[int], steps: _Steps, uses_sve: bool) -> None:
        self.start, self._end = address - 4 * len(prefix), address + 4
        self._word, self._prefix, self._steps, self._uses_sve = word, prefix, steps, uses_sve

    def jump(self, to: int) -> bytes:
        return _packed([_branch(self.start, to)])

    def jump_back(self, at: int) -> bytes:
        return _packed([_branch(at, self.start)])

    def stub(self, at: int, constants_at: int, following: int | None) -> bytes:
        spare = self._spare_register()
        *first, last = self._steps(self._word, spare)
        if self._prefix and self._word >> 15 & 1:  # The destination is a factor, so the multiply is the one prefixed.
            body = [first[0], *self._prefix, *first[1:], last]
        else:
            body = [*first, *self._prefix, last]
        if self._uses_sve:
            words = [_GROW_STACK, _STORE_Z | spare, *body, _LOAD_Z | spare, _SHRINK_STACK]
        else:
            words = [_PUSH_Q | spare, *body, _POP_Q | spare]
        return _packed([*words, _branch(at + 4 * len(words), self._end)])

    def _spare_register(self) -> int:
        fields = {word >> shift & 31 for word in (self._word, *self._prefix) for shift in (0, 5, 10, 16)}
        fields.add(self._word >> 16 & 15)  # An indexed half has a four-bit register number.
        return min(set(range(32)) - fields)


def _branch(source: int, target: int) -> int:
    return _BRANCH | (target - source) // 4 % (1 << 26)


def _packed(words: list[int]) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)


def _three(opcode: int, result: int, left: int, right: int) -> int:
    return opcode | right << 16 | left << 5 | result


def _scalar(word: int, spare: int) -> list[int]:
    """fmadd, fmsub, fnmadd and fnmsub."""
    size, result, addend = word & _SIZE, word & 31, word >> 10 & 31
    negates_addend, differs = word >> 21 & 1, word >> 15 & 1
    multiply = _SCALAR_NMUL if negates_addend and not differs else _SCALAR_MUL
    product = _three(multiply | size, spare, word >> 5 & 31, word >> 16 & 31)
    if negates_addend:
        return [product, _three(_SCALAR_SUB | size, result, spare, addend)]
    return [product, _three((_SCALAR_SUB if differs else _SCALAR_ADD) | size, result, addend, spare)]


def _vector_sum(word: int, spare: int, is_half: bool, subtracts: int) -> int:
    opcode = 0x0E401400 if is_half else 0x0E20D400 | word & _SZ
    return _three(opcode | word & _Q | subtracts << 23, word & 31, word & 31, spare)


def _vector(word: int, spare: int) -> list[int]:
    """fmla and fmls of two vectors."""
    is_half = not word >> 21 & 1
    multiply = 0x2E401C00 if is_half else 0x2E20DC00 | word & _SZ
    product = multiply | word & (_Q | _REGISTERS) & ~31 | spare
    return [product, _vector_sum(word, spare, is_half, word >> 23 & 1)]


def _by_element(word: int, spare: int) -> list[int]:
    """fmla and fmls of a vector or a scalar and one lane."""
    is_half, subtracts = not word >> 23 & 1, word >> 14 & 1
    product = word & ~0xF01F | 0x9000 | spare
    if not word >> 28 & 1:
        return [product, _vector_sum(word, spare, is_half, subtracts)]
    opcode = (_SCALAR_SUB if subtracts else _SCALAR_ADD) | (_SIZE if is_half else word & _SZ)
    return [product, _three(opcode, word & 31, word & 31, spare)]


def _predicated(word: int, spare: int) -> list[int]:
    """SVE's fmla, fmls, fnmla and fnmls, which overwrite the addend, and fmad to fnmsb, which overwrite a factor."""
    def step(opcode: int, result: int, source: int) -> int:
        return opcode | word & (_SIZE | _PREDICATE) | source << 5 | result

    result, middle, last, kind = word & 31, word >> 5 & 31, word >> 16 & 31, word >> 13 & 3
    if word >> 15 & 1:
        steps = [_three(_COPY_Z, spare, last, last), step(_SVE_MUL, result, middle)]
        total = (_SVE_ADD, _SVE_SUBR, _SVE_SUBR, _SVE_SUB)[kind]
    else:
        steps = [_three(_COPY_Z, spare, middle, middle), step(_SVE_MUL, spare, last)]
        total = (_SVE_ADD, _SVE_SUB, _SVE_SUBR, _SVE_SUBR)[kind]
    if kind == 2:  # Both terms are negated.
        steps.append(step(_SVE_NEG, spare, spare))
    return [*steps, step(total, result, spare)]


# A mask, what the masked word is, and the stub. SVE's indexed forms come only from intrinsics, and have none.
_ENCODINGS: tuple[tuple[int, int, _Steps], ...] = (
    (0xFF000000, 0x1F000000, _scalar),
    (0xBF20FC00, 0x0E20CC00, _vector),
    (0xBF60FC00, 0x0E400C00, _vector),
    (0xBF80B400, 0x0F801000, _by_element),
    (0xBFC0B400, 0x0F001000, _by_element),
    (0xFF80B400, 0x5F801000, _by_element),
    (0xFFC0B400, 0x5F001000, _by_element),
    (0xFFA00000, 0x65A00000, _predicated),
    (0xFFE00000, 0x65600000, _predicated),
)
