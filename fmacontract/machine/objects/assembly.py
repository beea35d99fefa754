"""Splits a file of assembly into its functions and its data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fmacontract.machine.listings import Line, Listing
from fmacontract.machine.objects.code import ProcessorCode
from fmacontract.machine.objects.data_directives import ALIGNMENTS, DATA_DIRECTIVES, DataLayout, symbol_sum
from fmacontract.machine.objects.intel import from_intel, is_intels
from fmacontract.machine.objects.line_directives import LineDirectives
from fmacontract.machine.objects.statements import is_apples, statements

_TRIPLES = {"x86": "x86_64", "aarch64": "aarch64", "riscv": "riscv64"}
_FUSED = {"x86": r"vfn?m(add|sub)", "aarch64": r"fn?m(add|sub|l[as]|ad|sb)\b",
          "riscv": r"v?fn?m(add|sub|acc|sac)\.", "amdgcn": r"v_(pk_|dual_)?(fma|mad|mac)"}
_LOCAL = re.compile(r"\.L|[Ll](CPI|BB|JTI|func_[a-z]+|tmp|loh)\d|L[A-Z]{0,2}\d+$|__(real|[xyz]mm)@|.*\$local$")
_FUNCTION_END = re.compile(r"\.(size|cfi_endproc|seh_endproc)\b|\.?Lfunc_end\d+:")
_NO_FALLING_THROUGH = re.compile(r"(rep )?(retq?|jmpq?|br?|jr?|tail|ud2|brk|unimp|s_endpgm|s_set_?pc\w+)\b(?!\.)")
_DECLARATIONS = (".globl", ".global", ".weak", ".type", ".def")
# Directives that change no instruction and no data.
_HARMLESS = re.compile(
    r"\.(cfi_\w+|seh_\w+|cv_\w+|amd\w+|end_amd\w+|hsa_\w+|loc\w*|file|size|ident|addrsig\w*|hidden|protected|internal"
    r"|l?comm|zerofill|tbss|arch\w*|cpu|option|attribute|variant_(pcs|cc)|subsections_via_symbols|build_version"
    r"|\w+_version_min|private_extern|weak_\w+|no_dead_strip|alt_entry|loh|(end_)?data_region|scl|endef|code64|extern"
    r"|linker_option|cg_profile|aeabi_\w+|prefalign|gnu_attribute)")
# These may hide, repeat, redefine or patch statements anywhere in the file.
_FAR_REACHING = re.compile(r"\.(macro|include|if\w*|rept|irpc?|reloc|subsection|end)\b|\.(text|data|bss) (?!0$)"
                           r"|\.pushsection [^,]*, ?\d", re.IGNORECASE)
_METADATA = re.compile(r"^\s*\.amdgpu_(pal_)?metadata\b.*?\.end_amdgpu_\w*metadata", re.MULTILINE | re.DOTALL)
_ASSIGNMENT = re.compile(r"(?:\.(?:set|equ|equiv) ([^ ,]+) ?,|([^ ]+) ?=) ?(.*)")
_OFFSET_FIRST = re.compile(r"(?<=[ ,*])(-?[1-9]\d{0,18})\+([A-Za-z_.][\w.$]*)")
_SECTION_SWITCHES = (".section", ".pushsection", ".text", ".data", ".bss", ".const", ".cstring", ".rodata", ".literal4",
                     ".literal8", ".literal16")
_READ_ONLY = re.compile(r"\.([sl]?rodata|rdata|data\.rel\.ro|const(_data)?|cstring|literal)\d*\b|__TEXT"
                        r"|__DATA\w*,__const")
_MERGED_UNSEEN = re.compile(r"(?!\.s?rodata\.cst\d+,)[^,]*,(?!\w*S)\w*M")  # Its name hides the size of its entries.
_UNREAD = re.compile(r"\.(debug|note|comment|AMDGPU|gcc_except|eh_frame|llvm)|__DWARF|__LD")


class AssemblyCode(ProcessorCode):
    def __init__(self, text: str, arch: str, name: str = "<assembly>") -> None:
        is_apple = is_apples(text)
        self.name, self.arch = name, arch
        self.triple = f"{_TRIPLES.get(arch, arch)}-{'apple-macosx' if is_apple else 'unknown-linux-gnu'}"
        self._sources = LineDirectives(text)
        splitter = _Splitter(arch, is_apple, arch == "x86" and is_intels(text))
        for line in statements(_METADATA.sub(lambda block: "\n" * block[0].count("\n"), text), arch, is_apple):
            splitter.read(line)
        bodies = splitter.finish()
        data = splitter.data.image()
        self._listings = {symbol: Listing(symbol, tuple(body), data, arch, self._sources.place)
                          for symbol, body in bodies.items()}

    def __getitem__(self, symbol: str) -> Listing:
        return self._listings[symbol]

    def __iter__(self) -> Iterator[str]:
        return iter(self._listings)

    def __len__(self) -> int:
        return len(self._listings)

    def _fusing(self) -> Iterator[Listing]:
        fused = re.compile(_FUSED[self.arch])
        distinct = {listing.lines: listing for listing in reversed(self._listings.values())}  # Without aliases.
        return (each for each in reversed(distinct.values()) if any(fused.match(line.text) for line in each.lines))

    def _source_notes(self) -> list[str]:
        if self._sources.is_empty:
            return [f"{self.name} has no debug information; compile with -g to get source lines"]
        return []


@dataclass
class _Section:
    name: str
    is_code: bool
    is_writable: bool = False
    body: list[Line] | None = None  # Of the function that is open here. GCC leaves one to write its jump table.

    @classmethod
    def declared(cls, operands: str) -> "_Section":
        name, _, rest = operands.replace(" ", "").replace('"', "").partition(",")
        flags = rest.partition(",")[0]
        if name.startswith("__"):  # Apple's sections are named within a segment.
            name, flags = f"{name},{flags}", "x" if "instructions" in rest else ""
        is_code = name.startswith((".text", "__TEXT,__text")) or "x" in flags
        is_read_only = _READ_ONLY.match(name) and ("w" not in flags or name.startswith(".data.rel.ro"))
        is_plain = "T" not in flags and "nobits" not in rest and not _MERGED_UNSEEN.match(f"{name},{flags}")
        return cls(name, is_code, not is_code and not (is_read_only and is_plain))


class _Splitter:
    def __init__(self, arch: str, is_apple: bool, is_intel: bool) -> None:
        self.data = DataLayout(arch, is_apple)
        self._arch, self._is_apple, self._is_intel = arch, is_apple, is_intel
        self._section = self._previous = _Section(".text", True)
        self._sections = {".text": self._section}
        self._pushed: list[_Section] = []
        self._is_skipping = False
        self._bodies: dict[str, list[Line]] = {}
        self._declared: set[str] = set()
        self._assignments: list[tuple[str, str, Line]] = []
        self._unknown: list[Line] = []  # The first directive that may change any function, or its constants.
        self._assigned: set[str] = set()
        self._renamed: dict[str, Line] = {}  # Symbols that stand for a version of another.
        self._resolvers: dict[str, Line] = {}  # Their code only chooses the function of that name.

    def read(self, line: Line) -> None:
        text, section = line.text, self._section
        word, _, operands = text.partition(" ")
        if word[0] == "." and text[-1] != ":" and _FAR_REACHING.match(text):
            self._distrust(line)
        if section.is_code and _FUNCTION_END.match(text):
            section.body = None
        elif word in _SECTION_SWITCHES or word in (".popsection", ".previous"):
            self._switch(word, operands)
        elif self._is_skipping:
            return
        elif text[-1] == ":":
            self._label(line)
        elif (word[0] == "." or "=" in text) and (assignment := _ASSIGNMENT.fullmatch(text)):
            self._assign(assignment[1] or assignment[2], assignment[3], line)
        elif word[0] == ".":
            self._directive(word, operands, line)
        elif section.body is not None:
            section.body.append(self._instruction(line))
        elif " .req " in text:
            self._distrust(line._replace(text=f".req {text}"))
        else:
            self.data.add(word, operands)  # An instruction among data has a size that we do not know.

    def _distrust(self, line: Line) -> None:
        self._unknown = self._unknown or [line]

    def _instruction(self, line: Line) -> Line:
        if self._is_intel:
            return from_intel(line)
        if self._arch == "x86" and "+" in line.text:  # GCC writes an offset before its symbol.
            return line._replace(text=_OFFSET_FIRST.sub(lambda sum_: f"{sum_[2]}{int(sum_[1]):+}", line.text))
        return line

    def _switch(self, word: str, operands: str) -> None:
        if word == ".pushsection":
            self._pushed.append(self._section)
        if word == ".popsection" and self._pushed:
            section = self._pushed.pop()
        elif word in (".popsection", ".previous"):
            section = self._previous
        else:
            section = _Section.declared(operands if word.endswith("section") else word)
            # Sections of one name lie apart if they have different numbers.
            section = self._sections.setdefault(section.name + operands.partition("unique,")[2], section)
        self._previous, self._section = self._section, section
        self._is_skipping = _UNREAD.match(section.name) is not None
        self.data.enter(section.name, section.is_writable)

    def _label(self, line: Line) -> None:
        name, section = line.text[:-1].strip('"'), self._section
        is_local = _LOCAL.match(name) and name not in self._declared
        if section.body is not None and (is_local or self._is_inside(name, section.body)):
            section.body.append(line)
        elif section.is_code and not is_local:
            section.body = self._bodies[name] = []
        else:
            self.data.label(name)

    def _is_inside(self, name: str, body: list[Line]) -> bool:
        """In assembly written by hand, a label is any word. It starts a function unless the last one reaches it."""
        if name in self._declared or self._is_apple or self._arch == "amdgcn" or not body:
            return False
        falls_through = not _NO_FALLING_THROUGH.match(body[-1].text)
        return falls_through or any(line.text.endswith(f" {name}") and not line.text.startswith(("call", "bl "))
                                    for line in body)

    def _assign(self, name: str, value: str, line: Line) -> None:
        if name in self._assigned and self._arch != "amdgcn":
            self._distrust(line._replace(text=f".set {name}, {value}"))
        self._assigned.add(name)
        target = symbol_sum(value)
        if not (target and not self._section.is_code and self.data.alias(name, *target)):
            self._assignments.append((name, value, line))

    def _directive(self, word: str, operands: str, line: Line) -> None:
        body = self._section.body
        if word in _DECLARATIONS:
            self._declared.add(operands.partition(",")[0].strip('" '))
            if "gnu_indirect_function" in operands:
                self._resolvers[operands.partition(",")[0].strip('" ')] = line
        elif word in (".intel_syntax", ".att_syntax") and operands in ("", "noprefix" if "intel" in word else "prefix"):
            self._is_intel = word == ".intel_syntax"
        elif word == ".symver":
            names = {name.partition("@")[0].strip('" ') for name in operands.split(",")[:2]}
            self._renamed.update(dict.fromkeys(names if len(names) > 1 else (), line))
        elif _HARMLESS.fullmatch(word):
            return
        elif body is not None:
            filler = "(0x90|144)?" if self._arch == "x86" and word != ".p2alignl" else ""
            pads_with_nops = word in ALIGNMENTS and re.fullmatch(rf"\d+(, ?{filler}(, ?\d+)?)?", operands)
            if not pads_with_nops:
                body.append(line)
        elif word in DATA_DIRECTIVES or word in ALIGNMENTS:
            self.data.add(word, operands)
        else:
            self._distrust(line)

    def finish(self) -> dict[str, list[Line]]:
        """An assignment makes another name for data or for a function. Code that uses any other has no model."""
        unresolved = dict(self._renamed)
        for name, value, line in self._assignments:
            target = symbol_sum(value)
            if value in self._bodies:
                self._bodies[name] = self._bodies[value]
            elif not (target and target[0] != "." and self.data.alias(name, *target)) and self._arch != "amdgcn":
                unresolved[name] = line._replace(text=f".set {name}, {value}")
        if unresolved:
            for body in self._bodies.values():
                words = {word.lstrip("$") for line in body for word in re.findall(r"[\w.$]+", line.text)}
                body[:0] = [unresolved[word] for word in sorted(words & unresolved.keys())]
        for name, line in (self._resolvers | self._renamed).items():
            if name in self._bodies:
                self._bodies[name] = [line, *self._bodies[name]]
        return {name: self._unknown + body for name, body in self._bodies.items()}
