"""Splits PTX into its functions."""

import re

from fmacontract.machine.listings import Line, Listing
from fmacontract.machine.objects.statements import uncommented

_PTX_FUNCTION = re.compile(r"\.(?:func|entry) ?(?:\([^)]*\))? ?([\w$]+) ?\(")


def ptx_listings(source: str) -> dict[str, Listing]:
    """A function's first line is its header, which names its parameters. Inner scopes are flattened."""
    listings = {}
    header, depth = "", 0
    body: list[Line] = []
    for number, text, *_ in uncommented(source, "nvptx"):
        if not depth:
            declared, brace, text = text.partition("{")
            header = f"{header} {declared}".rpartition(";")[2]
            if not brace:
                continue
            body, depth = [Line(number, header)], 1
        depth += text.count("{") - text.count("}")
        statements = (statement.lstrip("{} ").rstrip() for statement in text.split(";"))
        body += [Line(number, statement) for statement in statements if statement and not statement.startswith(".")]
        if depth <= 0:
            if found := _PTX_FUNCTION.search(header):
                listings[found[1]] = Listing(found[1], (Line(body[0].number, header[found.start():]), *body[1:]))
            header, depth = "", 0
    return listings
