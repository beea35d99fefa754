"""A function of the IR with its mode: the unit that is compiled, lifted and judged."""

from dataclasses import dataclass, replace

from fmacontract.frontends.llvm.compiling import CompilerInput
from fmacontract.ir.execution.loops import Loop, Unexecutable, schedule
from fmacontract.ir.model import Function, Module
from fmacontract.ir.modes import Mode, Modes
from fmacontract.machine.lifters import LIFTERS
from fmacontract.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Compiland:
    function: Function
    mode: Mode

    @classmethod
    def of(cls, function: Function, mode: Mode) -> "Compiland":
        """An AMD CPU alone implies the HSA triple, under which llc aborts on a graphics function."""
        is_graphics = function.convention.startswith("amdgpu_") and function.convention != "amdgpu_kernel"
        if is_graphics and mode.target.triple.endswith("amdhsa"):
            mode = replace(mode, target=replace(mode.target, triple="amdgcn--"))
        return cls(function, mode)

    @property
    def text(self) -> str:
        """A module that gives this function to a compiler."""
        return CompilerInput(self.function.module).text({self.function: self.mode}).strip() + "\n"


def compilands(module: Module, modes: Modes) -> list[Compiland]:
    """The functions that have floating-point values."""
    subjects = [Compiland.of(function, modes.of(function)) for function in filter(computes, module.functions)]
    for subject in subjects:
        require_target(subject.mode)
    return subjects


def require_target(mode: Mode) -> None:
    if mode.target.arch == "generic":
        raise InputError("a compiler needs a target: name one with --mcpu or --mtriple")


def require_lifter(mode: Mode) -> None:
    require_target(mode)
    if mode.target.arch not in LIFTERS:
        raise InputError(f"{mode.target.arch} code cannot be checked")


def computes(function: Function) -> bool:
    return any(value.type.is_float for step in function.instructions() for value in (step, *step.operands))


def only_computes(function: Function) -> bool:
    """One block of arithmetic, from numbers to a number."""
    *body, last = function.blocks[0].instructions
    return (len(function.blocks) == 1 and function.result is not None and not function.module.is_snippet
            and all(step.is_arithmetic for step in body) and last.op == "ret"
            and all(value.type.is_number and not value.type.scalable for value in (*function.parameters, *body)))


def has_loop(function: Function) -> bool:
    try:
        return any(isinstance(item, Loop) for item in schedule(function))
    except Unexecutable:  # A loop with several entries.
        return True
