"""The denormal modes that a function's code really runs in, which may not be those that its IR declares."""

from dataclasses import replace

from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32
from fmacontract.ir.model import Function
from fmacontract.ir.modes import Mode
from fmacontract.machine.lifting import Unliftable
from semantics.environment import FLUSH, IEEE, DenormalMode, Environment
from semantics.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format

# A denormal attribute describes the hardware's state, and for these formats no state flushes.
_NEVER_FLUSHED = {"x86": {HALF, BFLOAT}, "nvptx": {HALF, BFLOAT, DOUBLE}, "riscv": {HALF, BFLOAT, FLOAT, DOUBLE}}
# On AArch64 half has a switch of its own, FZ16. The attribute does not set it, and conversions ignore it.
FZ16_IS_CLEAR = "FZ16, AArch64's own switch for flushing half, is taken to be clear"


def formats_of(function: Function) -> set[Format]:
    values = (value for step in function.instructions() for value in (step, *step.operands))
    return {value.type.scalar for value in values if isinstance(value.type.scalar, Format)}


def is_same(left: Environment, right: Environment) -> bool:
    return left is right or all(left.mode(fmt) == right.mode(fmt) for fmt in (FLOAT, DOUBLE))


def with_modes(environment: Environment, general: DenormalMode, single: DenormalMode) -> Environment:
    changed = replace(environment, denormal=general, denormal_f32=None if single == general else single)
    return environment if is_same(changed, environment) else changed


def realised(function: Function, mode: Mode) -> Environment:
    """The function's mode, as far as the hardware has it. Blaming the compiler for the rest would be a false alarm."""
    declared, architecture = mode.environment, mode.target.arch
    general, single = declared.denormal, declared.mode(FLOAT)
    if general == single == IEEE:
        return declared
    formats = formats_of(function)
    never = {HALF} if architecture == "aarch64" else _NEVER_FLUSHED.get(architecture, set())
    if general != IEEE and (unflushed := formats & never - {FLOAT}):
        if formats - unflushed - {FLOAT}:
            raise Unliftable(f"no model for flushing double but not {min(map(str, unflushed))}")
        general = IEEE
    if FLOAT in never:
        single = IEEE
    elif architecture == "nvptx":
        single = FLUSH if single.output is FLUSH.output else IEEE
    return with_modes(declared, general, single)


def chosen_by(code: Function, environment: Environment) -> Environment:
    """Where instructions say for themselves whether they flush, the lifter has put that in the attributes."""
    general, single = code.attributes.get(DENORMAL), code.attributes.get(DENORMAL_F32)
    if not (general or single):
        return environment
    return with_modes(environment, DenormalMode.parse(general) if general else environment.denormal,
                      DenormalMode.parse(single) if single else environment.mode(FLOAT))


def caveats_of(function: Function, mode: Mode, judged: Environment) -> tuple[str, ...]:
    if is_same(judged, mode.environment):
        return ()
    nearest = f"judged under {judged}, the nearest that this hardware has to {mode.environment}"
    return (nearest, FZ16_IS_CLEAR) if mode.target.arch == "aarch64" and HALF in formats_of(function) else (nearest,)
