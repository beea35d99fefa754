"""What the machine that runs the tests can execute."""

import platform
from pathlib import Path

import pytest


def host_has(*features):
    cpuinfo = Path("/proc/cpuinfo")
    found = platform.machine() == "x86_64" and cpuinfo.exists() and set(features) <= set(cpuinfo.read_text().split())
    return pytest.mark.skipif(not found, reason=f"needs an x86-64 Linux host with {', '.join(features)}")
