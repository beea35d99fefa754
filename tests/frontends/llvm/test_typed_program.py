import re
import struct

import pytest

from fmacontract import InputError
from fmacontract.frontends.llvm.reader import parse_module, read_module
from fmacontract.ir import instructions as kinds
from fmacontract.ir.attributes import Access, FloatClass
from fmacontract.ir.model import Aggregate, GlobalAddress
from fmacontract.ir.types import POINTER
from semantics.environment import Rounding
from tests.harness import needs, run

MODULE = """target datalayout = "e-m:e-i64:64-f80:128-n8:16:32:64-S128"
@table = internal constant { i8, [2 x float] } { i8 7, [2 x float] [float 1.0, float -2.0] }, align 16
@weak = weak constant float 1.0
define noundef nofpclass(nan) float @f(ptr noalias readonly align 8 %p, i32 range(i32 -1, 4) %n,
                                       float nofpclass(519) %x, float nofpclass(nan inf) %y) #0 {
entry:
  %slot = alloca %pair, align 16
  %field = getelementptr inbounds nuw [4 x %pair], ptr %p, i64 0, i32 %n, i32 1
  %v = load volatile double, ptr %field, align 4, !noundef !0, !tbaa !1
  %t = load float, ptr getelementptr inbounds (i8, ptr @table, i64 8)
  store %pair { i8 1, double 2.0 }, ptr %slot
  switch i32 %n, label %loop [ i32 -1, label %done ]
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add nuw nsw i32 %i, 1
  %r = tail call fastcc float @thread_out(float noundef %x) #1 [ "deopt"(i32 %i) ]
  %more = icmp samesign ult i32 %j, %n
  br i1 %more, label %loop, label %done
done:
  %q = fdiv float %x, %y, !fpmath !2
  %old = atomicrmw fadd ptr %slot, float 1.0 seq_cst
  ret float %q
}
declare fastcc nofpclass(inf) float @thread_out(float nofpclass(zero)) nounwind memory(read, argmem: readwrite)
%pair = type { i8, double }
attributes #0 = { memory(argmem: read) }
attributes #1 = { willreturn memory(argmem: write) }
!0 = !{}
!1 = !{!"double"}
!2 = !{float 2.5}
"""


@pytest.fixture(scope="module")
def function():
    return parse_module(MODULE).function()


def test_attributes_are_the_same_however_they_are_spelled(function):
    p, n, x, y = (parameter.attributes for parameter in function.parameters)
    assert x == y and x.excluded_classes == FloatClass(519)
    assert (p.noalias, p.access, p.alignment, p.others) == (True, Access.READ, 8, frozenset())
    assert n.ranges == ((0xFFFFFFFF, 4),)
    assert function.result_attributes.noundef and function.effects.memory == Access.READ


def test_addresses_are_strides_in_bytes(function):
    values = function.names
    assert (values["%slot"].size, values["%slot"].alignment, values["%slot"].type) == (16, 16, POINTER)
    field = values["%field"]
    assert (field.base.name, field.strides, field.flags) == ("p", (16, 1), {"inbounds", "nuw"})
    assert (field.indices[0].name, field.indices[1].splat) == ("n", 8)
    address = values["%t"].address
    assert isinstance(address, GlobalAddress) and (address.symbol, address.offset) == ("table", 8)


def test_memory_and_its_metadata(function):
    load, store = function.names["%v"], function.blocks[0].instructions[-2]
    assert (load.is_volatile, load.alignment, load.qualifiers.result.noundef) == (True, 4, True)
    assert list(load.qualifiers.annotations) == ["tbaa"]
    assert isinstance(store.value, Aggregate) and store.value.members[0].splat == 1
    assert function.names["%q"].qualifiers.accuracy == 2.5


def test_only_a_final_definition_gives_its_contents(function):
    symbols = function.module.symbols
    assert symbols["table"].data == struct.pack("<B3xff", 7, 1, -2)
    assert symbols["weak"].data is None and symbols["thread_out"].is_function


def test_control_flow(function):
    entry, loop, done = function.blocks
    assert entry.instructions[-1].cases == (0xFFFFFFFF,) and entry.successors == [loop, done]
    phi, step = function.names["%i"], function.names["%j"]
    assert phi.predecessors == [entry, loop] and phi.operands[1] is step and phi in step.users
    assert step.is_arithmetic and step.flags == {"nuw", "nsw"}
    assert loop.instructions[-1].condition.flags == {"samesign"}
    assert isinstance(function.names["%old"], kinds.Opaque)


def test_a_call_has_its_declarations_attributes_too(function):
    call = function.names["%r"]
    assert (call.callee, call.convention, call.bundles) == ("thread_out", "fastcc", (("deopt", range(1, 2)),))
    assert (call.effects.argument_memory, call.effects.other_memory) == (Access.WRITE, Access.NONE)
    assert call.effects.will_return and not call.effects.may_unwind
    argument = call.qualifiers.operand(0)
    assert argument.noundef and argument.excluded_classes == FloatClass(96)


def test_constrained_operations():
    function = parse_module("""%s = call float @llvm.experimental.constrained.fadd.f32(float %a, float %b,
        metadata !"round.upward", metadata !"fpexcept.maytrap")
      %c = call i1 @llvm.experimental.constrained.fcmps.f32(float %s, float %b, metadata !"olt",
        metadata !"fpexcept.strict")\n""").function()
    total, test = function.instructions()
    assert (total.op, total.rounding, total.exceptions) == ("fadd", Rounding.UP, kinds.Exceptions.MAY_TRAP)
    assert (test.op, test.detail, test.is_signalling, test.is_arithmetic) == ("fcmp", "olt", True, False)


def test_scopes_that_are_written_alike_stay_apart():
    first, second = parse_module("""%a = load float, ptr %p, !noalias !1\n%b = load float, ptr %p, !noalias !2
        !1 = !{!3}\n!2 = !{!4}\n!3 = distinct !{!3}\n!4 = distinct !{!4}\n""").function().instructions()
    assert first.qualifiers.annotations != second.qualifiers.annotations


def test_an_undefined_block_is_named():
    with pytest.raises(InputError, match="%gone is not defined") as caught:
        parse_module("define void @f() {\n br label %gone\n}\n")
    assert caught.value.line == 2


SHAPES = ["{ i8, i64, half }", "<{ i8, double }>", "[3 x { i1, <3 x float> }]", "{ i8, x86_fp80, ptr }",
          "{ i24, i72, i8 }", "{ i8, [0 x fp128] }", "{ i8, ptr addrspace(3), bfloat }"]


@needs("opt-22")
@pytest.mark.parametrize("layout", ["", "e-p:32:32-i64:32-f64:32:64-f80:32", "e-p3:32:32-i64:64-i128:128-v96:128"])
def test_sizes_are_llvms(layout):
    text = f'target datalayout = "{layout}"\n' + "".join(
        f"define ptr @f{index}(ptr %p) {{\n %q = getelementptr {shape}, ptr %p, i32 1\n ret ptr %q\n}}\n"
        for index, shape in enumerate(SHAPES))
    folded = run("opt-22", "-S", "-passes=instcombine", stdin=text)
    ours = [function.names["%q"].strides[0] for function in read_module(text).functions]
    assert ours == [int(size) for size in re.findall(r"getelementptr i8, ptr %p, i\d+ (\d+)", folded)]


@needs("clang-22")
def test_places_follow_inlining(tmp_path):
    (tmp_path / "a.c").write_text("static float square(float x) {\n return x * x;\n}\n"
                                  "float f(float y) {\n return square(y);\n}\n")
    text = run("clang-22", "-O2", "-g", "-S", "-emit-llvm", "a.c", "-o", "-", cwd=tmp_path)
    module = read_module(text)
    place = module.function().result.place
    assert (place.location.line, [caller.line for caller in place.inlined_at]) == (2, [5])
    assert (place.function, place.directory, module.llvm_version) == ("square", str(tmp_path), 22)
    assert list(module.origin.variable_names(module.function()).values()) == ["y"]
