import math
import random

import numpy as np
import pytest

from fmacontract import InputError, amdgpu
from fmacontract.machine.amdgpu.cpus import cpu_named
from tests.commands.amdgpu.lines import encoded_rows, random_line
from tests.harness import invoke

FLUSH = {"denormal_fp_math": "preserve-sign"}
NAN, INF, TINY = 0x7fc00000, 0x7f800000, 2.0 ** -126


def v0(text, *values, mcpu="gfx900", old=0xdeadbeef, **options):
    """v0 after a snippet that reads v1, v2 and so on."""
    registers = {"v0": old} | {f"v{index}": value for index, value in enumerate(values, 1)}
    return next(r.bits for r in amdgpu.run(text + "\n", registers, mcpu=mcpu, **options) if r.name == "v0")


def bits(value):
    return int(np.float32(value).view(np.uint32))


@pytest.mark.parametrize(("a", "b", "c", "mad", "fma"), [
    (2.0 ** -100, 2.0 ** -27, TINY, 0x00800000, 0x00c00000),
    (2.0 ** -127, 4.0, 0.0, 0, 0x01000000),
    (1.5, TINY, -TINY, 0, 0x00400000),
    (1 + 2.0 ** -12, 1 + 2.0 ** -12, -1.0, 0x3a000000, 0x3a000400),
])
def test_mad_rounds_and_flushes_where_fma_does_not(a, b, c, mad, fma):
    assert v0("v_mad_f32 v0, v1, v2, v3", a, b, c) == v0("v_mac_f32 v0, v1, v2", a, b, old=c) == mad
    assert v0(f"v_madak_f32 v0, v1, v2, {bits(c)}", a, b) == v0(f"v_madmk_f32 v0, v1, {bits(b)}, v2", a, c) == mad
    assert v0("v_fma_f32 v0, v1, v2, v3", a, b, c) == v0("v_fmac_f32 v0, v1, v2", a, b, old=c, mcpu="gfx906") == fma


@pytest.mark.parametrize(("text", "values", "options", "expected"), [
    ("v_subrev_f32 v0, v1, v2", (1.0, 3.0), {}, bits(2)),
    ("v_add_f32 v0, -|v1|, |v2|", (-1.0, -3.0), {}, bits(2)),
    ("v_mul_f32 v0, v1, v2", (-TINY, 0.5), {}, 0x80400000),
    ("v_mul_f32 v0, v1, v2", (-TINY, 0.5), FLUSH, 0x80000000),
    ("v_mul_f32 v0, v1, v2", (1, 2.0 ** 100), {"denormal_fp_math": "ieee,preserve-sign"}, 0),
    ("v_add_f32 v0, v1, v1 mul:4", (1.0,), FLUSH, bits(2)),
    ("v_add_f32 v0, v1, v1 mul:4", (1.0,), {"ieee": False}, bits(2)),
    ("v_add_f32 v0, v1, v1 mul:4", (1.0,), {"ieee": False, **FLUSH}, bits(8)),
    ("v_add_f32 v0, v1, v1 div:2", (-0.0,), {"ieee": False, **FLUSH}, 0),
    ("v_add_f32 v0, v1, v1 clamp div:2", (0.75,), {"ieee": False, **FLUSH}, bits(0.75)),
    ("v_add_f32 v0, v1, v1 clamp", (0.75,), {}, bits(1)),
    ("v_add_f32 v0, v1, v1 clamp", (NAN,), {}, 0),
    ("v_add_f32 v0, v1, v1 clamp", (NAN,), {"dx10_clamp": False}, NAN),
    ("v_mul_legacy_f32 v0, v1, v2", (-0.0, INF), {}, 0),
    ("v_mul_legacy_f32 v0, v1, v2", (-2.0, 3.0), {}, bits(-6)),
    ("v_mad_legacy_f32 v0, v1, v2, v3", (1, NAN, 5.0), {}, bits(5)),
    ("v_min_legacy_f32 v0, v1, v2", (1.0, NAN), {"mcpu": "tahiti"}, NAN),
    ("v_max_legacy_f32 v0, v1, v2", (NAN, 1.0), {"mcpu": "tahiti"}, bits(1)),
    ("v_min_f32 v0, v1, v2", (1.0, NAN), {}, bits(1)),
    ("v_min_f32 v0, v1, v2", (1.0, 0x7f800001), {}, NAN),
    ("v_min_f32 v0, v1, v2", (1.0, 0x7f800001), {"ieee": False}, bits(1)),
    ("v_med3_f32 v0, v1, v2, v3", (5.0, 7.0, 1.0), {}, bits(5)),
    ("v_fract_f32 v0, v1", (-2.0 ** -40,), {}, 0x3f7fffff),
    ("v_fract_f32 v0, v1", (INF,), {}, NAN),
    ("v_frexp_mant_f32 v0, v1", (0x80000003,), {}, bits(-0.75)),
    ("v_frexp_exp_i32_f32 v0, v1", (3,), {}, -147 % 2 ** 32),
    ("v_frexp_exp_i32_f32 v0, v1", (INF,), {}, 0),
    ("v_ldexp_f16 v0, v1, v2", (0x7bff, -39), {}, 0x0002),
    ("v_ldexp_f32 v0, v1, v2", (1, 2 ** 31 - 1), {}, INF),
    ("v_cvt_i32_f32 v0, v1", (-3e9,), {}, 0x80000000),
    ("v_cvt_u32_f32 v0, v1", (-1.5,), {}, 0),
    ("v_cvt_u16_f16 v0, v1", (0x7c00,), {}, 0xffff),
    ("v_cvt_i32_f32 v0, v1", (NAN,), {}, 0),
    ("v_cvt_rpi_i32_f32 v0, v1", (-2.5,), {}, -2 % 2 ** 32),
    ("v_cvt_norm_i16_f16 v0, v1", (0xc000,), {}, 0x8001),
    ("v_cvt_off_f32_i4 v0, v1", (0xf8,), {}, bits(-0.5)),
    ("v_cvt_f32_ubyte2 v0, v1", (0x00c80000,), {}, bits(200)),
    # A half's result clears the upper half up to gfx9, where the newer multiply-adds keep it.
    ("v_add_f16 v0, v1, v1", (0x3c00,), {}, 0x00004000),
    ("v_add_f16 v0, v1, v1", (0x3c00,), {"mcpu": "gfx1010"}, 0xdead4000),
    ("v_fma_f16 v0, v1, v1, v1", (0x3c00,), {"mcpu": "fiji"}, 0x00004000),
    ("v_fma_f16 v0, v1, v1, v1 op_sel:[1,0,0,1]", (0x40003c00,), {}, 0x4200beef),
    ("v_add_f16 v0.h, v1.h, v1.l", (0x40003c00,), {"mcpu": "gfx1100"}, 0x4200beef),
    ("v_mad_mix_f32 v0, v1, -v1, v2 op_sel:[1,0,0] op_sel_hi:[1,1,0]", (0x40004200, 0.5), {}, bits(-5.5)),
    ("v_mad_mixhi_f16 v0, v1, 2.0, 1.0 op_sel_hi:[0,0,1]", (1.0,), {}, 0x4200beef),
    ("v_pk_mul_f16 v0, v1, 2.0 op_sel_hi:[1,0] neg_hi:[1,0]", (0x40003c00,), {}, 0xc4004000),
    ("v_pk_add_f16 v0, v1, 2.0", (0x3c003c00,), {}, 0x3c004200),
    ("v_dot2_f32_f16 v0, v1, v1, v2", (0x40004200, 1.0), {"mcpu": "gfx906"}, bits(14)),
    ("v_dot2_f32_f16 v0, v1, v1, v2", (0, 1), {"mcpu": "gfx906"}, 0),
    ("v_mov_b32 v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PAD src0_sel:BYTE_3", (0x81020304,), {}, 0x00008100),
    ("v_mov_b32 v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_3", (0x81020304,), {}, 0xffff8100),
    ("v_mov_b32 v0, v1 dst_sel:BYTE_1 src0_sel:BYTE_3", (0x81020304,), {}, 0xdead81ef),
    ("v_mov_b32 v0, sext(v1) src0_sel:WORD_1", (0x81020304,), {}, 0xffff8102),
    ("v_add_f32 v0, -v1, v2 src0_sel:WORD_1", (0x3f800000, 0), {}, 0x80003f80),
    ("v_cmp_lt_f32 vcc, v1, v2\nv_cndmask_b32 v0, v1, -v2, vcc", (1.0, 2.0), {}, bits(-2)),
    ("v_cmp_o_f32 vcc, v1, v2\nv_cndmask_b32 v0, v1, v2, vcc", (0x7f812345, 2.0), {}, 0x7f812345),
    ("v_cmpx_gt_u32 vcc, v1, v2\nv_mov_b32 v0, 0\ns_mov_b64 exec, 1\nv_not_b32 v0, v0", (1, 2), {}, 0x21524110),
    ("v_add_co_u32 v0, vcc, v1, v1\nv_addc_co_u32 v0, vcc, v2, v2, vcc", (2 ** 31, 3), {}, 7),
    ("v_subrev_co_u32 v0, vcc, v2, v1\nv_subb_co_u32 v0, vcc, v2, v1, vcc", (1, 5), {}, 3),
    ("v_add_u32 v0, v1, v1 clamp", (2 ** 31,), {}, 0xffffffff),
    ("v_sub_u16 v0, v1, v2 clamp", (1, 2), {}, 0),
    ("v_mul_i32_i24 v0, v1, v2 clamp", (0x800000, 0x7fffff), {}, 0x80000000),
    ("v_dual_mov_b32 v1, v0 :: v_dual_add_f32 v0, v1, v1", (1.0,), {"mcpu": "gfx1100"}, bits(2)),
    ("v_cos_f32 v0, v1", (0.25,), {}, 0),
    ("v_sin_f32 v0, v1", (-0.0,), {}, 0x80000000),
    ("v_sin_f32 v0, v1", (0.125,), {}, bits(math.sqrt(0.5))),
    ("v_sin_f32 v0, v1", (INF,), {}, NAN),
    ("v_rcp_f32 v0, v1", (3.0,), {}, 0x3eaaaaab),
    ("v_rcp_f32 v0, v1", (2.0 ** 127,), FLUSH, 0),
    ("v_rsq_f32 v0, v1", (-0.0,), {}, 0xff800000),
    ("v_exp_f32 v0, v1", (-149.0,), {}, 1),
    ("v_log_f32 v0, v1", (8.0,), {}, bits(3)),
])
def test_an_instruction(text, values, options, expected):
    assert v0(text, *values, **options) == expected


def signed(value, width):
    return value % 2 ** width - 2 ** width * (value >> width - 1 & 1)


INTEGER_OPERATIONS = {
    "v_min_i32 v0, v1, v2": lambda a, b: min(signed(a, 32), signed(b, 32)),
    "v_max_u16 v0, v1, v2": lambda a, b: max(a % 65536, b % 65536),
    "v_lshlrev_b32 v0, v1, v2": lambda a, b: b << a % 32,
    "v_ashrrev_i16 v0, v1, v2": lambda a, b: (signed(b, 16) >> a % 16) % 65536,
    "v_mul_hi_i32_i24 v0, v1, v2": lambda a, b: signed(a, 24) * signed(b, 24) >> 32,
    "v_mul_u32_u24 v0, v1, v2": lambda a, b: (a % 2 ** 24) * (b % 2 ** 24),
    "v_subrev_u16 v0, v1, v2": lambda a, b: (b - a) % 65536,
    "v_bfrev_b32 v0, v1": lambda a, b: int(f"{a:032b}"[::-1], 2),
    "v_ffbh_u32 v0, v1": lambda a, b: f"{a:032b}".find("1"),
    "v_ffbl_b32 v0, v1": lambda a, b: f"{a:032b}"[::-1].find("1"),
    "v_ffbh_i32 v0, v1": lambda a, b: f"{a:032b}".find("0" if a >> 31 else "1"),
    "v_alignbit_b32 v0, v1, v2, v1": lambda a, b: (a << 32 | b) >> a % 32,
    "v_sat_pk_u8_i16 v0, v1": lambda a, b: sum(min(max(signed(a >> 16 * i, 16), 0), 255) << 8 * i for i in (0, 1)),
}


@pytest.mark.parametrize("text", INTEGER_OPERATIONS)
def test_integer_operations(text):
    rng = random.Random(text)
    pairs = [(rng.getrandbits(rng.choice((9, 32))), rng.getrandbits(32)) for _ in range(9)]
    for a, b in [(0, 0), (2 ** 32 - 1, 1), *pairs]:
        assert v0(text, a, b) == INTEGER_OPERATIONS[text](a, b) % 2 ** 32


@pytest.mark.parametrize(("index", "value"), list(enumerate(
    (0x7f800001, NAN, -math.inf, -1.0, 0x80000001, -0.0, 0.0, 1, 1.0, math.inf))))
def test_each_class_has_one_bit(index, value):
    text = "v_cmp_class_f32 vcc, v1, v2\nv_cndmask_b32 v0, 0, 1, vcc"
    assert (v0(text, value, 1 << index), v0(text, value, 0x3ff ^ 1 << index)) == (1, 0)


def test_every_instruction_that_assembles_runs():
    rng, cpu = random.Random(0), cpu_named("gfx906")
    candidates = [row for row in encoded_rows(cpu) if row.meaning and "sets-exec" not in row.traits]
    text = "".join(random_line(rng, row, cpu) + "\n" for row in candidates * 2)
    accepted = [result.text for result in amdgpu.asm(text, mcpu="gfx906") if not result.error]
    report = amdgpu.run("\n".join(accepted), {f"v{n}": rng.getrandbits(32) for n in range(256)}, mcpu="gfx906")
    assert len(accepted) > 200 and len(report) > 50


def test_a_model_is_labelled_wherever_it_flows():
    report = amdgpu.run("v_sqrt_f32 v1, v0\nv_add_f32 v2, v1, v1\nv_mov_b32 v1, v0\n", {"v0": 2.0}, mcpu="fiji")
    assert [(result.name, result.model) for result in report] == [("v1", False), ("v2", True)]


def test_doubles_and_halves_are_given_and_shown_as_numbers():
    done = invoke("amdgpu", "run", "-", "--mcpu=gfx900", "--set=v[0:1]=0.1,v2.l=1.5", "--set", "v2.h=-2.0",
                  stdin="v_fma_f64 v[0:1], v[0:1], 2.0, 1.0\ns_nop 0\nv_pk_add_f16 v2, v2, v2\ns_endpgm\n")
    assert done.stdout == "v[0:1] = 0x3ff3333333333333  1.2\nv2 = 0xc4004200  3.0, -4.0\n"


def test_notes_say_what_a_result_leans_on():
    notes = " ".join(amdgpu.run("v_mad_f32 v0, v1, v2, v3\n", {"v1": 0x3f7fffff, "v2": TINY}, mcpu="fiji").notes)
    assert "taken to be 0: v3" in notes and "subnormal product" in notes and "line 1 depends on when" in notes


@pytest.mark.parametrize(("text", "registers", "options", "message"), [
    ("v_nop\n s_branch x", {}, {}, "2:2: unknown instruction"),
    ("v_screen_partition_4se_b32 v0, v1", {}, {}, "no model"),
    ("v_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, 0", {}, {}, "no dual-issue"),
    ("v_nop", {"x0": 1}, {}, "expected a register"),
    ("v_nop", {"v0": 1 << 32}, {}, "does not fit"),
    ("v_nop", {"v0": "one"}, {}, "not a number"),
    ("v_nop", {}, {"denormal_fp_math": "dynamic"}, "no denormal mode"),
])
def test_bad_input(text, registers, options, message):
    with pytest.raises(InputError, match=message):
        amdgpu.run(text + "\n", registers, mcpu="gfx900", **options)


SNIPPET = """v_mad_f32 v3, v0, v1, -v2
v_fma_f32 v4, |v0|, v1, v2 clamp
v_cmp_lt_f32 vcc, v3, v4
v_cndmask_b32 v5, v0, v1, vcc
v_cvt_i32_f32 v6, v5
v_add_f16_sdwa v7, v0, v1 src0_sel:WORD_1
v_cvt_f64_f32 v[8:9], v2
"""


def test_rows_give_what_single_runs_give(tmp_path):
    rng = random.Random(7)
    edges = [0, 1, 0x80000000, 0x7f800000, 0x00800000, 0x3f800800]
    rows = [[rng.choice([rng.choice(edges), 0x3f000000 + rng.getrandbits(24)]) for _ in range(3)] for _ in range(12)]
    path = tmp_path / "rows.csv"
    path.write_text("v0,v1,v2\n" + "".join(",".join(map(hex, row)) + "\n" for row in rows))
    together = amdgpu.run(SNIPPET, inputs=path, mcpu="gfx900")
    for row, result in zip(rows, together, strict=True):
        alone = amdgpu.run(SNIPPET, dict(zip(("v0", "v1", "v2"), row, strict=True)), mcpu="gfx900")
        assert {name: int(bits, 16) for name, bits in result.registers.items()} == {r.name: r.bits for r in alone}


@pytest.mark.parametrize(("table", "message"), [
    ("v0,x\n1,2\n", "rows.csv:1: column 'x'"), ("v0\n1\n\nseven\n", "rows.csv:4: column 'v0'"),
    ("v0,v1\n1\n", "rows.csv:2: this row has 1 cells"), ("v0\n", "rows below"), ("v0,v0\n1,2\n", "this name too")])
def test_a_bad_table_is_refused_with_its_line(tmp_path, table, message):
    (tmp_path / "rows.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        amdgpu.run(SNIPPET, inputs=tmp_path / "rows.csv", mcpu="gfx900")
