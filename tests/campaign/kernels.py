"""Random PTX kernels through ptxas. It is taken to be right, so a `wrong` verdict is a fault in our models."""

import random
import tempfile
from pathlib import Path

import fmacontract
from tests.campaign.findings import Findings
from tests.harness import run
from tests.machine.gpu import programs


def findings(seeds):
    bodies = {f"k{seed}": programs.random_body(random.Random(seed)) for seed in seeds}
    architecture, found = random.Random(seeds[0]).choice((80, 90)), Findings()
    with tempfile.TemporaryDirectory() as folder:
        ptx, cubin = Path(folder, "k.ptx"), Path(folder, "k.cubin")
        ptx.write_text(programs.module(bodies, architecture))
        run("ptxas", f"-arch=sm_{architecture}", ptx, "-o", cubin)
        for result in fmacontract.check(ptx, cubin, timeout=3):
            found.note_known(result.verdict, True, bodies[result.name], result.describe())
    return found
