"""A source file, with what it and its headers declare."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

from fmacontract.frontends.c.additions import Grammar
from fmacontract.frontends.c.brackets import Bracketed, groups_in, nested
from fmacontract.frontends.c.declarations import Declaration, declarations_in, type_names
from fmacontract.frontends.c.sources import Sources
from fmacontract.frontends.c.tokens import SourceText

_AFTER_PARAMETERS = ("const", "noexcept", "override", "final")


class CProgram:
    def __init__(self, source: SourceText, sources: Sources) -> None:
        self.source, self._files = source, sources.with_headers(source)
        self.macros = sources.macros(source)
        self.grammar = Grammar(type_names(self._files))
        self.root = _nested(source)
        self.declarations = declarations_in(self.root, self.grammar)

    @cached_property
    def roots(self) -> dict[SourceText, Bracketed]:
        """Of the file and of each header."""
        return {file: _nested(file) for file in self._files}

    @cached_property
    def bodies(self) -> dict[str, list[tuple[SourceText, Bracketed]]]:
        """Of the functions that the file and its headers define, by name."""
        found: dict[str, list[tuple[SourceText, Bracketed]]] = {}
        for file, root in self.roots.items():
            for name, body in _bodies_in(root):
                found.setdefault(name, []).append((file, body))
        return found

    @cached_property
    def all_declarations(self) -> list[dict[str, list[Declaration]]]:
        return [declarations_in(root, self.grammar) for root in self.roots.values()]


@lru_cache(256)
def _nested(file: SourceText) -> Bracketed:
    """Many programs share a header."""
    return nested(file.code)


def _bodies_in(root: Bracketed) -> Iterator[tuple[str, Bracketed]]:
    for group in groups_in(root):
        items = [item for item in group.items if item.text not in _AFTER_PARAMETERS]
        for name, parameters, body in zip(items, items[1:], items[2:], strict=False):
            if parameters.text == "(" and isinstance(body, Bracketed) and body.text == "{":
                yield name.text, body
