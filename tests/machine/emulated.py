"""Runs snippets of AArch64 and RISC-V code under qemu-user, many in one process, and the same snippets lifted."""

import re
import struct
import subprocess
from dataclasses import dataclass

from fmacontract.ir.execution.concrete import Run
from fmacontract.ir.types import POINTER
from fmacontract.machine.frame.conventions import Passed, Prototype
from fmacontract.machine.frame.functions import lift
from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.support import files
from semantics.environment import Environment
from semantics.formats import DOUBLE, FLOAT, HALF
from semantics.literals import parse_number
from tests.harness import needs, run

STATE = 256  # Bytes: eight for each of four integer registers, 16 for each of four others, then memory.
FLOATS_AT, MEMORY_AT = 32, 160
_ADDRESS = 0x10000
_FORMATS = {16: HALF, 32: FLOAT, 64: DOUBLE}
_NUMBERS = ("0", "-0", "inf", "-inf", "nan", "1", "-1", "2.5", "-3.5", "0.5", "-0.3", "0.1", "7.3", "1e-7", "-1e-40",
            "3e-310", "3e9", "-3e9", "1e19", "70000")
_INTEGERS = (0, 1, -1, 2, 5, 31, 32, 64, 1 << 31, (1 << 31) - 1, 1 << 63, (1 << 63) - 1, (1 << 53) + 1)

# Each reads records of a function's index and a state, calls that function on the state, and writes the record back.
_ARM_DRIVER = """.globl _start
_start: sub sp, sp, #{record}
1: mov x0, #0; mov x1, sp; mov x2, #{record}; mov x8, #63; svc #0
   cbz x0, 2f
   adrp x1, table; add x1, x1, :lo12:table; ldr x2, [sp]; ldr x1, [x1, x2, lsl #3]; add x0, sp, #16; blr x1
   mov x0, #1; mov x1, sp; mov x2, #{record}; mov x8, #64; svc #0
   b 1b
2: mov x8, #93; svc #0
"""
_RISCV_DRIVER = """.globl _start
_start: addi sp, sp, -{record}
1: li a0, 0; mv a1, sp; li a2, {record}; li a7, 63; ecall
   beqz a0, 2f
   lla a1, table; ld a2, 0(sp); slli a2, a2, 3; add a1, a1, a2; ld a1, 0(a1); addi a0, sp, 16; jalr a1
   li a0, 1; mv a1, sp; li a2, {record}; li a7, 64; ecall
   j 1b
2: li a7, 93; ecall
"""


@dataclass(frozen=True)
class Emulated:
    """A snippet uses integer and floating-point registers 1 to 4, and `pointer`, which points into memory."""

    arch: str
    triple: str
    march: str
    qemu: tuple[str, ...]
    driver: str
    integer: tuple[str, str, str]  # The pattern of a register's spellings, and how it is loaded and stored.
    floating: tuple[str, str, str]
    pointer: tuple[str, str, str]

    @property
    def tools(self):
        return needs("clang-22", "ld.lld-22", self.qemu[0])

    def function(self, name, snippet):
        """Moves only the registers that the snippet names."""
        loads, stores = [], []
        for (pattern, load, store), start, size in ((self.integer, 0, 8), (self.floating, FLOATS_AT, 16)):
            for number in sorted({int(found) for found in re.findall(pattern, snippet)}):
                loads.append(load.format(n=number, at=start + size * (number - 1)))
                stores.append(store.format(n=number, at=start + size * (number - 1)))
        if re.search(self.pointer[0], snippet):
            loads.append(self.pointer[1])
            stores.append(self.pointer[2])
        return "\n".join([f".globl {name}", f"{name}:", *loads, snippet, *stores, "ret\n"])

    def link(self, folder, functions, names):
        """The object of the functions, and a program that runs them."""
        table = "".join(f".quad {name}\n" for name in names)
        driver = self.driver.format(record=STATE + 16) + f".data\n.p2align 3\ntable:\n{table}"
        for stem, text in (("code", functions), ("driver", driver)):
            run("clang-22", f"--target={self.triple}", f"-march={self.march}", "-mno-relax", "-w", "-c", "-x",
                "assembler", "-", "-o", folder / f"{stem}.o", stdin=text)
        run("ld.lld-22", folder / "code.o", folder / "driver.o", "-o", folder / "program")
        return folder / "code.o", folder / "program"

    def run(self, program, cases):
        """The state after each pair of a function's index and a state."""
        records = program.with_suffix(".records")  # A file, since a read from a pipe may come short.
        records.write_bytes(b"".join(index.to_bytes(16, "little") + state for index, state in cases))
        with records.open("rb") as stdin:
            output = subprocess.run([*self.qemu, program], stdin=stdin, capture_output=True, check=True).stdout
        return [output[at + 16:at + 16 + STATE] for at in range(0, len(output), STATE + 16)]


AARCH64 = Emulated("aarch64", "aarch64-linux-gnu", "armv8.6-a+fp16+bf16", ("qemu-aarch64", "-cpu", "max"), _ARM_DRIVER,
                   (r"\b[xw]([1-4])\b", "ldr x{n}, [x0, #{at}]", "str x{n}, [x0, #{at}]"),
                   (r"\b[vqdshb]([1-4])\b", "ldr q{n}, [x0, #{at}]", "str q{n}, [x0, #{at}]"),
                   (r"\bx9\b", f"add x9, x0, #{MEMORY_AT}", "sub x9, x9, x0\nstr x9, [x0, #96]"))
RISCV = Emulated("riscv", "riscv64-linux-gnu", "rv64gc_zba_zbb_zfh",
                 ("qemu-riscv64", "-cpu", "rv64,zba=true,zbb=true,Zfh=true"), _RISCV_DRIVER,
                 (r"\ba([1-4])\b", "ld a{n}, {at}(a0)", "sd a{n}, {at}(a0)"),
                 (r"\bfa([1-4])\b", "fld fa{n}, {at}(a0)", "fsd fa{n}, {at}(a0)"),
                 (r"\ba5\b", f"addi a5, a0, {MEMORY_AT}", ""))


def random_state(generator, width, is_boxed):
    """With floats of this width, often at the edges, and often equal."""
    fmt = _FORMATS[width]

    def number():
        kind = generator.random()
        if kind < 0.1:
            return fmt.infinity_bits | 1  # A signalling NaN.
        if kind < 0.35:
            return fmt.one_bits ^ generator.getrandbits(fmt.precision + 1) ^ generator.choice((0, fmt.sign_bit))
        return parse_number(fmt, generator.choice(_NUMBERS))

    words = [generator.choice((generator.choice(_INTEGERS), generator.getrandbits(64))) % 2**64 for _ in range(4)]
    registers = [b"".join(number().to_bytes(width // 8, "little") for _ in range(128 // width)) for _ in range(4)]
    if is_boxed:
        registers = [each[:width // 8].ljust(16, b"\xff") if generator.random() < 0.9 else each for each in registers]
    if generator.random() < 0.2:
        words[2], registers[2] = words[1], registers[1]
    return (struct.pack("<4Q", *words) + b"".join(registers)).ljust(MEMORY_AT - 32, b"\0") + generator.randbytes(128)


def listings_of(path, arch):
    (code,) = read_machine_code(files.read(path), arch)
    return code


def lifted(listing, architecture):
    return lift(listing, architecture, Prototype((Passed(POINTER, 64),)), strict=True)


def state_after(function, state):
    running = Run(function, Environment(optional_flush=False, is_machine=True))
    running.bytes.update(enumerate(state, _ADDRESS))
    running.call({function.parameters[0]: (_ADDRESS,)})
    return bytes(running.bytes[_ADDRESS + offset] for offset in range(STATE))


def without_payloads(state, width):
    """A computed NaN stands for any. Results are in the first floating-point register."""
    fmt, size = _FORMATS[width], width // 8
    lanes = [int.from_bytes(state[at:at + size], "little") for at in range(FLOATS_AT, FLOATS_AT + 16, size)]
    return state[:FLOATS_AT], ["nan" if fmt.is_nan(lane) else hex(lane) for lane in lanes], state[FLOATS_AT + 16:]
