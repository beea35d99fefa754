import json
from pathlib import Path

import pytest

from fmacontract.support.errors import InputError
from fmacontract.toolchain.builds import compilations, is_build
from fmacontract.toolchain.compilers import CompilerError, compile_ir, compile_object, compile_objects
from tests.harness import needs

SOURCE = '#include "scale.h"\ndouble f(double a, double b) { return a * SCALE + b + OFFSET; }\n'


def project(folder, **entry):
    (folder / "include").mkdir()
    (folder / "include/scale.h").write_text("#define SCALE 0.3\n")
    (folder / "a b.c").write_text(SOURCE)
    (folder / "compile_commands.json").write_text(json.dumps([{"directory": str(folder), "file": "a b.c", **entry}]))
    return folder


@pytest.mark.parametrize("compiler", [pytest.param(name, marks=needs(name)) for name in ("gcc", "clang-22")])
def test_nothing_is_written_in_the_users_tree(tmp_path, compiler):
    (tmp_path / "flags.rsp").write_text("-Iinclude -MF dep.d\n")
    project(tmp_path, command=f"ccache {compiler} @flags.rsp '-DOFFSET=(1 + 1)' -O2 -flto -MD -MT a.o -Wp,-MMD,b.d "
                              "-save-temps -fstack-usage --coverage -gsplit-dwarf -o a.o -c 'a b.c'")
    before = sorted(tmp_path.rglob("*"))
    (compilation,) = compilations(tmp_path)
    assert compilation.command == (compiler, "-Iinclude", "-DOFFSET=(1 + 1)", "-O2")
    assert b".debug_line" in compile_object(compilation).data
    assert sorted(tmp_path.rglob("*")) == before


@needs("clang-22")
def test_a_lone_file_takes_the_flags_of_the_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(project(tmp_path))
    monkeypatch.setenv("CC", "clang-22")
    monkeypatch.setenv("CFLAGS", "-O1 -Iinclude -DOFFSET=2 -ffp-contract=on")
    (compilation,) = compilations("a b.c")
    assert not compilation.assumed
    assert "llvm.fmuladd.f64(double %a" in compile_ir(compilation).text()


@needs("gcc")
def test_a_file_that_does_not_compile_is_named_with_the_compilers_words(tmp_path):
    (failure,) = compile_objects(compilations(project(tmp_path, arguments=["gcc", "-c", "a b.c"])))
    assert isinstance(failure, CompilerError)
    assert "a b.c" in str(failure) and "scale.h" in str(failure)


def test_a_missing_compiler_is_named(tmp_path):
    (compilation,) = compilations(project(tmp_path, arguments=["no-such-cc", "-c", "a b.c"]))
    with pytest.raises(InputError, match="cannot run the compiler no-such-cc"):
        compile_object(compilation)


@pytest.mark.parametrize(("text", "message"), [
    ("[{", ":1:3: not a compilation database"),
    ("{}", "holds a list"),
    ("[]", "has no C"),
    ('[{"file": "a.c", "directory": "."}]', "entry 1 needs"),
    ('[{"file": "a.c", "directory": ".", "arguments": 3}]', "entry 1 needs"),
    ('[{"file": "a.c", "directory": ".", "command": "cc \'a.c"}]', "no closing quotation"),
])
def test_a_bad_database_is_refused(tmp_path, text, message):
    (tmp_path / "compile_commands.json").write_text(text)
    with pytest.raises(InputError, match=message):
        compilations(tmp_path)


def test_what_counts_as_a_build(tmp_path):
    assert is_build("a.c") and is_build(Path("k.cu")) and is_build("build/compile_commands.json")
    assert not is_build("a.ll") and not is_build(tmp_path) and not is_build("; a.c\n; b.c")
