"""Machine code whose answer follows from the conventions and the object formats, in random surroundings.

The faults need a signal, a linker or another operating system to show. Each sound and broken twin of the tests' table
gets idle instructions and neighbours, and is judged as text or, where clang assembles it to ELF, as an object.
"""

import random
import subprocess
import tempfile
from pathlib import Path

import fmacontract
from tests.campaign.findings import Findings
from tests.equivalence.compiled.test_corners import TWINS

CASES = [(name, is_sound) for name in TWINS for is_sound in (True, False)]
TRIPLES = {"haswell": "x86_64-linux-gnu", "cortex-a57": "aarch64-linux-gnu", "sifive-u74": "riscv64-linux-gnu"}
IDLE = {"haswell": ("nop", "movl $K, %r11d", "leaq K(%r10), %r10", "xorps %xmm5, %xmm5"),
        "cortex-a57": ("nop", "mov x9, #K", "add x10, x11, #K", "fmov s20, w9"),
        "sifive-u74": ("nop", "li t3, K", "addi t4, t5, K", "fmv.w.x ft3, t3")}
NEIGHBOURS = ("", ".globl other; other: nop; ret; .size other, .-other", ".data; .long K; .text",
              ".section .rodata; .zero K; .p2align 4; .text")


def varied(rng, code, idle):
    lines = code.split("; ")
    end = next(index for index, line in enumerate(lines) if line.startswith(("ret", "jmp", ".section", ".text")))
    for _ in range(rng.randint(0, 3)):
        lines.insert(rng.randint(0, end), rng.choice(idle).replace("K", str(rng.randint(1, 99))))
    return "\n".join([rng.choice(NEIGHBOURS).replace("K", str(rng.randint(1, 99))), ".globl f", "f:", *lines, ""])


def findings(seeds):
    found = Findings()
    for seed in seeds:
        rng, (name, is_sound) = random.Random(seed), CASES[seed % len(CASES)]
        source, code, sound, broken, options = TWINS[name]
        options = {"mcpu": "haswell", **options}
        idle = ("nop",) if "i686" in options.get("mtriple", "") else IDLE[options["mcpu"]]
        text = varied(rng, code.format(*(sound if is_sound else broken).split()), idle)
        with tempfile.TemporaryDirectory() as folder:
            path, assembled = Path(folder, "f.s"), Path(folder, "f.o")
            path.write_text(text)
            if "mtriple" not in options and rng.random() < 0.5:
                subprocess.run(["clang-22", f"--target={TRIPLES[options['mcpu']]}", "-c", path, "-o", assembled],
                               capture_output=True)
            path = assembled if assembled.exists() else path
            (result,) = fmacontract.check(source, path, timeout=2, **options)
        found.note_known(result.verdict, is_sound, f"seed {seed}: {name}, as {path.name}", text)
    return found
