"""What stops a fusion in the languages that get no patch."""

from pathlib import PurePath

from fmacontract.frontends.c.sources import FORTRAN_SUFFIXES

_CUDA = ("CUDA: write the product as __fmul_rn(a, b) or __dmul_rn(a, b), which are never fused, or compile the file "
         "with -fmad=false")
_HIP = ("HIP: put `#pragma clang fp contract(off)` at the top of the block, or compile the file with "
        "-ffp-contract=off")
_OPENCL = "OpenCL: put `#pragma OPENCL FP_CONTRACT OFF` before the function"
_TRITON = "Triton: launch or compile the kernel with enable_fp_fusion=False"
_FORTRAN = ("Fortran: pass each product through a VOLATILE variable (`real(8), volatile :: p`, `p = a*b`, `x = p + c`),"
            " or compile the file with -ffp-contract=off; parentheses do not stop gfortran in a vectorised loop")
_RUST = ("Rust fuses only where asked: replace mul_add, or an algebraic or fast-math operation, by a plain "
         "`a * b + c`")
_GO = "Go: convert the product, as in `float64(a*b) + c`, which must round it"
_BY_SUFFIX = {".cu": _CUDA, ".cuh": _CUDA, ".hip": _HIP, ".cl": _OPENCL, ".py": _TRITON, ".rs": _RUST, ".go": _GO,
              **dict.fromkeys(FORTRAN_SUFFIXES, _FORTRAN)}


def remedy_for(file: str | PurePath) -> str | None:
    """None for C and C++, which are patched."""
    return _BY_SUFFIX.get(PurePath(file).suffix.lower())
