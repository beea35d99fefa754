"""What a rule puts in place of a match, drafted apart from the graph so that it can be proved first."""

from collections.abc import Iterable

from fmacontract.combine.matching import Match, bits_of_literal, format_of
from fmacontract.combine.situation import SIGN_OPERATIONS, Situation, is_operation, producer
from fmacontract.frontends.llvm.editing import Editor
from fmacontract.ir.model import Constant, Instruction, Value
from fmacontract.ir.types import ValueType, with_element
from fmacontract.rules.model import LITERAL, Node, Role
from semantics.environment import Environment
from semantics.flags import NO_FLAGS, Flags
from semantics.formats import BOOL
from semantics.terms import Term, constant

# These neither give flags to a merged operation nor take any from it.
_CARRIERS = SIGN_OPERATIONS | {"fpext", "fptrunc", "select"}
_NSZ = frozenset({"nsz"})


class Draft:
    """An operation that is not in the graph yet. `flags` are those that the rule writes on it."""

    __slots__ = ("detail", "flags", "op", "operands", "type")

    def __init__(self, op: str, type_: ValueType, operands: list["Draft | Value"], flags: Flags, detail: str) -> None:
        self.op, self.type, self.operands, self.flags, self.detail = op, type_, operands, flags, detail


class Replacement:
    def __init__(self, situation: Situation, match: Match) -> None:
        self.situation, self.match, self.root = situation, match, match.root
        self.inner = match.inner[:]
        self.drafts: list[Draft] = []  # Operands first.
        self.folded: list[Draft | Value] = []  # Constants that went into new ones.
        self._built: dict[str, Draft | Value] = dict(match.values)
        self.result = self._build(match.pattern.rule.target)
        if len(self.inner) > 1:
            self.inner = _users_first(self.inner)
        self._read_values = {self.result}
        for draft in self.drafts:
            self._read_values.update(draft.operands)
        self.kept: list[Instruction] = []  # The matched operations that something still reads afterwards.
        self.exposed: list[Instruction] = []  # Those of them that other code reads.
        self._find_kept()
        self.rounding_kept: list[Instruction] = []
        self.rounded = self._rounded_reads()

    def shared_flags(self) -> Flags:
        """Those that all of the merged operations have."""
        shared = None
        for instruction in (self.root, *self.inner):
            if instruction.op not in _CARRIERS and instruction not in self._read_values:
                shared = instruction.flags if shared is None else shared & instruction.flags
        return shared or NO_FLAGS

    def flags(self, draft: Draft, shared: Flags) -> Flags:
        if draft.op in _CARRIERS:
            return draft.flags
        return draft.flags | shared if draft.flags else shared

    def kept_flags(self, kept: Instruction, shared: Flags) -> Flags:
        """A kept operation may not flip a zero's sign where its copy cannot follow."""
        copied = "nsz" in kept.flags and kept.op not in _CARRIERS and kept is not self.result
        return kept.flags - _NSZ if copied and "nsz" not in shared else kept.flags

    def commit(self, editor: Editor, shared: Flags) -> list[Instruction]:
        """Put the drafts in the graph, and return the new and the changed instructions."""
        root, old_operands = self.root, list(self.root.operands)
        made: dict[Draft, Instruction] = {}
        for draft in self.drafts:
            operands = [made[operand] if isinstance(operand, Draft) else operand for operand in draft.operands]
            flags = self.flags(draft, shared)
            if draft is self.result:
                editor.rewrite(root, draft.op, operands, flags, detail=draft.detail or None)
                made[draft] = root
            else:
                made[draft] = editor.insert(root, draft.op, draft.type, operands, flags, detail=draft.detail or None)
        if not isinstance(self.result, Draft) or self.result.op in SIGN_OPERATIONS:
            self._pass_on_rounding(producer(root if isinstance(self.result, Draft) else self.result))
        if not isinstance(self.result, Draft):
            editor.replace_uses(root, self.result)
            editor.remove(root)
        editor.remove_dead(old_operands)
        for kept in self.kept:
            if "nsz" in kept.flags:
                editor.set_flags(kept, self.kept_flags(kept, shared))
        if self.rounded:
            reads_rounded = self.situation.reads_rounded
            for reader in (*made.values(), *self.rounding_kept):
                reads_rounded[reader] = self.rounded | reads_rounded.get(reader, frozenset())
        return list(made.values())

    def _pass_on_rounding(self, heir: Value) -> None:
        """The root no longer rounds anything, so whoever had to read it rounded must read `heir` so."""
        reads_rounded, readers = self.situation.reads_rounded, list(self.root.users)
        while readers and reads_rounded:
            reader = readers.pop()
            if is_operation(reader, *SIGN_OPERATIONS):
                readers += reader.users
            elif self.root in reads_rounded.get(reader, ()):
                reads_rounded[reader] |= {heir}

    def _build(self, node: Node) -> Draft | Value:
        if node.name not in self._built:
            if node.op == LITERAL:
                type_ = self._type(node)
                self._built[node.name] = _splat(type_, bits_of_literal(node.detail, type_))
            else:
                self._built[node.name] = self._operation(node, [self._built.get(arg.name) or self._build(arg)
                                                                for arg in node.args])
        return self._built[node.name]

    def _operation(self, node: Node, operands: list[Draft | Value]) -> Draft | Value:
        type_, first = self._type(node), operands[0]
        if isinstance(first, Constant) and (node.op in _CARRIERS or node.is_constant) and (
                folded := _fold(node, type_, operands)):
            self.folded += operands
            return folded
        if node.op == "fneg" and isinstance(first, Value) and is_operation(first, "fneg"):
            self.inner.append(first)
            return first.operands[0]
        self.drafts.append(Draft(node.op, type_, operands, node.flags, node.detail))
        return self.drafts[-1]

    def _type(self, node: Node) -> ValueType:
        if node.role is Role.BOOL:
            return with_element(self.match.wide, BOOL)
        return self.match.narrow if self.match.narrow and node.role is Role.NARROW else self.match.wide

    def _find_kept(self) -> None:
        gone = {self.root}
        for instruction in self.inner:
            if instruction not in self._read_values and gone.issuperset(instruction.users):
                gone.add(instruction)
                continue
            self.kept.append(instruction)
            if not gone.union(self.inner).issuperset(instruction.users):
                self.exposed.append(instruction)

    def _rounded_reads(self) -> frozenset[Value]:
        """The contract results that the new operations must read rounded; see `Situation.reads_rounded`."""
        situation, rounded = self.situation, set[Value]()
        if situation.reads_rounded:
            for instruction in (self.root, *self.inner):
                rounded.update(situation.reads_rounded.get(instruction, ()))
        after = _reads([*self.drafts, *self.kept])
        if len(after) > len(set(after)):
            before = _reads([self.root, *self.inner])
            rounded.update(value for value in after
                           if situation.is_contract_result(value) and after.count(value) > before.count(value))
        for instruction in self.inner:
            if instruction.block is not self.root.block:  # In a loop, its copy would read the operands many times.
                rounded.update(filter(situation.is_contract_result, _reads([instruction])))
        if rounded:
            self.rounding_kept = [kept for kept in self.kept if not rounded.isdisjoint(_reads([kept]))]
        return frozenset(rounded)


def _users_first(instructions: list[Instruction]) -> list[Instruction]:
    """Each once. The pattern's own order is not enough: one instruction may have matched in two places."""
    order: dict[Instruction, None] = {}

    def visit(instruction: Instruction) -> None:
        for operand in instruction.operands:
            if isinstance(operand, Instruction) and operand in instructions and operand not in order:
                visit(operand)
        order[instruction] = None

    for instruction in instructions:
        visit(instruction)
    return list(reversed(order))


def _reads(readers: Iterable[Draft | Instruction]) -> list[Value]:
    """The results whose rounded or exact form the readers choose between, once for each read."""
    found = []
    for reader in readers:
        if reader.op not in SIGN_OPERATIONS:
            for operand in reader.operands:
                while isinstance(operand, Draft) and operand.op in SIGN_OPERATIONS:
                    operand = operand.operands[0]
                if isinstance(operand, Instruction):
                    found.append(producer(operand))
    return found


def _splat(type_: ValueType, bits: int) -> Constant:
    return Constant(type_, (bits,) * type_.lanes)


def _fold(node: Node, type_: ValueType, operands: list[Draft | Value]) -> Constant | None:
    """The prover sees the folded constant, so a fold that the mode or the flags do not allow is refused there."""
    terms = tuple(constant(operand.type.element, operand.splat) for operand in operands
                  if isinstance(operand, Constant) and operand.splat is not None)
    if len(terms) < len(operands):
        return None
    if node.op == "fneg":
        return _splat(type_, terms[0].detail ^ format_of(type_).sign_bit)
    from semantics.evaluation import evaluate

    (bits,) = evaluate([Term(node.op, type_.element, terms, detail=node.detail or None)], {}, Environment())
    return None if bits is None else _splat(type_, bits)
