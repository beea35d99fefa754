"""Addresses that a processor builds in two instructions, such as `adrp` and `add`, and accesses through them."""

import re

from fmacontract.ir.bits import Bits
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.pointers import addends
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import IMAGE
from semantics.integers import as_signed
from semantics.terms import Term

_SUM = re.compile(r'\(?([A-Za-z_.$][\w.$]*|"[^"]*") ?(?:([+-]) ?(\d+))?\)?')


def symbol_address(machine: Machine, expression: str) -> Bits:
    """Of `symbol` or `symbol+offset`."""
    found = _SUM.fullmatch(expression)
    if found is None:
        raise Unliftable(f"no model for the address '{expression}'")
    return integers.offset_by(machine.symbol(found[1].strip('"')), int(f"{found[2]}{found[3]}") if found[2] else 0)


def upper_half(machine: Machine, key: str) -> Bits:
    """Stands for bits that only the linker knows. No IR has such a symbol, so no proof can depend on it."""
    return machine.symbol(f"the upper bits of {key}")


def completed(machine: Machine, upper: Bits, key: str, expression: str) -> Bits:
    """The whole address, where `upper` is the half that belongs to this one."""
    if machine.strict and upper.runs != upper_half(machine, key).runs:
        raise Unliftable(f"no model for the lower bits of {expression} without its upper bits")
    return symbol_address(machine, expression)


def named(machine: Machine, address: Bits) -> Bits:
    """An address in a linked file, from the variable that starts there if one does."""
    base, offset = integers.base_and_offset(address)
    if base is None or _symbol_of(base) != IMAGE:
        return address
    symbol, within = machine.listing.data.resolve(IMAGE, offset)
    return address if within else machine.symbol(symbol)


def check_one_variable(machine: Machine, address: Bits) -> None:
    """GCC reaches several variables from one address. With an index that varies, nothing says which is meant."""
    base, offset = integers.base_and_offset(address)
    if base is None or base.op != "add" or not offset or not machine.strict:
        return
    for symbol in filter(None, map(_symbol_of, addends(base))):
        reached, _ = machine.listing.data.resolve(symbol, as_signed(offset, address.width))
        if reached != symbol and offset < 1 << address.width - 1:
            raise Unliftable(f"no model for indexing {reached} from the address of {symbol}")


def _symbol_of(term: Term) -> str | None:
    return term.args[0].detail if term.op == "ptrtoint" and term.args[0].op == "symbol" else None
