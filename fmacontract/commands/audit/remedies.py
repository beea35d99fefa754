"""What to do about a finding."""

from fmacontract.analysis.cancellation import Cancellation
from fmacontract.analysis.harms import Harm
from fmacontract.ir.model import Instruction
from fmacontract.ir.places import Place
from fmacontract.remedies.advice import remedy_for

_REWRITES = {
    Cancellation.ERROR_TERM: "If the error term is meant, write `fma(a, b, -p)`.",
    Cancellation.SHARED: "Do so for every user of the product, and write `fma` where it is meant.",
    Cancellation.TWINS: "Or write a*b - c*d as `w = c*d; fma(a, b, -w) - fma(c, d, -w)`.",
    Cancellation.VARIANCE: "Better, subtract the mean before squaring.",
}


def remedy(site: Instruction, place: Place | None, harm: Harm) -> str:
    if harm.needs_fma:
        return "Write `fma(a, b, -p)` explicitly, so that every target fuses it."
    if place is not None:
        stop = remedy_for(place.location.file) or "Keep the product rounded; `--patch` does that for GCC and clang"
    elif site.function.is_machine_code:
        stop = "Keep the product rounded; after a build with -g, `--patch` does that"
    else:
        stop = "Keep the product rounded; `opt --policy safe` does that"
    return f"{stop}. {_REWRITES.get(harm.cancellation, '')}".rstrip()
