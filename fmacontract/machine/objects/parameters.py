"""Which register holds which parameter when a function starts, according to DWARF."""

from collections.abc import Iterator
from typing import Any

from elftools.dwarf.dwarf_expr import DWARFExprParser

_X86_INTEGERS = {1: "rdx", 2: "rcx", 4: "rsi", 5: "rdi", 8: "r8", 9: "r9"}

ARGUMENT_REGISTERS = {
    "x86": _X86_INTEGERS | {17 + number: f"xmm{number}" for number in range(8)},
    "aarch64": {first + number: f"{bank}{number}" for first, bank in ((0, "x"), (64, "v")) for number in range(8)},
    "riscv": {first + number: f"{bank}{number}" for first, bank in ((10, "a"), (42, "fa")) for number in range(8)},
}


def registers_of(parameter: Any) -> Iterator[tuple[int, int]]:
    """For each part of the parameter that starts in a register: that register's number, and the part's offset."""
    location = parameter.attributes.get("DW_AT_location")
    expression = location.value if location and location.form == "DW_FORM_exprloc" else _first_listed(parameter)
    offset = 0
    for operation in DWARFExprParser(parameter.cu.structs).parse_expr(expression):
        if operation.op_name == "DW_OP_piece":
            offset += operation.args[0]
        elif operation.op_name.startswith("DW_OP_reg") and operation.op_name != "DW_OP_regval_type":
            register = operation.args[0] if operation.args else int(operation.op_name.removeprefix("DW_OP_reg"))
            yield register, offset


def _first_listed(parameter: Any) -> list[int]:
    location, lists = parameter.attributes.get("DW_AT_location"), parameter.dwarfinfo.location_lists()
    if location is None or lists is None:
        return []
    entries = lists.get_location_list_at_offset(location.value, parameter)
    return next((entry.loc_expr for entry in entries if hasattr(entry, "loc_expr")), [])
