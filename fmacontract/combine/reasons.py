"""Says why a site was fused, or why it was not."""

from collections.abc import Iterator

from fmacontract.combine.guards import Obstacle, ObstacleKind, obstacles, open_guards
from fmacontract.combine.matching import Match, format_of
from fmacontract.combine.preferences import SCENE_WORDS, Scene, fast_fma, has_mad
from fmacontract.combine.rewriter import AppliedRule, Rewriter
from fmacontract.combine.situation import Policy, Situation
from fmacontract.ir.model import Instruction
from fmacontract.ir.types import ValueType
from fmacontract.rules.builtin import builtin_rules
from fmacontract.rules.model import Promise, Rule
from semantics.environment import FLUSH
from semantics.flags import Licence

# The families whose shape makes an instruction a site, fused or not. The others only refine a fusion.
_SITES = ("fuse-", "mix-add", "mix-sub", "double-", "distribute-")
_EXACT_FAMILIES = ("widened-", "scaled-")


def site_matches(rewriter: Rewriter, root: Instruction) -> list[Match]:
    """The ways in which the instruction could become an fma, whatever its flags and the target."""
    doubles = rewriter.situation.mode.target.arch == "amdgcn"
    return [match for match in rewriter.rulebook.rules.matches(root)
            if match.rule.family.startswith(_SITES) and match.rule.fused != "mad"
            and (doubles or not match.rule.family.startswith("double-"))]


def why_rewritten(situation: Situation, step: AppliedRule) -> str:
    op, family, licences = step.operation, step.rule.family, step.verdict.licences
    is_fast = op == "fma" and fast_fma(situation, step.root.type)
    fast = f", and fma is fast on {situation.mode.target}" if is_fast else ""
    if Licence.REASSOC in licences:
        return "reassoc permits the regrouping"
    if Licence.FMULADD in licences or family == "fmuladd-to-fma":
        return f"fmuladd may be fused{fast or ', and this error term is lost unless it is'}"
    if Licence.CONTRACT in licences:
        granted = "--fp-contract=fast" if situation.mode.fp_contract == "fast" else "contract"
        return f"{granted} permits skipping the rounding{fast}"
    if licences:
        return f"permitted by {', '.join(licences)}"
    if op == "mad":
        return f"denormals are flushed, so {situation.mode.target}'s mad gives the same bits"
    return f"the product is exact{fast}" if family.startswith(_EXACT_FAMILIES) else "the bits stay the same"


def why_split(rewriter: Rewriter, root: Instruction) -> list[str]:
    """For an fmuladd that became a multiply and an add."""
    situation = rewriter.situation
    if root in situation.barred:
        return [situation.barred[root]]
    reasons = list(_against_fma(situation, root.type))
    if situation.mode.fp_contract == "off":
        reasons.append("--fp-contract=off")
    return reasons + list(_against_mad(situation, root.type))


def why_unfused(rewriter: Rewriter, matches: list[Match]) -> list[str]:
    situation, root = rewriter.situation, matches[0].root
    if root in situation.barred:
        return [situation.barred[root]]
    reasons = [reason for match in matches for reason in _against_match(situation, match)]
    distributes = matches[0].rule.family.startswith("distribute-")
    if distributes or not _mad_is_legal(situation, root.type):
        reasons += _against_fma(situation, root.type)
    if not distributes:
        reasons += _against_mad(situation, root.type)
    if root in rewriter.refusals:
        reasons.append(rewriter.refusals[root])
    if not situation.strategy.beyond_llvm and fast_fma(situation, root.type) and _fuses_exactly(rewriter, root):
        reasons.append("the product is exact, so --strict and --policy fewest fuse it")
    return list(dict.fromkeys(reasons)) or ["an operand changed after this instruction was visited"]


def _against_fma(situation: Situation, type_: ValueType) -> Iterator[str]:
    target = situation.mode.target
    if not fast_fma(situation, type_):
        slow = target.arch in ("amdgcn", "generic")
        yield f"fma is slow on {target}" if slow else f"{target} has no {type_.element} fma"
    elif situation.strategy.strict:
        yield "fma could change the bits, which --strict forbids"


def _against_mad(situation: Situation, type_: ValueType) -> Iterator[str]:
    if has_mad(situation, type_):
        if situation.mode.environment.mode(format_of(type_)) != FLUSH:
            yield "mad would flush denormals"
    elif situation.mode.target.arch == "amdgcn" and situation.mode.environment.mode(format_of(type_)) == FLUSH:
        yield f"{situation.mode.target} has no mad for {type_}"


def _mad_is_legal(situation: Situation, type_: ValueType) -> bool:
    return has_mad(situation, type_) and not any(_against_mad(situation, type_))


def _against_match(situation: Situation, match: Match) -> Iterator[str]:
    scene = Scene(situation, match.rule, match.wide, match.narrow)
    guards = open_guards(scene, ignoring_scene=True)
    assert guards is not None
    flag_free = _mad_is_legal(situation, match.wide) and match.rule.family.startswith(("fuse-", "double-"))
    for obstacle in obstacles(situation, match, guards):
        if not (flag_free and obstacle.cause is ObstacleKind.FLAG):
            yield _spell(situation, obstacle)
    alone = {guard.tests[0].name for guard in match.rule.prefer if len(guard.tests) == 1}
    if "beyond_llvm" in alone and not situation.strategy.beyond_llvm:
        yield "LLVM does not fuse through fabs (--policy fewest does)"
    if "mix" in alone and not any(SCENE_WORDS["mix"](Scene(situation, rule, match.wide, match.narrow))
                                  for rule in _variants(match)):
        yield f"{situation.mode.target} does not fuse through this fpext in this mode"


def _variants(match: Match) -> Iterator[Rule]:
    return (rule for rule in builtin_rules() if rule.family == match.rule.family)


def _spell(situation: Situation, obstacle: Obstacle) -> str:
    name = obstacle.value.spelling if obstacle.value else ""
    if obstacle.cause is ObstacleKind.FLAG:
        return f"{name} lacks {obstacle.detail}"
    if obstacle.cause is ObstacleKind.BLOCK:
        return f"{name} is in another block"
    if obstacle.cause is ObstacleKind.SHARED_ROUNDING:
        return f"another copy of this operation already reads {name} rounded"
    if obstacle.cause is not ObstacleKind.PREFERENCE:
        return obstacle.detail
    if obstacle.detail in ("usable", "one_use"):
        if situation.strategy.policy is Policy.FEWEST:
            return f"{name} stays for its other users, so fusing saves nothing"
        return f"{name} has other users"
    return {"distinct": f"{name} is added to itself", "least_shared": f"{name} has more users than the other product",
            "has_contract": f"{name} lacks contract",
            "llvm_ninf": f"LLVM looks for ninf on an operand of {name}"}[obstacle.detail]


def _fuses_exactly(rewriter: Rewriter, root: Instruction) -> bool:
    """Whether one of the exact fusions that LLVM lacks would be proved here."""
    for match in rewriter.rulebook.rules.matches(root):
        if match.rule.claim is Promise.EXACT and match.rule.family.startswith(_EXACT_FAMILIES):
            guards = open_guards(Scene(rewriter.situation, match.rule, match.wide, match.narrow), ignoring_scene=True)
            if guards and not obstacles(rewriter.situation, match, guards) and rewriter.approve(match):
                return True
    return False
