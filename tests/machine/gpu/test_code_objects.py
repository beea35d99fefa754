"""What audits see of AMD's kernels."""

import pytest

import fmacontract
from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.support import files
from fmacontract.support.errors import InputError
from tests.harness import needs, run
from tests.machine.gpu.kernels import float_operations, lifted

pytestmark = needs("llc-22", "llvm-objdump-22")
CPUS = ["gfx900", "gfx942", "gfx1100", "gfx1200"]
LIBRARY = {"fdiv": "fdiv {0} %a, %b", **{name: f"call {{0}} @llvm.{name}({{0}} %a)" for name in ("sqrt", "exp2")}}


def kernel(name, body, type_="float"):
    return f"""define amdgpu_kernel void @{name}(ptr addrspace(1) %p, {type_} %s, i32 %n) {{
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr {type_}, ptr addrspace(1) %p, i32 %i
  %next = getelementptr {type_}, ptr addrspace(1) %at, i32 64
  %a = load {type_}, ptr addrspace(1) %at
  %b = load {type_}, ptr addrspace(1) %next
  {body}
  store {type_} %r, ptr addrspace(1) %at
  ret void
}}
"""


SOFTMAX = kernel("softmax", """%inside = icmp slt i32 %i, %n
  br i1 %inside, label %work, label %done
done:
  ret void
work:
  %y = fmul float %a, %s
  %other = call float @llvm.amdgcn.update.dpp(float poison, float %y, i32 177, i32 15, i32 15, i1 true)
  %top = call float @llvm.maxnum(float %y, float %other)
  %minus = fneg float %top
  %d = call float @llvm.fma(float %a, float %s, float %minus)
  %r = call float @llvm.exp2(float %d)""")
KERNELS = SOFTMAX + "".join(kernel(f"{name}_{type_}", f"%r = {form.format(type_)}", type_)
                            for name, form in LIBRARY.items() for type_ in ("float", "double")
                            if (name, type_) != ("exp2", "double"))


def compiled(folder, cpu, kind="obj"):
    path = folder / ("kernels.o" if kind == "obj" else "kernels.s")
    run("llc-22", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", f"-filetype={kind}", "-o", path, stdin=KERNELS)
    return path


@pytest.mark.parametrize(("cpu", "kind"), [*((cpu, "obj") for cpu in CPUS), ("gfx1100", "asm")])
def test_the_compilers_own_sequences_are_one_operation(tmp_path, cpu, kind):
    (code,) = read_machine_code(files.read(compiled(tmp_path, cpu, kind)))
    found = {name: float_operations(function) for name, function in lifted(code).items() if name != "softmax"}
    assert len(found) == 5
    assert found == {name: [name.partition("_")[0]] for name in found}


@pytest.mark.parametrize("cpu", ["gfx942", "gfx1100"])
def test_a_maximum_is_followed_across_lanes_and_under_a_mask(tmp_path, cpu):
    results = fmacontract.audit(compiled(tmp_path, cpu)).to_json()["results"]
    assert [(result["function"], result["severity"]) for result in results] == [("softmax", "high")]


def test_a_missing_disassembler_is_named(tmp_path, monkeypatch):
    path = compiled(tmp_path, "gfx942")
    monkeypatch.setattr("shutil.which", lambda program: None)
    with pytest.raises(InputError, match="needs llvm-objdump"):
        fmacontract.audit(path)
