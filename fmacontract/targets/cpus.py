"""What each CPU can fuse. The table, cpus.json, is measured from llc by tests/targets/probe_targets.py."""

import json
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from proofs.claims import EVERY_TININESS, RECORDED_TININESS
from semantics.environment import FLUSH, Environment, Tininess
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format

_ARCHITECTURES = {"amdgcn": r"amdgcn|amdgpu(\d+(\.\w+)?)?", "nvptx": r"nvptx(64)?", "x86": r"x86_64h?|amd64|i[3-9]86",
                  "aarch64": r"aarch64(_be|_32)?|arm64(e|ec|_32)?", "riscv": r"riscv(32|64)(be)?"}
_FULL_TRIPLES = {"amdgcn": "amdgcn-amd-amdhsa", "nvptx64": "nvptx64-nvidia-cuda"}

# Any one of these traits makes fma faster than a multiply and an add; None stands for "always".
_FAST_WITH: dict[str, dict[Format, set[str] | None]] = {
    "generic": {HALF: None, BFLOAT: None, FLOAT: {"fast-fmaf"}, DOUBLE: None},
    "nvptx": {HALF: {"f16"}, BFLOAT: {"bf16"}, FLOAT: None, DOUBLE: None},
    "x86": {HALF: {"avx512fp16"}, FLOAT: {"fma", "fma4"}, DOUBLE: {"fma", "fma4"}},
    "aarch64": {HALF: {"fullfp16"}, FLOAT: {"fp-armv8"}, DOUBLE: {"fp-armv8"}},
    "riscv": {HALF: {"zfh", "zhinx"}, FLOAT: {"f", "zfinx"}, DOUBLE: {"d", "zdinx"}},
}
# What is taken for granted where no CPU is named: fast fma, and no mad.
_ASSUMED = {"amdgcn": {"fast-fmaf", "16-bit-insts", "vop3p"}, "nvptx": {"f16"}, "x86": {"fma"},
            "aarch64": {"fp-armv8"}, "riscv": {"f", "d"}}


@dataclass(frozen=True)
class Target:
    """`arch` is amdgcn, nvptx, x86, aarch64, riscv or generic. `assumed` says that no CPU was named."""

    arch: str
    cpu: str
    triple: str
    traits: frozenset[str]
    assumed: bool = False

    def __str__(self) -> str:
        if self.assumed:
            return "a generic CPU"
        return self.cpu if self.cpu not in ("", "generic") else f"generic {self.triple.split('-')[0]}"

    @property
    def tininess(self) -> tuple[Tininess, ...]:
        """The models that a proof must cover: only x86's and NVIDIA's have been recorded."""
        return RECORDED_TININESS if self.arch in ("x86", "nvptx") else EVERY_TININESS

    @property
    def aggressive(self) -> bool:
        """Whether a product with several users is fused."""
        return self.arch in ("amdgcn", "nvptx", "riscv") or "aggressive-fma" in self.traits

    def fast_fma(self, fmt: Format, environment: Environment) -> bool:
        if self.arch != "amdgcn":
            wanted = _FAST_WITH[self.arch].get(fmt, set())
            return wanted is None or not wanted.isdisjoint(self.traits)
        flushes = environment.mode(fmt) == FLUSH
        if fmt in (HALF, BFLOAT):
            return "16-bit-insts" in self.traits and not flushes
        if fmt != FLOAT:
            return fmt == DOUBLE
        full_rate, accumulates = "fast-fmaf" in self.traits, "dl-insts" in self.traits
        if not self.has_mad(fmt):
            return full_rate
        return full_rate and accumulates if flushes else full_rate or accumulates

    def has_mad(self, fmt: Format, vector: bool = False) -> bool:
        """A vector has a mad only where the back end splits it into scalars."""
        if fmt == FLOAT:
            return "mad-mac-f32-insts" in self.traits and not (vector and "packed-fp32-ops" in self.traits)
        return fmt == HALF and {"mad-f16", "16-bit-insts"} <= self.traits and not (vector and "vop3p" in self.traits)

    def has_mix(self, op: str, environment: Environment) -> bool:
        """Whether widening half operands into a float `mad` or `fma` is free."""
        return f"{op}-mix-insts" in self.traits and environment.mode(FLOAT) == FLUSH

    def with_fma_speed(self, fast: bool) -> "Target":
        """The same CPU, had its fma been fast, or slow. AMDGPU's double and NVIDIA's float and double stay fast."""
        if fast:
            return replace(self, traits=self.traits | ({"fast-fmaf"} if self.arch in ("amdgcn", "generic")
                                                       else _ASSUMED[self.arch]))
        return replace(self, traits=self.traits - {"fast-fmaf", "dl-insts"} if self.arch == "amdgcn" else frozenset())


GENERIC = Target("generic", "", "", frozenset({"fast-fmaf"}), assumed=True)


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(Path(__file__).with_name("cpus.json").read_bytes())
    return table


def architecture_of(triple: str | None) -> str | None:
    first = (triple or "").split("-")[0]
    return next((arch for arch, pattern in _ARCHITECTURES.items() if re.fullmatch(pattern, first)), None)


def cpu_of_triple(triple: str | None) -> str | None:
    """LLVM 23's AMDGPU triples name a CPU or a family: `amdgpu9.0a` is gfx90a, and `amdgpu10.3` gfx10-3-generic."""
    match = re.match(r"amdgpu(\d+)(?:\.(\w+))?(?:-|$)", triple or "")
    if match is None:
        return None
    major, minor = match[1], match[2] or ""
    if len(minor) == 2:
        return f"gfx{major}{minor}"
    return f"gfx{major}-{minor}-generic" if minor else f"gfx{major}-generic"


def known_cpus(triple: str | None = None) -> list[str]:
    arch = architecture_of(triple)
    return [cpu for name, family in _table().items() if arch in (None, name) for cpu in family["cpus"] if cpu]


def knows_cpu(cpu: str, triple: str | None = None) -> bool:
    return cpu in known_cpus(triple)


def unknown_features(arch: str, features: str) -> list[str]:
    """The entries of a comma-separated list that llc would not recognise."""
    known = _table()[arch]["features"].split() if arch in _table() else ["fast-fmaf"]
    return [switch for switch in _switches(features) if switch[1:] not in known]


@cache
def resolve_target(triple: str | None, cpu: str | None, features: str = "") -> Target:
    """`cpu` None: none is named, so fast fma is assumed unless `features` say more. Empty: the triple's default CPU.

    Raises ValueError, with suggestions, for a CPU that the triple does not have.
    """
    arch = architecture_of(triple)
    if cpu and not (cpu == "generic" and arch is None):
        if not knows_cpu(cpu, triple):
            raise ValueError(_unknown_cpu(cpu, triple))
        arch = arch or _home(cpu)
    if arch is None:
        slow = [switch for switch in _switches(features) if switch[1:] == "fast-fmaf"][-1:] == ["-fast-fmaf"]
        return replace(GENERIC, traits=frozenset()) if slow else GENERIC
    own_triple, *listed = _table()[arch]["cpus"][cpu or ""].split()
    if not triple or architecture_of(triple) != arch:
        triple = _FULL_TRIPLES.get(own_triple, own_triple)
    triple = re.sub(r"^amdgpu[^-]*", "amdgcn", triple)
    assumed = cpu is None and not features
    traits = set(_ASSUMED[arch] if assumed else listed)
    for switch in _switches(features):
        for change in _table()[arch]["switches"].get(switch, "").split():
            (traits.add if change[0] == "+" else traits.discard)(change[1:])
    return Target(arch, cpu or "", triple, frozenset(traits), assumed)


def _switches(features: str) -> list[str]:
    """As in llc, a feature without a sign is switched on."""
    entries = filter(None, (entry.strip() for entry in features.split(",")))
    return [entry if entry[0] in "+-" else f"+{entry}" for entry in entries]


def _home(cpu: str) -> str | None:
    return next((arch for arch, family in _table().items() if cpu in family["cpus"]), None)


def _unknown_cpu(cpu: str, triple: str | None) -> str:
    from difflib import get_close_matches

    if home := _home(cpu):
        return f"'{cpu}' is a CPU of {home}, but the triple is {triple}"
    close = get_close_matches(cpu.lower().replace("o", "0") if cpu.startswith("gfx") else cpu.lower(),
                              sorted(set(known_cpus(triple))), n=3, cutoff=0.5)
    hint = f"did you mean {', '.join(close)}?" if close else "`llc -mcpu=help` lists the names"
    return f"unknown CPU '{cpu}': {hint}"
