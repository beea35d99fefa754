"""Holds the bounds of `error` against MPFR, on random functions with branches, tables, bit tricks and libm calls.

Each test compares with a value that occurs at a chosen input, and that input's neighbours are tried, so tests do flip.
"""

import math
import random
import struct

import gmpy2

import fmacontract
from tests.campaign.findings import Findings

ARITHMETIC = {"fadd": gmpy2.add, "fsub": gmpy2.sub, "fmul": gmpy2.mul, "fdiv": gmpy2.div}
CALLS = {"sqrt": gmpy2.sqrt, "fabs": abs, "floor": gmpy2.floor, "exp": gmpy2.exp, "log": gmpy2.log, "sin": gmpy2.sin,
         "cos": gmpy2.cos, "atan": gmpy2.atan, "tanh": gmpy2.tanh}
KINDS = [*ARITHMETIC, "fadd", "fmul", "fmuladd", "fmuladd", "call", "branch", "branch", "bits", "table", "scale"]
TABLE = [0.75, -1.5, 3.0, 0.3125]
REFERENCES = {"sin(x)": gmpy2.sin, "x*x/3": lambda x: x * x / 3, "exp(x/8)": lambda x: gmpy2.exp(x / 8)}
ENDS = [-9, -2, -1, -0.01, 0, 0.001, 0.5, 1, 1.5, 2, 3, 20]


class RandomKernel:
    """Values are numbered: x, y, two constants, then one for each step."""

    def __init__(self, rng):
        self.width = rng.choice([32, 64])
        self.codes = ["<f", "<I"] if self.width == 32 else ["<d", "<Q"]
        self.reference = rng.choice([None, None, *REFERENCES])
        self.ranges = {name: sorted(map(self.nearest, rng.sample(ENDS, 2))) for name in "xy"}
        if self.reference or rng.random() < 0.5:
            self.ranges["y"] = [self.ranges["y"][0]] * 2
        self.constants = [self.nearest(rng.choice([0.1, 0.5, 1, 3, -2, 1.7])) for _ in range(2)]
        self.centre = self.draw(rng)
        self.steps = []
        for last in range(3, 3 + rng.randint(2, 8)):
            operands = [last if self.steps else 0, *rng.choices([0, *range(last + 1)], k=2)]
            kind = rng.choice(KINDS)
            met = float(self.run(self.centre, False)[operands[0]][0])
            detail = {"call": rng.choice(list(CALLS)), "scale": rng.randint(-3, 3)}.get(kind, met)
            self.steps.append((kind, operands, detail))

    def bits(self, value):
        return struct.unpack(self.codes[1], struct.pack(self.codes[0], value))[0]

    def value(self, bits):
        return struct.unpack(self.codes[0], struct.pack(self.codes[1], bits % 2**self.width))[0]

    def nearest(self, value):
        return self.value(self.bits(value))

    def draw(self, rng):
        return [self.nearest(rng.choice([*ends, *[rng.uniform(*ends)] * 12])) for ends in self.ranges.values()]

    def run(self, inputs, is_fused):
        """Each value as computed and over the reals. Integers are those that are computed."""
        values = [(gmpy2.mpfr(value),) * 2 for value in (*inputs, *self.constants)]
        for kind, operands, detail in self.steps:
            computed, real = zip(*(values[index] for index in operands), strict=True)
            with gmpy2.context(gmpy2.ieee(self.width)):
                ours = self.step(kind, detail, computed, computed[0], is_fused)
            with gmpy2.context(precision=600):
                values.append((ours, self.step(kind, detail, real, computed[0], is_fused)))
        return values

    def step(self, kind, detail, operands, computed, is_fused):
        a, b, c = operands
        bits, fraction = self.bits(float(computed)), 23 if self.width == 32 else 52
        if kind in ARITHMETIC:
            return ARITHMETIC[kind](a, b)
        if kind == "fmuladd":
            return gmpy2.fma(a, b, c) if is_fused else a * b + c
        if kind == "call":
            return CALLS[detail](a)
        if kind in ("branch", "bits"):
            return b * c if (a < detail if kind == "branch" else bits < self.bits(detail)) else b + c
        if kind == "table":
            return gmpy2.mpfr(TABLE[bits >> fraction - 1 & 3]) * b
        scaled = gmpy2.mpfr(self.value(bits + (detail << fraction)))
        return scaled if a == computed else a * (scaled / computed)

    def text(self):
        type_, word = ("float", "i32") if self.width == 32 else ("double", "i64")
        names = ["%x", "%y", *map(_spelled, self.constants), *(f"%v{n}" for n in range(len(self.steps)))]
        lines = [line for n, (kind, operands, detail) in enumerate(self.steps)
                 for line in self.lines(f"v{n}", kind, detail, *(names[index] for index in operands))]
        # Without an fmuladd, `error` would fuse every product.
        lines += [f"%r = call T @llvm.fmuladd.f{self.width}(T {names[-1]}, T 1.0, T -0.0)", "ret T %r"]
        table = f"@table = private constant [4 x T] [{', '.join(f'T {_spelled(entry)}' for entry in TABLE)}]"
        declarations = [f"declare T @llvm.{name}.f{self.width}(T)" for name in CALLS]
        declarations.append(f"declare T @llvm.fmuladd.f{self.width}(T, T, T)")
        text = "\n".join([table, *declarations, "define T @f(T %x, T %y) {", *lines, "}\n"])
        return text.replace("T", type_).replace("W", word)

    def lines(self, v, kind, detail, a, b, c):
        fraction = 23 if self.width == 32 else 52
        if kind in ARITHMETIC:
            return [f"%{v} = {kind} T {a}, {b}"]
        if kind == "fmuladd":
            return [f"%{v} = call T @llvm.fmuladd.f{self.width}(T {a}, T {b}, T {c})"]
        if kind == "call":
            return [f"%{v} = call T @llvm.{detail}.f{self.width}(T {a})"]
        lines = [f"%{v}.bits = bitcast T {a} to W"]
        if kind == "scale":
            return [*lines, f"%{v}.sum = add W %{v}.bits, {detail << fraction}", f"%{v} = bitcast W %{v}.sum to T"]
        if kind == "table":
            return [*lines, f"%{v}.top = lshr W %{v}.bits, {fraction - 1}", f"%{v}.i = and W %{v}.top, 3",
                    f"%{v}.p = getelementptr T, ptr @table, W %{v}.i", f"%{v}.e = load T, ptr %{v}.p",
                    f"%{v} = fmul T %{v}.e, {b}"]
        test = {"branch": f"fcmp olt T {a}, {_spelled(detail)}",
                "bits": f"icmp ult W %{v}.bits, {self.bits(detail)}"}[kind]
        return [*lines, f"%{v}.c = {test}", f"br i1 %{v}.c, label %{v}.yes, label %{v}.no",
                f"{v}.yes:", f"%{v}.a = fmul T {b}, {c}", f"br label %{v}.end",
                f"{v}.no:", f"%{v}.b = fadd T {b}, {c}", f"br label %{v}.end",
                f"{v}.end:", f"%{v} = phi T [%{v}.a, %{v}.yes], [%{v}.b, %{v}.no]"]


def _spelled(value):
    return f"0x{struct.pack('>d', value).hex()}"


def trial(seed, draws=60):
    """Raises AssertionError for a bound that does not hold. Otherwise says how far the function got."""
    rng = random.Random(seed)
    kernel = RandomKernel(rng)
    (x, y), (low, high) = kernel.centre, kernel.ranges["x"]
    if kernel.reference and kernel.width == 32:  # A narrow sweep.
        kernel.ranges["x"] = low, high = sorted([x, kernel.value(kernel.bits(x) + 50_000)])
    (result,) = fmacontract.error(kernel.text(), kernel.ranges, samples=8, reference=kernel.reference, timeout=20)
    assert result.forms, (seed, result.reason)
    neighbours = [kernel.value(kernel.bits(x) + step) for step in range(-4, 5)]
    points = [[near, y] for near in neighbours if low <= near <= high] + [kernel.draw(rng) for _ in range(draws)]
    for form, is_fused in (result.as_written, False), (result.fused, True):
        worst = [kernel.value(value.lanes[0]) for value in form.worst.inputs.values()]
        for point in [worst, *points] if math.isfinite(form.bound) else ():
            computed, real = kernel.run(point, is_fused)[-1]
            with gmpy2.context(precision=600):
                true = REFERENCES[kernel.reference](gmpy2.mpfr(point[0])) if kernel.reference else real
                error = abs(computed - true)
                assert error <= form.bound, (seed, point, float(error), form.bound)
                assert math.isinf(form.relative_bound) or error <= form.relative_bound * abs(true), (seed, point)
                assert math.isinf(form.rounding_bound) or abs(computed - real) <= form.rounding_bound, (seed, point)
    return "bounded" if math.isfinite(result.as_written.bound) else "no bound"


def findings(seeds):
    found = Findings()
    for seed in seeds:
        try:
            found.note(trial(seed))
        except AssertionError as error:
            found.note("bounded", f"seed {seed}: {error}")
    return found
