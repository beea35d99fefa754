"""Where AMDGPU's calling conventions put a leaf function's arguments and its result."""

from collections.abc import Iterator

from fmacontract.ir.bits import Bits
from fmacontract.machine.amdgpu.lane import Lane
from fmacontract.machine.amdgpu.registers import Register
from fmacontract.machine.lifting import Argument, Shape, Signature, Unliftable
from semantics.formats import BFLOAT, FLOAT, HALF, Format, Integer, Type
from semantics.terms import Term, apply, inputs_of

SHADERS = frozenset(f"amdgpu_{stage}" for stage in ("vs", "gs", "ps", "cs", "hs", "es", "ls"))
_CALLABLE = ("ccc", "fastcc", "coldcc")
_LAST_ARGUMENT_VGPR = 31  # It carries the work-item ids, unless the function is amdgpu_gfx.
# The scalar registers that carry implicit inputs, unless an attribute says that the function does not need them.
_IMPLICIT_INPUTS = (("dispatch-ptr", 2), ("queue-ptr", 2), ("implicitarg-ptr", 2), ("dispatch-id", 2),
                    ("workgroup-id-x", 1), ("workgroup-id-y", 1), ("workgroup-id-z", 1), ("lds-kernel-id", 1))


def place_arguments(machine: Lane, signature: Signature) -> list[Bits]:
    """Fills the registers, and returns the words that are passed on the stack."""
    scalars, vectors = _argument_registers(machine, signature)
    stack = []
    for argument in signature.arguments:
        if _is_pixel_input(argument, signature) and "unused" in argument.attributes:
            continue
        for word in _words(argument, machine.cpu.generation):
            scalar = "inreg" in argument.attributes
            register = next(scalars if scalar else vectors, None)
            if scalar and signature.convention in _CALLABLE:  # Only these go on to the vector registers.
                register = register or next(vectors, None)
            if register:
                machine.write(register, 0, word)
            else:
                stack.append(word)
    return stack


def _is_pixel_input(argument: Argument, signature: Signature) -> bool:
    """A pixel shader's inputs get registers only if they are used, unless an attribute asks for them all."""
    return (signature.convention == "amdgpu_ps" and "inreg" not in argument.attributes
            and not signature.attributes.get("InitialPSInputAddr", "").startswith("65535"))


def check_placement(signature: Signature, outputs: tuple[Term, ...]) -> None:
    """Had llc found an input unused after all, the later ones would have moved, and one would now go unread."""
    read = inputs_of(outputs) if signature.convention == "amdgpu_ps" else {}
    for argument in signature.arguments:
        placed = _is_pixel_input(argument, signature) and "unused" not in argument.attributes
        unread = not any(lane.detail in read for lane in argument.lanes)
        if placed and (unread or "InitialPSInputAddr" in signature.attributes):
            raise Unliftable("a pixel shader whose inputs' registers cannot be told from its IR")


def _argument_registers(machine: Lane, signature: Signature) -> tuple[Iterator[Register], Iterator[Register]]:
    if signature.convention in SHADERS:
        scalars, vectors = range(44), range(136)
    elif signature.convention == "amdgpu_gfx":
        scalars, vectors = range(4, 30), range(_LAST_ARGUMENT_VGPR + 1)
    elif signature.convention in _CALLABLE:
        scalars, vectors = range(30), range(_LAST_ARGUMENT_VGPR)
    else:
        raise Unliftable(f"the calling convention {signature.convention}")
    taken = _implicit_scalars(machine, signature) if signature.convention in _CALLABLE else set()
    return (Register("s", n) for n in scalars if n not in taken), (Register("v", n) for n in vectors)


def _implicit_scalars(machine: Lane, signature: Signature) -> set[int]:
    """The scratch buffer's descriptor, where scratch is not flat, then the implicit inputs in their fixed places."""
    flat_scratch = machine.cpu.generation >= 11 or "mov64" in machine.cpu.features
    taken = set() if flat_scratch else set(range(4))
    first = 4
    for name, count in _IMPLICIT_INPUTS:
        if f"amdgpu-no-{name}" not in signature.attributes:
            taken.update(range(first, first + count))
        first += count
    return taken


def _promoted(element: Type, generation: int) -> bool:
    """Before gfx8, a 16-bit value travels in a word of its own, and a half as a float."""
    return generation < 8 and element.width == 16


def _words(argument: Argument, generation: int) -> list[Bits]:
    element = argument.shape.element
    if _promoted(element, generation) and element == HALF:
        return [Bits.of(apply("fpext", lane, to=FLOAT)) for lane in argument.lanes]
    if _promoted(element, generation) and element == BFLOAT:
        return [Bits.join([Bits.number(0, 16), Bits.of(lane)]) for lane in argument.lanes]
    _check(argument.shape)
    together = element.width == 16 and not _promoted(element, generation)
    parts = [argument.bits()] if together or not argument.shape.count else [Bits.of(lane) for lane in argument.lanes]
    return [word for part in parts for word in _padded(part, argument).split(32)]


def _padded(bits: Bits, argument: Argument) -> Bits:
    width = -(-bits.width // 32) * 32
    if width == bits.width:
        return bits
    return Bits.join([bits, Bits.undefined(f"the register above {argument.lanes[-1].label}", width - bits.width)])


def _check(shape: Shape) -> None:
    element = shape.element
    if element.width not in (16, 32, 64) and (shape.count or element.width not in (1, 8)):
        raise Unliftable(f"an argument or a result with elements of type {element}")


def read_result(machine: Lane, signature: Signature) -> tuple[Term, ...]:
    shape, element = signature.result, signature.result.element
    _check(shape)
    promoted = _promoted(element, machine.cpu.generation)
    stride = element.width if element.width >= 16 and not promoted else 32
    words = -(-stride * shape.lanes // 32)
    shader = signature.convention in SHADERS
    if words > 32 and not shader:
        raise Unliftable("a result that is returned in memory")
    # Shaders return integers in scalar registers, and llc takes doubles and packed bfloats for integers.
    packed_bfloats = element == BFLOAT and shape.lanes > 1 and not promoted
    in_scalars = shader and (isinstance(element, Integer) or element.width == 64 or packed_bfloats)
    bits = machine.read(Register("s" if in_scalars else "v", 0, words))
    return tuple(_lane(machine, bits.cut(stride * lane, stride), element, promoted) for lane in range(shape.lanes))


def _lane(machine: Lane, bits: Bits, element: Type, promoted: bool) -> Term:
    if not isinstance(element, Format):
        return bits.read(element)
    if promoted and element == HALF:
        return _narrowed(machine.path.floating(bits, FLOAT, operand=False))
    return machine.path.floating(bits.cut(16, 16) if promoted else bits, element, operand=False)


def _narrowed(value: Term) -> Term:
    """The half that a returned float stands for: the one that was widened, or else what the caller rounds it to."""
    wrappers = []
    inner = value
    while inner.op in ("fneg", "fabs"):
        wrappers.append(inner)
        inner = inner.args[0]
    if inner.op != "fpext" or inner.args[0].type != HALF:
        return apply("fptrunc", value, to=HALF, label="the caller's conversion of the returned float to half")
    narrow = inner.args[0]
    for wrapper in reversed(wrappers):
        narrow = apply(wrapper.op, narrow, label=wrapper.label)
    return narrow
