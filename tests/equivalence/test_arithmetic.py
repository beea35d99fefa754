"""Rewrites of straight-line arithmetic, of the kinds that compilers have got right and wrong."""

import pytest

from fmacontract import evaluate
from tests.equivalence.pairs import function, judged

SPLIT = "%p = fmul T %a, %b; %r = fadd T %p, %c"
LICENSED = "%p = fmul contract T %a, %b; %r = fadd contract T %p, %c"
FUSED = "%r = fma(%a, %b, %c)"
MAD = "%r = mad(%a, %b, %c)"
CHAIN = "%p = fmul F T %c, %c; %f = fma.G(%a, %b, %p); %r = fadd F T %f, %a"
SUNK = "%f = fma(%c, %c, %a); %r = fma(%a, %b, %f)"
NEGATED = "%x = fneg T %a; %z = fneg T %c; %r = fma(%x, %b, %z)"
WIDENED = "%x = fpext {0} %a to T; %y = fpext {0} %b to T; "
NARROW_PRODUCT = "%p = fmul {0} half %a, %b; %w = fpext {0} half %p to T; %r = fadd {0} T %w, %c"
VECTOR = {"type_": "<2 x half>"}


def mode(text):
    return {"attributes": f'"denormal-fp-math"="{text}"'}


def narrow(type_):
    return {"parameters": f"{type_} %a, {type_} %b, T %c"}


def promoted(wide):
    return "; ".join(
        [
            *(f"%{name}w = fpext T %{name} to {wide}" for name in "abc"),
            f"%f = call {wide} @llvm.fma({wide} %aw, {wide} %bw, {wide} %cw)",
            f"%r = fptrunc {wide} %f to T",
        ]
    )


CASES = {
    "fusing with contract": (LICENSED, FUSED, {}, "allowed contract"),
    "fusing without a flag": (SPLIT, FUSED, {"type_": "double"}, "wrong"),
    "fusing with contract on the product alone": (LICENSED.replace("fadd contract", "fadd"), FUSED, {}, "wrong"),
    "fusing under --fp-contract=fast": (SPLIT, FUSED, {"options": {"fp_contract": "fast"}}, "allowed contract"),
    "fusing packed halves": (LICENSED, FUSED, VECTOR, "allowed contract"),
    "fusing a difference with the wrong sign": (
        "%p = fmul contract T %a, %b; %r = fsub contract T %c, %p",
        "%n = fneg T %c; %r = fma(%a, %b, %n)",
        {},
        "wrong",
    ),
    "a flag that spreads to the product": (
        LICENSED.replace("fadd", "fadd ninf"),
        "%r = fma.ninf(%a, %b, %c)",
        {},
        "wrong",
    ),
    "granting contract": (SPLIT, LICENSED, {}, "wrong"),
    "splitting fma": (FUSED, SPLIT, {"type_": "double"}, "wrong"),
    "splitting fmuladd": ("%r = fmuladd(%a, %b, %c)", SPLIT, {}, "exact"),
    "fusing fmuladd": ("%r = fmuladd(%a, %b, %c)", FUSED, {"type_": "double"}, "allowed fmuladd"),
    "swapping factors": (FUSED, "%r = fma(%b, %a, %c)", {"type_": "double"}, "exact"),
    "a factor of one": ("%r = fma(%a, 1.0, %c)", "%r = fadd T %a, %c", {"type_": "double"}, "exact"),
    "dropping a multiply by one": ("%r = fmul T %a, 1.0", "ret T %a", {}, "exact"),
    "dropping an identity with its flush": (
        "%r = fma(%a, 1.0, -0.0)",
        "ret T %a",
        mode("preserve-sign,ieee"),
        "allowed flush",
    ),
    "an addend of -0": ("%r = fmul T %a, %b", "%r = fma(%a, %b, -0.0)", {}, "exact"),
    "an addend of +0": ("%r = fmul T %a, %b", "%r = fma(%a, %b, 0.0)", {}, "wrong"),
    "a factor of zero": ("%r = fma.contract(%a, 0.0, %c)", "ret T %c", {}, "wrong"),
    "a factor of zero with fast": ("%r = fma.fast(%a, 0.0, %c)", "ret T %c", {}, "allowed"),
    "doubling, which can overflow": (
        SPLIT.replace("%b", "2.0"),
        FUSED.replace("%b", "2.0"),
        {"type_": "double"},
        "wrong",
    ),
    "lanes of 1 and -1": (
        SPLIT.replace("%b", "<half 1.0, half -1.0>"),
        "%r = call T @llvm.fma(T %a, T <half 1.0, half -1.0>, T %c)",
        VECTOR,
        "exact",
    ),
    "negating through fma": ("%f = fma(%a, %b, %c); %r = fneg T %f", NEGATED, {}, "wrong"),
    "negating through fma with nsz": ("%f = fma.nsz(%a, %b, %c); %r = fneg nsz T %f", NEGATED, {}, "allowed nsz"),
    "nsz from an attribute": (
        "%r = fadd T %a, 0.0",
        "ret T %a",
        {"attributes": '"no-signed-zeros-fp-math"="true"'},
        "allowed nsz",
    ),
    "sinking an addend with contract": (CHAIN.replace("F", "contract").replace("G", "contract"), SUNK, {}, "wrong"),
    "sinking an addend with reassoc": (
        CHAIN.replace("F", "reassoc contract").replace("G", "reassoc.contract"),
        SUNK,
        {},
        "allowed",
    ),
    "a reciprocal": ("%r = fdiv arcp T %a, %b", "%i = fdiv T 1.0, %b; %r = fmul T %a, %i", {}, "allowed arcp"),
    "half through float": (FUSED, promoted("float"), {"type_": "half"}, "wrong"),
    "half through double": (FUSED, promoted("double"), {"type_": "half"}, "exact"),
    "bfloat through double": (FUSED, promoted("double"), {"type_": "bfloat"}, "wrong"),
    "a product of widened halves": (
        WIDENED.format("half") + "%p = fmul T %x, %y; %r = fadd T %p, %c",
        WIDENED.format("half") + "%r = fma(%x, %y, %c)",
        narrow("half"),
        "exact",
    ),
    "a product of widened bfloats": (
        WIDENED.format("bfloat") + "%p = fmul T %x, %y; %r = fadd T %p, %c",
        WIDENED.format("bfloat") + "%r = fma(%x, %y, %c)",
        narrow("bfloat"),
        "wrong",
    ),
    "fusing through fpext": (
        NARROW_PRODUCT.format(""),
        WIDENED.format("half") + "%r = fma(%x, %y, %c)",
        narrow("half"),
        "wrong",
    ),
    "fusing through a flagged fpext": (
        NARROW_PRODUCT.format("contract"),
        WIDENED.format("half") + "%r = fma(%x, %y, %c)",
        narrow("half"),
        "allowed contract",
    ),
    "mad with flushing": (SPLIT, MAD, mode("preserve-sign"), "exact"),
    "mad without flushing": (SPLIT, MAD, {}, "wrong"),
    "mad in a dynamic mode": (SPLIT, MAD, mode("dynamic"), "wrong"),
    "a target that starts to flush": (SPLIT, SPLIT, {"target_header": mode("preserve-sign")}, "wrong"),
    "a target that assumes no NaN": (
        SPLIT,
        SPLIT,
        {"target_header": {"attributes": '"no-nans-fp-math"="true"'}},
        "wrong",
    ),
    "inverting a select": (
        "%k = fcmp olt T %a, %b; %r = select i1 %k, T %a, T %c",
        "%k = fcmp uge T %a, %b; %r = select i1 %k, T %c, T %a",
        {},
        "exact",
    ),
    "inverting a select, forgetting NaN": (
        "%k = fcmp olt T %a, %b; %r = select i1 %k, T %a, T %c",
        "%k = fcmp oge T %a, %b; %r = select i1 %k, T %c, T %a",
        {},
        "wrong",
    ),
    "negating with xor": (
        "%r = fneg T %a",
        "%i = bitcast T %a to i16; %x = xor i16 %i, -32768; %r = bitcast i16 %x to T",
        {"type_": "half"},
        "exact",
    ),
    "fusing through a bitcast": (
        "%p = fmul contract T %a, %b; %q = bitcast T %p to T; %r = fadd contract T %q, %c",
        FUSED,
        {},
        "wrong",
    ),
    "swapping lanes twice": (
        "ret T %a",
        "%s = shufflevector T %a, T poison, <2 x i32> <i32 1, i32 0>; "
        "%r = shufflevector T %b, T %s, <2 x i32> <i32 3, i32 2>",
        VECTOR,
        "exact",
    ),
    "losing a lane": ("ret T %a", "%r = shufflevector T %a, T %a, <2 x i32> <i32 0, i32 poison>", VECTOR, "wrong"),
}


@pytest.mark.parametrize(("source", "target", "header", "expected"), CASES.values(), ids=CASES)
def test_verdict(source, target, header, expected):
    result = judged(source, target, **header)
    verdict, *licences = expected.split()
    assert result.verdict == verdict, result.describe()
    assert set(licences) <= set(result.licences)


def test_a_witness_names_every_parameter_and_replays():
    header = {"type_": "<2 x half>", "parameters": "T %a, T %b, T %c, i8 %unused"}
    witness = judged(SPLIT, FUSED, **header).to_json()["witness"]
    assert list(witness["inputs"]) == ["a", "b", "c", "unused"]
    replayed = [
        evaluate(function("f", body, **header), [witness["inputs"]])[0].to_json()["value"] for body in (SPLIT, FUSED)
    ]
    assert replayed == [witness["source"], witness["target"]] and replayed[0] != replayed[1]
