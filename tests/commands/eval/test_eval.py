import json
import random

import pytest

from fmacontract import InputError, evaluate
from fmacontract.commands.eval.command import as_text
from tests.harness import invoke

FMA = "%r = call float @llvm.fma.f32(float %a, float %b, float %c)\n"
POWER = """define double @power(double %x, i32 %n) {
entry:
  switch i32 %n, label %loop [ i32 0, label %done
                               i32 -1, label %never ]
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %p = phi double [ 1.0, %entry ], [ %q, %loop ]
  %q = fmul double %p, %x
  %next = add nuw nsw i32 %i, 1
  %stop = icmp eq i32 %next, %n
  br i1 %stop, label %done, label %loop
never:
  unreachable
done:
  %r = phi double [ 1.0, %entry ], [ %q, %loop ]
  ret double %r
}
"""


def values(source, inputs, **options):
    return [result.to_json()["value"] for result in evaluate(source, inputs, **options)]


def test_fmuladd_is_a_multiply_and_an_add_and_fma_rounds_once():
    row = [{"a": 1 + 2**-12, "b": "0x3f800800", "c": -1}]
    assert values(FMA, row) == ["0x3a000400"]
    assert values(FMA.replace("fma", "fmuladd"), row) == ["0x3a000000"]


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [
        ("rn", ["0x3eaaaaab", "0xbeaaaaab"]),
        ("rz", ["0x3eaaaaaa", "0xbeaaaaaa"]),
        ("rm", ["0x3eaaaaaa", "0xbeaaaaab"]),
        ("rp", ["0x3eaaaaab", "0xbeaaaaaa"]),
    ],
)
def test_rounding_modes(rounding, expected):
    assert values("%r = fdiv float %a, 3.0\n", "a\n1\n-1\n", rounding=rounding) == expected


def test_flushing_follows_the_mode_and_the_tininess_model():
    product, row = "%r = fmul float %a, %b\n", "a,b\n0x3f7fffff,0x00800000\n"
    assert values(product, row) == ["0x00800000"]
    assert values(product, row, denormal_fp_math="preserve-sign") == ["0x00000000"]
    assert values(product, row, denormal_fp_math="preserve-sign", tininess="in-format") == ["0x00800000"]


def test_a_dynamic_mode_must_be_named():
    function = 'define float @f(float %a) "denormal-fp-math"="dynamic" {\n %r = fadd float %a, %a\n ret float %r\n}\n'
    assert values(function, "a\n0x1\n", denormal_fp_math="ieee") == ["0x00000002"]
    assert values(function, "a\n0x1\n", denormal_fp_math="preserve-sign") == ["0x00000000"]
    with pytest.raises(InputError, match="dynamic denormal mode"):
        values(function, "a\n1\n")


def test_branches_and_loops_are_followed():
    assert [r.to_json()["decimal"] for r in evaluate(POWER, "x,n\n1.5,3\n7,0\n")] == ["3.375", "1.0"]
    with pytest.raises(InputError, match="reaches 'unreachable' on line 13"):
        values(POWER, "x,n\n2,-1\n")


def test_an_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr("fmacontract.commands.eval.runs.MAX_STEPS", 50)
    with pytest.raises(InputError, match="still running after 50 steps"):
        values(POWER, "x,n\n1,-2\n")


TABLE = """@t = constant [4 x float] [float 1.0, float 2.5, float -0.0, float 4.0]
define float @twice(float %x) {
  %r = fadd float %x, %x
  ret float %r
}
define float @f(float %x, i32 %i) {
  %s = alloca float
  %k = and i32 %i, 3
  %p = getelementptr [4 x float], ptr @t, i32 0, i32 %k
  %v = load float, ptr %p
  store float %v, ptr %s
  %neg = fcmp olt float %x, 0.0
  br i1 %neg, label %flip, label %end
flip:
  %d = call float @twice(float %x)
  %q = fdiv nnan float %d, %v
  store float %q, ptr %s
  br label %end
end:
  %w = load float, ptr %s
  %r = call float @llvm.fma.f32(float %w, float %x, float %v)
  ret float %r
}
"""


def test_tables_the_stack_and_defined_callees_are_run():
    assert values(TABLE, "x,i\n2,1\n-1,7\n", function="f") == ["0x40f00000", "0x40900000"]


@pytest.mark.parametrize(("source", "function", "count"), [(TABLE, "f", "i"), (POWER, "power", "n")])
@pytest.mark.parametrize("rounding", ["rn", "rm"])
def test_many_rows_give_what_each_gives_alone(source, function, count, rounding):
    rng = random.Random(3)
    cells = [f"{rng.uniform(-3, 3) * 10.0 ** rng.randint(-44, 38):.9g}" for _ in range(20)]
    # The last lies just above the midpoint of two floats, by less than a double can show.
    cells += ["-0", "1e999", "1.00000005960464477539062500001"]
    rows = [f"{cell},{rng.choice((0, 1, 2, 3, 70))}\n" for cell in cells]
    together = evaluate(source, f"x,{count}\n{''.join(rows)}", function=function, rounding=rounding)
    alone = [evaluate(source, [{"x": row.split(",")[0].replace("1e999", "inf"), count: row.split(",")[1]}],
                      function=function, rounding=rounding)[0].value for row in rows]
    assert [result.value for result in together] == alone
    assert as_text(together) == "".join(f"{value}\n" for value in alone)


def test_a_column_of_decimals_is_rounded_once():
    assert values("%r = fneg float %a\n", "a\n1.00000005960464477539062500001\n") == ["0xbf800001"]


def test_vectors_poison_and_loads():
    function = "%x = load <2 x half>, ptr %q\n%r = fadd nnan <2 x half> %x, %v\n"
    assert values(function, "x[0],x[1],v\n1,inf,<2 -inf>\n") == [["0x4200", "poison"]]
    assert values(function, [{"x": [1, 2], "v": ["0x3c00", 0.5]}]) == [["0x4000", "0x4100"]]
    with pytest.raises(InputError, match=r"no column for 'x' \(the load on line 1\)"):
        values(function, "v\n1 2\n")


@pytest.mark.parametrize(
    "table",
    [
        "a,b,c\n1.5,2,-0.25",
        "\ufeffa,b,c\r\n1.5,2,-0.25\r\n",
        "a,b,c\r1.5,2,-0.25\r\n",
        '"a","b","c"\n"1.5","2","-0.25"\n',
        "a;b;c\n1,5;2;-0,25\n",
        "sep=;\na;b;c\n1.5;2;-0.25\n",
        "a\tb\tc\n1.5\t2\t-0.25\n",
        'a,b,c\n"1,5",2,"-0,25"\n',
        "Trial run,,\n\nc,b,a\n-0.25,2,1.5\n,,\n",
        "%a, %b, %c,\n 1.5E+00, 2., \N{MINUS SIGN}.25,\n",
        "A,B,C\n1.5,2,-0.25\n",
        "A,a,b,c\n9,1.5,2,-0.25\n",
        "note,a,b,c\nhello,0x3FC00000,0x1p1,-0.25\n",
    ],
)
def test_csv_as_spreadsheets_save_it(table):
    assert values(FMA, table) == ["0x40300000"]


@pytest.mark.parametrize(
    ("table", "line", "cause"),
    [
        ("\n", None, "empty"),
        ("1,2,3\n4,5,6\n", 1, "no column for 'a', 'b', 'c'"),
        ("a,b,c,a\n1,2,3,4\n", 1, "two columns"),
        ("a,b,c\n1,2\n", 2, "column 'c': the cell is empty"),
        ("a,b,c\n1,2,3\n1,5,2,3\n", 3, "more cells"),
        ("a,b,c\n1,two,3\n", 2, "'two' is not a number"),
        ("a,b,c\n1,2,0x3ff0000000000000\n", 2, "more than the 32 bits"),
        ('a,b,c\n"1,234",2,3\n', 2, "may group thousands"),
        ("a;b;c\n1.234;2,5;3\n", 2, "may group thousands"),
    ],
)
def test_bad_csv_names_its_line_and_cause(table, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        values(FMA, table)
    assert caught.value.line == line


def test_mutated_csv_gives_results_or_a_message():
    rng, answered = random.Random(2), 0
    for _ in range(300):
        text = list('a,b,c\n1.5,"2",0x3f800000\n-inf,1e-3,7\n')
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice([*',;"\n\r\t.e-x0 <²', "", "9" * 400])
        try:
            answered += bool(values(FMA, "".join(text) + "\n"))
        except InputError as error:
            assert error.file == "<text>"
    assert 10 < answered < 290


def test_the_command(tmp_path):
    path = tmp_path / "two.ll"
    path.write_text(POWER + "define void @other() {\n ret void\n}\n")
    arguments = "eval", path, "--inputs", "-"
    assert invoke(*arguments, "--function", "power", stdin="n,x\n2,3\n").stdout == "0x4022000000000000 (9.0)\n"
    report = json.loads(invoke(*arguments, "--function=power", "--format=json", stdin="n,x,why\n2,3,no\n").stdout)
    assert report["results"] == [{"line": 2, "value": "0x4022000000000000", "decimal": "9.0"}]
    assert "ignored columns that name no input: why" in report["notes"][0]
    assert "this file defines power, other" in invoke(*arguments, stdin="n,x\n").stderr
    assert invoke(*arguments, "--function=other", stdin="n\n").exit_code == 2
