"""The parts of the campaign. Each takes a range of seeds, and gives its findings."""

from collections.abc import Callable
from typing import NamedTuple

from tests.campaign import (
    algebra,
    bounds,
    corners,
    damaged_binaries,
    double_rounding,
    effects,
    functions,
    instructions,
    kernels,
    libm,
    licences,
    mutants,
    operations,
    poison,
    screening,
    trial,
    twins,
)
from tests.campaign.native import batch as native


class Part(NamedTuple):
    findings: Callable
    seeds: int  # In a whole run.
    batch: int  # Seeds that one process takes together.
    least_decided: float = 0.0  # The share that must not be `unknown`.

    def batches(self, seeds):
        return [seeds[start:start + self.batch] for start in range(0, len(seeds), self.batch)]


PARTS = {
    "tiny": Part(trial.findings, 20_000, 10),
    "double": Part(trial.findings_at_double, 2000, 10, least_decided=0.98),
    "native": Part(native.findings, 20_000, 100),
    "operations": Part(operations.findings, 500, 10),
    "licences": Part(licences.findings, 1000, 10),
    "algebra": Part(algebra.findings, 2000, 48),
    "libm": Part(libm.findings, 1000, 25),
    "double-rounding": Part(double_rounding.findings, len(double_rounding.ENTRIES), 1),
    "poison": Part(poison.findings, 5000, 100),
    "functions": Part(functions.findings, 250, 5),
    "effects": Part(effects.findings, 1000, 12),
    "corners": Part(corners.findings, 2000, len(corners.CORNERS)),
    "instructions": Part(instructions.findings, 200, 50),
    "mutants": Part(mutants.findings, 60, 1),
    "twins": Part(twins.findings, 2000, len(twins.CASES)),
    "kernels": Part(kernels.findings, 400, 100),
    "kernel-forms": Part(kernels.findings_on_forms, len(kernels.FORM_PAIRS), 100),
    "bounds": Part(bounds.findings, 200, 5),
    "screening": Part(screening.findings, 700, 350),
    "damaged-binaries": Part(damaged_binaries.findings, 20_000, 2000),
}
