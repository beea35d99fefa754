import pytest

import fmacontract
from tests.harness import needs, run


def negated_sum(negation, type_="double", attributes=""):
    return (f"define {type_} @f({type_} %a, {type_} %b, {type_} %c) {attributes} {{\n"
            f"  %s = call {type_} @llvm.fmuladd({type_} %a, {type_} %b, {type_} %c)\n"
            f"  %r = {negation.format(type_)}\n  ret {type_} %r\n}}\n")


@needs("llc-22")
@pytest.mark.parametrize("negation", ["fneg {} %s", "fsub {} -0.0, %s", "fmul {} -1.0, %s", "fdiv {} %s, -1.0"])
def test_llc_cannot_fold_a_pinned_negation_into_the_fma(negation):
    fused, pinned = (fmacontract.optimize(negated_sum(negation), mcpu="haswell", pin=pin).text for pin in (False, True))
    assert "fnmadd" in run("llc-22", "-mtriple=aarch64", stdin=fused)
    assert "fnmadd" not in run("llc-22", "-mtriple=aarch64", stdin=pinned)


def test_what_no_rewrite_avoids_is_noted():
    text = negated_sum("fneg {} %s", "half", '"target-cpu"="sapphirerapids"')
    notes = " ".join(fmacontract.optimize(text, pin=True).notes)
    assert "half and bfloat" in notes and '"target-cpu" (sapphirerapids)' in notes
