"""`proofs` and `semantics` are common names, and a user's project may have packages that hide ours."""

import os
import sys
from importlib.util import find_spec

HOME = os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))


def hiding_place() -> str | None:
    """What Python would import in place of one of our packages."""
    for name in ("proofs", "semantics"):
        spec = find_spec(name)
        if spec and os.path.realpath(spec.origin or "") != os.path.join(HOME, name, "__init__.py"):
            return spec.origin or name
    return None


def refuse_if_hidden() -> None:
    """For the Python API, which shares its process with the user's own imports."""
    if place := hiding_place():
        raise ImportError(f"{place} hides fmacontract's package of the same name. Keep its folder off sys.path "
                          "(python -P), or use the `fmacontract` command, which is not affected")


def put_ours_first() -> None:
    """For the command, which has the process to itself."""
    if hiding_place():
        sys.path.insert(0, HOME)
