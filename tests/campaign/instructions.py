"""Every modelled AArch64 and RISC-V instruction against qemu, on many more inputs than the tests have time for."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.machine.emulated import AARCH64, RISCV
from tests.machine.test_against_qemu import disagreements


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=200, help="for each form of instruction")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    total = 0
    for emulated in (AARCH64, RISCV):
        with tempfile.TemporaryDirectory() as folder:
            found = list(disagreements(emulated, Path(folder), options.inputs, options.seed))
        print(*found, f"{emulated.arch}: {len(found)} disagreements", sep="\n", flush=True)
        total += len(found)
    return bool(total)


if __name__ == "__main__":
    sys.exit(main())
