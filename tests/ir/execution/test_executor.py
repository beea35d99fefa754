"""The symbolic run against the concrete one, and what each tells its users."""

import random
from collections import defaultdict

import pytest

from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.execution.concrete import Run, StillRunning, UndefinedBehaviour
from fmacontract.ir.execution.executor import execute
from fmacontract.ir.execution.state import Options
from fmacontract.ir.execution.world import World
from semantics.environment import Environment
from semantics.evaluation import evaluate

NESTED = """define i32 @f(i32 %n, i32 %m) {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 1, %entry ], [ %more, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %k, %goes_on ]
  %part = phi i32 [ %sum, %outer ], [ %more, %goes_on ]
  %more = mul i32 %part, 3
  %large = icmp ugt i32 %more, 2000
  br i1 %large, label %end, label %goes_on
goes_on:
  %k = add i32 %j, 1
  %again = icmp ult i32 %k, %m
  br i1 %again, label %inner, label %latch
latch:
  %next = add i32 %i, 1
  %repeat = icmp ult i32 %next, %n
  br i1 %repeat, label %outer, label %end
end:
  %quotient = udiv i32 %more, %n
  %r = add i32 %quotient, %j
  ret i32 %r
}
"""


def function_of(text):
    return parse_module(text, whole=True).function()


def run(function, *arguments, **options):
    given = {parameter: (bits,) for parameter, bits in zip(function.parameters, arguments, strict=True)}
    return Run(function, Environment(), **options).call(given)


def test_unrolled_loops_give_what_a_run_gives_or_say_that_they_go_on():
    function = function_of(NESTED)
    execution = execute(function, Options(unroll=3), World(has_poison=False))
    finished = 0
    for n in range(1, 6):
        for m in range(6):
            unfinished, result = evaluate([execution.unfinished, *execution.result], {"n": n, "m": m}, Environment())
            assert unfinished or (result,) == run(function, n, m)
            finished += not unfinished
    assert 12 <= finished < 30


def test_both_runs_find_undefined_behaviour():
    function = function_of(NESTED)
    (condition, cause), = execute(function, Options(unroll=1), World(has_poison=False)).undefined.items()
    assert cause.name == "quotient"
    assert [evaluate([condition], {"n": n, "m": 0}, Environment()) for n in (0, 1)] == [(1,), (0,)]
    with pytest.raises(UndefinedBehaviour):
        run(function, 0, 0)
    with pytest.raises(StillRunning):
        run(function, 5, 5, max_steps=20)


@pytest.mark.parametrize("layout", ["e", "E"])
def test_overlapping_accesses_of_any_size_keep_their_bytes(layout):
    rng = random.Random(layout)
    for _ in range(12):
        lines = ["%s = alloca [24 x i8]", "call void @llvm.memset.p0.i64(ptr %s, i8 -86, i64 24, i1 false)",
                 "%index = and i64 %i, 7"]
        for number in range(4):
            offset, width = rng.choice(("%index", rng.randrange(12))), rng.choice((8, 16, 32, 64))
            lines += [f"%at{number} = getelementptr i8, ptr %s, i64 {offset}",
                      f"store i{width} {rng.getrandbits(width - 1)}, ptr %at{number}, align 1"]
        lines[-1] = f"%r = load i{width}, ptr %at3, align 1\nret i{width} %r"
        function = function_of(
            f'target datalayout = "{layout}"\ndefine i{width} @f(i64 %i) {{\n' + "\n".join(lines) + "\n}"
        )
        result = execute(function, world=World(has_poison=False)).result
        for index in range(8):
            assert evaluate(result, defaultdict(int, i=index), Environment()) == run(function, index)
