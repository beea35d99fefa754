"""What `-print-changed` and `-print-after-all` print, as the versions that each function goes through."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fmacontract.frontends.llvm.syntax import NAME, STRING, without_comments
from fmacontract.ir.names import plain_name

_BANNER = re.compile(r"^(?:[;#] )?\*\*\* IR (?P<what>.*) \*\*\*.*\n?", re.MULTILINE)
_DUMP = re.compile(r"Dump (?:At Start|(?P<when>After|Before) (?P<pass>.*?)(?: on (?P<unit>.*))?)")
_DEFINITION = re.compile(rf"^define [^@]*(@{NAME})\(.*?^}}", re.MULTILINE | re.DOTALL | re.ASCII)
_NUMBERED = re.compile(r"^(?:attributes )?([#!]\d+) = (.*)", re.MULTILINE)
_REFERENCE = re.compile(rf"{STRING}|(?P<debug>,? !dbg !\d+|^\s*#dbg_.*\n)|(?P<numbered>[#!]\d+)", re.MULTILINE)
_IN_BODY = re.compile(rf"{STRING}|(?P<reference>,? ![a-zA-Z][\w.]* !\d+| #\d+|^\s*#dbg_.*)", re.MULTILINE)
_HINT = re.compile(r"!(?:dbg|prof|llvm\.loop) |#dbg_")
_GROUP = re.compile(r" #\d+")
_LAST_LINE = re.compile(r"^(?:[!}]|attributes |declare ).*", re.MULTILINE)


class Version(NamedTuple):
    """One function at one moment. `module` is a text that defines it."""

    module: str
    definition: str
    fingerprint: str  # Equal for two versions that differ only in debug information and in how things are numbered.
    is_partial: bool = False  # The dump left out metadata or call attributes that it has.


@dataclass(frozen=True)
class Change:
    function: str
    by: str  # The pass.
    before: Version
    after: Version
    is_interprocedural: bool  # The pass ran on more than one function.


def is_dump(data: bytes) -> bool:
    return re.search(rb"(?m)^(?:[;#] )?\*\*\* IR Dump (?:At Start|After|Before)", data[:1 << 16]) is not None


def versions_in(module: str) -> dict[str, Version]:
    """Of a module as LLVM prints it."""
    numbered = dict(_NUMBERED.findall(module))

    def spelled_out(match: re.Match[str]) -> str:
        if match["numbered"]:
            return re.sub(r"!\d+", "!", numbered.get(match["numbered"], ""))
        return "" if match["debug"] else match[0]

    return {plain_name(match[1]): Version(module, match[0], _REFERENCE.sub(spelled_out, _without_remarks(match[0])))
            for match in _DEFINITION.finditer(module)}


def changes_in(dump: str, start: str = "") -> Iterator[Change]:
    """In the order of the passes. `start` is the module before the first, where the dump does not begin with it."""
    module, latest = start, versions_in(start)
    unseen: list[str] = []  # Loop passes, which print only their loop.
    for banner, text in _sections(dump.replace("\r\n", "\n")):
        is_module = text.lstrip().startswith(("; ModuleID", "source_filename", "target "))
        if is_module:
            module = _without_trailing_output(text)
        found = versions_in(module) if is_module else _versions_within(text, module)
        passes = [*unseen, banner["pass"]] if banner["when"] == "After" else unseen
        unseen = [] if found else passes
        is_interprocedural = (banner["unit"] or "[").startswith(("[", "("))
        for name, version in found.items():
            before, shown = latest.get(name, version), version
            if before.is_partial or version.is_partial:  # Both sides must then lack the same.
                before, shown = (_versions_within(side.definition, side.module)[name] for side in (before, version))
            if before.fingerprint != shown.fingerprint:
                culprit = " or ".join(dict.fromkeys(passes)) or "a pass that the dump leaves out"
                yield Change(name, culprit, before, shown, is_interprocedural)
            latest[name] = version


def _sections(dump: str) -> Iterator[tuple[re.Match[str], str]]:
    banners = list(_BANNER.finditer(dump))
    for banner, end in zip(banners, [*(following.start() for following in banners[1:]), len(dump)], strict=False):
        heading = _DUMP.fullmatch(banner["what"])
        if heading and dump[banner.end():end].strip():
            yield heading, dump[banner.end():end]


def _without_remarks(definition: str) -> str:
    return re.sub(r"[ \t]+\n", "\n", without_comments(definition))


def _without_trailing_output(module: str) -> str:
    """A compiler's warnings, or the module that opt prints at its end, follow a dump without a banner."""
    second = module.find("\n; ModuleID", module.find("; ModuleID") + 1)
    first = module if second < 0 else module[:second]
    ends = [line.end() for line in _LAST_LINE.finditer(first)]
    return first[:ends[-1]] + "\n" if ends else first


def _versions_within(text: str, module: str) -> dict[str, Version]:
    """Of functions that were printed alone, put into the last module that was printed whole.

    Their numbers for metadata and attribute groups are not that module's, so they keep only its function attributes.
    """
    originals = {plain_name(match[1]): match for match in _DEFINITION.finditer(module)}
    versions = {}
    for match in _DEFINITION.finditer(text.partition("\n; ModuleID")[0]):
        name, (header, _, body) = plain_name(match[1]), match[0].partition("\n")
        original = originals.get(name)
        if original:
            groups = "".join(_GROUP.findall(original[0].partition("\n")[0]))
            header = _GROUP.sub(groups, header)
        header = re.sub(r" ![\w.]+ !\d+", "", header)
        is_partial = any(found and not _HINT.search(found) for found in _IN_BODY.findall(body))
        definition = f"{header}\n" + _IN_BODY.sub(lambda part: "" if part["reference"] else part[0], body)
        whole = module[:original.start()] + definition + module[original.end():] if original else (
            f"{module}\n{definition}\n")
        versions[name] = versions_in(whole)[name]._replace(definition=match[0], is_partial=is_partial)
    return versions
