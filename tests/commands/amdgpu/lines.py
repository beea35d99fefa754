"""Seeded lines of assembly, valid and not, and what llvm-mc makes of them."""

import re
import subprocess

from fmacontract.machine.amdgpu.encoding import why_not_encoded
from fmacontract.machine.amdgpu.table import MASK, rows

SELECTORS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")
CONSTANTS = ("0", "1", "-1", "64", "65", "-16", "-17", "0.5", "-4.0", "1.0", "3.0", "0x3c00", "0x1234", "0.15915494")
SCALARS = ("s2", "s3", "s101", "s103", "m0", "vcc_lo", "exec_hi", "ttmp3", "null", "flat_scratch_lo")


def encoded_rows(cpu):
    return [row for same in rows().values() for row in same if row.exists_on(cpu) and not why_not_encoded(row, cpu)]


def named_operands(row, cpu):
    return row.sources if "sets-exec" in row.traits and cpu.generation >= 10 else row.results + row.sources


def plain_line(row, form, cpu):
    def operand(index, kind):
        if kind is MASK:
            return "vcc" if cpu.wave64 else "vcc_lo"
        return "0x1234" if kind.literal else f"v[{2 * index}:{2 * index + 1}]" if kind.words == 2 else f"v{index}"

    suffix = "" if form == "packed" or row.has_literal else f"_{form}"
    return f"{row.name}{suffix} " + ", ".join(operand(*pair) for pair in enumerate(named_operands(row, cpu)))


def random_line(rng, row, cpu):
    def vector(kind):
        first = rng.randrange(255)
        return f"v[{first}:{first + 1}]" if kind.words == 2 else f"v{first}"

    def source(kind):
        if kind.literal:
            return rng.choice(CONSTANTS)
        scalar = rng.choice(("s[2:3]", "s[4:5]", "vcc") if kind.words == 2 else SCALARS)
        text = rng.choices((vector(kind), scalar, rng.choice(CONSTANTS)), (4, 1, 1))[0]
        wrappers = ("neg({})", "|{}|", "-abs({})") if kind.signed else ("sext({})",)
        return rng.choice(wrappers).format(text) if rng.random() < 0.2 and text[0].isalpha() else text

    def bits(count):
        return f"[{','.join(rng.choice('01') for _ in range(count))}]"

    kinds = named_operands(row, cpu)
    destinations = len(kinds) - len(row.sources)
    operands = [rng.choice(("vcc", "vcc_lo", "s[2:3]", "s4")) if kind is MASK else
                vector(kind) if index < destinations else source(kind) for index, kind in enumerate(kinds)]
    form, omod = rng.choice(row.forms(cpu.generation)), rng.choice(("mul:2", "mul:4", "div:2"))
    modifiers = {
        "e32": [],
        "e64": ["clamp", omod],
        "sdwa": ["clamp", omod, f"dst_sel:{rng.choice(SELECTORS)}", "dst_unused:UNUSED_SEXT",
                 f"src0_sel:{rng.choice(SELECTORS)}", f"src1_sel:{rng.choice(SELECTORS)}"],
        "packed": [*(f"{name}:{bits(len(row.sources))}" for name in ("op_sel", "op_sel_hi", "neg_lo")), "clamp"],
    }[form]
    suffix = f"_{form}" if form != "packed" and rng.random() < 0.6 else ""
    return f"{row.name}{suffix} {', '.join(operands)} " + " ".join(each for each in modifiers if rng.random() < 0.25)


def llvm_mc(lines, cpu):
    """What it prints for each line, or None for a refusal."""
    done = subprocess.run(["llvm-mc-22", "-triple=amdgcn", f"-mcpu={cpu}", "-show-encoding"],
                          input="\n".join(lines) + "\n", capture_output=True, text=True)
    refused = {int(number) for number in re.findall(r":(\d+):\d+: error", done.stderr)}
    printed = (line for line in done.stdout.splitlines() if "encoding:" in line)
    return [None if number in refused else next(printed) for number in range(1, len(lines) + 1)]
