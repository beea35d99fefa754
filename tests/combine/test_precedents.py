import random

import pytest

from fmacontract import optimize
from fmacontract.combine.precedents import Precedent
from tests.combine.modules import rendered, shared_products, tangled_module


@pytest.mark.parametrize("options", [{"mcpu": "haswell"}, {"mcpu": "gfx906", "denormal_fp_math": "preserve-sign"},
                                     {"mcpu": "sm_90", "fp_contract": "fast"}], ids=lambda options: options["mcpu"])
def test_a_repeated_rewrite_is_the_one_that_would_have_been_drafted(options, monkeypatch):
    rng = random.Random(3)
    text = tangled_module(3, 25) + "".join(rendered(shared_products(rng), f"shared{i}") for i in range(60))
    repeats = []
    repeat = Precedent.repeat
    monkeypatch.setattr(Precedent, "repeat", lambda *arguments: repeats.append(1) or repeat(*arguments))
    repeated = optimize(text, **options)
    monkeypatch.setattr("fmacontract.combine.rewriter.likeness", lambda *_: None)
    drafted = optimize(text, **options)
    assert len(repeats) > 20 and repeated.text == drafted.text
    assert [applied.key for applied, _ in repeated._steps] == [applied.key for applied, _ in drafted._steps]
    assert repeated.to_json() == drafted.to_json()
