"""Sizes, alignments and offsets in memory, by a module's data layout."""

from functools import cache

from fmacontract.ir.types import TypeKind, ValueType

# LLVM's defaults, in bits.
_ALIGNMENTS = {"i1": 8, "i8": 8, "i16": 16, "i32": 32, "i64": 32, "f16": 16, "f32": 32, "f64": 64, "f128": 128,
               "v64": 64, "v128": 128}


class Unsized(Exception):
    """A type whose size is not known here."""


class Layout:
    """Sizes and alignments are in bytes, widths in bits."""

    def __init__(self, specification: str) -> None:
        self.is_big_endian = False
        self._alignments = dict(_ALIGNMENTS)
        self._pointers = {0: (64, 64, 64)}  # Width, alignment and the width of an index.
        self._structs: dict[ValueType, tuple[tuple[int, ...], int, int]] = {}
        for part in specification.split("-"):
            self._read(*part.split(":"))

    def _read(self, name: str, *fields: str) -> None:
        letter, number = name[:1], name[1:]
        sizes = [int(field) for field in fields if field.isdecimal()]
        if name == "E":
            self.is_big_endian = True
        elif letter == "p" and len(sizes) >= 2:
            space = int("".join(filter(str.isdecimal, number)) or 0)
            self._pointers[space] = sizes[0], sizes[1], sizes[3] if len(sizes) > 3 else sizes[0]
        elif letter in ("i", "f", "v") and number.isdecimal() and sizes:
            self._alignments[name] = sizes[0]

    def pointer_width(self, address_space: int = 0) -> int:
        return self._pointers.get(address_space, self._pointers[0])[0]

    def index_width(self, address_space: int = 0) -> int:
        """The width in which offsets are added to an address."""
        return self._pointers.get(address_space, self._pointers[0])[2]

    def stored_size(self, type_: ValueType) -> int:
        """How many bytes a store writes."""
        if type_.is_number and not type_.scalable:
            return (type_.element.stored_width * type_.lanes + 7) // 8
        if type_.is_pointer:
            return self.pointer_width(type_.address_space) // 8
        if type_.kind is TypeKind.ARRAY:
            return type_.length * self.size(type_.members[0])
        if type_.kind is TypeKind.STRUCT:
            return self._struct(type_)[1]
        raise Unsized(type_.text)

    def size(self, type_: ValueType) -> int:
        """The distance between neighbours in an array."""
        return _rounded_up(self.stored_size(type_), self.alignment(type_))

    def alignment(self, type_: ValueType) -> int:
        if type_.is_pointer:
            return max(self._pointers.get(type_.address_space, self._pointers[0])[1] // 8, 1)
        if type_.kind is TypeKind.ARRAY:
            return self.alignment(type_.members[0])
        if type_.kind is TypeKind.STRUCT:
            return self._struct(type_)[2]
        if not type_.is_number:
            raise Unsized(type_.text)
        width = type_.element.stored_width * type_.lanes
        if type_.is_vector or type_.is_float:
            natural = 1 << (width - 1).bit_length()
            return max(self._alignments.get(f"{'v' if type_.is_vector else 'f'}{width}", natural) // 8, 1)
        # An integer takes the alignment of the next wider one that is listed, or else of the widest.
        listed = sorted(int(name[1:]) for name in self._alignments if name[0] == "i")
        return max(self._alignments[f"i{next((known for known in listed if known >= width), listed[-1])}"] // 8, 1)

    def offset(self, aggregate: ValueType, index: int) -> int:
        if aggregate.kind is TypeKind.STRUCT:
            return self._struct(aggregate)[0][index]
        return index * self.size(aggregate.members[0])

    def _struct(self, struct: ValueType) -> tuple[tuple[int, ...], int, int]:
        """The offsets of its fields, its size and its alignment."""
        if struct not in self._structs:
            offsets, end, widest = [], 0, 1
            for member in struct.members:
                alignment = 1 if struct.is_packed else self.alignment(member)
                offsets.append(_rounded_up(end, alignment))
                end, widest = offsets[-1] + self.size(member), max(widest, alignment)
            self._structs[struct] = tuple(offsets), _rounded_up(end, widest), widest
        return self._structs[struct]


@cache
def layout_of(specification: str) -> Layout:
    return Layout(specification)


def _rounded_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
