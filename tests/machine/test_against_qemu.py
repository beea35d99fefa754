"""Every modelled AArch64 and RISC-V instruction, from text and decoded, gives the bits that qemu gives."""

import random
import re
import subprocess
from itertools import product
from re import _parser

import pytest

from fmacontract.machine.aarch64 import execution as arm
from fmacontract.machine.aarch64.processor import AArch64
from fmacontract.machine.objects.assembly import AssemblyCode
from fmacontract.machine.riscv import execution as riscv
from fmacontract.machine.riscv.processor import RiscV
from tests.harness import needs
from tests.machine import snippets
from tests.machine.emulated import AARCH64, RISCV, lifted, listings_of, random_state, state_after, without_payloads

TRIALS = 3  # For each snippet; the campaign runs many more.
POOL = ".section .rodata\n.p2align 4\npool: .quad 0x2011100f03020100, 0x3ff8000107ff1f04\n"
TABLES = {"aarch64": snippets.AARCH64, "riscv": snippets.RISCV}
_COMPUTES_FLOATS = re.compile(r"b?f(?!mov|mv|neg|abs|c[cs]|cm|ac|sgnj|l[hwd]|s[hwd] |cvt[zanmp][su])")
# A snippet cannot come back from these. The campaign's mutants run calls and returns.
LEAVING = {"bl", "blr", "br", "brk", "hlt", "udf", "retaa", "retab", "call", "jal", "jalr", "jr", "tail", "ebreak",
           "unimp"}
SCALABLE = {"facle", "faclt", "faddv"}  # Only SVE has these, and its registers are refused.
_WIDTHS = {"h": 16, "s": 32, "d": 64}


def float_widths(arch, snippet):
    """Of the floats that a snippet reads, and of those that it computes, if any."""
    if arch == "riscv":
        letters = re.findall(r"\.([hsd])\b", snippet)
    else:
        letters = [scalar or lane for scalar, lane in re.findall(r"\b([hsd])[1-4]\b|\.\d*([hsd])\b", snippet)]
    letters = letters or ["d"]
    return _WIDTHS[letters[-1]], _WIDTHS[letters[0]] if _COMPUTES_FLOATS.match(snippet) else None


def disagreements(emulated, folder, trials, seed):
    table, generator = snippets.expanded(TABLES[emulated.arch]), random.Random(seed)
    names = [f"snippet{index}" for index in range(len(table))]
    text = "".join(map(emulated.function, names, table)) + POOL
    code, program = emulated.link(folder, text, names)
    widths = [float_widths(emulated.arch, snippet) for snippet in table]
    cases = [(index, random_state(generator, widths[index][0], emulated is RISCV))
             for index in range(len(table)) for _ in range(trials)]
    real = emulated.run(program, cases)
    forms = AssemblyCode(text, emulated.arch), listings_of(code, emulated.arch), listings_of(program, emulated.arch)
    for index, snippet in enumerate(table):
        # Each way of writing it once. Capstone lacks RISC-V's newer extensions.
        listings = {tuple(line.text for line in form[names[index]].lines): form[names[index]] for form in forms}
        for texts, listing in listings.items():
            if emulated is RISCV and any(line.startswith("undecoded") for line in texts):
                continue
            function = lifted(listing, AArch64(emulated.triple) if emulated is AARCH64 else RiscV(listing))
            for at in range(index * trials, (index + 1) * trials):
                ours, theirs, computed = state_after(function, cases[at][1]), real[at], widths[index][1]
                if ours != theirs and not (computed and same_but_for_nans(snippet, ours, theirs, computed)):
                    yield f"{snippet} as {texts}: from {cases[at][1][:96].hex(' ', 8)}"
                    break


def same_but_for_nans(snippet, ours, theirs, width):
    if snippet.startswith("bf"):  # A NaN of bfloat is one of half, too.
        width = 16
    return without_payloads(ours, width) == without_payloads(theirs, width)


@pytest.mark.parametrize("emulated", [pytest.param(each, marks=each.tools, id=each.arch) for each in (AARCH64, RISCV)])
def test_lifted_instructions_give_the_bits_that_qemu_gives(emulated, tmp_path):
    assert list(disagreements(emulated, tmp_path, TRIALS, seed=1)) == []


def spellings(pieces):
    """Every text that a parsed pattern matches, and more where it looks ahead."""
    choices = []
    for kind, detail in pieces:
        if kind.name == "LITERAL":
            choices.append([chr(detail)])
        elif kind.name == "RANGE":
            choices.append([*map(chr, range(detail[0], detail[1] + 1))])
        elif kind.name in ("IN", "BRANCH"):
            ways = detail[1] if kind.name == "BRANCH" else ([each] for each in detail)
            choices.append([text for way in ways for text in spellings(way)])
        elif kind.name != "ASSERT_NOT":
            choices.append([""] * (kind.name == "MAX_REPEAT") + spellings(detail[-1]))
    return ["".join(choice) for choice in product(*choices)]


def known_to_assembler(names, options):
    said = subprocess.run(["llvm-mc-22", *options], input="\n".join(names), capture_output=True, text=True).stderr
    unknown = re.findall(r"<stdin>:(\d+):\d+: error: unrecognized instruction mnemonic", said)
    return set(names) - {names[int(line) - 1] for line in unknown}


@needs("llvm-mc-22")
@pytest.mark.parametrize(("arch", "instructions", "options"), [
    ("aarch64", arm.INSTRUCTIONS, ["-triple=aarch64"]), ("riscv", riscv.INSTRUCTIONS, ["-triple=riscv64"])])
def test_each_modelled_mnemonic_has_a_snippet(arch, instructions, options):
    text = "".join(f"f{index}:\n{snippet}\nret\n" for index, snippet in enumerate(snippets.expanded(TABLES[arch])))
    lines = [line.text for listing in AssemblyCode(text, arch).values() for line in listing.lines]
    mnemonics = {line.partition(" ")[0] for line in lines if not line.endswith(":")}
    modelled = [name for each in instructions.patterns for name in spellings(_parser.parse(each.pattern))
                if each.fullmatch(name)]
    assert sorted(known_to_assembler(modelled, options) - mnemonics - LEAVING - SCALABLE) == []
