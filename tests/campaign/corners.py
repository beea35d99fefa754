"""Pairs whose answer follows from the language reference, in random surroundings.

No run shows most of these faults: alignment, inbounds, lifetimes, volatile accesses, races, attributes. Each pair of
the tests' tables gets the same statements on both sides, and may go under a condition. Then LLVM may optimise the
source of an illegal pair, or the target of a legal one, since neither can change the answer.
"""

import random
import re

import fmacontract
from tests.campaign.findings import Findings
from tests.equivalence.pairs import function
from tests.equivalence.test_corners import ILLEGAL, LEGAL, PARAMETERS, PROVED, REST
from tests.harness import run

CORNERS = [(name, table[name], table is not ILLEGAL) for table in (ILLEGAL, LEGAL, PROVED) for name in table]
MORE_PARAMETERS = ", ptr noalias %other, i32 noundef %gate"
STATEMENTS = ("%# = load W, ptr %other; %#.1 = add W %#, K; store W %#.1, ptr %other",
              "%# = getelementptr W, ptr %other, i64 K; store W K, ptr %#",
              "%# = fmul float %f, K.0; store float %#, ptr %other", "%# = xor i32 %gate, K",
              "%# = alloca W; store W K, ptr %#; %#.1 = load W, ptr %#; store W %#.1, ptr %other")
PASSES = ("early-cse", "instsimplify", "simplifycfg", "sroa", "dce", "reassociate", "sccp")


def statements(rng, prefix):
    chosen = [rng.choice(STATEMENTS).replace("#", f"{prefix}{index}") for index in range(rng.randint(0, 2))]
    return [text.replace("W", rng.choice(("i8", "i16", "i64"))).replace("K", str(rng.randint(1, 9))) for text in chosen]


def surrounded(body, first, last, gate):
    lines = body.split("; ") + ([] if "ret " in body else ["ret i32 %r"])
    slots = [line for line in lines if "alloca" in line]
    lines = [line for line in lines if line not in slots]
    lines[-1:-1] = last if lines[-1].startswith("ret ") else []
    entry = re.match(r"(\w+): ", lines[0])
    start = [] if entry else ["body:"]
    label = entry[1] if entry else "body"
    jump = [f"%open = icmp ugt i32 %gate, {gate}", f"br i1 %open, label %{label}, label %shut", "shut: ret i32 %gate"]
    return "; ".join([*slots, *first, *(jump if gate else [f"br label %{label}"]), *start, *lines])


def varied(rng, source, target, header):
    last = [] if "label" in source + target or "unreachable" in target else statements(rng, "after")
    first, gate = statements(rng, "before"), rng.choice((0, 0, rng.getrandbits(rng.randint(1, 31))))
    header = {"parameters": PARAMETERS} | header
    headers = header, header | header.get("target_header", {})
    return [function("f", surrounded(body, first, last, gate), "i32", each["parameters"] + MORE_PARAMETERS,
                     each.get("attributes", "")) + REST for body, each in zip((source, target), headers, strict=True)]


def findings(seeds):
    found = Findings()
    for seed in seeds:
        rng, (name, pair, is_legal) = random.Random(seed), CORNERS[seed % len(CORNERS)]
        sides = varied(rng, *pair)
        if rng.random() < 0.4:
            sides[is_legal] = run("opt-22", "-S", f"-passes={','.join(rng.sample(PASSES, 2))}", stdin=sides[is_legal])
        (result,) = (each for each in fmacontract.check(*sides, timeout=1) if each.name == "f")
        found.note_known(result.verdict, is_legal, f"seed {seed}: {name}", *(
            re.search(r"(?s)define[^\n]*@f\(.*?\n}", side)[0] for side in sides))
    return found
