"""IR that was copied without its metadata and declarations, as a compiler explorer shows it."""

import re

from fmacontract.frontends.llvm.syntax import NAME, STRING, without_comments
from fmacontract.ir.names import canonical

_DEFINED = re.compile(rf"""([@!]{NAME})\s*= | \b(?:define|declare)\b(?>[^@"]++|{STRING})*+(@{NAME}) | {STRING}""",
                      re.VERBOSE | re.ASCII)
_USED = re.compile(rf"(@{NAME})|{STRING}", re.ASCII)
_WITH_METADATA = re.compile(rf"""{STRING} | ;[^\r\n]*+
    | (?P<remark>(?:,\s*)?![a-zA-Z][\w.]*\s+!\d+
               | \#dbg_\w+\(.*\)
               | (?:tail\s+)?call\s+void\s+@llvm\.(?:dbg\.\w+|experimental\.noalias\.scope\.decl)\(.*)""", re.VERBOSE)
_NODE = re.compile(r"!\d+")


def completed(text: str) -> str:
    """A copy without references to missing metadata, and with missing globals declared. Lines stay where they are."""
    code = without_comments(text)
    defined = {canonical(name) for names in _DEFINED.findall(code) for name in names if name}

    def kept(match: re.Match[str]) -> str:
        is_dangling = match["remark"] and not defined.issuperset(_NODE.findall(match["remark"]))
        return re.sub(r"\S", " ", match[0]) if is_dangling else match[0]

    used = dict.fromkeys(canonical(name) for name in _USED.findall(code) if name)
    missing = [name for name in used if name not in defined and not name.startswith("@llvm.")]
    return _WITH_METADATA.sub(kept, text) + "".join(f"\ndeclare void {name}()" for name in missing)
