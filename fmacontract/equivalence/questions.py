"""Two aligned functions as one claim, with what is needed to weigh the prover's answer."""

from dataclasses import dataclass, field, replace

from fmacontract.equivalence.alignment import Alignment, Sink
from fmacontract.equivalence.caveats import dependence, poisoned, reuses_of_undef
from fmacontract.equivalence.loops import ChoiceInLoop, tied_across_loops
from fmacontract.equivalence.surroundings import Mismatch
from fmacontract.equivalence.visibility import excluded_classes, outside_classes, visible_users
from fmacontract.frontends.llvm.printing import print_instruction
from fmacontract.frontends.llvm.syntax import excerpt
from fmacontract.ir.model import Instruction, Parameter, Value
from fmacontract.ir.modes import Mode
from fmacontract.ir.terms import TermBuilder
from fmacontract.ir.types import OTHER
from fmacontract.report.judgement import Parameters
from proofs.claims import Claim
from proofs.context import contracting_user
from semantics.formats import BOOL, Format
from semantics.terms import Term, variable

_IGNORES_MODES = {"load", "store", "alloca", "getelementptr", "br", "switch", "ret", "unreachable", "freeze"}


@dataclass(frozen=True)
class Question:
    """Flat enough to be sent to a worker."""

    name: str
    file: str
    line: int
    claim: Claim
    parameters: Parameters
    vector: bool  # Whether the outputs are the lanes of one value.
    scope: str
    places: tuple[str, ...]  # Where each output leaves the arithmetic; empty for the only return.
    certain: tuple[int, ...]  # The outputs that depend on parameters alone, and that a caller must see.
    caveat: str = ""  # Why a proof of the claim would not settle the matter.
    preconditions: tuple[Term, ...] = ()  # What `nofpclass` says of the parameters.
    preconditions_bind: bool = False  # With `noundef`. Without it, a parameter that breaks them is merely poison.
    excluded: dict[int, frozenset[str]] = field(default_factory=dict)  # Classes that make an output poison.
    poison_is_undefined: bool = False


def pose(alignment: Alignment, source_mode: Mode, target_mode: Mode) -> Question:
    """Raises Mismatch."""
    _expect_same_surrounding_mode(alignment, source_mode, target_mode)
    source = alignment.source
    old, new = _builders(alignment, source_mode, target_mode)
    outputs = [(sink, before, after) for sink in alignment.sinks
               for before, after in zip(old.lanes(sink.source), new.lanes(sink.target), strict=True)
               if not (_is_undef(before) and (after.op == "constant" or _is_undef(after)
                                              or isinstance(sink.target, Parameter)))]
    differs = target_mode.environment != source_mode.environment
    claim = Claim(tuple(before for _, before, _ in outputs), tuple(after for _, _, after in outputs),
                  source_mode.environment, tuple(dict.fromkeys(source_mode.tininess + target_mode.tininess)),
                  target_environment=target_mode.environment if differs else None)
    uncertain = _Uncertainty(alignment, claim, old, new)
    visible = visible_users(alignment)
    sinks = [sink for sink, _, _ in outputs]
    caveat = uncertain.caveat(sinks)
    try:
        claim = tied_across_loops(claim, sinks, alignment, old, new)
    except ChoiceInLoop as error:
        caveat = f"the source chooses the result of %{error} once, before a loop in which the target may choose anew"
    claim = _with_opaque_users(claim, sinks, alignment)
    if shielded := uncertain.shielded():
        claim = poisoned(claim, {name: variable(f"{name} is poison", BOOL) for name in shielded})
    places = [
        *map(_place, sinks),
        *["a value that enters a loop or may be read unrounded"] * (len(claim.source) - len(sinks)),
    ]
    only = alignment.sinks[0] if len(alignment.sinks) == 1 else None
    lone_result = only is not None and not alignment.opaque
    parameters = {parameter: old.lanes(parameter) for parameter in source.parameters if parameter.type is not OTHER}
    result_classes = excluded_classes(source.prefix)
    return Question(
        source.name, source.module.name, source.line, claim,
        {value.name: lanes if value.type.is_vector else lanes[0] for value, lanes in parameters.items()},
        vector=only is not None and only.source.type.is_vector and len(places) == len(sinks) == only.source.type.lanes,
        scope="" if lone_result or not outputs else _scope(alignment),
        places=() if lone_result else tuple(places),
        certain=tuple(index for index, sink in enumerate(sinks) if sink.user in visible and not uncertain.at(index)
                      and not (sink.user.op == "ret" and "range" in source.prefix)),
        caveat=caveat,
        preconditions=tuple(condition for value, lanes in parameters.items() if value.type.is_float for lane in lanes
                            for condition in outside_classes(lane, excluded_classes(value.text))),
        preconditions_bind=all("noundef" in value.text for value in parameters if excluded_classes(value.text)),
        excluded={index: result_classes for index, sink in enumerate(sinks)
                  if result_classes and sink.user.op == "ret"},
        poison_is_undefined="noundef" in source.prefix or any("noundef" in sink.user.text for sink in alignment.sinks))


def _is_undef(term: Term) -> bool:
    return term.op == "input" and term.detail.startswith("undef#")


def _with_opaque_users(claim: Claim, sinks: list[Sink], alignment: Alignment) -> Claim:
    """An instruction without a model, such as `frem contract`, may also read its operand unrounded."""
    contracting = {ours for theirs, ours in alignment.partners.items() if isinstance(theirs, Instruction)
                   and not theirs.is_arithmetic and theirs.op != "phi" and "contract" in theirs.flags}
    read = [i for i, sink in enumerate(sinks) if sink.user in contracting and isinstance(claim.target[i].type, Format)]
    return replace(claim, source=(*claim.source, *(contracting_user(claim.source[i], f"at {i}") for i in read)),
                   target=(*claim.target, *(contracting_user(claim.target[i], f"at {i}") for i in read)))


def _expect_same_surrounding_mode(alignment: Alignment, source_mode: Mode, target_mode: Mode) -> None:
    """Modes and flags from attributes also reach the instructions that the claim leaves out."""
    if source_mode.environment == target_mode.environment and target_mode.attribute_flags <= source_mode.flags:
        return
    for instruction in alignment.opaque:
        if instruction.op not in _IGNORES_MODES:
            raise Mismatch("the floating-point attributes differ, which may change "
                           f"{excerpt(print_instruction(instruction))} (line {instruction.line})", instruction.line)


def _builders(alignment: Alignment, source_mode: Mode, target_mode: Mode) -> tuple[TermBuilder, TermBuilder]:
    """Each free input of the target is its partner's in the source."""
    old, new = TermBuilder(source_mode.flags), TermBuilder(target_mode.attribute_flags)
    for theirs, ours in alignment.partners.items():
        if isinstance(theirs, Value) and isinstance(ours, Value):
            if OTHER not in (ours.type, theirs.type) and ours.type is not theirs.type:
                raise Mismatch(f"{ours.spelling} is {ours.type} in the source and {theirs.type} in the target")
            ours.type = theirs.type = theirs.type if ours.type is OTHER else ours.type
            if ours.type is not OTHER:
                new.bind(theirs, old.lanes(ours))
    return old, new


class _Uncertainty:
    """Which outputs depend on more than the parameters: on loads, calls, phis, undef or loosened arithmetic."""

    def __init__(self, alignment: Alignment, claim: Claim, old: TermBuilder, new: TermBuilder) -> None:
        self._claim = claim
        self._causes: dict[Value, int] = {}
        marked: dict[Term, int] = {}
        for before, after in alignment.loosened:
            marked |= dict.fromkeys(old.lanes(before) + new.lanes(after), self._bit(before))
        inputs = {name: self._bit(value) for name, (value, _) in (new.inputs | old.inputs).items()
                  if not isinstance(value, Parameter) or _is_narrowed(value)}
        self._masks = dependence(claim.source + claim.target, inputs, marked)
        self._promised = sum(self._bit(before) for before, after in alignment.loosened if "nofpclass" in after.text)
        self._inputs = inputs
        self._sure_masks = dependence(claim.source, inputs, marked, always=True)
        self._may_be_poison = sum(bit for value, bit in self._causes.items() if isinstance(value, Instruction))

    def _bit(self, value: Value) -> int:
        return self._causes.setdefault(value, 1 << len(self._causes))

    def at(self, index: int) -> bool:
        return bool(self._masks[self._claim.source[index]] | self._masks[self._claim.target[index]])

    def shielded(self) -> list[str]:
        """Inputs that may be poison, from which only a select keeps an output of the source."""
        bits = 0
        for before, after in zip(self._claim.source, self._claim.target, strict=True):
            bits |= self._masks[after] & ~self._sure_masks[before] & self._may_be_poison
        return [name for name, bit in self._inputs.items() if bit & bits]

    def caveat(self, sinks: list[Sink]) -> str:
        for sink, before, after in zip(sinks, self._claim.source, self._claim.target, strict=True):
            if extra := self._masks[after] & ~self._masks[before] & self._may_be_poison:
                cause = next(value for value, bit in self._causes.items() if bit & extra)
                return (f"at {_place(sink)} only the target depends on {cause.spelling}, which may be poison or "
                        "approximate")
            if self._masks[after] & ~self._sure_masks[before] & self._promised:
                return f"at {_place(sink)} only a select keeps the source from a value that nofpclass may make poison"
            if "reassoc" in sink.user.flags & after.flags - before.flags and not sink.user.is_arithmetic:
                return f"the target may regroup {_place(sink)} with its operand"
        if reuses_of_undef(self._claim.target) > reuses_of_undef(self._claim.source):
            return "the target uses a value made from undef more often than the source, and each use may differ"
        return ""


def _is_narrowed(parameter: Parameter) -> bool:
    """Whether it has a limit that the preconditions do not express."""
    classes = excluded_classes(parameter.text)
    return "range" in parameter.text or ("qnan" in classes and "snan" not in classes)


def _place(sink: Sink) -> str:
    return f"{excerpt(print_instruction(sink.user))} (line {sink.user.line})"


def _scope(alignment: Alignment) -> str:
    count = len(alignment.sinks)
    return f"compared at {count} place{'s' * (count != 1)} where a value leaves the arithmetic"
