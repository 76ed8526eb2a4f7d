import math
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from apnet.errors import InputError
from apnet.files.graphs import read_graph
from apnet.topology import BUILT_IN, build, check

FOLDER = Path(__file__).parents[2] / "topologies"


def lattice(count, columns=None):
    row, column = np.divmod(np.arange(count), columns or math.isqrt(count - 1) + 1)
    return np.column_stack([column, row]) * 400 / 3


def shape(name, positions, radius_m=200, neighbours=3, period=None):
    return build(name, positions, radius_m=radius_m, neighbours=neighbours, period=period)


def links(graph):
    return {tuple(sorted(link)) for link in graph.edges}


def distances(positions, period=None):
    offsets = np.abs(positions[:, None] - positions)
    return np.linalg.norm(np.minimum(offsets, period - offsets) if period else offsets, axis=2)


def cable(graph, apart):
    return sum(apart[link] for link in graph.edges)


def test_shapes_on_the_default_layout():
    graphs = {name: shape(name, lattice(16)) for name in BUILT_IN}
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4))
    snake = [0, 1, 2, 3, 7, 6, 5, 4, 8, 9, 10, 11, 15, 14, 13, 12]
    assert links(graphs["grid"]) == links(grid)
    assert links(graphs["stripe"]) == links(nx.path_graph(snake))
    assert links(graphs["mst"]) == {(0, 1), (1, 2), (2, 3)} | {(i, i + 4) for i in range(12)}
    assert graphs["star"].degree[5] == 15
    assert len(links(graphs["complete"])) == 120
    assert len(links(graphs["radius"])) == 24 + 18
    tree = graphs["tree"]
    assert nx.shortest_path_length(tree, 5) == nx.shortest_path_length(grid, 5)
    assert nx.shortest_path(tree, 5, 15) == [5, 6, 7, 11, 15]


@pytest.mark.parametrize("columns", [2, 3, 4, 5, 6, 7])
def test_ring_and_stripe_follow_the_grid_wherever_they_can(columns):
    for count in range(2 * columns, 7 * columns):
        positions = lattice(count, columns)
        unit_links = set(map(tuple, np.argwhere(np.triu(distances(positions) < 134, 1)).tolist()))
        assert links(shape("grid", positions)) == unit_links
        assert links(shape("stripe", positions)) <= unit_links
        # A chessboard's cycles are even, and none passes an AP that has one neighbour.
        if count % 2 == 0 and count % columns != 1:
            assert links(shape("ring", positions)) <= unit_links


def awkward_layouts():
    random = np.random.default_rng(0)
    for count in (1, 2, 3, 5, 7, 24):
        yield lattice(count)
        yield random.uniform(0, 900, (count, 2))
        yield np.outer(random.permutation(count), (3.0, 4.0)) + 5e6
        yield np.zeros((count, 2))
        yield random.integers(0, 3, (count, 2)) * 500 + random.normal(0, 1e-11, (count, 2))


@pytest.mark.parametrize("period", [None, 1000])
@pytest.mark.parametrize("name", BUILT_IN)
def test_any_positions_give_a_connected_graph_of_the_right_shape(name, period):
    for positions in awkward_layouts():
        graph, count = shape(name, positions, radius_m=1500, period=period), len(positions)
        assert list(graph) == list(range(count))
        assert nx.is_connected(graph) and not nx.number_of_selfloops(graph)
        if name in ("tree", "mst", "stripe", "star"):
            assert nx.is_tree(graph)
        if name in ("stripe", "ring"):
            assert max(degree for _, degree in graph.degree) <= 2
        if name == "ring" and count > 2:
            assert len(links(graph)) == count


@pytest.mark.parametrize("period", [None, 1000])
@pytest.mark.parametrize("seed", range(4))
def test_random_layouts_against_the_definitions(seed, period):
    positions = np.random.default_rng(seed).uniform(0, 1000, (60, 2))
    apart = distances(positions, period)
    pairs = list(combinations(range(60), 2))
    graphs = {name: shape(name, positions, 330, 6, period) for name in BUILT_IN}
    assert links(graphs["mst"]) == links(nx.minimum_spanning_tree(nx.Graph(apart)))
    assert links(graphs["radius"]) == {pair for pair in pairs if apart[pair] <= 330}
    near = np.argsort(apart)[:, 1:7]
    assert links(graphs["nearest"]) == {(a, b) for a, b in pairs if a in near[b] or b in near[a]}
    assert links(graphs["grid"]) == {
        (a, b) for a, b in pairs if np.all(apart[a] ** 2 + apart[b] ** 2 >= apart[a, b] ** 2 - 1e-6)
    }
    # No ring is shorter than the spanning tree.
    assert cable(graphs["ring"], apart) < 1.45 * cable(graphs["mst"], apart)
    assert cable(graphs["stripe"], apart) < 1.4 * cable(graphs["mst"], apart)


@pytest.mark.parametrize("name", BUILT_IN)
def test_rounding_decides_no_link(name):
    for count in (12, 16, 23):
        noise = np.random.default_rng(count).normal(0, 1e-9, (count, 2))
        moved = lattice(count) + noise + (3e5, 5e6)
        assert links(shape(name, moved, 400 / 3)) == links(shape(name, lattice(count), 400 / 3))


def test_aps_on_a_line_are_linked_in_order():
    order = np.random.default_rng(1).permutation(9)
    positions = np.outer(np.argsort(order) ** 1.5, (30, 40))
    for name in ("grid", "tree", "mst", "stripe"):
        assert links(shape(name, positions)) == links(nx.path_graph(order.tolist()))


def test_a_wrapped_grid_is_a_torus():
    torus = nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4, periodic=True))
    assert links(shape("grid", lattice(16), period=1600 / 3)) == links(torus)


def test_separate_clusters():
    positions = np.array([[0, 0], [10, 0], [510.04, 0], [520, 0]])
    nearest = shape("nearest", positions, neighbours=1)
    assert links(nearest) == {(0, 1), (1, 2), (2, 3)}
    assert "2 groups" in nearest.graph["notes"][0]
    with pytest.raises(InputError, match=r"--radius-m to 500\.1 "):
        shape("radius", positions)


def test_refusals():
    with pytest.raises(InputError, match="limit"):
        shape("complete", lattice(10_000))
    with pytest.raises(InputError, match="4 nodes, but there are 5 APs"):
        check(nx.path_graph(4), 5, "f")
    graph = nx.path_graph(3)
    graph.add_node(3, name="roof")
    with pytest.raises(InputError, match=r'disconnected.* node "roof"\.'):
        check(graph, 4, "f")


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_shipped_files_are_the_built_ins(name):
    assert links(read_graph(FOLDER / f"{name}.txt")) == links(shape(name, lattice(16)))


def test_the_shipped_example_has_link_properties():
    graph = read_graph(FOLDER / "mixed_links.csv")
    assert links(graph) == links(shape("grid", lattice(16)))
    assert graph.edges[0, 4] == {"loss": 0.05, "delay": 1, "rate_mbps": 1000, "latency_us": 100}
