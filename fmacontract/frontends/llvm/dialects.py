"""What differs between LLVM's versions."""

import re

from fmacontract.frontends.llvm.attributes import fpenv_attributes
from fmacontract.frontends.llvm.constants import parse_float, spell_scalar
from fmacontract.frontends.llvm.pastes import completed
from fmacontract.frontends.llvm.syntax import NAME, STRING, Malformed
from semantics.flags import FLAG_NAMES
from semantics.formats import LLVM_FORMATS

_FOREIGN = re.compile(rf"""(?P<triple>\btriple\s*=\s*)"amdgpu[\w.]*(?P<rest_of_triple>[^"]*") | {STRING} | ;[^\r\n]*+
    | [%@!]{NAME}
    | (?P<conversion>\b[su]itofp)(?P<flags>(?:\s+(?:{'|'.join(FLAG_NAMES)}|fast|nneg)\b)+)
    | \b(?P<type>{'|'.join(LLVM_FORMATS)}|ppc_fp128)\b(?!:)
    | (?P<inrange>\binrange\s+)(?=i\d)
    | \bdenormal_fpenv\s*\((?P<fpenv>[^()]*)\)
    | (?P<literal>f0x[0-9a-fA-F]++ | [-+](?:inf|qnan|s?nan\(0x\w+\)) | [-+]?0x[0-9a-fA-F.]+[pP][-+]?\d+
                 | [-+]?\d+\.\d*(?:[eE][-+]?\d+)?)(?![\w.:])
    | [\w.$]++""", re.VERBOSE | re.ASCII)
_SINCE_19 = ("#dbg_value(", "#dbg_declare(", " splat (", " captures(", " denormal_fpenv(", " inbounds nuw ",
             '!"clang version 19', '!"clang version 2')
_SINCE_23 = (" denormal_fpenv(", " f0x", 'triple = "amdgpu')
_WRITER = re.compile(r'!"(?:\w+ )?[cf]lang version (\d{1,3})')


def is_recent(text: str) -> bool:
    """Whether only LLVM 19 or later can have written this. Those accept `splat` and gaps in the numbering."""
    return any(sign in text for sign in _SINCE_19)


def writer_version(text: str) -> int | None:
    """The least version of LLVM that can have written this, where a compiler's name or LLVM 23's syntax shows it."""
    versions = [int(version) for version in _WRITER.findall(text)]
    if any(sign in text for sign in _SINCE_23):
        versions.append(23)
    return max(versions, default=None)


def for_llvm22(text: str) -> str:
    """A copy that LLVM 22 reads, of what LLVM 18 or 23 wrote or of a paste. Lines stay where they are."""
    latest_type = "double"

    def respelled(match: re.Match[str]) -> str:
        nonlocal latest_type
        latest_type = match["type"] or latest_type
        if match["inrange"]:
            return re.sub(r"\S", " ", match[0])
        if match["conversion"]:
            return match["conversion"] + re.sub(r"(?!nneg\b)\b[a-z]+", "", match["flags"])
        if match["triple"]:
            return f'{match["triple"]}"amdgcn{match["rest_of_triple"]}'
        try:
            if match["fpenv"] is not None:
                attributes = " ".join(f'"{key}"="{mode}"' for key, mode in fpenv_attributes(match["fpenv"]).items())
                return attributes + "\n" * match[0].count("\n")
            return _older_literal(latest_type, match["literal"]) if match["literal"] else match[0]
        except Malformed:
            return match[0]  # LLVM will say what is wrong with it, and where.

    return _FOREIGN.sub(respelled, completed(text))


def _older_literal(type_name: str, literal: str) -> str:
    if type_name in LLVM_FORMATS:
        bits = parse_float(LLVM_FORMATS[type_name], literal)
        return literal if bits is None else spell_scalar(LLVM_FORMATS[type_name], bits)
    # Nothing here computes in ppc_fp128, so for a decimal any constant of the type will do.
    digits = literal[3:].zfill(32) if literal.startswith("f0x") else "0" * 32
    return f"0xM{digits[16:]}{digits[:16]}"
