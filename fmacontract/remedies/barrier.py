"""The macro that a patch adds. An empty `asm` is the one barrier that GCC and clang obey in every mode."""

from fmacontract.frontends.c.tokens import SourceText

BARRIER = "UNFUSED"
CXX_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".C", ".hh", ".hpp", ".hxx", ".h++", ".tcc", ".ipp")

_HEAD = """\
/* UNFUSED(x) is x, rounded: the compiler cannot fuse a product in it with the sum around it. */
#ifndef UNFUSED
#if !defined(__GNUC__) || defined(__CUDACC__)
#define UNFUSED(x) (x)
"""
_CXX = """\
#define UNFUSED(x) unfused_value(x, 0)
extern "C++" {
template <class T> inline T unfused_number(T x) { __asm__("" : "+m"(x)); return x; }
template <class T> constexpr T unfused_value(T x, long) {
  return __builtin_is_constant_evaluated() ? x : unfused_number(x);
}
template <class T, int T::* = nullptr> constexpr const T &unfused_value(const T &object, int) { return object; }
}
"""
_C = """\
#define UNFUSED(x) __extension__({ __auto_type unfused_ = (x); __asm__("" : "+m"(unfused_)); unfused_; })
"""
# One use inside another makes clang warn.
_NESTED_CLANG = """\
#elif defined(__clang__)
#define UNFUSED(x) __extension__({ \\
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \\"-Wshadow\\"") \\
  __auto_type unfused_ = (x); _Pragma("clang diagnostic pop") __asm__("" : "+m"(unfused_)); unfused_; })
"""


def definition(suffix: str, is_nested: bool) -> str:
    """For a file with this suffix. A header may be read as either language."""
    if suffix in CXX_SUFFIXES:
        return f"{_HEAD}#else\n{_CXX}#endif\n#endif\n"
    parts = [_HEAD]
    if suffix != ".c":
        parts += ["#elif defined(__cplusplus)\n", _CXX]
    if is_nested:
        parts.append(_NESTED_CLANG)
    return "".join([*parts, "#else\n", _C, "#endif\n#endif\n"])


def place_of_definition(source: SourceText, first_use: int) -> int:
    """After the includes that open the file, inside its include guard, and outside any other conditional."""
    first_code = next((token.start for token in source.code if token.kind != "directive"), first_use)
    depth = 1 if _has_guard(source) else 0
    opening = [directive for directive in source.directives if directive.end <= min(first_code, first_use)]
    ends = [directive.end for number, directive in enumerate(opening) if directive.depth == depth
            and (directive.words[:1] in (("include",), ("endif",)) or directive.words == ("pragma", "once")
                 or (depth, number) == (1, 1))]
    if ends:
        return ends[-1]
    first = source.code[0].start
    start = source.text.rfind("\n", 0, first) + 1
    return first if source.text[start:first].strip() else start


def _has_guard(source: SourceText) -> bool:
    if len(source.directives) < 3:
        return False
    first, second, *_ = source.directives
    is_named = first.words[:1] == ("ifndef",) and second.words == ("define", *first.words[1:])
    return is_named and all(directive.depth > 0 for directive in source.directives[:-1])
