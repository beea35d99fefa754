"""A batch of seeded pairs: each verdict is held against what the compiled functions do."""

import ctypes
import ctypes.util
import random

import numpy as np

import fmacontract
from tests.campaign.findings import Findings
from tests.campaign.native import text
from tests.campaign.native.programs import ARITHMETIC, FLOATS, PARAMETERS, Generator, parts
from tests.campaign.native.text import CHOICES, DOUBTFUL, RESULT, ROW

INPUTS = 512
EXPLAINED = 24  # Of the inputs on which two runs differ, so many must be explained by the source's choices.
_MASKS = {"i1": 1, "float": 2 ** 32 - 1, "i32": 2 ** 32 - 1, "double": 2 ** 64 - 1}


def inputs(rng):
    floats = np.array([*FLOATS.values(), 0x40200000, 0x4F000000, 0x7F7FFFFF, 0x7FC00001, 0x7F800001], dtype=np.uint64)
    doubles = np.array([0, 1, 0x3FF << 52, 0x7FF << 52, 0xFFF << 51, 0x7FF4 << 48, 0x7FF << 52 | 1, 0xFFF << 51 | 1,
                        0x3FF << 52 | 1 << 28, 0x47F << 52], dtype=np.uint64)
    rows = np.zeros((INPUTS, ROW), dtype=np.uint64)
    for column, type_ in enumerate(PARAMETERS.values()):
        width, special = (64, doubles) if type_ == "double" else (32, floats)
        signed = rng.choice(special, INPUTS) ^ rng.integers(0, 2, INPUTS, dtype=np.uint64) << np.uint64(width - 1)
        small = rng.integers(0, 4, INPUTS, dtype=np.uint64) if type_ == "i32" else signed
        anything = rng.integers(0, 1 << width, INPUTS, dtype=np.uint64)
        rows[:, column] = np.choose(rng.integers(0, 5, INPUTS), [signed, signed, signed, small, anything])
    return rows


class Compiled:
    """For the host, with no optimisation."""

    def __init__(self, functions):
        import llvmlite.binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        llvm.load_library_permanently(ctypes.util.find_library("m"))
        machine = llvm.Target.from_default_triple().create_target_machine(
            cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=0)
        self.engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text.SUPPORT + functions), machine)
        self.engine.finalize_object()
        self._run = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(self.engine.get_function_address("run"))

    def run(self, name, rows, choices):
        rows = np.array(np.broadcast_to(rows, (max(len(rows), np.size(choices)), ROW)), order="C")
        rows[:, CHOICES] = choices
        self._run(self.engine.get_function_address(name), rows.ctypes.data, rows.ctypes.data + rows.nbytes)
        return rows


class NativePair:
    def __init__(self, seed):
        rng = random.Random(seed)
        self.name = f"f{seed}"
        self.sides = dict(zip(("source", "target"), Generator(rng).pair(), strict=True))
        self.type = self.sides["source"].type
        self.stores = self.type != "i1" and rng.random() < 0.2
        self.rng = np.random.default_rng(seed)

    def plain(self, side):
        return text.plain_function(self.name, self.sides[side], self.stores)

    def results(self, compiled, side, rows, choices=0):
        """The bits, and where they may be poison."""
        rows = compiled.run(f"{side}.{self.name}", rows, choices)
        return rows[:, RESULT] & np.uint64(_MASKS[self.type]), rows[:, DOUBTFUL] != 0

    def may_give(self, compiled, side, row, bits):
        ways = 16 ** sum(part.op in ARITHMETIC for part in parts(self.sides[side]))
        for choices in (self.rng.integers(0, ways, 200), np.arange(ways)):
            results, doubtful = self.results(compiled, side, row[None], choices)
            if (results == bits).any() or doubtful.any():
                return True
        return False

    def against_proof(self, compiled, rows):
        """An input on which the target, as the processor runs it or with other NaNs, does what the source cannot."""
        ours, _ = self.results(compiled, "source", rows)
        for choices in (0, self.rng.integers(0, 1 << 16, len(rows))):
            theirs, doubtful = self.results(compiled, "target", rows, choices)
            for index in self.rng.permutation(np.flatnonzero((ours != theirs) & ~doubtful))[:EXPLAINED]:
                if not self.may_give(compiled, "source", rows[index], theirs[index]):
                    return f"{' '.join(map(hex, rows[index, :CHOICES]))} gives {theirs[index]:#x}"
        return None

    def against_witness(self, compiled, witness):
        row = np.zeros(ROW, dtype=np.uint64)
        row[:CHOICES] = [witness.inputs[name].lanes[0] for name in PARAMETERS]
        (ours, our_doubt), (theirs, their_doubt) = (self.results(compiled, side, row[None]) for side in self.sides)
        if our_doubt or their_doubt or witness.target.lanes[0] is None:
            return None
        if witness.as_written and ours == theirs:
            return "both sides give the same when run"
        if witness.target.type.width != _MASKS[self.type].bit_length():
            return None  # It shows a part of what is stored.
        bits = np.uint64(witness.target.lanes[0])
        if not self.may_give(compiled, "target", row, bits):
            return f"the target cannot give {bits:#x}"
        return f"the source can give {bits:#x}" if self.may_give(compiled, "source", row, bits) else None


def findings(seeds):
    pairs = [NativePair(seed) for seed in seeds]
    report = fmacontract.check(*("".join(pair.plain(side) for pair in pairs) for side in ("source", "target")),
                               timeout=2)
    compiled = Compiled("".join(text.choosing_function(f"{side}.{pair.name}", root)
                                for pair in pairs for side, root in pair.sides.items()))
    rows, results, found = inputs(pairs[0].rng), {result.name: result for result in report}, Findings()
    for pair in pairs:
        result, objection = results[pair.name], None
        if result.verdict in ("exact", "allowed"):
            objection = pair.against_proof(compiled, rows)
        elif result.verdict == "wrong":
            objection = pair.against_witness(compiled, result.witness)
        found.note(result.verdict, objection, result.describe(), pair.plain("source"), pair.plain("target"))
    return found
