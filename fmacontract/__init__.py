"""Decide where a*b+c becomes fma, mad or stays a multiply and an add, and prove each rewrite.

Only the names in `__all__` are public. They load on first use, so that importing this package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fmacontract.version import __version__ as __version__

if TYPE_CHECKING:
    from fmacontract.combine.explanation import explain as explain
    from fmacontract.combine.optimizer import optimize as optimize
    from fmacontract.errors import InputError as InputError
    from fmacontract.proving.api import prove as prove
    from fmacontract.results import Report as Report

_HOMES = {
    "InputError": "errors",
    "Report": "results",
    "prove": "proving.api",
    "explain": "combine.explanation",
    "optimize": "combine.optimizer",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fmacontract' has no attribute '{name}'")
    return getattr(import_module(f"fmacontract.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
