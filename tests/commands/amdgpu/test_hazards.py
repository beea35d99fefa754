import random
import re

import pytest

from fmacontract import InputError, amdgpu
from fmacontract.machine.amdgpu.hazards import search as hazard_search
from tests.harness import EXAMPLES, invoke, needs, run

SQRT, READ, FILL = "v_sqrt_f32_e32 v1, v0", "v_add_f32_e32 v2, v1, v0", "v_mov_b32_e32 v9, 0"
IMPLICIT = ", implicit $mode, implicit $exec"


def found(*lines, mcpu="gfx1100"):
    return [(hazard.writer_line, hazard.line) for hazard in amdgpu.hazards("\n".join(lines) + "\n", mcpu=mcpu)]


@pytest.mark.parametrize(("between", "hazard"), [
    ([], True), ([FILL] * 5, True), ([FILL] * 6, False), (["v_nop"] * 6, False),
    (["s_nop 0", "s_mov_b32 s0, 0", "s_delay_alu instid0(VALU_DEP_1)"] * 3, True),
    (["v_rcp_f32_e32 v8, v9"], True), (["v_rcp_f32_e32 v8, v9"] * 2, False), (["v_fract_f32_e32 v8, v9"] * 2, True),
    (["v_dual_mov_b32 v8, 0 :: v_dual_mov_b32 v9, 0"] * 5, True), (["v_mov_b32_e32 v1, 0"], True),
    (["s_waitcnt_depctr 0xfff"], False), (["s_waitcnt_depctr 0xfffe"], True),
    (["s_waitcnt_depctr depctr_sa_sdst(0) depctr_va_vdst(0)"], False), (["s_waitcnt_depctr depctr_va_vdst(1)"], True),
    (["ds_load_b32 v8, v9"], False), (["global_store_b32 v[8:9], v1, off"], False),
    (["s_load_b32 s0, s[0:1], 0"], True),
    (["s_endpgm"], False), (["s_branch x", "x:"], True), (["s_cbranch_scc1 x", *[FILL] * 6, "x:"], True),
])
def test_what_stands_between(between, hazard):
    assert found(SQRT, *between, READ) == [(1, len(between) + 2)] * hazard


@pytest.mark.parametrize(("writer", "reader", "hazard"), [
    (SQRT, "v_mul_f64 v[4:5], v[0:1], v[6:7]", True), ("v_rcp_f64_e32 v[0:1], v[4:5]", READ, True),
    (SQRT, "v_fmac_f32_e32 v1, v4, v5", True), (SQRT, "v_add_f32_e32 v1, v4, v5", False),
    (SQRT, "v_dual_mov_b32 v4, 0 :: v_dual_fmac_f32 v1, v4, v5", True),
    (SQRT, "v_dual_mov_b32 v4, 0 :: v_dual_mov_b32 v1, 0", False),
    (SQRT, "v_cmpx_lt_f32_e32 v1, v4", True), (SQRT, "v_readfirstlane_b32 s0, v1", True),
    (SQRT, "v_add_f32_e64 v2, -|v1|, v0", True), (SQRT, "v_add_f32_e32 v2, v10, v11", False),
    ("v_rcp_f16_e32 v1.h, v0.l", "v_add_f16_e32 v2.l, v1.l, v0.l", False), ("v_rcp_f16_e32 v1.h, v0.l", READ, True),
])
def test_what_counts_as_a_read(writer, reader, hazard):
    assert found(writer, reader) == [(1, 2)] * hazard


def test_a_loop_carries_the_hazard_and_one_wait_covers_later_readers():
    assert found("top:", READ, READ, SQRT, "s_cbranch_scc1 top") == [(4, 2)]


def test_other_cpus_have_no_hazard():
    assert found(SQRT, READ, mcpu="gfx1150") == found('.amdgcn_target "amdgcn-amd-amdhsa--gfx1200"', SQRT, READ,
                                                      mcpu=None) == []


def test_the_command_names_both_instructions_and_the_path():
    done = invoke("amdgpu", "hazards", EXAMPLES / "amdgpu/hazard.s", "--mcpu=gfx1100")
    assert done.exit_code == 1
    assert all(part in done.stdout for part in ("line 2: v_rsq_f32", "line 6: v_dual_mul", "normalise -> .Lscale"))


def test_a_fix_changes_nothing_else(tmp_path):
    before = f"\ufeff\t{SQRT} ; é\r\n  {READ}\r\n\t{SQRT}\r\nx: {READ}"
    wait = "s_waitcnt_depctr depctr_va_vdst(0)"
    (tmp_path / "in.s").write_bytes(before.encode())
    assert invoke("amdgpu", "hazards", tmp_path / "in.s", "--fix", "-o", tmp_path / "out.s").exit_code == 1
    assert (tmp_path / "out.s").read_bytes().decode() == (
        f"\ufeff\t{SQRT} ; é\r\n  {wait}\r\n  {READ}\r\n\t{SQRT}\r\nx: {wait}\r\n\t{READ}")
    assert invoke("amdgpu", "hazards", tmp_path / "out.s").exit_code == 0


@pytest.mark.parametrize(("text", "place"), [
    ("v_nop\n  v_sqrtt_f32 v0, v1\n", (2, 3)), ("v_add_f32 v0, vv1, v2\n", (1, 15)), ("v_add_f32 v0, v1\n", (1, 17)),
    ("v_add_f32 v0, v[1:, v2\n", (1, 15)), ("s_branch nowhere\n", (1, 1)), ("s_waitcnt_depctr zero\n", (1, 18)),
    ("name: f\nbody: |\n  bb.0:\n    $vgpr0 = V_SQRTT_F32_e32 $vgpr1\n", (4, 14)),
    ("name: f\nbody: |\n  bb.0:\n    %0:vgpr_32 = V_SQRT_F32_e32 $vgpr1\n", (4, 18)),
    ("name: f\nbody: |\n  bb.0:\n    what is this\n", (4, 5)),
    ("name: f\nbody: |\n  bb.0:\n    S_BRANCH %bb.7\n", (3, 1)),
])
def test_nothing_is_skipped_in_silence(text, place):
    with pytest.raises(InputError) as caught:
        amdgpu.hazards(text, mcpu="gfx1100")
    assert (caught.value.line, caught.value.column) == place


def random_function(rng, name):
    """MIR with any flow between its blocks."""
    def instruction():
        d, a, b = (f"$vgpr{rng.randrange(4)}" for _ in range(3))
        pair = rng.choice(("$vgpr0_vgpr1", "$vgpr2_vgpr3"))
        return rng.choices((f"{d} = V_RSQ_F32_e32 {a}{IMPLICIT}", f"{pair} = V_RCP_F64_e32 $vgpr8_vgpr9{IMPLICIT}",
                            f"{d} = V_MUL_F32_e32 {a}, {b}{IMPLICIT}", f"{d} = V_FMAC_F32_e32 0, $vgpr8, {d}{IMPLICIT}",
                            f"$vgpr8 = V_CVT_F32_F64_e32 {pair}{IMPLICIT}", "V_NOP_e32 implicit $exec", "S_NOP 0",
                            "S_WAITCNT_DEPCTR 4095"), (4, 1, 3, 1, 1, 10, 2, 0.3))[0]

    count, lines = rng.randint(2, 8), []
    for block in range(count):
        lines += [f"  bb.{block}:", *(f"    {instruction()}" for _ in range(rng.randint(0, 4)))]
        target = f"%bb.{rng.randrange(1, count)}"
        endings = ("", f"S_BRANCH {target}", f"S_CBRANCH_SCC1 {target}, implicit $scc")
        lines.append("    " + (rng.choices(endings, (1, 1, 4))[0] if block < count - 1 else "S_ENDPGM 0"))
    return "\n".join(["---", f"name: {name}", "body: |", *lines, "...", ""])


def opcodes(mir):
    return [re.findall(r"\b[VS]_\w+", body) for body in re.findall(r"^body:(.*?)^\.\.\.", mir, re.M | re.S)]


@needs("llc-22")
def test_waits_go_where_llc_puts_them():
    rng = random.Random(0)
    text = "".join(random_function(rng, f"f{index}") for index in range(250))
    expected = run("llc-22", "-mtriple=amdgcn", "-mcpu=gfx1100", "-run-pass=post-RA-hazard-rec", "-x=mir", "-o=-",
                   stdin=text)
    report = amdgpu.hazards(text, fix=True, mcpu="gfx1100")
    assert len(report) > 200
    assert opcodes(report.text) == opcodes(expected)
    assert not amdgpu.hazards(expected, mcpu="gfx1100")


KERNEL = """
kernel void k(global float *out, global double *wide, global half *narrow, int n) {
  int i = __builtin_amdgcn_workitem_id_x();
  float x = out[i], y = out[i + 64], sum = 0;
  for (int step = 0; step < n; step++) {
    x = __builtin_amdgcn_sinf(x) * y + __builtin_amdgcn_rcpf(y);
    y = x > 1 ? __builtin_sqrtf(x) / y : __builtin_exp2f(x) + sum;
    sum += __builtin_amdgcn_cosf(y) * x;
  }
  out[i] = sum + __builtin_amdgcn_readfirstlane(i / n);
  wide[i] = __builtin_sqrt(wide[i]) / sum;
  narrow[i] = __builtin_amdgcn_rsqh(narrow[i]) * narrow[i + 1];
}
"""


@needs("clang-22", "llc-22")
def test_llc_leaves_no_hazard_and_each_deleted_wait_is_missed():
    ir = run("clang-22", "-xcl", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib", "-O2", "-S", "-emit-llvm",
             "-o-", "-", stdin="#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" + KERNEL)
    lines = run("llc-22", "-O2", stdin=ir).split("\n")
    assert found(*lines) == []
    waits = [index for index, line in enumerate(lines) if "depctr_va_vdst(0)" in line]
    assert len(waits) >= 6
    for index in waits:
        assert found(*lines[:index], *lines[index + 1:]), lines[index + 1]
    mir = run("llc-22", "-O2", "-stop-before=post-RA-hazard-rec", stdin=ir)
    assert len(amdgpu.hazards(mir)) == len(waits)


@pytest.mark.parametrize("top", [[SQRT], [SQRT, "s_waitcnt_depctr 0xfff"], [SQRT, "s_waitcnt_depctr 0xfff", "top:"]])
def test_the_work_is_linear_in_the_number_of_diamonds(top, monkeypatch):
    scans, scan = [], hazard_search._Walker._scan
    monkeypatch.setattr(hazard_search._Walker, "_scan", lambda *arguments: scans.append(1) or scan(*arguments))

    def work(diamonds):
        scans.clear()
        body = [line for n in range(diamonds) for line in (f"s_cbranch_scc1 .L{n}", READ, f".L{n}:")]
        assert len(found(*top, *body, *["s_cbranch_scc1 top"] * ("top:" in top))) == diamonds * (len(top) == 1)
        return len(scans)

    assert work(400) <= 4.5 * work(100)
