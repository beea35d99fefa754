"""The attributes of a parameter, an argument or a result."""

import re
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

from fmacontract.frontends.llvm.syntax import OPCODES, STRING, WORD_END, Malformed, group_end
from fmacontract.frontends.llvm.type_reader import TYPE_WORD, TypeReader
from fmacontract.ir.attributes import NO_ATTRIBUTES, Access, FloatClass, ValueAttributes

_VALUE_WORDS = "|".join(["null", "undef", "poison", "true", "false", "zeroinitializer", "none", "splat", "asm",
                         "blockaddress", "dso_local_equivalent", "no_cfi", "ptrauth", r"[fsu]0x\w+", *sorted(OPCODES)])
_ATTRIBUTE = re.compile(rf"""\s*(?: (?P<sized>align|cc)\s*(?P<size>\d{{1,10}})\b
    | (?!{TYPE_WORD}|(?:{_VALUE_WORDS}){WORD_END}|c")(?P<word>[a-z_]\w*+)(?P<opening>\s*\()?
    | (?P<string>{STRING}(?:\s*=\s*{STRING})?) )""", re.VERBOSE | re.ASCII)
_RANGE = re.compile(r"i(\d{1,4})\s+(-?\d{1,100})\s*,\s*(-?\d{1,100})")
_FIELDS: dict[str, dict[str, Any]] = {
    "noundef": {"noundef": True}, "nonnull": {"nonnull": True}, "noalias": {"noalias": True},
    "returned": {"is_returned": True}, "nocapture": {"may_be_captured": False},
    "captures(none)": {"may_be_captured": False}, "readnone": {"access": Access.NONE},
    "readonly": {"access": Access.READ}, "writeonly": {"access": Access.WRITE}, "immarg": {}}
_PASSING = ("zeroext", "signext", "inreg", "sret", "nest", "swiftself", "swiftasync", "swifterror", "byref",
            "inalloca", "preallocated")


def split_attributes(text: str) -> tuple[list[tuple[str, str]], str]:
    """Each leading word with its argument, up to a type or a value, and the rest."""
    words, position = [], 0
    while match := _ATTRIBUTE.match(text, position):
        position = match.end()
        argument = match["size"] or ""
        if match["opening"]:
            position = group_end(text, position - 1)
            argument = " ".join(text[match.end():position - 1].split())
        words.append((match["sized"] or match["word"] or match["string"], argument))
    return words, text[position:].lstrip()


def value_attributes(words: list[tuple[str, str]], types: TypeReader) -> ValueAttributes:
    attributes = NO_ATTRIBUTES
    for word, argument in words:
        attributes = replace(attributes, **_fields(attributes, word, argument, types))
    return attributes


def _fields(earlier: ValueAttributes, word: str, argument: str, types: TypeReader) -> dict[str, Any]:
    spelling = f"{word}({argument.replace(', ', ',')})" if argument else word
    if spelling in _FIELDS:
        return _FIELDS[spelling]
    if word in _PASSING:
        return {"passing": earlier.passing | {word}}
    if word == "nofpclass":
        return {"excluded_classes": earlier.excluded_classes | float_classes(argument)}
    if word in ("align", "dereferenceable") and argument.isdecimal():
        return {"alignment" if word == "align" else word: int(argument)}
    if word == "byval" and argument:
        return {"by_value": types.leading(argument)[0]}
    if word == "range" and (bounds := _RANGE.fullmatch(argument)):
        mask = (1 << int(bounds[1])) - 1
        return {"ranges": ((int(bounds[2]) & mask, int(bounds[3]) & mask),)}
    return {"others": earlier.others | {spelling}}


def float_classes(argument: str) -> FloatClass:
    """`nan inf`, or the mask `519`."""
    if argument.isdecimal() and len(argument) < 5 and int(argument) <= FloatClass.ALL:
        return FloatClass(int(argument))
    names = argument.upper().split()
    if not names or not set(names) <= FloatClass.__members__.keys() - {"NONE"}:
        raise Malformed(f"cannot read nofpclass({argument}): expected classes such as 'nan inf', or their mask")
    return reduce(or_, (FloatClass[name] for name in names))


def merged(own: ValueAttributes, declared: ValueAttributes) -> ValueAttributes:
    """A call's attributes and those of the function that it calls both hold."""
    if declared is NO_ATTRIBUTES or declared == own:
        return own
    second_ranges = {f"range{bounds}" for bounds in declared.ranges if own.ranges and own.ranges != declared.ranges}
    return ValueAttributes(
        noundef=own.noundef or declared.noundef, excluded_classes=own.excluded_classes | declared.excluded_classes,
        ranges=own.ranges or declared.ranges, nonnull=own.nonnull or declared.nonnull,
        noalias=own.noalias or declared.noalias, alignment=max(own.alignment, declared.alignment),
        dereferenceable=max(own.dereferenceable, declared.dereferenceable), access=own.access & declared.access,
        may_be_captured=own.may_be_captured and declared.may_be_captured,
        is_returned=own.is_returned or declared.is_returned, by_value=own.by_value or declared.by_value,
        passing=own.passing | declared.passing, others=own.others | declared.others | second_ranges)
