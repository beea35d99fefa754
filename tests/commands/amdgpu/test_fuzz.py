"""Damaged input gives a result or an InputError, never a crash."""

import random

import pytest

from fmacontract import InputError, amdgpu
from tests.commands.amdgpu.test_hazards import random_function
from tests.harness import EXAMPLES

PIECES = (*"|-,()[]:;.%$#\"\n \t=<>{}", "::", "v255", "v[254:257]", "s[0:1]", "vcc", "null", "0x", "1e999", "9" * 30,
          "é", "lit(", "sext(", "neg(", " clamp", " op_sel:[1,1]", ".h", "_e64", "_sdwa", "bb.", "---", "٣",
          "/*", "exec")


def mutated(rng, text):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text) + 1)
        elsewhere = rng.randrange(len(text) + 1)
        piece = rng.choice((rng.choice(PIECES), "", text[elsewhere:elsewhere + rng.randint(1, 12)]))
        text = text[:start] + piece + text[start + rng.choice((0, 0, 1, 2, 6)):]
    return text + "\n"


def example(name):
    return (EXAMPLES / "amdgpu" / name).read_text()


CASES = {
    "asm": (lambda text: amdgpu.asm(text, mcpu="gfx900"), example("sdwa.s")),
    "disasm": (lambda text: amdgpu.disasm(text, mcpu="gfx900"), "0xf9,0x06,0x02,0x02,02293502\n0000a0d301050e5c"),
    "run": (lambda text: amdgpu.run(text, mcpu="gfx900"), example("sdwa.s") + "v_cmpx_lt_f32 vcc, v0, v1"),
    "hazards": (amdgpu.hazards, example("hazard.s")),
    "hazards in MIR": (lambda text: amdgpu.hazards(text, fix=True), random_function(random.Random(1), "f")),
    "legalize": (amdgpu.legalize, example("cos.mir")),
}


@pytest.mark.parametrize("name", CASES)
def test_damaged_input(name, rounds=250, seed=0):
    (command, text), rng, refused = CASES[name], random.Random(seed), 0
    for _ in range(rounds):
        try:
            report = command(mutated(rng, text))
            refused += report.status == 2
            report.to_json()
        except InputError:
            refused += 1
    assert 0 < refused < rounds
