"""Rewrites an x86 instruction from Intel's syntax into AT&T's."""

import re

from fmacontract.machine.listings import Line

_INTEGER_REGISTERS = {"q": r"r([abcd]x|[sd]i|[sb]p|8|9|1[0-5])", "l": r"e([abcd]x|[sd]i|[sb]p)|r(8|9|1[0-5])d",
                      "w": r"[abcd]x|[sd]i|[sb]p|r(8|9|1[0-5])w", "b": r"[abcd][lh]|([sd]i|[sb]p)l|r(8|9|1[0-5])b"}
_REGISTER = re.compile("|".join([*_INTEGER_REGISTERS.values(), r"[xyzt]?mm\d\d?|k[0-7]|rip|st(\(\d\))?|[c-gs]s"]),
                       re.IGNORECASE)
_SUFFIXES = {"byte": "b", "word": "w", "dword": "l", "qword": "q", "xmmword": "x", "ymmword": "y", "zmmword": "z"}
_SIZED = re.compile(r"\[?(\w+) (ptr|bcst) ?(.*)", re.IGNORECASE)
_NUMBER = re.compile(r"-?(0x[\da-f]+|\d+)", re.IGNORECASE)
_DECORATION = re.compile(r" ?\{(\w+)\}")
_PREFIXES = ("rep", "repe", "repz", "repne", "repnz", "lock", "notrack", "data16", "rex64", "{evex}", "{vex}")
_RENAMED = {"cbw": "cbtw", "cwde": "cwtl", "cdqe": "cltq", "cwd": "cwtd", "cdq": "cltd", "cqo": "cqto"}
_BRANCH = re.compile(r"j\w+|call|loop\w*")
_TAKES_SUFFIX = re.compile(r"mov(abs|be)?|lea|ad[dc]|s[ub]b|and|andn|x?or|not|neg|inc|dec|cmp|test|i?mul|i?div|push|pop"
                           r"|s[ah][lr][dx]?|ro[lr]x?|rc[lr]|xchg|xadd|cmpxchg|bt[src]?|bs[fr]|bswap|cmov\w+"
                           r"|[lt]zcnt|popcnt|bzhi|bextr|bls(i|r|msk)|mulx|pdep|pext|nop")
_NARROWS = re.compile(r"vcvtt?(pd2(ps|u?dq)|u?qq2ps)|vfpclassp[sd]")


def is_intels(text: str) -> bool:
    """For text that was copied without its `.intel_syntax`."""
    return not re.search(r"%[re]?[a-z]{2}|%r\d", text) and bool(re.search(r"\b[xyz]mm\d|\b[er][abcd]x\b", text))


def from_intel(line: Line) -> Line:
    mnemonic, operands = line.parts()
    mnemonic = mnemonic.lower()
    if mnemonic in _PREFIXES and operands:
        return line._replace(text=f"{mnemonic} {from_intel(line._replace(text=line.text.partition(' ')[2])).text}")
    is_branch = _BRANCH.fullmatch(mnemonic) is not None
    converted = [_operand(operand, is_branch) for operand in reversed(operands)]
    suffixed = _mnemonic(mnemonic, [_size(operand) for operand in operands])
    return line._replace(text=f"{suffixed} {', '.join(converted)}".rstrip())


def _size(operand: str) -> str:
    """The suffix that an integer register or a sized address stands for."""
    if sized := _SIZED.fullmatch(operand):
        return _SUFFIXES.get(sized[1].lower(), "")
    return next((suffix for suffix, names in _INTEGER_REGISTERS.items() if re.fullmatch(names, operand.lower())), "")


def _mnemonic(mnemonic: str, sizes: list[str]) -> str:
    if not sizes:
        return _RENAMED.get(mnemonic, mnemonic)
    if mnemonic in ("movsx", "movsxd", "movzx"):
        return mnemonic[:4] + sizes[-1] + sizes[0]
    if re.fullmatch(r"v?cvtu?si2s[sdh]", mnemonic):
        return mnemonic + sizes[-1]
    if _NARROWS.fullmatch(mnemonic):
        return mnemonic + "".join(size for size in sizes if size in ("x", "y"))
    return mnemonic + sizes[0] if _TAKES_SUFFIX.fullmatch(mnemonic) else mnemonic


def _operand(text: str, is_branch: bool) -> str:
    if text.startswith("{"):
        return text
    decorations = "".join(f"{{%{name}}}" if name[0] == "k" else f"{{{name}}}" for name in _DECORATION.findall(text))
    text, star = _DECORATION.sub("", text), "*" if is_branch else ""
    if _REGISTER.fullmatch(text):
        return f"{star}%{text.lower()}{decorations}"
    if offset := re.fullmatch(r"offset (?:flat:)?(.*)", text, re.IGNORECASE):
        return f"${offset[1]}"
    sized = _SIZED.fullmatch(text)
    if sized and sized[2].lower() == "bcst":
        decorations += "{1toN}"  # The count is left implied, and no lifter accepts this for one.
    if sized or "[" in text or ":" in text:
        return star + _address(sized[3] if sized else text) + decorations
    return f"${text}" if _NUMBER.fullmatch(text) else text


def _address(text: str) -> str:
    segment = re.match(r"([c-gs]s):", text)
    terms = re.findall(r"([+-]?)([^][+-]+)", text[segment.end() if segment else 0:].replace(" ", ""))
    registers: list[str] = []
    scaled: list[str] = []
    symbols: list[str] = []
    numbers: list[str] = []
    for sign, term in terms:
        factors = sorted(term.lower().split("*"), reverse=True)  # The register before its scale.
        if sign != "-" and _REGISTER.fullmatch(factors[0]):
            (scaled if factors[1:] else registers).append(",".join([f"%{factors[0]}", *factors[1:]]))
        else:
            (numbers if _NUMBER.fullmatch(term) else symbols).append(f"{sign or '+'}{term}")
    inside = ",".join([*(registers or [""]), *scaled])
    displacement = "".join([*symbols, *numbers]).removeprefix("+").removesuffix("+0")
    return (f"%{segment[0]}" if segment else "") + displacement + (f"({inside})" if inside else "")
