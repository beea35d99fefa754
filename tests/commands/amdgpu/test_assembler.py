import json
import random
import re

import pytest

from fmacontract import InputError, amdgpu
from fmacontract.machine.amdgpu.cpus import CPU_NAMES, cpu_named
from fmacontract.machine.amdgpu.lane import MEANINGS
from fmacontract.machine.amdgpu.table import rows
from fmacontract.targets.cpus import known_cpus
from tests.commands.amdgpu.lines import encoded_rows, llvm_mc, plain_line, random_line
from tests.harness import invoke, needs

ARITHMETIC = re.compile(r"v_(pk_)?(add|sub|subrev|mul|min|max|ma[dc]\w*|fma\w*|mul_legacy)_f\d\d|v_(and_b32|min_u32)")


def printed(lines, cpu):
    return [None if result.error else result.describe() for result in amdgpu.asm("\n".join(lines) + "\n", mcpu=cpu)]


def test_every_cpu_that_llc_lists_is_known():
    assert set(known_cpus("amdgcn")) == set(CPU_NAMES)


def test_the_table_names_only_meanings_and_partners_that_exist():
    for row in (row for same in rows().values() for row in same):
        assert row.meaning is None or row.meaning.partition(":")[0] in MEANINGS, row.name
        assert row.commuted is None or rows()[row.commuted][0].commuted == row.name


@needs("llvm-mc-22")
@pytest.mark.parametrize("name", ["tahiti", "fiji", "gfx900", "gfx906", "gfx942", "gfx1010", "gfx1030", "gfx1100",
                                  "gfx1200"])
def test_every_form_of_every_row_is_printed_as_by_llvm_mc(name):
    cpu = cpu_named(name)
    lines = [plain_line(row, form, cpu) for row in encoded_rows(cpu) for form in row.forms(cpu.generation)]
    expected = llvm_mc(lines, name)
    assert None not in expected
    assert printed(lines, name) == expected


@needs("llvm-mc-22")
@pytest.mark.parametrize("name", ["tonga", "gfx900", "gfx906", "gfx1010"])
def test_random_arithmetic_is_accepted_and_refused_as_by_llvm_mc(name):
    rng, cpu = random.Random(name), cpu_named(name)
    candidates = [row for row in encoded_rows(cpu) if ARITHMETIC.fullmatch(row.name)]
    lines = [random_line(rng, rng.choice(candidates), cpu) for _ in range(500)]
    expected = llvm_mc(lines, name)
    assert 100 < expected.count(None) < 400
    assert dict(zip(lines, printed(lines, name), strict=True)) == dict(zip(lines, expected, strict=True))


@pytest.mark.parametrize("name", ["hawaii", "fiji", "gfx90a", "gfx1010", "gfx1100"])
def test_disasm_inverts_asm(name):
    rng, cpu = random.Random(name), cpu_named(name)
    candidates = encoded_rows(cpu)
    text = "".join(random_line(rng, rng.choice(candidates), cpu) + "\n" for _ in range(400))
    accepted = [(result.text, result.encoding) for result in amdgpu.asm(text, mcpu=name) if not result.error]
    assert len(accepted) > 100
    decoded = amdgpu.disasm(b"".join(encoding for _, encoding in accepted), mcpu=name)
    assert [(result.text, result.encoding) for result in decoded] == accepted


def test_whatever_disasm_accepts_assembles_to_the_same_bytes():
    rng = random.Random(0)
    words = [rng.choice((rng.getrandbits(31), rng.getrandbits(22) << 9 | 0xf9, 0xd1 << 24 | rng.getrandbits(24)))
             for _ in range(1500)]
    text = "".join((word | rng.getrandbits(32) * rng.getrandbits(1) << 32).to_bytes(8, "little").hex() + "\n"
                   for word in words)
    decoded = [result for result in amdgpu.disasm(text, mcpu="gfx900") if not result.error]
    assert len(decoded) > 200
    for result, again in zip(decoded, amdgpu.asm("".join(r.text + "\n" for r in decoded), mcpu="gfx900"), strict=True):
        # A 16-bit literal is printed without the upper half of its word.
        assert again.encoding == result.encoding or (again.text == result.text and "16" in result.text)


def test_the_documented_sdwa_encoding():
    (result,) = amdgpu.asm("v_add_f32_sdwa v1, -|v2|, v3 clamp dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:WORD_1 "
                           "src1_sel:BYTE_2\n", mcpu="fiji")
    assert result.encoding == (0x020206f9 | 0x02352902 << 32).to_bytes(8, "little")


@pytest.mark.parametrize(("cpu", "line", "column", "reason"), [
    ("fiji", "v_add_f32_sdwa v0, s1, v2", 20, "only vector registers"),
    ("fiji", "v_add_f32_sdwa v0, v1, v2 mul:2", 27, "takes no omod"),
    ("fiji", "v_mac_f32 v0, v1, v2 dst_sel:WORD_0", 22, "only dst_sel:DWORD"),
    ("gfx900", "v_mac_f32_sdwa v0, v1, v2", 1, "has no sdwa form"),
    ("gfx900", "v_add_f32_sdwa v0, s1, s2", 24, "constant bus"),
    ("gfx900", "v_add_f32_sdwa v0, 3.0, v2", 20, "no literal"),
    ("gfx900", "v_add_f32 v0, sext(v1), v2", 15, "integer operands"),
    ("gfx900", "v_and_b32_sdwa v0, -v1, v2", 20, "floating-point operands"),
    ("gfx900", "v_add_f32 v0, v1, v2 src0_sel:WORD_1 dst_sel:DWORD", 38, "must come before"),
    ("gfx900", "v_add_f32 v0, v1, v2 dst_sel:WORD_2", 22, "BYTE_0"),
    ("gfx900", "v_add_f32 v0, v1", 1, "takes 3 operands"),
    ("gfx900", "v_add_f32 v0, |v1, v2", 18, "expected '|'"),
    ("gfx900", "v_add_f32 v256, v1, v2", 11, "no register v256"),
    ("gfx900", "v_add_f16 v0, 1e9, v2", 15, "range of half"),
    ("gfx900", "  v_ad_f32 v0, v1, v2", 3, "unknown instruction"),
    ("gfx1100", "v_add_f32_sdwa v0, v1, v2", 1, "has no SDWA"),
    ("gfx1030", "v_mad_f32 v0, v1, v2, v3", 1, "gfx1030 has no v_mad_f32"),
])
def test_a_refusal_has_a_place_and_a_reason(cpu, line, column, reason):
    good, refused = amdgpu.asm(f"v_nop\n{line}\n", mcpu=cpu)
    assert (good.error, refused.line, refused.column) == ("", 2, column)
    assert reason in refused.error


def test_a_file_as_people_save_it(tmp_path):
    path = tmp_path / "é.s"
    path.write_bytes("\ufeff.text\r\nf: V_ADD_F32\tv0,v1,v2 ; a; b\r\n/* two\r\nlines */ v_nop // c".encode())
    report = amdgpu.asm(path, mcpu="fiji")
    assert [(result.line, result.text) for result in report] == [(2, "v_add_f32_e32 v0, v1, v2"), (4, "v_nop")]
    assert ".text" in report.notes[0]


def test_a_cut_literal_is_noted():
    assert "upper word" in amdgpu.asm("v_floor_f64 v[0:1], 0.1\n", mcpu="fiji").notes[0]


@pytest.mark.parametrize("text", [".rept 2\nv_nop\n.endr\n", "v_nop /* open\n", ".amdgpu_metadata\nv_nop\n",
                                  "; only returns\rv_nop\rv_nop\n"])
def test_text_that_would_hide_instructions_is_an_error(text):
    with pytest.raises(InputError) as caught:
        amdgpu.asm(text, mcpu="fiji")
    assert caught.value.line == 1


def test_the_command_reports_errors_and_goes_on():
    done = invoke("amdgpu", "asm", "-", "-mcpu=fiji", stdin="v_bad\nv_nop\n")
    assert (done.exit_code, done.stderr.startswith("<stdin>:1:1: error:")) == (2, True)
    back = invoke("amdgpu", "disasm", "-", "--mcpu=fiji", "--format=json", stdin=done.stdout)
    assert [(r["text"], r["encoding"]) for r in json.loads(back.stdout)["results"]] == [("v_nop", "0000007e")]


def test_disasm_reports_bytes_that_it_cannot_read():
    first, second, third = amdgpu.disasm("0x00,0x00,0x81,0xbf\n0000007e\nf9060202\n", mcpu="fiji")
    assert ("starts no instruction" in first.error, second.text, "end inside" in third.error) == (True, "v_nop", True)
    with pytest.raises(InputError, match=r":1:6: expected bytes"):
        amdgpu.disasm("0x00 0x100\n", mcpu="fiji")


@pytest.mark.parametrize("options", [{"mcpu": "gfx9000"}, {"mcpu": "haswell"}, {"mtriple": "x86_64"}])
def test_other_targets_are_refused(options):
    with pytest.raises(InputError, match="AMDGPU"):
        amdgpu.asm("v_nop\n", **options)
