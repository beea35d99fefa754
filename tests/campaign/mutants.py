"""Mutates llc's assembly and runs it: no mutant that behaves differently from its original may be proved.

    python -m tests.campaign.mutants [--arch x86] [--mutants 2000] [--seed 0]
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from fmacontract.equivalence.compiled.judging import check_listing
from fmacontract.equivalence.compiled.subjects import Compiland
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.modes import Modes
from fmacontract.machine.objects.reading import read_listings
from proofs.claims import Effort
from tests.campaign import mutant_programs
from tests.harness import run

MUTANTS_PER_FUNCTION, FUNCTIONS_PER_ROUND = 12, 10
EFFORT = Effort(timeout=10.0, shrink=False, brute_force=False)
_TOKEN = re.compile(r"\.L\w+|[%$#]?-?[A-Za-z0-9][\w.]*")


@dataclass(frozen=True)
class Platform:
    triple: str
    cpu_options: tuple[str, ...]  # Clang's; each round takes the next.
    compiler: str  # A GCC that links programs for it.
    emulator: tuple[str, ...]
    saved_registers: tuple[str, ...]
    breaches: tuple[str, ...]  # Instructions to insert, which may break the calling convention.


PLATFORMS = {
    "x86": Platform("x86_64-linux-gnu", ("-march=haswell", "-march=x86-64"), "gcc", (), ("rbx", "r12", "r14", "r15"),
                    ("movq %rdi, %rbx", "movaps %xmm0, -112(%rsp)", "movq %rdi, (%rsp)", "pushq %rax", "retq $8")),
    "aarch64": Platform("aarch64-linux-gnu", ("-mcpu=cortex-a57",), "aarch64-linux-gnu-gcc", ("qemu-aarch64",),
                        ("x19", "x20", "x21"), ("mov x19, x0", "mov x30, x0", "sub sp, sp, #16")),
    "riscv": Platform("riscv64-linux-gnu", ("-march=rv64gc",), "riscv64-linux-gnu-gcc", ("qemu-riscv64",),
                      ("s1", "s2", "s3"), ("mv s1, a0", "mv ra, a0", "addi sp, sp, -16")),
}


@dataclass(frozen=True)
class Mutant:
    name: str
    original: str
    lines: tuple[str, ...]
    change: str = ""  # Empty for the original itself.

    @property
    def text(self):
        body = re.sub(r"\.L(BB|pcrel_hi)", rf".L\1{self.name}_", "\n".join(self.lines))
        return f".p2align 4\n.globl {self.name}\n{self.name}:\n{body}\n.size {self.name}, .-{self.name}\n"


def _kind(token, is_mnemonic):
    """Tokens of one kind can usually stand for each other."""
    if is_mnemonic:
        return "mnemonic", token[0], token[-1]
    if re.fullmatch(r"[$#]?-?\d+", token):
        return "number", token[0] if token[0] in "$#" else ""
    return token[:4] if token.startswith(".L") else re.sub(r"\d+", "", token)[:2]


def _vocabulary(bodies):
    kinds = {}
    for line in (line for body in bodies for line in body if not line.endswith(":")):
        for token in _TOKEN.finditer(line):
            kinds.setdefault(_kind(token[0], not token.start()), {})[token[0]] = None
    return {kind: list(tokens) for kind, tokens in kinds.items()}


def _mutated(generator, body, vocabulary, breaches):
    at = generator.choice([index for index, line in enumerate(body) if not line.endswith(":")])
    line, tokens, luck = body[at], list(_TOKEN.finditer(body[at])), generator.random()
    if luck > 0.9:
        breach = generator.choice(breaches)
        return (*body[:at], breach, *body[at:]), f"'{breach}' before '{line}'"
    if luck < 0.12:
        return (*body[:at], *body[at + 1:]), f"without '{line}'"
    if luck < 0.17:
        return (*body[:at], line, *body[at:]), f"'{line}' twice"
    if luck < 0.27 and at:
        return (*body[:at - 1], line, body[at - 1], *body[at + 1:]), f"'{line}' one line earlier"
    token = generator.choice(tokens[:1] if luck < 0.55 else tokens)
    others = vocabulary[_kind(token[0], not token.start())]
    if token[0].startswith(".LBB"):
        others = [label[:-1] for label in body if label.startswith(".LBB")]
    changed = line[:token.start()] + generator.choice(others) + line[token.end():]
    return (*body[:at], changed, *body[at + 1:]), f"'{changed}' for '{line}'"


def _bodies(assembly, names):
    found = {name: re.search(rf"(?ms)^{name}:.*?\n(.*?)^\.Lfunc_end", assembly)[1] for name in names}
    lines = {name: (" ".join(re.sub(r"(//|# |#\t).*", "", line).split()) for line in text.splitlines())
             for name, text in found.items()}
    return {name: tuple(line for line in each if line and (line[0] != "." or line[-1] == ":") and "$local" not in line)
            for name, each in lines.items()}


def _assembled(platform, option, assembly, mutants, doubles, folder):
    """Those that the assembler accepts, and their text."""
    while True:
        table = "".join(f".quad {mutant.name}, {int(doubles[mutant.original])}\n" for mutant in mutants)
        texts = [f"{assembly}\n.text\n", *(mutant.text for mutant in mutants),
                 f".data\n.p2align 3\n.globl entries\nentries:\n{table}.quad 0, 0\n"]
        done = subprocess.run(["clang-22", f"--target={platform.triple}", option, "-w", "-c", "-x", "assembler", "-",
                               "-o", folder / "code.o"], input="".join(texts), capture_output=True, text=True)
        if not done.returncode:
            return mutants, "".join(texts)
        owners = [owner for owner, text in zip([None, *mutants, None], texts, strict=True) for _ in text.splitlines()]
        refused = {owners[int(line) - 1] for line in re.findall(r"<stdin>:(\d+):\d+: error", done.stderr)}
        assert refused - {None}, done.stderr
        mutants = [mutant for mutant in mutants if mutant not in refused]


def one_round(arch, seed, folder, functions=FUNCTIONS_PER_ROUND):
    """For each original and each mutant: itself, whether it behaved differently, and its verdict."""
    platform, generator = PLATFORMS[arch], random.Random(seed)
    option = platform.cpu_options[seed % len(platform.cpu_options)]
    sources = {f"g{index}": mutant_programs.random_function(generator, f"g{index}") for index in range(functions)}
    ir = run("clang-22", f"--target={platform.triple}", option, "-O2", "-ffp-contract=off", "-fno-math-errno", "-w",
             "-S", "-emit-llvm", "-x", "c", "-", "-o", "-",
             stdin=mutant_programs.HEADER + "".join(text for text, _ in sources.values()))
    assembly = run("llc-22", "-O0" if seed % 3 == 2 else "-O2", "-relocation-model=pic", stdin=ir)
    bodies = _bodies(assembly, sources)
    vocabulary, mutants = _vocabulary(bodies.values()), []
    for name, body in bodies.items():
        changes = dict(_mutated(generator, body, vocabulary, platform.breaches) for _ in range(MUTANTS_PER_FUNCTION))
        changes[body] = ""
        mutants += [Mutant(f"{name}m{index}", name, *change) for index, change in enumerate(changes.items())]
    doubles = {name: is_double for name, (_, is_double) in sources.items()}
    mutants, text = _assembled(platform, option, assembly, mutants, doubles, folder)
    run(platform.compiler, "-O1", "-w", "-static", folder / "code.o", "-x", "c", "-", "-lm", "-o", folder / "program",
        stdin=mutant_programs.driver(platform.saved_registers))
    digests = dict(zip(mutants, run(*platform.emulator, folder / "program", cwd=folder).split(), strict=True))
    expected = {mutant.original: digest for mutant, digest in digests.items() if not mutant.change}
    assert "died" not in expected.values()
    module, modes, listings = parse_module(ir, whole=True), Modes(), read_listings(text, arch)
    for mutant, digest in digests.items():
        function = module.function(mutant.original)
        differs, verdict = digest != expected[mutant.original], "not judged"
        if differs or not mutant.change:  # Any verdict may be right for a mutant that ran alike.
            verdict = check_listing(Compiland(function, modes.of(function)), listings[mutant.name], EFFORT).verdict
        yield mutant, differs, verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=PLATFORMS, default="x86")
    parser.add_argument("--mutants", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="the first round's seed")
    options = parser.parse_args()
    tallies, seed = {"originals": Counter(), "differing": Counter(), "others": Counter()}, options.seed
    with tempfile.TemporaryDirectory() as folder:
        while tallies["differing"].total() + tallies["others"].total() < options.mutants:
            for mutant, differs, verdict in one_round(options.arch, seed, Path(folder)):
                tallies["differing" if differs else "others" if mutant.change else "originals"][verdict] += 1
                if differs and verdict in ("exact", "allowed"):
                    print(f"FALSE {verdict}: seed {seed}, {mutant.change}\n{mutant.text}", flush=True)
                elif not mutant.change and verdict != "exact":
                    print(f"{verdict}: seed {seed}, the original {mutant.original}", flush=True)
            seed += 1
    for group, tally in tallies.items():
        print(f"{group}: {tally.total()}, {dict(tally.most_common())}")
    return tallies["differing"]["exact"] + tallies["differing"]["allowed"] > 0


if __name__ == "__main__":
    sys.exit(main())
