"""Each x86 instruction's model, against the host."""

import ctypes
import random
import re

import pytest

from fmacontract.frontends.llvm.reader import parse_module
from fmacontract.ir.execution.concrete import Run
from fmacontract.ir.modes import Modes
from fmacontract.machine.lifters import readings_of
from fmacontract.machine.objects.reading import read_listings
from fmacontract.machine.x86.flags import CONDITIONS
from fmacontract.machine.x86.lifter import INSTRUCTIONS
from semantics.environment import Environment
from semantics.formats import DOUBLE, FLOAT, HALF
from semantics.literals import parse_number
from tests.harness import needs, run
from tests.machine.native import host_has
from tests.machine.x86 import forms

pytestmark = needs("clang-22")
NARROW, WIDE = host_has("avx2", "fma", "f16c", "bmi2"), host_has("avx512vl", "avx512bw", "avx512dq")
# Where each register and the operand in memory lie, in the state that a test function takes.
VECTORS = {f"mm{index}": 64 * index for index in range(4)}
WORDS = {"rax": 320, "rcx": 328, "rdx": 336, "k1": 344, "k2": 352}
MEMORY, ANSWERS, SIZE = 256, 360, 384
NUMBERS = ("0", "-0", "inf", "-inf", "nan", "1", "-2.5", "0.1", "-7.3", "1e-40", "3e9", "-0.7", "2147483648", "1e19")
INTEGERS = (0, 1, -1, 127, 128, 1 << 15, 1 << 31, (1 << 31) - 1, 1 << 63, (1 << 63) - 1)
INDICES = ".section .rodata\n.p2align 6\n.LCPI:\n" + "".join(f".byte {37 * i * i + 6 & 255}\n" for i in range(64))
# Half precision and FMA4 share their models with forms that are run. vpopcnt only looks like popcnt.
NOT_ON_THE_HOST = re.compile(r"v\w*[sp]h(2\w+|x)?|vmovw|vpopcnt[wq]|vfn?m(add|sub){1,2}[sp][sd]")
SOURCE = parse_module("define void @f(ptr %state) {\nret void\n}\n", whole=True).functions[0]


def function_text(name, form, is_wide):
    """Loads the registers that the instruction may touch from the state, and stores them back with the flags."""
    letter = "z" if is_wide else "y"
    moves = [("vmovups", f"%{letter}{register}", at) for register, at in VECTORS.items()
             if register in form or (register == "mm0" and "blendv" in form)]
    uses_words = "mm" not in form or re.search("%[re][acd]x", form)
    moves += [("kmovq" if register[0] == "k" else "movq", f"%{register}", at) for register, at in WORDS.items()
              if (register in form if register[0] == "k" else uses_words)]
    body = re.sub(r"\bM\b", f"{MEMORY}(%rdi)", form).replace("INDICES", ".LCPI(%rip)").replace("#", name).split(";")
    lines = [f".globl {name}", f"{name}:", *(f"{move} {at}(%rdi), {register}" for move, register, at in moves)]
    if "mm" not in form or re.search("comi|test", form):
        answers = [f"set{condition} {ANSWERS + at}(%rdi)" for at, condition in enumerate(CONDITIONS)]
        body = [f"movl {ANSWERS}(%rdi), %esi", f"cmpl {ANSWERS + 4}(%rdi), %esi", *body, *answers]
    return "\n".join([*lines, *body, *(f"{move} {register}, {at}(%rdi)" for move, register, at in moves), "retq\n"])


def formats_of(form):
    """Of the operands and of the result."""
    letters = re.findall("[sp]([hsd])(?=2|[xylq]? |$)", form.split(";")[-1].partition(" ")[0] + " ") or ["s"]
    return [{"h": HALF, "s": FLOAT, "d": DOUBLE}[letter] for letter in (letters[0], letters[-1])]


def random_state(generator, fmt):
    def lane():
        if generator.random() < 0.3:
            return generator.getrandbits(fmt.width)
        return fmt.infinity_bits + 1 if generator.random() < 0.05 else parse_number(fmt, generator.choice(NUMBERS))

    def word():
        return generator.choice(INTEGERS) % 2**64 if generator.random() < 0.5 else generator.getrandbits(64)

    vectors = b"".join(lane().to_bytes(fmt.width // 8, "little") for _ in range(8 * WORDS["rax"] // fmt.width))
    return vectors + b"".join(word().to_bytes(8, "little") for _ in range((SIZE - len(vectors)) // 8))


class _Model(Run):
    def unknown_result(self, instruction, operands):
        assert instruction.op == "undefined contents of a flag"
        return (None,)


def modelled(function, state):
    """The state afterwards, with None where the manuals leave it undefined."""
    model = _Model(function, Environment())
    start = model.reserve(SIZE)
    model.bytes.update(enumerate(state, start))
    model.call({function.parameters[0]: (start,)})
    return [model.bytes[start + at] for at in range(SIZE)]


def native(routine, state):
    room = ctypes.create_string_buffer(SIZE + 64)
    start = ctypes.addressof(room) + -ctypes.addressof(room) % 64
    ctypes.memmove(start, state, SIZE)
    routine(ctypes.c_void_p(start))
    return list(ctypes.string_at(start, SIZE))


def agree(ours, theirs, computed):
    """Which NaN an instruction computes is no part of the model."""
    if any(byte is None for byte in ours[:ANSWERS]):
        return False
    ours = [other if byte is None else byte for byte, other in zip(ours, theirs, strict=True)]
    size = computed.width // 8 if computed else SIZE
    lanes = [[int.from_bytes(side[at:at + size], "little") for side in (ours, theirs)] for at in range(0, SIZE, size)]
    return all(a == b or (computed and computed.is_nan(a) and computed.is_nan(b)) for a, b in lanes)


def disagreements(table, is_wide, computes, folder, rounds, seed=0):
    cases = list(forms.expanded(table))
    text = "".join(function_text(f"f{index}", form, is_wide) for index, form in enumerate(cases)) + INDICES
    run("clang-22", "-shared", "-nostdlib", "-x", "assembler", "-", "-o", folder / "code.so", stdin=text)
    library, listings = ctypes.CDLL(str(folder / "code.so")), read_listings(text, "x86")
    generator, mode = random.Random(seed), Modes(mcpu="skylake-avx512").default()
    for index, form in enumerate(cases):
        (function,) = readings_of(SOURCE, listings[f"f{index}"], mode)
        operand, result = formats_of(form)
        states = (random_state(generator, operand) for _ in range(rounds))
        if not all(agree(modelled(function, state), native(library[f"f{index}"], state), computes and result)
                   for state in states):
            yield form


TABLES = [pytest.param(forms.GENERAL, False, False, marks=NARROW, id="general"),
          pytest.param(forms.MOVES, False, False, marks=NARROW, id="moves"),
          pytest.param(forms.ARITHMETIC, False, True, marks=NARROW, id="arithmetic"),
          pytest.param(forms.WIDE_MOVES, True, False, marks=WIDE, id="avx512-moves"),
          pytest.param(forms.WIDE_ARITHMETIC, True, True, marks=WIDE, id="avx512-arithmetic")]


@pytest.mark.parametrize(("table", "is_wide", "computes"), TABLES)
def test_the_model_gives_the_bits_that_the_host_gives(table, is_wide, computes, tmp_path):
    assert list(disagreements(table, is_wide, computes, tmp_path, rounds=2)) == []


def mnemonics_run():
    texts = [text for table in TABLES for form in forms.expanded(table.values[0])
             for text in function_text("f", form, table.values[1]).splitlines()]
    return {text.partition(" ")[0] for text in texts}


def test_each_modelled_instruction_of_the_manuals_is_run():
    iced = pytest.importorskip("iced_x86")
    known = [name.lower() for name in vars(iced.Mnemonic) if name.isupper()]
    modelled = [name for name in known if any(each.fullmatch(name.removeprefix("v")) for each in INSTRUCTIONS.patterns)]
    tried = {name[:length] for name in mnemonics_run() for length in (None, -1 if name[-1] in "bwlq" else None)
             if length is None or name not in known}
    assert [name for name in modelled if name not in tried and not NOT_ON_THE_HOST.fullmatch(name)] == []


def test_no_model_goes_untried():
    mnemonics = {name.removeprefix("v") for name in mnemonics_run()}
    untried = [pattern.pattern for pattern in INSTRUCTIONS.patterns if not any(map(pattern.fullmatch, mnemonics))]
    assert untried == ["fld([sl])"]  # Only in 32-bit code, which is proved against llc's.
