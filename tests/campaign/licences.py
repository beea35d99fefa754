"""False claims that mix flags with every kind of operation. Each proving stage gets them alone, and must refuse.

The exact evaluator lists what both sides permit on every input of a tiny format. Of several mutants, the one that fails
least often is taken.
"""

import random
import time
from itertools import product

from proofs.cases import cases_of
from proofs.claims import Claim, Effort
from proofs.decision import Proof, Stages
from proofs.search.replay import Replay
from proofs.smt.solvers import Budget
from semantics.environment import DYNAMIC, IEEE, Environment
from semantics.formats import Format, Integer
from semantics.operations import OPERATIONS
from semantics.signatures import TypeSlot
from semantics.terms import Term, apply, comparison, constant, ordered, transform, variable
from tests.campaign.findings import Findings

TINY, WIDER, WORD = Format(3, 3), Format(4, 7), Integer(6)
OPS = [*(op for op, row in OPERATIONS.items() if not row.library and row.signature.result is TypeSlot.FLOAT
         and set(row.signature.operands) == {TypeSlot.FLOAT} and not op.startswith("fp")),
       *("fadd", "fmul", "ldexp", "select", "convert", "widen") * 3]
CONSTANTS = (0, 1, 8, 12, 13, 16, 28, 32, 44)  # As bits.
FLAGS = {"contract": 0.6, "nsz": 0.2, "nnan": 0.1, "ninf": 0.1}
STAGES = (Stages.normal_form, Stages.revised_forms, Stages.abstraction, Stages.local_lemmas, Stages.sweep,
          Stages.bit_blasting)


def expression(rng, depth):
    if not depth:
        return variable("a", TINY) if rng.random() < 0.6 else constant(TINY, rng.choice(CONSTANTS))
    op, flags = rng.choice(OPS), frozenset(flag for flag, odds in FLAGS.items() if rng.random() < odds)
    x, y, z = (expression(rng, rng.choice((depth - 1, each and rng.randrange(depth)))) for each in (1, 0, 0))
    if op == "ldexp":
        return apply(op, x, constant(WORD, rng.randrange(64)), to=TINY, flags=flags)
    if op == "select":
        return apply(op, comparison("fcmp", rng.choice(("olt", "ueq")), y, z), x, y, flags=flags - {"contract"})
    if op == "convert":
        return apply(rng.choice(("sitofp", "uitofp")), apply(rng.choice(("fptosi", "fptoui_sat")), x, to=WORD), to=TINY)
    if op == "widen":
        wide = apply(rng.choice(("fadd", "fmul")), *(apply("fpext", arg, to=WIDER, flags=flags) for arg in (x, y)),
                     flags=flags)
        return apply("fptrunc", wide, to=TINY, flags=flags)
    return apply(op, *(x, y, z)[:OPERATIONS[op].arity], flags=flags)


def mutated(rng, root):
    old = rng.choice([term for term in ordered([root]) if isinstance(term.type, Format) or not term.args])
    news = [arg for arg in old.args if arg.type == old.type]
    if old.op == "constant":
        news.append(constant(old.type, old.detail ^ 1 << rng.randrange(6)))
    if old.args and old.args[-1].type != WORD:
        news += [old.rebuilt(old.args, old.flags ^ {flag}) for flag in FLAGS]
        news += [Term(op, old.type, old.args, old.flags) for op in rng.sample(OPS, 8)
                 if op in OPERATIONS and OPERATIONS[op].signature == OPERATIONS[old.op].signature]
    new = rng.choice(news or [apply("fneg", old)])
    return transform([root], lambda term, args: new if term is old else term.rebuilt(args))[0]


def false_case(rng):
    while True:
        source, failing = expression(rng, rng.choice((2, 2, 3))), []
        environment = Environment(rng.choice([IEEE, IEEE, rng.choice(DYNAMIC.cases())]), nan_bits=False)
        for _ in range(4):
            case = cases_of(Claim((source,), (mutated(rng, source),), environment))[0]
            replay = Replay(case, Budget(time.monotonic() + 5))
            rows = [dict(zip(case.inputs, row, strict=True))
                    for row in product(*(range(1 << type_.width) for type_ in case.inputs.values()))]
            if faults := sum(replay.first_fault(row) is not None for row in rows):
                failing.append((faults, case))
        if failing:
            return min(failing, key=lambda pair: pair[0])[1]


def findings(seeds):
    found = Findings()
    for seed in seeds:
        case = false_case(random.Random(seed))
        stages = [stage.__name__ for stage in STAGES
                  if isinstance(stage(Stages(case, Effort(), Budget(time.monotonic() + 2))), Proof)]
        found.note("proved" if stages else "refused", stages and f"seed {seed}, by {stages}")
    return found
