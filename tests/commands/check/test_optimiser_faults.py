"""Each fault of LLVM's optimiser that the manual lists is confirmed by running the code before and after the pass."""

import pytest

import fmacontract
from tests.harness import EXAMPLES, needs, run

FAULTS = sorted((EXAMPLES / "passes").glob("*.ll"))


def bits_returned(text, fault, folder):
    """By the function that `fault` names, on its witness, with no optimisation.

    On AArch64, whose fminnm tells a signalling NaN from a quiet one.
    """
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
    run("llc-22", "-O0", "-mtriple=aarch64-linux-gnu", "-filetype=obj", "-o", folder / "program.o", stdin=text + main)
    run("aarch64-linux-gnu-gcc", "-static", folder / "program.o", "-lm", "-o", folder / "program")
    return int(run("qemu-aarch64", folder / "program"))


@needs("llc-22", "opt-22", "aarch64-linux-gnu-gcc", "qemu-aarch64")
@pytest.mark.parametrize("path", FAULTS, ids=lambda path: path.stem)
def test_the_machine_gives_both_results_of_the_witness(path, tmp_path):
    (fault,) = [result for result in fmacontract.check(path, passes="instcombine") if result.verdict == "wrong"]
    optimised = run("opt-22", "-S", "-passes=instcombine", path)
    ran = [bits_returned(text, fault, tmp_path) for text in (path.read_text(), optimised)]
    fmt, told = fault.witness.source.type, [fault.witness.source.lanes[0], fault.witness.target.lanes[0]]
    ran, told = (["nan" if fmt.is_nan(bits) else bits for bits in results] for results in (ran, told))
    assert ran == told and ran[0] != ran[1]
