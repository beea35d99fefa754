"""Holds `audit`'s screen against its examination: in a function that the sketch clears, nothing may be found."""

import random
import subprocess
from collections import Counter

from fmacontract.analysis.harms import Examination
from fmacontract.analysis.screening import may_harm
from fmacontract.analysis.sites import fused_sites
from fmacontract.machine.lifters import lift_listing, sketch_listing
from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.support import files
from semantics.environment import Environment

COMPILERS = ("gcc -O2 -march=haswell", "gcc -O3 -march=skylake-avx512", "aarch64-linux-gnu-gcc -O3",
             "clang-22 --target=x86_64-linux-gnu -O3 -march=skylake-avx512",
             "clang-22 --target=x86_64-linux-gnu -O0 -march=haswell", "clang-22 --target=aarch64-linux-gnu -O2",
             "clang-22 --target=aarch64-linux-gnu -O0", "clang-22 --target=riscv64-linux-gnu -O2",
             "clang-22 --target=riscv64-linux-gnu -O0")
# Each makes a value from earlier ones. Those that carry it take it through memory, a call, a branch or a loop.
PLAIN = ("{0} * {1} + {2}", "{0} * {1} - {2}", "{2} - {0} * {1}", "{0} + {1}", "{0} - {1}", "{0} * 1.5f + {1}")
CARRYING = ("-{0}", "n > 3 ? {0} : {1}", "(q[1] = {0}, r[0] = 1, q[1])", "(*q++ = {0}, r[1] = 2, q[-1])",
            "(q[n] = {0}, r[2] = 3, q[n])", "(other(), {0})", "(kept = {0}, r[0] = 1, kept)", "(double){0} + 0.25",
            "({{ volatile T spilled = {0}; spilled; }})", "({{ T pair[2] = {{{0}, {1}}}; pair[n & 1]; }})",
            "({{ T s = {0}; for (long i = 0; i < n; i++) s += p[i] * {1}; s; }})",
            "({{ for (int i = 0; i < 8; i++) r[i] = p[i] * {0} + {1}; r[5]; }})")
TELLING = ("{0} * {1}", "{0} / {1}", "ROOT({0})", "{0} > 0 ? 2 : {1}", "(T)(int){0}", "{0} * {1} - {2} * {3}",
           "({0} * {1} + {2}) - {0} * {1}", "{0} * 4097 - ({0} * 4097 - {0})", "({0} / {1}) * {1} - {0}",
           "{0} * {1} + {2} * {3}", "{2} - {0} * {0} * {3}", "EXP({0} * {1} - {2})")


def random_function(name, generator):
    type_, suffix = generator.choice((("float", "f"), ("double", "")))
    kinds = [PLAIN] * generator.randint(1, 4) + [CARRYING] * generator.randint(0, 3)
    generator.shuffle(kinds)
    if generator.random() < 0.6:
        kinds.insert(generator.choice((len(kinds), generator.randrange(len(kinds)))), TELLING)
    values, lines = ["x", "y", "z", "p[0]", "p[1]"], []
    for index, kind in enumerate(kinds):
        operands = [values[-1], *generator.sample(values[:-1], 3)]
        if generator.random() < 0.4:
            generator.shuffle(operands)
        lines.append(f"  T t{index} = {generator.choice(kind).format(*operands)};")
        values.append(f"t{index}")
    text = "\n".join([f"T {name}(const T *p, T *q, T *r, T x, T y, T z, long n) {{", *lines,
                      f"  return {values[-1]};", "}\n"])
    spelled = {"ROOT": f"__builtin_sqrt{suffix}", "EXP": f"__builtin_exp{suffix}", "kept": f"kept_{type_}", "T": type_}
    for word, spelling in spelled.items():
        text = text.replace(word, spelling)
    return text


def compare(path):
    """Counts the functions by what the screen and the examination say, and lists those where they disagree."""
    counts, faults = Counter(), []
    for code in read_machine_code(files.read(path)):
        for listing in code.fusing():
            sketch, function = sketch_listing(code, listing), lift_listing(code, listing)
            sites = fused_sites(function)
            is_harmed = bool(Examination(function, sites, Environment()).harms())
            is_cleared = not may_harm(sketch.values)
            counts["cleared" if is_cleared else "harmed" if is_harmed else "examined in vain"] += 1
            if is_cleared and (is_harmed or set(map(function.module.origin.code, sites)) != set(sketch.fused_lines)):
                faults.append(listing.name)
    return counts, faults


def run(compiler, seeds, folder):
    source, built = folder / "screened.c", folder / "screened.o"
    source.write_text("void other(void);\nfloat kept_float;\ndouble kept_double;\n"
                      + "".join(random_function(f"f{seed}", random.Random(seed)) for seed in seeds))
    subprocess.run([*compiler.split(), "-c", source, "-o", built], check=True)
    return compare(built)
