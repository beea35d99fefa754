"""Arithmetic among memory, calls and control flow. Nothing outside it may lead to a false verdict."""

import pytest

from fmacontract import check
from tests.equivalence.pairs import function, judged

REST = """@own = internal global float 0.0
@public = global float 0.0
declare void @use(float)
declare float @expf(float)
declare void @llvm.assume(i1)
!0 = !{float 2.5}
!1 = !{}
"""
HEADER = {"parameters": "T %a, T %b, T %c, ptr %q, i1 %k", "rest": REST}
SPLIT = "%p = fmul T %a, %b; %r = fadd T %p, %c"
LICENSED = SPLIT.replace(" T", " contract T")
FUSED = "%r = fma(%a, %b, %c)"
LOOP = (
    "e: BEFORE br label %l; l: %s = phi T [ %c, %e ], [ %t, %l ]; %x = load volatile T, ptr %q; INSIDE; "
    "%go = fcmp olt T %t, %b; br i1 %go, label %l, label %d; d: ret T %t"
)
DIAMOND = (
    "e: BEFORE br i1 %k, label %y, label %j; y: INSIDE br label %j; j: %m = phi T [ %r, %y ], [ 1.0, %e ]; ret T %m"
)
UNDEF = "%u = fadd T undef, %a; "


def filled(shape, inside="", before=""):
    return shape.replace("INSIDE", inside).replace("BEFORE", before)


def around(text, source=SPLIT, target=FUSED):
    return text.replace("CORE", source), text.replace("CORE", target)


def changed(text, old, new):
    return text, text.replace(old, new)


CASES = {
    "a licensed sum in a loop": (
        filled(LOOP, "%p = fmul contract T %a, %x; %t = fadd contract T %p, %s"),
        filled(LOOP, "%t = fma(%a, %x, %s)"),
        "allowed",
    ),
    "an unlicensed sum in a loop": (
        filled(LOOP, "%p = fmul T %a, %x; %t = fadd T %p, %s"),
        filled(LOOP, "%t = fma(%a, %x, %s)"),
        "wrong",
    ),
    "a product from before the loop": (
        filled(LOOP, "%t = fadd contract T %p, %s", "%p = fmul contract T %a, %b"),
        filled(LOOP, "%t = fma(%a, %b, %s)"),
        "allowed",
    ),
    "a choice sunk into a loop": (
        filled(LOOP, "%t = fadd T %f, %x", "%f = call T @llvm.fmuladd(T %a, T %b, T %c)"),
        filled(LOOP, "%f = fmuladd(%a, %b, %c); %t = fadd T %f, %x"),
        "unknown",
    ),
    "a choice remade from loaded data": (
        filled(LOOP, "%t = fadd T %f, %x", "%f = call T @llvm.fmuladd(T %a, T %b, T %c)"),
        filled(
            LOOP,
            "%n = fcmp olt T %x, 0.0; %f = select i1 %n, T %r, T %g; %t = fadd T %f, %x",
            SPLIT + "; %g = call T @llvm.fma(T %a, T %b, T %c)",
        ),
        "unknown",
    ),
    "a zero's sign remade from loaded data by arithmetic alone": (
        filled(LOOP, "%t = fadd T %f, -0.0", "%f = fmul nnan ninf nsz T %a, 0.0"),
        filled(LOOP, "%n = fcmp olt T %a, %x; %g = sitofp i1 %n to T; %t = fmul T %g, 0.0"),
        "unknown",
    ),
    "a contract result read anew on each pass": (
        filled(LOOP, "%t = fadd contract T %p, %s", "%u = fadd contract T %a, %c; %p = fmul contract T %u, %b"),
        filled(LOOP, "%t = call contract T @llvm.fma(T %u, T %b, T %s)", "%u = fadd contract T %a, %c"),
        "unknown",
    ),
    "a sum fused before the loop": (
        filled(LOOP, "%t = fmul fast T %f, %x", "%p = fmul fast T %a, %b; %f = fadd fast T %p, %c"),
        filled(LOOP, "%t = fmul fast T %f, %x", "%f = call fast T @llvm.fma(T %a, T %b, T %c)"),
        "allowed",
    ),
    "plain arithmetic sunk into a loop": (
        filled(LOOP, "%t = fadd T %f, %x", "%f = fmul T %a, %b"),
        filled(LOOP, "%f = fmul T %a, %b; %t = fadd T %f, %x"),
        "exact",
    ),
    "another starting value": (*changed(filled(LOOP, "%t = fadd T %s, %x"), "[ %c,", "[ 0.0,"), "wrong"),
    "another exit test": (*changed(filled(LOOP, "%t = fadd T %s, %x"), "olt", "ole"), "unknown"),
    "speculating arithmetic": (filled(DIAMOND, SPLIT), filled(DIAMOND, before=SPLIT), "exact"),
    "a difference under a branch": (
        filled(DIAMOND, SPLIT),
        filled(DIAMOND, FUSED.replace("fma(%a, %b, %c)", "fadd T %a, %c")),
        "wrong",
    ),
    "speculating a load": (
        filled(DIAMOND, "%r = load T, ptr %q"),
        filled(DIAMOND, before="%r = load T, ptr %q"),
        "unknown",
    ),
    "a phi's constant, respelled": (*changed(filled(DIAMOND, SPLIT), "1.0", "0x3FF0000000000000"), "exact"),
    "a phi's constant, changed": (*changed(filled(DIAMOND, SPLIT), "1.0", "2.0"), "wrong"),
    "a flag added to a phi": (*changed(filled(DIAMOND, SPLIT), "phi", "phi nnan"), "wrong"),
    "swapped branch targets": (*changed(filled(DIAMOND, SPLIT), "%y, label %j", "%j, label %y"), "wrong"),
    "other control flow": (filled(DIAMOND, SPLIT), SPLIT + "; %m = select i1 %k, T %r, T 1.0; ret T %m", "exact"),
    "fusing through a phi that has one value": (
        "e: %p = fmul contract T %a, %b; br label %n; n: %m = phi contract T [ %p, %e ]; %r = fadd contract T %m, %c",
        "e: %p = fmul contract T %a, %b; br label %n; n: %m = phi contract T [ %p, %e ]; " + FUSED,
        "allowed",
    ),
    "a stored difference": (*around("CORE; store T %r, ptr %q; ret T %a"), "wrong"),
    "a stored constant": (*changed("store T 1.0, ptr %q; ret T %a", "1.0", "2.0"), "wrong"),
    "a store that is overwritten": (*around("CORE; store T %r, ptr %q; store T %a, ptr %q; ret T %a"), "exact"),
    "a store beside another": (
        *around("CORE; store T %r, ptr %q; %n = getelementptr i8, ptr %q, i64 4; store T %a, ptr %n; ret T %a"),
        "wrong",
    ),
    "a store to the stack": (*around("%s = alloca T; CORE; store T %r, ptr %s; ret T %a"), "exact"),
    "a store's alignment": (*changed("store i32 1, ptr %q, align 4; ret T %a", "align 4", "align 8"), "unknown"),
    "a store that is dropped": ("store T %a, ptr %q; ret T %a", "ret T %a", "wrong"),
    "a load moved past a store": (
        "%r = load T, ptr %q; store T %a, ptr %q",
        "store T %a, ptr %q; %r = load T, ptr %q",
        "wrong",
    ),
    "loads that change places": (
        *changed("%x = load volatile T, ptr %q; %y = load volatile T, ptr %q; %r = fsub T %x, %y", "%x, %y", "%y, %x"),
        "unknown",
    ),
    "a difference that needs a loaded value": (
        *around("%z = load T, ptr %q; CORE", SPLIT.replace("%c", "%z"), FUSED.replace("%c", "%z")),
        "wrong",
    ),
    "a real difference after a doubtful one": (
        "%z = load T, ptr %q; store volatile T %z, ptr %q; " + SPLIT,
        "%z = load T, ptr %q; store volatile T 0.0, ptr %q; " + FUSED,
        "wrong",
    ),
    "a promise added to a load": (*changed("%r = load T, ptr %q", "%q", "%q, !noundef !1"), "unknown"),
    "a promise dropped from a load": ("%r = load T, ptr %q, !noundef !1", "%r = load T, ptr %q", "exact"),
    "a difference passed outside": (*around("CORE; call void @use(T %r); ret T %a"), "wrong"),
    "a difference passed to a function": (*around("CORE; %e = call T @expf(T %r); ret T %e"), "wrong"),
    "a licensed argument": (*around("CORE; %e = call T @expf(T %r); ret T %e", LICENSED), "allowed"),
    "a call marked tail": (*changed("%r = call T @expf(T %a)", "call", "tail call"), "exact"),
    "a store to a private global": (*around("CORE; store T %r, ptr @own; ret T %a"), "unknown"),
    "a store to a public global": (*around("CORE; store T %r, ptr @public; ret T %a"), "wrong"),
    "a flag added to a call": (*changed("%r = call T @expf(T %a)", "call", "call afn"), "unknown"),
    "a difference that an assumption excludes": (
        *around("%t = fcmp oeq T %a, 1.0; call void @llvm.assume(i1 %t); CORE"),
        "exact",
    ),
    "dropping a freeze": ("%p = fadd nnan T %a, %b; %r = freeze T %p", "%r = fadd nnan T %a, %b", "unknown"),
    "wrapping flags added": (
        "%i = fptosi T %a to i8; %j = add i8 %i, 1; %r = sitofp i8 %j to T",
        "%i = fptosi T %a to i8; %j = add nsw i8 %i, 1; %r = sitofp i8 %j to T",
        "wrong",
    ),
    "poison replaced by a value": ("ret T poison", "ret T %a", "exact"),
    "a value replaced by poison": ("ret T %a", "ret T poison", "wrong"),
    "undef replaced by a value": ("ret T undef", "ret T 3.0", "exact"),
    "undef replaced by what may be poison": ("ret T undef", "ret T %a", "unknown"),
    "a value replaced by undef": ("ret T %a", "ret T undef", "wrong"),
    "undef replaced by poison": ("ret T undef", "ret T poison", "unknown"),
    "undef used once more": (UNDEF + "%r = fmul T %u, 2.0", UNDEF + "%r = fadd T %u, %u", "unknown"),
    "a load that may be poison": (
        "%z = load i1, ptr %q; ret T %a",
        "%z = load i1, ptr %q; %r = select i1 %z, T %a, T %a",
        "unknown",
    ),
    "!fpmath added": (*changed("%r = fdiv T %a, %b", "%b", "%b, !fpmath !0"), "unknown"),
    "!fpmath kept": (*around("CORE; %d = fdiv T %r, %b, !fpmath !0; ret T %d", LICENSED), "allowed"),
    "an approximate quotient reused": (
        *changed(
            "%d = fdiv T %a, %b, !fpmath !0; store T %d, ptr %q; %r = fdiv T %a, %b; ret T %r", "ret T %r", "ret T %d"
        ),
        "unknown",
    ),
    "nofpclass added to an intrinsic": (FUSED, "%r = call nofpclass(nan) T @llvm.fma(T %a, T %b, T %c)", "wrong"),
    "noundef added to an operand": (FUSED, "%r = call T @llvm.fma(T %a, T noundef %b, T %c)", "wrong"),
}


@pytest.mark.parametrize(("source", "target", "expected"), CASES.values(), ids=CASES)
def test_verdict(source, target, expected):
    result = judged(source, target, timeout=0.5 if expected == "unknown" else 60, **HEADER)
    assert result.verdict == expected, result.describe()


def test_a_witness_has_the_memory_that_it_needs():
    result = judged(*CASES["an unlicensed sum in a loop"][:2], **HEADER)
    assert {"a", "q", "*q"} <= set(result.witness.inputs) and result.witness.source != result.witness.target


@pytest.mark.parametrize(
    ("source_header", "target_header", "expected"),
    [
        ({}, {"attributes": "nounwind memory(none)"}, "exact"),
        ({}, {"attributes": "noreturn"}, "unsupported"),
        ({}, {"attributes": '"unsafe-fp-math"="true"'}, "unsupported"),
        ({"attributes": "strictfp"}, {"attributes": ""}, "unsupported"),
        ({}, {"returns": "nofpclass(nan) T"}, "wrong"),
        ({"returns": "noundef T"}, {"returns": "internal T"}, "exact"),
        ({}, {"parameters": "T nofpclass(inf) %a, T %b, T %c"}, "wrong"),
        ({}, {"parameters": "T %a, T %b, T %c, T %d"}, "unsupported"),
        ({}, {"parameters": "T %c, T %b, T %a"}, "wrong"),
    ],
)
def test_headers(source_header, target_header, expected):
    assert judged(SPLIT, SPLIT, target_header=target_header, **source_header).verdict == expected


def test_another_mode_around_a_call_is_not_ignored():
    flushing = {"attributes": '"denormal-fp-math"="preserve-sign"'}
    body = "call void @use(T %a); ret T %a"
    assert judged(body, body, target_header=flushing, **HEADER).verdict == "unsupported"


def test_nofpclass_limits_the_inputs():
    rewrite = "%r = fadd T %a, 0.0", "ret T %a"
    assert judged(*rewrite, type_="half", parameters="T nofpclass(nzero) %a").verdict == "exact"
    assert judged(*rewrite, type_="half", parameters="T nofpclass(pzero nan inf) %a").verdict == "wrong"


def test_a_source_that_is_undefined_at_the_witness_is_not_refuted_by_it():
    result = judged("%r = fsub T %a, %a", "ret T 0.0", returns="nofpclass(nan) T")
    assert result.verdict == "exact"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("!7", "!9", "exact"),
        ("#3", "#0", "exact"),
        ("constant float 1.0", "constant float 2.0", "wrong"),
        ("nounwind", "noreturn", "wrong"),
        ("{ i8, float }", "{ i64, float }", "exact"),
        ("float 0.0, float 1.0", "float 0.0, float 0.5", "unknown"),
        ('"e"', '"E"', "unsupported"),
    ],
)
def test_two_modules_must_agree_on_what_their_names_mean(old, new, expected):
    module = (
        'target datalayout = "e"\n%S = type { i8, float }\n@g = constant float 1.0\ndeclare void @use(float) #3\n'
        + function(
            "f",
            "%s = getelementptr %S, ptr %q, i64 0, i32 1; %r = load T, ptr @g, !note !7; call void @use(T %r)",
            parameters="ptr %q",
        )
        + "attributes #3 = { nounwind }\n!7 = distinct !{!7, float 0.0, float 1.0}\n"
    )
    assert check(module, module.replace(old, new), timeout=5)[0].verdict == expected
