"""Runs a function from its entry to its return, under the System V, Windows x64 or 32-bit C convention."""

import re

import fmacontract.machine.x86.arithmetic
import fmacontract.machine.x86.moves
import fmacontract.machine.x86.shuffles  # noqa: F401 (each registers its instructions)
from fmacontract.ir.bits import Bits
from fmacontract.machine.lifting import Lifted, Line, Listing, Shape, Signature, Unliftable, reading
from fmacontract.machine.memory import STACK, known
from fmacontract.machine.x86.machine import Machine, execute
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format
from semantics.terms import Term, apply

_C_CONVENTIONS = ("ccc", "fastcc", "tailcc", "x86_64_sysvcc", "win64cc")
_SYSTEM_V_INTEGERS = ("%rdi", "%rsi", "%rdx", "%rcx", "%r8", "%r9")
_WINDOWS_INTEGERS = ("%rcx", "%rdx", "%r8", "%r9")
_RESULT_REGISTERS = 4
# Library routines whose results IEEE 754 defines: the operation, its operands' formats and its result's.
_ROUTINES: dict[str, tuple[str, tuple[Format, ...], Format]] = {
    "__extendhfsf2": ("fpext", (HALF,), FLOAT), "__truncsfhf2": ("fptrunc", (FLOAT,), HALF),
    "__truncdfhf2": ("fptrunc", (DOUBLE,), HALF), "__truncsfbf2": ("fptrunc", (FLOAT,), BFLOAT),
    "__truncdfbf2": ("fptrunc", (DOUBLE,), BFLOAT),
    **{name + suffix: (op, (fmt,) * arity, fmt) for suffix, fmt in (("f", FLOAT), ("", DOUBLE))
       for name, op, arity in (("fma", "fma", 3), ("floor", "floor", 1), ("ceil", "ceil", 1), ("trunc", "ftrunc", 1),
                               ("fmin", "minnum", 2), ("fmax", "maxnum", 2))},
}


def lift(listing: Listing, signature: Signature) -> Lifted:
    function = _Function(listing, signature)
    function.place_arguments()
    for line in listing.lines:
        mnemonic = line.text.partition(" ")[0]
        with reading(line):
            if mnemonic in ("call", "callq", "jmp"):
                function.call(line)
            elif mnemonic not in ("ret", "retq", "retl") and not mnemonic.endswith(":"):
                execute(function.machine, line)
            if mnemonic in ("ret", "retq", "retl", "jmp"):
                return Lifted(function.result(), caveats=tuple(function.caveats))
    raise Unliftable("the function does not return")


class _Function:
    def __init__(self, listing: Listing, signature: Signature) -> None:
        self.signature = signature
        self.machine = Machine(listing, signature.environment)
        self.caveats: dict[str, None] = {}
        triple, convention = signature.target.triple, signature.convention
        self.is_32_bit = bool(re.match(r"i\d86", triple))
        self.is_windows = convention == "win64cc" or ("windows" in triple and convention != "x86_64_sysvcc")
        if convention not in (("ccc",) if self.is_32_bit else _C_CONVENTIONS):
            raise Unliftable(f"no model for the calling convention {convention}")
        # Which registers carry wide vectors depends on features, and the code shows which ones it was built for.
        self.uses_zmm = any("%zmm" in line.text for line in listing.lines)
        self.uses_avx = any(line.text.startswith("v") for line in listing.lines)

    def place_arguments(self) -> None:
        """The stack pointer starts below the return address, so the first stack argument is at STACK."""
        self.machine.set("%rsp", Bits.number(STACK - (4 if self.is_32_bit else 8), 64))
        if self.is_32_bit or self.is_windows:
            self._place_by_position()
            return
        vectors, integers, stack = [f"%zmm{i}" for i in range(8)], list(_SYSTEM_V_INTEGERS), STACK
        for argument in self.signature.arguments:
            shape, bits = argument.shape, argument.bits()
            free = vectors if _in_vector_register(shape) else integers
            size = self._register_width(shape) if shape.lanes > 1 else 64
            for part in bits.split(size) if bits.width > size else [bits]:
                if free:
                    self.machine.set(free.pop(0), part)
                else:
                    stack += -stack % (size // 8)
                    self.machine.memory.store(stack, part)
                    stack += size // 8

    def _place_by_position(self) -> None:
        stack = STACK
        for position, argument in enumerate(self.signature.arguments):
            shape = argument.shape
            if shape.count or "inreg" in argument.attributes:
                raise Unliftable(f"no model for passing {shape} under this calling convention")
            if self.is_32_bit or position >= len(_WINDOWS_INTEGERS):
                self.machine.memory.store(stack, argument.bits())
            else:
                register = f"%xmm{position}" if _in_vector_register(shape) else _WINDOWS_INTEGERS[position]
                self.machine.set(register, argument.bits())
            stack += 4 if self.is_32_bit and shape.width <= 32 else 8

    def _register_width(self, shape: Shape) -> int:
        whole_registers = shape.width >= 128 and shape.width.bit_count() == 1 and shape.element.width >= 8
        widened = shape.width < 128 and isinstance(shape.element, Format)
        if not (whole_registers or widened) or (shape.width > 256 and self.uses_avx and not self.uses_zmm):
            raise Unliftable(f"no model for passing {shape}")
        return max(128, min(shape.width, 512 if self.uses_zmm else 256 if self.uses_avx else 128))

    def call(self, line: Line) -> None:
        name = line.parts()[1][0].removesuffix("@PLT")
        if name not in _ROUTINES or self.is_32_bit or self.is_windows:
            raise Unliftable("no model for this call or branch")
        op, operands, result = _ROUTINES[name]
        values = [self.machine.get(f"%xmm{index}").read(fmt) for index, fmt in enumerate(operands)]
        preserved = {"rbx", "rbp", "rsp", "r12", "r13", "r14", "r15"}
        self.machine.registers = {name: bits for name, bits in self.machine.registers.items() if name in preserved}
        self.machine.compared = None
        self.machine.set("%xmm0", Bits.of(apply(op, *values, to=result, label=line.text)))
        self.caveats[f"{name} is taken to be correctly rounded"] = None

    def result(self) -> tuple[Term, ...]:
        shape, machine = self.signature.result, self.machine
        if known(machine.get("%rsp")) != STACK - (4 if self.is_32_bit else 8):
            raise Unliftable("the stack pointer is not restored")
        if self.is_32_bit:
            if machine.x87_result is None or shape != Shape(machine.x87_result.type):
                raise Unliftable("no model for this way of returning in 32-bit code")
            return (machine.x87_result,)
        if not _in_vector_register(shape):
            return shape.read(machine.get("%rax"))
        size = self._register_width(shape) if shape.lanes > 1 else 128
        if shape.width > size * _RESULT_REGISTERS:
            raise Unliftable(f"no model for returning {shape} in memory")
        return shape.read(Bits.join(machine.get(f"%zmm{index}", size) for index in range(-(-shape.width // size))))


def _in_vector_register(shape: Shape) -> bool:
    if isinstance(shape.element, Format) or shape.lanes > 1:
        return True
    if shape.width > 64:
        raise Unliftable(f"no model for passing {shape}")
    return False
