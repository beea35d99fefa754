"""What a choice in one function depends on: the mode, the policy, the round, and the choices made so far."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeGuard

from fmacontract.ir.model import Instruction, Value
from fmacontract.ir.modes import Mode
from fmacontract.support.errors import InputError
from semantics.environment import FLUSH, IEEE
from semantics.flags import Flags
from semantics.formats import Format
from semantics.operations import OPERATIONS, Kind

SIGN_OPERATIONS = frozenset(name for name, operation in OPERATIONS.items() if operation.kind is Kind.SIGN)
ARITHMETIC = frozenset(name for name, operation in OPERATIONS.items() if operation.kind is Kind.ARITHMETIC)
FUSED_OPERATIONS = ("fma", "mad")
_FEW_USERS = 16


class Policy(StrEnum):
    LLVM = "llvm"
    FEWEST = "fewest"
    SAFE = "safe"


@dataclass(frozen=True)
class Strategy:
    policy: Policy = Policy.LLVM
    strict: bool = False  # Apply only exact rewrites.

    @classmethod
    def named(cls, policy: str, strict: bool) -> "Strategy":
        if policy not in tuple(Policy):
            raise InputError(f"unknown policy '{policy}': expected one of {', '.join(Policy)}")
        return cls(Policy(policy), strict)

    @property
    def needs_whole_program(self) -> bool:
        """`safe` follows values through memory and calls."""
        return self.policy is Policy.SAFE

    @property
    def beyond_llvm(self) -> bool:
        return self.strict or self.policy is not Policy.LLVM


@dataclass(eq=False)
class Situation:
    mode: Mode
    strategy: Strategy
    late: bool = False  # LLVM's second round.
    trying_shared: bool = False  # `fewest` weighs the use counts itself while it looks for its options.
    # Sites that `safe` keeps as written, with the reason.
    barred: dict[Instruction, str] = field(default_factory=dict)
    # A contract result that has gained a reader must be read rounded by all of them, or they could disagree.
    # Each reader is listed with those results, and loses `contract` once all decisions are made.
    reads_rounded: dict[Instruction, frozenset[Value]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.granted = self.mode.flags  # What the function's attributes and --fp-contract give every operation.

    def flags(self, instruction: Instruction) -> Flags:
        return instruction.flags | self.granted if self.granted else instruction.flags

    def contracts(self, instruction: Instruction) -> bool:
        return "contract" in instruction.flags or "contract" in self.granted

    def is_contract_result(self, value: Value) -> bool:
        return (isinstance(value, Instruction) and value.is_arithmetic and value.op in ARITHMETIC
                and self.contracts(value))

    def has_contract_user(self, value: Value) -> bool:
        """Errs towards yes: a negation may pass the value on to one, and many users are not searched."""
        if len(value.users) > _FEW_USERS:
            return True
        for user in value.users:  # noqa: SIM110 (a generator costs more than the test)
            if user.is_arithmetic and (user.op in SIGN_OPERATIONS or self.contracts(user)):
                return True
        return False

    def sees(self, root: Instruction, operand: Instruction) -> bool:
        """LLVM combines one block at a time. `fewest` looks further for an operation that will go away.

        A loop may run the root more often than the operand, so the mode must leave no choice of a zero's sign.
        """
        if operand.block is root.block:
            return True
        fmt = operand.type.scalar
        return self.trying_shared and isinstance(fmt, Format) and self.mode.environment.mode(fmt) in (IEEE, FLUSH)


def is_operation(value: Value, *ops: str) -> TypeGuard[Instruction]:
    return isinstance(value, Instruction) and value.is_arithmetic and value.op in ops


def producer(value: Value) -> Value:
    """The value under any fneg and fabs, which contraction looks through."""
    while isinstance(value, Instruction) and value.op in SIGN_OPERATIONS and value.is_arithmetic:
        value = value.operands[0]
    return value
