"""The prover's answers."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from semantics.environment import Environment
from semantics.flags import Licence


class Method(StrEnum):
    NORMAL_FORM = "normal-form"
    SAMPLING = "sampling"
    ABSTRACTION = "z3-abstraction"
    REALS = "z3-reals"
    ERROR_BOUND = "error-bound"
    SWEEP = "exhaustive"
    BITWUZLA = "bitwuzla"
    Z3 = "z3-bit-blasting"
    NONE = "none"


@dataclass(frozen=True)
class Witness:
    """An input replayed in the exact evaluator. Results are bits, one per output, or None for poison."""

    inputs: dict[str, int]
    source: tuple[int | None, ...]
    target: tuple[int | None, ...]
    environment: Environment  # With any dynamic mode resolved.
    target_environment: Environment
    output: int = 0  # The first output that differs.
    as_written: bool = True  # False where `target` is a result that the target permits, not its written one.
    poisoned: frozenset[str] = frozenset()  # The inputs that are poison, whatever bits `inputs` gives them.


@dataclass(frozen=True)
class Verdict:
    kind: ClassVar[str]
    proved: ClassVar[bool] = False

    method: str = Method.NONE  # One Method, or several joined by "+".
    licences: tuple[Licence, ...] = ()
    witness: Witness | None = None
    bound: str = ""  # For a contraction: how far the result can move.
    reason: str = ""  # For `unknown`, what was tried; for `unsupported`, the construct.
    proviso: str = ""  # What a proof takes from LLVM's practice, beyond its reference.


class Exact(Verdict):
    kind = "exact"
    proved = True


class Allowed(Verdict):
    kind = "allowed"
    proved = True


class Wrong(Verdict):
    kind = "wrong"


class Unknown(Verdict):
    kind = "unknown"


class Unsupported(Verdict):
    kind = "unsupported"
