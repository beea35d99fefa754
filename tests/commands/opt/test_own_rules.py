import pytest

import fmacontract

GIVES_A_FLAG = ("rule drop-negations\n  fmul nsz (fneg a), (fneg b) => fmul reassoc nsz a, b\n", """
  %a = fmul reassoc nsz float %x, 3.0
  %n = fneg float %y
  %m = fneg float %a
  %t = fmul nsz float %m, %n
  %r = fmul reassoc nsz float %t, 5.0""")
EXPOSES_POISON = ("rule drop-guard\n  claim exact\n  select (fcmp uno x, x), x, (fadd x, y) => fadd x, y\n", """
  %p = fmul nnan float %x, %y
  %c = fcmp uno float %x, %x
  %s = fadd float %x, %p
  %r = select i1 %c, float %x, float %s""")
CHANGES_BITS = ("rule drop-sign\n  claim exact\n  select (fcmp uno x, x), (fneg x), x => x\n", """
  %c = fcmp uno float %x, %x
  %n = fneg float %x
  %a = select i1 %c, float %n, float %x
  %i = bitcast float %a to i32
  %r = sitofp i32 %i to float""")


def module(body):
    return f"define float @f(float %x, float %y) {{{body}\n  ret float %r\n}}\n"


@pytest.mark.parametrize(("rules", "body"), [GIVES_A_FLAG, EXPOSES_POISON, CHANGES_BITS],
                         ids=["flag", "poison", "bits"])
def test_a_rule_that_holds_alone_is_not_applied_where_it_harms(rules, body):
    assert fmacontract.prove(rules, types=["float"]).status == 0
    optimized = fmacontract.optimize(module(body), rules=rules, mcpu="haswell")
    assert optimized.text == module(body) and "not applied" in " ".join(optimized.notes)


def test_other_functions_still_get_the_rule():
    rules, body = GIVES_A_FLAG
    harmless = module(body.replace("reassoc ", "").replace("nsz float %m", "reassoc nsz float %m")).replace("@f", "@g")
    optimized = fmacontract.optimize(module(body) + harmless, rules=rules, mcpu="haswell")
    assert [rewrite.function for rewrite in optimized] == ["g"]
