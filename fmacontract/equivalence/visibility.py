"""Which differences a caller is certain to see. Only those make a rewrite `wrong`."""

import re
from typing import NamedTuple

from fmacontract.equivalence.alignment import Alignment
from fmacontract.frontends.llvm.operands import atoms
from fmacontract.frontends.llvm.syntax import BINARY, CASTS
from fmacontract.frontends.llvm.types import NUMBER_TYPE, parse_type
from fmacontract.ir.model import Instruction, Parameter, Value
from fmacontract.ir.names import plain_name
from semantics.formats import BOOL, Format, Integer
from semantics.terms import Term, apply, comparison, constant

MAX_LATER_STORES = 500  # A store with more after it is taken as perhaps overwritten.

_MAY_TRAP = {"udiv", "sdiv", "urem", "srem"}
_ALWAYS_COMPLETES = (BINARY - _MAY_TRAP) | CASTS | {
    "load", "store", "alloca", "getelementptr", "freeze", "icmp", "fcmp", "select", "fneg", "extractvalue",
    "insertvalue", "extractelement", "insertelement", "ret"}
_CONSTANT_STEP = re.compile(rf"getelementptr(?: [a-z]+)*? ({NUMBER_TYPE}) , [^,]+ , i\d+ (-?\d{{1,18}})")
_NO_OBJECT = re.compile(r"(?:ptr|\*|\))\s+(?:null|undef|poison)\s*(?:,\s*(?:align|!)|$)", re.M)
_NOFPCLASS = re.compile(r"nofpclass\s*\(([^)]*)\)")
# In the order of the bits of LLVM's numeric mask.
_CLASSES = ("snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf")


class _Place(NamedTuple):
    base: Value | None  # None for a global or a constant address.
    offset: int | None
    size: int | None


def visible_users(alignment: Alignment) -> set[Instruction]:
    """In a function of one block that always runs to its end: returns, lasting stores and calls to the outside."""
    function = alignment.source
    if len(function.blocks) > 1 or not all(map(_completes, alignment.opaque)):
        return set()
    # A promise on the source's arithmetic can make it poison or undefined on the very input that differs.
    if any(i.is_arithmetic and ("noundef" in i.text or "nofpclass" in i.text) for i in function.instructions()):
        return set()
    visible = {i for i in function.instructions()
               if i.is_arithmetic and (i.op == "ret" or (function.module.is_snippet and not i.users))}
    later: dict[_Place, None] = {}
    for instruction in reversed(alignment.opaque):
        if instruction.op == "call" and not instruction.spelling:
            visible.add(instruction)
        elif instruction.op == "store":
            place = _place(instruction)
            if "volatile" in atoms(instruction) or (len(later) < MAX_LATER_STORES and _outlives_call(instruction, place)
                                                    and not any(_may_overlap(place, other) for other in later)):
                visible.add(instruction)
            later[place] = None
    return visible


def _outlives_call(store: Instruction, place: _Place) -> bool:
    if place.base is not None:
        return isinstance(place.base, Parameter) and not re.search(r"byval|read|dead_on", place.base.text)
    module = store.function.module
    spans = [module.globals.get(plain_name(word)) for word in atoms(store) if word[0] == "@"]
    return bool(spans) and all(span and not re.search(r"internal|private|constant", module.source(span))
                               for span in spans)


def _completes(instruction: Instruction) -> bool:
    if instruction.op in ("load", "store") and _NO_OBJECT.search(instruction.text):
        return False
    if instruction.op != "call":
        return instruction.op in _ALWAYS_COMPLETES
    module, callee = instruction.function.module, instruction.callee or ""
    declared = module.declarations.get(callee)
    text = instruction.text + (module.source(declared) if declared else "")
    # What attributes say of a callee may hide or forbid an argument.
    return bool(declared) and not callee.startswith("llvm.") and not re.search(
        r"nofpclass|noundef|noreturn|range|#|memory|read", text)


def _place(store: Instruction) -> _Place:
    words = atoms(store)
    first = next(word for word in words if word not in ("store", "atomic", "volatile"))
    stored = parse_type(first) if re.fullmatch(NUMBER_TYPE, first) else None
    size = -(-stored.lanes * stored.element.width // 8) if stored and not stored.scalable else None
    local = store.operands and "," in words and store.operands[-1].spelling in words[words.index(","):]
    base, offset = (store.operands[-1], 0) if local else (None, None)
    while isinstance(base, Instruction) and base.op == "getelementptr" and base.operands:
        step = _CONSTANT_STEP.fullmatch(" ".join(atoms(base)))
        if step and offset is not None and step[1] in ("i8", "half", "bfloat", "float", "double"):
            offset += int(step[2]) * parse_type(step[1]).element.width // 8
        else:
            offset = None
        if base.operands[0].type.scalar is not None:
            return _Place(None, None, size)  # An index into a global.
        base = base.operands[0]
    return _Place(base, offset, size)


def _may_overlap(first: _Place, second: _Place) -> bool:
    """A caller can keep different pointer parameters apart, but a computed pointer may be anything."""
    if first.base is not second.base:
        return isinstance(second.base, Instruction) and second.base.op != "alloca"
    if first.offset is None or second.offset is None or first.size is None or second.size is None:
        return True
    return first.offset < second.offset + second.size and second.offset < first.offset + first.size


def excluded_classes(attributes: str) -> frozenset[str]:
    """The classes of value that a `nofpclass` rules out."""
    match = _NOFPCLASS.search(attributes)
    words = match[1].split() if match else []
    if words and words[0].isdigit():
        return frozenset(name for bit, name in enumerate(_CLASSES) if int(words[0][:9]) >> bit & 1)
    return frozenset(name for name in _CLASSES if {"all", name, name[1:]}.intersection(words))


def outside_classes(value: Term, classes: frozenset[str]) -> list[Term]:
    """Conditions that hold where the value is in none of the classes. One NaN stands for all, and it is quiet."""
    fmt = value.format
    conditions = [comparison("compare", "ord", value, value)] if {"snan", "qnan"} <= classes else []
    for name in sorted(classes - {"snan", "qnan"}):
        low, high = _bits_of_class(fmt, name)
        if name[1:] == "inf":
            conditions.append(comparison("compare", "une", value, constant(fmt, low)))
        else:
            word = Integer(fmt.width)
            bits = apply("bitcast", value, to=word)
            conditions.append(apply("or", comparison("icmp", "ult", bits, constant(word, low)),
                                    comparison("icmp", "ugt", bits, constant(word, high)), to=BOOL))
    return conditions


def in_classes(fmt: Format, bits: int, classes: frozenset[str]) -> bool:
    if fmt.is_nan(bits):
        return not classes.isdisjoint(("snan", "qnan"))
    return any(low <= bits <= high for low, high in (_bits_of_class(fmt, name) for name in classes - {"snan", "qnan"}))


def _bits_of_class(fmt: Format, name: str) -> tuple[int, int]:
    low, high = {"zero": (0, 0), "sub": (1, fmt.min_normal_bits - 1), "inf": (fmt.infinity_bits, fmt.infinity_bits),
                 "norm": (fmt.min_normal_bits, fmt.infinity_bits - 1)}[name[1:]]
    sign = fmt.sign_bit * (name[0] == "n")
    return sign | low, sign | high
