"""Opens any file of machine code, binary or text."""

import re
from collections.abc import Mapping

from fmacontract.machine.listings import Listing
from fmacontract.machine.objects.assembly import AssemblyCode
from fmacontract.machine.objects.binary import Binary
from fmacontract.machine.objects.code import BinaryCode, MachineCode
from fmacontract.machine.objects.containers import is_binary, read_binaries
from fmacontract.support.errors import InputError
from fmacontract.support.files import SOURCE_CODE_SUFFIXES, Document

ARCHITECTURE_NAMES = {"x86": "x86-64", "aarch64": "AArch64", "riscv": "RISC-V", "amdgcn": "AMDGPU", "cuda": "NVIDIA",
                      "nvptx": "NVIDIA"}

_INSTRUCTION = r"(?m)^[ \t]*(?:[\w.$]+:[ \t]*)?[a-z][\w.]*[ \t]+(?!.*;[ \t\r]*$)"  # And no declaration of C.
_SIGNS = {"x86": _INSTRUCTION + r"(?:[^#\n;=]*%(?:[xyz]mm\d|[re][a-d]x|[re][sd]i|[re][sb]p|rip)\b"
                                r"|(?:[xyz]mm\d+|[re][a-d]x),)|^\s*(?:retq|\.intel_syntax|\.att_syntax)\b",
          "aarch64": _INSTRUCTION + r"(?:[dhqwx]\d\d?, ?[\[#dhqwxsv]|v\d\d?\.\d*[bhsd]|s\d\d?, ?s\d\d?, ?s\d)",
          "riscv": _INSTRUCTION + r"(?:f[ast]\d\d?|[at]\d|ra),|^\s*\.attribute\s.*\"rv",
          "amdgcn": r"(?m)^\s*(?:v_\w+ v|s_(?:endpgm|waitcnt|setpc)|\.amdgcn_target)"}
_DUMP = re.compile(rb"^(\S.*:\s+file format \S+|Disassembly of section .*:|[0-9a-f]{8,16} <.*>:)\r?$", re.MULTILINE)
_PTX = re.compile(rb"^[ \t]*\.version[ \t]+\d+\.\d+\s+(//.*\n\s*)*\.target\s", re.MULTILINE)
_IR = re.compile(r"^(define |declare |target triple|\.version \d)", re.MULTILINE)
_COMMENT = re.compile(rb"[ \t](?:#|//|;) .*")
_EXAMINED = 1 << 20  # Of a text, in telling what it is.


def is_machine_code(document: Document) -> bool:
    """Whether `read_machine_code` reads it, or says what it is."""
    if is_binary(document.data) or _is_ptx(document) or _DUMP.search(document.data, 0, _EXAMINED):
        return True
    if document.name.endswith(SOURCE_CODE_SUFFIXES):  # It may hold inline assembly.
        return False
    return document.name.endswith((".s", ".S", ".asm")) or _arch_of(document.data[:_EXAMINED].decode("latin-1")) != ""


def read_machine_code(document: Document, arch: str | None = None) -> list[MachineCode]:
    """One for each member of an archive, and otherwise one. `arch` is the architecture that the caller needs."""
    if is_binary(document.data):
        found: list[MachineCode] = [_binary_code(binary) for binary in read_binaries(document)]
    elif _DUMP.search(document.data, 0, _EXAMINED):
        raise InputError("this is objdump's output, which lacks the constants; give the file that it was made from",
                         document.name)
    elif _is_ptx(document) or (arch == "nvptx" and b".target" in document.data):
        text = Document(document.name, document.data.removesuffix(b"\0")).text()  # NVRTC ends its PTX with a NUL.
        found = [_ptx_code(text, document.name)]
    else:
        # LLVM's comments on debug information hold raw bytes. With a NUL elsewhere, `text` says what this is.
        data = document.data
        is_text = b"\0" not in data or b"\0" not in _COMMENT.sub(b"", data)
        text = data.decode("utf-8-sig", "surrogateescape") if is_text else document.text()
        found = [AssemblyCode(text, _assembly_arch(text, arch, document.name), document.name)]
    wanted = [code for code in found if arch in (None, code.arch)]
    if not wanted:
        raise _mismatch(found[0].arch, arch or "", document.name)
    return wanted


def read_listings(text: str, arch: str) -> Mapping[str, Listing]:
    """The functions of a compiler's output, by symbol."""
    return _ptx_code(text, "<assembly>") if arch == "nvptx" else AssemblyCode(text, arch)


def _ptx_code(text: str, name: str) -> MachineCode:
    from fmacontract.machine.nvidia.ptx.lifter import PtxCode

    return PtxCode(text, name)


def _binary_code(binary: Binary) -> MachineCode:
    if binary.arch == "cuda":
        from fmacontract.machine.nvidia.sass.cubin import read_cubin
        from fmacontract.machine.nvidia.sass.lifter import CubinCode

        return CubinCode(read_cubin(binary.name, binary.data), binary.name)
    if binary.arch == "amdgcn":
        from fmacontract.machine.amdgpu.lifting.code_object import CodeObject

        return CodeObject(binary)
    return BinaryCode(binary)


def _is_ptx(document: Document) -> bool:
    return document.name.endswith(".ptx") or _PTX.search(document.data, 0, _EXAMINED) is not None


def _assembly_arch(text: str, wanted: str | None, name: str) -> str:
    if wanted and re.search(_SIGNS.get(wanted, ""), text):
        return wanted
    if arch := _arch_of(text) or wanted:
        return arch
    raise InputError("cannot tell which processor this assembly is for; name it with --mtriple or --mcpu", name)


def _arch_of(text: str) -> str:
    if _IR.search(text):
        return ""
    counts = {arch: len(re.findall(sign, text[:_EXAMINED])) for arch, sign in _SIGNS.items()}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else ""


def _mismatch(found: str, wanted: str, name: str) -> InputError:
    return InputError(f"this is code for {ARCHITECTURE_NAMES[found]}, and the target is "
                      f"{ARCHITECTURE_NAMES.get(wanted, wanted)}", name)
