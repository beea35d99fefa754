import math
import re

import numpy as np
import pytest

from fmacontract import InputError, amdgpu
from tests.harness import EXAMPLES, invoke, needs, run

COS = EXAMPLES / "amdgpu/cos.ll"
FLUSHING = "machineFunctionInfo:\n  mode:\n" + "".join(
    f"    {formats}-{half}-denormals: false\n" for formats in ("fp32", "fp64-fp16") for half in ("input", "output"))


def function(name, type_, operation, mode=""):
    inputs = "".join(f"    %{n}:_({type_}) = G_IMPLICIT_DEF\n" for n in range(3))
    return (f"---\nname: {name}\n{mode}body: |\n  bb.0:\n{inputs}    %3:_({type_}) = {operation}\n"
            "    S_NOP 0, implicit %3\n...\n")


def llc(text, cpu, step):
    return run("llc-22", "-mtriple=amdgcn", f"-mcpu={cpu}", f"-run-pass={step}", "-x=mir", "-o=-", stdin=text)


def arithmetic(mir):
    """Extensions are left out: llc merges those of equal values."""
    pattern = r"(?:nnan nsz )?G_(?:F(?:MUL|ADD|MAD|PTRUNC|COS|SIN)|FCONSTANT .*|INTRINSIC intrinsic\(\S+\))"
    return [sorted(re.findall(pattern, body)) for body in re.findall(r"^body:(.*?)^\.\.\.", mir, re.M | re.S)]


@needs("llc-22")
@pytest.mark.parametrize("cpu", ["tahiti", "fiji", "gfx900", "gfx1010", "gfx1030"])
def test_mir_is_lowered_as_by_llc(cpu):
    cases = [(type_, operation, mode) for type_ in ("s16", "s32", "s64", "<2 x s16>", "<3 x s32>")
             for operation in ("nnan nsz G_FCOS %0", "G_FSIN %1", "nnan nsz G_FMAD %0, %1, %2")
             for mode in ("", FLUSHING)]
    # Undefined operands would let llc fold the arithmetic away.
    text = re.sub(r"%(\d):_\((.*)\) = G_IMPLICIT_DEF", r"%1\1:_(p1) = G_IMPLICIT_DEF\n    %\1:_(\2) = G_LOAD %1\1 :: "
                  r"(volatile load (\2), align 16, addrspace 1)",
                  "".join(function(f"f{index}", *case) for index, case in enumerate(cases)))
    assert arithmetic(llc(amdgpu.legalize(text, mcpu=cpu).text, cpu, "none")) == arithmetic(llc(text, cpu, "legalizer"))


def test_only_the_lowered_line_changes():
    text = function("f", "s32", "G_FSIN %0, debug-location !7 ; why").replace("\n", "\r\n")
    new = ("%4:_(s32) = G_FCONSTANT float 0x3FC45F3060000000, debug-location !7\r\n"
           "    %5:_(s32) = G_FMUL %0, %4, debug-location !7\r\n"
           "    %3:_(s32) = G_INTRINSIC intrinsic(@llvm.amdgcn.sin), %5")
    assert amdgpu.legalize(text, mcpu="gfx900").text == text.replace("%3:_(s32) = G_FSIN %0", new)


def test_the_options_give_the_mode_of_a_function_without_one():
    text = function("f", "s32", "G_FMAD %0, %1, %2")
    assert amdgpu.legalize(text, mcpu="fiji", denormal_fp_math_f32="preserve-sign").text == text
    assert amdgpu.legalize(text, mcpu="fiji")[0].steps == ("fmul", "fadd")


def test_what_cannot_be_lowered_is_reported():
    done = invoke("amdgpu", "legalize", "-", "--mcpu=fiji", stdin=function("f", "s128", "G_FCOS %0"))
    assert (done.exit_code, "unsupported" in done.stderr, "G_FCOS %0" in done.stdout) == (3, True, True)
    with pytest.raises(InputError, match=r":8:17: G_FCOS needs"):
        amdgpu.legalize(function("f", "s32", "G_FCOS %0, %1"), mcpu="fiji")


@needs("llc-22")
@pytest.mark.parametrize("cpu", ["tahiti", "fiji", "gfx1100"])
def test_lowered_ir_compiles_to_the_instructions_of_the_original(cpu):
    types = {"float": "f32", "half": "f16", "<2 x float>": "v2f32", "bfloat": "bf16"}
    text = "".join(f"define {type_} @f{suffix}({type_}) {{\n  %2 = tail call nnan {type_} @llvm.cos.{suffix}({type_} "
                   f"noundef %0)\n  call {type_} @llvm.sin.{suffix}({type_} %2), !fpmath !0\n  ret {type_} %3\n}}\n"
                   for type_, suffix in types.items()) + "!0 = !{float 2.5}\n"
    lowered = amdgpu.legalize(text, mcpu=cpu).text
    assert "@llvm.cos" not in lowered and "fmul nnan" in lowered

    def trigonometry(ir):
        assembly = run("llc-22", "-mtriple=amdgcn", f"-mcpu={cpu}", stdin=ir)
        return sorted(re.findall(r"v_(?:cos|sin|fract)_f\d\d|0\.15915494|0x3e22f983", assembly))

    assert trigonometry(lowered) == trigonometry(text) != []


def test_the_scaling_alone_spoils_a_large_argument():
    (result,) = amdgpu.legalize(COS, mcpu="gfx900", range="1e6:1e6")
    assert (round(result.error.lowered, 4), round(result.error.true, 4)) == (0.9239, 0.9368)


@pytest.mark.parametrize("cpu", ["fiji", "gfx900"])
def test_the_worst_half_is_found_exactly(cpu):
    x = np.arange(0x63d1, dtype=np.uint16).view(np.float16)  # 0 to 1000
    errors = abs(np.sin(2 * np.pi * (x * np.float16(1 / (2 * math.pi))).astype(float)) - np.sin(x.astype(float)))
    (result,) = amdgpu.legalize(function("f", "s16", "G_FSIN %0"), mcpu=cpu, range=(0, 1000))
    assert result.error.exhaustive and result.error.input == errors.argmax()
    assert result.error.worst == pytest.approx(errors.max())


@pytest.mark.parametrize(("type_", "bounds"), [("s32", "-3.2:3.2"), ("s32", "-1e-3:0"), ("s64", "0:1e9")])
def test_the_bound_holds_and_is_close(type_, bounds):
    (result,) = amdgpu.legalize(function("f", type_, "G_FSIN %0"), mcpu="fiji", range=bounds)
    assert result.error.bound / 5 < result.error.worst <= result.error.bound


@pytest.mark.parametrize("bounds", ["1", "2:1", "a:b", "nan:1", "1:2:3"])
def test_a_bad_range(bounds):
    with pytest.raises(InputError, match="--range"):
        amdgpu.legalize(COS, range=bounds)
