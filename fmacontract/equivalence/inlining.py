"""A call that both sides make is an event. One that a side has inlined is run, on both."""

from collections import Counter
from collections.abc import Callable

from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32
from fmacontract.ir.execution.signatures import unmodelled_promises
from fmacontract.ir.instructions import Call
from fmacontract.ir.model import Function
from fmacontract.ir.modes import FLAG_ATTRIBUTES

_MODE_ATTRIBUTES = (DENORMAL, DENORMAL_F32, *FLAG_ATTRIBUTES)


def inliner(source: Function, target: Function) -> Callable[[Call], Function | None] | None:
    ours, theirs = _calls(source), _calls(target)
    if ours == theirs:
        return None
    bodies = {
        (function.module, function.name): function
        for side in (source, target)
        for function in side.module.functions
        if function not in (source, target) and not function.is_machine_code
    }

    def body_for(call: Call) -> Function | None:
        callee = bodies.get((call.function.module, call.callee or ""))
        is_kept = ours[call.callee, call.convention] == theirs[call.callee, call.convention] > 0
        if callee and call.function is target and _promises(callee, call) and not ours[call.callee, call.convention]:
            return callee if _runs_in_place(callee, call) and _is_called_within(source, callee.name) else None
        return callee if callee and not is_kept and _runs_in_place(callee, call) else None

    return body_for


def _calls(function: Function) -> Counter[tuple[str | None, str]]:
    return Counter((call.callee, call.convention) for call in function.instructions() if isinstance(call, Call))


def _promises(callee: Function, call: Call) -> bool:
    """Whether running it in place would lose something that can make the call undefined."""
    values = [*(parameter.attributes for parameter in callee.parameters), *call.qualifiers.operands]
    return call.effects != callee.effects or any(map(unmodelled_promises, values))


def _is_called_within(function: Function, name: str) -> bool:
    defined = {other.name: other for other in function.module.functions}
    seen, waiting = set[str | None](), [function]
    while waiting:
        callees = {callee for callee, _ in _calls(waiting.pop())} - seen
        seen |= callees
        waiting += [defined[callee] for callee in callees if callee in defined]
    return name in seen


def _runs_in_place(callee: Function, call: Call) -> bool:
    caller = call.function
    return (
        callee is not caller
        and not callee.is_replaceable
        and callee.convention == call.convention
        and not callee.variadic
        and callee.return_type is call.type
        and [value.type for value in callee.parameters] == [value.type for value in call.operands]
        and not any(parameter.attributes.by_value for parameter in callee.parameters)
        and all(callee.attributes.get(name) == caller.attributes.get(name) for name in _MODE_ATTRIBUTES)
    )
