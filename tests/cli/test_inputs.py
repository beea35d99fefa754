"""What a new user passes by mistake, and files as people have them."""

import os

import pytest

from fmacontract.support import files
from fmacontract.support.errors import InputError
from tests.harness import EXAMPLES, invoke


@pytest.mark.parametrize("command", ["opt", "explain", "check", "amdgpu legalize", "amdgpu asm", "amdgpu run",
                                     "amdgpu hazards"])
def test_source_code_gets_the_clang_command(command):
    result = invoke(*command.split(), EXAMPLES / "hazards.c", "--mcpu=gfx1100")
    assert result.exit_code == 2 and "compile it first: clang -O2" in result.stderr


def test_an_object_file_gets_the_missing_flag():
    result = invoke("opt", "-", stdin=b"\x7fELF\x02\x01\x01\x00\xff")
    assert result.exit_code == 2 and "-emit-llvm" in result.stderr


def test_a_folder_where_one_file_is_needed():
    result = invoke("eval", EXAMPLES, "--inputs", EXAMPLES / "rows.csv")
    assert result.exit_code == 2 and "this is a folder" in result.stderr


def test_an_empty_file_gets_no_advice_about_flags():
    notes = invoke("audit", "-", stdin="").stderr
    assert "defines no function" in notes and "--fp-contract" not in notes


def test_a_file_name_that_is_not_utf8_is_reported_as_it_is(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.ll")
    path.write_bytes((EXAMPLES / "multiply_add.ll").read_bytes())
    assert b"caf\xe9.ll" in invoke("explain", path).stdout_bytes


@pytest.mark.parametrize(("character", "shown"), [("\N{NO-BREAK SPACE}", r"\xa0"), ("\x1b[0m", r"\x1b")])
def test_a_message_shows_an_invisible_character(character, shown):
    result = invoke("opt", "-", stdin=f"%p = fmul float %a, %b\n%s{character}= fadd float %p, %c\n")
    assert result.exit_code == 2 and f":2:3: an invisible character, '{shown}'" in result.stderr


def test_a_carriage_return_ends_a_comment_in_fpcore():
    result = invoke("error", "-", "--samples=1", stdin="; note\r(FPCore same (x) :pre (<= 1 x 2) x)\r")
    assert result.exit_code == 0 and "same" in result.stdout


def test_a_file_is_read_whole_up_to_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 3 << 20)
    path, data = tmp_path / "large", b"abc" * (1 << 20)
    path.write_bytes(data)
    assert files.read(path).data == data
    path.write_bytes(data + b"d")
    with pytest.raises(InputError, match="limit of 3 MiB"):
        files.read(path)
