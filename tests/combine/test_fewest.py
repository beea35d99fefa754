import random
from itertools import combinations, product

import pytest

from fmacontract import optimize
from fmacontract.combine.independent import MAX_EXACT_GROUP, largest_independent_set
from tests.combine.modules import counts, function, rendered, shared_products


def least_instructions(nodes):
    """By trying every licensed choice."""
    sums = [node for node in nodes if node[1] != "fmul"]
    licensed = {node[0]: bool(node[2]) for node in nodes if node[1] == "fmul"}
    choices = [[None, *(operand for operand in node[3:] if node[2] and licensed.get(operand))] for node in sums]
    return len(sums) + min(len({operand for node, fused in zip(sums, choice, strict=True) for operand in node[3:]
                                if operand != fused and operand in licensed}) for choice in product(*choices))


@pytest.mark.parametrize("cpu", ["haswell", "gfx1100"])
def test_reaches_the_minimum(cpu):
    rng = random.Random(0)
    graphs = [shared_products(rng) for _ in range(60)]
    text = "".join(rendered(nodes, f"f{i}") for i, nodes in enumerate(graphs))
    fewest, greedy = (optimize(text, mcpu=cpu, policy=policy).text for policy in ("fewest", "llvm"))
    assert [sum(counts(body)) for body in fewest.split("define")[1:]] == list(map(least_instructions, graphs))
    assert sum(counts(fewest)) < sum(counts(greedy))


def test_looks_through_negations():
    body = ("%p = fmul contract T %a, %b; %n = fneg T %p; %r0 = fadd contract T %n, %c; %r1 = fsub contract T %d, %p")
    assert counts(optimize(function(body), mcpu="haswell", policy="fewest").text) == (2, 0, 0)
    assert not optimize(function(body.replace("%n", "%r2")), mcpu="haswell", policy="fewest")


def graph_of(size, edges):
    return {vertex: {a + b - vertex for a, b in edges if vertex in (a, b)} for vertex in range(size)}


def test_independent_sets_are_largest():
    rng = random.Random(1)
    for _ in range(60):
        edges = [pair for pair in combinations(range(9), 2) if rng.random() < 0.4]
        chosen, too_large = largest_independent_set(graph_of(9, edges))
        assert not too_large and not any({a, b} <= chosen for a, b in edges)
        assert all(any(a in more and b in more for a, b in edges) for more in combinations(range(9), len(chosen) + 1))


def ring(size, steps):
    products = [(f"p{i}", "fmul", "contract", f"x{i}", "y") for i in range(size)]
    return rendered(products + [(f"r{i}_{step}", "fadd", "contract", f"p{i}", f"p{(i + step) % size}")
                                for i in range(size) for step in steps])


def test_a_large_group_is_solved_greedily_and_says_so():
    exact = optimize(ring(MAX_EXACT_GROUP, (1, 2)), mcpu="haswell", policy="fewest")
    assert not exact.notes and len(exact) == 4 * (MAX_EXACT_GROUP // 3)
    greedy = optimize(ring(MAX_EXACT_GROUP + 3, (1, 2)), mcpu="haswell", policy="fewest")
    assert greedy and f"{MAX_EXACT_GROUP + 3} products compete" in greedy.notes[0]
