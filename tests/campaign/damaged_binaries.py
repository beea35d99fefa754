"""Damages objects, libraries, archives and assembly at random. Each must be lifted, or refused with a message."""

import random
import tempfile
import traceback
from pathlib import Path

from fmacontract.machine.lifters import lift_listing, sketch_listing
from fmacontract.machine.objects.reading import read_machine_code
from fmacontract.support.errors import InputError
from fmacontract.support.files import Document
from tests.campaign.findings import Findings
from tests.harness import run
from tests.machine.objects.samples import LIBRARY, TARGETS, compiled

_EDGES = (b"\0", b"\xff", b"\x7f", b"\x80", b"\xff" * 4, b"\xff" * 8, bytes(8), b"\x01")
_WORDS = (b",", b"\n", b"[", b"(", b")", b'"', b":", b"-", b"+", b"#", b"{", b";", b"=", b"\\", b"*",
          b"9" * 30, b".set a,")


def samples(folder):
    builds = {f"{target} object": (target, "-c", "-g") for target in TARGETS}
    builds |= {f"{target} library": (target, *LIBRARY, "-g") for target in ("x86", "aarch64", "riscv")}
    builds |= {f"{target} text": (target, "-S", "-g1") for target in ("x86", "apple aarch64", "riscv")}
    builds["Intel text"] = "x86", "-S", "-masm=intel"
    found = {name: compiled(folder, *options, name=name).read_bytes() for name, options in builds.items()}
    run("llvm-ar-22", "rcs", "archive", "aarch64 object", "riscv object", cwd=folder)
    return {**found, "archive": (folder / "archive").read_bytes()}


def damaged(data, generator):
    """Most of a binary's headers lie at its ends."""
    result, is_text = bytearray(data), b"\0" not in data
    for _ in range(generator.choice((1, 3, 12))):
        anywhere, near = generator.randrange(len(data)), generator.randrange(min(len(data), 1500))
        if is_text:
            result[anywhere:anywhere + generator.randrange(4)] = generator.choice(_WORDS)
        else:
            at = generator.choice((anywhere, near, len(data) - 1 - near))
            new = generator.choice((generator.choice(_EDGES), generator.randbytes(1)))[:len(data) - at]
            result[at:at + len(new)] = new
    return bytes(result)


def read_everything(data):
    try:
        for code in read_machine_code(Document("file", data)):
            for listing in code.fusing():
                sketch_listing(code, listing)
                listing.source_files()
                function = lift_listing(code, listing)
                for instruction in function.instructions():
                    function.module.origin.place(instruction)
    except InputError:
        return "refused"
    return "read"


def findings(seeds):
    with tempfile.TemporaryDirectory() as folder:
        originals = list(samples(Path(folder)).items())
    found = Findings()
    for seed in seeds:
        name, data = originals[seed % len(originals)]
        try:
            found.note(read_everything(damaged(data, random.Random(seed))))
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            found.note("crashed", f"seed {seed}, {name}: {error!r:.100} at {frame.filename}:{frame.lineno}")
    return found
