"""Against the real tools: clang's unedited output, llc's decisions, and programs that are run."""

import platform
import random
import re
from pathlib import Path

import pytest

from fmacontract import check, explain, optimize
from tests.combine.modules import counts, rendered, shared_products
from tests.harness import needs, run

PROGRAM, KERNELS = (Path(__file__).with_name(name) for name in ("program.c", "kernels.cpp"))
AMDGCN = ("--target=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-nogpulib", "-fdenormal-fp-math=preserve-sign")
X86 = ("--target=x86_64-linux-gnu", "-march=haswell")


def emit_llvm(*arguments, stdin=None):
    return run("clang-22", "-O2", "-g", "-S", "-emit-llvm", "-o", "-", *arguments, stdin=stdin)


@needs("clang-22", "opt-22")
@pytest.mark.parametrize("target", [X86, AMDGCN], ids=["x86", "amdgcn"])
@pytest.mark.parametrize(("language", "contract"), [("c", "fast"), ("c++", "on")])
def test_clang_output_is_rewritten_verified_and_proved(target, language, contract):
    source = KERNELS.read_text() if language == "c++" else PROGRAM.read_text().split("static void show")[0]
    text = emit_llvm(*target, f"-ffp-contract={contract}", "-x", language, "-", stdin=re.sub("#include.*", "", source))
    for policy in ("llvm", "fewest", "safe"):
        optimized = optimize(text, policy=policy)
        run("opt-22", "-passes=verify", "-disable-output", stdin=optimized.text)
        assert sum(counts(optimized.text)[:2]) >= 4 and "@llvm.fmuladd" not in optimized.text
        assert all(re.search(r"\*|\+=", source.splitlines()[rewrite.location.line - 1]) for rewrite in optimized)
        assert {judgement.verdict for judgement in check(text, optimized.text)} <= {"exact", "allowed"}


@needs("clang-22")
def test_explain_names_the_source_line_and_column():
    sites = explain(emit_llvm(*X86, KERNELS))
    assert next(str(site.location) for site in sites if "blend" in site.function).endswith("kernels.cpp:16:58")


def runs_fma():
    cpuinfo = Path("/proc/cpuinfo")
    return platform.machine() == "x86_64" and cpuinfo.exists() and " avx2 " in cpuinfo.read_text()


@needs("clang-22")
@pytest.mark.skipif(not runs_fma(), reason="needs an x86-64 Linux machine that runs haswell's instructions")
@pytest.mark.parametrize("contract", ["on", "fast"])
def test_pinned_programs_print_the_same_bits(tmp_path, contract):
    def printed(text, cpu):
        """Compiled with clang's defaults, for `cpu` in place of the one that the IR names."""
        text = re.sub(r'"(?:target|tune)-(?:cpu|features)"="[^"]*"', "", text)
        run("clang-22", "-O2", f"-march={cpu}", "-x", "ir", "-", "-lm", "-o", tmp_path / "program", stdin=text)
        return run(tmp_path / "program")

    unfused = printed(emit_llvm("-ffp-contract=off", PROGRAM), "x86-64")
    text = emit_llvm("-march=haswell", f"-ffp-contract={contract}", PROGRAM)
    assert printed(text, "haswell") != printed(text, "x86-64") == unfused
    assert printed(optimize(text, strict=True, pin=True).text, "haswell") == unfused
    pinned = optimize(text, pin=True).text
    assert printed(pinned, "haswell") == printed(pinned, "x86-64") != unfused


def stored_values(text, cpu, denormals):
    """For each function, the tree of instructions that llc selects for each store, without signs."""
    mir = run("llc-22", "-mtriple=amdgcn", f"-mcpu={cpu}", f"-denormal-fp-math={denormals}", "-stop-after=amdgpu-isel",
              "-o", "-", stdin=text)
    trees, stored = {}, []
    for line in mir.splitlines():
        if copy := re.match(r" +(%\d+):\S+ = (?:COPY|ARITH_FENCE) (?:killed )?([%$]\w+)", line):
            trees[copy[1]] = trees.get(copy[2], copy[2]) if copy[2][0] == "%" else copy[2]
        elif found := re.match(r" +(%\d+):\S+ = .*?V_(FMA|MA|MUL|ADD|SUB)[CD]?_F32\S* (.*)", line):
            operands = [trees[register] for register in re.findall(r"%\d+", found[3])]
            trees[found[1]] = f"{found[2]}({', '.join(sorted(operands[:2]) + operands[2:])})"
        elif "_STORE_" in line:
            stored += [trees[register] for register in re.findall(r"%\d+", line) if "(" in trees.get(register, "")]
        elif line.startswith("name:"):
            trees = {}
    return stored


@needs("llc-22")
@pytest.mark.parametrize(("cpu", "denormals"), [("gfx1030", "ieee"), ("gfx900", "preserve-sign"),
                                                ("gfx906", "preserve-sign")])
def test_the_llvm_policy_fuses_the_very_products_that_llc_does(cpu, denormals):
    rng = random.Random(0)
    text = "".join(rendered(shared_products(rng), f"f{i}") for i in range(40))
    ours = optimize(text, mcpu=cpu, denormal_fp_math=denormals, pin=True).text
    expected = stored_values(text, cpu, denormals)
    # With nothing flushed and no flag left, llc can fuse nothing more of ours.
    assert len(expected) > 80 and stored_values(ours, cpu, "ieee") == expected
