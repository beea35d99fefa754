"""Which function is judged against which."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from fmacontract.frontends.llvm.reader import IR_SUFFIXES, read_module
from fmacontract.ir.model import Function, Module
from fmacontract.support import files
from fmacontract.support.errors import InputError

Partners = tuple[Function, Function | None]


def module_pairs(source: files.Source | Iterable[files.Source],
                 target: files.Source) -> Iterator[tuple[Module, Module]]:
    """Two folders pair their files by path."""
    sources = files.expand(source, *IR_SUFFIXES)
    if isinstance(source, str | os.PathLike) and os.path.isdir(source) and os.path.isdir(target):
        for path in sources:
            yield _read(path), _read(Path(target, Path(path).relative_to(source)))
    elif len(sources) > 1 or os.path.isdir(target):
        raise InputError("give two files or two folders to compare")
    elif sources[0] == target == files.STANDARD_STREAM:
        raise InputError("the source and the target cannot both come from standard input")
    else:
        yield _read(sources[0]), _read(target)


def function_pairs(source: Module, target: Module, notes: list[str]) -> list[Partners]:
    """The target is None where a second file lacks the function."""
    targets = {function.name: function for function in target.functions}
    if source is target:
        return _within(source, targets)
    if not source.functions:
        raise InputError("no function is defined here, so there is nothing to check", source.name)
    if len(source.functions) == len(target.functions) == 1:
        if source.functions[0].name not in targets:
            notes.append(f"judging @{target.functions[0].name} against @{source.functions[0].name}, "
                         "the only function of each file")
        return [(source.functions[0], target.functions[0])]
    if extra := sorted(targets.keys() - {function.name for function in source.functions}):
        notes.append(f"not judged, because only {target.name} defines them: {', '.join(extra)}")
    return [(function, targets.get(function.name)) for function in source.functions]


def _within(module: Module, functions: dict[str, Function]) -> list[Partners]:
    pairs: list[Partners] = []
    for name, function in functions.items():
        side, suffix = name[:3], name[3:]
        other = {"src": "tgt", "tgt": "src"}.get(side, "") + suffix
        if side == "src" and other in functions:
            pairs.append((function, functions[other]))
        elif side in ("src", "tgt") and suffix[:1] in ("", "_") and other not in functions:
            raise module.error(f"@{name} has no partner: define @{other}", function.start)
    if not pairs:
        raise InputError("nothing to check: define @src and @tgt (or @src_x and @tgt_x), give a second file, "
                         "or add --llc", module.name)
    return pairs


def _read(source: files.Source) -> Module:
    return read_module(source, whole=True)
