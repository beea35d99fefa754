"""Decide where a*b+c becomes fma, mad or stays a multiply and an add, and prove each rewrite.

Only the names in `__all__` are public. They load on first use, so that importing this package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fmacontract import amdgpu as amdgpu
    from fmacontract.commands.audit.command import audit as audit
    from fmacontract.commands.blame.command import blame as blame
    from fmacontract.commands.check.command import check as check
    from fmacontract.commands.error.command import error as error
    from fmacontract.commands.eval.command import evaluate as evaluate
    from fmacontract.commands.explain.command import explain as explain
    from fmacontract.commands.hunt.command import hunt as hunt
    from fmacontract.commands.opt.command import optimize as optimize
    from fmacontract.commands.prove.command import prove as prove
    from fmacontract.frontends.python import fma as fma
    from fmacontract.frontends.python import function as function
    from fmacontract.frontends.python import mad as mad
    from fmacontract.report.results import Report as Report
    from fmacontract.support.errors import InputError as InputError
    from fmacontract.support.version import __version__ as __version__

_HOMES = {
    "InputError": "support.errors",
    "Report": "report.results",
    "audit": "commands.audit.command",
    "blame": "commands.blame.command",
    "check": "commands.check.command",
    "error": "commands.error.command",
    "evaluate": "commands.eval.command",
    "explain": "commands.explain.command",
    "fma": "frontends.python",
    "function": "frontends.python",
    "hunt": "commands.hunt.command",
    "mad": "frontends.python",
    "optimize": "commands.opt.command",
    "prove": "commands.prove.command",
}
__all__ = sorted([*_HOMES, "amdgpu"])


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("fmacontract.support.version").__version__
    if name not in __all__:
        raise AttributeError(f"module 'fmacontract' has no attribute '{name}'")
    from fmacontract.support.shadowing import refuse_if_hidden

    refuse_if_hidden()
    module = import_module(f"fmacontract.{_HOMES.get(name, name)}")
    return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
