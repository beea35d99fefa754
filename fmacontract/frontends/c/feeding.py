"""Follows the values on a line back one step: to where its variables are assigned, and into the functions it calls."""

from collections.abc import Iterator
from itertools import pairwise

from fmacontract.frontends.c.additions import ASSIGNMENTS, CONDITION_WORDS
from fmacontract.frontends.c.brackets import Bracketed, function_around, groups_in, tokens_in
from fmacontract.frontends.c.programs import CProgram
from fmacontract.frontends.c.tokens import SourceText


def feeding_lines(program: CProgram, line: int) -> Iterator[tuple[SourceText, int]]:
    code, indices = program.source.code, program.source.indices_on(line)
    if not indices:
        return
    tokens = code[indices.start:indices.stop]
    names = {token.text for token in tokens if token.kind == "name"}
    for group in groups_in(function_around(program.root, tokens[-1]) or Bracketed("{", 0, 0, 0)):
        for index, item in enumerate(group.items):
            if item.text in ASSIGNMENTS and item.line < line:
                target, value = program.grammar.assigned(group.items, index)
                if any(part.text in names and not program.grammar.is_type(part.text) for part in target):
                    yield from ((program.source, token.line) for token in tokens_in(value))
    called = {name.text for name, following in pairwise(tokens) if following.text == "("} - set(CONDITION_WORDS)
    for name in sorted(called):
        for source, body in program.bodies.get(name, ()):
            yield from ((source, token.line) for token in tokens_in(body.items))
