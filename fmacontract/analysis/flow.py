"""Where each value of a function goes: its terms, lane by lane, with their users."""

from collections import defaultdict

from fmacontract.ir.libm import call_lanes
from fmacontract.ir.model import Function, Instruction, Parameter, Value
from fmacontract.ir.terms import Lanes, TermBuilder
from fmacontract.ir.types import OTHER
from semantics.terms import Term

_TOUCH_MEMORY = frozenset({"call", "invoke", "callbr", "atomicrmw", "cmpxchg", "fence"})


class Flow:
    """Library calls are terms too, and a load stands for the value known to be at its address."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.builder = TermBuilder()
        self.origin: dict[Term, Instruction] = {}  # In the order of the text.
        self.users: dict[Term, list[Term]] = defaultdict(list)
        self.escapes: set[Term] = set()  # Returned, stored, or passed to something that has no terms.
        self.merges: dict[Term, list[Term]] = defaultdict(list)  # The later phis that may take a term.
        self.carried: dict[Term, list[Term]] = defaultdict(list)  # What a loop's phi takes from the last iteration.
        self._memory = _Memory()
        self._phis: list[Instruction] = []
        for block in function.blocks:
            self._memory.enter_block()
            for instruction in block.instructions:
                self._visit(instruction)
        self._link_phis()
        if (result := function.result) is not None:
            self.escapes.update(self.lanes(result))
        self.position = {term: index for index, term in enumerate(self.origin)}

    def lanes(self, value: Value) -> Lanes:
        return self.builder.lanes(value)

    def is_parameter(self, name: str) -> bool:
        return name in self.builder.inputs and isinstance(self.builder.inputs[name][0], Parameter)

    def _visit(self, instruction: Instruction) -> None:
        op = instruction.op
        if instruction.is_arithmetic and op != "ret":
            self._record(instruction, self.lanes(instruction))
        elif op == "phi":
            self._phis += [instruction] * instruction.type.is_float
        elif op == "load":
            known = self._memory.load(instruction)
            if known is not None:
                self.builder.bind(instruction, self.lanes(known))
        elif op == "freeze" and instruction.type is not OTHER and instruction.operands:
            self.builder.bind(instruction, self.lanes(instruction.operands[0]))
        elif lanes := call_lanes(instruction, self.builder):
            self.builder.bind(instruction, lanes)
            self._record(instruction, lanes)
        elif op != "store" or not self._memory.store(instruction):
            if op in _TOUCH_MEMORY:
                self._memory.forget_shared()
            for operand in instruction.operands:
                if operand.type.is_float:
                    self.escapes.update(self.lanes(operand))

    def _record(self, instruction: Instruction, lanes: Lanes) -> None:
        for term in lanes:
            if term.args and term not in self.origin:
                self.origin[term] = instruction
                for arg in term.args:
                    self.users[arg].append(term)

    def _link_phis(self) -> None:
        for phi in self._phis:
            for value in dict.fromkeys(phi.operands):
                if value.type is not phi.type:
                    continue
                for merged, term in zip(self.lanes(phi), self.lanes(value), strict=True):
                    if isinstance(value, Instruction) and value.start >= phi.start:
                        self.carried[merged].append(term)
                        self.escapes.add(term)
                    else:
                        self.merges[term].append(merged)


class _Memory:
    """What is known to be at each address. Unoptimised code passes every variable through memory."""

    def __init__(self) -> None:
        self._shared: dict[Value, Value] = {}  # Until anything may write to memory.
        self._local: dict[Value, Value] = {}  # Until the block ends.
        self._fixed: dict[Value, Value] = {}  # Local variables that are assigned once.
        self._stores: dict[Value, int | None] = {}

    def enter_block(self) -> None:
        self._shared, self._local = {}, {}

    def forget_shared(self) -> None:
        self._shared = {}

    def load(self, load: Instruction) -> Value | None:
        """The value that is loaded, if it is known already."""
        if load.type is OTHER or not _names_its_address(load) or "volatile" in load.text:
            return None
        address = load.operands[-1]
        known = self._fixed.get(address) or self._table(address).setdefault(address, load)
        return known if known is not load and known.type is load.type else None

    def store(self, store: Instruction) -> bool:
        """Whether every load of the stored value will be recognised."""
        address = store.operands[-1] if _names_its_address(store) else None
        if address is None or self._store_count(address) is None:
            self.forget_shared()
        if address is None:
            return False
        table = self._fixed if self._store_count(address) == 1 else self._table(address)
        table.pop(address, None)
        if len(store.operands) == 2:
            table[address] = store.operands[0]
        return table is self._fixed

    def _table(self, address: Value) -> dict[Value, Value]:
        return self._shared if self._store_count(address) is None else self._local

    def _store_count(self, address: Value) -> int | None:
        """None unless the address is a variable that nothing else can reach."""
        if address not in self._stores:
            private = isinstance(address, Instruction) and address.op == "alloca" and all(
                (user.op in ("load", "store") and user.operands[-1] is address and _names_its_address(user))
                or (user.callee or "").startswith("llvm.lifetime.") for user in address.users)
            self._stores[address] = sum(user.op == "store" for user in address.users) if private else None
        return self._stores[address]


def _names_its_address(access: Instruction) -> bool:
    """Whether the last operand is the address. A global one is no operand, and a stored value would pass for it."""
    return bool(access.operands) and access.operands[-1].type is OTHER and "@" not in access.text
