"""Distances between APs, and the links that follow from them alone."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise, product
from typing import Any

import networkx as nx
import numpy as np

from apnet.core.arrays import Bools, Floats, Ints

Link = tuple[int, int]
Rows = list[list[int]]

# Lengths that agree to this fraction are a tie, so that rounding never decides a link.
TIE = 1e-6


def _ranks(values: Floats, tolerance: float | Floats) -> Ints:
    """Each value's place among the distinct values; those within `tolerance` share one."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    steps = np.diff(ordered, prepend=ordered[:1]) > np.broadcast_to(tolerance, order.shape)[order]
    places = np.empty(len(values), np.int64)
    places[order] = np.cumsum(steps)
    return places


class Plane:
    """APs on a plane, or on a square of side `period` whose opposite edges meet."""

    def __init__(self, positions: Floats, period: float | None) -> None:
        points = np.asarray(positions, float)[:, :2]
        self.points = points - points.min(axis=0)
        self.period = period
        self._wrapped = self.points % period if period else self.points
        self.count = len(points)

    def distance(self, a: Ints | int, b: Ints | int) -> Floats:
        offset = self.points[a] - self.points[b]
        if self.period:
            offset -= self.period * np.round(offset / self.period)
        return np.asarray(np.hypot(offset[..., 0], offset[..., 1]))

    def centre(self) -> int:
        """The AP nearest to the mean position; the lowest number on a tie."""
        away = np.linalg.norm(self.points - self.points.mean(axis=0), axis=1)
        return int(np.argmax(away <= away.min() + TIE * away.max()))

    def rows(self) -> Rows:
        """The APs by row and column if they fill a rectangle row by row; otherwise no rows."""
        x, y = (_ranks(axis, TIE * self.points.max()) for axis in self.points.T)
        columns = int(x.max()) + 1
        cells = y * columns + x
        order = np.argsort(cells)
        if not np.array_equal(cells[order], np.arange(self.count)):
            return []
        return [order[start : start + columns].tolist() for start in range(0, self.count, columns)]

    def links_within(self, radius: float) -> list[Link]:
        return list(self._search_tree.query_pairs(radius * (1 + TIE)))

    def count_within(self, radius: float) -> int:
        """The number of `links_within`, with no need of memory for them."""
        tree = self._search_tree
        return (int(tree.count_neighbors(tree, radius * (1 + TIE))) - self.count) // 2

    def nearest(self, count: int) -> list[list[int]]:
        """For each AP, its `count` nearest others, nearest first."""
        tree = self._search_tree
        reach, _ = tree.query(tree.data, [min(count + 1, self.count)])
        balls = tree.query_ball_point(tree.data, reach[:, 0] * (1 + TIE), return_sorted=True)
        chosen = []
        for ap, found in enumerate(balls):
            others = np.array([other for other in found if other != ap], np.int64)
            chosen.append(others[self._shortest_first(ap, others)[:count]].tolist())
        return chosen

    def neighbouring(self) -> list[Link]:
        """The Gabriel graph: links with no third AP in or on the circle that they span."""
        if not self.period and (rows := self.rows()):  # spares the default run SciPy's import
            along = [link for row in rows for link in pairwise(row)]
            return along + [link for pair in pairwise(rows) for link in zip(*pair, strict=False)]
        links, clear = self._triangulation
        # APs that all but coincide block each other's links; the tree keeps them attached.
        return [(a, b) for a, b in links[clear].tolist()] + self.spanning_tree()

    def spanning_tree(self, given: Iterable[Link] = ()) -> list[Link]:
        """The minimum spanning tree, shortest link first (Kruskal), or what `given` links lack."""
        links = np.unique(self._triangulation[0], axis=0)
        ordered = links[self._shortest_first(links[:, 0], links[:, 1])]
        pieces, added = nx.utils.UnionFind(), []
        for a, b in given:
            pieces.union(a, b)
        for a, b in ordered.tolist():
            if pieces[a] != pieces[b]:
                pieces.union(a, b)
                added.append((a, b))
        return added

    def _shortest_first(self, a: Ints | int, b: Ints) -> Ints:
        lengths = self.distance(a, b)
        return np.argsort(_ranks(lengths, TIE * lengths), kind="stable")

    @cached_property
    def _search_tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._wrapped, boxsize=self.period)

    @cached_property
    def _triangulation(self) -> tuple[Ints, Bools]:
        """The Delaunay links, which hold both graphs above, and which of them are Gabriel's."""
        from scipy.spatial import Delaunay, KDTree

        sites, owners, site_of = np.unique(self._wrapped, True, True, axis=0)
        twins = np.column_stack([owners[site_of.ravel()], np.arange(self.count)])
        own = len(sites)
        if self.period:
            shifts = self.period * np.array(list(product((0, -1, 1), repeat=2)))
            sites, owners = (shifts[:, None] + sites).reshape(-1, 2), np.tile(owners, 9)
        # Far corners, outside every link's circle, let one AP or a line of them triangulate.
        corners = (np.ptp(sites) or 1.0) * np.array(list(product((-3, 4), repeat=2)))
        mesh = Delaunay(np.vstack([sites, corners]))
        sides = mesh.simplices[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        sides = np.sort(np.vstack([sides, mesh.coplanar[:, [0, 2]]]), axis=1)
        sides = np.unique(sides[(sides[:, 0] < own) & (sides[:, 1] < len(sites))], axis=0)
        a, b = sites[sides[:, 0]], sites[sides[:, 1]]
        radii = np.linalg.norm(a - b, axis=1) / 2 * (1 + TIE)
        clear = KDTree(sites).query_ball_point((a + b) / 2, radii, return_length=True) <= 2
        links = np.sort(np.vstack([owners[sides], twins]), axis=1)
        distinct = links[:, 0] != links[:, 1]
        return links[distinct], np.append(clear, np.ones(self.count, bool))[distinct]
