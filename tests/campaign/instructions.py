"""Every modelled instruction against the host or qemu, on many more inputs than the tests have time for."""

import tempfile
from pathlib import Path

from tests.campaign.findings import Findings
from tests.machine import test_against_qemu as emulation
from tests.machine.emulated import AARCH64, RISCV
from tests.machine.x86 import test_instructions as host


def is_skipped(table):
    (mark,) = table.marks
    return mark.args[0]


def findings(seeds):
    """Each seed is one input for each form. An outcome is one table of forms."""
    found = Findings()
    with tempfile.TemporaryDirectory() as folder:
        for emulated in (AARCH64, RISCV):
            found.note(emulated.arch, [*emulation.disagreements(emulated, Path(folder), len(seeds), seeds[0])])
    for table in (table for table in host.TABLES if not is_skipped(table)):
        with tempfile.TemporaryDirectory() as folder:
            found.note(f"x86 {table.id}", [*host.disagreements(*table.values, Path(folder), len(seeds), seeds[0])])
    return found
