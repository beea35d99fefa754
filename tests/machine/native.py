"""Runs compiled leaf functions on this machine."""

import ctypes
import platform
from pathlib import Path

import pytest

from fmacontract.equivalence.compiled.compilers import Compiler, module_text
from fmacontract.machine.objects.reading import read_listings
from tests.harness import run

SLOT = 64  # Bytes for each argument.


def host_has(*features):
    cpuinfo = Path("/proc/cpuinfo")
    found = platform.machine() == "x86_64" and cpuinfo.exists() and set(features) <= set(cpuinfo.read_text().split())
    return pytest.mark.skipif(not found, reason=f"needs an x86-64 Linux host with {', '.join(features)}")


def caller(leaf, name):
    """A function that reads the arguments from one buffer and writes the result to another."""
    types, result = [value.type for value in leaf.function.parameters], leaf.result.type
    loads = "".join(f"%p{i} = getelementptr i8, ptr %in, i64 {i * SLOT}\n%a{i} = load {ty}, ptr %p{i}, align 1\n"
                    for i, ty in enumerate(types))
    arguments = ", ".join(f"{ty} %a{i}" for i, ty in enumerate(types))
    return (f"define void @call_{name}(ptr %in, ptr %out) {{\n{loads}"
            f"%r = call {leaf.convention} {result} @{name}({arguments})\nstore {result} %r, ptr %out, align 1\n"
            "ret void\n}\n")


def compiled_with_callers(leaves):
    names = [f"f{i}" for i in range(len(leaves))]
    text = module_text(leaves, names) + "".join(map(caller, leaves, names))
    return Compiler().assembly(text, leaves[0].mode, len(leaves))


def packed(leaf, inputs):
    return b"".join(b"".join(inputs[lane.detail].to_bytes(lane.type.width // 8, "little") for lane in argument.lanes)
                    .ljust(SLOT, b"\0") for argument in leaf.signature().arguments)


def unpacked(leaf, data):
    size = leaf.result.type.element.width // 8
    return tuple(int.from_bytes(data[i * size:(i + 1) * size], "little") for i in range(leaf.result.type.lanes))


class Library:
    def __init__(self, leaves, folder):
        assembly = compiled_with_callers(leaves)
        run("clang-22", "-shared", "-x", "assembler", "-", "-o", folder / "code.so", "-lm", stdin=assembly)
        self.leaves, self.listings = leaves, read_listings(assembly, "x86")
        self._code = ctypes.CDLL(str(folder / "code.so"))

    def call(self, index, inputs):
        result = ctypes.create_string_buffer(SLOT)
        self._code[f"call_f{index}"](packed(self.leaves[index], inputs), result)
        return unpacked(self.leaves[index], result.raw)
