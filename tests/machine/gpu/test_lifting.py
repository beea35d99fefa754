"""What audits see of NVIDIA's kernels."""

import random
import re

import pytest

import fmacontract
from fmacontract.machine.nvidia.sass.cubin import find_nvdisasm
from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.support import files
from fmacontract.support.errors import InputError
from tests.harness import invoke, needs, run
from tests.machine.gpu.kernels import DATA, FUSED_PTX, HEADER, SASS, cubin, float_operations, lifted, ptx

needs_nvdisasm = pytest.mark.skipif(find_nvdisasm() is None, reason="needs nvdisasm")
SHUFFLED_MAXIMUM = ["gpu.shuffle.bfly", "maximumnum"] * 2


@pytest.mark.parametrize(("kernel", "operations"), [
    ("scale_add", ["fma"]),
    ("discriminant_root", ["fmul", "fma", "sqrt"]),
    ("warp_softmax", [*SHUFFLED_MAXIMUM, "fmul", "fma", "exp2"]),
    ("ratio", ["fma", "fdiv", "maximumnum"]),
    ("mirror", ["fma", "gpu.shuffle.shared", "fdiv"]),
    ("running_sum", ["fma"])])
def test_only_the_users_arithmetic_is_left_of_sass(kernel, operations):
    assert sorted(float_operations(lifted(cubin())[kernel])) == sorted(operations)


def test_a_sequence_that_is_not_ptxass_keeps_its_fmas():
    changed, count = re.subn(r"(FMUL.FTZ R\d+, R\d+), 0.5 ;", r"\1, 0.25 ;", SASS)
    assert count
    assert float_operations(lifted(cubin(changed))["discriminant_root"]).count("fma") == 3


@pytest.mark.parametrize("code", [ptx(FUSED_PTX), cubin()], ids=["ptx", "sass"])
def test_an_inlined_instruction_has_its_callers_line(code):
    shuffle = next(each for each in lifted(code)["warp_softmax"].instructions() if each.callee)
    assert shuffle.place.location.file.endswith(".hpp")
    assert [(caller.file, caller.line) for caller in shuffle.place.inlined_at] == [("kernels.cu", 14)]


def harmful_lines(path):
    return {result["location"]["line"]
            for result in fmacontract.audit(path).to_json()["results"] if result["severity"] != "low"}


def test_a_multiply_and_an_add_are_a_site_unless_they_name_their_rounding():
    assert harmful_lines(DATA / "fused.ptx") == {10, 15}
    assert harmful_lines(DATA / "unfused.ptx") == set()


@needs_nvdisasm
def test_a_cubin_is_audited():
    assert harmful_lines(DATA / "fused.cubin") == {10, 15}


@needs_nvdisasm
@pytest.mark.parametrize("length", [40, 700, 20_000])
def test_a_cubin_that_is_cut_short_is_refused(tmp_path, length):
    path = tmp_path / "short.cubin"
    path.write_bytes((DATA / "fused.cubin").read_bytes()[:length])
    result = invoke("audit", path)
    assert result.exit_code == 2 and "short.cubin" in result.stderr


def test_ptx_may_end_in_a_nul(tmp_path):
    (tmp_path / "k.ptx").write_bytes(FUSED_PTX.encode() + b"\0")
    (code,) = read_machine_code(files.read(tmp_path / "k.ptx"))
    assert "scale_add" in code


def test_a_fat_binary_is_named(tmp_path):
    (tmp_path / "k.fatbin").write_bytes(b"\x50\xed\x55\xba\1\0")
    with pytest.raises(InputError, match="cuobjdump"):
        fmacontract.audit(tmp_path / "k.fatbin")


@needs("gcc")
def test_kernels_inside_a_host_object_are_not_passed_over_in_silence(tmp_path):
    run("gcc", "-xc", "-c", "-", "-o", tmp_path / "host.o", stdin='__attribute__((section(".nv_fatbin"))) int x = 1;')
    result = invoke("audit", tmp_path / "host.o")
    assert result.exit_code == 3 and "holds GPU kernels" in result.output


def test_a_missing_disassembler_is_named(monkeypatch):
    monkeypatch.setattr("fmacontract.machine.nvidia.sass.cubin.find_nvdisasm", lambda: None)
    with pytest.raises(InputError, match=r"fmacontract\[cuda\]"):
        fmacontract.audit(DATA / "fused.cubin")


SCOPES = HEADER + """.entry k(.param .u64 p) { .reg .b64 %a; .reg .f32 t, %f<3>;
ld.param.u64 %a, [p]; ld.global.f32 t, [%a]; /* a comment
over two lines; } */
{ .reg .f32 t; again: mov.f32 t, 2.0; mov.f32 %f1, t; }
{ again: wgmma.of.the.future.f32 {%f2}, %f1; }
fma.rn.f32 t, t, %f1, %f2; st.global.f32 [%a], t; }
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_scopes_hide_names_and_an_unknown_instruction_is_opaque(ending):
    (fused,) = [each for each in lifted(ptx(SCOPES.replace("\n", ending)))["k"].instructions() if each.op == "fma"]
    loaded, two, unknown = fused.operands
    assert (loaded.op, two.splat, unknown.is_arithmetic, fused.line) == ("load", 0x40000000, False, 9)


@pytest.mark.parametrize(("text", "message"), [
    (FUSED_PTX[:FUSED_PTX.index("ret;")], r"k.ptx:\d+: scale_add is not closed"),
    (HEADER + ".global .f32 x", "k.ptx:4: expected ';'"),
    (HEADER + ".entry k(.param .b8 p[99999999]) { ret; }", "larger than any parameter"),
    ("", "not a module of PTX")])
def test_broken_ptx_is_refused_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        ptx(text)


def mutated(text, rng):
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.randint(1, 12)):
        at = rng.randrange(len(tokens))
        tokens[at] = rng.choice(["", rng.choice(tokens), rng.choice(tokens), tokens[at] * 2, "0", "-", "|", "{", ","])
    return "".join(tokens)


@pytest.mark.parametrize(("text", "read"), [(FUSED_PTX, ptx), (SASS, cubin)], ids=["ptx", "sass"])
def test_damaged_text_is_lifted_or_refused(text, read):
    rng, read_whole = random.Random(14), 0
    for _ in range(25):
        try:
            read_whole += bool(lifted(read(mutated(text, rng))))
        except InputError:
            continue
    assert read_whole > 10
