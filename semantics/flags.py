"""Fast-math flags, and the licences under which a computation permits other results than the written one."""

from enum import StrEnum

Flags = frozenset[str]

NO_FLAGS: Flags = frozenset()
# In the order in which LLVM prints them. `afn` is carried along but licenses nothing here.
FLAG_NAMES = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
FAST: Flags = frozenset(FLAG_NAMES)
CONTRACT: Flags = frozenset({"contract"})
POISONING: Flags = frozenset({"nnan", "ninf"})


class Licence(StrEnum):
    CONTRACT = "contract"
    FMULADD = "fmuladd"
    NSZ = "nsz"
    NNAN = "nnan"
    NINF = "ninf"
    REASSOC = "reassoc"
    ARCP = "arcp"
    FLUSH = "flush"
    ULPS = "ulps"  # Not the code's: a rule's own stated tolerance.


def spell(flags: Flags) -> str:
    return "fast" if flags >= FAST else " ".join(name for name in FLAG_NAMES if name in flags)
