"""Names within a function's text: substituting them, and closing the gaps that deleted values leave."""

import re
from collections.abc import Container, Mapping

from fmacontract.frontends.llvm.syntax import NAME, OPCODES, STRING, TOKEN, names_a_type
from fmacontract.ir.model import Function, Value
from fmacontract.ir.names import canonical, plain_name

_PLACE = re.compile(rf"""blockaddress\s*\([^)]*\) | (?P<name>%{NAME}) | (?<![-\w.$!@#])(?P<label>\d+): | {STRING}
    | ;(?!\ preds\ =)[^\r\n]*+""", re.VERBOSE | re.ASCII)
_BLOCK_ADDRESS = re.compile(rf"(blockaddress\s*\(\s*(@{NAME})\s*,\s*)(%\d+)|{STRING}|;[^\r\n]*+", re.ASCII)


def substituted(text: str, spellings: Mapping[str, str], types: Container[str]) -> str:
    """Replace local names and numbered labels. Comments are left alone, but for LLVM's lists of predecessors."""

    def replacement(match: re.Match[str]) -> str:
        if match["label"]:
            return spellings.get("%" + match["label"], "%" + match["label"])[1:] + ":"
        name = match["name"] and canonical(match["name"])
        if name not in spellings or (name in types and _is_type(text, match)):
            return match[0]
        return spellings[name]

    return _PLACE.sub(replacement, text)


def _is_type(text: str, name: re.Match[str]) -> bool:
    line_start, line_end = text.rfind("\n", 0, name.start()) + 1, text.find("\n", name.end())
    before = TOKEN.findall(text, line_start, name.start())
    after = TOKEN.findall(text, name.end(), len(text) if line_end < 0 else line_end)[:1]
    if after == ["="] or ";" in before:
        return False
    op = next((token for token in before if token in OPCODES), "")
    return names_a_type(op, [*before, name[0], *after], len(before))


def closed_gaps(function: Function, removed: Container[Value], gaps_allowed: bool) -> dict[str, str]:
    """The new number of each value or block that must move. LLVM before 19 rejects a gap."""
    if function.module.is_snippet or (gaps_allowed and not function.implicit_numbers):
        return {}
    numbered = [(spelling, owner) for spelling, owner in function.names.items() if spelling[1].isdigit()]
    staying = [spelling for spelling, owner in numbered if not (isinstance(owner, Value) and owner in removed)]
    if len(staying) == len(numbered):
        return {}
    return {spelling: f"%{number}" for number, spelling in enumerate(staying) if spelling != f"%{number}"}


def with_block_addresses(text: str, numbers: Mapping[str, Mapping[str, str]]) -> str:
    """`numbers` has the moves of each function, by name. A block's address may be taken anywhere in the module."""

    def replacement(match: re.Match[str]) -> str:
        return match[1] + numbers.get(plain_name(match[2]), {}).get(match[3], match[3]) if match[1] else match[0]

    return _BLOCK_ADDRESS.sub(replacement, text) if numbers and "blockaddress" in text else text
