"""The types of values. Each is made once, by the functions here, so types are compared by identity."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from semantics.formats import Format, Type


class TypeKind(Enum):
    NUMBER = auto()  # A float or an integer, or a vector of them.
    POINTER = auto()
    ARRAY = auto()
    STRUCT = auto()
    VOID = auto()
    OTHER = auto()  # Without a model: tokens, ppc_fp128, vectors of pointers and the like.


@dataclass(frozen=True, eq=False, slots=True)
class ValueType:
    """`scalar` is None for all but numbers. Structures with the same members are one type, whatever their names."""

    text: str
    scalar: Type | None
    lanes: int = 1  # The least number, where scalable.
    is_vector: bool = False
    scalable: bool = False
    kind: TypeKind = TypeKind.NUMBER
    members: tuple["ValueType", ...] = ()  # A structure's fields, or an array's one element type.
    length: int = 0  # How many members an aggregate has.
    is_packed: bool = False
    address_space: int = 0

    @property
    def element(self) -> Type:
        assert self.scalar is not None
        return self.scalar

    @property
    def is_number(self) -> bool:
        return self.scalar is not None

    @property
    def is_float(self) -> bool:
        return isinstance(self.scalar, Format)

    @property
    def is_pointer(self) -> bool:
        return self.kind is TypeKind.POINTER

    @property
    def is_aggregate(self) -> bool:
        return self.kind in (TypeKind.ARRAY, TypeKind.STRUCT)

    def member(self, index: int) -> "ValueType":
        return self.members[index if self.kind is TypeKind.STRUCT else 0]

    def __str__(self) -> str:
        return self.text


VOID = ValueType("void", None, kind=TypeKind.VOID)
# Also what is not a number, in a module that was read for its arithmetic alone.
OTHER = ValueType("a type without arithmetic", None, kind=TypeKind.OTHER)


def value_type(scalar: Type, lanes: int | None = None, scalable: bool = False) -> ValueType:
    """`lanes` is None for a scalar."""
    return _number_type(scalar, lanes, scalable)


@cache
def _number_type(scalar: Type, lanes: int | None, scalable: bool) -> ValueType:
    if lanes is None:
        return ValueType(str(scalar), scalar)
    count = f"vscale x {lanes}" if scalable else lanes
    return ValueType(f"<{count} x {scalar}>", scalar, lanes, True, scalable)


def with_element(shape: ValueType, scalar: Type) -> ValueType:
    return value_type(scalar, shape.lanes if shape.is_vector else None, shape.scalable)


@cache
def pointer_type(address_space: int, /) -> ValueType:
    text = f"ptr addrspace({address_space})" if address_space else "ptr"
    return ValueType(text, None, kind=TypeKind.POINTER, address_space=address_space)


POINTER = pointer_type(0)


@cache
def array_type(element: ValueType, length: int, /) -> ValueType:
    return ValueType(_short(f"[{length} x {element}]"), None, kind=TypeKind.ARRAY, members=(element,), length=length)


@cache
def struct_type(members: tuple[ValueType, ...], is_packed: bool, /) -> ValueType:
    text = "{ " + ", ".join(member.text for member in members) + " }"
    return ValueType(_short(f"<{text}>" if is_packed else text), None, kind=TypeKind.STRUCT, members=members,
                     length=len(members), is_packed=is_packed)


@cache
def unmodelled_type(text: str, /) -> ValueType:
    return ValueType(text, None, kind=TypeKind.OTHER)


def _short(text: str) -> str:
    """Written out, nested named structures can grow exponentially."""
    return text if len(text) <= 400 else text[:400] + "..."
