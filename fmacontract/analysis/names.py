"""What the source code calls a function's values."""

from collections import defaultdict

from fmacontract.analysis.flow import Flow
from fmacontract.ir.instructions import Address, Alloca, Load, Store
from fmacontract.ir.model import Function, GlobalAddress, Value
from semantics.terms import Term


def source_names(function: Function) -> dict[str, str]:
    """By the value's name in the IR. Unoptimised code describes a variable's address instead of its values."""
    names: dict[str, str] = {}
    for value, name in function.module.origin.variable_names(function).items():
        for holder in _holders(value):
            names.setdefault(holder.name, name)
    return names


def _holders(value: Value) -> list[Value]:
    if not isinstance(value, Alloca):
        return [value]
    accesses = [user for user in value.users if isinstance(user, Load | Store) and user.address is value]
    return [access.value if isinstance(access, Store) else access for access in accesses]


def floats_by_name(flow: Flow, names: dict[str, str]) -> dict[str, list[Term]]:
    """A float answers to its own name, its variable's, and that of the field, array or global it is loaded from."""
    found: dict[str, list[Term]] = defaultdict(list)
    function = flow.function
    for value in (*function.parameters, *(i for block in flow.control.order for i in block.instructions)):
        if value.type.is_float and flow.follows(value):
            holders = [value, *_pointers_of(value)]
            own = {holder.name for holder in holders}
            # Clang numbers the values that would share a name.
            spellings = own | {name.rstrip("0123456789").partition(".")[0] for name in own}
            for name in spellings | {names[name] for name in own if name in names}:
                found[name] += flow.lanes(value)
    return found


def _pointers_of(value: Value) -> list[Value]:
    if not isinstance(value, Load):
        return []
    address = value.address
    is_element = isinstance(address, Address) and (isinstance(address.base, GlobalAddress) or address.strides != (1,))
    return [address, address.base] if isinstance(address, Address) and is_element else [address]
