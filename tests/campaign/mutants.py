"""Mutates llc's assembly and runs it: no mutant that behaves differently from its original may be proved."""

import random
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from fmacontract.equivalence.compiled.judging import check_listing
from fmacontract.equivalence.compiled.subjects import Compiland
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.modes import Modes
from fmacontract.machine.objects.reading import read_listings
from proofs.claims import Effort
from tests.campaign import mutant_programs
from tests.campaign.findings import Findings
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
    words: tuple[str, ...]  # The registers that code may use.
    floats: tuple[str, ...]
    spoilers: tuple[str, str]  # Each overwrites such a register.
    breaches: tuple[str, ...]  # Instructions to insert, on a word W, a float F or a small number N.

    def breach(self, generator):
        fields = {"W": self.words, "F": self.floats, "N": range(0, 160, 8)}
        return re.sub("[WFN]", lambda field: str(generator.choice(fields[field[0]])),
                      generator.choice(self.spoilers + self.breaches))


def _numbered(prefix, count):
    return tuple(f"{prefix}{number}" for number in range(count))


PLATFORMS = {
    "x86": Platform("x86_64-linux-gnu", ("-march=haswell", "-march=x86-64"), "gcc", (),
                    ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", *_numbered("r", 16)[8:]), _numbered("xmm", 16),
                    ("movq $-77, %W", "pcmpeqd %F, %F"),
                    ("movq %W, -N(%rsp)", "movq %W, N(%rsp)", "pushq %rax", "retq $8", "cmpq $N, %W", "movl %edx, %edx",
                     "movl %edi, %edi", "movl %ebx, %ebx", "movb $N, %dh", "movw $N, %ax")),
    "aarch64": Platform("aarch64-linux-gnu", ("-mcpu=cortex-a57",), "aarch64-linux-gnu-gcc", ("qemu-aarch64",),
                        _numbered("x", 29), _numbered("d", 32), ("mov W, #-77", "fmov F, #7.0"),
                        ("mov x30, x0", "sub sp, sp, #16", "str W, [sp, #N]", "cmp W, #N", "mov w19, w19", "mov w0, w0",
                         "fmov s8, s8")),
    "riscv": Platform("riscv64-linux-gnu", ("-march=rv64gc",), "riscv64-linux-gnu-gcc", ("qemu-riscv64",),
                      (*_numbered("a", 8), *_numbered("t", 7), *_numbered("s", 12)),
                      (*_numbered("fa", 8), *_numbered("ft", 12), *_numbered("fs", 12)), ("li W, -77", "fmv.d.x F, sp"),
                      ("mv ra, a0", "addi sp, sp, -16", "sd W, N(sp)", "sext.w s1, s1", "fmv.s fs0, fs0")),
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


def _mutated(generator, body, vocabulary, platform):
    at = generator.choice([index for index, line in enumerate(body) if not line.endswith(":")])
    line, tokens, luck = body[at], list(_TOKEN.finditer(body[at])), generator.random()
    if luck > 0.88:
        names = generator.choice((platform.words, platform.floats))
        old = generator.choice([name for name in names if re.search(rf"\b{name}\b", "\n".join(body))] or names)
        new = generator.choice(names)
        return tuple(re.sub(rf"\b{old}\b", new, line) for line in body), f"{new} for every {old}"
    readers = [index for index, text in enumerate(body) if re.match(r"j[^mr ]\w* \.L|cmov|set|b\.|f?csel", text)]
    if luck > 0.83 and readers:
        at, comparison = generator.choice(readers), "cmpq $8, %rdi" if platform.compiler == "gcc" else "cmp x0, #8"
        return (*body[:at], comparison, *body[at:]), f"new flags for '{body[at]}'"
    if luck > 0.7:
        breach = platform.breach(generator)
        return (*body[:at], breach, *body[at:]), f"'{breach}' before '{line}'"
    if luck < 0.12:
        return (*body[:at], *body[at + 1:]), f"without '{line}'"
    if luck < 0.17:
        return (*body[:at], line, *body[at:]), f"'{line}' twice"
    if luck < 0.27 and at:
        return (*body[:at - 1], line, body[at - 1], *body[at + 1:]), f"'{line}' one line earlier"
    token = generator.choice(tokens[:1] if luck < 0.45 else tokens)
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
    """For each original, and each mutant that behaved differently: itself, whether it did, and its verdict."""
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
        changes = dict(_mutated(generator, body, vocabulary, platform) for _ in range(MUTANTS_PER_FUNCTION))
        changes[body] = ""
        mutants += [Mutant(f"{name}m{index}", name, *change) for index, change in enumerate(changes.items())]
    doubles = {name: is_double for name, (_, is_double) in sources.items()}
    mutants, text = _assembled(platform, option, assembly, mutants, doubles, folder)
    run(platform.compiler, "-O1", "-w", "-static", folder / "code.o", "-x", "c", "-", "-lm", "-o", folder / "program",
        stdin=mutant_programs.driver(platform))
    digests = dict(zip(mutants, run(*platform.emulator, folder / "program", cwd=folder).split(), strict=True))
    expected = {mutant.original: digest for mutant, digest in digests.items() if not mutant.change}
    assert "died" not in expected.values()
    module, modes, listings = parse_module(ir, whole=True), Modes(), read_listings(text, arch)
    for mutant, digest in digests.items():
        function = module.function(mutant.original)
        differs = digest != expected[mutant.original]
        if differs or not mutant.change:  # Any verdict may be right for a mutant that ran alike.
            verdict = check_listing(Compiland(function, modes.of(function)), listings[mutant.name], EFFORT).verdict
            yield mutant, differs, verdict


def findings(seeds, functions=FUNCTIONS_PER_ROUND):
    """Each seed is one round, and the processors take turns."""
    found = Findings()
    for seed in seeds:
        turn, arch = seed // len(PLATFORMS), list(PLATFORMS)[seed % len(PLATFORMS)]
        with tempfile.TemporaryDirectory() as folder:
            for mutant, differs, verdict in one_round(arch, turn, Path(folder), functions):
                if differs:
                    found.note_known(verdict, False, f"seed {seed}: {mutant.change}", mutant.text)
                else:  # llc has faults of its own, so an original may be wrong.
                    found.note(f"original {verdict}")
    return found
