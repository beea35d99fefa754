"""Whether what surrounds the arithmetic means the same on both sides: headers, globals, types and metadata."""

import re

from fmacontract.frontends.llvm.attributes import read_attributes, read_groups
from fmacontract.frontends.llvm.operands import split_atoms
from fmacontract.frontends.llvm.syntax import NAME, STRING, without_comments
from fmacontract.ir.attributes import DENORMAL, DENORMAL_F32
from fmacontract.ir.model import Function, Module
from fmacontract.ir.modes import FLAG_ATTRIBUTES
from fmacontract.ir.names import plain_name

# The claim itself covers these, or they only guide code generation.
_JUDGED_OR_HARMLESS = {
    DENORMAL, DENORMAL_F32, *FLAG_ATTRIBUTES, "target-cpu", "target-features", "tune-cpu", "frame-pointer",
    "min-legal-vector-width", "stack-protector-buffer-size", "alwaysinline", "inlinehint", "noinline", "optnone",
    "optsize", "minsize", "cold", "hot", "uwtable", "ssp", "sspstrong", "align", "comdat", "unnamed_addr",
    "local_unnamed_addr"}
_TRUE_OF_ARITHMETIC = {"nounwind", "willreturn", "mustprogress", "nofree", "nosync", "norecurse", "nocallback",
                       "memory", "readnone", "readonly", "writeonly", "argmemonly", "no-trapping-math"}
_PROMISES = _TRUE_OF_ARITHMETIC | {"speculatable", "unsafe-fp-math", "approx-func-fp-math", "less-precise-fpmad"}
_VALUE_PROMISE = re.compile(r"noundef|nonnull|noalias|nocapture|readonly|readnone|writeonly|returned|align\d+"
                            r"|(nofpclass|range|captures|dereferenceable\w*|initializes)\(.*")
_LINKAGE = {"private", "internal", "external", "weak", "weak_odr", "linkonce", "linkonce_odr", "hidden", "protected",
            "default", "dso_local", "dso_preemptable", "ccc"}
_WORD = re.compile(rf"align\s+\d+|\w+\s*\((?:[^()]|\([^()]*\))*\)|[%@]{NAME}|{STRING}|\w+|\S", re.ASCII)
_ATTACHMENT = re.compile(r"![a-zA-Z][\w.]*\s*!\d+")


class Mismatch(Exception):
    """The two sides differ in something that is not arithmetic."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def compare_headers(source: Function, target: Function, pure: bool) -> None:
    """The target may drop a promise but not add one. `pure` functions hold nothing but arithmetic."""
    if source.module.datalayout != target.module.datalayout and not pure:
        raise Mismatch("the two modules have different data layouts")
    if source.module.is_snippet != target.module.is_snippet:
        raise Mismatch("one side is a function and the other is bare instructions")
    if source.module.is_snippet:
        return
    if len(source.parameters) != len(target.parameters) or source.variadic != target.variadic:
        raise Mismatch("the two sides have different numbers of parameters")
    _compare_value("the result", source.prefix, target.prefix)
    for old, new in zip(source.parameters, target.parameters, strict=True):
        _compare_value(f"parameter {old.spelling}", old.text, new.text)
    for name in sorted((source.attributes.keys() | target.attributes.keys()) - _JUDGED_OR_HARMLESS):
        before, after = (function.attributes.get(name, "false") for function in (source, target))
        harmless = (name in _PROMISES and after == "false") or (pure and name in _TRUE_OF_ARITHMETIC)
        if before != after and not harmless:
            raise Mismatch(f"the function attribute '{name}' differs, and it may change what the function means")


def _compare_value(what: str, old: str, new: str) -> None:
    before, after = ([word for word in map("".join, map(str.split, _WORD.findall(text))) if word not in _LINKAGE]
                     for text in (old, new))
    if sorted(word for word in before if word in after or not _VALUE_PROMISE.fullmatch(word)) != sorted(after):
        raise Mismatch(f"{what} is '{old.strip()}' in the source and '{new.strip()}' in the target")


class Surroundings:
    """Compares what a name refers to in each of two modules, however the two number their groups and metadata."""

    def __init__(self, source: Module, target: Module) -> None:
        self._modules = source, target
        self._groups = read_groups(source), read_groups(target)
        self._defined = [{function.name: function for function in module.functions} for module in self._modules]
        self._equal: set[tuple[str, str]] = set()

    def same_text(self, old: str, new: str) -> bool:
        before, after = split_atoms(old), split_atoms(new)
        return len(before) == len(after) and all(map(self.same, before, after))

    def same(self, old: str, new: str) -> bool:
        """Definitions may refer to each other in cycles, so each pair is taken as equal while it is compared."""
        if old[0] not in "%@!#" or (self._modules[0] is self._modules[1] and old == new):
            return old == new
        assumed, waiting = set(), [(old, new)]
        while waiting:
            pair = waiting.pop()
            if pair in assumed or pair in self._equal:
                continue
            assumed.add(pair)
            before, after = self._meaning(0, pair[0]), self._meaning(1, pair[1])
            if before[0] != after[0] or len(before) != len(after):
                return False
            waiting += zip(before[1:], after[1:], strict=True)
        self._equal |= assumed
        return True

    def _meaning(self, side: int, atom: str) -> list[str]:
        """Something to compare as it stands, then the atoms to look up in their turn."""
        module = self._modules[side]
        if atom[0] == "#":
            return [repr(sorted(read_attributes(atom, self._groups[side]).items()))]
        if atom in module.metadata:
            text = without_comments(module.source(module.metadata[atom]))
            return ["debug"] if re.match(r"\s*(distinct\s+)?!DI", text) else ["metadata", *split_atoms(text)]
        if atom in module.types:
            return [atom, *split_atoms(without_comments(module.source(module.types[atom])))]
        name = plain_name(atom) if atom[0] == "@" else None
        if name in self._defined[side]:
            return [atom, "defined"]  # It gets a verdict of its own.
        span = name and (module.globals.get(name) or module.declarations.get(name))
        if not span or (name and name.startswith("llvm.")):
            return [atom]
        text = _ATTACHMENT.sub("", without_comments(module.source(span)))
        return [atom, *(word for word in self.with_block_positions(side, split_atoms(text)) if word != ",")]

    def with_block_positions(self, side: int, words: list[str]) -> list[str]:
        """In `blockaddress(@f, %7)`, the block's position, which renumbering leaves alone. `side` 0 is the source."""
        for index, word in enumerate(words[:-4]):
            if word == "blockaddress" and (function := self._defined[side].get(plain_name(words[index + 2]))):
                positions = {block.spelling: f"block {at}" for at, block in enumerate(function.blocks)}
                words[index + 4] = positions.get(words[index + 4], words[index + 4])
        return words
