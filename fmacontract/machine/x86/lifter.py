"""x86 on the shared frame."""

import re
from functools import cache, lru_cache

from fmacontract.ir.model import Function
from fmacontract.ir.modes import Mode
from fmacontract.machine.dispatch import Handler
from fmacontract.machine.frame.architecture import Architecture, Transfer
from fmacontract.machine.frame.conventions import Convention
from fmacontract.machine.frame.functions import lift, lift_like
from fmacontract.machine.frame.sketching import Sketch, sketch
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line, Listing
from fmacontract.machine.x86 import (  # noqa: F401 (each registers its instructions)
    arithmetic,
    conversions,
    flags,
    general,
    moves,
    packed_integers,
    shuffles,
)
from fmacontract.machine.x86.conventions import convention_of, is_32_bit
from fmacontract.machine.x86.execution import INSTRUCTIONS, X86Step
from fmacontract.machine.x86.guessing import guess
from fmacontract.machine.x86.outlines import outline
from fmacontract.machine.x86.syntax import VECTOR_WIDTH, Parsed, parse, without_prefixes
from semantics.environment import Environment

_NEXT = Transfer.NEXT, None
_PADDING = re.compile(r"nop[wlq]?\b|int3$|xchgw? %ax, ?%ax$")
_WITHOUT_EFFECT = re.compile(rf"{_PADDING.pattern}|endbr|prefetch|pause$|ud2$|ret[lq]?$|call[lq]? |jmp[lq]? ")
_BRANCH = re.compile(rf"j({flags.ANY_CONDITION}) ")
_DESTINATION = re.compile(r'(?:"([^"]*)"|([^*"@\s(]+))(?:@PLT)?|\*(?:"([^"]*)"|([^"@]+))@GOTPCREL\(%rip\)')


class X86(Architecture):
    stack_pointer = "rsp"

    def __init__(self, triple: str, convention: Convention, environment: Environment) -> None:
        self.convention, self.environment = convention, environment
        self.pointer_width = 32 if is_32_bit(triple) else 64

    def register_width(self, register: str) -> int:
        if register == flags.FLAGS:
            return len(flags.CONDITIONS)
        return VECTOR_WIDTH if register[0] == "x" else 64

    def flow(self, line: Line) -> tuple[Transfer, str | None]:
        return _NEXT if line.text[0] in "vma" else _flow(without_prefixes(line.text))

    def execute(self, machine: Machine, line: Line) -> None:
        meaning = _meaning(line.text)
        if meaning is not None:
            handler, groups, parsed = meaning
            handler(X86Step(machine, parsed, self.environment), *groups)

    def guess(self, machine: Machine, line: Line) -> None:
        guess(machine, line)


def _flow(text: str) -> tuple[Transfer, str | None]:
    mnemonic, _, rest = text.partition(" ")
    if mnemonic[0] == "j" or mnemonic.startswith(("call", "loop")):
        found = _DESTINATION.fullmatch(rest)
        label = found[found.lastindex or 0] if found else None
        if mnemonic[0] == "c":
            return Transfer.CALL, label
        if label is None:
            return Transfer.INDIRECT, None
        return Transfer.JUMP if mnemonic.startswith("jmp") else Transfer.BRANCH, label
    if mnemonic in ("ret", "retq", "retl"):
        return Transfer.RETURN, None
    if mnemonic in ("ud2", "hlt", "int3"):
        return Transfer.TRAP if mnemonic != "int3" else Transfer.PADDING, None
    return (Transfer.PADDING, None) if _PADDING.match(text) else _NEXT


def _branch(run: X86Step, name: str) -> None:
    run.machine.branch(flags.condition(run.machine, name))


@lru_cache(1 << 15)
def _meaning(text: str) -> tuple[Handler, tuple[str, ...], Parsed] | None:
    if text[0] not in "vma":
        text = without_prefixes(text)
        if _WITHOUT_EFFECT.match(text) and text != "int3":
            return None
        if branch := _BRANCH.match(text):
            return _branch, (branch[1],), parse("j")
    handler, groups = INSTRUCTIONS.find(text.partition(" ")[0].removeprefix("v"))
    return handler, groups, parse(text)


def lift_for_check(source: Function, listing: Listing, mode: Mode) -> list[Function]:
    triple = mode.target.triple
    convention = convention_of(triple, source.convention, _vector_width(source, listing, mode))
    return [lift_like(source, listing, X86(triple, convention, mode.environment))]


def lift_for_audit(listing: Listing, triple: str) -> Function:
    return lift(listing, _as_audited(triple))


def sketch_for_audit(listing: Listing, triple: str) -> Sketch:
    return sketch(listing, _as_audited(triple), outline)


@cache
def _as_audited(triple: str) -> X86:
    try:
        convention = convention_of(triple, "ccc", None)
    except Unliftable:
        convention = convention_of("x86_64", "ccc", None)
    return X86(triple, convention, Environment())


def _vector_width(source: Function, listing: Listing, mode: Mode) -> int | None:
    """Of the registers that carry wide vectors, as the CPU and the function's attributes imply."""
    target = mode.target
    if target.assumed:
        return None if any(line.text[0] == "v" for line in listing.lines) else 128
    if "avx512f" not in target.traits:
        return 256 if "avx" in target.traits else 128
    # With this attribute, whether zmm is used depends on the CPU's tuning, and only the code shows it.
    legal = source.attributes.get("min-legal-vector-width", "")
    is_narrowed = legal.isdecimal() and int(legal) <= 256 and not any("%zmm" in line.text for line in listing.lines)
    return 256 if is_narrowed else 512
