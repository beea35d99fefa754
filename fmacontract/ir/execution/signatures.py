"""When two instructions whose meaning is not known are nevertheless the same."""

from collections.abc import Hashable
from dataclasses import replace

from fmacontract.ir.attributes import UNQUALIFIED, Access, Effects, ValueAttributes
from fmacontract.ir.instructions import Call, Constrained, MemoryAccess, Opaque
from fmacontract.ir.model import Constant, Instruction

COPIES = ("llvm.memcpy", "llvm.memcpy.inline", "llvm.memmove", "llvm.memset", "llvm.memset.inline")
# Passes merge these into more general ones, which digests cannot show. They are not compared, and the verdict says so.
TYPE_TAGS = ("tbaa", "tbaa.struct")


def signature_of(instruction: Instruction) -> Hashable:
    """What must be equal, apart from the operands."""
    common = instruction.op, instruction.detail, instruction.type, tuple(value.type for value in instruction.operands)
    if isinstance(instruction, Call):
        copies = tuple(instruction.qualifiers.operand(index).by_value for index in range(instruction.argument_count))
        return common, instruction.convention, instruction.bundles, copies
    if isinstance(instruction, MemoryAccess):
        return common, instruction.is_volatile, instruction.ordering
    if isinstance(instruction, Constrained):
        return common, instruction.exceptions, instruction.rounding, instruction.is_signalling
    return common


def promises_of(instruction: Instruction) -> frozenset[Hashable]:
    """What a rewrite may drop but not add, and the executor does not turn into poison or undefined behaviour."""
    qualifiers = instruction.qualifiers
    promises: set[Hashable] = set()
    if isinstance(instruction, Call) and not instruction.function.is_machine_code:
        promises.update(instruction.flags, effect_promises(instruction.effects), instruction.promises)
        if instruction.is_builtin:
            promises.add("builtin")
        if not instruction.function.effects.may_unwind:
            promises.add("nounwind")
        values = qualifiers.result, *map(qualifiers.operand, range(instruction.argument_count))
        if not instruction.intrinsic:  # As one promise, so that it cannot be dropped either.
            promises.add(("passing", instruction.is_variadic, *(value.passing for value in values)))
    elif isinstance(instruction, Opaque):
        promises.update(instruction.flags)
    if qualifiers.accuracy is not None:
        promises.add(("!fpmath", qualifiers.accuracy))
    if qualifiers is not UNQUALIFIED:
        promises.update(
            (f"!{kind}", digest) for kind, digest in qualifiers.annotations.items() if kind not in TYPE_TAGS
        )
        for index, attributes in enumerate((qualifiers.result, *qualifiers.operands)):
            if attributes.dereferenceable and attributes.dereferenceable <= _copied_bytes(instruction):
                attributes = replace(attributes, dereferenceable=0)
            promises.update((promise, index) for promise in unmodelled_promises(attributes))
    return frozenset(promises)


def _copied_bytes(instruction: Instruction) -> int:
    if not isinstance(instruction, Call) or instruction.intrinsic not in COPIES:
        return 0
    length = instruction.operands[2]
    return length.splat or 0 if isinstance(length, Constant) else 0


def effect_promises(effects: Effects) -> set[str]:
    truths = {"nounwind": not effects.may_unwind, "willreturn": effects.will_return, "noreturn": effects.never_returns,
              "speculatable": effects.is_speculatable, "not convergent": not effects.is_convergent}
    accesses = effects.argument_memory, effects.inaccessible_memory, effects.errno, effects.other_memory
    return {*_denied("memory", *accesses), *(name for name, holds in truths.items() if holds)}


def unmodelled_promises(attributes: ValueAttributes) -> set[str]:
    promises = {*attributes.others, *_denied("access", attributes.access)}
    truths = {"noalias": attributes.noalias, "captures": not attributes.may_be_captured,
              "returned": attributes.is_returned, f"dereferenceable({attributes.dereferenceable})":
              attributes.dereferenceable > 0}
    return promises | {name for name, holds in truths.items() if holds}


def _denied(what: str, *accesses: Access) -> list[str]:
    return [f"{what} {index} without {access.name}" for index, allowed in enumerate(accesses)
            for access in (Access.READ, Access.WRITE) if access not in allowed]
