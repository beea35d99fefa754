"""LLVM's tokens, and where a statement ends. Line breaks mean nothing to LLVM, so they mean nothing here."""

import re

from fmacontract.ir.names import canonical

MAX_NESTING = 256

# Repeat a group possessively as `(?>...)*+`, never `(?:...)*+`: before Python 3.11.5 that keeps a failed last try.
STRING = r'"[^"]*+"'
WORD = r"[-\w.$]++"
NAME = rf"(?:{WORD}|{STRING})"
GAP = r"\s*+(?>;[^\r\n]*+\s*+)*+"
WORD_END = r"(?![-\w.$])"

TERMINATORS = frozenset({"ret", "br", "switch", "indirectbr", "invoke", "callbr", "resume", "catchswitch", "catchret",
                         "cleanupret", "unreachable"})
CALLS = frozenset({"call", "invoke", "callbr"})
CASTS = frozenset({"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp", "ptrtoint",
                   "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"})
BINARY = frozenset({"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor",
                    "fadd", "fsub", "fmul", "fdiv", "frem"})
OPCODES = TERMINATORS | CALLS | CASTS | BINARY | {
    "fneg", "icmp", "fcmp", "phi", "select", "freeze", "alloca", "load", "store", "fence", "cmpxchg", "atomicrmw",
    "getelementptr", "extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue", "va_arg",
    "landingpad", "catchpad", "cleanuppad"}
KEYWORDS = (rf"(?:define|declare|attributes|source_filename|uselistorder(?:_bb)?|module\s+asm"
            rf"|target\s+(?:triple|datalayout)){WORD_END}")

# An opcode that goes on to a parenthesis is a constant expression, not a new statement.
_EXPRESSION = r"(?>\s+(?:inbounds|inrange|nuw|nusw|nsw|exact|true|false|ord|uno|[osu]?(?:eq|ne|[gl][te])))*+\s*+\("
_OPENER = rf"(?:(?:{'|'.join(sorted(OPCODES))}|(?:must|no)?tail){WORD_END}(?!{_EXPRESSION})|{KEYWORDS})"
_TOKENS = re.compile(rf"""(?>{GAP}(?:
      [,*]
    | [%@$!^]{NAME}(?!\s*+=)
    | (?!{_OPENER}|\$)[-\w.$+]++(?!:)
    | \((?>[^()";]++|{STRING})*+\) | \[[^\[\]";]*+\] | <[^<>";]*+>
    | {STRING}(?!:) | \#\d++ | !(?=\{{) | =
    ))*+""", re.VERBOSE | re.ASCII)
_OPENING = re.compile(rf"{GAP}[(\[<{{]")
_BRACKET = re.compile(rf'[()\[\]<>{{}}]|{STRING}|;[^\r\n]*+|"')
_COMMA_OR_BRACKET = re.compile(rf"[,()\[\]<>{{}}]|{STRING}")
_STRING_OR_COMMENT = re.compile(rf"({STRING})|;[^\r\n]*+")
_UNUSUAL = re.compile(rf"{STRING}|;[^\r\n]*+|([^ -~\t\r\n])")
_LOCAL = re.compile(rf"blockaddress\s*\([^)]*\)|(%{NAME})|{STRING}", re.ASCII)
TOKEN = re.compile(rf"[%@!#$]?{STRING}|[%@!#]?[-\w.$+]++|\S", re.ASCII)


class Malformed(Exception):
    """A fault in the text. The reader adds the place, from `offset` or else from the statement being read."""

    def __init__(self, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset


def statement_end(text: str, position: int) -> int:
    """Where the last token before the next statement ends; `position` is past this one's opcode."""
    while True:
        tokens = _TOKENS.match(text, position)
        assert tokens is not None
        opening = _OPENING.match(text, tokens.end())
        if opening is None:
            return tokens.end()
        position = group_end(text, opening.end() - 1)


def group_end(text: str, position: int) -> int:
    """The offset after the bracket that closes the one at `position`."""
    depth = 0
    for match in _BRACKET.finditer(text, position):
        token = match[0]
        if token == '"':
            raise Malformed("this string is never closed", match.start())
        if token in "([<{":
            depth += 1
            if depth > MAX_NESTING:
                raise Malformed(f"brackets are nested beyond the limit of {MAX_NESTING}", match.start())
        elif token in ")]>}":
            depth -= 1
            if depth == 0:
                return match.end()
    raise Malformed(f"this '{text[position]}' is never closed", position)


def split_commas(text: str) -> list[str]:
    """The parts between commas that are outside brackets and strings."""
    parts, depth, start = [], 0, 0
    for match in _COMMA_OR_BRACKET.finditer(text):
        token = match[0]
        if token == "," and depth == 0:
            parts.append(text[start:match.start()].strip())
            start = match.end()
        elif token in "([<{":
            depth += 1
        elif token in ")]>}":
            depth -= 1
    last = text[start:].strip()
    return [*parts, last] if parts or last else []


def without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(r"\1", text) if ";" in text else text


def local_names(text: str) -> list[str]:
    """Every `%name` in text without comments, in order: values, blocks and named types alike."""
    return [canonical(name) if name[1] == '"' else name for name in _LOCAL.findall(text) if name]


def first_invisible(text: str) -> int | None:
    """The offset of a no-break space, a colour code or the like, outside strings and comments."""
    return next((match.start() for match in _UNUSUAL.finditer(text) if match[1] and not match[1].isprintable()), None)


def excerpt(text: str) -> str:
    """The start of some text, for a message."""
    line = text.strip()[:200].partition("\n")[0].strip()
    if not line:
        return "nothing"
    return f"'{line[:60]}...'" if len(line) > 60 else f"'{line}'"


_BEFORE_TYPE = OPCODES | {"inbounds", "nuw", "nusw", "volatile", "atomic", "inalloca", "to", "x", "(", "{", "<"}
_AFTER_TYPE = {"*", "addrspace", "undef", "poison", "zeroinitializer", "null", "{", "["}


def names_a_type(op: str, tokens: list[str], index: int) -> bool:
    """Whether the `%name` at `index` is a type. Only needed where a type and a value share the name."""
    before, after = tokens[index - 1] if index else op, tokens[index + 1] if index + 1 < len(tokens) else ""
    if after[:1] in ("%", "@") or before in _BEFORE_TYPE or (after in _AFTER_TYPE and before != "label"):
        return True
    return before == "," and op not in BINARY and op not in ("icmp", "fcmp", "phi")
