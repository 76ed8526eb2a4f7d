"""Nodes and links as a file gives them, and the one way in which they become a topology."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import networkx as nx

from apnet.errors import InputError
from apnet.files.tables import whole, words

LINK_PROPERTIES: dict[str, tuple[str, Callable[[float], bool]]] = {
    "loss": ("a probability from 0 to 1", lambda value: 0 <= value <= 1),
    "delay": ("a whole number of rounds, 0 or more", lambda value: value >= 0 and value % 1 == 0),
    "rate_mbps": ("a positive number of Mbit/s", lambda value: 0 < value < math.inf),
    "latency_us": ("a number of microseconds, 0 or more", lambda value: 0 <= value < math.inf),
}
_ALIASES = {"loss_probability": "loss", "delay_rounds": "delay", "rate_mbit_s": "rate_mbps"}


class Link(NamedTuple):
    a: str
    b: str
    values: Mapping[Any, Any]
    line: int | None = None


@dataclass
class Network:
    """Each node's id, in the file's order, with its `name` and `label` where it has them."""

    nodes: dict[str, dict[str, str]]
    links: list[Link]
    directed: bool = False
    notes: list[str] = field(default_factory=list)


def property_name(key: object) -> str:
    name = "_".join(words(str(key)))
    return _ALIASES.get(name, name)


def assemble(network: Network, source: str, kind: str) -> nx.Graph:
    """The simple undirected graph on 0..L-1, with notes on all that was merged or dropped."""
    if not network.nodes:
        raise InputError(f"{source} has no nodes. Give one for each AP.")
    ids, numbering = _in_ap_order(network.nodes)
    ap = {node: number for number, node in enumerate(ids)}
    names = {key: property_name(key) for key in {k for link in network.links for k in link.values}}
    links: dict[tuple[int, int], dict[str, float]] = {}
    loops = 0
    for link in network.links:
        if unknown := [end for end in (link.a, link.b) if end not in ap]:
            raise _error(source, link, f"there is no node {unknown[0]!r}. Add it to the nodes")
        a, b = sorted((ap[link.a], ap[link.b]))
        if a == b:
            loops += 1
        else:
            _merge(links.setdefault((a, b), {}), link, names, source)

    graph = nx.Graph()
    graph.add_nodes_from((ap[node], {"name": node, **network.nodes[node]}) for node in ids)
    graph.add_edges_from((*pair, links[pair]) for pair in sorted(links))
    merged = len(network.links) - loops - len(links)
    used = sorted({name for values in links.values() for name in values})
    unused = sorted({str(key) for key, name in names.items() if name not in LINK_PROPERTIES})
    remarks = [
        f"{kind} of {len(ids)} nodes and {len(links)} links; {numbering}",
        "its links have directions, but each is used both ways" if network.directed else "",
        f"merged {merged} parallel or repeated links" if merged else "",
        f"dropped {loops} links from a node to itself" if loops else "",
        f"links have their own {', '.join(used)}" if used else "",
        f"ignored the links' {', '.join(unused)}" if unused else "",
    ]
    graph.graph["notes"] = [f"{source}: {remark}" for remark in remarks if remark] + network.notes
    return graph


def _in_ap_order(nodes: Mapping[str, Mapping[str, str]]) -> tuple[list[str], str]:
    by_value = {whole(node): node for node in nodes}
    for first in (0, 1):
        values = range(first, first + len(nodes))
        if by_value.keys() == set(values):
            return [by_value[value] for value in values], f"node {first} is AP 0, and so on"
    shown = ", ".join(repr(nodes[node].get("name", node)) for node in list(nodes)[:4])
    return list(nodes), f"APs 0, 1, ... are the nodes in order of appearance: {shown}, ..."


def _merge(kept: dict[str, float], link: Link, names: Mapping[Any, str], source: str) -> None:
    for key, given in link.values.items():
        name = names[key]
        if name not in LINK_PROPERTIES or given is None or str(given) == "":
            continue
        meaning, allowed = LINK_PROPERTIES[name]
        try:
            value = float(given)
        except TypeError, ValueError, OverflowError:
            value = math.nan
        if not allowed(value):
            raise _error(source, link, f"{name} is {given!r}, but must be {meaning}")
        if kept.setdefault(name, value) != value:
            raise _error(
                source,
                link,
                f"{name} is given as both {kept[name]:g} and {value:g}. "
                "Two APs share one link, alike in both directions, so keep one value",
            )


def _error(source: str, link: Link, problem: str) -> InputError:
    line = f", line {link.line}" if link.line else ""
    return InputError(f"{source}{line}, link {link.a} - {link.b}: {problem}.")
