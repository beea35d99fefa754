"""How many runs `blame` needs, and how much slower a run is with every fused instruction split."""

import math
import random
import subprocess
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import fmacontract
from benchmarks.figures import Figure
from benchmarks.timing import by_the_processor, in_turns, usage
from fmacontract.commands.blame.suspects import Suspects
from fmacontract.frontends.c.sources import Sources

LINES = 1000
KERNELS = {
    "n bodies": """
        static double p[256][3], v[256][3];
        for (int i = 0; i < 256 * 3; i++) p[i / 3][i % 3] = sin(i * argc);
        for (int step = 0; step < 300; step++)
          for (int i = 0; i < 256; i++) {
            for (int j = 0; j < 256; j++) {
              double x = p[j][0] - p[i][0], y = p[j][1] - p[i][1], z = p[j][2] - p[i][2];
              double d = x * x + y * y + z * z + 0.01, f = 1e-6 / (d * sqrt(d));
              v[i][0] += f * x, v[i][1] += f * y, v[i][2] += f * z;
            }
            for (int k = 0; k < 3; k++) p[i][k] += 0.01 * v[i][k];
          }
        printf("%a", p[0][0]);""",
    "a matrix product": """
        static double a[200][200], b[200][200], c[200][200];
        for (int i = 0; i < 200 * 200; i++) a[i / 200][i % 200] = b[i % 200][i / 200] = 1.0 / (i + argc);
        for (int round = 0; round < 100; round++)
          for (int i = 0; i < 200; i++)
            for (int k = 0; k < 200; k++)
              for (int j = 0; j < 200; j++) c[i][j] += a[i][k] * b[k][j];
        printf("%a", c[argc][argc]);""",
    "a polynomial": """
        double s = 0;
        for (int i = 0; i < 30000000; i++) {
          double x = 1.0 / (i + argc);
          s += 1 + x * (0.9 + x * (0.8 + x * (0.7 + x * (0.6 + x * (0.55 + x * (0.4 + x * (0.3 + x * 0.2)))))));
        }
        printf("%a", s);""",
}


def build(folder: Path, body: str, before: str = "") -> Path:
    source = f"#include <math.h>\n#include <stdio.h>\n{before}\nint main(int argc, char **argv) {{\n{body}\n}}\n"
    (folder / "a.c").write_text(source)
    subprocess.run(["gcc", "-O2", "-g", "-march=haswell", "a.c", "-lm", "-o", "a"], cwd=folder, check=True)
    return folder / "a"


def runs_needed(folder: Path, guilty_count: int) -> Figure:
    guilty = random.Random(guilty_count).sample(range(LINES), guilty_count)
    steps = "".join(f"r[{number}] = a * b - c;\n" for number in range(LINES))
    program = build(folder, f"{steps}return {' || '.join(f'r[{number}] != 0' for number in guilty)};",
                    f"volatile double a = 0.1, b = 0.7, c = 0.1 * 0.7, r[{LINES}];")
    report = fmacontract.blame([program])
    assert sorted(line.text for line in report) == sorted(f"r[{number}] = a * b - c;" for number in guilty)
    return Figure(f"`blame`: runs for {guilty_count} guilty of {LINES:,} lines", report.runs,
                  math.floor(2 * guilty_count * math.log2(LINES) + 10))


def slowdown(folder: Path, name: str) -> Figure:
    program, split = build(folder, KERNELS[name]), folder / "split"
    suspects = Suspects(Sources(), include_written=False)
    suspects.gather(str(program), ())
    (copy,) = suspects.copies.values()
    copy.write(split)
    copy.choose(split, {site.address for sites in suspects.lines for site in sites})
    split.chmod(0o700)
    times = by_the_processor(*in_turns(partial(usage, split), partial(usage, program), turns=15))
    return Figure(f"`blame`: a run of {name} with every line split, against its own", times.ratio, 2.5,
                  detail=str(times))


def measure() -> Iterable[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        for guilty_count in (1, 3, 20):
            yield runs_needed(Path(folder), guilty_count)
        for name in KERNELS:
            yield slowdown(Path(folder), name)
