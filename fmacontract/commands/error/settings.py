"""How hard `error` works, and what it assumes."""

import math
import time
from dataclasses import dataclass

from fmacontract.support.errors import InputError

MAX_SAMPLES = 1_000_000
DEFAULT_TIMEOUT = 300.0


@dataclass(frozen=True)
class ErrorSettings:
    samples: int | None = None
    seed: int = 0
    libm_ulps: float = 0.5
    timeout: float = DEFAULT_TIMEOUT  # For each output.

    def __post_init__(self) -> None:
        if (self.samples is not None and not 1 <= self.samples <= MAX_SAMPLES) or self.seed < 0:
            raise InputError(f"--samples must be from 1 to {MAX_SAMPLES}, and --seed must not be negative")
        if not 0.5 <= self.libm_ulps < math.inf:
            raise InputError("--libm-ulps must be a number from 0.5, which is correct rounding")
        if not self.timeout > 0:
            raise InputError("--timeout must be above 0")

    def deadline(self) -> float:
        return time.monotonic() + self.timeout
