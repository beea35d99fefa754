"""A source file, with what it and its headers declare."""

from functools import cached_property

from fmacontract.frontends.c.additions import Grammar
from fmacontract.frontends.c.brackets import Bracketed, nested
from fmacontract.frontends.c.declarations import Declaration, declarations_in, type_names
from fmacontract.frontends.c.sources import Sources
from fmacontract.frontends.c.tokens import SourceText


class CProgram:
    def __init__(self, source: SourceText, sources: Sources) -> None:
        self.source, self._files = source, sources.with_headers(source)
        self.macros = sources.macros(source)
        self.grammar = Grammar(type_names(self._files))
        self.root = nested(source.code)
        self.declarations = declarations_in(self.root, self.grammar)

    @cached_property
    def roots(self) -> dict[SourceText, Bracketed]:
        """Of the file and of each header."""
        return {file: self.root if file is self.source else nested(file.code) for file in self._files}

    @cached_property
    def all_declarations(self) -> list[dict[str, list[Declaration]]]:
        return [declarations_in(root, self.grammar) for root in self.roots.values()]
