"""Objects, libraries and archives, against LLVM's own tools."""

import json
import re

import pytest

from fmacontract.machine.listings import demangled
from fmacontract.machine.objects.fused import fused_instructions
from fmacontract.machine.objects.operands import shown_base
from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.support import files
from tests.harness import needs, run
from tests.machine.objects.samples import FUSING, LIBRARY, TARGETS, by_gcc, code_of, compiled, has_llvm

pytestmark = has_llvm
BUILDS = [*((target, ("-c", "-g")) for target in TARGETS), ("x86", ("-c", "-gdwarf-4")), ("riscv", (*LIBRARY, "-g")),
          ("aarch64", (*LIBRARY, "-g", "-gz")), by_gcc("-c", "-g"), by_gcc("-shared", "-fPIC", "-gdwarf-4")]


def places_by_llvm(path, addresses):
    answers = json.loads(run("llvm-symbolizer-22", "--output-style=JSON", f"--obj={path}", *map(hex, addresses)))
    return [[(frame["Line"], frame["Column"]) for frame in answer["Symbol"] if frame["Line"]] for answer in answers]


def chain(place):
    return [(each.line, each.column) for each in (place.location, *place.inlined_at)] if place else []


@pytest.mark.parametrize(("target", "options"), BUILDS)
def test_fused_instructions_and_places_are_those_that_llvm_finds(target, options, tmp_path):
    path = compiled(tmp_path, target, *options)
    code = code_of(path)
    dump = run("llvm-objdump-22", "-d", "--no-show-raw-insn", path)
    expected = [int(address, 16) for address in re.findall(r"(?m)^ *(\w+):\s+v?fn?m(?:add|sub|l[as])", dump)]
    found = [each.address - shown_base(code.binary, each.routine) for each in fused_instructions(code.binary)]
    assert found == expected != []
    assert sorted(listing.name for listing in code.fusing()) == sorted(FUSING)
    mixed = code["mixed"]
    lines = [line for line in mixed.lines if not line.text.endswith(":")]
    places = [mixed.place_of(line) for line in lines]
    assert list(map(chain, places)) == places_by_llvm(path, [line.address for line in lines])
    assert {(place.location.file, place.directory) for place in places if place} == {("sample.c", str(tmp_path))}
    if "-c" in options:
        assert {place.function for place in places if place and len(place.inlined_at) == 2} == {"square"}
    assert code.notes == []


@pytest.mark.parametrize(("target", "options"), BUILDS)
def test_callees_and_variables_are_named(target, options, tmp_path):
    mixed = code_of(compiled(tmp_path, target, *options))["mixed"]
    text = "\n".join(line.text for line in mixed.lines)
    assert re.search(r"(?m)^(callq?|bl|jal) sin$", text)
    assert "UNKNOWN" not in text and "undecoded" not in text
    assert mixed.data["table"][:32].hex() == "000000000000f83f0000000000000440" + "0000000000000c400000000000001140"
    assert mixed.data.read("totals", 0, 8) is None


@pytest.mark.parametrize("target", ["x86", "riscv"])
def test_each_function_in_its_own_section_has_its_own_lines(target, tmp_path):
    code = code_of(compiled(tmp_path, target, "-c", "-g", "-ffunction-sections"))
    for name, line in (("plain", 11), ("loop", 12)):
        places = filter(None, map(code[name].place_of, code[name].lines))
        assert {place.location.line for place in places} == {line}


def test_stripped_code_keeps_its_functions_apart_and_says_how_to_get_lines(tmp_path):
    code = code_of(compiled(tmp_path, "x86", *LIBRARY, "-fvisibility=protected", "-s", source="""
        __attribute__((noinline)) static double first(double a, double b) { return a * b + a; }
        __attribute__((noinline)) static double second(double a, double b) { return a * b - b; }
        double shown(double a, double b) { return first(a, b) * second(a, b) + 1; }"""))
    names = [listing.name for listing in code.fusing()]
    assert names[0] == "shown" and len(names) == 3 and all(re.fullmatch("0x[0-9a-f]+", name) for name in names[1:])
    assert "compile with -g" in code.notes[0]


@pytest.mark.parametrize("kind", ["gnu", "darwin"])
def test_an_archive_gives_each_member(kind, tmp_path):
    names = ["a.o", "a_name_too_long_for_the_header.o"]
    for name in names:
        compiled(tmp_path, "aarch64" if kind == "gnu" else "apple aarch64", "-c", name=name)
    run("llvm-ar-22", f"--format={kind}", "rcs", "lib.a", *names, cwd=tmp_path)
    members = read_machine_code(files.Document("lib.a", (tmp_path / "lib.a").read_bytes()))
    assert [(code.name, "plain" in code) for code in members] == [(f"lib.a({name})", True) for name in names]


def test_names_are_demangled(tmp_path):
    code = code_of(compiled(tmp_path, "x86", "-c", suffix=".cc",
                            source="namespace n { double f(double a, float b) { return a * b + a; } }"))
    assert [listing.title for listing in code.fusing()] == ["n::f(double, float)"]
    assert demangled("_ZN1r1f17hd785cde388d97d2bE") == "r::f"
    assert demangled("_Z9zero") == "_Z9zero"


def test_a_thread_local_variable_is_not_taken_for_an_ordinary_one(tmp_path):
    code = code_of(compiled(tmp_path, "x86", "-c", source="__thread double t; double f(void) { return t; }"))
    assert any("t@UNKNOWN" in line.text for line in code["f"].lines)


def test_every_form_of_fused_instruction_is_found(tmp_path):
    forms = {"x86": ("vfnmsub231ps %zmm1, %zmm2, %zmm3", "vfmaddsub132pd (%rax), %ymm2, %ymm3",
                     "vfmaddss %xmm1, %xmm2, %xmm3, %xmm4", "vfmadd213sh %xmm1, %xmm2, %xmm3"),
             "aarch64": (".arch armv9-a+fp16", "fnmsub h0, h1, h2, h3", "fmls v0.2d, v1.2d, v2.2d",
                         "fmla s0, s1, v2.s[3]", "fmla v0.8h, v1.8h, v2.8h", "fmls v0.4s, v1.4s, v2.s[1]",
                         "fmad z0.d, p0/m, z1.d, z2.d")}
    decoys = {"x86": "movabsq $0xc2a9f1e2c4, %rax", "aarch64": "fmul v0.4s, v1.4s, v2.s[1]; mla v0.4s, v1.4s, v2.4s"}
    for target, lines in forms.items():
        source = "\n".join(("f:", decoys[target], *lines, "ret\n"))
        binary = code_of(compiled(tmp_path, target, "-c", source=source, suffix=".s")).binary
        assert len(list(fused_instructions(binary))) == sum(not line.startswith(".") for line in lines)


@pytest.mark.parametrize("output", ["-c", "-S"])
@pytest.mark.parametrize(("target", "march"), [("aarch64", "armv9-a"), ("riscv", "rv64gcv")])
def test_fused_instructions_on_scalable_vectors_are_not_passed_over_in_silence(target, march, output, tmp_path):
    code = code_of(compiled(tmp_path, target, output, "-g", f"-march={march}"))
    assert len(list(code.fusing())) == len(FUSING)
    (note,) = code.notes
    assert "scalable vectors" in note


@needs("x86_64-linux-gnu-gcc")
def test_a_constant_that_the_loader_copies_in_is_not_read_as_zeros(tmp_path):
    library = compiled(tmp_path, "gcc", "-shared", source="const double table[4] = {1, 2, 3, 4};", name="libtable.so")
    code = code_of(compiled(tmp_path, "gcc", "-nostdlib", "-Wl,--no-as-needed", library, "-Wl,-e,f",
                            source="extern const double table[4]; double f(void) { return table[2]; }"))
    assert code["f"].lines[0].text == "vmovsd table+16(%rip), %xmm0"
    assert code["f"].data.read("table", 16, 8) is None
