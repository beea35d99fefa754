"""Poison, undef, freeze and traps, in integers of three bits, against an interpreter that tries every input.

The interpreter follows the language reference and shares nothing with the product. A value is the set of numbers that
a use of it may see, or None for poison.
"""

import operator
import random
from itertools import product
from typing import NamedTuple

from tests.campaign.findings import PROVED, Findings, judged_together, nearly_right

WIDTH = 3
NUMBERS = range(1 << WIDTH)
LEAST = -(1 << WIDTH - 1)
FLAGS = {**dict.fromkeys(("add", "sub", "mul", "shl"), ("nuw", "nsw")), "or": ("disjoint",), "and": (), "xor": (),
         **dict.fromkeys(("lshr", "ashr", "udiv", "sdiv"), ("exact",)), "urem": (), "srem": (),
         **dict.fromkeys(("eq", "ult", "slt"), ("samesign",)), "abs": ("poison",), "cttz": ("poison",),
         "smin": (), "uadd.sat": (), "freeze": (), "select": (), "leave": (), "assume": ()}
ARITIES = {"freeze": 1, "abs": 1, "cttz": 1, "assume": 1, "select": 3}
UNDEFINED = "undefined"


class Step(NamedTuple):
    """`select`, `assume` and `leave` test their first operand's lowest bit. `leave` then returns its second."""

    name: str
    op: str
    args: tuple[str, ...]
    flags: frozenset[str]


def signed(x):
    return x - (x >> WIDTH - 1 << WIDTH)


def computed(op, flags, x, y=0):
    """None for poison."""
    sx, sy = signed(x), signed(y)
    if op in ("shl", "lshr", "ashr") and y >= WIDTH:
        return None
    if op in ("add", "sub", "mul", "shl"):
        whole = operator.lshift if op == "shl" else getattr(operator, op)
        plain, with_sign = whole(x, y), whole(sx, y if op == "shl" else sy)
        wraps = {"nuw": plain not in NUMBERS, "nsw": with_sign - LEAST not in NUMBERS}
        return None if any(wraps[flag] for flag in flags) else plain % len(NUMBERS)
    result, is_broken = {
        "and": lambda: (x & y, False), "or": lambda: (x | y, x & y), "xor": lambda: (x ^ y, False),
        "lshr": lambda: (x >> y, x % 2 ** y), "ashr": lambda: (sx >> y, x % 2 ** y),
        "udiv": lambda: (x // y, x % y), "sdiv": lambda: (int(sx / sy), sx % sy),
        "urem": lambda: (x % y, False), "srem": lambda: (sx - int(sx / sy) * sy, False),
        "eq": lambda: (x == y, (sx < 0) != (sy < 0)), "ult": lambda: (x < y, (sx < 0) != (sy < 0)),
        "slt": lambda: (sx < sy, (sx < 0) != (sy < 0)), "abs": lambda: (abs(sx), sx == LEAST),
        "cttz": lambda: ((x & -x).bit_length() - 1 if x else WIDTH, x == 0),
        "smin": lambda: (min(sx, sy), False), "uadd.sat": lambda: (min(x + y, NUMBERS[-1]), False)}[op]()
    return None if flags and is_broken else result % len(NUMBERS)


def traps(op, x, y=None):
    if op not in ("udiv", "sdiv", "urem", "srem"):
        return False
    return y is None or 0 in y or (op[0] == "s" and NUMBERS[-1] in y and (x is None or -LEAST in x))


def value_of(step, args):
    if step.op == "select":
        arms = [None] if args[0] is None else [args[2 - (bit & 1)] for bit in args[0]]
        return None if None in arms else frozenset().union(*arms)
    results = {None} if None in args else {computed(step.op, step.flags, *numbers) for numbers in product(*args)}
    return None if None in results else frozenset(results)


def outcomes(steps, values):
    """What may be returned, for each choice that `freeze` can make."""
    for index, step in enumerate(steps):
        args = [values[arg] for arg in step.args]
        if step.op == "freeze":
            return {outcome for number in args[0] or NUMBERS
                    for outcome in outcomes(steps[index + 1:], values | {step.name: frozenset([number])})}
        if step.op in ("assume", "leave"):
            bits = {number & 1 for number in args[0] or NUMBERS}
            if len(bits) > 1 or (step.op == "assume" and 0 in bits):
                return {UNDEFINED}
            if step.op == "leave" and 1 in bits:
                return {args[1]}
        elif traps(step.op, *args[:2]):
            return {UNDEFINED}
        else:
            values = values | {step.name: value_of(step, args)}
    raise AssertionError("the last step leaves")


CONSTANTS = {str(number): frozenset([number]) for number in NUMBERS} | {"undef": frozenset(NUMBERS), "poison": None}
INPUTS = list(product([*NUMBERS, None], repeat=2))


def outcomes_at(steps, row):
    given = {name: None if number is None else frozenset([number]) for name, number in zip(("%a", "%b"), row,
                                                                                           strict=True)}
    return outcomes(steps, CONSTANTS | given)


def permits(ours, theirs):
    if UNDEFINED in ours or UNDEFINED in theirs:
        return UNDEFINED in ours
    return None in ours or all(new is not None and any(new <= old for old in ours) for new in theirs)


def operand(rng, earlier):
    names = ["%a", "%b", *(step.name for step in earlier if step.op not in ("assume", "leave"))]
    kinds = [rng.choice(names), names[-1], str(rng.choice(NUMBERS)), "undef", "poison"]
    return rng.choices(kinds, (9, 6, 4, 1, 0.2))[0]


def random_step(rng, earlier, name):
    op = rng.choice([*FLAGS, "select", "select", "freeze"])
    return Step(name, op, tuple(operand(rng, earlier) for _ in range(ARITIES.get(op, 2))),
                frozenset(flag for flag in FLAGS[op] if rng.random() < 0.4))


def random_program(rng):
    steps = []
    for index in range(rng.randint(2, 5)):
        steps.append(random_step(rng, steps, f"%v{index}"))
    last = next((step.name for step in reversed(steps) if step.op not in ("assume", "leave")), "%a")
    return (*steps, Step("%end", "leave", ("1", last), frozenset()))


def mutated(rng, steps):
    at, luck = rng.randrange(len(steps)), rng.random()
    step, before, after = steps[at], steps[:at], steps[at + 1:]
    if luck < 0.25 and FLAGS[step.op]:
        return (*before, step._replace(flags=step.flags ^ {rng.choice(FLAGS[step.op])}), *after)
    if luck < 0.4 and after and after[1:] and step.name not in after[0].args:
        return (*before, after[0], step, *after[1:])
    if luck < 0.55 and after:
        new = rng.choice([*step.args, operand(rng, before)])
        return (*before, *(other._replace(args=tuple(new if arg == step.name else arg for arg in other.args))
                           for other in after))
    if luck < 0.75:
        before = (*before, random_step(rng, before, f"%w{rng.getrandbits(20)}"))
    args = list(step.args)
    args[rng.randrange(not after, len(args))] = operand(rng, before)
    return (*before, step._replace(args=tuple(args)), *after)


def lines_of(step):
    name, op, x = step.name, step.op, [f"T {arg}" for arg in step.args]
    test, flags = f"{name}.c = trunc {x[0]} to i1", " ".join(sorted(step.flags))
    if name == "%end":
        return [f"ret {x[1]}"]
    if op == "leave":
        return [test, f"br i1 {name}.c, label {name}.out, label {name}", f"{name[1:]}.out:", f"ret {x[1]}",
                f"{name[1:]}:"]
    if op == "assume":
        return [test, f"call void @llvm.assume(i1 {name}.c)"]
    if op == "select":
        return [test, f"{name} = select i1 {name}.c, {x[1]}, {x[2]}"]
    if op in ("eq", "ult", "slt"):
        return [f"{name}.c = icmp {flags} {op} {x[0]}, {step.args[1]}", f"{name} = zext i1 {name}.c to T"]
    if op in ("abs", "cttz", "smin", "uadd.sat"):
        return [f"{name} = call T @llvm.{op}.T({', '.join([*x, f'i1 {len(step.flags)}'][:2])})"]
    return [f"{name} = {op} {flags} {', '.join([x[0], *step.args[1:]])}"]


def text_of(steps):
    lines = ["define T @f(T %a, T %b) {", *(line for step in steps for line in lines_of(step))]
    return ("\n  ".join(lines) + "\n}\n").replace("T", f"i{WIDTH}")


class PoisonPair:
    def __init__(self, seed):
        rng, self.permitted = random.Random(seed), {}
        while sum(not {UNDEFINED, None} & each for each in self.permitted.values()) < len(NUMBERS):
            self.source = random_program(rng)
            self.permitted = {row: outcomes_at(self.source, row) for row in INPUTS}
        candidates = [mutated(rng, mutated(rng, self.source) if index % 2 else self.source) for index in range(8)]
        self.target = nearly_right(rng, [each for each in candidates if each != self.source],
                                   lambda target: len(self.faults(target, INPUTS)))

    def faults(self, target, rows):
        return [row for row in rows if not permits(self.permitted[row], outcomes_at(target, row))]

    def objection(self, result):
        if result.verdict in PROVED and (rows := self.faults(self.target, INPUTS)):
            return f"it fails at {rows[0]}"
        if result.verdict == "wrong":
            row = tuple(result.witness.inputs[name].lanes[0] for name in "ab")
            return None if self.faults(self.target, [row]) else f"it holds at {row}"
        return None


def findings(seeds):
    pairs, found = [*map(PoisonPair, seeds)], Findings()
    texts = [(text_of(pair.source), text_of(pair.target)) for pair in pairs]
    for seed, pair, sides, result in zip(seeds, pairs, texts, judged_together(texts), strict=True):
        found.note(result.verdict, pair.objection(result), f"seed {seed}", *sides)
    return found
