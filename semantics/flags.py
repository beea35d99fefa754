"""Fast-math flags, and the licences under which a computation permits other results than the written one."""

from enum import StrEnum

Flags = frozenset[str]

NO_FLAGS: Flags = frozenset()
# In the order in which LLVM prints them.
FLAG_NAMES = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
FAST: Flags = frozenset(FLAG_NAMES)
CONTRACT: Flags = frozenset({"contract"})
POISONING: Flags = frozenset({"nnan", "ninf"})
_FPMATH = "!fpmath "


class Licence(StrEnum):
    CONTRACT = "contract"
    FMULADD = "fmuladd"
    NSZ = "nsz"
    NNAN = "nnan"
    NINF = "ninf"
    REASSOC = "reassoc"
    ARCP = "arcp"
    AFN = "afn"
    FPMATH = "fpmath"
    FLUSH = "flush"
    ULPS = "ulps"  # Not the code's: a rule's own stated tolerance.


def fpmath(ulps: float) -> str:
    """The mark, among a term's flags, for `!fpmath` metadata."""
    return f"{_FPMATH}{ulps!r}"


def fpmath_ulps(flags: Flags) -> float | None:
    return next((float(flag.removeprefix(_FPMATH)) for flag in flags if flag.startswith(_FPMATH)), None)


def spell(flags: Flags) -> str:
    return "fast" if flags >= FAST else " ".join(name for name in FLAG_NAMES if name in flags)
