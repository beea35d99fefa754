"""The largest set of vertices with no edge between them: the products that can all be fused away together."""

import heapq
from collections.abc import Iterator
from functools import cache

MAX_EXACT_GROUP = 60  # Vertices, once those with at most one neighbour are settled.

Graph = dict[int, set[int]]


def largest_independent_set(graph: Graph) -> tuple[set[int], list[int]]:
    """The set, and the size of each connected group that was too large to solve exactly. Consumes the graph."""
    chosen = _take_least_connected(graph, list(graph), most=1)
    too_large = []
    for group in list(_groups(graph)):
        if len(group) <= MAX_EXACT_GROUP:
            chosen |= _solve(graph, group)
        else:
            too_large.append(len(group))
            chosen |= _take_least_connected(graph, group, most=len(group))
    return chosen, too_large


def _take_least_connected(graph: Graph, vertices: list[int], most: int) -> set[int]:
    """Greedily take vertices with up to `most` neighbours. With one at most, some largest set has the vertex."""
    chosen = set()
    queue = [(len(graph[vertex]), vertex) for vertex in vertices]
    heapq.heapify(queue)
    while queue and queue[0][0] <= most:
        degree, vertex = heapq.heappop(queue)
        if vertex in graph and len(graph[vertex]) == degree:
            chosen.add(vertex)
            for gone in (*graph[vertex], vertex):
                for neighbour in graph.pop(gone):
                    graph[neighbour].remove(gone)
                    heapq.heappush(queue, (len(graph[neighbour]), neighbour))
    return chosen


def _groups(graph: Graph) -> Iterator[list[int]]:
    seen: set[int] = set()
    for start in graph:
        if start not in seen:
            seen.add(start)
            group = [start]
            for vertex in group:
                group += graph[vertex] - seen
                seen |= graph[vertex]
            yield sorted(group)


def _solve(graph: Graph, group: list[int]) -> set[int]:
    """Branch on the busiest vertex. Sets of vertices are bit masks."""
    bit = {vertex: 1 << position for position, vertex in enumerate(group)}
    neighbours = {bit[vertex]: sum(bit[other] for other in graph[vertex]) for vertex in group}

    @cache
    def best(left: int) -> int:
        degrees = [((near & left).bit_count(), vertex) for vertex, near in neighbours.items() if vertex & left]
        if not degrees:
            return 0
        # Without a vertex of three neighbours the rest is paths and cycles, where taking the quietest is right.
        settled = min(degrees)[0] <= 1 or max(degrees)[0] <= 2
        _, vertex = min(degrees) if settled else max(degrees)
        taken = vertex | best(left & ~vertex & ~neighbours[vertex])
        return taken if settled else max(taken, best(left & ~vertex), key=int.bit_count)

    found = best(sum(neighbours))
    return {vertex for vertex in group if bit[vertex] & found}
