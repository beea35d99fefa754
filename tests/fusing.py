"""Builds that fuse, for tests that run them or read where they are fused."""

import platform
from pathlib import Path

import pytest

from fmacontract.machine.objects.containers import read_binaries
from fmacontract.machine.objects.fused import fused_instructions
from fmacontract.support import files

CPU_FLAGS = Path("/proc/cpuinfo").read_text().split() if platform.system() == "Linux" else []
FUSING = ("-O2", "-g", "-march=haswell", "-ffp-contract=fast")
needs_fma = pytest.mark.skipif("fma" not in CPU_FLAGS, reason="needs Linux on x86-64 with FMA")


def fused_places(path):
    (binary,) = read_binaries(files.read(path))
    return [binary.place(instruction.address) for instruction in fused_instructions(binary)]
