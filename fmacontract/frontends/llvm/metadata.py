"""The metadata that is attached to an instruction, as far as it changes what the instruction means."""

import re
from collections import Counter
from dataclasses import replace

from fmacontract.frontends.llvm.constants import parse_float
from fmacontract.frontends.llvm.syntax import STRING, without_comments
from fmacontract.ir.attributes import NO_ATTRIBUTES, UNQUALIFIED, FloatClass, Qualifiers, ValueAttributes
from fmacontract.ir.model import Module
from semantics.exact import decode
from semantics.formats import FLOAT

MAX_DEPTH = 100

_HINTS = frozenset({"dbg", "prof", "unpredictable", "annotation", "srcloc", "nontemporal", "nosanitize", "DIAssignID",
                    "heapallocsite", "pcsections", "memprof", "callsite", "irr_loop", "amdgpu.uniform"})
_ATTACHMENT = re.compile(r"!([-\w.$]+)\s*(!.*)", re.DOTALL)
_REFERENCE = re.compile(rf"{STRING}|(!\d+)")
_INTEGER = re.compile(r"\bi(\d{1,4})\s+(-?\d{1,100})")
_FLOAT = re.compile(r"\bfloat\s+([^\s,}]+)")
_LOOP_PROMISES = ("llvm.loop.mustprogress", "llvm.loop.parallel_accesses")


class MetadataReader:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._qualifiers: dict[tuple[str, ...], Qualifiers] = {(): UNQUALIFIED}
        self._digests: dict[str, str] = {}
        self._lookalikes: Counter[str] = Counter()

    def qualifiers(self, attachments: list[str]) -> Qualifiers:
        """`attachments` are written as `!tbaa !7`."""
        key = tuple(attachment for attachment in attachments if not attachment.startswith("!dbg "))
        if key not in self._qualifiers:
            qualifiers = UNQUALIFIED
            for match in filter(None, map(_ATTACHMENT.fullmatch, key)):
                if match[1] not in _HINTS:
                    qualifiers = self._with(qualifiers, match[1], match[2])
            self._qualifiers[key] = qualifiers
        return self._qualifiers[key]

    def _with(self, qualifiers: Qualifiers, kind: str, node: str) -> Qualifiers:
        text = self._text(node)
        if (result := _value_promise(qualifiers.result, kind, text)) is not NO_ATTRIBUTES:
            return replace(qualifiers, result=result)
        if kind == "fpmath" and (ulps := _FLOAT.search(text)) and (bits := parse_float(FLOAT, ulps[1])):
            return replace(qualifiers, accuracy=float(decode(FLOAT, bits)))
        digest = self._loop_promises(text) if kind == "llvm.loop" else self._digest(node, ())
        return replace(qualifiers, annotations={**qualifiers.annotations, kind: digest}) if digest else qualifiers

    def digest(self, node: str) -> str:
        """Equal for equal nodes, also across modules. Anything but a numbered node stands for itself."""
        return self._digest(node, ()) if node in self._module.metadata else node

    def _text(self, node: str) -> str:
        """A node that is not defined, as in pasted IR, stands for itself."""
        span = self._module.metadata.get(node)
        return " ".join(without_comments(self._module.source(span)).split()) if span else node

    def _loop_promises(self, text: str) -> str:
        properties = " ".join(self._text(node) for node in _REFERENCE.findall(text) if node)
        return " ".join(promise for promise in _LOOP_PROMISES if promise in properties)

    def _digest(self, node: str, path: tuple[str, ...]) -> str:
        if node in path or len(path) > MAX_DEPTH:
            return f"cycle{len(path)}"
        if node not in self._digests:
            text = self._text(node)
            if text != node:
                text = _REFERENCE.sub(lambda part: self._digest(part[1], (*path, node)) if part[1] else part[0], text)
            if text.startswith("distinct"):  # Two scopes that are written alike are still two.
                self._lookalikes[text] += 1
                text += str(self._lookalikes[text])
            self._digests[node] = digest_of(text)
        return self._digests[node]


def digest_of(text: str) -> str:
    import hashlib

    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _value_promise(result: ValueAttributes, kind: str, text: str) -> ValueAttributes:
    """NO_ATTRIBUTES for a kind that has no attribute of the same meaning."""
    numbers = [int(value) & (1 << int(width)) - 1 for width, value in _INTEGER.findall(text)]
    if kind == "noundef":
        return replace(result, noundef=True)
    if kind == "nonnull":
        return replace(result, nonnull=True)
    if kind == "range" and numbers:
        return replace(result, ranges=tuple(zip(numbers[::2], numbers[1::2], strict=False)))
    if kind == "nofpclass" and numbers:
        return replace(result, excluded_classes=FloatClass(numbers[0] & FloatClass.ALL))
    if kind == "align" and numbers:
        return replace(result, alignment=numbers[0])
    if kind == "dereferenceable" and numbers:
        return replace(result, dereferenceable=numbers[0])
    return NO_ATTRIBUTES
