"""Calls and returns, and the one check of what a function must have restored when it leaves."""

from collections.abc import Iterator, Mapping

from fmacontract.ir.bits import Bits
from fmacontract.ir.types import ValueType
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.conventions import Passed, Prototype, collect, provide
from fmacontract.machine.frame.formats import floats_in
from fmacontract.machine.frame.library import Callee, library_routine
from fmacontract.machine.frame.pointers import Pointer, number_of, pointer_to
from fmacontract.machine.frame.state import Cell, Machine
from fmacontract.machine.lifting import Unliftable
from semantics.formats import BOOL, DOUBLE, Integer, Type
from semantics.terms import Term, apply


def as_term(bits: Bits, type_: ValueType) -> Term:
    """A value that is passed, as one term. A vector's or an array's lanes are the operands of a `vector` term."""
    if type_.is_pointer:
        return pointer_to(integers.term_of(bits), type_.address_space)
    if type_.is_vector or type_.is_aggregate:
        return Term("vector", _lane_type(type_), tuple(bits.lanes(_lane_type(type_))), detail=type_)
    return bits.read(type_.element)


def _lane_type(type_: ValueType) -> Type:
    return type_.member(0).element if type_.is_aggregate else type_.element


def received(op: str, passed: Passed, args: tuple[Term, ...], detail: object) -> Term:
    """A term for a parameter or a call's result. That of a vector has the type of a lane."""
    type_ = passed.type
    return Term(op, Pointer(passed.width, type_.address_space) if type_.is_pointer else _lane_type(type_), args,
                detail=detail)


def as_bits(term: Term, type_: ValueType) -> Bits:
    if type_.is_pointer:
        return Bits.of(number_of(term))
    if type_.is_vector or type_.is_aggregate:
        return Bits.of(*(Term("lane", term.type, (term,), detail=lane) for lane in range(type_.length or type_.lanes)))
    return Bits.of(term)


def call(machine: Machine, name: str | None, callees: Mapping[str, Callee], is_tail: bool = False) -> None:
    callee = (callees.get(name) or library_routine(name)) if name else None
    top = machine.stack.top
    if callee is None or top is None or (machine.strict and callee.sets_errno and name not in callees):
        if machine.strict:
            what = f"to {name}, which the IR does not call" if name else "through a pointer"
            raise Unliftable(f"no model for a call or a jump {what}")
        _guessed_call(machine, name)
        return
    convention = machine.architecture.convention
    callee_stack = top if is_tail else top - convention.pushed
    if machine.strict and not machine.stack.is_aligned(callee_stack + convention.pushed, convention.stack_alignment):
        raise Unliftable(f"the stack is not aligned to {convention.stack_alignment} bytes at this call")
    prototype = callee.prototype
    placement = convention.argument_slots(prototype)
    arguments = tuple(as_term(bits, passed.type) for bits, passed in
                      zip(collect(machine, placement, callee_stack), prototype.parameters, strict=True))
    # The callee owns its arguments on the stack, too.
    ends = [slot.offset + slot.width // 8 for slots in placement for slot in slots if slot.register is None]
    lent = callee_stack + max([convention.pushed + convention.home_space, *ends])
    if machine.strict:
        machine.stack.check_lent(lent, is_tail)
        convention.check_call(machine)
    _spoil(machine, lent)
    provide(machine, convention.result_slots(prototype), _results(machine, callee, arguments))


def _results(machine: Machine, callee: Callee, arguments: tuple[Term, ...]) -> list[Bits]:
    if not callee.prototype.results:
        machine.happen(Term("call", BOOL, arguments, detail=callee))
        return []
    (result,) = callee.prototype.results
    if callee.op:
        machine.assume(f"{callee.name} is taken to be the standard routine")
        return [Bits.of(apply(callee.op, *arguments, to=result.type.element))]
    return [as_bits(machine.happen(received("call", result, arguments, callee)), result.type)]


def _guessed_call(machine: Machine, name: str | None) -> None:
    convention, contents = machine.architecture.convention, machine.contents
    arguments = [term for register in convention.float_arguments if register in contents
                 for term in floats_in(contents[register])]
    for register in convention.integer_arguments:
        if register in contents:
            machine.stack.forget_behind(contents[register])
    machine.happen(Term("guessed call", BOOL, tuple(arguments), detail=name))
    _spoil(machine, machine.stack.top)
    # GCC keeps values in registers that it knows a callee to leave alone. No other code reads them after a call.
    results = {*convention.float_results, convention.integer_result, *convention.integer_arguments}
    machine.contents |= {cell: bits for cell, bits in contents.items() if isinstance(cell, str) and cell not in results}


def _spoil(machine: Machine, stack_end: int | None) -> None:
    """A callee may write every register that it need not save, and the stack below `stack_end`."""
    architecture = machine.architecture
    kept: dict[Cell, Bits] = {}
    for cell, bits in machine.contents.items():
        if isinstance(cell, int) or cell == architecture.stack_pointer:
            kept[cell] = bits
        elif cell in architecture.convention.saved:
            kept[cell] = machine.after_call(cell, bits)
    machine.contents, machine.has_called = kept, True
    if stack_end is not None:
        machine.stack.spoil_below(stack_end)


def check_restored(machine: Machine) -> None:
    """At each return and tail call. The stack itself refuses a write to a return address that lies there."""
    architecture, convention = machine.architecture, machine.architecture.convention
    if architecture.stack_pointer and machine.stack.top != 0:
        raise Unliftable("the stack pointer is not restored")
    kept = dict(convention.saved)
    if convention.link_register:
        kept[convention.link_register] = architecture.register_width(convention.link_register)
    for register, width in kept.items():
        if register not in machine.contents and register != convention.link_register:
            continue
        if machine.get(register).cut(0, width).runs != machine.at_entry(register).cut(0, width).runs:
            raise Unliftable("the return address is lost" if register == convention.link_register
                             else f"{register} is not restored, though the caller relies on it")


def _possible_results(machine: Machine) -> Iterator[Term]:
    convention, contents = machine.architecture.convention, machine.contents
    for register in convention.float_results:
        floats = list(floats_in(contents[register])) if register in contents else []
        if not floats and register == convention.float_results[0]:
            # A constant, an argument or a loaded value shows no format, so it gets that of the function's arithmetic.
            fmt = next((term.type for term in reversed(machine.effects) if term.op == "fma"), DOUBLE)
            floats = [machine.get(register).cut(0, fmt.width).read(fmt)]
        yield from floats
    if convention.integer_result in contents:
        yield contents[convention.integer_result].cut(0, 8).read(Integer(8))  # A truth value sets no more.


def results(machine: Machine, prototype: Prototype | None) -> tuple[Term, ...]:
    """Without a prototype, the floats that the function has left where results go, and then any integer."""
    convention = machine.architecture.convention
    if prototype is None:
        return tuple(_possible_results(machine))
    return tuple(as_term(bits, passed.type)
                 for bits, passed in zip(convention.leave(machine, prototype), prototype.results, strict=True))
