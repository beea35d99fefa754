"""Where AMDGPU's calling conventions put a function's arguments and its result, and what they have it keep."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from fmacontract.ir.bits import Bits
from fmacontract.ir.model import Function
from fmacontract.machine.amdgpu.lifting.wave import LiftedLane
from fmacontract.machine.amdgpu.registers import GcnRegister
from fmacontract.machine.frame import integers
from fmacontract.machine.frame.conventions import Convention, Passed, Prototype
from fmacontract.machine.frame.state import Machine
from fmacontract.machine.gpu.words import PAIR_WIDTH, pair_cell
from fmacontract.machine.lifting import Unliftable
from semantics.formats import BFLOAT, BOOL, FLOAT, HALF, Format, Integer, Type
from semantics.poison import poison_if
from semantics.terms import Term, apply

SHADERS = frozenset(f"amdgpu_{stage}" for stage in ("vs", "gs", "ps", "cs", "hs", "es", "ls"))
_CALLABLE = ("ccc", "fastcc", "coldcc")
_LAST_ARGUMENT_VGPR = 31  # It carries the work-item ids, unless the function is amdgpu_gfx.
# The scalar registers that carry implicit inputs, unless an attribute says that the function does not need them.
_IMPLICIT_INPUTS = (("dispatch-ptr", 2), ("queue-ptr", 2), ("implicitarg-ptr", 2), ("dispatch-id", 2),
                    ("workgroup-id-x", 1), ("workgroup-id-y", 1), ("workgroup-id-z", 1), ("lds-kernel-id", 1))
_SAVED_VECTORS = [pair_cell("v", index) for index in range(40, 256, 2) if index // 8 % 2]
_SAVED_SCALARS = [pair_cell("s", index) for index in range(30, 106, 2)
                  if index < 40 or index // 8 % 2 == 0 or index > 103]
_SAVED_BY_GRAPHICS = [pair_cell("s", index) for index in (*range(4, 34, 2), *range(64, 106, 2))]


class GcnConvention(Convention):
    def __init__(self, lane_of: Callable[[Machine], LiftedLane], name: str, attributes: Mapping[str, str]) -> None:
        self._lane_of, self._name, self._attributes = lane_of, name, attributes
        self._saved: dict[str, int] = {}  # Without the registers that carry arguments.
        self.saved = self._saved
        if name not in SHADERS:
            scalars = _SAVED_BY_GRAPHICS if name == "amdgpu_gfx" else _SAVED_SCALARS
            self._saved |= dict.fromkeys((*_SAVED_VECTORS, *scalars), PAIR_WIDTH)

    def enter(self, machine: Machine, prototype: Prototype, arguments: Sequence[Bits]) -> None:
        lane = self._lane_of(machine)
        lane.switch_on()
        scalars, vectors = self._argument_registers(lane)
        stack_offset = 0
        for passed, bits in zip(prototype.parameters, arguments, strict=True):
            if _is_pixel_input(passed.attributes, self._name, self._attributes) and "unused" in passed.attributes:
                continue
            for word in _words(passed, bits, lane.cpu.generation):
                is_scalar = "inreg" in passed.attributes
                register = next(scalars if is_scalar else vectors, None)
                if is_scalar and self._name in _CALLABLE:  # Only these go on to the vector registers.
                    register = register or next(vectors, None)
                if register:
                    lane.write(register, 0, word)
                    self._saved.pop(pair_cell(register.file, register.first), None)
                else:
                    machine.stack.write(stack_offset, word)
                    stack_offset += 4

    def _argument_registers(self, lane: LiftedLane) -> tuple[Iterator[GcnRegister], Iterator[GcnRegister]]:
        if self._name in SHADERS:
            scalars, vectors = range(44), range(136)
        elif self._name == "amdgpu_gfx":
            scalars, vectors = range(4, 30), range(_LAST_ARGUMENT_VGPR + 1)
        elif self._name in _CALLABLE:
            scalars, vectors = range(30), range(_LAST_ARGUMENT_VGPR)
        else:
            raise Unliftable(f"no model for the calling convention {self._name}")
        taken = self._implicit_scalars(lane) if self._name in _CALLABLE else set()
        return (GcnRegister("s", n) for n in scalars if n not in taken), (GcnRegister("v", n) for n in vectors)

    def _implicit_scalars(self, lane: LiftedLane) -> set[int]:
        """The scratch buffer's descriptor, where scratch is not flat, then the implicit inputs in their places."""
        flat_scratch = lane.cpu.generation >= 11 or "mov64" in lane.cpu.features
        taken = set() if flat_scratch else set(range(4))
        first = 4
        for name, count in _IMPLICIT_INPUTS:
            if f"amdgpu-no-{name}" not in self._attributes:
                taken.update(range(first, first + count))
            first += count
        return taken

    def leave(self, machine: Machine, prototype: Prototype) -> list[Bits]:
        if not machine.strict:
            return []
        lane = self._lane_of(machine)
        machine.require(lane.activity().read(BOOL))
        if len(prototype.results) > 1:
            raise Unliftable("no model for returning a structure")
        return [_result(lane, passed, self._name in SHADERS) for passed in prototype.results]


def _is_pixel_input(passing: frozenset[str], convention: str, attributes: Mapping[str, str]) -> bool:
    """A pixel shader's inputs get registers only if they are used, unless an attribute asks for them all."""
    return (convention == "amdgpu_ps" and "inreg" not in passing
            and not attributes.get("InitialPSInputAddr", "").startswith("65535"))


def check_placement(source: Function, lifted: Function) -> None:
    """Had llc found an input unused after all, the later ones would have moved, and one would now go unread."""
    for given, read in zip(source.parameters, lifted.parameters, strict=True):
        is_placed = given.users and _is_pixel_input(given.attributes.passing, source.convention, source.attributes)
        if is_placed and (not read.users or "InitialPSInputAddr" in source.attributes):
            raise Unliftable("a pixel shader whose inputs' registers cannot be told from its IR")


def _promoted(element: Type, generation: int) -> bool:
    """Before gfx8, a 16-bit value travels in a word of its own, and a half as a float."""
    return generation < 8 and element.width == 16


def _element(passed: Passed) -> Type:
    element = passed.type.scalar or Integer(passed.width)
    if element.width not in (16, 32, 64) and (passed.type.is_vector or element.width not in (1, 8)):
        raise Unliftable(f"no model for an argument or a result with elements of type {element}")
    return element


def _words(passed: Passed, bits: Bits, generation: int) -> list[Bits]:
    element = _element(passed)
    is_promoted = _promoted(element, generation)
    if is_promoted and element == HALF:
        return [Bits.of(apply("fpext", lane, to=FLOAT)) for lane in bits.lanes(element)]
    if is_promoted and element == BFLOAT:
        return [Bits.join([Bits.number(0, 16), lane]) for lane in bits.split(16)]
    if passed.extension and bits.width < 32:
        bits = integers.sign_extended(bits, 32) if passed.extension == "sign" else bits.resized(32)
    parts = bits.split(16) if is_promoted and passed.type.is_vector else [bits]
    return [word for part in parts for word in _padded(part, passed).split(32)]


def _padded(bits: Bits, passed: Passed) -> Bits:
    missing = -bits.width % 32
    return Bits.join([bits, Bits.undefined(f"the register above {passed.name}", missing)]) if missing else bits


def _result(lane: LiftedLane, passed: Passed, is_shader: bool) -> Bits:
    element, count = _element(passed), passed.type.lanes
    promoted = _promoted(element, lane.cpu.generation)
    stride = element.width if element.width >= 16 and not promoted else 32
    words = -(-stride * count // 32)
    if words > 32:
        raise Unliftable("no model for a result that is returned in memory")
    # Shaders return integers in scalar registers, and llc takes doubles and packed bfloats for integers.
    packed_bfloats = element == BFLOAT and count > 1 and not promoted
    in_scalars = is_shader and (isinstance(element, Integer) or element.width == 64 or packed_bfloats)
    bits = lane.read(GcnRegister("s" if in_scalars else "v", 0, words))
    if passed.extension and passed.width < 32:
        low = bits.cut(0, passed.width)
        promised = integers.sign_extended(low, 32) if passed.extension == "sign" else low.resized(32)
        # Not a fault of its own: where the IR's result is poison, llc need not extend it.
        return Bits.of(poison_if(integers.compare("ne", bits, promised), integers.term_of(low)))
    return Bits.of(*(_value(lane, bits.cut(stride * index, stride), element, promoted) for index in range(count)))


def _value(lane: LiftedLane, bits: Bits, element: Type, promoted: bool) -> Term:
    if not isinstance(element, Format):
        return bits.read(element)
    if promoted and element == HALF:
        return _narrowed(lane.path.floating(bits, FLOAT, operand=False))
    return lane.path.floating(bits.cut(16, 16) if promoted else bits, element, operand=False)


def _narrowed(value: Term) -> Term:
    """The half that a returned float stands for: the one that was widened, or else what the caller rounds it to."""
    wrappers = []
    inner = value
    while inner.op in ("fneg", "fabs"):
        wrappers.append(inner)
        inner = inner.args[0]
    if inner.op != "fpext" or inner.args[0].type != HALF:
        return apply("fptrunc", value, to=HALF)
    narrow = inner.args[0]
    for wrapper in reversed(wrappers):
        narrow = apply(wrapper.op, narrow)
    return narrow
