"""Whole functions. Each sound rewrite stands beside one that is nearly the same, and must not be proved."""

import pytest

from fmacontract import check
from tests.equivalence.pairs import function, judged

REST = """@table = constant [3 x float] [float 1.0, float 2.0, float 4.0]
declare void @use(float)
declare void @touch(ptr)
declare float @pure(float) memory(none) willreturn nounwind
declare float @fminf(float, float) memory(none) willreturn nounwind
define internal float @square(float %x) {
  %r = fmul float %x, %x
  ret float %r
}
"""
PARAMETERS = "T %a, T %b, ptr %p, ptr %q, i32 %n, i1 %k"
APART = PARAMETERS.replace("ptr %p", "ptr noalias %p")
NOT_PROVED = ("wrong", "unknown")

DIAMOND = "br i1 %k, label %y, label %z; y: {}; br label %j; z: {}; br label %j; j: {}"
COUNTED = ("e: br label %l; l: %i = phi i32 [ {start}, %e ], [ %j, %l ]; %s = phi T [ %a, %e ], [ %t, %l ]; "
           "%w = {widen} i32 %i to i64; %at = getelementptr inbounds T, ptr %p, i64 %w; %v = load T, ptr %at; "
           "%t = fadd T %s, %v; %j = add nsw i32 %i, 1; %go = icmp slt i32 %j, %n; br i1 %go, label %l, label %d; "
           "d: ret T %t")
ON_THE_STACK = ("e: %m = alloca T; store T %a, ptr %m; br label %l; l: %i = phi i32 [ 0, %e ], [ %j, %l ]; "
                "%s = load T, ptr %m; %t = {} T %s, %b; store T %t, ptr %m; %j = add i32 %i, 1; "
                "%go = icmp slt i32 %j, %n; br i1 %go, label %l, label %d; d: %r = load T, ptr %m")
IN_A_PHI = (
    "e: br label %l; l: %i = phi i32 [ 0, %e ], [ %j, %l ]; %s = phi T [ %a, %e ], [ %r, %l ]; "
    "%r = fadd T %s, %b; %j = add i32 %i, 1; %go = icmp slt i32 %j, %n; br i1 %go, label %l, label %d; d: ret T %r"
)
SWITCH = ("switch i32 %n, label %o [ i32 1, label %y i32 {}, label %y ]; y: ret T %a; o: ret T %b",
          "%m = sub i32 %n, 1; %c = icmp ult i32 %m, 2; %r = select i1 %c, T %a, T %b")
CONSTRAINED = ('%r = call T @llvm.experimental.constrained.fdiv.f32(T %a, T %b, metadata !"round.tonearest", '
               'metadata !"fpexcept.{}"); ret T %a')
VECTOR = "%v = load <2 x T>, ptr %p, align 4; "
LOOKUP = "%m = and i32 %n, 1; %at = getelementptr T, ptr @table, i32 %m; %r = load T, ptr %at"

# A source, a target that may replace it, and one that may not.
CASES = {
    "an operation sunk out of a phi": (
        DIAMOND.format("%u = fmul T %a, 3.0", "%v = fmul T %b, 3.0", "%r = phi T [ %u, %y ], [ %v, %z ]"),
        "%m = select i1 %k, T %a, T %b; %r = fmul T %m, 3.0",
        "%m = select i1 %k, T %b, T %a; %r = fmul T %m, 3.0",
    ),
    "a switch": (SWITCH[0].format(2), SWITCH[1], SWITCH[1].replace(", 2;", ", 3;")),
    "stores merged below a branch": (
        DIAMOND.format("store T %a, ptr %p", "store T %b, ptr %p", "ret T %a"),
        "%m = select i1 %k, T %a, T %b; store T %m, ptr %p; ret T %a",
        "store T %a, ptr %p; ret T %a",
    ),
    "a load through a chosen pointer": (
        "%at = select i1 %k, ptr %p, ptr %q; %r = load T, ptr %at",
        DIAMOND.format("%u = load T, ptr %p", "%v = load T, ptr %q", "%r = phi T [ %u, %y ], [ %v, %z ]").replace(
            "br i1 %k", "%f = freeze i1 %k; br i1 %f"
        ),
        "%u = load T, ptr %p; %v = load T, ptr %q; %r = select i1 %k, T %u, T %v",
    ),
    "a store that only one path makes": (
        "br i1 %k, label %y, label %j; y: store T %a, ptr %p; br label %j; j: ret T %a",
        "%c = xor i1 %k, true; br i1 %c, label %j, label %y; y: store T %a, ptr %p; br label %j; j: ret T %a",
        "%v = load T, ptr %p; %m = select i1 %k, T %a, T %v; store T %m, ptr %p; ret T %a",
    ),
    "half of a wider store": (
        "store i64 4611686019492741120, ptr %p, align 4; %at = getelementptr i8, ptr %p, i64 4; %r = load T, ptr %at",
        "store i64 4611686019492741120, ptr %p, align 4; ret T 2.0",
        "store i64 4611686019492741120, ptr %p, align 4; ret T 1.0",
    ),
    "a store that covers part of a load": (
        "store i32 0, ptr %p; store i8 1, ptr %q; %r = load T, ptr %p",
        "store i32 0, ptr %p; store i8 1, ptr %q; %i = load i32, ptr %p; %r = bitcast i32 %i to T",
        "store i32 0, ptr %p; store i8 1, ptr %q; ret T 0.0",
    ),
    "a copy through the stack": (
        "%s = alloca [2 x T]; call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %p, i64 8, i1 false); "
        "%at = getelementptr T, ptr %s, i64 1; %r = load T, ptr %at",
        "%at = getelementptr i8, ptr %p, i64 4; %r = load T, ptr %at, align 1",
        "%r = load T, ptr %p, align 1",
    ),
    "a constant table": (
        LOOKUP,
        "%c = trunc i32 %n to i1; %r = select i1 %c, T 2.0, T 1.0",
        "%c = trunc i32 %n to i1; %r = select i1 %c, T 4.0, T 1.0",
    ),
    "an aggregate": (
        "%s = insertvalue {T, T} poison, T %a, 0; %t = insertvalue {T, T} %s, T %b, 1; %r = extractvalue {T, T} %t, 1",
        "ret T %b",
        "ret T %a",
    ),
    "an ordered reduction": (
        VECTOR + "%r = call T @llvm.vector.reduce.fadd.v2f32(T %a, <2 x T> %v)",
        VECTOR + "%x = extractelement <2 x T> %v, i32 0; %y = extractelement <2 x T> %v, i32 1; %s = fadd T %a, %x; "
        "%r = fadd T %s, %y",
        VECTOR + "%x = extractelement <2 x T> %v, i32 0; %y = extractelement <2 x T> %v, i32 1; %s = fadd T %y, %x; "
        "%r = fadd T %s, %a",
    ),
    "a flag that a branch justifies": (
        "%c = icmp sgt i32 %n, 0; br i1 %c, label %y, label %z; y: %m = sub i32 %n, 1; %r = sitofp i32 %m to T; "
        "ret T %r; z: ret T %a",
        "%c = icmp sgt i32 %n, 0; br i1 %c, label %y, label %z; y: %m = sub nuw nsw i32 %n, 1; "
        "%r = sitofp i32 %m to T; ret T %r; z: ret T %a",
        "%c = icmp sgt i32 %n, 0; br i1 %c, label %y, label %z; y: %m = add nuw i32 %n, -1; %r = sitofp i32 %m to T; "
        "ret T %r; z: ret T %a",
    ),
    "a division that is hoisted": (
        "br i1 %k, label %y, label %z; y: %m = udiv i32 7, %n; ret T %a; z: ret T %a",
        "ret T %a",
        "%m = udiv i32 7, %n; ret T %a",
    ),
    "a store that a callee can see": (
        "store T %a, ptr %p; call void @use(T %b); store T %b, ptr %p; ret T %a",
        "store T %b, ptr %p; store T %a, ptr %p; call void @use(T %b); store T %b, ptr %p; ret T %a",
        "call void @use(T %b); store T %b, ptr %p; ret T %a",
    ),
    "a load after a call": (
        "%u = load T, ptr %p; call void @use(T %u); %r = load T, ptr %p",
        "%u = load T, ptr %p; call void @use(T %u); %r = load T, ptr %p, align 1",
        "%r = load T, ptr %p; call void @use(T %r)",
    ),
    "a stack slot that escapes": (
        "%s = alloca T; store T %a, ptr %s; call void @touch(ptr %s); %r = load T, ptr %s",
        "%t = alloca T; store T %a, ptr %t; call void @touch(ptr nonnull %t); %r = load T, ptr %t",
        "%s = alloca T; store T %a, ptr %s; call void @touch(ptr %s); ret T %a",
    ),
    "undefined behaviour after a call that may not return": (
        "call void @use(T %a); unreachable; x: ret T %a",
        "call void @use(T %a); ret T %b",
        "call void @use(T %b); ret T %b",
    ),
    "calls in order": (
        "call void @use(T %a); call void @use(T %b); ret T %a",
        "call void @use(T %a); br label %x; x: call void @use(T %b); ret T %a",
        "call void @use(T %b); call void @use(T %a); ret T %a",
    ),
    "a pure call made once": (
        "%u = call T @pure(T %a); %v = call T @pure(T %a); %r = fadd T %u, %v",
        "%u = call T @pure(T %a); %r = fadd T %u, %u",
        "%x = call T @pure(T %b); %u = call T @pure(T %a); %r = fadd T %u, %u",
    ),
    "an inlined callee": ("%r = call T @square(T %a)", "%r = fmul T %a, %a", "%r = fmul T %a, %b"),
    "C's fmin": (
        "%r = call T @fminf(T %a, T %b)",
        "%r = call nsz T @llvm.minnum.f32(T %a, T %b)",
        "%r = call T @llvm.maxnum.f32(T %a, T %b)",
    ),
    "an exception that may be dropped": (
        CONSTRAINED.format("maytrap"),
        "ret T %a",
        CONSTRAINED.format("maytrap").replace("T %a, T %b", "T %b, T %a"),
    ),
    "an exception that must stay": (CONSTRAINED.format("strict"), CONSTRAINED.format("strict"), "ret T %a"),
    "a counter that is never negative": (
        COUNTED.format(start=0, widen="sext"),
        COUNTED.format(start=0, widen="zext"),
        COUNTED.format(start=1, widen="sext"),
    ),
    "a counter that starts below zero": (
        COUNTED.format(start=-1, widen="sext"),
        COUNTED.format(start=-1, widen="sext"),
        COUNTED.format(start=-1, widen="zext"),
    ),
    "a variable that becomes a phi": (ON_THE_STACK.format("fadd"), IN_A_PHI, IN_A_PHI.replace("fadd", "fsub")),
    "a flag on a value that escapes": (
        "%r = fmul contract T %a, %b; %s = fadd T %r, %a; store T %s, ptr %p",
        "%r = fmul T %a, %b; %s = fadd T %a, %r; store T %s, ptr %p",
        "%r = fmul T %a, %b; %s = fadd contract T %r, %a; store T %s, ptr %p",
    ),
}


@pytest.mark.parametrize(("source", "sound", "unsound"), CASES.values(), ids=CASES)
def test_a_rewrite_and_its_near_miss(source, sound, unsound):
    result = judged(source, sound, parameters=PARAMETERS, rest=REST)
    assert result.verdict in ("exact", "allowed"), result.describe()
    result = judged(source, unsound, parameters=PARAMETERS, rest=REST, timeout=3)
    assert result.verdict in NOT_PROVED, result.describe()


def test_noalias_lets_a_load_pass_a_store():
    rewrite = "store T %a, ptr %q; %r = load T, ptr %p", "%r = load T, ptr %p; store T %a, ptr %q"
    assert judged(*rewrite, parameters=APART).verdict == "exact"
    inputs = judged(*rewrite, parameters=PARAMETERS).witness.inputs
    assert inputs["p"] == inputs["q"] and inputs["*p"] != inputs["a"]
    assert judged(*rewrite, parameters=PARAMETERS, target_header={"parameters": APART}).verdict == "unsupported"


def test_a_witness_names_the_element_that_an_index_picks():
    body = ("%at = getelementptr T, ptr %p, i32 %n; %v = load T, ptr %at; %c = icmp eq i32 %n, 2; "
            "%r = select i1 %c, T {}, T %a")
    result = judged(body.format("%v"), body.format("0.0"), parameters=PARAMETERS)
    assert result.verdict == "wrong" and result.witness.inputs["*(p+8)"] == result.witness.source


def test_an_address_that_cannot_be_placed_gives_no_witness():
    target = ("%i = ptrtoint ptr %p to i64; %x = xor i64 %i, 5; %y = xor i64 %x, 1; %z = xor i64 %y, 4; "
              "%at = inttoptr i64 %z to ptr; store T %a, ptr %at; ret T %a")
    assert judged("store T %a, ptr %p; ret T %a", target, parameters=PARAMETERS, timeout=3).verdict != "wrong"


@pytest.mark.parametrize(("last", "expected"), [("fmul", "exact"), ("fadd", "wrong")])
def test_many_lanes_are_judged_as_one(last, expected):
    steps = "".join(f"%v{i + 1} = fmul T %v{i}, %a; " for i in range(500))
    result = judged(steps + "%r = fmul T %v500, %a", steps + f"%r = {last} T %a, %v500", type_="<4096 x float>",
                    parameters="T %v0, T %a")
    assert result.verdict == expected and (expected == "exact" or len(result.witness.inputs["a"].lanes) == 4096)


def test_time_runs_out_while_a_function_is_run():
    steps = "".join(
        f"%v{i + 1} = shufflevector T %w{i}, T %a, <4096 x i32> zeroinitializer; %w{i + 1} = fmul T %v{i + 1}, %a; "
        for i in range(50)
    )
    result = judged(*[steps + "ret T %w50"] * 2, type_="<4096 x float>", parameters="T %w0, T %a", timeout=0.01)
    assert result.verdict == "unknown" and "out of time" in result.reason


def test_many_stores_that_may_alias_are_compared_in_order():
    def copy(last):
        return "".join(f"%a{i} = getelementptr T, ptr %p, i64 {i}; %v{i} = load T, ptr %a{i}; "
                       f"%b{i} = getelementptr T, ptr %q, i64 {i}; store T {last if i == 39 else f'%v{i}'}, ptr %b{i}; "
                       for i in range(40)) + "ret T %a"

    assert judged(copy("%v39"), copy("%v39"), parameters=PARAMETERS).verdict == "exact"
    assert judged(copy("%v39"), copy("%v38"), parameters=PARAMETERS).verdict == "wrong"


def test_no_witness_breaks_what_metadata_or_attributes_promise():
    tags = '!0 = !{!"root"}\n!1 = !{!"int", !0}\n!2 = !{!"float", !0}\n!3 = !{!1, !1, i64 0}\n!4 = !{!2, !2, i64 0}\n'
    store, load = (
        "%at = getelementptr i32, ptr %p, i32 %n; store i32 1, ptr %at, !tbaa !3",
        "%r = load T, ptr %p, !tbaa !4",
    )
    moved = f"{store}; {load}", f"{load}; {store}"
    assert judged(*moved, parameters=PARAMETERS, rest=tags, timeout=3).verdict == "unknown"
    assert judged(*(side.replace("!4", "!3") for side in moved), parameters=PARAMETERS, rest=tags).verdict == "wrong"
    is_null = "%c = icmp eq ptr %p, null; %r = select i1 %c, T 0.0, T %a"
    assert judged(is_null, "ret T %a", parameters="T %a, ptr dereferenceable(4) %p").verdict == "exact"
    assert judged(is_null, "ret T %a", parameters="T %a, ptr %p").verdict == "wrong"


def test_a_hoisted_load_needs_memory_that_is_known_to_be_there():
    rewrite = ("br i1 %k, label %y, label %z; y: %v = load T, ptr %p, align 1; ret T %v; z: ret T %a",
               "%v = load T, ptr %p, align 1; %r = select i1 %k, T %v, T %a")
    assert "may touch memory" in judged(*rewrite, parameters="T %a, ptr noundef %p, i1 %k").reason
    assert judged(*rewrite, parameters="T %a, ptr dereferenceable(4) %p, i1 %k").verdict == "exact"


def test_a_flag_added_to_the_result_may_meet_a_callers():
    result = judged("%r = fmul T %a, %b", "%r = fmul contract T %a, %b")
    assert result.verdict == "unknown" and "only the target has contract on a value that escapes" in result.reason


def test_an_instruction_without_a_model_must_stand_on_both_sides():
    body = "%old = atomicrmw {} ptr %p, T %a monotonic; %r = fmul T %old, {}"
    source = body.format("fadd", "2.0")
    assert (
        judged(source, source.replace("fmul T %old, 2.0", "fadd T %old, %old"), parameters=PARAMETERS).verdict
        == "exact"
    )
    result = judged(source, body.format("fsub", "2.0"), parameters=PARAMETERS)
    assert result.verdict == "unsupported" and "atomicrmw" in result.reason


def test_a_loop_with_two_entries_is_named():
    body = "br i1 %k, label %x, label %y; x: br i1 %k, label %y, label %d; y: br label %x; d: ret T %a"
    (result,) = check(function("src", body, parameters=PARAMETERS) + function("tgt", body, parameters=PARAMETERS))
    assert result.verdict == "unsupported" and "more than one entry" in result.reason
