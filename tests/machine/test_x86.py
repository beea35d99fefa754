"""The x86 lifter, against this machine."""

import random

import pytest

import fmacontract
from fmacontract.machine import x86
from fmacontract.machine.lifting import Unliftable
from semantics.evaluation import evaluate
from semantics.literals import parse_number
from semantics.terms import inputs_of
from tests.harness import EXAMPLES, needs
from tests.machine.functions import leaves_of, random_function
from tests.machine.native import Library, host_has

pytestmark = needs("clang-22")
NUMBERS = ("0", "-0", "inf", "nan", "1", "-2", "0.1", "-7.3", "3.7", "1e-7", "-1e-40")


@pytest.mark.parametrize("cpu", [
    pytest.param("x86-64", marks=host_has("sse2")), pytest.param("haswell", marks=host_has("avx2", "fma", "f16c")),
    pytest.param("skylake-avx512", marks=host_has("avx512vl", "avx512bw", "avx512dq"))])
def test_lifted_code_gives_the_bits_that_the_cpu_gives(cpu, tmp_path):
    generator = random.Random(cpu)
    library = Library(leaves_of("".join(random_function(generator, f"g{i}") for i in range(50)), mcpu=cpu), tmp_path)
    lifted = 0
    for index, leaf in enumerate(library.leaves):
        try:
            outputs = x86.lift(library.listings[f"f{index}"], leaf.signature()).outputs
        except Unliftable:
            continue
        lifted += 1
        fmt = leaf.result.type.element
        names = [*inputs_of(outputs), *(lane.detail for value in leaf.signature().arguments for lane in value.lanes)]
        for _ in range(3):
            inputs = {name: parse_number(fmt, generator.choice(NUMBERS)) for name in names}
            ours, theirs = evaluate(outputs, inputs, leaf.mode.environment), library.call(index, inputs)
            assert all(a == b or (fmt.is_nan(a) and fmt.is_nan(b)) for a, b in zip(ours, theirs, strict=True))
    assert lifted >= 36


@host_has("avx2", "fma")
def test_a_reported_fault_happens_on_the_cpu(tmp_path):
    (result,) = fmacontract.check(EXAMPLES / "compiler/distribute.ll", llc=True, mcpu="haswell")
    witness = result.report.witness
    inputs = {name: value.lanes[0] for name, value in witness.inputs.items()}
    for cpu, expected in (("haswell", witness.target), ("x86-64", witness.source)):
        (tmp_path / cpu).mkdir()
        (leaf,) = leaves_of(result.report.ir, mcpu=cpu)
        (bits,), fmt = Library([leaf], tmp_path / cpu).call(0, inputs), expected.type
        assert bits == expected.lanes[0] or (fmt.is_nan(bits) and fmt.is_nan(expected.lanes[0]))
    assert witness.source != witness.target
