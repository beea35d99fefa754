"""Tells what kind of file some bytes are, and opens it."""

import re
import struct
from collections.abc import Iterator

from fmacontract.machine.objects.binary import Binary
from fmacontract.support.errors import InputError
from fmacontract.support.files import Document

_ELF, _MACH_O, _UNIVERSAL, _ARCHIVE = b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>\n"
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_FOREIGN = {
    rb"\x50\xed\x55\xba": "this is a CUDA fat binary; take its cubins out with cuobjdump -xelf all",
    rb"__CLANG_OFFLOAD_BUNDLE__|CCOB[\x01-\x09]\0": "this is a bundle of GPU code; take its code objects out with "
                                                    "clang-offload-bundler --unbundle",
    rb"!<thin>\n": "this is a thin archive, which only lists its members; give those files",
    rb"(?s)MZ.{0,62}\0": "this is a Windows program or library (PE); only ELF and Mach-O are read",
    rb"(?s)\x64[\x86\xaa].{0,18}\0": "this is a Windows object file (COFF); only ELF and Mach-O are read",
    rb"\xce\xfa\xed\xfe|\xfe\xed\xfa[\xce\xcf]": "this is 32-bit or big-endian Mach-O, which is not read",
    rb"/\* GNU ld script|(INPUT|GROUP) ?\(": "this is a linker script, which only names libraries; give those files",
    rb"\0asm": "this is WebAssembly; only code for x86-64, AArch64, RISC-V and GPUs is read",
}
_MEMBER_HEADER = re.compile(rb"(?s)(.{16}).{32}(?=[\d ]{10}`\n) *(\d+) *`\n")


def is_binary(data: bytes) -> bool:
    """Whether `read_binaries` reads it, or says what it is. LLVM's bitcode is not machine code."""
    return data.startswith((_ELF, _MACH_O, _UNIVERSAL, _ARCHIVE)) or _foreign(data) is not None


def _foreign(data: bytes) -> str | None:
    return next((what for magic, what in _FOREIGN.items() if re.match(magic, data)), None)


def read_binaries(document: Document) -> list[Binary]:
    """The file itself, or each member of an archive or of Apple's universal file."""
    parts = list(_slices(document)) if document.data.startswith(_UNIVERSAL) else [document]
    binaries = []
    for part in parts:
        members = _members(part) if part.data.startswith(_ARCHIVE) else [part]
        binaries += [_read_one(member) for member in members]
    if not binaries:
        raise InputError("this archive holds no object file", document.name)
    return binaries


def _read_one(document: Document) -> Binary:
    name, data = document.name, document.data
    if data.startswith(_ELF):
        from fmacontract.machine.objects.elf import read_elf

        return read_elf(name, data)
    if data.startswith(_MACH_O):
        from fmacontract.machine.objects.macho import read_macho

        return read_macho(name, data)
    document.expect_unpacked()
    if data.startswith(_BITCODE):
        raise InputError("this is LLVM's bitcode, not machine code; with -flto, code is made when linking, so give "
                         "the program or the shared library", name)
    raise InputError(_foreign(data) or "this is not an ELF or Mach-O file", name)


def _members(archive: Document) -> Iterator[Document]:
    """GNU's ar keeps long names in a table, and BSD's before each member. Indexes and metadata are passed over."""
    data, at, long_names = archive.data, len(_ARCHIVE), b""
    while at < len(data):
        header = _MEMBER_HEADER.match(data, at)
        if header is None or header.end() + int(header[2]) > len(data):
            raise InputError(f"this archive is cut short or damaged at byte {at:,}", archive.name)
        name, size = header[1].rstrip(), int(header[2])
        contents, at = data[header.end():header.end() + size], header.end() + size + size % 2
        if name == b"//":
            long_names = contents
        elif index := re.fullmatch(rb"/(\d+)", name):
            name = long_names[int(index[1]):].partition(b"\n")[0]
        elif length := re.fullmatch(rb"#1/(\d+)", name):
            name, contents = contents[:int(length[1])].rstrip(b"\0"), contents[int(length[1]):]
        if not re.fullmatch(rb"//?|/SYM64/|__\..*|.*\.rmeta/?", name):
            yield Document(f"{archive.name}({name.removesuffix(b'/').decode(errors='replace')})", contents)


def _slices(universal: Document) -> Iterator[Document]:
    data = universal.data
    count = int.from_bytes(data[4:8], "big")
    if not 0 < count < 45 or len(data) < 8 + 20 * count:  # Java's classes start alike, then have a version from 45.
        raise InputError("this is a Java class, or a damaged universal Mach-O file", universal.name)
    for index, (_, _, offset, size, _) in enumerate(struct.iter_unpack(">5I", data[8:8 + 20 * count]), 1):
        if offset + size > len(data):
            raise InputError("this universal Mach-O file is cut short", universal.name)
        yield Document(f"{universal.name}(slice {index})", data[offset:offset + size])
