"""Tells an fma that the programmer wrote from one that the compiler contracted. Their instructions are the same."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise, takewhile
from pathlib import Path

from fmacontract.frontends.c.feeding import feeding_lines
from fmacontract.frontends.c.programs import CProgram
from fmacontract.frontends.c.sources import FORTRAN_SUFFIXES, Sources, is_system_file, path_of
from fmacontract.frontends.c.tokens import SourceText, Token
from fmacontract.ir.places import Location, Place

_FMA_NAME = re.compile(r"""
    (?:__builtin_(?:elementwise_)?|__)?fma(?:[fl]|f\d+x?|f?_r[nzud])?       # C, C++ and CUDA
  | (?i:ieee_fma) | mul_add                                                 # Fortran and Rust
  | _mm\d*_(?:mask[z3]?_)?fn?m(?:add|sub)\w+ | __builtin_ia32_vfn?m\w+      # x86
  | vfm[as][qhsd]?_\w+ | svn?m(?:la|ls|ad|sb)_\w+                           # Advanced SIMD and SVE
""", re.VERBOSE)
_FUSED_MNEMONIC = re.compile(r"(?i)(?:[nt]|v_)?(?:v?fn?m(?:add|sub|l[as])|fmac?_)")  # Perhaps after \n or \t.
_ASSEMBLY_WORDS = ("asm", "__asm", "__asm__")
_ASSEMBLY_SUFFIXES = (".s", ".S", ".asm")
_STATEMENT_ENDS = (";", "{", "}", "#")


class WrittenFmas:
    def __init__(self, sources: Sources | None = None) -> None:
        self._sources = sources or Sources()
        self._program = cache(lambda source: CProgram(source, self._sources))
        self.may_ask = cache(self._find_may_ask)
        self._written_behind = cache(self._find_written_behind)

    def _find_may_ask(self, path: Path) -> bool:
        """Whether `reason` may find one in this file, as far as its words tell."""
        if path.suffix in _ASSEMBLY_SUFFIXES or self._sources.text(path) is None:
            return True
        return any(map(_has_a_telling_word, self._sources.texts_with_headers(path)))

    def reason(self, place: Place) -> str | None:
        """What shows that the fused instruction at `place` was asked for, such as "fma". None for a contraction."""
        function = place.function.partition("(")[0].partition("<")[0].rpartition("::")[2]
        path = path_of(place.location, place.directory)
        if path.suffix in _ASSEMBLY_SUFFIXES:
            return "assembly"
        if is_system_file(path) and _FMA_NAME.fullmatch(function):
            return function
        # The code of an intrinsic may be told only by how its caller spells it.
        for location in (place.location, *place.inlined_at):
            path = path_of(location, place.directory)
            if (name := self._written_at(path, location)) or not is_system_file(path):
                return name
        return None

    def _written_at(self, path: Path, location: Location) -> str | None:
        source = self._sources.read(path) if self.may_ask(path) else None
        if source is None:
            return None
        index = source.index_at(location.line, location.column)
        if index is not None and _is_sum_operator(source.code, index):
            return None
        tokens = _rest_of_statement(source, location.line)
        if path.suffix.lower() in FORTRAN_SUFFIXES:
            return self._written_in(source, list(takewhile(lambda token: token.text != "!", tokens)))
        if name := self._written_in(source, tokens):
            return name
        return None if is_system_file(path) else self._written_behind(source, location.line)

    def _find_written_behind(self, source: SourceText, line: int) -> str | None:
        """GCC gives vector code the line of its store. It was written if fmas feed that line, and no sum does."""
        name = None
        lines = [(source, line)]
        for file, number in lines:
            tokens = _rest_of_statement(file, number)
            written = self._written_in(file, tokens)
            texts = (tokens, *(macro.body for macro in self._sources.macros_used(file, tokens)))
            if not written and any(_is_sum_operator(text, index) for text in texts for index in range(1, len(text))):
                return None
            name = name or written
            if not written:
                lines += [each for each in dict.fromkeys(feeding_lines(self._program(file), number))
                          if each not in lines]
        return name

    def _written_in(self, source: SourceText, tokens: Sequence[Token]) -> str | None:
        for text in (tokens, *(macro.body for macro in self._sources.macros_used(source, tokens))):
            # A macro that ends in the name stands for the function.
            for word, following in pairwise([*(token.text for token in text), "("]):
                if word in _ASSEMBLY_WORDS:
                    return "assembly"
                if following == "(" and (_FMA_NAME.fullmatch(word) or (word == "FMA" and source.name.endswith(".go"))):
                    return word
        return None


@lru_cache(1 << 10)
def _has_a_telling_word(text: str) -> bool:
    words = set(re.findall(r"\w+", text))
    return any(word == "FMA" or _FMA_NAME.fullmatch(word) or _FUSED_MNEMONIC.match(word) for word in words)


def _is_sum_operator(code: Sequence[Token], index: int) -> bool:
    before = code[index - 1]
    follows_operand = before.text in (")", "]") or (before.kind != "punctuation" and before.text != "return")
    return code[index].text in ("+", "-", "+=", "-=") and follows_operand


def _rest_of_statement(source: SourceText, line: int) -> list[Token]:
    """The line and, where it ends in an operator or an opening bracket, the lines that go on from it."""
    tokens: list[Token] = []
    while indices := source.indices_on(line):
        tokens += source.code[indices.start:indices.stop]
        if tokens[-1].kind != "punctuation" or tokens[-1].text in (*_STATEMENT_ENDS, ")", "]"):
            break
        line += 1
    return tokens
