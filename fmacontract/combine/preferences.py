"""Evaluates the words of `prefer`, which `fmacontract.rules.preferences` lists."""

from collections.abc import Callable
from typing import NamedTuple

from fmacontract.combine.matching import Match, format_of
from fmacontract.combine.situation import FUSED_OPERATIONS, Policy, Situation, is_operation
from fmacontract.ir.model import Instruction, Value
from fmacontract.ir.types import ValueType
from fmacontract.rules.model import Rule
from semantics.environment import FLUSH
from semantics.formats import FLOAT, HALF

MAX_CHAIN = 256  # Fused operations that an addend sinks through.
CONVERSIONS = ("fpext", "sitofp", "uitofp")


class Scene(NamedTuple):
    """All that a word without arguments may depend on, so that its answer can be remembered."""

    situation: Situation
    rule: Rule
    wide: ValueType
    narrow: ValueType | None


def fast_fma(situation: Situation, type_: ValueType) -> bool:
    return situation.mode.target.fast_fma(format_of(type_), situation.mode.environment)


def has_mad(situation: Situation, type_: ValueType) -> bool:
    return not type_.scalable and situation.mode.target.has_mad(format_of(type_), type_.is_vector)


def mad_on_offer(situation: Situation, type_: ValueType) -> bool:
    return situation.late and has_mad(situation, type_) and situation.mode.environment.mode(format_of(type_)) == FLUSH


def _offered(scene: Scene) -> bool:
    if mad_on_offer(scene.situation, scene.wide):
        return scene.rule.fused == "mad"
    return scene.rule.fused != "mad" and fast_fma(scene.situation, scene.wide)


def _half_and_float(scene: Scene) -> bool:
    return scene.narrow is not None and scene.narrow.scalar == HALF and scene.wide.scalar == FLOAT


def _mix(scene: Scene) -> bool:
    mode = scene.situation.mode
    op = scene.rule.fused or ("mad" if scene.rule.target.op == "mad" else "fma")
    return _half_and_float(scene) and mode.target.has_mix(op, mode.environment)


def _mix_result(scene: Scene) -> bool:
    if scene.rule.fused == "mad":
        return scene.situation.late and _mix(scene)
    return scene.situation.late and _half_and_float(scene) and "fma-mix-insts" in scene.situation.mode.target.traits


def _aggressive(scene: Scene) -> bool:
    # RISC-V fuses shared products too, but in a later pass that knows only the plain forms.
    return scene.situation.mode.target.aggressive and scene.situation.mode.target.arch != "riscv"


def _free_negation(scene: Scene) -> bool:
    situation = scene.situation
    return (situation.mode.target.arch in ("amdgcn", "x86", "riscv") and fast_fma(situation, scene.wide)
            and situation.strategy.policy is not Policy.FEWEST)


SCENE_WORDS: dict[str, Callable[[Scene], bool]] = {
    "offered": _offered,
    "fast_fma": lambda scene: fast_fma(scene.situation, scene.wide),
    "has_mad": lambda scene: has_mad(scene.situation, scene.wide),
    "aggressive": _aggressive,
    "mix": _mix,
    "mix_result": _mix_result,
    "doubling": lambda scene: scene.situation.mode.target.arch == "amdgcn",
    "free_negation": _free_negation,
    "late": lambda scene: scene.situation.late,
    "contraction_off": lambda scene: scene.situation.mode.fp_contract == "off",
    "beyond_llvm": lambda scene: scene.situation.strategy.beyond_llvm,
}


def _one_use(situation: Situation, match: Match, value: Value) -> bool:
    return len(value.users) == 1 or situation.trying_shared


def _usable(situation: Situation, match: Match, value: Value) -> bool:
    return len(value.users) == 1 or situation.trying_shared or (
        situation.mode.target.aggressive and situation.strategy.policy is not Policy.FEWEST)


def _is_fusable_product(situation: Situation, match: Match, value: Value) -> bool:
    return is_operation(value, "fmul") and situation.sees(match.root, value) and (
        mad_on_offer(situation, match.wide) or (situation.contracts(value) and fast_fma(situation, match.wide)))


def _least_shared(situation: Situation, match: Match, product: Value, other: Value) -> bool:
    return (len(other.users) >= len(product.users) or situation.trying_shared
            or not _is_fusable_product(situation, match, other))


def _chain(situation: Situation, match: Match, value: Value) -> bool:
    needed = {"reassoc"} if mad_on_offer(situation, match.wide) else {"reassoc", "contract"}
    for depth in range(MAX_CHAIN):
        if not (isinstance(value, Instruction) and len(value.users) == 1 and situation.sees(match.root, value)):
            return False
        if not is_operation(value, *FUSED_OPERATIONS):
            return depth > 0 and _is_fusable_product(situation, match, value)
        if not needed <= situation.flags(value) & situation.flags(match.root):
            return False
        value = value.operands[2]
    return False


def _llvm_ninf(situation: Situation, match: Match, product: Value) -> bool:
    if not is_operation(product, "fmul"):
        return False
    left, right = product.operands
    return _has("ninf")(situation, match, left if is_operation(left, "fadd") else right)


def _has(flag: str) -> Callable[[Situation, Match, Value], bool]:
    return lambda situation, match, value: isinstance(value, Instruction) and flag in situation.flags(value)


# Each takes the situation, the match, and then its arguments.
VALUE_WORDS: dict[str, Callable[..., bool]] = {
    "one_use": _one_use,
    "usable": _usable,
    "distinct": lambda situation, match, left, right: left is not right,
    "least_shared": _least_shared,
    "chain": _chain,
    "converted": lambda situation, match, value: is_operation(value, *CONVERSIONS),
    "llvm_ninf": _llvm_ninf,
    "has_contract": _has("contract"),
    "has_reassoc": _has("reassoc"),
    "has_nsz": _has("nsz"),
}
