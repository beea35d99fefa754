import weakref

from semantics.terms import paused_gc


class Node:
    def __init__(self):
        self.itself = self


def test_large_graphs_built_in_a_pause_are_freed_in_time():
    graphs = []
    for _ in range(20):
        with paused_gc():
            nodes = [Node() for _ in range(60_000)]
        graphs.append(weakref.ref(nodes[0]))
    assert graphs[0]() is None
