import json
from dataclasses import replace

import pytest

from fmacontract import InputError, amdgpu
from fmacontract.machine.amdgpu import lemmas
from fmacontract.machine.amdgpu.descriptors import layouts
from fmacontract.machine.amdgpu.table import rows
from proofs.prover import judge
from semantics.environment import DYNAMIC, Environment
from tests.harness import invoke


@pytest.mark.parametrize(("name", "operands", "size", "commutable"), [
    ("V_ADD_F32_sdwa", 11, 8, True), ("V_ADD_F32_sdwa_gfx9", 11, 8, False), ("V_MAC_F16_sdwa", 12, 8, True),
    ("V_PK_FMAC_F16_sdwa", 11, 8, False), ("V_MAX_LEGACY_F32_sdwa", 11, 8, False), ("V_MOV_B32_sdwa", 7, 8, False),
    ("V_CMP_EQ_F32_sdwa", 8, 8, False), ("V_CMPX_EQ_F32_sdwa_gfx10", 6, 8, False), ("V_NOP_sdwa", 0, 8, False),
    ("V_MAC_F32_e32", 4, 4, True), ("V_MAC_F32_e64", 9, 8, True), ("V_FMA_MIXLO_F16", 11, 8, True),
])
def test_descriptors_are_those_of_llvm_22(name, operands, size, commutable):
    layout = layouts()[name]
    assert (len(layout.operands), layout.size, layout.commutable) == (operands, size, commutable)


def test_every_swap_that_the_table_allows_is_proved():
    distinct = {(row.meaning, row.sources, "reversed" in row.traits): row for same in rows().values() for row in same
                if row.commuted and row.sources[0].width == 32}
    for row in distinct.values():
        lemma = lemmas.commutation(row, row.forms(9)[-1], Environment())
        assert judge(lemma.claim).kind == "exact", lemma.name


def test_z3_proves_sub_against_subrev_and_refutes_the_legacy_minimum():
    sub, legacy = amdgpu.describe(["V_SUB_F32_sdwa", "v_min_legacy_f32_sdwa"])
    assert (sub.commuted, sub.commutation.verdict, "z3" in sub.commutation.method) == ("v_subrev_f32", "exact", True)
    assert legacy.commutation.verdict == "wrong" and "z3" in legacy.commutation.method
    assert "0x7fc00000" in legacy.to_json()["commutation"]["witness"]["inputs"].values()


def test_a_false_entry_in_the_table_would_be_caught():
    row = replace(rows()["v_sub_f32"][0], traits={"commutes": ""})
    assert judge(lemmas.commutation(row, "sdwa", Environment(DYNAMIC)).claim).kind == "wrong"


def test_when_modifiers_fold():
    verdicts = {(result.name, fold.name): fold.verdict
                for result in amdgpu.describe(["V_FMA_F32_e64", "V_MAC_F32_sdwa"], folds=True) for fold in result.folds}
    assert set(verdicts.values()) == {"exact", "allowed", "wrong"}
    for (_, name), verdict in verdicts.items():
        if name.startswith(("-a ", "|a|", "a >> 16")):
            assert verdict == "exact", name
        elif name.endswith("preserve-sign, IEEE bit off, nsz") or (name.startswith("-result") and "nsz" in name):
            assert verdict == "allowed", name
        else:
            assert verdict == "wrong", name


def test_a_mnemonic_stands_for_its_forms():
    done = invoke("amdgpu", "describe", "v_mul_f32", "--format=json")
    assert [result["name"] for result in json.loads(done.stdout)["results"]] == [
        "V_MUL_F32_sdwa", "V_MUL_F32_e32", "V_MUL_F32_e64"]
    assert done.exit_code == 0


def test_an_unknown_name_gets_suggestions():
    with pytest.raises(InputError, match="did you mean V_ADD_F32_sdwa"):
        amdgpu.describe("V_ADD_F32_sdw")
