"""Written fmas and contractions, as GCC and clang place them."""

import pytest

from fmacontract.frontends.c.written import WrittenFmas
from tests.fusing import FUSING, fused_places, needs_fma
from tests.harness import needs, run

# Each line, with how many of its fused instructions are written and how many contracted.
LINES = {
    "double f1(double a, double b) { return fma(a, b, 1); }": (1, 0),
    "double f2(double a, double b) { return a * b + 2; /* not fma(a, b, 2) */ }": (0, 1),
    "double f3(double a, double b) { return fma(a, a, b) + a * b; }": (1, 1),
    "double f4(double a, double b) { return OUTER(a, b); }": (1, 0),
    "double f5(double a, double b) { return PLAIN(a, b); }": (0, 1),
    "float f6(float a, float b) { return -__builtin_fmaf(a, b, -6); }": (1, 0),
    "double f7(double fma, double b) { return fma * b - 7; }": (0, 1),
    "__m128d f8(__m128d a, __m128d b) { return _mm_fmadd_pd(a, b, a); }": (1, 0),
    "__m128d f9(__m128d a, __m128d b) { return _mm_sub_pd(_mm_mul_pd(a, b), a); }": (0, 1),
    'double f10(double a, double b) { __asm__("vfmadd231sd %1, %1, %0" : "+x"(a) : "x"(b)); return a; }': (1, 0),
}


@needs_fma
@pytest.mark.parametrize("compiler", [pytest.param(name, marks=needs(name)) for name in ("gcc", "clang-22")])
def test_each_instruction_is_told_apart(compiler, tmp_path):
    (tmp_path / "a.h").write_text("#include <math.h>\n#include <immintrin.h>\n#define INNER fma\n"
                                  "#define OUTER(a, b) INNER(a, b, 4)\n#define PLAIN(a, b) ((a) * (b) + 5)\n")
    (tmp_path / "a.c").write_text("\n".join(['#include "a.h"', *LINES]))
    run(compiler, *FUSING, "-c", "a.c", cwd=tmp_path)
    written, found = WrittenFmas(), {line: [0, 0] for line in LINES}
    for place in fused_places(tmp_path / "a.o"):
        line = (place.location, *place.inlined_at)[-1].line
        found[list(LINES)[line - 2]][written.reason(place) is None] += 1
    assert {line: tuple(counts) for line, counts in found.items()} == LINES


@needs_fma
@needs("gcc")
@pytest.mark.parametrize(("form", "reason"), [("__builtin_fmaf(a.%s, b.%s, 1)", "__builtin_fmaf"),
                                              ("a.%s * b.%s + 1", None)])
def test_vector_code_on_the_line_of_its_store_is_told_by_what_feeds_it(form, reason, tmp_path):
    (tmp_path / "a.c").write_text("typedef struct { float x, y; } pair;\npair f(pair a, pair b) {\n"
                                  f"  float p = {form % ('x', 'x')};\n  float q = {form % ('y', 'y')};\n"
                                  "  return (pair){p, q};\n}\n")
    run("gcc", *FUSING, "-O3", "-c", "a.c", cwd=tmp_path)
    (place,) = fused_places(tmp_path / "a.o")
    assert WrittenFmas().reason(place) == reason
    assert WrittenFmas().reason(place._replace(location=place.location._replace(line=5, column=0))) == reason
