"""The real value of a program at one input, exactly."""

from collections.abc import Mapping

from proofs.bounds.separation import Separated
from semantics.environment import Environment
from semantics.evaluation import evaluate
from semantics.exact import Number
from semantics.reals import true_number


def truth_at(real: Separated, inputs: Mapping[str, int], environment: Environment) -> Number | None:
    """None where it is no real number, or where it rests on poison."""
    given = evaluate([given.term for given in real.given.values()], inputs, environment) if real.given else ()
    # Poison in an arm that is not taken does no harm, and a NaN shows in one that is.
    bits = {name: getattr(real.given[name].term.type, "nan_bits", 0) if value is None else value
            for name, value in zip(real.given, given, strict=True)}
    return true_number(real.arithmetic, {**inputs, **bits})
