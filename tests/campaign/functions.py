"""`check` on random functions with branches, loops and memory, held against running them.

Each function is optimised by LLVM, and then changed at random. No pair that behaves differently may be proved, and
each witness must behave differently.
"""

import ctypes
import random
import re
import struct
import subprocess
import tempfile
from pathlib import Path

from fmacontract import check
from tests.campaign.findings import Findings

PASSES = "instcombine<no-verify-fixpoint>,simplifycfg,gvn,dse"
CELLS = 48  # Of each array, on either side of its pointer.
ROWS = 150
VALUES = (0.0, -0.0, 1.0, -1.0, 2.0, 3.0, 0.1, -7.5, 1e-40, 3e38, float("inf"), float("nan"))
# None of these can move an access out of its array, or keep a loop from ending.
MUTATIONS = (("fadd", "fsub"), ("fsub", "fadd"), ("fmul", "fdiv"), ("fcmp olt", "fcmp ole"), ("fcmp olt", "fcmp ult"),
             ("fcmp ogt", "fcmp olt"), ("icmp sgt", "icmp sge"), ("icmp eq", "icmp ne"), (r"i64 4\b", "i64 8"),
             (r"ptr %p(?![\w.])", "ptr %q"), (r"ptr %q(?![\w.])", "ptr %p"), (r"float %x(?![\w.])", "float %y"),
             (r"  store [^\n]*\n", ""), (r"3\.000000e\+00", "2.000000e+00"))


def place(rng):
    return f"{rng.choice('pq')}[{rng.choice(('0', '1', '2', 'n & 3', '(n + 1) & 1'))}]"


def expression(rng, depth=2):
    if not depth or rng.random() < 0.25:
        return rng.choice(("x", "y", "s", "3.0f", place(rng), place(rng)))
    if rng.random() < 0.15:
        return f"({condition(rng)} ? {expression(rng, depth - 1)} : {expression(rng, depth - 1)})"
    return f"({expression(rng, depth - 1)} {rng.choice('+-*')} {expression(rng, depth - 1)})"


def condition(rng):
    return rng.choice((f"{expression(rng, 1)} < {expression(rng, 0)}", f"n > {rng.randint(0, 3)}", "(n & 1) == 0"))


def statement(rng, depth=2):
    kind = rng.randrange(8 if depth else 4)
    if kind < 4:
        return f"{rng.choice(('s', place(rng)))} = {expression(rng)};"
    if kind == 4:
        return f"if ({condition(rng)}) return {expression(rng)};"
    if kind == 5 and depth == 2:
        return f"for (int i = 0; i < (n & 3); i++) {{ s = s + p[i]; {statement(rng, 0)} }}"
    return f"if ({condition(rng)}) {{ {statement(rng, depth - 1)} }} else {{ {statement(rng, depth - 1)} }}"


def source_text(rng):
    body = " ".join(statement(rng) for _ in range(rng.randint(1, 4)))
    return f"float f(float *p, float *q, float x, float y, int n) {{ float s = x; {body} return s; }}"


def output(*command, text):
    return subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout


def mutated(rng, text):
    start = text.index("{\n", text.index("define"))
    places = [(match, new) for old, new in MUTATIONS for match in re.compile(old).finditer(text, start)]
    if not places:
        return text
    match, new = rng.choice(places)
    return text[:match.start()] + new + text[match.end():]


def loaded(text, path):
    output("clang-22", "-w", "-O0", "-shared", "-fPIC", "-nostdlib", "-xir", "-", "-o", str(path), text=text)
    function = ctypes.CDLL(str(path)).f
    function.restype = ctypes.c_float
    function.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_float, ctypes.c_float, ctypes.c_int
    return function


def behaviour(function, memory, p, q, *arguments):
    """The result and all of memory. Every NaN reads alike."""
    cells = (ctypes.c_float * len(memory))(*memory)
    result = function(ctypes.addressof(cells) + 4 * p, ctypes.addressof(cells) + 4 * q, *arguments)
    return [repr(value) for value in (result, *cells)]


def random_row(rng):
    memory = [rng.choice(VALUES) for _ in range(4 * CELLS)]
    q = rng.choice((3 * CELLS, 3 * CELLS, CELLS, CELLS + 1, CELLS - 1))
    return memory, CELLS, q, rng.choice(VALUES), rng.choice(VALUES), rng.randint(-2, 6)


def witness_row(inputs):
    """None where a run cannot be given it."""
    bits = {name: value.lanes[0] for name, value in inputs.items()}
    if None in bits.values():
        return None
    distance = (bits["q"] - bits["p"]) // 4
    starts = {"p": CELLS, "q": CELLS + distance if abs(distance) < CELLS else 3 * CELLS}
    numbers = {name: struct.unpack("<f", struct.pack("<I", value % 2**32))[0] for name, value in bits.items()}
    memory = [0.0] * (4 * CELLS)
    for name, number in numbers.items():
        if match := re.fullmatch(r"\*\(?([pq])([-+]\d+)?\)?", name):
            memory[starts[match[1]] + int(match[2] or 0) // 4] = number
    return memory, starts["p"], starts["q"], numbers["x"], numbers["y"], ctypes.c_int(bits["n"]).value


def fault_of(result, source, target, rng):
    if result.verdict in ("exact", "allowed"):
        rows = (random_row(rng) for _ in range(ROWS))
        return "proved, but differs" if any(behaviour(source, *row) != behaviour(target, *row) for row in rows) else ""
    shown = result.witness
    if result.verdict != "wrong" or (row := witness_row(shown.inputs)) is None:
        return ""
    sides = shown.source.lanes[0], shown.target.lanes[0]
    is_hidden = None in sides or (
        shown.source.type.width == 32 and all(bits & 0x7FFFFFFF > 0x7F800000 for bits in sides)
    )
    return "" if is_hidden or behaviour(source, *row) != behaviour(target, *row) else "the witness does not differ"


def findings(seeds):
    """Each seed gives an optimised function, and three mutants of that."""
    found = Findings()
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            rng = random.Random(seed)
            plain = output("clang-22", "-O2", "-ffp-contract=off", "-fno-discard-value-names", "-Xclang",
                           "-disable-llvm-passes", "-S", "-emit-llvm", "-xc", "-", "-o", "-", text=source_text(rng))
            before = output("opt-22", "-S", "-passes=sroa", text=plain)
            after = output("opt-22", "-S", f"-passes={PASSES}", text=before)
            source = loaded(before, Path(folder, f"{seed}.so"))
            for index, text in enumerate([after, *(mutated(rng, after) for _ in range(3))]):
                (result,) = check(before, text, timeout=10)
                fault = fault_of(result, source, loaded(text, Path(folder, f"{seed}.{index}.so")), rng)
                found.note(result.verdict, fault, f"seed {seed}, target {index}", result.describe())
    return found
