"""What the models assume about AMD hardware without a primary source. No AMD GPU was run to build them."""

from enum import StrEnum


class Caveat(StrEnum):
    MAD_PRODUCT = "mad is taken to flush a subnormal product, as LLVM's constant folder does"
    MAD_HALF = "the half-precision mad is taken to flush subnormals in every mode"
    MIX_ROUNDING = "mixlo and mixhi are taken to round to float and then to half"
    MAD_MIX_FLUSH = "mad_mixlo and mad_mixhi are taken to flush a subnormal half result in every mode"
    LEGACY_ADDEND = "a legacy multiply-add with a zero factor is taken to add +0, so that an addend of -0 gives +0"
    LEGACY_TIE = "legacy min and max are taken to return their second operand on a tie between zeros"
    OLD_MINIMUM = "min and max are taken to follow the denormal mode before gfx9 too"
    MEDIAN = "med3 is taken to return the least operand when one is NaN, and to order -0 below +0"
    MODIFIER_ORDER = "abs is taken to apply before neg"
    OMOD_ROUNDING = "omod is taken to scale the result after it was rounded"
    CLAMP_ZERO = "clamp is taken to turn -0 into +0"
    INTEGER_CLAMP = "clamp and omod are taken to have no effect on an integer result that cannot overflow"
    SDWA = "SDWA selectors are taken to move bits without converting them"
    DOT2 = "dot2 is taken to round after each of its two additions; a gfx1151 was measured to give other bits"
    OLD_FRACT = "fract is modelled as on gfx8; on gfx6 and gfx7 it can return 1.0 and mishandles infinity"
    OLD_TRIG = "sin and cos are modelled for every input; up to gfx8 their range is limited, to a bound not verified"
    BFLOAT_CONVERSION = "conversions to and from bfloat are taken to keep subnormals in every mode"
    CONVERSION = "the rounding of v_cvt_rpi and v_cvt_norm is modelled from their names"

    def sentence(self) -> str:
        return f"unverified: {self}"
