"""The built-in topologies, for APs at any positions."""

import math
from collections.abc import Iterable
from itertools import combinations, pairwise

import networkx as nx

from apnet.core.arrays import Floats
from apnet.errors import InputError
from apnet.topology.plane import Link, Plane
from apnet.topology.tours import closed_tour, open_tour

BUILT_IN = ("grid", "tree", "mst", "stripe", "ring", "star", "complete", "radius", "nearest")
MAX_LINKS = 1_000_000


def build(
    name: str, positions: Floats, *, radius_m: float, neighbours: int, period: float | None = None
) -> nx.Graph:
    """A connected graph on the APs 0..L-1 at `positions`, (L, 2) in metres.

    `period` is the side of a wrap-around square. Ties go to the lowest AP number.
    """
    plane = Plane(positions, period)
    notes: list[str] = []
    links: Iterable[Link]
    match name:
        case "grid":
            links = plane.neighbouring()
        case "tree":  # of shortest paths from the centre
            parents = nx.predecessor(_graph(plane.count, plane.neighbouring()), plane.centre())
            links = [(ap, min(nearer)) for ap, nearer in parents.items() if nearer]
        case "mst":
            links = plane.spanning_tree()
        case "stripe":
            links = pairwise(open_tour(plane).tolist())
        case "ring":
            tour = closed_tour(plane).tolist()
            links = pairwise(tour + tour[:1])
        case "star":
            hub = plane.centre()
            links = [(hub, ap) for ap in range(plane.count)]
        case "complete":
            _refuse_too_many(math.comb(plane.count, 2), name)
            links = combinations(range(plane.count), 2)
        case "radius":
            links = _within_radius(plane, radius_m)
        case "nearest":
            links, notes = _nearest(plane, neighbours)
        case _:
            raise InputError(f"There is no topology {name!r}. Choose from {', '.join(BUILT_IN)}.")
    graph = _graph(plane.count, links)
    graph.graph["notes"] = notes
    return graph


def check(graph: nx.Graph, aps: int, source: str) -> None:
    """Refuse a topology that does not join exactly `aps` APs into one network."""
    pieces = sorted(nx.connected_components(graph), key=len, reverse=True)
    if len(pieces) > 1:
        cut_off = sorted(set(graph) - pieces[0])
        names = ", ".join(_title(graph, node) for node in cut_off[:10])
        more = f" and {len(cut_off) - 10} more" if len(cut_off) > 10 else ""
        raise InputError(
            f"The topology {source} is disconnected: no path leads from the rest to "
            f"{'node' if len(cut_off) == 1 else 'nodes'} "
            f"{names}{more}. Add links, or remove what is cut off."
        )
    if len(graph) != aps:
        raise InputError(
            f"The topology {source} has {len(graph)} nodes, but there are {aps} APs. "
            "Give a topology with one node for each AP, or change the number of APs."
        )


def _title(graph: nx.Graph, node: int) -> str:
    name, label = graph.nodes[node].get("name", str(node)), graph.nodes[node].get("label")
    return f'"{name}"' if label in (None, name) else f'"{name}" ({label})'


def _graph(count: int, links: Iterable[Link]) -> nx.Graph:
    graph = nx.Graph()
    graph.add_nodes_from((ap, {"name": str(ap)}) for ap in range(count))
    graph.add_edges_from(sorted((min(a, b), max(a, b)) for a, b in links if a != b))
    return graph


def _within_radius(plane: Plane, radius_m: float) -> list[Link]:
    _refuse_too_many(plane.count_within(radius_m), "radius")
    links = plane.links_within(radius_m)
    if not nx.is_connected(_graph(plane.count, links)):
        needed = math.ceil(plane.distance(*plane.spanning_tree()[-1]) * 10) / 10
        raise InputError(
            f"Links of at most {radius_m:g} m leave the APs disconnected. "
            f"Set --radius-m to {needed} or more."
        )
    return links


def _nearest(plane: Plane, neighbours: int) -> tuple[list[Link], list[str]]:
    _refuse_too_many(plane.count * min(neighbours, plane.count - 1) // 2, "nearest")
    links = [(a, b) for a, found in enumerate(plane.nearest(neighbours)) for b in found]
    bridges = plane.spanning_tree(given=links)
    note = f"nearest: the APs formed {len(bridges) + 1} groups, joined by the shortest links"
    return links + bridges, [note] if bridges else []


def _refuse_too_many(links: int, name: str) -> None:
    if links > MAX_LINKS:
        raise InputError(
            f"The topology {name} would have {links:,} links or more; the limit is "
            f"{MAX_LINKS:,}. Choose a sparser one, or fewer APs."
        )
