"""Runs each form of fused instruction, whole and split. Only the computed lanes may differ, and NumPy says how."""

import subprocess
from itertools import product
from typing import NamedTuple

import numpy as np

from fmacontract.machine.objects.containers import read_binaries
from fmacontract.machine.objects.fused import fused_instructions
from fmacontract.machine.splitting.copies import SplitCopy, detour_of
from fmacontract.support import files
from tests.fusing import CPU_FLAGS, FUSING, needs_fma
from tests.harness import needs, run

TYPES = {2: np.float16, 4: np.float32, 8: np.float64}
MEMORY, ROWS = 32, 36  # Rows of 64 bytes: the registers, a memory operand, then flags and the red zone.
MASK = 0b1011_0110_1101_0110_1011_0110_1101_0101
MAIN = f"""
#include <unistd.h>
char state[{ROWS}][64];
extern void (*cases[])(void);
void enter(void (*)(void));
int main(void) {{
  for (int i = 0; cases[i]; i++) {{
    read(0, state, sizeof state);
    enter(cases[i]);
    write(1, state, sizeof state);
  }}
}}
"""


class Form(NamedTuple):
    text: str
    size: int
    lanes: list[int]
    result: int
    operands: tuple  # The factors and the addend: each a row, or a row and the one lane that is read.
    negates_product: bool
    addend_signs: tuple[int, int]  # In even and odd lanes.
    kept_bytes: int = 64


def x86_forms(flags):
    kinds = {"madd": (1, 1), "msub": (-1, -1), "nmadd": (1, 1), "nmsub": (-1, -1), "maddsub": (-1, 1),
             "msubadd": (1, -1)}
    sizes = {"s": 4, "d": 8} | ({"h": 2} if "avx512_fp16" in flags else {})
    operands = [(1, 2, 3, ""), (1, 1, 3, ""), (1, 2, 1, ""), (1, 1, 1, ""), (1, 2, "state+2048(%rip)", ""),
                (1, 2, "-64(%rsp)", "")]
    widths = [("s", "x", 0), ("p", "x", 16), ("p", "y", 32)]
    if "avx512vl" in flags:
        operands += [(17, 30, 3, "{%k1}"), (1, 2, "-64(%rsp)", "{%k1}{z}"), (20, 2, "(%rdi)", "{%k1}")]
        widths.append(("p", "z", 64))
    for kind, order, (shape, register, width), element, (result, second, last, mask) in product(
            kinds, ("132", "213", "231"), widths, sizes, operands):
        if shape == "s" and len(kind) > 5:
            continue
        count = width // sizes[element] or 1
        rows = [result, second, last if isinstance(last, int) else MEMORY]
        if last == "(%rdi)" and width:
            last, rows[2] = f"(%rdi){{1to{count}}}", (MEMORY, 0)
        names = [f"%{register}mm{each}" if isinstance(each, int) else each for each in (last, second, result)]
        yield Form(f"vf{kind}{order}{shape}{element} {', '.join(names)}{mask}", sizes[element],
                   [lane for lane in range(count) if not mask or MASK >> lane & 1], result,
                   tuple(rows[int(digit) - 1] for digit in order), kind[0] == "n", kinds[kind])


def x86_entry(flags):
    register, count = ("zmm", 32) if "avx512vl" in flags else ("ymm", 16)
    lines = ["lea state+2048(%rip), %rax", "xchg %rax, %rdi"]
    if register == "zmm":
        lines += [f"mov ${MASK}, %ecx", "kmovd %ecx, %k1"]
    # The callee's red zone gets the memory operand and a marker, and is read back afterwards.
    for offset in range(0, 128, 8):
        lines += [f"mov {offset - 64}(%rdi), %rcx", f"mov %rcx, {offset - 136}(%rsp)"]
    lines += [f"vmovups state+{64 * n}(%rip), %{register}{n}" for n in range(count)]
    lines += ["mov $0x7fffffff, %ecx", "add $1, %ecx", "stc", "call *%rax"]
    for offset in range(0, 128, 8):
        lines += [f"mov {offset - 136}(%rsp), %rcx", f"mov %rcx, {offset + 128}(%rdi)"]
    lines += ["pushf", "pop 64(%rdi)"]
    return [*lines, *(f"vmovups %{register}{n}, state+{64 * n}(%rip)" for n in range(count)), "vzeroupper"]


def aarch64_forms():
    for (letter, size), (d, n, m, a) in product({"h": 2, "s": 4, "d": 8}.items(),
                                                [(1, 2, 3, 4), (0, 1, 2, 0), (0, 0, 0, 0), (5, 5, 15, 0)]):
        for name, negates, sign in (("fmadd", False, 1), ("fmsub", True, 1), ("fnmadd", True, -1),
                                    ("fnmsub", False, -1)):
            yield Form(f"{name} {letter}{d}, {letter}{n}, {letter}{m}, {letter}{a}", size, [0], d, (n, m, a), negates,
                       (sign, sign), 16)
        for name, count in product(("fmla", "fmls"), {1, 8 // size, 16 // size}):
            first = f"v{d}.{count}{letter}, v{n}.{count}{letter}" if count > 1 else f"{letter}{d}, {letter}{n}"
            lasts = {f"v{m}.{letter}[{16 // size - 1}]": (m, 16 // size - 1)}
            if count > 1:
                lasts[f"v{m}.{count}{letter}"] = m
            for text, row in lasts.items():
                yield Form(f"{name} {first}, {text}", size, list(range(count)), d, (n, row, d), name == "fmls", (1, 1),
                           16)
        yield from sve_forms(letter, size, d, n, m)


def sve_forms(letter, size, d, n, m):
    signs = [(False, 1), (True, 1), (True, -1), (False, -1)] * 2
    for name, (negates, sign) in zip(("fmla", "fmls", "fnmla", "fnmls", "fmad", "fmsb", "fnmad", "fnmsb"), signs,
                                     strict=True):
        prefixes = {"ptrue p2.b; ": d}
        if d not in (n, m):
            prefixes |= {f"movprfx z{d}, z7; ": 7, f"movprfx z{d}.{letter}, p1/z, z7.{letter}; ": 7}
        for prefix, old in prefixes.items():
            yield Form(f"ptrue p1.{letter}, vl5; {prefix}{name} z{d}.{letter}, p1/m, z{n}.{letter}, z{m}.{letter}",
                       size, list(range(5)), d, (n, m, old) if "l" in name else (old, n, m), negates, (sign, sign))


def aarch64_entry():
    kept = [f"d{n}, d{n + 1}, [sp, {8 * n - 48}]" for n in range(8, 16, 2)]
    return ["stp x29, x30, [sp, -80]!", *(f"stp {pair}" for pair in kept), "adrp x1, state", "add x1, x1, :lo12:state",
            *(f"ldr z{n}, [x1, {n}, mul vl]" for n in range(32)), "cmp x1, x1", "blr x0", "mrs x2, nzcv",
            "str x2, [x1, 2112]", *(f"str z{n}, [x1, {n}, mul vl]" for n in range(32)),
            *(f"ldp {pair}" for pair in kept), "ldp x29, x30, [sp], 80"]


def assembly(entry, forms):
    def function(name, lines):
        return [f".globl {name}", f".type {name}, %function", f"{name}:", *lines, "ret", f".size {name}, .-{name}"]

    lines = [".text", *function("enter", entry)]
    for number, form in enumerate(forms):
        lines += function(f"case{number}", [form.text])
    lines += [".data", ".globl cases", "cases:", *(f".quad case{number}" for number in range(len(forms))), ".quad 0"]
    return "\n".join([*lines, '.section .note.GNU-stack,"",%progbits', ""])


def unfused(form, state):
    rows = state.view(TYPES[form.size])
    a, b, c = (rows[row][form.lanes] if isinstance(row, int) else rows[row] for row in form.operands)
    signs = np.array([form.addend_signs[lane % 2] for lane in form.lanes], rows.dtype)
    return (-(a * b) if form.negates_product else a * b) + signs * c


def assert_split_rightly(folder, forms, entry, compiler, launcher=()):
    (folder / "main.c").write_text(MAIN)
    (folder / "cases.s").write_text(assembly(entry, forms))
    run(*compiler, "-w", "main.c", "cases.s", "-o", "whole", cwd=folder)
    (binary,) = read_binaries(files.read(folder / "whole"))
    detours = {each.address: detour_of(binary, each) for each in fused_instructions(binary)}
    assert len(detours) == len(forms)
    copy = SplitCopy(binary, detours)
    copy.write(folder / "split")
    copy.choose(folder / "split", detours)
    (folder / "split").chmod(0o700)
    random = np.random.default_rng(1)
    states = np.stack([random.uniform(-2, 2, (ROWS, 64 // form.size)).astype(TYPES[form.size]).view(np.uint8)
                       for form in forms])
    states.tofile(folder / "states")

    def after(program):
        with open(folder / "states") as stdin:
            output = subprocess.run([*launcher, folder / program], stdin=stdin, capture_output=True, check=True).stdout
        return np.frombuffer(output, np.uint8).reshape(states.shape).copy()

    whole, split = after("whole"), after("split")
    assert (whole != split)[:, :, :16].any(axis=(1, 2)).mean() > 0.3
    for form, state, expected, got in zip(forms, states, whole, split, strict=True):
        expected.view(TYPES[form.size])[form.result, form.lanes] = unfused(form, state)
        assert (expected == got)[:, :form.kept_bytes].all(), form.text


@needs_fma
@needs("gcc")
def test_x86(tmp_path):
    assert_split_rightly(tmp_path, list(x86_forms(CPU_FLAGS)), x86_entry(CPU_FLAGS), ["gcc"])


@needs_fma
@needs("gcc")
def test_any_choice_of_neighbours_in_a_loop_is_split_and_no_other(tmp_path):
    (tmp_path / "a.c").write_text("""
        #include <stdio.h>
        volatile double t;
        #define STEP(bit, a, b, c) (SPLIT >> bit & 1 ? (t = (a) * (b), t + (c)) : __builtin_fma(a, b, c))
        int main(int count, char **words) {
          double x = 0.3 * count;
          for (int i = 0; i < 999; i++) {
            x = STEP(0, -x, x, 1.0);
            x = STEP(1, x, 1.9, -0.9);
            if (x > 0.9) x /= 1.01;
            x = STEP(2, x, 0.999, 0.0003);
          }
          double sum = 0;
          for (int i = 0; i < 99 * count; i++) sum = STEP(3, 0.1 * i, 1.7, -sum);
          printf("%a %a", x, sum);
        }""")

    def built(mask):
        run("gcc", *FUSING, f"-DSPLIT={mask}", "a.c", "-o", mask, cwd=tmp_path)
        return tmp_path / str(mask)

    (binary,) = read_binaries(files.read(built(0)))
    detours = {each.address: detour_of(binary, each) for each in fused_instructions(binary)}
    copy, split = SplitCopy(binary, detours), tmp_path / "split"
    copy.write(split)
    split.chmod(0o700)
    bits = {address: binary.place(address).location.line for address in detours}
    bits = {address: sorted(set(bits.values())).index(line) for address, line in bits.items()}
    outputs = set()
    for mask in (15, 5, 10, 8, 0):
        copy.choose(split, {address for address, bit in bits.items() if mask >> bit & 1})
        assert run(split) == run(built(mask))
        outputs.add(run(split))
    assert len(outputs) == 5


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_aarch64(tmp_path):
    assert_split_rightly(tmp_path, list(aarch64_forms()), aarch64_entry(),
                         ["aarch64-linux-gnu-gcc", "-static", "-march=armv8.2-a+fp16+sve"],
                         ["qemu-aarch64", "-cpu", "max,sve-default-vector-length=64"])
