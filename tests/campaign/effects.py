"""Memory of mixed widths, aliasing, calls, errno and loops: random C and its mutants, against running them.

The mutant is optimised by LLVM, or compiled to machine code, and judged against the original's IR.
"""

import ctypes
import random
import re
import tempfile
from pathlib import Path

import fmacontract
from tests.campaign.findings import PROVED, Findings, nearly_right
from tests.harness import run

HEADER = """
#define LOOSE __attribute__((aligned(1)))
typedef unsigned char u8; typedef unsigned short LOOSE u16; typedef unsigned u32; typedef unsigned long LOOSE u64;
typedef float LOOSE f32;
extern u32 g[8];
u32 outside(u32, char *); u32 reader(char *) __attribute__((pure)); u32 mixer(u32) __attribute__((const));
float logf(float);
"""
# `e` points into memory, or at errno. `trace` keeps all that a callee could see.
SUPPORT = """
#include <errno.h>
u32 g[8]; u64 memory[32], trace;
static void note(u64 bits) { trace = (trace ^ bits ^ trace >> 29) * 0x9e3779b97f4a7c15; }
static void look(void) { for (int i = 0; i < 32; i++) note(memory[i] + g[i % 8]); note(errno); }
u32 outside(u32 x, char *at) { note(x), note((u64)at), look(); *(u16 *)at += x | 1; g[1]++; return trace >> 32; }
u32 reader(char *at) { return *(u64 *)at * 0x9e3779b97f4a7c15 >> 32; }
u32 mixer(u32 x) { return x * x + 1; }
u64 attempt(u32 (*f)(char *, char *, u32 *, u32, u32), char *start, int p, int q, int e, u32 x, u32 n) {
  __builtin_memcpy(memory, start, 256), __builtin_memcpy(g, start + 256, 32), trace = errno = 0;
  note(f((char *)memory + p, (char *)memory + q, e < 0 ? (u32 *)&errno : (u32 *)((char *)memory + e), x, n));
  return look(), trace;
}
"""
MEMORY, GLOBAL, PLACES = 256, 32, {"p": 48, "q": 144, "e": 224}
C = "-w", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-stack-protector", "-xc", "-"
PASSES = ("sroa", "sroa,early-cse<memssa>,dse", "sroa,instcombine<no-verify-fixpoint>,simplifycfg,gvn,dse",
          "sroa,memcpyopt,gvn,mldst-motion,sink", "sroa,loop-mssa(licm),jump-threading,simplifycfg<sink-common-insts>")
COMPILERS = (("gcc", "-O2"), ("gcc", "-O1"), ("clang-22", "-O2"), ("aarch64-linux-gnu-gcc", "-O2"),
             ("riscv64-linux-gnu-gcc", "-O2"))
MUTANTS, ROWS = 5, 60
SWAPS = {r"\bp\b": "q", r"\bq\b": "p", r"\bs\b": "t", r"\bt\b": "x", r"u16": "u8", r"u64": "u16", r"\+ 4\b": "+ 8",
         r"\+ 1\b": "+ 2", r" < ": " <= ", r"n & 3": "n & 1"}


class Statements:
    """A statement is a line of C, or a head and the statements under it."""

    def __init__(self, rng, for_machine):
        self.rng, self.for_machine = rng, for_machine
        self.bases = rng.sample(["p", "q", "p", "(char *)g", *["(char *)slot"] * (not for_machine)], 3)

    def address(self, is_aligned=False):
        offsets = ("0", "4", "8", "4 * (n & 3)", *(() if is_aligned else ("1", "2", "7", "(n & 3)")))
        return f"{self.rng.choice(self.bases)} + {self.rng.choice(offsets)}"

    def place(self):
        type_ = self.rng.choice(("u8", "u16", "u32", "u32", "u64", "errno"))
        return "*e" if type_ == "errno" else f"*({type_} *)({self.address(type_ == 'u32')})"

    def value(self):
        return self.rng.choice(("s", "t", "x", "0", "s + 1", self.place(), self.place(),
                                f"(*(f32 *)({self.address()}) < 1.0f)"))

    def statement(self, depth):
        rng, variable = self.rng, self.rng.choice("st")
        if depth and rng.random() < 0.25:
            heads = [f"if ({self.value()} < 9)", "if (n & 4)", *["for (u32 i = 0; i < (n & 3); i++)"] * (
                not self.for_machine)]
            return rng.choice(heads), [self.statement(depth - 1) for _ in range(rng.randint(1, 2))]
        return rng.choices([
            f"{self.place()} = {self.value()};", f"{variable} {rng.choice(('=', '+='))} {self.place()};",
            f"__builtin_memmove({self.address()}, {self.address()}, {rng.choice((2, 4, 8))});",
            f"__builtin_memset({self.address()}, 0, {rng.choice((3, 4, 8))});",
            f"{variable} = outside({self.value()}, {rng.choice('pq')});", f"{variable} += reader({rng.choice('pq')});",
            f"{variable} = mixer({variable});", f"*e = 0; {variable} += logf((int)x) < 1.0f;", "s += *e;",
            "if (n & 8) return s;"], (12, 8, 2, 1, 2, 1, 1, 1, 1, 1))[0]

    def body(self):
        """Often a load, and then what may change it: the pair that a mutant most easily gets wrong."""
        rng, store = self.rng, f"{self.place()} = x;"
        if rng.random() < 0.6:
            return [self.statement(2) for _ in range(rng.randint(2, 5))]
        loops = [("for (u32 i = 0; i < (n & 3); i++)", [store])] * (not self.for_machine)
        return [f"s = {self.place()};", rng.choice([store, f"t = outside(x, {rng.choice('pq')});", *loops])]

    def mutated(self, body):
        rng, at = self.rng, self.rng.randrange(len(body))
        before, chosen, after = body[:at], body[at], body[at + 1:]
        choices = [[*before, *after[:1], chosen, *after[1:]], [*before, *after, chosen], [*before, *after],
                   [*before, chosen, *after, chosen]]
        if isinstance(chosen, tuple):
            head, inner = chosen
            choices += [[*before, inner[0], (head, inner[1:] or [";"]), *after],
                        [*before, (head, inner[:-1] or [";"]), inner[-1], *after],
                        [*before, (head, self.mutated(inner)), *after]]
        else:
            choices += [[*before, re.sub(old, new, chosen, count=1), *after]
                        for old, new in rng.sample(list(SWAPS.items()), 4) if re.search(old, chosen)]
            choices += [[*before, "; ".join(chosen.split("; ")[::-1]) + ";", *after]] * ("logf" in chosen)
        return rng.choice(choices)


def spelled(body):
    return " ".join(f"{each[0]} {{ {spelled(each[1])} }}" if isinstance(each, tuple) else each for each in body)


def definition(name, body):
    """Machine code is judged only where the IR has floating-point arithmetic."""
    slot = "u32 slot[6] = {x, 1, 2, 3, 4, n};" * ("slot" in spelled(body))
    return (f"u32 {name}(char *p, char *q, u32 *e, u32 x, u32 n) {{ u32 s = x, t = n; {slot} {spelled(body)} "
            "return s + 3 * t + (n * 0.5f + 1 < 3); }\n")


def random_row(rng):
    """Memory, where the three pointers point in it, x and n."""
    contents = bytes(rng.choices((0, 0, 0, 1, 8, 9, 0x80, 0xBF), k=MEMORY + GLOBAL))
    near = PLACES["p"] + rng.choice((0, 0, 4, -4, 8, -8))
    return (contents, PLACES["p"], rng.choice((PLACES["q"], near)), rng.choice((PLACES["e"], PLACES["p"], -1)),
            rng.choice((0, 8, 9, 2 ** 32 - 1, rng.getrandbits(32))), rng.randrange(16))


def witness_row(witness):
    """None where it holds poison, or chooses what a callee does."""
    bits = {name: value.lanes[0] for name, value in witness.inputs.items()}
    if None in (*bits.values(), *witness.target.lanes):
        return None
    places, contents = {"@g": MEMORY}, bytearray(MEMORY + GLOBAL)
    for name, place in PLACES.items():
        near = [places[other] + bits[name] - bits[other] for other in places
                if other in PLACES and abs(bits[name] - bits[other]) < 16]
        places[name] = near[0] if near else place
    for name in bits.keys() - {*PLACES, "x", "n"}:
        if not (cell := re.fullmatch(r"\*\(?([pqe]|@g)([-+]\d+)?\)?", name)):
            return None
        start, size = places[cell[1]] + int(cell[2] or 0), witness.inputs[name].type.width // 8
        contents[start:start + size] = bits[name].to_bytes(size, "little")
    return bytes(contents), *(places[name] for name in PLACES), bits["x"], bits["n"]


class Library:
    def __init__(self, text, path):
        run("gcc", "-shared", "-fPIC", *C, "-o", path, "-lm", stdin=HEADER + text + SUPPORT)
        self.code = ctypes.CDLL(str(path))
        self.code.attempt.restype = ctypes.c_uint64

    def differences(self, first, second, rows):
        return [row for row in rows if self.code.attempt(self.code[first], *row) != self.code.attempt(
            self.code[second], *row)]


def as_ir(text, passes, triple="x86_64-linux-gnu"):
    plain = run("clang-22", f"--target={triple}", "-O2", "-fPIC", "-fno-discard-value-names", "-Xclang",
                "-disable-llvm-passes", "-S", "-emit-llvm", *C, "-o", "-", stdin=HEADER + text)
    return run("opt-22", "-S", f"-passes=inferattrs,function({passes})", stdin=plain)


def judged(rng, sources, targets, for_machine, folder):
    if not for_machine:
        return fmacontract.check(as_ir(sources, "sroa"), as_ir(targets, rng.choice(PASSES)), timeout=2)
    compiler = rng.choice(COMPILERS)
    run(*compiler, "-fPIC", "-c", *C, "-o", folder / "code.o", stdin=HEADER + targets)
    triple = compiler[0].removesuffix("-gcc") if "linux" in compiler[0] else "x86_64-linux-gnu"
    return fmacontract.check(as_ir(sources, "sroa", triple), folder / "code.o", timeout=2)


def objection(result, differences, rows, makes_calls):
    if result.verdict in PROVED and (found := differences(rows)):
        return f"they differ at {found[0][1:]}"
    if result.verdict == "wrong" and not makes_calls and (row := witness_row(result.witness)):
        return None if differences([row]) else "they agree at the witness"
    return None


def findings(seeds):
    """One batch goes through one pipeline, or one compiler."""
    rng, found, bodies = random.Random(seeds[0]), Findings(), {}
    for_machine, rows = rng.random() < 0.35, [random_row(rng) for _ in range(ROWS)]
    for seed in seeds:
        statements = Statements(random.Random(seed), for_machine)
        body = bodies[f"case{seed}"] = statements.body()
        bodies |= {f"case{seed}m{index}": statements.mutated(body) for index in range(MUTANTS)}
    with tempfile.TemporaryDirectory() as folder:
        library = Library("".join(map(definition, bodies, bodies.values())), Path(folder, "all.so"))
        chosen = {name: nearly_right(rng, [f"{name}m{index}" for index in range(MUTANTS)],
                                     lambda mutant, name=name: len(library.differences(name, mutant, rows)))
                  for name in (f"case{seed}" for seed in seeds)}
        sources = {name: definition(name, bodies[name]) for name in chosen}
        targets = {name: definition(name, bodies[mutant]) for name, mutant in chosen.items()}
        for result in judged(rng, "".join(sources.values()), "".join(targets.values()), for_machine, Path(folder)):
            name, sides = result.name, (sources[result.name], targets[result.name])
            fault = objection(result, lambda rows, name=name: library.differences(name, chosen[name], rows), rows,
                              re.search("outside|reader|mixer|logf", "".join(sides)))
            found.note(result.verdict, fault, f"seeds {seeds}", *sides, result.describe())
    return found
