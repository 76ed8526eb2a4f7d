"""Orders in which one cable visits every AP: open for a stripe, closed for a ring."""

import math

import networkx as nx
import numpy as np

from apnet.core.arrays import Ints
from apnet.topology.plane import TIE, Plane, Rows


def open_tour(plane: Plane) -> Ints:
    """A snake through the rows, or, with no rows to follow, a short ring less its longest link."""
    if rows := plane.rows():
        snake, mirrored = np.array(_snake(rows)), np.array(_snake([row[::-1] for row in rows]))
        # A short last row can be reached from one side only.
        lengths = [plane.distance(tour[:-1], tour[1:]).sum() for tour in (snake, mirrored)]
        return mirrored if lengths[1] < lengths[0] * (1 - TIE) else snake
    tour = _short_ring(plane)
    gaps = plane.distance(np.roll(tour, 1), tour)
    return np.roll(tour, -int(np.argmax(gaps >= gaps.max() * (1 - TIE))))


def closed_tour(plane: Plane) -> Ints:
    """A cycle along the grid's links wherever there is one, and a short cycle otherwise."""
    rows = plane.rows()
    paired = [row for row in rows if len(row) > 1]
    paired = paired[: len(paired) // 2 * 2]
    if not paired:
        return _short_ring(plane)
    # A comb: out and back along each pair of rows, and home down the first column.
    paired[-2] = paired[-2][: len(paired[-1])]
    tour = np.array([rows[0][0], *_snake([row[1:] for row in paired])])
    tour = np.append(tour, [row[0] for row in paired[:0:-1]])
    # Two APs side by side make a detour from the link beside them, still along the grid.
    visited = set(tour.tolist())
    for row in rows:
        rest = [ap for ap in row if ap not in visited]
        for start in range(0, len(rest), 2):
            tour = _with_detour(plane, tour, rest[start : start + 2])
    return tour


def _snake(rows: Rows) -> list[int]:
    return [ap for number, row in enumerate(rows) for ap in (row[::-1] if number % 2 else row)]


def _with_detour(plane: Plane, tour: Ints, aps: list[int]) -> Ints:
    """The tour with `aps` put in, either way round, where they add least."""
    after = np.roll(tour, -1)
    ways = [aps, aps[::-1]]
    added = np.array([plane.distance(tour, w[0]) + plane.distance(w[-1], after) for w in ways])
    added -= plane.distance(tour, after)
    best = int(np.argmax(added <= added.min() + TIE * plane.points.max()))
    way, place = divmod(best, len(tour))
    return np.insert(tour, place + 1, ways[way])


def _short_ring(plane: Plane) -> Ints:
    """A walk round the minimum spanning tree, then uncrossed (2-opt among near APs)."""
    tree = nx.Graph(plane.spanning_tree())
    tree.add_node(0)
    *_, end = nx.single_source_shortest_path_length(tree, 0)
    tour = np.array(list(nx.dfs_preorder_nodes(tree, end)))
    place = np.argsort(tour)
    near, points, period = plane.nearest(6), plane.points.tolist(), plane.period or math.inf

    def length(a: int, b: int) -> float:  # Plane.distance, without NumPy's cost per call
        (ax, ay), (bx, by) = points[a], points[b]
        return math.hypot(math.remainder(ax - bx, period), math.remainder(ay - by, period))

    waiting = list(range(plane.count))
    while waiting:
        a = waiting.pop()
        for c, step in ((c, step) for c in near[a] for step in (1, -1)):
            b, d = (int(tour[(place[ap] + step) % plane.count]) for ap in (a, c))
            if length(a, c) + length(b, d) < (length(a, b) + length(c, d)) * (1 - TIE):
                low, high = sorted(place[[a, c]] + (step > 0))
                tour[low:high] = tour[low:high][::-1]
                place[tour[low:high]] = np.arange(low, high)
                waiting += [a, b, c, d]
                break
    return tour
