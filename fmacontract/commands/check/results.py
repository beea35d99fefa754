"""What `check` adds to a judgement: the cause of a fault, and the pass that made it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from fmacontract.report.judgement import Judgement


class CauseOfFault(StrEnum):
    OUTER_FLAG = "outer-flag"
    SIGNALLING_NAN = "signalling-nan"
    POISON = "poison"
    NAN_BITS = "nan-bits"
    ZERO_SIGN = "zero-sign"
    SPECIAL_VALUE = "special-value"
    VALUE = "value"


DESCRIPTIONS = {
    CauseOfFault.OUTER_FLAG: "uses a flag that only an outer instruction has",
    CauseOfFault.SIGNALLING_NAN: "differs on a signalling NaN",
    CauseOfFault.POISON: "gives poison or undefined behaviour that the source does not",
    CauseOfFault.NAN_BITS: "changes the sign or payload of a NaN",
    CauseOfFault.ZERO_SIGN: "changes the sign of a zero",
    CauseOfFault.SPECIAL_VALUE: "gains or loses a NaN or an infinity",
    CauseOfFault.VALUE: "gives another value",
}


@dataclass(frozen=True)
class PassJudgement(Judgement):
    """Where one pass is to blame, `by` names it, and `before` and `after` are the function around it."""

    by: str | None = None
    before: str | None = None
    after: str | None = None

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"pass": self.by, "before": self.before, "after": self.after}
