"""Measure fmacontract/targets/cpus.json by compiling small functions with llc.

    python -m tests.targets.probe_targets [LLC] > fmacontract/targets/cpus.json

A trait is something that a CPU can do and that changes what is fused, or which registers carry a vector.
Each is read off the assembly of one probe.
"""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

FLUSH = '"denormal-fp-math"="preserve-sign,preserve-sign"'


def multiply_add(type_: str, flags: str = "contract", wide: str = "", shared: bool = False) -> str:
    """The body of a probe. Values go through memory, so that no calling convention matters."""
    total = wide or type_
    return "\n".join([
        *(f"%{name} = load volatile {type_}, ptr %io" for name in "ab"),
        f"%c = load volatile {total}, ptr %io",
        f"%p = fmul {flags} {type_} %a, %b",
        f"%w = fpext {flags} {type_} %p to {wide}" if wide else "",
        f"%r = fadd {flags} {total} {'%w' if wide else '%p'}, %c",
        f"store volatile {total} %r, ptr %io",
        f"store volatile {type_} %p, ptr %io" if shared else "",
    ])


@dataclass(frozen=True)
class Probe:
    body: str
    instruction: str
    attributes: str = ""
    features: str = ""  # Added last, to keep another trait from hiding this one.


@dataclass(frozen=True)
class Family:
    triples: tuple[str, ...]  # A CPU gets the first one that accepts it.
    probes: dict[str, Probe]
    # Features are switched on and off over these, as (CPU, features). With none, a feature is the trait of its name.
    bases: tuple[tuple[str, str], ...] = ()
    per_function: bool = True  # Whether the back end reads a function's own CPU and features.


FAMILIES = {
    "amdgcn": Family(("amdgcn-amd-amdpal",), {
        "mad-mac-f32-insts": Probe(multiply_add("float", ""), r"v_ma[cd]_f32", FLUSH),
        "fast-fmaf": Probe(multiply_add("float"), r"v_fmac?_f32", features="-dl-insts"),
        "dl-insts": Probe(multiply_add("float"), r"v_fmac?_f32", FLUSH, "+fast-fmaf,+mad-mac-f32-insts"),
        "16-bit-insts": Probe(multiply_add("half"), r"v_fmac?_(legacy_)?f16"),
        "mad-f16": Probe(multiply_add("half", ""), r"v_ma[cd]_(legacy_)?f16", FLUSH),
        "vop3p": Probe(multiply_add("<2 x half>"), r"v_pk_fmac?_f16"),
        "packed-fp32-ops": Probe(multiply_add("<2 x float>"), r"v_pk_fma_f32"),
        "mad-mix-insts": Probe(multiply_add("half", wide="float"), r"v_mad_mix_f32", FLUSH),
        "fma-mix-insts": Probe(multiply_add("half", wide="float"), r"v_fma_mix_f32", FLUSH),
    }),
    "nvptx": Family(("nvptx64-nvidia-cuda",), {
        "f16": Probe(multiply_add("half"), r"fma\.rn\.f16"),
        "bf16": Probe(multiply_add("bfloat"), r"fma\.rn\.bf16"),
    }, bases=(("sm_20", "+ptx90"),), per_function=False),
    "x86": Family(("x86_64", "i686"), {
        "fma": Probe(multiply_add("float"), r"vfmadd\d+ss", features="-fma4"),
        "fma4": Probe(multiply_add("float"), r"vfmaddss", features="-fma"),
        "avx512fp16": Probe(multiply_add("half"), r"vfmadd\d+sh"),
        "avx": Probe(multiply_add("<8 x float>", flags=""), r"%[yz]mm"),
        "avx512f": Probe(multiply_add("<16 x float>", flags=""), r"%zmm"),
    }, bases=(("x86-64", ""), ("sapphirerapids", "+fma4"))),
    "aarch64": Family(("aarch64",), {
        "fp-armv8": Probe(multiply_add("float"), r"fmadd\s+s"),
        "fullfp16": Probe(multiply_add("half"), r"fmadd\s+h"),
        "aggressive-fma": Probe(multiply_add("float", shared=True), r"fmadd\s+s", features="+fp-armv8"),
    }, bases=(("generic", "-fp-armv8"), ("generic", "+fullfp16,+aggressive-fma"))),
    "riscv": Family(("riscv64", "riscv32"), {
        "f": Probe(multiply_add("float"), r"fmadd\.s\s+f"),
        "d": Probe(multiply_add("double"), r"fmadd\.d\s+f"),
        "zfh": Probe(multiply_add("half"), r"fmadd\.h\s+f"),
        "zfinx": Probe(multiply_add("float"), r"fmadd\.s\s+[ast]"),
        "zdinx": Probe(multiply_add("double"), r"fmadd\.d\s+[ast]"),
        "zhinx": Probe(multiply_add("half"), r"fmadd\.h\s+[ast]"),
    }, bases=(("generic-rv64", ""), ("generic-rv64", "+d,+zfh"), ("generic-rv64", "+zdinx,+zhinx"))),
}

Setting = tuple[str, str]  # A CPU and its features.


def joined(*features: str) -> str:
    return ",".join(filter(None, features))


def listed(llc: str, triple: str) -> tuple[list[str], list[str]]:
    """The CPUs and the features that llc knows."""
    text = subprocess.run([llc, f"-mtriple={triple}", "-mcpu=help"], input="", capture_output=True, text=True).stderr
    cpus, features = text.split("Available features")[:2]
    return re.findall(r"^  (\S+) +- ", cpus, re.M), re.findall(r"^  (\S+) +- ", features, re.M)


def traits(llc: str, family: Family, triple: str, settings: list[Setting]) -> dict[Setting, set[str]]:
    """The traits of each setting that llc accepts. One run takes them all; a run that fails is split in two."""
    if len(settings) == 1 or family.per_function:
        functions = [
            f'define void @probe{i}_{j}(ptr %io) "target-cpu"="{cpu}" '
            f'"target-features"="{joined(features, probe.features)}" {probe.attributes} {{\n{probe.body}\nret void\n}}'
            for i, (cpu, features) in enumerate(settings) for j, probe in enumerate(family.probes.values())]
        module = "\n".join(functions).replace("ptr %io", "ptr addrspace(1) %io" if "amdgcn" in triple else "ptr %io")
        options = [] if family.per_function else [f"-mcpu={settings[0][0]}", f"-mattr={settings[0][1]}"]
        done = subprocess.run([llc, "-O2", f"-mtriple={triple}", *options], input=module,
                              capture_output=True, text=True)
        if done.returncode == 0:
            bodies = dict(re.findall(r"Begin function probe(\w+)(.*?)End function", done.stdout, re.S))
            return {setting: {name for j, (name, probe) in enumerate(family.probes.items())
                              if re.search(probe.instruction, bodies[f"{i}_{j}"])}
                    for i, setting in enumerate(settings)}
        if len(settings) == 1:
            return {}
    middle = len(settings) // 2
    return traits(llc, family, triple, settings[:middle]) | traits(llc, family, triple, settings[middle:])


def measure_cpus(llc: str, family: Family, cpus: list[str]) -> dict[str, str]:
    """For each CPU, its triple's architecture and then its traits."""
    rows: dict[str, str] = {}
    for triple in family.triples:
        if left := [(cpu, "") for cpu in cpus if cpu not in rows]:
            for (cpu, _), found in traits(llc, family, triple, left).items():
                rows[cpu] = " ".join([triple.split("-")[0], *sorted(found)])
    # What llc lists but cannot compile for is a tuning model, with no instructions of its own.
    return {cpu: rows.get(cpu, family.triples[0].split("-")[0]) for cpu in cpus}


def measure_switches(llc: str, family: Family, features: list[str]) -> dict[str, str]:
    """What `+feature` and `-feature` do to the traits, implied features included."""
    switches = [sign + feature for feature in features for sign in "+-"]
    if not family.bases:
        return {switch: switch for switch in switches if switch[1:] in family.probes}
    changes: dict[str, set[str]] = {}
    for cpu, base in family.bases:
        before = traits(llc, family, family.triples[0], [(cpu, base)])[cpu, base]
        # Switching a feature off gains nothing, so it needs no trying where there is nothing to lose.
        settings = {(cpu, joined(base, switch)): switch for switch in switches if before or switch[0] == "+"}
        for setting, after in traits(llc, family, family.triples[0], list(settings)).items():
            if after != before:
                changes.setdefault(settings[setting], set()).update(
                    [f"+{trait}" for trait in after - before], [f"-{trait}" for trait in before - after])
    return {switch: " ".join(sorted(changes[switch])) for switch in switches if switch in changes}


def measure(llc: str, family: Family) -> dict[str, Any]:
    cpus, features = listed(llc, family.triples[0])
    return {"cpus": measure_cpus(llc, family, ["", *cpus]),  # The empty name is the triple's default CPU.
            "switches": measure_switches(llc, family, features),
            "features": " ".join(features)}


if __name__ == "__main__":
    program = sys.argv[1] if len(sys.argv) > 1 else "llc-22"
    print(json.dumps({name: measure(program, family) for name, family in FAMILIES.items()}, indent=1))
