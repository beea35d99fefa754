"""Each fault of LLVM's optimiser that the manual lists is confirmed by running the code before and after the pass."""

import pytest

import fmacontract
from tests.harness import EXAMPLES, needs, run

FAULTS = sorted((EXAMPLES / "passes").glob("*.ll"))


def bits_returned(text, fault, folder):
    """By the function that `fault` names, on its witness, compiled with no optimisation."""
    arguments = ", ".join(f"{value.type} bitcast (i{value.type.width} {value.lanes[0]} to {value.type})"
                          for value in fault.witness.inputs.values())
    result = fault.witness.source.type
    main = f"""@format = constant [5 x i8] c"%llu\\00"
        declare i32 @printf(ptr, ...)
        define i32 @main() {{
          %result = call {result} @{fault.name}({arguments})
          %bits = bitcast {result} %result to i{result.width}
          %wide = {"zext" if result.width < 64 else "bitcast"} i{result.width} %bits to i64
          call i32 (ptr, ...) @printf(ptr @format, i64 %wide)
          ret i32 0
        }}"""
    run("clang-22", "-w", "-O0", "-x", "ir", "-", "-lm", "-o", folder / "program", stdin=text + main)
    return int(run(folder / "program"))


@needs("clang-22", "opt-22")
@pytest.mark.parametrize("path", FAULTS, ids=lambda path: path.stem)
def test_the_machine_gives_both_results_of_the_witness(path, tmp_path):
    (fault,) = [result for result in fmacontract.check(path, passes="instcombine") if result.verdict == "wrong"]
    optimised = run("opt-22", "-S", "-passes=instcombine", path)
    ran = [bits_returned(text, fault, tmp_path) for text in (path.read_text(), optimised)]
    assert ran == [fault.witness.source.lanes[0], fault.witness.target.lanes[0]] and ran[0] != ran[1]
