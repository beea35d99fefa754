"""An instruction's text in pieces, for those who must look inside an opaque one."""

import re

from fmacontract.frontends.llvm.arithmetic import FLAGS
from fmacontract.frontends.llvm.syntax import NAME, TOKEN, split_commas, without_comments
from fmacontract.ir.model import Instruction
from fmacontract.ir.names import canonical

_OPENING = re.compile(rf"(?:%{NAME}\s*=\s*)?((?:(?:must|no)?tail\s+)?\w+){FLAGS}", re.ASCII)
_ATOM = re.compile(r'<\s*[^<>"{}]*>|splat\s*\((?:[^()]|\([^()]*\))*\)|[-+]s?nan\(\w+\)|' + TOKEN.pattern, re.ASCII)


def split_atoms(text: str) -> list[str]:
    """Tokens, but a vector type or a literal constant is one piece. Spacing and needless quotes are normalised."""
    return [canonical(atom) if atom[0] in "%@" and len(atom) > 1 else " ".join(atom.split()) if atom[0] == "<" else atom
            for atom in _ATOM.findall(text)]


def _parts(instruction: Instruction) -> list[str]:
    return split_commas(_OPENING.sub(r"\1 ", without_comments(instruction.text), count=1))


def atoms(instruction: Instruction) -> list[str]:
    """What follows the result's name, without fast-math flags and metadata attachments."""
    return split_atoms(", ".join(part for part in _parts(instruction) if not part.startswith("!")))


def attachments(instruction: Instruction) -> dict[str, str]:
    """The node of each kind of metadata: `{"!tbaa": "!7"}`."""
    if "!" not in instruction.text:
        return {}
    pairs = (re.split(r"\s*(?=!)", part[1:], maxsplit=1) for part in _parts(instruction) if part.startswith("!"))
    return {"!" + pair[0]: pair[-1] for pair in pairs}
