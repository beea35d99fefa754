"""`check` proves what `opt` did to loops that clang compiled with every flag."""

import pytest

from fmacontract import check, optimize
from tests.harness import needs, run

SOURCE = """
double recur(double x, double y, double step, int n) {
  double k = step * y + 2, previous = y, total = 0;
  for (int i = 0; i < n; i++) {
    double next = x * k - previous;
    total += next * (k - step) - x * k / y;
    previous = x, x = next > 0 ? next : next * step + y;
  }
  return total;
}
void scale(float *c, const float *a, float s, float t, int n) {
  float k = s * t + 1.5f;
  for (int i = 0; i < n; i++) c[i] += k * a[i];
}
"""


@needs("clang-22")
@pytest.mark.parametrize("options", [{}, {"pin": True}, {"policy": "fewest"}], ids=str)
def test_every_function_is_proved(options):
    text = run(
        "clang-22",
        "--target=x86_64-linux-gnu",
        "-march=haswell",
        "-O2",
        "-ffast-math",
        "-S",
        "-emit-llvm",
        "-xc",
        "-",
        "-o",
        "-",
        stdin=SOURCE,
    )
    assert [result.verdict for result in check(text, optimize(text, **options).text)] == ["allowed", "allowed"]
