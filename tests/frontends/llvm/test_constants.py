import random

import pytest

from fmacontract.frontends.llvm.constants import parse_constant, spell_constant, spell_scalar
from fmacontract.frontends.llvm.reader import read_module
from fmacontract.frontends.llvm.types import parse_type
from fmacontract.ir.model import Constant
from fmacontract.ir.types import value_type
from semantics.formats import FLOAT, FORMATS


@pytest.mark.parametrize(
    ("type_", "text", "bits"),
    [
        ("float", "-0.0", (0x80000000,)),
        ("float", "0x36A0000000000000", (1,)),
        ("float", "1.000000e-01", (0x3DCCCCCD,)),
        ("float", "0x7FF4000000000000", (0x7FA00000,)),
        ("float", "-nan(0x3FFFFF)", (0xFFFFFFFF,)),
        ("float", "+snan(0x1)", (0x7F800001,)),
        ("double", "+qnan", (0x7FF8 << 48,)),
        ("half", "-inf", (0xFC00,)),
        ("half", "0xH3C00", (0x3C00,)),
        ("bfloat", "0xR3F80", (0x3F80,)),
        ("bfloat", "f0x3F81", (0x3F81,)),
        ("half", "0x3FF0000000000000", (0x3C00,)),
        ("float", "+0x1.8p+1", (0x40400000,)),
        ("i8", "-1", (255,)),
        ("i1", "true", (1,)),
        ("i16", "u0x8000", (0x8000,)),
        ("<2 x half>", "zeroinitializer", (0, 0)),
        ("<2 x half>", "splat (half 2.0)", (0x4000, 0x4000)),
        ("<2 x i8>", "<i8 poison, i8 3>", ("poison", 3)),
    ],
)
def test_literals_are_read_to_bits(type_, text, bits):
    assert parse_constant(parse_type(type_), text).bits == bits


@pytest.mark.parametrize("fmt", FORMATS.values(), ids=str)
def test_spelled_constants_read_back_and_llvm_accepts_them(fmt):
    rng = random.Random(3)
    patterns = [
        0,
        1,
        fmt.sign_bit,
        fmt.one_bits,
        fmt.infinity_bits,
        fmt.infinity_bits + 1,
        *(rng.getrandbits(fmt.width) for _ in range(200)),
    ]
    assert [parse_constant(value_type(fmt), spell_scalar(fmt, bits)).splat for bits in patterns] == patterns
    vector = Constant(value_type(fmt, len(patterns)), tuple(patterns))
    module = read_module(f"define {vector.type} @f() {{\n ret {vector.type} {spell_constant(vector)}\n}}\n")
    assert module.function().result.bits == vector.bits


@pytest.mark.parametrize("has_splat", [False, True])
def test_scalable_splats_in_both_dialects(has_splat):
    vector = Constant(value_type(FLOAT, 4, scalable=True), (FLOAT.one_bits,) * 4)
    text = spell_constant(vector, has_splat)
    assert text.startswith("splat" if has_splat else "shufflevector")
    assert (
        read_module(f"define {vector.type} @f() {{\n ret {vector.type} {text}\n}}\n").function().result.splat
        == FLOAT.one_bits
    )
