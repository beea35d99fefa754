"""From whatever the user has (text, bitcode, standard input or a snippet) to a module."""

import re
from collections.abc import Container
from contextlib import suppress

from fmacontract.frontends.llvm.modules import ModuleReader, compile_first
from fmacontract.frontends.llvm.syntax import first_invisible
from fmacontract.frontends.llvm.verification import Verification
from fmacontract.ir.model import Module
from fmacontract.support import files
from fmacontract.support.errors import InputError
from fmacontract.toolchain import embedded
from semantics.terms import paused_gc as paused_gc

IR_SUFFIXES = (".ll", ".bc")

_OBJECT_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
_ARCHIVE_MAGIC = (b"!<arch>\n", b"!<thin>\n")
_DISASSEMBLY = re.compile(rb"\s*(?:In archive |[^\n;]*:\s+file format \w)")
_TARGET = r"target(?<![^\n]target)\s+"  # At the start of a line. A pattern that opens with a word is found far sooner.
_TRIPLE = re.compile(rf'{_TARGET}triple\s*=\s*"([^"]+)"')
_LAYOUT = re.compile(rf"{_TARGET}datalayout\b")
_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def parse_module(text: str, name: str = "<text>", whole: bool = True, only: Container[str] | None = None,
                 datalayout: str = "") -> Module:
    """Read text with our own checks alone. Without `whole`, all but arithmetic is left opaque, which is faster.

    `only` names the functions that are wanted. The others are then known only as symbols. `datalayout` holds
    where the text has none.
    """
    module = Module(name, text, datalayout=datalayout)
    with paused_gc():
        ModuleReader(module, whole, only).read()
    return module


def read_module(source: files.Source, whole: bool = True) -> Module:
    return module_of(files.read(source), whole)


def module_of(document: files.Document, whole: bool = True) -> Module:
    """Read a file, and have LLVM verify it. A snippet is not a module to LLVM, so it gets our checks alone."""
    name = document.name
    if name.endswith(files.SOURCE_CODE_SUFFIXES):
        raise InputError(compile_first(name), name)
    if document.data.startswith(_OBJECT_MAGIC):
        raise InputError("this is machine code, not LLVM IR; compile with clang -O2 -g -S -emit-llvm", name)
    if document.data.startswith(_ARCHIVE_MAGIC):
        raise InputError("this is an archive of object files, not LLVM IR; `ar x` takes bitcode out of it", name)
    if _DISASSEMBLY.match(document.data):
        raise InputError("this is objdump's output, not LLVM IR; `audit` and `check` read the binary itself", name)
    if document.data.startswith(_BITCODE_MAGIC):
        return _read_bitcode(document, whole)
    text = document.text()
    verification = Verification(text, name) if "define" in text else None
    try:
        module = parse_module(text, name, whole, datalayout=_implied_layout(text) if whole else "")
    except InputError as error:
        if (offset := first_invisible(text)) is not None:
            raise InputError(f"an invisible character, {text[offset]!a}; delete it or type a plain space", name,
                             text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)) from None
        # Stray text joins the statement before it, so where LLVM stops later, its place is the truer one.
        later = verification and verification.syntax_error()
        raise (later if later and (later.line or 0) > (error.line or 0) else error) from None
    if not module.is_snippet:
        module.notes += (verification or Verification(text, name)).notes()
    if not module.functions:
        module.notes.append(f"{name} defines no function")
    return module


def _implied_layout(text: str) -> str:
    """LLVM's tools give a module that states no data layout its triple's, if they know the triple."""
    if not _LAYOUT.search(text) and (triple := _TRIPLE.search(text)) and embedded.available():
        with suppress(embedded.LLVMError):
            return embedded.data_layout(triple[1])
    return ""


def _read_bitcode(document: files.Document, whole: bool) -> Module:
    try:
        text = embedded.disassemble(document.data)
    except embedded.LLVMError as error:
        raise InputError(f"cannot read this bitcode: {' '.join(str(error).split())}", document.name) from None
    module = parse_module(text, document.name, whole)
    module.notes.append(f"{document.name} is bitcode: line numbers count in LLVM 22's print of it")
    return module
