"""The classes of floating-point values, under LLVM's names."""

from enum import IntFlag


class FloatClass(IntFlag):
    """The bits of `nofpclass` and `llvm.is.fpclass`."""

    NONE = 0
    SNAN = 1
    QNAN = 2
    NINF = 4
    NNORM = 8
    NSUB = 16
    NZERO = 32
    PZERO = 64
    PSUB = 128
    PNORM = 256
    PINF = 512
    NAN = SNAN | QNAN
    INF = NINF | PINF
    NORM = NNORM | PNORM
    SUB = NSUB | PSUB
    ZERO = NZERO | PZERO
    ALL = 1023
