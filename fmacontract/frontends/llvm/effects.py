"""What a function's attributes say that it may do."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from fmacontract.ir.attributes import NO_EFFECTS, Access, Effects

_LOCATIONS = {"argmem": "argument_memory", "inaccessiblemem": "inaccessible_memory", "errnomem": "errno"}
_EVERYWHERE = (*_LOCATIONS.values(), "other_memory")
# The spellings that `memory(...)` replaced in LLVM 16.
_OLDER_ACCESS = {"readnone": Access.NONE, "readonly": Access.READ, "writeonly": Access.WRITE}
_OLDER_LOCATIONS = {"argmemonly": ("argument_memory",), "inaccessiblememonly": ("inaccessible_memory",),
                    "inaccessiblemem_or_argmemonly": ("argument_memory", "inaccessible_memory")}
# LLVM knows an intrinsic's attributes even where its declaration is missing or leaves them out.
_PURE_INTRINSICS = ("llvm.vector.reduce.", "llvm.frexp", "llvm.modf", "llvm.sincos", "llvm.expect", "llvm.fake.use",
                    "llvm.arithmetic.fence", "llvm.donothing")
_OTHER_PROMISES = frozenset({"nosync", "nofree", "nocallback", "norecurse", "mustprogress", "allockind", "allocsize",
                             "alloc-family", "nocreateundeforpoison"})
_BUNDLES_WITHOUT_ACCESS = frozenset({"convergencectrl", "ptrauth", "kcfi", "funclet"})


def effects_of(attributes: Mapping[str, str]) -> Effects:
    memory = _memory(attributes["memory"]) if "memory" in attributes else dict.fromkeys(_EVERYWHERE, Access.READWRITE)
    for name in attributes.keys() & _OLDER_ACCESS.keys():
        memory = {location: access & _OLDER_ACCESS[name] for location, access in memory.items()}
    for name in attributes.keys() & _OLDER_LOCATIONS.keys():
        memory |= {location: Access.NONE for location in memory if location not in _OLDER_LOCATIONS[name]}
    return Effects(**memory, may_unwind="nounwind" not in attributes, will_return="willreturn" in attributes,
                   never_returns="noreturn" in attributes, is_speculatable="speculatable" in attributes,
                   is_convergent="convergent" in attributes)


def call_effects(own: Mapping[str, str], declared: Mapping[str, str], intrinsic: str | None) -> Effects:
    """Both sets of attributes hold."""
    if intrinsic and intrinsic.startswith(_PURE_INTRINSICS):
        return NO_EFFECTS
    effects = effects_of({**declared, **own})
    if "memory" not in own or "memory" not in declared:
        return effects
    allowed = _memory(declared["memory"])
    return replace(effects, **{name: getattr(effects, name) & allowed[name] for name in _EVERYWHERE})


def other_promises(attributes: Mapping[str, str]) -> frozenset[str]:
    return frozenset(f"{name} {attributes[name]}" for name in attributes.keys() & _OTHER_PROMISES)


def with_hidden_accesses(effects: Effects, copies_argument: bool, bundles: Collection[str]) -> Effects:
    """What the call itself does, whatever its callee promises: it reads a `byval` argument, and serves its bundles."""
    tags = set(bundles) - _BUNDLES_WITHOUT_ACCESS
    if tags:
        access = Access.READ if tags == {"deopt"} else Access.READWRITE
        effects = replace(effects, **{name: getattr(effects, name) | access for name in _EVERYWHERE})
    return replace(effects, argument_memory=effects.argument_memory | Access.READ) if copies_argument else effects


def _memory(argument: str) -> dict[str, Access]:
    """`read, argmem: readwrite`. A location that we do not know counts as inaccessible memory."""
    memory = dict.fromkeys(_EVERYWHERE, Access.NONE)
    unknown = Access.NONE
    for part in argument.split(","):
        location, _, name = (word.strip() for word in part.rpartition(":"))
        access = Access.__members__.get(name.upper(), Access.READWRITE)
        if not location:
            memory = dict.fromkeys(_EVERYWHERE, access)
        elif location in _LOCATIONS:
            memory[_LOCATIONS[location]] = access
        else:
            unknown |= access
    memory["inaccessible_memory"] |= unknown
    return memory
