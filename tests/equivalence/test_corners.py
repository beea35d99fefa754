"""Corners of the language reference, each of which once got a false verdict or lies next to one that did."""

import pytest

from fmacontract import check
from tests.equivalence.pairs import function, judged

REST = """@g = global i32 0
@shared = addrspace(3) global i32 poison
@text = unnamed_addr constant [4 x i8] c"abc\\00"
@twin = unnamed_addr constant [4 x i8] c"abc\\00"
@elsewhere = external global i32
declare void @use(ptr)
declare void @any()
declare void @byte(i8)
declare float @real()
declare i32 @pure(ptr) memory(none) nounwind willreturn
declare i32 @strlen(ptr) memory(argmem: read) nounwind willreturn
declare i32 @abs(i32) memory(none) nounwind willreturn
declare ptr @__errno_location() memory(none) nounwind willreturn
declare float @logf(float) memory(errnomem: write) nounwind willreturn
declare float @sqrtf(float)
declare void @returning() nounwind willreturn
define weak i32 @replaceable() {
  ret i32 1
}
define i32 @apart(ptr noalias %a, ptr noalias %b) {
  store i32 1, ptr %a
  store i32 2, ptr %b
  %v = load i32, ptr %a
  ret i32 %v
}
define float @square(float %a) {
  %v = fmul float %a, %a
  ret float %v
}
!0 = !{}
!1 = distinct !{!1, !2}
!2 = !{!"llvm.loop.mustprogress"}
!3 = !{!"root"}
!4 = !{!"int", !3, i64 0}
!5 = !{!"float", !3, i64 0}
!6 = !{!4, !4, i64 0}
!7 = !{!5, !5, i64 0}
"""
PARAMETERS = "ptr %p, ptr %q, i32 %x, i32 %y, float %f"
START, END = (f"call void @llvm.lifetime.{edge}.p0(ptr %s)" for edge in ("start", "end"))
SLOT = "%s = alloca i32"
LOAD = "%r = load i32, ptr %s"
DONE = "ret i32 0"
SPIN = "e: br label %l; l: %c = icmp eq i32 %x, 0; br i1 %c, label %l, label %d MARK; d: ret i32 0"
TWICE = ("e: FIRST br label %l; l: %v = phi i32 [ START, %e ], [ %v, %l ]; %r = sub i32 %v, %v; "
         "%c = load volatile i1, ptr %p; br i1 %c, label %l, label %d; d: ret i32 %r")
ERRNO = "%e = call ptr @__errno_location(); store i32 0, ptr %e; %l = call float @logf(float %f); "
PAIR = "%b = getelementptr i8, ptr %p, i64 4; store i8 0, ptr %p, align 4; store i32 0, ptr %b"
INDEXED = ("%a = getelementptr i32, ptr %p, i32 %x; %b = getelementptr i32, ptr %p, i32 %y; "
           "store i32 1, ptr %a, !tbaa !6; store float 0.0, ptr %b, !tbaa !7; ")
STRAYS = "%t = getelementptr i8, ptr %p, i64 8; %r = load i32, ptr %t"
ARMS = ("%c = icmp eq i32 %x, 0; br i1 %c, label %a, label %b; a: CALL; br label %d; b: CALL; br label %d; d: ret i32 0"
        .replace("CALL", "call void @any() convergent"))
ROUNDED = ('%v = call float @llvm.experimental.constrained.fadd.f32(float %f, float 1.0, metadata !"round.upward", '
           f'metadata !"fpexcept.ignore") strictfp; store float %v, ptr %p; {DONE}')
TRAPS = ('%v = call float @llvm.experimental.constrained.fdiv.f32(float 1.0, float %f, metadata !"round.tonearest", '
         'metadata !"fpexcept.maytrap") strictfp')
UNMASK = "call void @any() strictfp nounwind willreturn"
KEEP = f"store float %v, ptr %p; {DONE}"
FIELD = "%t = getelementptr {i32, i64}, ptr %p, i32 0, i32 1; %r = load i32, ptr %t"
LOGARITHM = "%l = call float @logf(float %f)"
REWRITE = "%o = load i32, ptr %p; store i32 %o, ptr %p"
RELEASE = "store i32 1, ptr %p; store atomic i32 1, ptr %q release, align 4"
FORK = ("%c = icmp eq i32 %x, 0; br i1 %c, label %a, label %b; a: call void @returning(); call void @returning(); ",
        "; b: %v = load volatile i32, ptr %q; %w = load volatile i32, ptr %q; ")
LAST_USE = "%r = load i32, ptr %p; call void @returning(); ret i32 %r"
EITHER = "%c = icmp eq ptr %p, %q; %e = select i1 %c, ptr %p, ptr %q"
IS_NULL = "%c = icmp eq ptr %p, null; %r = zext i1 %c to i32"


def changed(text, old, new, **header):
    assert old in text
    return text, text.replace(old, new), header


def with_first(attributes):
    return {"parameters": PARAMETERS.replace("ptr %p", f"ptr {attributes} %p")}


ILLEGAL = {
    "another extension of an argument": changed(f"call void @byte(i8 zeroext -1); {DONE}", "zeroext", "signext"),
    "a loop that must now end": (SPIN.replace("MARK", ""), SPIN.replace("MARK", ", !llvm.loop !1"), {}),
    "a store to a global that was only read": changed("%r = load i32, ptr @g", "@g", "@g; store i32 %r, ptr @g"),
    "a store hidden by a call that promises less": (
        f"call void @any() nounwind willreturn memory(inaccessiblemem: readwrite); {DONE}",
        f"store i32 1, ptr @g; call void @any() nounwind willreturn; {DONE}", {}),
    "a load after the lifetime": (f"{SLOT}; {START}; store i32 %x, ptr %s; {LOAD}; {END}",
                                  f"{SLOT}; {START}; store i32 %x, ptr %s; {END}; {LOAD}", {}),
    "a value from an earlier lifetime": (
        "ret i32 %x", f"{SLOT}; {START}; store i32 %x, ptr %s; {END}; {START}; {LOAD}", {}),
    "a store before the lifetime": (f"{SLOT}; {START}; store i32 %x, ptr %s; call void @use(ptr %s); {DONE}",
                                    f"{SLOT}; store i32 %x, ptr %s; {START}; call void @use(ptr %s); {DONE}", {}),
    "a store into an earlier lifetime": (
        f"{SLOT}; {START}; {END}; {START}; store i32 %x, ptr %s; call void @use(ptr %s); {DONE}",
        f"{SLOT}; {START}; store i32 %x, ptr %s; {END}; {START}; call void @use(ptr %s); {DONE}", {}),
    "a slot with less alignment": changed(
        "%s = alloca i32, align 16; call void @use(ptr %s); %r = load i32, ptr %s, align 16", "i32, align 16", "i32"),
    "null where it is valid": ("%r = load i32, ptr null", DONE, {"attributes": "null_pointer_is_valid"}),
    "a volatile store to null": (f"store volatile i32 1, ptr null; {DONE}", "unreachable; d: ret i32 0", {}),
    "a global at address zero": ("%c = icmp eq ptr addrspace(3) @shared, null; %r = zext i1 %c to i32", DONE, {}),
    "a copy for a callee that reads nothing": changed(
        f"{SLOT}; store i32 1, ptr %s; %r = call i32 @pure(ptr byval(i32) %s)", "i32 1", "i32 2"),
    "a bundle that reads memory": changed(
        'store i32 1, ptr %p; %r = call i32 @pure(ptr %q) [ "deopt"() ]; store i32 3, ptr %p', "i32 1", "i32 2"),
    "a tail call that gets a slot": changed(f"{SLOT}; call void @use(ptr %s); {DONE}", "call", "tail call"),
    "a tail call after a slot escaped": changed(
        f"{SLOT}; store ptr %s, ptr %p; call void @any(); {DONE}", "call", "tail call"),
    "a flag on an instruction without a model": changed(
        "%w = fpext float %f to ppc_fp128; %c = fcmp oeq ppc_fp128 %w, %w; %r = zext i1 %c to i32",
        "fcmp", "fcmp nnan"),
    "a flag on a reduction of one lane": changed(
        "%v = bitcast float %f to <1 x float>; %m = call float @llvm.vector.reduce.fmax(<1 x float> %v); "
        "store float %m, ptr %p; ret i32 0", "call", "call nnan"),
    "memcpy for memmove": changed(
        f"call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %q, i64 8, i1 false); {DONE}", "memmove", "memcpy"),
    "a store that fills padding": (
        f"%o = load i64, ptr %p, align 4; store i64 %o, ptr %p, align 4; {PAIR}; {DONE}",
        f"%o = load i64, ptr %p, align 4; store i64 %o, ptr %p, align 4; store {{i8, i32}} zeroinitializer, ptr %p; "
        f"{DONE}", {}),
    "errno read across a call": (ERRNO + "%r = load i32, ptr %e", ERRNO + DONE, {}),
    "a root folded in an unknown rounding mode": (
        f"%v = call float @sqrtf(float 2.0) strictfp memory(none); store float %v, ptr %p; {DONE}",
        f"store float 0x3FF6A09E60000000, ptr %p; {DONE}", {"attributes": "strictfp"}),
    "a weak function inlined": ("%r = call i32 @replaceable()", "ret i32 1", {}),
    "a call that promises what the inlined code did not": (
        "store i32 1, ptr %p; store i32 2, ptr %q; %r = load i32, ptr %p", "%r = call i32 @apart(ptr %p, ptr %q)", {}),
    "a value that is named undef": (
        "%undef = freeze i32 %x; %c = fcmp olt float %f, 0.0; %r = select i1 %c, i32 %undef, i32 7", "ret i32 7", {}),
    "undef for a frozen value": ("%r = freeze i32 poison", "ret i32 undef", {}),
    "undef for a frozen value in a loop": (TWICE.replace("FIRST", "%z = freeze i32 undef; ").replace("START", "%z"),
                                           TWICE.replace("FIRST", "").replace("START", "undef"), {}),
    "a poison dividend": ("%d = sdiv i32 %x, 3; %r = freeze i32 %x", "ret i32 %x", {}),
    "a poison dividend of any divisor": ("%z = and i32 %y, 7; %d = srem i32 %x, %z; %r = freeze i32 %x", "ret i32 %x",
                                         {}),
    "lanes that do not divide each other": changed(
        "%v = insertelement <3 x i16> zeroinitializer, i16 1, i32 1; %w = bitcast <3 x i16> %v to <2 x i24>; "
        "%e = extractelement <2 x i24> %w, i32 0; %r = zext i24 %e to i32", "i16 1", "i16 2"),
    "the sign of a long double": (
        "%w = fpext float %f to x86_fp80; %b = bitcast x86_fp80 %w to i80; %h = lshr i80 %b, 79; "
        "%r = trunc i80 %h to i32", DONE, {}),
    "inbounds from a base that may lie outside": changed(STRAYS, "getelementptr", "getelementptr inbounds"),
    "inbounds on an index that is cut": (
        "%w = zext i32 %x to i128; %h = shl i128 %w, 64; %i = trunc i128 %h to i64; "
        "%t = getelementptr inbounds i8, ptr %p, i64 %i; %r = load i32, ptr %t",
        "%w = zext i32 %x to i128; %h = shl i128 %w, 64; %t = getelementptr inbounds i8, ptr %p, i128 %h; "
        "%r = load i32, ptr %t", {}),
    "a store that a volatile load reads": changed(
        "store i32 1, ptr %p; %r = load volatile i32, ptr %p; store i32 3, ptr %p", "i32 1", "i32 2"),
    "convergent calls merged": (ARMS, f"call void @any() convergent; {DONE}", {}),
    "a copy with less alignment": (
        *["%r = load i32, ptr %p, align 16"] * 2,
        with_first("byval(i32) align 16") | {"target_header": with_first("byval(i32) align 4")}),
    "inbounds before a global": changed(
        f"store ptr getelementptr (i8, ptr @elsewhere, i64 -8), ptr %p; {DONE}", " (i8", " inbounds (i8"),
    "a division before a volatile store": ("store volatile i32 0, ptr %p; %r = udiv i32 %x, %y",
                                           "%r = udiv i32 %x, %y; store volatile i32 0, ptr %p", {}),
    "a trap moved past a call": (f"{TRAPS}; {UNMASK}; {DONE}", f"{UNMASK}; {TRAPS}; {DONE}",
                                 {"attributes": "strictfp"}),
    "nsz on a call that is run in place": (f"%v = fmul float %f, %f; {KEEP}",
                                           f"%v = call nsz float @square(float %f); {KEEP}", {}),
    "an accuracy on a call": changed(f"%v = call float @real(); {KEEP}", "()", "(), !fpmath !{float 2.5}"),
    "an address based on another object": (
        "%r = load i32, ptr %q", "%a = ptrtoint ptr %p to i64; %b = ptrtoint ptr %q to i64; %d = sub i64 %b, %a; "
        "%t = getelementptr i8, ptr %p, i64 %d; %r = load i32, ptr %t", with_first("noundef")),
    "errno read through a parameter": changed(f"store i32 0, ptr %p; {LOGARITHM}; %r = load i32, ptr %p",
                                              "%r = load i32, ptr %p", DONE),
    "errno cleared before the call": (f"{LOGARITHM}; store i32 0, ptr %p; {DONE}",
                                      f"store i32 0, ptr %p; {LOGARITHM}; {DONE}", {}),
    "a fast call that may set errno": (DONE, f"%l = call nnan afn float @logf(float %f); {DONE}", {}),
    "an equal pointer to another object": (f"{EITHER}; call void @use(ptr %e); {DONE}",
                                           f"call void @use(ptr %q); {DONE}", {}),
    "a pointer based on null": (f"call void @use(ptr %q); {DONE}", "%b = ptrtoint ptr %q to i64; "
                                f"%t = getelementptr i8, ptr null, i64 %b; call void @use(ptr %t); {DONE}", {}),
    "a bit stored for a byte": changed(f"store i8 1, ptr %p; {DONE}", "i8", "i1"),
    "a bit loaded from a byte": ("%b = load i8, ptr %p; %c = trunc i8 %b to i1; %r = zext i1 %c to i32",
                                 "%c = load i1, ptr %p; %r = zext i1 %c to i32", {}),
    "a store before the lock is taken": changed(f"call void @returning(); store i32 1, ptr %p; {DONE}", "call",
                                                f"{REWRITE}; call"),
    "a store after a release": (f"{RELEASE}; {DONE}", f"{RELEASE}; {REWRITE}; {DONE}", {}),
    "a load after a call, on the shorter path": (
        f"{FORK[0]}br label %d{FORK[1]}br label %d; d: {LAST_USE}",
        f"{FORK[0]}{LAST_USE}{FORK[1]}%s = load i32, ptr %p; call void @returning(); %t = load i32, ptr %p; ret i32 %s",
        {}),
    "undef that decides twice": (
        "ret i32 1", "%u = trunc i32 undef to i1; %a = select i1 %u, i32 1, i32 2; %r = select i1 %u, i32 %a, i32 1",
        {}),
    "undef read twice on both sides": changed("%u = and i32 undef, 0; %r = xor i32 %u, %u", "undef, 0", "undef, 1"),
    "a load that needs more alignment": changed("%r = load i32, ptr %p, align 2", "align 2", "align 4"),
    "nosync on a call": changed(f"call void @any(); {DONE}", "()", "() nosync"),
    "a call that becomes a builtin": changed("%r = call i32 @abs(i32 %x) nobuiltin", " nobuiltin", ""),
    "a tail call that gets a copy": changed(f"call void @use(ptr %p); {DONE}", "call", "tail call",
                                            **with_first("byval(i32)")),
    "a tail call after a slot became a number": changed(
        f"{SLOT}; %i = ptrtoint ptr %s to i64; store i64 %i, ptr %p; call void @any(); {DONE}", "call", "tail call"),
}
LEGAL = {
    "a branch on what was never stored": (
        f"{SLOT}; {LOAD}; %c = icmp eq i32 %r, 0; br i1 %c, label %d, label %d; d: ret i32 1", DONE, {}),
    "a noundef load of what was never stored": (f"{SLOT}; {LOAD}, !noundef !0; ret i32 1", DONE, {}),
    "a rounding mode that is read, not assumed": changed(ROUNDED, "upward", "dynamic", attributes="strictfp"),
    "equal constants merged": changed(f"store ptr @text, ptr %p; {DONE}", "@text", "@twin"),
    "nsz on a call": (f"%v = call nnan nsz float @real(); {KEEP}",
                      f"%w = call float @real(); %v = fadd float %w, 0.0; {KEEP}", {}),
    "a parameter that is not returned": (
        "ret i32 1", "ret i32 %x", {"parameters": PARAMETERS.replace("i32 %x", "i32 returned %x")}),
    "a bit loaded from any byte": changed("%b = load i1, ptr %p; %r = zext i1 %b to i32", "i1", "i8"),
    "a bit stored with the rest of its byte": changed(f"store i1 1, ptr %p; {DONE}", "i1 1", "i8 255"),
    "a long double copied as bits": changed(
        f"%v = load x86_fp80, ptr %q, align 1; store x86_fp80 %v, ptr %p, align 1; {DONE}", "x86_fp80", "i80"),
    "a dead slot read": (f"{SLOT}; {START}; store i32 1, ptr %s; {END}; {LOAD}", DONE, {}),
    "an invariant load across a call": (
        "%a = load i32, ptr %p, !invariant.load !0; call void @any(); %r = load i32, ptr %p, !invariant.load !0",
        "%r = load i32, ptr %p, !invariant.load !0; call void @any()", {}),
    "strlen of a constant": ("%r = call i32 @strlen(ptr @text)", "ret i32 3", {}),
    "abs of a constant": ("%r = call i32 @abs(i32 -3)", "ret i32 3", {}),
    "a store that is dead on return": (f"store i32 1, ptr %p; {DONE}", DONE, with_first("dead_on_return")),
    "a store that the callee overwrites": changed(
        f"store i32 1, ptr %p; call void @use(ptr initializes((0, 4)) %p) nounwind; {DONE}",
        "store i32 1, ptr %p; ", ""),
    "a store through a readonly pointer": (f"store i32 1, ptr %p; {DONE}", DONE, with_first("readonly")),
    "a store in a function that only reads": (f"store i32 1, ptr %p; {DONE}", DONE, {"attributes": "memory(read)"}),
    "a return from a function that never returns": ("ret i32 1", DONE, {"attributes": "noreturn"}),
    "types that cannot meet": (INDEXED + "%r = load i32, ptr %a, !tbaa !6", INDEXED + "ret i32 1", {}),
    "a callee's noalias": (
        "store i32 0, ptr %p; %r = call i32 @apart(ptr %p, ptr %q)",
        "store i32 1, ptr %p; store i32 2, ptr %q; ret i32 1", {}),
    "unordered loads merged": (
        "%a = load atomic i32, ptr %p unordered, align 4; %b = load atomic i32, ptr %p unordered, align 4; "
        "%r = add i32 %a, %b", "%a = load atomic i32, ptr %p unordered, align 4; %r = add i32 %a, %a", {}),
    "a stronger ordering": changed("%r = load atomic i32, ptr %p monotonic, align 4", "monotonic", "seq_cst"),
    "nnan on a call": ("%v = call nnan float @real(); %c = fcmp uno float %v, 0.0; %r = zext i1 %c to i32",
                       f"%v = call nnan float @real(); {DONE}", {}),
    "a dereferenceable pointer is not null": (IS_NULL, DONE, with_first("dereferenceable(4)")),
    "a copy is not null": (IS_NULL, DONE, with_first("byval(i32)")),
    "padding set to zero": (f"store {{i8, i32}} zeroinitializer, ptr %p; {DONE}",
                            f"store i64 0, ptr %p, align 4; {DONE}", {}),
    "an overlapping memcpy": (
        f"%t = getelementptr i8, ptr %p, i64 1; call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %t, i64 4, i1 0); {DONE}",
        DONE, {}),
}
PROVED = {
    "a slot within its lifetime": (f"{SLOT}; {START}; store i32 %x, ptr %s; {LOAD}; {END}", "ret i32 %x", {}),
    "a tail call before a slot escapes": changed(
        f"{SLOT}; call void @any(); call void @use(ptr %s); {DONE}", "call void @any", "tail call void @any"),
    "a loop that no longer must end": (SPIN.replace("MARK", ", !llvm.loop !1"), SPIN.replace("MARK", ""), {}),
    "a slot with more alignment": changed(f"{SLOT}; call void @use(ptr %s); {LOAD}", SLOT, f"{SLOT}, align 16"),
    "memcpy between objects that are apart": changed(
        f"call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %q, i64 8, i1 false); {DONE}", "memmove", "memcpy",
        **with_first("noalias")),
    "a frozen value for undef": ("ret i32 undef", "%r = freeze i32 poison", {}),
    "inbounds between two places that are read": changed(
        "%v = load i32, ptr %p; " + STRAYS, "getelementptr", "getelementptr inbounds"),
    "convergent calls kept": (ARMS, ARMS, {}),
    "fast calls kept": (*[f"%v = call nnan ninf nsz float @real(); {KEEP}"] * 2, {}),
    "undef read twice in one way": (*["%u = and i32 undef, %x; %r = xor i32 %u, %u"] * 2, {}),
    "a bit stored and loaded again": (
        "%c = trunc i32 %x to i1; store i1 %c, ptr %p; %b = load i1, ptr %p; %r = zext i1 %b to i32",
        "%c = trunc i32 %x to i1; store i1 %c, ptr %p; %r = and i32 %x, 1", {}),
    "a store on each path, of which one calls": (
        "%c = icmp eq i32 %x, 0; br i1 %c, label %a, label %b; a: call void @any(); br label %b; "
        f"b: store i32 1, ptr %p; {DONE}",
        f"%c = icmp eq i32 %x, 0; br i1 %c, label %a, label %b; a: call void @any(); store i32 1, ptr %p; {DONE}; "
        f"b: store i32 1, ptr %p; {DONE}", {}),
    "a pointer chosen by a branch": (
        f"{EITHER}; call void @use(ptr %e); {DONE}",
        "%c = icmp ne ptr %p, %q; br i1 %c, label %a, label %b; a: call void @use(ptr %q); ret i32 0; "
        f"b: call void @use(ptr %p); {DONE}", {"parameters": PARAMETERS.replace("ptr", "ptr noundef")}),
    "a long word across a call that sets errno": changed(
        f"store i64 0, ptr %p; {LOGARITHM}; %w = load i64, ptr %p; %r = trunc i64 %w to i32", "i64 %w", "i64 0"),
    "a load of null": ("%r = load i32, ptr null", DONE, {}),
}


def verdict(source, target, header):
    return judged(source, target, **{"type_": "i32", "parameters": PARAMETERS, "rest": REST, "timeout": 10} | header
                  ).verdict


@pytest.mark.parametrize("name", ILLEGAL)
def test_an_illegal_rewrite_is_not_proved(name):
    assert verdict(*ILLEGAL[name]) not in ("exact", "allowed")


@pytest.mark.parametrize("name", LEGAL)
def test_a_legal_rewrite_is_not_wrong(name):
    assert verdict(*LEGAL[name]) != "wrong"


@pytest.mark.parametrize("name", PROVED)
def test_a_legal_neighbour_is_proved(name):
    assert verdict(*PROVED[name]) == "exact"


def test_a_module_without_a_layout_has_its_triples():
    pytest.importorskip("llvmlite")
    bodies = {"src_8": FIELD, "tgt_8": STRAYS, "src_4": FIELD, "tgt_4": STRAYS.replace("i64 8", "i64 4")}
    text = "".join(function(name, body, "i32", PARAMETERS) for name, body in bodies.items())
    report = check('target triple = "x86_64-unknown-linux-gnu"\n' + text, timeout=10)
    assert [result.verdict for result in report] == ["exact", "wrong"]
