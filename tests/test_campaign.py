"""A quick slice of each part of the campaign that no other test runs, and of its mutations."""

import pytest

from tests.campaign.mutations import MUTATIONS, first_find
from tests.campaign.parts import PARTS
from tests.harness import needs
from tests.machine.gpu.test_lifting import needs_nvdisasm

LLVM = needs("clang-22", "opt-22", "gcc")
CUDA = [needs("ptxas"), needs_nvdisasm]


@pytest.mark.parametrize(("name", "seeds", "outcomes"), [
    ("double", range(8), {"exact"}),
    ("licences", range(3), {"refused"}),
    ("algebra", range(16), {"allowed", "wrong"}),
    ("libm", range(6), {"exact", "wrong"}),
    ("poison", range(30), {"exact", "wrong"}),
    pytest.param("functions", range(2), {"exact", "wrong"}, marks=LLVM),
    pytest.param("effects", range(4), {"exact", "wrong"}, marks=LLVM),
    pytest.param("corners", range(0, 200, 11), {"exact", "unknown"}, marks=LLVM),
    pytest.param("twins", range(0, 200, 5), {"exact", "unsupported"}, marks=LLVM),
    pytest.param("kernels", range(3), {"exact"}, marks=CUDA),
    pytest.param("kernel-forms", range(0, 1700, 97), {"exact", "wrong"}, marks=CUDA)])
def test_a_slice_has_no_false_verdict(name, seeds, outcomes):
    found = PARTS[name].findings(seeds)
    assert found.false == []
    assert outcomes <= set(found.outcomes)


def test_each_mutation_still_has_its_place_in_the_code():
    for part, mutation in MUTATIONS.values():
        with mutation():  # Raises where what it replaces is gone.
            assert part in PARTS


@pytest.mark.parametrize("name", ["all NaNs are equal", pytest.param("volatile code is plain", marks=LLVM)])
def test_a_fix_that_is_taken_out_is_noticed(name):
    pytest.importorskip("llvmlite")
    assert first_find(name)
