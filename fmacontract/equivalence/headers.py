"""Whether two functions can stand for each other at all: their types, attributes and globals."""

from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32
from fmacontract.ir.execution.signatures import effect_promises, unmodelled_promises
from fmacontract.ir.model import Function, GlobalAddress
from fmacontract.ir.modes import FLAG_ATTRIBUTES
from fmacontract.ir.types import OTHER

# The claim itself covers these, or they only guide code generation.
_JUDGED_OR_HARMLESS = {
    DENORMAL, DENORMAL_F32, *FLAG_ATTRIBUTES, "target-cpu", "target-features", "tune-cpu", "frame-pointer",
    "min-legal-vector-width", "stack-protector-buffer-size", "alwaysinline", "inlinehint", "noinline", "optnone",
    "optsize", "minsize", "cold", "hot", "uwtable", "ssp", "sspstrong", "align", "comdat", "unnamed_addr",
    "local_unnamed_addr", "memory", "readnone", "readonly", "writeonly", "argmemonly", "nounwind", "willreturn"}
_TRUE_OF_ARITHMETIC = {"mustprogress", "nofree", "nosync", "norecurse", "nocallback", "no-trapping-math"}
_PROMISES = _TRUE_OF_ARITHMETIC | {"speculatable", "noreturn", "unsafe-fp-math", "approx-func-fp-math",
                                   "less-precise-fpmad"}


class Mismatch(Exception):
    """The two sides differ in something that has no model."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def compare_types(source: Function, target: Function) -> None:
    if source.module.is_snippet != target.module.is_snippet:
        raise Mismatch("one side is a function and the other is bare instructions")
    if source.module.is_snippet:
        inputs = {parameter.spelling: parameter.type for parameter in source.parameters}
        for new in target.parameters:
            old = inputs.get(new.spelling)
            if old is None or (OTHER not in (old, new.type) and old is not new.type):
                raise Mismatch(f"the source has no input {new.spelling} of the target's type")
        return
    if len(source.parameters) != len(target.parameters) or source.variadic != target.variadic:
        raise Mismatch("the two sides have different numbers of parameters")
    types = [("the result", source.return_type, target.return_type)]
    types += [(f"parameter {old.spelling}", old.type, new.type)
              for old, new in zip(source.parameters, target.parameters, strict=True)]
    for what, before, after in types:
        if before is not after:
            raise Mismatch(f"{what} is {before} in the source and {after} in the target")


def compare_promises(source: Function, target: Function, is_pure: bool) -> None:
    """The target may drop a promise but not add one. A pure target touches no memory, calls nothing and has no loop."""
    if target.is_machine_code:
        return
    if source.module.datalayout != target.module.datalayout and not is_pure:
        raise Mismatch("the two modules have different data layouts")
    _compare_globals(source, target)
    if source.module.is_snippet:
        return
    if source.convention != target.convention:
        raise Mismatch(
            f"the calling convention is {source.convention} in the source and {target.convention} in the target"
        )
    _compare_values(source, target)
    if not is_pure and effect_promises(target.effects) - effect_promises(source.effects):
        raise Mismatch("only the target's attributes limit its memory accesses, or say that it returns")
    for name in sorted((source.attributes.keys() | target.attributes.keys()) - _JUDGED_OR_HARMLESS):
        before, after = (function.attributes.get(name, "false") for function in (source, target))
        harmless = (name in _PROMISES and after == "false") or (is_pure and name in _TRUE_OF_ARITHMETIC)
        if before != after and not harmless:
            raise Mismatch(f"the function attribute '{name}' differs, and it may change what the function means")


def _compare_values(source: Function, target: Function) -> None:
    values = [("the result", source.result_attributes, target.result_attributes)]
    values += [(f"parameter {old.spelling}", old.attributes, new.attributes)
               for old, new in zip(source.parameters, target.parameters, strict=True)]
    for what, old, new in values:
        if (old.passing, old.by_value) != (new.passing, new.by_value) or (
                old.by_value and old.alignment != new.alignment):
            raise Mismatch(f"{what} is passed in another way in the target")
        if added := unmodelled_promises(new) - unmodelled_promises(old):
            raise Mismatch(f"only the target has {min(added)} on {what}")


def _compare_globals(source: Function, target: Function) -> None:
    """Tables are compared by what is loaded from them, and functions by their calls' attributes."""
    if source.module is target.module:
        return
    for instruction in target.instructions():
        for operand in instruction.operands:
            if not isinstance(operand, GlobalAddress):
                continue
            old, new = (function.module.symbols.get(operand.symbol) for function in (source, target))
            if old and new and new.alignment < old.alignment:
                raise Mismatch(f"@{operand.symbol} has less alignment in the target", instruction.line)
            if not old or not new or old.digest == new.digest or (old.is_function and new.is_function):
                continue
            if not (old.is_constant and new.is_constant and old.data and new.data):
                raise Mismatch(f"the two modules define @{operand.symbol} differently", instruction.line)
