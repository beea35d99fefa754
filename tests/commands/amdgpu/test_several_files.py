import json
import shutil

from tests.harness import EXAMPLES, invoke

MADAK = "0105003000004040"


def test_asm_takes_a_folder_and_names_the_file_at_fault(tmp_path):
    (tmp_path / "a.s").write_text("v_add_f32 v1, v2, v3\n")
    (tmp_path / "b.s").write_text(".text\nv_nonsense v1\nv_mul_f32 v1, v2, v3\n")
    done = invoke("amdgpu", "asm", tmp_path, "--mcpu=gfx900")
    assert done.exit_code == 2 and "b.s:2:1: error" in done.stderr and "b.s: directives" in done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()] == [";", "v_add_f32_e32", ";", "v_mul_f32_e32"]


def test_disasm_names_each_binary_file(tmp_path):
    paths = [tmp_path / "a.bin", tmp_path / "b.bin"]
    for path in paths:
        path.write_bytes(bytes.fromhex(MADAK))
    done = invoke("amdgpu", "disasm", "--binary", *paths, "--mcpu=gfx900", "--format=json")
    assert [(result["file"], result["encoding"]) for result in json.loads(done.stdout)["results"]] == [
        (str(path), MADAK) for path in paths]


def test_legalize_writes_a_folder_as_it_would_each_file(tmp_path):
    (tmp_path / "in").mkdir()
    sources = [shutil.copy(EXAMPLES / "amdgpu" / name, tmp_path / "in") for name in ("cos.ll", "cos.mir")]
    assert "-o FOLDER" in invoke("amdgpu", "legalize", *sources).stderr
    assert invoke("amdgpu", "legalize", tmp_path / "in", "--mcpu=fiji", "-o", tmp_path / "out").exit_code == 0
    for source, written in zip(sources, sorted((tmp_path / "out").iterdir()), strict=True):
        assert written.read_text() == invoke("amdgpu", "legalize", source, "--mcpu=fiji").stdout
