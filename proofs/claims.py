"""The question put to the prover: may `target` replace `source`?"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from semantics.environment import Environment, Tininess
from semantics.flags import Licence
from semantics.formats import Type
from semantics.terms import Flat, Term, flatten, inputs_of, unflatten

EVERY_TININESS = (Tininess.AFTER_ROUNDING, Tininess.BEFORE_ROUNDING, Tininess.IN_FORMAT)
RECORDED_TININESS = (Tininess.AFTER_ROUNDING,)


@dataclass(frozen=True, eq=False)
class Claim:
    """Each side is a tuple of scalar outputs (lanes, stored values), judged together. Inputs pair up by name.

    A proof covers every case of a `dynamic` mode and every model in `tininess`.
    """

    source: tuple[Term, ...]
    target: tuple[Term, ...]
    environment: Environment = field(default_factory=Environment)
    tininess: tuple[Tininess, ...] = EVERY_TININESS
    assumptions: tuple[Term, ...] = ()  # i1 terms, evaluated as written; only inputs that make all true count.
    ulps: int | None = None  # Claims instead that the written results are at most this many values apart.
    target_environment: Environment | None = None  # Where the target runs in another mode than the source.
    # Machine code flushes as written, and the NaNs that it computes are quiet and stand for the source's.
    target_is_machine: bool = False
    poisonable: frozenset[str] = frozenset()  # The inputs that may be poison.

    def __post_init__(self) -> None:
        if [term.type for term in self.source] != [term.type for term in self.target]:
            raise ValueError("the source and the target give values of different types")

    def inputs(self) -> dict[str, Type]:
        return inputs_of(self.source + self.target + self.assumptions)

    def key(self) -> tuple[Any, ...]:
        """Flat, hashable data that determines the claim."""
        return (flatten(self.source + self.target + self.assumptions), len(self.source), self.environment,
                self.tininess, self.ulps, self.target_environment, self.target_is_machine, self.poisonable)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_key, self.key()


def _from_key(flat: Flat, outputs: int, environment: Environment, tininess: tuple[Tininess, ...], *rest: Any) -> Claim:
    terms = unflatten(flat)
    return Claim(terms[:outputs], terms[outputs:2 * outputs], environment, tininess, terms[2 * outputs:], *rest)


@dataclass(frozen=True)
class Effort:
    """How far the prover goes."""

    timeout: float = 30.0  # Seconds for one claim.
    witnesses: bool = True  # Look for inputs at all. Without, nothing is `wrong` and numpy is never imported.
    shrink: bool = True  # Make each witness as simple as it can be.
    abstraction: bool = True  # Ask Z3 over abstract rounding.
    persistent: bool = True  # Go on to long searches, and to Z3's queries with every axiom.
    brute_force: bool = True  # Go on to exhaustive sweeps and bit-blasting.
    solver: bool = False  # Put the claim to Z3 also where the normal form decides it.
    emit_smt2: Path | None = None  # A folder that receives every solver query.
    seed: int = 0
    granted: frozenset[Licence] = frozenset()  # Will be reported anyway, so no query asks whether they are needed.


DEFAULT_EFFORT = Effort()
