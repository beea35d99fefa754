import operator
import random

from fmacontract.ir.bits import Bits, blend, choose
from semantics.environment import Environment
from semantics.evaluation import evaluate
from semantics.formats import BOOL, FLOAT, HALF, Integer
from semantics.terms import variable

X, Y, C = variable("x", FLOAT), variable("y", FLOAT), variable("c", BOOL)
SIGN = Bits.number(FLOAT.sign_bit, 32)


def outline(term):
    return f"{term.op}({', '.join(map(outline, term.args))})" if term.args else term.detail


def test_packing_leaves_no_trace():
    low, high = variable("low", HALF), variable("high", HALF)
    packed = Bits.of(low).resized(32) | Bits.of(high).resized(32).shifted(16)
    assert packed.lanes(HALF) == [low, high]


def test_sign_bit_logic_and_masks_come_back_as_operations():
    x, y = Bits.of(X), Bits.of(Y)
    results = x ^ SIGN, x & ~SIGN, x | SIGN, blend(SIGN, y, x), blend(Bits.mask(C, 32), x, y)
    assert [outline(bits.read(FLOAT)) for bits in results] == [
        "fneg(x)", "fabs(x)", "fneg(fabs(x))", "copysign(x, y)", "select(c, x, y)"]


def test_any_mix_of_operations_agrees_with_integers():
    generator, ones = random.Random(0), 0xFFFFFFFF
    for _ in range(150):
        inputs = {"x": generator.getrandbits(32) & ~(1 << 30), "y": generator.getrandbits(32) & ~(1 << 30),
                  "c": generator.getrandbits(1)}
        pool = [(Bits.of(X), inputs["x"]), (Bits.of(Y), inputs["y"]), (Bits.mask(C, 32), ones * inputs["c"])]
        pool += [(Bits.number(value, 32), value) for value in (0, 0x80000000, 0xFFFF, generator.getrandbits(32))]
        for _ in range(4):
            (a, a_value), (b, b_value) = pool[-1], generator.choice(pool)
            op, count = generator.choice((operator.and_, operator.or_, operator.xor)), generator.randrange(33)
            pool.append(generator.choice([
                (op(b, pool[0][0]), op(b_value, pool[0][1])), (op(a, b), op(a_value, b_value)), (~b, b_value ^ ones),
                (b.shifted(count), b_value << count & ones), (b.shifted(-count), b_value >> count),
                (a.put(8, b.cut(16, 16)), a_value & 0xFF0000FF | b_value >> 16 << 8),
                (choose(C, a, b), a_value if inputs["c"] else b_value)]))
        assert evaluate([pool[-1][0].read(Integer(32))], inputs, Environment()) == (pool[-1][1],)
