"""The quick look with which `audit` clears a function of machine code, against the full examination."""

import tempfile
from pathlib import Path

from tests.analysis import screened
from tests.campaign.findings import Findings


def findings(seeds):
    found = Findings()
    for compiler in screened.COMPILERS:
        with tempfile.TemporaryDirectory() as folder:
            counts, faults = screened.run(compiler, seeds, Path(folder))
        found += Findings(counts, [f"FALSE cleared: {name}, by {compiler}" for name in faults])
    return found
