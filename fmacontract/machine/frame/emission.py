"""Writes what a run found as a function of the typed program."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import count

from fmacontract.ir import instructions as ir
from fmacontract.ir.attributes import ANY_EFFECTS, NO_EFFECTS, Qualifiers
from fmacontract.ir.bits import UNDEFINED
from fmacontract.ir.model import POISON, Block, Constant, Function, GlobalAddress, Instruction, Parameter, Value
from fmacontract.ir.names import spelled
from fmacontract.ir.types import VOID, TypeKind, ValueType, pointer_type, value_type
from fmacontract.ir.untyped import Part, Untyped
from fmacontract.machine.frame.blocks import CodeBlock
from fmacontract.machine.frame.guesses import Handover, settle
from fmacontract.machine.frame.library import Callee
from fmacontract.machine.frame.liveness import Live
from fmacontract.machine.frame.pointers import Pointer
from fmacontract.machine.frame.running import Departure, Recording
from fmacontract.machine.lifting import Unliftable
from semantics.formats import Integer, Type
from semantics.integers import as_signed
from semantics.terms import Term

PRIVATE = ".L"  # What an assembler puts before the name of a private global.
GUESSED = "guessed"  # The convention of a call, or a function, whose arguments or result had to be guessed.
_FROM_READING = frozenset({"fneg", "fabs", "copysign", "bitcast", "trunc", "zext", "shl", "lshr", "and", "or", "xor",
                           "add"})


@cache
def _ir_type(type_: Type) -> ValueType:
    return pointer_type(type_.space) if isinstance(type_, Pointer) else value_type(type_)


def _number(type_: Type, bits: int) -> Constant:
    return Constant(_ir_type(type_), (bits & (1 << type_.width) - 1,))


class Emitter:
    """An instruction's `start` is its moment in the machine's timeline."""

    def __init__(self, trace: Recording, function: Function) -> None:
        self.trace, self.machine, self.function = trace, trace.machine, function
        self.live = Live(trace)
        self.moment = 0
        self.values: dict[Term, Value] = {}
        self.first = [Block(f"%{block.name}", function) for block in trace.blocks]
        self.last: list[Block] = []  # A predicated instruction splits its block.
        self.code, self.block = trace.blocks[0], self.first[0]
        self.phis: list[tuple[ir.Phi, Part]] = []
        self.handovers: list[Handover] = []
        self._numbers = count()
        self._made: dict[tuple[object, ...], tuple[CodeBlock, Value]] = {}

    def emit(self) -> None:
        timeline, moments = self.machine.timeline, self.machine.moments
        by_block: list[list[Term]] = [[] for _ in self.first]
        for term in self.live.order:
            if not isinstance(term, Untyped):
                by_block[timeline[moments[term]][0]].append(term)
        values = self.values
        for code, terms in zip(self.trace.blocks, by_block, strict=True):
            self.code = code
            self._open(self.first[code.index])
            for term in terms:
                self.moment = moments[term]
                value = _EMITTERS.get(term.op, Emitter._arithmetic)(self, term)
                if value is not None:
                    values[term] = value
            departure = self.trace.departures[code.index]
            self.moment = departure.moment
            self._close(code, departure)
            self.last.append(self.block)
        for phi, part in self.phis:
            predecessors = self.trace.blocks[part.whole.detail.block].predecessors
            for term, predecessor in zip(self.live.incoming[part], predecessors, strict=True):
                phi.add_incoming(self.values[term], self.last[predecessor.index])
        if self.handovers:
            settle(self.function, self.handovers)

    def _open(self, block: Block) -> None:
        self.block = block
        self.function.blocks.append(block)

    def _new_block(self) -> Block:
        return Block(f"%b.{next(self._numbers)}", self.function)

    def _add(self, instruction: Instruction) -> Instruction:
        instruction.start = instruction.end = self.moment
        if instruction.type is not VOID:
            instruction.spelling = f"%value{next(self._numbers)}"
        return self.block.append(instruction)

    def _operands(self, terms: Sequence[Term]) -> list[Value]:
        return [self.values[term] for term in terms]

    def _computed(self, op: str, type_: Type, *operands: Value) -> Value:
        return self._add(Instruction("", op, value_type(type_), list(operands)))

    def _arithmetic(self, term: Term) -> Value:
        if isinstance(term.type, Pointer):
            return self._cast(term)
        if term.op not in _FROM_READING:
            return self._instruction(term)
        # Each read of a register spells its bits anew, but what follows must see one value.
        key = term.op, term.type, term.flags, *(arg.detail if arg.op == "constant" else self.values[arg]
                                                for arg in term.args)
        code, value = self._made.get(key, (None, None))
        if code is None or value is None or not code.dominates(self.code):
            value = self._instruction(term)
            self._made[key] = self.code, value
        return value

    def _instruction(self, term: Term) -> Value:
        values, moment = self.values, self.moment
        instruction = Instruction(f"%value{next(self._numbers)}", term.op, _ir_type(term.type),
                                  [values[arg] for arg in term.args], None, moment, moment, term.flags, term.detail)
        if term.rounding is not None:
            instruction.qualifiers = Qualifiers(rounding=term.rounding)
        return self.block.append(instruction)

    def _constant(self, term: Term) -> Value:
        return _number(term.type, term.detail)

    def _parameter(self, term: Term) -> Value:
        return self.function.parameters[int(term.detail)]

    def _cast(self, term: Term) -> Value:
        return self._add(ir.Rearrangement(term.op, _ir_type(term.type), self._operands(term.args)))

    def _undefined(self, term: Term) -> Value:
        return self._add(ir.Opaque(term.detail, _ir_type(term.type), (), NO_EFFECTS))

    def _symbol(self, term: Term) -> Value:
        return self._global(term.detail, 0, _ir_type(term.type))

    def _global(self, symbol: str, offset: int, type_: ValueType) -> Value:
        """Where the symbol is a section or an anchor, only the offset tells which variable is meant."""
        symbol, offset = self.machine.listing.data.resolve(symbol, offset)
        is_private = symbol.startswith(PRIVATE) and symbol.removeprefix(PRIVATE) in self.function.module.symbols
        return GlobalAddress(symbol.removeprefix(PRIVATE) if is_private else symbol, offset, type_)

    def _frame(self, term: Term) -> Value:
        if self.machine.strict:
            raise Unliftable("no model for a slot of the stack whose address is passed on or indexed")
        return self._add(ir.Opaque("stack frame", _ir_type(term.type), (), NO_EFFECTS))

    def _address(self, term: Term) -> Value:
        base, offset = term.args
        if offset.op != "constant":
            return self._add(ir.Address(self.values[base], [self.values[offset]], [1]))
        distance = as_signed(offset.detail, offset.type.width)
        if base.op == "symbol":
            return self._global(base.detail, distance, _ir_type(base.type))
        return self._moved(self.values[base], distance, offset.type)

    def _moved(self, pointer: Value, offset: int, type_: Type) -> Value:
        if not offset:
            return pointer
        if isinstance(pointer, GlobalAddress):
            return self._global(pointer.symbol, pointer.offset + offset, pointer.type)
        return self._add(ir.Address(pointer, [_number(Integer(type_.width), offset)], [1]))

    def _part(self, part: Term) -> Value:
        assert isinstance(part, Part)
        whole, type_ = part.whole, _ir_type(part.type)
        if whole.op == "load":
            loaded = self._guarded(whole.args[1:], lambda: self._load(part))
            assert loaded is not None
            return loaded
        if whole.op == "phi":
            return self._phi(part)
        if whole.op == "opaque":
            return self._add(ir.Opaque(whole.detail, type_, self._operands(whole.args), NO_EFFECTS))
        if self.machine.strict:
            return self._add(ir.Opaque(UNDEFINED + whole.detail, type_, (), NO_EFFECTS))
        return self._register_parameter(part)

    def _register_parameter(self, part: Part) -> Value:
        name = part.whole.detail
        if part.start:
            lane, is_between = divmod(part.start, part.type.width)
            name += f".bit{part.start}" if is_between else f".{lane}"
        if spelled("%", name) in self.function.names:
            name += f".{_ir_type(part.type)}"
        parameter = Parameter(spelled("%", name), _ir_type(part.type))
        self.function.names[parameter.spelling] = parameter
        self.function.parameters.append(parameter)
        return parameter

    def _phi(self, part: Part) -> Value:
        others = {term for term in self.live.incoming[part] if term is not part}
        if len(others) == 1 and (same := self.values.get(others.pop())):
            return same
        phi = ir.Phi(_ir_type(part.type))
        self.phis.append((phi, part))
        return self._add(phi)

    def _load(self, part: Part) -> Value:
        pointer = part.whole.args[0]
        first, skipped = divmod(part.start, 8)
        address = self._moved(self.values[pointer], first, pointer.type)
        alignment = 1 if first else part.whole.detail.alignment
        if not skipped and part.type.width % 8 == 0:
            return self._add(ir.Load(_ir_type(part.type), address, alignment))
        word = Integer(-(-(skipped + part.type.width) // 8) * 8)
        value: Value = self._add(ir.Load(value_type(word), address, alignment))
        if skipped:
            value = self._computed("lshr", word, value, _number(word, skipped))
        return self._computed("trunc", part.type, value)

    def _store(self, term: Term) -> None:
        def write() -> None:
            pointer, at = term.args[0], 0
            for piece in self.live.stored[term]:
                address = self._moved(self.values[pointer], at, pointer.type)
                self._add(ir.Store(self.values[piece], address, 1 if at else term.detail.alignment))
                at += piece.type.width // 8

        self._guarded(term.args[1:], write)

    def _guarded(self, guards: Sequence[Term], action: Callable[[], Value | None]) -> Value | None:
        """A predicated action gets a block of its own. Where it is skipped, its result is zero."""
        if not guards:
            return action()
        before, inside, after = self.block, self._new_block(), self._new_block()
        self._add(ir.Branch([inside, after], self.values[guards[0]]))
        self._open(inside)
        value = action()
        self._add(ir.Branch([after]))
        self._open(after)
        if value is None or value.type is VOID:
            return None
        phi = ir.Phi(value.type)
        self._add(phi)
        phi.add_incoming(value, inside)
        phi.add_incoming(Constant(value.type, (0,)), before)
        return phi

    def _require(self, term: Term) -> None:
        sound, faulty = self._new_block(), self._new_block()
        self._add(ir.Branch([sound, faulty], self.values[term.args[0]]))
        self._open(faulty)
        self._add(ir.Unreachable())
        self._open(sound)

    def _call(self, term: Term) -> Value:
        callee: Callee = term.detail
        results, model = callee.prototype.results, callee.model
        call = ir.Call(results[0].type if results else VOID, callee.name, self._operands(term.args))
        call.is_builtin = True
        if model is not None:
            call.effects, call.is_builtin, call.convention = model.effects, model.is_builtin, model.convention
        return self._add(call)

    def _guessed_call(self, term: Term) -> None:
        call = ir.Call(VOID, term.detail or "an unknown function", ())
        call.convention = GUESSED
        self.handovers.append(Handover(self._add(call), self._operands(term.args)))

    def _intrinsic(self, term: Term) -> Value | None:
        name, has_result, is_pure, arity = term.detail
        call = ir.Call(_ir_type(term.type) if has_result else VOID, name, self._operands(term.args[:arity]),
                       NO_EFFECTS if is_pure else ANY_EFFECTS)
        return self._guarded(term.args[arity:], lambda: self._add(call))

    def _lane(self, term: Term) -> Value:
        whole = self._operands(term.args)
        if whole[0].type.is_aggregate:
            return self._add(ir.Rearrangement("extractvalue", _ir_type(term.type), whole, detail=(term.detail,)))
        return self._add(Instruction("", "extractelement", _ir_type(term.type), whole, detail=term.detail))

    def _vector(self, term: Term) -> Value:
        type_: ValueType = term.detail
        if type_.is_aggregate:
            return self._aggregate(type_, self._operands(term.args))
        vector: Value = Constant(type_, (POISON,) * type_.lanes)
        for lane, value in enumerate(self._operands(term.args)):
            vector = self._add(Instruction("", "insertelement", type_, [vector, value], detail=lane))
        return vector

    def _aggregate(self, type_: ValueType, members: list[Value]) -> Value:
        whole: Value = Constant(type_, (POISON,))
        for index, value in enumerate(members):
            whole = self._add(ir.Rearrangement("insertvalue", type_, [whole, value], detail=(index,)))
        return whole

    def _close(self, code: CodeBlock, departure: Departure) -> None:
        targets, operands = [self.first[other.index] for other in code.successors], self._operands(departure.operands)
        if departure.returns and self.function.convention == GUESSED:
            floats = [value for value in operands if value.type.is_float]
            self.handovers.append(Handover(self._add(ir.Return()), floats, *operands[len(floats):]))
        elif departure.returns:
            self._add(ir.Return(self._result(operands)))
        elif not targets:
            self._add(ir.Unreachable())
        elif len(targets) == 1 or operands:
            self._add(ir.Branch(targets, *operands))
        else:
            self._add(ir.Opaque("indirect jump", VOID, (), NO_EFFECTS))
            self.block.successors = targets

    def _result(self, values: list[Value]) -> Value | None:
        type_ = self.function.return_type
        if type_.kind is TypeKind.STRUCT:
            return self._aggregate(type_, values)
        return values[0] if values else None


# For the terms that are not arithmetic.
_EMITTERS: dict[str, Callable[[Emitter, Term], Value | None]] = {
    "constant": Emitter._constant, "part": Emitter._part, "input": Emitter._undefined, "parameter": Emitter._parameter,
    "symbol": Emitter._symbol, "frame": Emitter._frame, "address": Emitter._address, "store": Emitter._store,
    "require": Emitter._require, "call": Emitter._call, "guessed call": Emitter._guessed_call,
    "intrinsic": Emitter._intrinsic, "lane": Emitter._lane, "vector": Emitter._vector, "ptrtoint": Emitter._cast,
    "inttoptr": Emitter._cast, "addrspacecast": Emitter._cast}
