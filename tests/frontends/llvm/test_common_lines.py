import pytest

from fmacontract.frontends.llvm import bodies
from fmacontract.frontends.llvm.common_lines import common_instruction
from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.support.errors import InputError

MODULE = """define float @f(ptr %p, ptr addrspace(1) %q, float %x) {
  %1 = load ptr, ptr %p, align 16, !nonnull !0, !dbg !2
  %2 = load float, ptr %1, !tbaa !1, !noundef !0
  %n = load i64, ptr addrspace(1) %q, align 4
  %s = fadd nnan contract float %2, %x
  store volatile float %s, ptr addrspace(1) %q, align 2, !tbaa !1
  store i64 %n, ptr %1
  ret float %s, !dbg !2
}
define void @g() {
  ret void
}
!0 = !{}
!1 = !{!"float"}
!2 = !DILocation(line: 1, scope: !1)
"""


def described(module):
    def fields(step):
        own = [getattr(step, name, None) for name in ("spelling", "op", "type", "flags", "start", "end", "qualifiers",
                                                      "alignment", "is_volatile", "ordering", "is_arithmetic")]
        return (type(step), *own, step.block.spelling, [value.spelling for value in step.operands],
                sorted(user.start for user in step.users))

    return [fields(step) for function in module.functions for step in function.instructions()]


def test_common_lines_read_as_they_do_the_slow_way(monkeypatch):
    found = []
    monkeypatch.setattr(bodies, "common_instruction", lambda *at: found.append(common_instruction(*at)) or found[-1])
    quick = described(parse_module(MODULE))
    assert sum(map(bool, found)) == len(quick)
    monkeypatch.setattr(bodies, "common_instruction", lambda *_: None)
    assert described(parse_module(MODULE)) == quick


@pytest.mark.parametrize(("old", "new"), [("store i64 %n", "store i32 %n"), ("ptr addrspace(1) %q, a", "ptr %q, a"),
                                          ("ret float %s", "ret float %n")])
def test_an_operand_of_another_type_is_refused(old, new):
    with pytest.raises(InputError, match="but is used here as"):
        parse_module(MODULE.replace(old, new))
