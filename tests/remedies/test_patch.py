"""Patches are applied, compiled and run."""

import shutil
from pathlib import Path

import pytest

from fmacontract.ir.places import Location, Place
from fmacontract.remedies.patch import make_patch
from fmacontract.toolchain.builds import Compilation
from tests.fusing import FUSING, fused_places, needs_fma
from tests.harness import needs, run

pytestmark = needs("git")
STRICT = ("-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def place(file, line):
    return Place(Location(str(file), line, 0))


def marked(word):
    return {(path.name, number) for path in Path().glob("shapes.*")
            for number, line in enumerate(path.read_text().splitlines(), 1) if line.endswith(f"/* {word} */")}


def apply(diff):
    Path("fix.diff").write_bytes(diff.encode(errors="surrogateescape"))
    run("git", "apply", "fix.diff")


def patched(text, *lines, name="a.c", flags=None):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    compilations = [Compilation(Path(name).absolute(), Path.cwd(), ("gcc", *flags))] if flags else []
    made = make_patch([place(name, line) for line in lines], compilations)
    if made.diff:
        apply(made.diff)
    return Path(name).read_bytes().decode(errors="surrogateescape"), " ".join(made.notes)


@needs_fma
@needs("gcc", "g++", "clang-22", "aarch64-linux-gnu-gcc")
@pytest.mark.parametrize("names", [("shapes.c", "shapes.h"), ("shapes.cpp",)])
def test_just_those_lines_stop_fusing_under_each_compiler_and_mode(names):
    for name in names:
        shutil.copy(Path(__file__).with_name(name), name)
    source, standard = names[0], "-std=c++11" if len(names) == 1 else "-std=c99"

    def output(*flags):
        run("gcc", *FUSING, *flags, source, "-lm", "-o", "a")
        return run("./a")

    unfused = output("-ffp-contract=off")
    assert output() != unfused
    apply(make_patch(place(*line) for line in marked("patch")).diff)
    assert output() == unfused
    builds = [("gcc", *FUSING, "-O3"), ("clang-22", *FUSING), ("clang-22", *FUSING, "-ffp-contract=on")]
    if source == "shapes.c":
        builds.append(("clang-22", "-O2", "-g", "--target=aarch64-linux-gnu", "-ffp-contract=fast"))
    for build in builds:
        run(*build, *STRICT, standard, "-c", source, "-o", "a.o")
        fused = {(Path(each.location.file).name, each.location.line) for each in fused_places("a.o")}
        assert not fused & marked("patch") and marked("keep") <= fused, build


@pytest.mark.parametrize(("line", "expected"), [
    ("y[i + 1] = a * x[i] + y[i];", "y[i + 1] = UNFUSED(a * x[i]) + y[i];"),
    ("s += (a * x[i]);", "s += UNFUSED(a * x[i]);"),
    ("a -= s + 1;", "a = UNFUSED(a) - (s + 1);"),
    ("*y++ += i ? a * a : s;", "*y++ += UNFUSED(i ? a * a : s);"),
    ("s = *(x + i) * a - sqrt(a) + i * 2;", "s = UNFUSED(*(x + i) * a) - sqrt(a) + i * 2;"),
    ('puts("a * a + a"); s = a*a+1e+3; // a * a + a', 'puts("a * a + a"); s = UNFUSED(a*a)+1e+3; // a * a + a'),
    ("v = _mm_add_pd(_mm_mul_pd(v, v), _mm_set1_pd(1));", "v = _mm_add_pd(UNFUSED(_mm_mul_pd(v, v)), _mm_set1_pd(1));"),
    ("s = ((pair){a, s}).x * a + 1;", "s = UNFUSED(((pair){a, s}).x * a) + 1;"),
    ("s = (pair){a, s}.x * a + 1;", "s = UNFUSED(((pair){a, s}.x * a)) + 1;")])
def test_only_what_may_be_a_product_is_wrapped(line, expected):
    text, _ = patched(f"void f(double a, const double *x, double *y, int i) {{\ndouble s = 0;\n{line}\n}}\n", 3)
    assert text.splitlines()[-2] == expected


def test_a_macro_that_mostly_needs_it_is_changed_where_it_stands():
    uses = "".join(f"double f{n}(double a) {{ return M(a); }}\n" for n in range(30))
    text, notes = patched(f"#define M(a) ((a) * (a) + 1)\n{uses}", *range(2, 25))
    assert text.endswith(f"#define M(a) (UNFUSED((a) * (a)) + 1)\n{uses}") and "changes them all" in notes


def test_no_patch_changes_how_a_macro_groups_its_arguments():
    source = "#define M(a, b) 1 - a * b\ndouble f(double a, double b) { return M(a + 1, b); }\n"
    text, _ = patched(source, 2)
    assert "1 - UNFUSED" not in text


def test_a_file_keeps_its_mark_its_line_ends_and_its_other_bytes():
    text, _ = patched(b"\xef\xbb\xbf/* caf\xe9 */\r\ndouble f(double a) { return a * a + 1; }", 2, name="a b.c")
    assert text.startswith("\ufeff/* caf\udce9 */\r\n") and text.endswith("return UNFUSED(a * a) + 1; }")
    assert text.count("\n") == text.count("\r\n")


def test_a_patched_file_can_be_patched_again():
    text, _ = patched("double f(double a) { return a * a + 1; }\ndouble g(double a) { return a * a + 2; }\n", 1)
    count = len(text.splitlines())
    again, _ = patched(text, count - 1, count)
    assert again == text.replace("a * a + 2", "UNFUSED(a * a) + 2")


@needs_fma
@needs("gcc")
def test_compiling_finds_a_product_that_came_through_memory():
    text, notes = patched("static double g(double *p, double a) { return a * a + *p; }\n"
                          "double f(double a) { double t = a * 3; return g(&t, a); }\n", 1, flags=FUSING)
    assert "UNFUSED(a * a) + UNFUSED(*p)" in text and "no fusion is left on 1 line" in notes


@needs_fma
@needs("gcc")
def test_compiling_finds_the_lines_behind_a_vector_instruction():
    source = ("typedef struct { float x, y; } pair;\npair f(pair a, pair b) {\n  float p = a.x * b.x + 1;\n"
              "  float q = a.y * b.y + 2;\n  return (pair){p, q};\n}\n")
    Path("a.c").write_text(source)
    run("gcc", *FUSING, "-O3", "-c", "a.c")
    (vector,) = fused_places("a.o")
    text, notes = patched(source, vector.location.line, flags=(*FUSING, "-O3"))
    assert "UNFUSED(a.x * b.x)" in text and "UNFUSED(a.y * b.y)" in text and "also covers" in notes


def test_without_a_compiler_a_line_with_no_sum_is_followed_back():
    text, notes = patched("static double g(double a) { return a * a - 1; }\ndouble f(double a, double *r) {\n"
                          "  double p = g(a);\n  r[0] = a * a + 2;\n  return p;\n}\n", 5)
    assert "UNFUSED(a * a) - 1" in text and "= a * a + 2" in text and "also covers a.c:1," in notes


@needs_fma
@needs("gcc")
def test_a_patch_that_fails_or_cannot_be_compiled_is_not_called_verified():
    _, notes = patched("_Complex double f(_Complex double z, _Complex double w) { return z * w; }\n", 1, flags=FUSING)
    assert "still fused after the patch: a.c:1" in notes and "verified" not in notes
    _, notes = patched("#include <lost.h>\ndouble f(double a) { return a * a + 1; }\n", 2, flags=FUSING)
    assert "not verified" in notes and "lost.h" in notes


@pytest.mark.parametrize(("name", "remedy"), [("k.cu", "__fmul_rn"), ("k.py", "enable_fp_fusion=False"),
                                              ("k.F90", "VOLATILE"), ("k.rs", "mul_add"), ("k.go", "float64(a*b)"),
                                              ("lost.c", "not there"), ("/usr/include/complex.h", "system's header")])
def test_other_lines_get_a_remedy(name, remedy):
    made = make_patch([place(name, 3)])
    assert made.diff == "" and f"{name}:3" in made.notes[0] and remedy in made.notes[0]


def test_sources_outside_the_folder_are_named_from_their_own(folder, monkeypatch):
    Path("a.c").write_text("double f(double a) { return a * a + 1; }\n")
    Path("build").mkdir()
    monkeypatch.chdir("build")
    made = make_patch([place("../a.c", 1)])
    assert made.diff.startswith("--- a/a.c\n") and f"apply the patch in {folder}" in made.notes[-1]
