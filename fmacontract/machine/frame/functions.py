"""Lifts one function's machine code into the typed program."""

from collections.abc import Mapping
from dataclasses import replace

from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32, NO_ATTRIBUTES, ValueAttributes
from fmacontract.ir.instructions import Address, Alloca, Call, Load, MemoryAccess, Phi, Store
from fmacontract.ir.layout import Layout
from fmacontract.ir.model import Function, Global, GlobalAddress, Instruction, Module, Origin, Parameter, Value
from fmacontract.ir.names import spelled
from fmacontract.ir.places import Place
from fmacontract.ir.types import VOID, TypeKind, ValueType, struct_type
from fmacontract.machine.frame.architecture import Architecture
from fmacontract.machine.frame.conventions import Passed, Prototype
from fmacontract.machine.frame.emission import GUESSED, PRIVATE, Emitter
from fmacontract.machine.frame.library import Callee, routines_for
from fmacontract.machine.frame.running import run
from fmacontract.machine.lifting import Unliftable
from fmacontract.machine.listings import Line, Listing

_MODELLED_PASSING = frozenset({"zeroext", "signext", "inreg", "sret", "byref"})


class MachineOrigin(Origin):
    def __init__(self, listing: Listing, lines: list[Line | None]) -> None:
        self.listing, self._lines = listing, lines

    def code(self, instruction: Instruction) -> Line | None:
        """The machine instruction, with its address. Phis and parameters come from none."""
        return self._lines[instruction.start]

    def line(self, instruction: Instruction) -> int:
        code = self.code(instruction)
        return code.number if code else 0

    def text(self, instruction: Instruction) -> str:
        code = self.code(instruction)
        return code.text if code else ""

    def place(self, instruction: Instruction) -> Place | None:
        code = self.code(instruction)
        return self.listing.place_of(code) if code else None

    def variable_names(self, function: Function) -> dict[Value, str]:
        """A parameter is named after its register, and its lane or type where the register is read in several ways."""
        known = self.listing.parameter_names()
        names: dict[Value, str] = {}
        for parameter in function.parameters:
            register, _, part = parameter.name.partition(".")
            if register in known:
                names[parameter] = f"{known[register]}.{part}" if part else known[register]
        return names


def lift(listing: Listing, architecture: Architecture, prototype: Prototype | None = None, *,
         strict: bool = False) -> Function:
    """Only a `strict` lift may raise Unliftable for the code. Without a prototype, registers are the parameters."""
    function = Function(listing.title or listing.name, Module(""), convention=GUESSED)
    if prototype is not None:
        results = tuple(passed.type for passed in prototype.results)
        function.convention = prototype.convention
        function.return_type = struct_type(results, False) if len(results) > 1 else (*results, VOID)[0]
        function.parameters = [Parameter(spelled("%", passed.name or f"p{index}"), passed.type)
                               for index, passed in enumerate(prototype.parameters)]
    _fill(function, listing, architecture, prototype, strict, {})
    function.module.symbols = {name: _global(name, listing) for name in _symbols(function)}
    return function


def _global(name: str, listing: Listing) -> Global:
    """With its contents, if it is a constant table. A whole section holds other things too."""
    data = None if name.startswith(".") and not name.startswith(PRIVATE) else listing.data.get(name)
    return Global(name) if data is None else Global(name, len(data), is_constant=True, data=data)


def lift_like(source: Function, listing: Listing, architecture: Architecture) -> Function:
    """Strictly, as a function of the same signature and attributes, that calls what `source` calls.

    The denormal modes are left out, for a lifter to set where the instructions choose their own.
    """
    own = source.module
    values = (value for step in source.instructions() for value in (step, *step.operands))
    if own.layout.pointer_width() != architecture.pointer_width and any(value.type.is_pointer for value in values):
        raise Unliftable(f"the IR's pointers have {own.layout.pointer_width()} bits, and the code's do not")
    module = Module(own.name, triple=own.triple, datalayout=own.datalayout, symbols=own.symbols)
    attributes = {key: value for key, value in source.attributes.items() if key not in (DENORMAL, DENORMAL_F32)}
    function = Function(source.name, module, return_type=source.return_type, convention=source.convention,
                        attributes=attributes)
    function.parameters = [Parameter(value.spelling, value.type, value.text, value.attributes)
                           for value in source.parameters]
    if "noredzone" in source.attributes:
        architecture.convention.red_zone = 0
    named_in_source = _symbols(source)
    if named_in_source:
        listing = replace(listing, inputs=_variables_read_as_inputs(own, named_in_source))
    _fill(function, listing, architecture, prototype_of(source, architecture), True, _callees(source, architecture))
    _mark_volatile(source, function)
    named_in_code, pools = _symbols(function), {}
    _check_variables_named(own, named_in_source - named_in_code)
    for name in sorted(named_in_code):
        if name in own.symbols:
            _check_table(own.symbols[name], listing)
        elif name in listing.data and _is_only_chosen_from(function, name, len(listing.data[name])):
            pools[name] = Global(name, len(listing.data[name]), is_constant=True, data=listing.data[name])
        else:
            raise Unliftable(f"no model for '{name}', which the IR does not have")
    if pools:
        module.symbols = {**own.symbols, **pools}
    return function


def _callees(source: Function, architecture: Architecture) -> dict[str, Callee]:
    callees: dict[str, Callee] = {}
    layout = source.module.layout
    for call in source.instructions():
        if isinstance(call, Call) and call.callee and not call.intrinsic and not call.type.is_aggregate:
            if call.is_variadic:
                raise Unliftable(f"no model for passing variable arguments to {call.callee}")
            parameters = tuple(_passed(value.type, call.qualifiers.operand(index), architecture, layout)
                               for index, value in enumerate(call.arguments))
            results = _results(call.type, call.qualifiers.result, architecture, layout)
            callee = Callee(call.callee, Prototype(parameters, results, call.convention), model=call)
            if callees.get(call.callee, callee).prototype != callee.prototype:
                raise Unliftable(f"no model for calls to {call.callee} that pass their arguments in different ways")
            callees[call.callee] = callee
    return routines_for({step.op for step in source.instructions()}) | callees


def _check_variables_named(module: Module, unnamed: set[str]) -> None:
    """A compiler may know all that happens to a private variable, and may reach an alias by its other name."""
    for name in sorted(unnamed):
        variable = module.symbols.get(name)
        if variable is None or variable.is_function or variable.is_constant:
            continue
        if variable.is_private or not variable.is_distinct:
            raise Unliftable(f"the code does not name '{name}', which may be an alias or have been optimised away")


def _variables_read_as_inputs(module: Module, names: set[str]) -> frozenset[str]:
    """A linked file may define what the IR only declares, and the IR is judged for any contents."""
    used = [module.symbols[name] for name in sorted(names) if name in module.symbols]
    for variable in used:
        if variable.is_thread_local:
            raise Unliftable(f"no model for the thread's own variable '{variable.name}'")
    return frozenset(variable.name for variable in used if variable.data is None or not variable.is_constant)


def _mark_volatile(source: Function, code: Function) -> None:
    """Code does not say which accesses are volatile. So of the loads, and of the stores, all must be or none."""
    for kind, name in ((Load, "load"), (Store, "store")):
        marks = {step.is_volatile for step in source.instructions() if isinstance(step, kind) and not _is_local(step)}
        if True not in marks:
            continue
        accesses = [step for step in code.instructions() if isinstance(step, kind)]
        is_whole = len({access.start for access in accesses}) == len(accesses)
        if False in marks or not is_whole:
            raise Unliftable(f"no model for a volatile {name} beside a plain one, or in several parts")
        for access in accesses:
            access.is_volatile = True


def _is_local(access: MemoryAccess) -> bool:
    base = access.address
    while isinstance(base, Address):
        base = base.base
    return isinstance(base, Alloca)


def _is_only_chosen_from(function: Function, pool: str, size: int) -> bool:
    """Whether addresses in a pool only pass through phis and selects into loads that stay within it.

    That is how a choice between two constants is compiled. Any other use could tell the pool from the IR's own data.
    """
    reaching = [(user, operand.offset) for user in function.instructions() for operand in user.operands
                if isinstance(operand, GlobalAddress) and operand.symbol == pool]
    seen: set[tuple[Value, int]] = set()
    while reaching:
        user, offset = reaching.pop()
        if isinstance(user, Load):
            if not 0 <= offset <= size - function.module.layout.stored_size(user.type):
                return False
        elif not isinstance(user, Phi) and user.op != "select":
            return False
        elif (user, offset) not in seen:
            seen.add((user, offset))
            reaching += [(following, offset) for following in user.users]
    return True


def _check_table(table: Global, listing: Listing) -> None:
    """An indexed load reads the IR's table, so the code's must be the same."""
    if table.is_constant and table.data is not None:
        found = (listing.data.read(name, 0, len(table.data)) for name in (table.name, PRIVATE + table.name))
        if table.data not in found:
            raise Unliftable(f"the contents of '{table.name}' are not known to be those in the IR")


def prototype_of(function: Function, architecture: Architecture) -> Prototype:
    layout, parameters = function.module.layout, []
    for value in function.parameters:
        passed = _passed(value.type, value.attributes, architecture, layout)
        attributes = passed.attributes if value.users else passed.attributes | {"unused"}
        parameters.append(Passed(passed.type, passed.width, attributes, value.name))
    results = _results(function.return_type, function.result_attributes, architecture, layout)
    return Prototype(tuple(parameters), results, function.convention)


def _results(type_: ValueType, attributes: ValueAttributes, architecture: Architecture,
             layout: Layout) -> tuple[Passed, ...]:
    if type_.kind is TypeKind.STRUCT:
        return tuple(_passed(member, NO_ATTRIBUTES, architecture, layout) for member in type_.members)
    return () if type_ is VOID else (_passed(type_, attributes, architecture, layout),)


def _passed(type_: ValueType, attributes: ValueAttributes, architecture: Architecture, layout: Layout) -> Passed:
    if attributes.by_value is not None:
        raise Unliftable("no model for passing a structure by value")
    if unknown := attributes.passing - _MODELLED_PASSING:
        raise Unliftable(f"no model for passing a value as {min(unknown)}")
    if type_.is_pointer:
        width = layout.pointer_width(type_.address_space) if type_.address_space else architecture.pointer_width
        return Passed(type_, width, attributes.passing)
    if architecture.convention.passes_arrays and type_.kind is TypeKind.ARRAY and type_.length:
        member = type_.member(0)
        if member.is_float and not member.is_vector:
            return Passed(type_, member.element.width * type_.length)
    if not type_.is_number or type_.scalable:
        raise Unliftable(f"no model for passing {type_}")
    return Passed(type_, type_.element.width * type_.lanes, attributes.passing)


def _fill(function: Function, listing: Listing, architecture: Architecture, prototype: Prototype | None,
          strict: bool, callees: Mapping[str, Callee]) -> None:
    trace = run(listing, architecture, prototype, strict, callees)
    Emitter(trace, function).emit()
    module = function.module
    module.functions = [function]
    module.origin = MachineOrigin(listing, [line for _, line in trace.machine.timeline])
    function.is_machine_code, function.caveats = True, tuple(trace.machine.caveats)


def _symbols(function: Function) -> set[str]:
    return {operand.symbol for instruction in function.instructions() for operand in instruction.operands
            if isinstance(operand, GlobalAddress)}
