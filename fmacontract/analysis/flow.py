"""Where each number of a function goes: its terms, lane by lane, with their users."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property

from fmacontract.analysis.control import Control, Fork, condition_of, targets_of
from fmacontract.analysis.forwarding import Forwarding, StoredLane, is_marker
from fmacontract.analysis.known_calls import call_lanes, shuffled
from fmacontract.analysis.tables import table_entries
from fmacontract.analysis.unpacking import UnpackingBuilder
from fmacontract.ir.instructions import Branch, Load, Phi, Return, Store
from fmacontract.ir.model import Block, Function, Instruction, Parameter, Value
from fmacontract.ir.terms import Lanes
from semantics.formats import BOOL, Type
from semantics.multiply_adds import MULTIPLY_ADDS, SEEN_THROUGH, SUMS, factors_of
from semantics.terms import Term, apply, constant, variable

MAX_LANES = 256
_OF_SUMS_OF_PRODUCTS = {"fmul", *SUMS, *MULTIPLY_ADDS, *SEEN_THROUGH}


class Flow:
    """Follows floats, and the integers and truth values that are computed from them.

    A maths call is a term too, a load stands for what is known to be at its address, and a phi after a few branches
    is a select. `contracted` are the fma instructions that stand for a multiply and an add.
    """

    def __init__(self, function: Function, contracted: Collection[Instruction] = ()) -> None:
        self.function = function
        self.control = Control(function)
        self.memory = Forwarding(self.control)
        self.builder = UnpackingBuilder(contracted)
        self.lanes = self.builder.lanes
        self.origin: dict[Term, Instruction] = {}  # Operands come before their users.
        self.users: dict[Term, list[Term]] = defaultdict(list)
        self.products: dict[Term, list[Term]] = defaultdict(list)  # By each factor, under any negation.
        self.escapes: set[Term] = set()  # Returned, stored, or passed to something that has no terms.
        self.returned: set[Term] = set()
        self.branches: dict[Term, list[Block]] = defaultdict(list)  # The blocks that end by branching on a term.
        self.assumed: dict[Block, list[Term]] = defaultdict(list)
        self.merges: dict[Term, list[Term]] = defaultdict(list)  # The later phis and shuffles that may take a term.
        self.incoming: dict[Term, list[Term]] = defaultdict(list)  # What such a phi or shuffle may take.
        self.carried: dict[Term, list[Term]] = defaultdict(list)  # What a loop's phi takes from the last iteration.
        self.shuffles: dict[Term, Term] = {}  # Another thread's copy of a value, and that value.
        self._followed: set[Value] = set()  # Those that are not floats.
        self._loop_phis: list[Phi] = []
        self._table_bits: dict[tuple[Value | None, int], Term] = {}
        for block in self.control.order:
            for instruction in (*self.memory.phis.get(block, ()), *block.instructions):
                self._visit(instruction)
        self._close_loops()
        if function.module.is_snippet and (result := function.result) is not None:
            self._escape(result, returned=True)
        self.only_sums_products = {term.op for term in self.origin} <= _OF_SUMS_OF_PRODUCTS

    @cached_property
    def position(self) -> dict[Term, int]:
        return {term: index for index, term in enumerate(self.origin)}

    def value_of(self, term: Term) -> Value | None:
        """The parameter, load, phi or call that an input stands for, or is a part of."""
        term = self.builder.fields.get(term, (term, 0))[0]
        return self.builder.inputs.get(term.detail, (None, 0))[0] if term.op == "input" else None

    def is_parameter(self, term: Term) -> bool:
        return term not in self.builder.fields and isinstance(self.value_of(term), Parameter)

    def follows(self, value: Value) -> bool:
        return (value.type.is_float or value in self._followed) and value.type.lanes <= MAX_LANES

    def has_terms(self, call: Instruction) -> bool:
        """Whether a call is to a maths function."""
        return call.type.is_number and self.origin.get(self.lanes(call)[0]) is call

    def stored(self, piece: StoredLane, type_: Type) -> Term:
        term = self.lanes(piece.value)[piece.lane]
        return term if term.type == type_ else self.builder.unpacked(apply("bitcast", term, to=type_, label=term.label))

    def gated(self, fork: Fork, leaving: Mapping[Block, Term], label: str = "") -> Term | None:
        """A value after a fork, from what it is when each block leaves it. Paths that go elsewhere do not count."""
        values: dict[Block, Term] = {}
        for block in reversed(fork.blocks):
            found = (leaving.get(block) if target is fork.join else values.get(target or block)
                     for target in targets_of(block))
            arms = list(dict.fromkeys(filter(None, found)))
            condition = condition_of(block)
            if len(arms) == 2 and condition is not None:
                values[block] = apply("select", self.lanes(condition)[0], *arms, label=label)
            elif arms:
                values[block] = arms[0]
        return values.get(fork.blocks[0])

    def _visit(self, instruction: Instruction) -> None:
        if instruction.is_arithmetic and self.follows(instruction):
            # In this order the operands are known already, and the builder need not look for them.
            self._define(instruction, self.builder.computed(instruction, list(map(self.lanes, instruction.operands))))
        elif isinstance(instruction, Load):
            self._visit_load(instruction)
        elif isinstance(instruction, Phi):
            self._visit_phi(instruction)
        elif self.follows(instruction) or any(map(self.follows, instruction.operands)):
            if instruction.is_arithmetic and instruction.type.lanes <= MAX_LANES:
                self._define(instruction, self.lanes(instruction))
            else:
                self._visit_other(instruction)

    def _visit_other(self, instruction: Instruction) -> None:
        operands = instruction.operands
        if isinstance(instruction, Branch):
            self.branches[self.lanes(operands[0])[0]].append(instruction.block)
        elif instruction.callee == "llvm.assume":
            self.assumed[instruction.block].append(self.lanes(operands[0])[0])
        elif instruction.op == "freeze" and instruction.type.is_number:
            self._define(instruction, self.lanes(operands[0]))
        elif (source := shuffled(instruction)) is not None:
            self._shuffle(instruction, source)
        elif lanes := call_lanes(instruction, self.builder):
            self._define(instruction, lanes)
        elif not is_marker(instruction) and not self._stays_in_a_variable(instruction):
            for operand in filter(self.follows, operands):
                self._escape(operand, returned=isinstance(instruction, Return))

    def _stays_in_a_variable(self, instruction: Instruction) -> bool:
        return isinstance(instruction, Store) and self.memory.is_private(self.memory.spots[instruction])

    def _escape(self, value: Value, returned: bool) -> None:
        lanes = self.lanes(value)
        self.escapes.update(lanes)
        if returned:
            self.returned.update(lanes)

    def _define(self, instruction: Instruction, lanes: Lanes) -> None:
        self.builder.bind(instruction, lanes)
        self._followed.add(instruction)
        pending = [term for term in lanes if term.args and term not in self.origin]
        while pending:  # One instruction can be several terms.
            term = pending.pop()
            inner = [arg for arg in term.args if arg not in self.origin and arg.args and arg.label in ("", term.label)]
            if inner:
                pending += [term, *inner]
            elif term not in self.origin:
                self.origin[term] = instruction
                for arg in term.args:
                    self.users[arg].append(term)
                if term.op == "fmul" or term.op in MULTIPLY_ADDS:
                    for factor in set(factors_of(term)):
                        self.products[factor].append(term)

    def _shuffle(self, call: Instruction, source: Value) -> None:
        self._followed.add(call)
        for copy, term in zip(self.lanes(call), self.lanes(source), strict=True):
            if term.op == "bitcast":  # Many shuffles move only integers.
                term = term.args[0]
                copy = self.builder.unpacked(apply("bitcast", copy, to=term.type))
            self.shuffles[copy] = term
            self.merges[term].append(copy)
            self.incoming[copy].append(term)

    def _visit_load(self, load: Load) -> None:
        pieces = self.memory.sources.get(load)
        if pieces is None or not load.type.is_number or load.type.lanes > MAX_LANES:
            return
        if not load.type.is_float and not any(piece and self.follows(piece.value) for piece in pieces):
            if all(pieces):
                self.builder.bind(load, [self.stored(piece, load.type.element) for piece in pieces if piece])
            return
        fresh = self.lanes(load) if not all(pieces) else ()
        lanes = [self.stored(piece, load.type.element) if piece else self._table_entry(load, lane) or fresh[lane]
                 for lane, piece in enumerate(pieces)]
        self._define(load, tuple(lanes))

    def _table_entry(self, load: Load, lane: int) -> Term | None:
        """One of a few entries. Tables that share an index give the same row."""
        type_ = load.type.element
        size = type_.width // 8
        index, entries = table_entries(self.function.module, self.memory.spots[load].plus(lane * size), size)
        terms = [constant(type_, bits) for bits in entries]
        level = 0
        while len(terms) > 1:
            bit = self._table_bits.setdefault((index, level), variable(f"{load.name}.row{level}", BOOL))
            pairs = [terms[first:first + 2] for first in range(0, len(terms), 2)]
            terms = [apply("select", bit, pair[-1], pair[0], label=load.name) for pair in pairs]
            level += 1
        return terms[0] if terms else None

    def _visit_phi(self, phi: Phi) -> None:
        deciding = condition_of(self.control.dominator.get(phi.block, phi.block))
        is_followed = self.follows(phi) or deciding in self._followed or any(map(self.follows, phi.operands))
        if not is_followed or not phi.type.is_number or phi.type.lanes > MAX_LANES:
            return
        rank = self.control.rank
        entering = {block: self.lanes(value) for block, value in zip(phi.predecessors, phi.operands, strict=True)
                    if rank.get(block, len(rank)) < rank[phi.block]}
        changes = any(value is not phi and block not in entering
                      for block, value in zip(phi.predecessors, phi.operands, strict=True))
        if changes:
            self._loop_phis.append(phi)
        fork = None if changes or len(entering) < 2 else self.control.fork_into(phi.block)
        lanes = []
        for lane, fresh in enumerate(self.lanes(phi)):
            choices = {block: terms[lane] for block, terms in entering.items()}
            known = self.gated(fork, choices, fresh.label) if fork else None
            if not changes and len(set(choices.values())) == 1:
                known = next(iter(choices.values()))
            lanes.append(known or self._merge(fresh, choices.values()))
        self._define(phi, tuple(lanes))

    def _merge(self, merged: Term, choices: Collection[Term]) -> Term:
        for term in dict.fromkeys(choices):
            self.merges[term].append(merged)
            self.incoming[merged].append(term)
        return merged

    def _close_loops(self) -> None:
        for phi in self._loop_phis:
            for block, value in zip(phi.predecessors, phi.operands, strict=True):
                if block in self.control.latches.get(phi.block, ()):
                    for merged, term in zip(self.lanes(phi), self.lanes(value), strict=True):
                        self.carried[merged].append(term)
