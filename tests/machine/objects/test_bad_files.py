"""Foreign, truncated and damaged files: a message that names the cause, and never a traceback."""

import bz2
import gzip
import lzma
import random

import pytest

from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.support.errors import InputError
from fmacontract.support.files import Document
from tests.campaign.damaged_binaries import damaged, read_everything, samples
from tests.harness import needs, run
from tests.machine.objects.samples import compiled, has_llvm

pytestmark = has_llvm


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return samples(tmp_path_factory.mktemp("samples"))


def refusal(data, arch=None):
    with pytest.raises(InputError) as caught:
        read_machine_code(Document("file", data), arch)
    assert caught.value.file.startswith("file")
    return caught.value.message


@pytest.mark.parametrize(("pack", "name"), [(gzip.compress, "gzip"), (lzma.compress, "xz"), (bz2.compress, "bzip2")])
def test_a_compressed_file_is_named(pack, name):
    assert f"compressed with {name}" in refusal(pack(b"ret"))


@pytest.mark.parametrize(("triple", "cause"), [
    ("i686-linux-gnu", "32-bit ELF for Intel 80386"), ("powerpc64le-linux-gnu", "64-bit ELF for PowerPC64"),
    ("aarch64_be-linux-gnu", "big-endian"), ("x86_64-windows-msvc", "COFF"), ("wasm32", "WebAssembly")])
def test_a_foreign_object_is_named(triple, cause, tmp_path):
    run("clang-22", f"--target={triple}", "-c", "-x", "c", "-", "-o", tmp_path / "a.o", stdin="int f(void){return 0;}")
    assert cause in refusal((tmp_path / "a.o").read_bytes())


def test_objdumps_output_and_another_processors_code_are_named(files, tmp_path):
    (tmp_path / "a.o").write_bytes(files["x86 object"])
    assert "objdump's output" in refusal(run("llvm-objdump-22", "-d", tmp_path / "a.o").encode())
    for kind in ("object", "text"):
        assert refusal(files[f"x86 {kind}"], "aarch64") == "this is code for x86-64, and the target is AArch64"


def test_a_linker_script_in_a_librarys_place_is_named():
    assert "linker script" in refusal(b"/* GNU ld script\n*/\nGROUP ( /lib/libm.so.6 )\n")


def test_an_archive_of_bitcode_says_what_to_give_instead(tmp_path):
    run("llvm-ar-22", "rc", tmp_path / "lib.a", compiled(tmp_path, "x86", "-c", "-flto"))
    assert "give the program or the shared library" in refusal((tmp_path / "lib.a").read_bytes())


@pytest.mark.parametrize("kind", ["x86 object", "aarch64 library", "apple aarch64 object", "archive"])
def test_a_file_cut_anywhere_says_so(files, kind):
    data = files[kind]
    for size in (12, 40, 200, len(data) // 2, len(data) - 9):
        assert "cut short" in refusal(data[:size])


def test_damaged_debug_information_costs_only_the_lines(files):
    (code,) = read_machine_code(Document("file", files["x86 object"]))
    info = code.binary.read_debug("debug_abbrev")
    (code,) = read_machine_code(Document("file", files["x86 object"].replace(info, bytes(len(info)))))
    assert [listing.place_of(listing.lines[0]) for listing in code.fusing()] == [None, None]
    assert "cannot read its debug information" in code.notes[0]


def test_random_damage_is_read_or_refused(files):
    generator = random.Random(0)
    outcomes = {read_everything(damaged(data, generator)) for data in files.values() for _ in range(4)}
    assert outcomes == {"read", "refused"}


@needs("x86_64-linux-gnu-gcc")
def test_gccs_object_for_lto_does_not_pass_for_one_without_fusions(tmp_path):
    assert "with -flto" in refusal(compiled(tmp_path, "gcc", "-c", "-flto").read_bytes())
