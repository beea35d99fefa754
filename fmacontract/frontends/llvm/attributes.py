"""Function attributes, from a header and its groups."""

import re

from fmacontract.frontends.llvm.syntax import NAME, STRING, Malformed, without_comments
from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32
from fmacontract.ir.model import Module
from fmacontract.ir.names import unescaped
from semantics.environment import DenormalMode

_ATTRIBUTE = re.compile(rf"""[!@%]{NAME} | (?:section|gc|partition)\s*{STRING}
    | "(?P<key>[^"]*)"(?:\s*=\s*"(?P<value>[^"]*)")?
    | (?P<group>\#\d+)
    | (?P<word>[a-z_]\w*)(?:\s*\((?P<arguments>[^()]*)\)|=\d+)?""", re.VERBOSE | re.ASCII)
_FPENV = re.compile(r"(?:(?P<all>\w+(?:\|\w+)?)(?:,|$))?(?:float:(?P<float>\w+(?:\|\w+)?))?")
_SPELLINGS = {"preservesign": "preserve-sign", "positivezero": "positive-zero"}


def read_groups(module: Module) -> dict[str, dict[str, str]]:
    groups = {}
    for group, span in module.attribute_groups.items():
        try:
            groups[group] = read_attributes(module.source(span), {})
        except Malformed as fault:
            raise Malformed(str(fault), span[0]) from None
    return groups


def read_attributes(text: str, groups: dict[str, dict[str, str]]) -> dict[str, str]:
    """A group that is not defined is kept as an attribute of its own name, such as `#7`."""
    attributes: dict[str, str] = {}
    for match in _ATTRIBUTE.finditer(without_comments(text)):
        if group := match["group"]:
            attributes |= groups.get(group, {group: ""})
        elif match["word"] == "denormal_fpenv":
            attributes |= fpenv_attributes(match["arguments"] or "")
        elif match["word"]:
            attributes[match["word"]] = match["arguments"] or ""
        elif match["key"] is not None:
            attributes[unescaped(match["key"])] = unescaped(match["value"] or "")
    for key in (DENORMAL, DENORMAL_F32):
        if key in attributes:
            _expect_mode(attributes[key] or "ieee")
    return attributes


def fpenv_attributes(arguments: str) -> dict[str, str]:
    """LLVM 23's `denormal_fpenv(...)` as the two string attributes that it replaced."""
    match = _FPENV.fullmatch("".join(arguments.split()))
    if not match or not match[0]:
        raise Malformed(f"cannot read denormal_fpenv({arguments}): expected MODE, 'float: MODE' or both")
    general = match["all"] or "ieee"
    modes = {key: ",".join(_SPELLINGS.get(half, half) for half in mode.split("|"))
             for key, mode in ((DENORMAL, general), (DENORMAL_F32, match["float"] or general))}
    for mode in modes.values():
        _expect_mode(mode)
    return modes


def _expect_mode(text: str) -> None:
    try:
        DenormalMode.parse(text)
    except ValueError as error:
        raise Malformed(str(error)) from None
