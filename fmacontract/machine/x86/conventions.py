"""The System V, Windows x64 and 32-bit C calling conventions."""

import re
from collections.abc import Sequence
from functools import cache

from fmacontract.ir.bits import Bits
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.conventions import Carrier, Convention, Passed, Placement, Prototype
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.x86.arithmetic import X87_RESULTS
from semantics.formats import Format

_NATIVE = ("ccc", "fastcc")  # Each means the convention of the operating system.
_C_CONVENTIONS = (*_NATIVE, "x86_64_sysvcc", "win64cc")
_VECTORS = tuple(f"xmm{index}" for index in range(16))


@cache
def is_32_bit(triple: str) -> bool:
    return re.match(r"i\d86", triple) is not None


def convention_of(triple: str, name: str, vector_width: int | None) -> Convention:
    """`vector_width` is that of the CPU's widest registers, where it is known."""
    if triple.endswith("x32") or name not in (("ccc",) if is_32_bit(triple) else _C_CONVENTIONS):
        raise Unliftable(f"no model for the calling convention {name} on {triple}")
    if is_32_bit(triple):
        return _ThirtyTwoBit(triple)
    native = "win64cc" if re.search("windows|mingw|cygwin|win32|uefi", triple) else "x86_64_sysvcc"
    name = native if name in _NATIVE else name
    is_apple = re.search("apple|darwin|macos", triple) is not None
    convention = _Windows() if name == "win64cc" else _SystemV(vector_width, is_apple)
    convention.names = (name, *_NATIVE) if name == native else (name,)
    return convention


def _in_vector_register(passed: Passed) -> bool:
    if passed.type.is_float and passed.width % 16:
        raise Unliftable(f"no model for passing {passed.type}")
    if passed.type.is_float or passed.type.lanes > 1:
        return True
    if passed.width > 64:
        raise Unliftable(f"no model for passing {passed.type}")
    return False


def _scalar_slot(passed: Passed, register: str | None, offset: int = 0, extended_width: int = 32) -> Carrier:
    if passed.type.is_vector or "inreg" in passed.attributes:
        raise Unliftable(f"no model for passing {passed.type} under this calling convention")
    return Carrier(passed.width, register, offset, passed.extension, extended_width)


class _X86Convention(Convention):
    names: Sequence[str] = ()  # Those that a call may give.
    _structure: Bits | None = None  # The address at which a result is to be stored.

    def check(self, prototype: Prototype) -> None:
        if prototype.convention not in self.names:
            raise Unliftable(f"no model for a call under the convention {prototype.convention}")

    def enter(self, machine: Machine, prototype: Prototype, arguments: Sequence[Bits]) -> None:
        super().enter(machine, prototype, arguments)
        pairs = zip(arguments, prototype.parameters, strict=True)
        self._structure = next((bits for bits, passed in pairs if "sret" in passed.attributes), None)

    def leave(self, machine: Machine, prototype: Prototype) -> list[Bits]:
        if self._structure is not None:
            returned = machine.get("rax").cut(0, self._structure.width)
            machine.require(integers.compare("eq", returned, self._structure))
        return super().leave(machine, prototype)


class _SystemV(_X86Convention):
    saved = dict.fromkeys(("rbx", "rbp", "r12", "r13", "r14", "r15"), 64)
    pushed, red_zone = 8, 128
    float_arguments, float_results = _VECTORS[:8], _VECTORS[:2]
    integer_result = "rax"
    integer_arguments = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")

    def __init__(self, vector_width: int | None, is_apple: bool = False) -> None:
        self._vector_width, self._is_apple = vector_width, is_apple

    def argument_slots(self, prototype: Prototype) -> Placement:
        self.check(prototype)
        vectors, words, used = list(self.float_arguments), list(self.integer_arguments), 0
        placement: Placement = []
        for passed in prototype.parameters:
            free, size = vectors if _in_vector_register(passed) else words, self._register_width(passed)
            placement.append([])
            for _ in range(0, passed.width, size):
                register = free.pop(0) if free else None
                offset = used + -used % (size // 8)
                used = used if register else offset + size // 8
                width = min(size, passed.width)
                placement[-1].append(Carrier(width, register, self.pushed + offset, passed.extension, 32))
        return placement

    def result_slots(self, prototype: Prototype) -> Placement:
        is_one_vector = len(prototype.results) == 1
        vectors, words = list(_VECTORS[:4 if is_one_vector else 2]), ["rax", "rdx"]
        placement: Placement = []
        for passed in prototype.results:
            free, size = vectors if _in_vector_register(passed) else words, self._register_width(passed)
            if passed.width > size * len(free):
                raise Unliftable(f"no model for returning {passed.type} in memory")
            extended = 32 if self._is_apple and passed.width > 1 else 8
            placement.append([Carrier(min(size, passed.width), free.pop(0), 0, passed.extension, extended)
                              for _ in range(0, passed.width, size)])
        return placement

    def _register_width(self, passed: Passed) -> int:
        if passed.type.lanes == 1:
            return max(passed.width, 64)
        element = passed.type.element
        is_whole = passed.width >= 128 and passed.width.bit_count() == 1 and element.width >= 8
        if not is_whole and not (passed.width < 128 and isinstance(element, Format)):
            raise Unliftable(f"no model for passing {passed.type}")
        if passed.width > 128 and self._vector_width is None:
            raise Unliftable(f"which registers carry {passed.type} depends on the CPU: name it with --mcpu")
        return max(128, min(passed.width, self._vector_width or 128))


class _Windows(_X86Convention):
    saved = dict.fromkeys((*_SystemV.saved, "rsi", "rdi"), 64) | dict.fromkeys(_VECTORS[6:], 128)
    pushed, home_space = 8, 32
    float_arguments, float_results = _VECTORS[:4], _VECTORS[:1]
    integer_result = "rax"
    integer_arguments = ("rcx", "rdx", "r8", "r9")

    def argument_slots(self, prototype: Prototype) -> Placement:
        self.check(prototype)
        placement = []
        for position, passed in enumerate(prototype.parameters):
            registers = self.float_arguments if _in_vector_register(passed) else self.integer_arguments
            if passed.width > 64:
                raise Unliftable(f"no model for passing {passed.type} under this calling convention")
            register = registers[position] if position < len(registers) else None
            placement.append([_scalar_slot(passed, register, self.pushed + 8 * position, extended_width=8)])
        return placement

    def result_slots(self, prototype: Prototype) -> Placement:
        return _SystemV(128).result_slots(prototype)


class _ThirtyTwoBit(_X86Convention):
    names = ("ccc",)
    saved = dict.fromkeys(("rbx", "rbp", "rsi", "rdi"), 32)
    pushed = 4

    def __init__(self, triple: str) -> None:
        self.stack_alignment = 16 if re.search("linux|darwin|apple", triple) else 4

    def check_call(self, machine: Machine) -> None:
        if any(cell in machine.contents for cell in X87_RESULTS.values()):
            raise Unliftable("this leaves a value on the x87 stack")

    def leave(self, machine: Machine, prototype: Prototype) -> list[Bits]:
        if not any(passed.type.is_float for passed in prototype.results):
            self.check_call(machine)
        return super().leave(machine, prototype)

    def argument_slots(self, prototype: Prototype) -> Placement:
        self.check(prototype)
        placement, offset = [], self.pushed
        for passed in prototype.parameters:
            if passed.width > 64 or "sret" in passed.attributes:
                raise Unliftable(f"no model for passing {passed.type} in 32-bit code")
            placement.append([_scalar_slot(passed, None, offset)])
            offset += 4 if passed.width <= 32 else 8
        return placement

    def result_slots(self, prototype: Prototype) -> Placement:
        if not prototype.results:
            return []
        passed, *others = prototype.results
        register = X87_RESULTS.get(passed.type.element) if passed.type.is_float else "rax"
        if others or register is None or (register == "rax" and passed.width > 32):
            raise Unliftable("no model for this way of returning in 32-bit code")
        return [[_scalar_slot(passed, register, extended_width=8)]]
