"""The AMDGPU lifter, through `check`: on assembly written here, and on what the compiler gives."""

import random
import re

import pytest

from fmacontract import check
from fmacontract.toolchain import embedded
from semantics.formats import FORMATS
from tests.harness import EXAMPLES

FLUSH32 = {"denormal_fp_math_f32": "preserve-sign"}
compiles = pytest.mark.skipif(not embedded.available(), reason="needs llvmlite")


def function(header, *body, name="f"):
    """`header` has @ for the name; the last of `body` is returned."""
    result = header.partition(" @")[0].removeprefix("amdgpu_ps ").removeprefix("amdgpu_vs ").removeprefix("amdgpu_gfx ")
    lines = "".join(f"  %{index} = {line}\n".replace("%", "%t", 1) for index, line in enumerate(body))
    return f"define {header.replace('@', '@' + name)} {{\n{lines}  ret {result} %t{len(body) - 1}\n}}\n"


def compiled(ir, cpu, **options):
    return check(ir, llc=True, mtriple="amdgcn--", mcpu=cpu, **options)


@pytest.fixture
def written(tmp_path):
    def judge(ir, *instructions, cpu="gfx900", **options):
        path = tmp_path / "f.s"
        path.write_text("f:\n" + "".join(f"\t{line}\n" for line in (*instructions, "s_setpc_b64 s[30:31]")))
        (result,) = check(ir, path, mcpu=cpu, **options)
        return result

    return judge


FMA = function("float @(float %a, float %b, float %c)", "call float @llvm.fma.f32(float %a, float %b, float %c)")
NEGATED_HALVES = function("<2 x half> @(<2 x half> %a)", "fneg <2 x half> %a")
ABSOLUTE = function("double @(double %a)", "call double @llvm.fabs.f64(double %a)")


@pytest.mark.parametrize(("ir", "instructions", "cpu", "verdict"), [
    (FMA, ["v_fma_f32 v0, v1, v0, v2"], "gfx900", "exact"),
    (FMA, ["v_fma_f32 v0, -v0, v1, v2"], "gfx900", "wrong"),
    (FMA, ["v_mad_f32 v0, v0, v1, v2"], "gfx900", "wrong"),
    (FMA, ["v_fma_f32 v0, v0, v1, v2 mul:2"], "gfx900", "exact"),  # The hardware ignores omod in this mode.
    (FMA, ["v_fma_f32 v0, v0, v1, v2 clamp"], "gfx900", "wrong"),
    (FMA, ["v_xor_b32_e32 v3, 0x80000000, v0", "v_fma_f32 v0, v3, -v1, v2"], "gfx900", "exact"),
    (FMA, ["v_dual_mov_b32 v0, v2 :: v_dual_mov_b32 v2, v0", "v_fmac_f32_e32 v0, v2, v1"], "gfx1100", "exact"),
    (NEGATED_HALVES, ["v_xor_b32_e32 v0, 0x80008000, v0"], "gfx900", "exact"),
    (NEGATED_HALVES, ["v_xor_b32_e32 v0, 0x8000, v0"], "gfx900", "wrong"),
    (NEGATED_HALVES, ["v_xor_b16 v0.h, 0x8000, v0.h", "v_xor_b16 v0.l, 0x8000, v0.l"], "gfx1100", "exact"),
    (ABSOLUTE, ["v_and_b32_e32 v1, 0x7fffffff, v1"], "fiji", "exact"),
    (ABSOLUTE, ["v_and_b32_e32 v0, 0x7fffffff, v0"], "fiji", "wrong"),
])
def test_assembly_is_judged(written, ir, instructions, cpu, verdict):
    assert written(ir, *instructions, cpu=cpu).verdict == verdict


@pytest.mark.parametrize(("instruction", "named"), [
    ("v_div_fixup_f32 v0, v0, v1, v2", "v_div_fixup_f32"), ("v_rcp_f32_e32 v0, v0", "approximate"),
    ("ds_read_b32 v0, v0", "shared memory"),
    ("v_mov_b32_e32 v41, 0", "v[40:41] is not restored"),
    ("v_mov_b32_dpp v0, v0 row_shl:1", "v_mov_b32_dpp"), ("v_fma_f32 v0, v0, v1, v9", "v[8:9]"),
    ("buffer_load_dword v0, v1, s[0:3], 0 offen", "offen"), ("v_fma_f32 v0, v0", "takes 4 operands"),
])
def test_what_has_no_model_is_named(written, instruction, named):
    result = written(FMA, instruction)
    assert result.verdict == "unsupported" and named in result.reason


def test_a_verdict_says_what_it_takes_on_trust(written):
    ir = function("float @(float %a, float %b, float %c)", "fmul float %a, %b", "fadd float %t0, %c")
    result = written(ir, "v_mad_f32 v0, v0, v1, v2", **FLUSH32)
    assert result.verdict == "exact" and "subnormal product" in result.caveats[0]
    assert written(ir, "v_mul_f32_e32 v0, v0, v1", "v_add_f32_e32 v0, v0, v2").caveats == ()


def test_a_long_chain_of_selects_stays_a_chain_of_selects_on_halves(written):
    count = 600
    body = ["fcmp olt half %a, %b", "fneg half %a"]
    for index in range(1, 2 * count, 2):
        body += [f"select i1 %t0, half %b, half %t{index}", f"fneg half %t{index + 1}"]
    step = ["v_cndmask_b32_e32 v0, v0, v1, vcc", "v_xor_b32_e32 v0, 0x8000, v0"]
    ir = function("half @(half %a, half %b)", *body)
    assert written(ir, "v_cmp_lt_f16_e32 vcc, v0, v1", step[1], *step * count).verdict == "exact"


def dot(first, second):
    lanes = [f"extractelement <2 x half> %{name}, i32 {lane}" for lane in (first, second) for name in "ab"]
    return function("float @(<2 x half> %a, <2 x half> %b, float %c)", *lanes,
                    *(f"fpext half %t{index} to float" for index in range(4)),
                    "call contract float @llvm.fma.f32(float %t4, float %t5, float %c)",
                    "call contract float @llvm.fma.f32(float %t6, float %t7, float %t8)")


HALVES = "float @(half %a, half %b, float %c)"
FAULTS = {
    "mix drops a rounding": (function(HALVES, "fmul half %a, %b", "fpext half %t0 to float", "fadd float %t1, %c"),
                             "gfx900", FLUSH32, "gfx906"),
    "mixlo loses a zero's sign": (function("half @(float %a, float %b)", "fmul float %a, %b",
                                           "fptrunc float %t0 to half"), "gfx1100", {}, "fiji"),
    "a negation moves without nsz": (function(HALVES, "fmul contract half %a, %b", "fneg contract half %t0",
                                              "fpext contract half %t1 to float", "fsub contract float %t2, %c"),
                                     "gfx906", FLUSH32, "fiji"),
    "a half product stays in float": (function("half @(half %a, half %b, half %c)", "fmul half %a, %b",
                                               "fsub half %t0, %c"), "tahiti", {}, "fiji"),
}


@compiles
@pytest.mark.parametrize("name", FAULTS)
def test_faults_of_llvm_22_are_found_and_sound_code_is_proved(name):
    ir, faulty_cpu, options, sound_cpu = FAULTS[name]
    assert compiled(ir, faulty_cpu, **options)[0].verdict == "wrong"
    assert compiled(ir, sound_cpu, **options)[0].verdict in ("exact", "allowed")


@compiles
@pytest.mark.parametrize("options", [{}, FLUSH32])
def test_a_verdict_that_depends_on_dot2_is_unknown(options):
    (result,) = compiled(dot(0, 1), "gfx906", **options)
    assert result.verdict == "unknown" and "dot2" in result.reason


@compiles
def test_a_verdict_that_depends_on_whether_mixlo_flushes_is_unknown():
    (result,) = check(EXAMPLES / "compiler/faults/truncate-flush.ll", llc=True, mcpu="gfx900")
    assert result.verdict == "unknown" and "hardware" in result.reason


SIGNALLING = [("minnum", "gfx900", "exact"), ("minimumnum", "gfx900", "wrong"), ("minimumnum", "gfx1200", "exact")]


@pytest.mark.parametrize(("op", "cpu", "verdict"), SIGNALLING)
def test_min_heeds_a_signalling_nan_only_under_the_ieee_bit(written, op, cpu, verdict):
    ir = function("float @(float %a, float %b)", f"call float @llvm.{op}.f32(float %a, float %b)")
    mnemonic = "v_min_num_f32" if cpu == "gfx1200" else "v_min_f32"
    assert written(ir, f"{mnemonic} v0, v0, v1", cpu=cpu).verdict == verdict


def test_a_conversion_saturates(written):
    ir = function("i32 @(float %a)", "call i32 @llvm.fptosi.sat.i32.f32(float %a)")
    assert [written(ir, f"v_cvt_{kind}32_f32 v0, v0").verdict for kind in "iu"] == ["exact", "wrong"]


GUARDED = """define void @f(ptr addrspace(1) %p, i32 %i, float %s) {
  %at = getelementptr float, ptr addrspace(1) %p, i32 %i
  %x = load float, ptr addrspace(1) %at
  %positive = fcmp ogt float %x, 0.0
  br i1 %positive, label %scale, label %done
scale:
  %y = call float @llvm.fma.f32(float %x, float %s, float 1.0)
  store float %y, ptr addrspace(1) %at
  br label %done
done:
  ret void
}
"""


@compiles
@pytest.mark.parametrize("cpu", ["gfx900", "gfx942", "gfx1100"])
def test_memory_and_branches_are_checked_in_place(tmp_path, cpu):
    assembly = embedded.compile_to_assembly(GUARDED, "amdgcn-amd-amdhsa", cpu)
    verdicts = []
    for text in (assembly, re.sub(r"(v_cmpx?)_lt_f32", r"\1_le_f32", assembly)):
        (tmp_path / "f.s").write_text(text)
        verdicts += [result.verdict for result in check(GUARDED, tmp_path / "f.s", mcpu=cpu)]
    assert verdicts == ["exact", "wrong"]


@compiles
def test_omod_is_applied_in_a_shader():
    ir = function("amdgpu_ps float @(float %unused, float %a, float %b)", "fadd nsz float %a, %b",
                  "fmul nsz float %t0, 4.0")
    (result,) = compiled(ir, "gfx900", **FLUSH32)
    assert result.verdict == "allowed" and "omod" in result.caveats[0]


@compiles
@pytest.mark.parametrize("convention", ["", "amdgpu_vs "])
@pytest.mark.parametrize("cpu", ["fiji", "gfx900", "gfx950", "gfx1100", "gfx1200"])
def test_conversions_of_bfloat_are_read_as_conversions(cpu, convention):
    ir = function(convention + "<2 x bfloat> @(<2 x bfloat> %a, <2 x float> %b)",
                  "fpext <2 x bfloat> %a to <2 x float>",
                  "fmul <2 x float> %t0, %b", "fptrunc <2 x float> %t1 to <2 x bfloat>")
    (result,) = compiled(ir, cpu)
    assert (result.verdict, result.method) == ("exact", "normal-form")


def random_function(rng, name, elements):
    """Unflagged arithmetic, which the compiler must not change, under any convention."""
    element, lanes = rng.choice(elements), rng.choice((0, 0, 2, 3))
    type_ = f"<{lanes} x {element}>" if lanes else element
    suffix = f"{f'v{lanes}' * bool(lanes)}f{FORMATS[element].width}"
    convention = rng.choice(("", "", "amdgpu_gfx ", "amdgpu_vs "))
    parameters = [f"{type_} {'inreg ' * (rng.random() < 0.25)}%a{index}" for index in range(3)]
    if convention != "amdgpu_vs " and rng.random() < 0.3:
        parameters.insert(1, "<30 x float> %pushes_the_rest_to_the_stack")
    values, body = ["%a0", "%a1", "%a2"], []

    def operand():
        numbers = [rng.choice(("1.0", "-2.0", "3.0", "0.25", "8.0")) for _ in range(lanes or 1)]
        constant = f"<{', '.join(f'{element} {number}' for number in numbers)}>" if lanes else numbers[0]
        return f"{type_} {constant if rng.random() < 0.25 else rng.choice(values)}"

    for _ in range(rng.randint(1, 4)):
        op = rng.choice(("fadd", "fsub", "fmul", "fneg", "fma", "fabs", "copysign", "maxnum", "select"))
        last = values[-1]
        if op in ("fadd", "fsub", "fmul", "fneg"):
            body.append(f"{op} {type_} {last}" if op == "fneg" else f"{op} {operand()}, {last}")
        elif op == "select":
            body.append(f"fcmp oge {operand()}, {last}")
            body.append(f"select {type_.replace(element, 'i1')} %t{len(body) - 1}, {operand()}, {type_} {last}")
        else:
            others = "".join(f", {operand()}" for _ in range({"fma": 2, "fabs": 0}.get(op, 1)))
            body.append(f"call {type_} @llvm.{op}.{suffix}({type_} {last}{others})")
        values.append(f"%t{len(body) - 1}")
    return function(f"{convention}{type_} @({', '.join(parameters)})", *body, name=name)


@compiles
@pytest.mark.parametrize("cpu", ["hawaii", "fiji", "gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1200"])
def test_sound_code_is_proved_under_every_convention(cpu):
    rng = random.Random(cpu)
    elements = ("float", "double") if cpu == "hawaii" else ("half", "float", "double")
    report = compiled("".join(random_function(rng, f"f{index}", elements) for index in range(20)), cpu)
    # gfx7's legacy max, which llc uses for these selects, ignores which zero wins a tie.
    assert [(result.name, result.reason) for result in report
            if result.verdict != "exact" and not any("legacy" in caveat for caveat in result.caveats)] == []
