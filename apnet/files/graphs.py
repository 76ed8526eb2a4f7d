"""Topologies from users' files, and from graphs passed in Python."""

import json
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from apnet.errors import InputError
from apnet.files.access import PathLike, existing, read_text, reading
from apnet.files.arrays import is_array_file, select
from apnet.files.edge_lists import from_edge_list, headed
from apnet.files.matrices import from_matrix, is_matrix, matrix_in
from apnet.files.network import Link, Network, assemble
from apnet.files.tables import read_table, whole


def read_graph(path: PathLike) -> nx.Graph:
    """A simple undirected graph on the APs 0..L-1.

    Nodes have a `name`, and links may have `loss`, `delay`, `rate_mbps` and `latency_us`.
    `graph.graph["notes"]` says what was read, merged or dropped.
    """
    source, suffix = str(path), Path(path).suffix.lower()
    if is_array_file(source):
        network, kind = _from_array(source)
    elif suffix in GRAPH_FORMATS:
        kind, read = GRAPH_FORMATS[suffix]
        with reading(source, kind):
            network = read(source)
    else:
        network, kind = _from_text(source)
    return assemble(network, source, kind)


def normalise(graph: nx.Graph, source: str) -> nx.Graph:
    """What `read_graph` would give for this NetworkX graph, which is left as it is."""
    network = _from_networkx(graph, source)
    for node, values in graph.nodes(data=True):
        if "name" in values:
            network.nodes[str(node)]["name"] = str(values["name"])
    return assemble(network, source, "a graph")


def in_order_of(graph: nx.Graph, names: Sequence[str] | None) -> nx.Graph:
    """Renumber the nodes to follow `names`, the APs' in a positions file, if they are the same."""
    places = {name: place for place, name in enumerate(names or ())}
    for key in ("name", "label"):
        number = {node: places.get(name) for node, name in graph.nodes(data=key)}
        if len(places) == len(graph) and set(number.values()) == set(range(len(graph))):
            matched = nx.empty_graph(len(graph))
            matched.update(nx.relabel_nodes(graph, number))
            note = "the topology's nodes are matched to the AP positions by name instead"
            matched.graph["notes"] = [*graph.graph.get("notes", ()), note]
            return matched
    return graph


def _from_networkx(graph: nx.Graph, source: str) -> Network:
    nodes = {str(node): _label(values) for node, values in graph.nodes(data=True)}
    if len(nodes) < len(graph):
        raise InputError(f"{source} has nodes with one name, such as 1 and '1'. Rename them.")
    defaults = graph.graph.get("edge_default", {})
    links = [Link(str(a), str(b), defaults | values) for a, b, values in graph.edges(data=True)]
    return Network(nodes, links, graph.is_directed())


def _label(values: dict[str, Any]) -> dict[str, str]:
    label = values.get("label", values.get("name"))
    return {} if label is None else {"label": str(label)}


def _graphml(path: str) -> Network:
    with existing(path).open("rb") as stream, warnings.catch_warnings(action="ignore"):
        return _from_networkx(nx.read_graphml(stream, force_multigraph=True), path)


def _gml(path: str) -> Network:
    # NetworkX refuses parallel links unless the file announces them, and repeated labels.
    opening = re.compile(r'^[^#"\n]*?\bgraph\s*\[', re.MULTILINE)
    graph = nx.parse_gml(opening.sub(r"\g<0> multigraph 1 ", read_text(path), 1), label="id")
    labels = {node: str(label) for node, label in graph.nodes(data="label") if label is not None}
    if len(set(labels.values())) < len(graph):
        return _from_networkx(graph, path)
    # NetworkX itself writes ids in order of insertion, and the nodes' numbers as labels.
    if all(whole(label) is not None for label in labels.values()):
        return _from_networkx(nx.relabel_nodes(graph, labels), path)
    network = _from_networkx(graph, path)
    network.nodes = {str(node): {"name": label} for node, label in labels.items()}
    return network


def _node_link(path: str) -> Network:
    data = json.loads(read_text(path))
    match data:
        case {"nodes": [*nodes], "edges": [*edges]} | {"nodes": [*nodes], "links": [*edges]}:
            records = [node if isinstance(node, dict) else {"id": node} for node in nodes]
        case _:
            raise ValueError('it needs a list "nodes", and a list "edges" or "links"')
    if not all(isinstance(edge, dict) and {"source", "target"} <= set(edge) for edge in edges):
        raise ValueError('each link needs a "source" and a "target"')
    by_id = {str(node.get("id", place)): _label(node) for place, node in enumerate(records)}
    if len(by_id) < len(records):
        raise ValueError("two nodes have the same id")
    links = [Link(str(edge.pop("source")), str(edge.pop("target")), edge) for edge in edges]
    return Network(by_id, links, data.get("directed") is True)


def _adjacency_list(path: str) -> Network:
    lines = [line for line in read_text(path).split("\n") if line.partition("#")[0].strip()]
    return _from_networkx(nx.parse_adjlist(lines), path)


GRAPH_FORMATS = {
    ".graphml": ("GraphML", _graphml),
    ".xml": ("GraphML", _graphml),
    ".gml": ("GML", _gml),
    ".json": ("node-link JSON", _node_link),
    ".adjlist": ("an adjacency list", _adjacency_list),
}


def _from_text(path: str) -> tuple[Network, str]:
    table = read_table(path)
    if re.match(r"<\?xml|<graphml|(strict )?(di)?graph .*[\[{]|\{", " ".join(table.rows[0].cells)):
        raise InputError(
            f"{path} is neither an edge list nor a matrix. If it is GraphML, GML or node-link "
            "JSON, end its name in .graphml, .gml or .json; if not, convert it to one of these."
        )
    with_header = headed(table)
    if not with_header and (matrix := matrix_in(table)):
        return matrix, "an adjacency matrix"
    return from_edge_list(with_header or table), "an edge list"


def _from_array(reference: str) -> tuple[Network, str]:
    array = select(reference)
    if len(array.shape) != 2 or 0 in array.shape or array.dtype.kind == "c":
        raise InputError(
            f"{reference} is a {array.dtype} array of shape {array.shape}. A topology is a real "
            "L x L adjacency matrix, or a list with a link's two ends in each row."
        )
    values = np.asarray(array[...], float)
    if len(values) == 2 and values.shape[1] > 3:
        values = values.T
    if is_matrix(values, reference):
        names = [str(ap) for ap in range(len(values))]
        return from_matrix(values, names, reference), "an adjacency matrix"
    ends = values[:, :2]
    if ends.shape[1] < 2 or not np.isfinite(ends).all() or np.any(ends % 1):
        raise InputError(f"{reference} is no edge list. Give two whole numbers in each row.")
    ignored = {f"column {i + 1}": None for i in range(2, values.shape[1])}
    links = [Link(str(int(a)), str(int(b)), ignored) for a, b in ends]
    return Network({end: {} for link in links for end in (link.a, link.b)}, links), "an edge list"
