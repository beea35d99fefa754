"""Decide where a*b+c becomes fma, mad or stays a multiply and an add, and prove each rewrite.

Only the names in `__all__` are public. They load on first use, so that importing this package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fmacontract.version import __version__ as __version__

if TYPE_CHECKING:
    from fmacontract import amdgpu as amdgpu
    from fmacontract.accuracy.driver import error as error
    from fmacontract.auditing.driver import audit as audit
    from fmacontract.checking.driver import check as check
    from fmacontract.combine.explanation import explain as explain
    from fmacontract.combine.optimizer import optimize as optimize
    from fmacontract.errors import InputError as InputError
    from fmacontract.evaluation.driver import evaluate as evaluate
    from fmacontract.expressions import fma as fma
    from fmacontract.expressions import function as function
    from fmacontract.expressions import mad as mad
    from fmacontract.proving.api import prove as prove
    from fmacontract.results import Report as Report

_HOMES = {
    "InputError": "errors",
    "Report": "results",
    "audit": "auditing.driver",
    "check": "checking.driver",
    "error": "accuracy.driver",
    "evaluate": "evaluation.driver",
    "explain": "combine.explanation",
    "fma": "expressions",
    "function": "expressions",
    "mad": "expressions",
    "optimize": "combine.optimizer",
    "prove": "proving.api",
}
__all__ = sorted([*_HOMES, "amdgpu"])


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fmacontract' has no attribute '{name}'")
    from fmacontract.shadowing import refuse_if_hidden

    refuse_if_hidden()
    module = import_module(f"fmacontract.{_HOMES.get(name, name)}")
    return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
