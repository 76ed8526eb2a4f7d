"""From a topology and the links' settings to the networks and link model of a point."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import shortest_path

from apnet.backhaul.links import Link, LinkModel
from apnet.core.network import Network
from apnet.errors import InputError
from apnet.settings.backhaul import MAX_DELAY

_SOURCES_AT_ONCE = 512


def wire(graph: nx.Graph, settings: Mapping[str, Any]) -> LinkModel:
    """What the topology says of a link overrides the settings."""
    links: dict[int, dict[int, Link]] = {ap: {} for ap in graph}
    known: dict[Link, Link] = {}  # Equal links share one object, which keeps the pickle small.
    for a, b, own in graph.edges(data=True):
        values = {field.name: own.get(field.name, settings[field.name]) for field in fields(Link)}
        link = Link(**values | {"delay": int(values["delay"])})
        if link.loss >= 1:
            raise InputError(f"Link {a}-{b} loses every message. Name it in fail_links instead.")
        if link.delay > MAX_DELAY:
            raise InputError(
                f"Link {a}-{b} is late by {link.delay:,} rounds; the limit is {MAX_DELAY:,}."
                " Give a time as latency_us."
            )
        links[a][b] = links[b][a] = known.setdefault(link, link)
    return LinkModel(links, settings["header_bits"] or 0, settings["seed"])


class Backhaul(NamedTuple):
    """A topology with its links, before and after the failures that the settings name."""

    link_model: LinkModel
    intact: Network
    damaged: Network | None

    def stages(self, fail_at: int | None) -> dict[int, Network]:
        """The network from the start, and from a failure on, by the iterations done by then."""
        if self.damaged is None or fail_at is None:
            return {0: self.intact}
        if fail_at == 1:
            return {0: self.damaged}
        return {0: replace(self.intact, static=False), fail_at - 1: self.damaged}

    def made_reliable(self) -> Backhaul:
        """The same links, when every message is repeated until it arrives."""
        if self.intact.reliable:
            return self
        damaged = self.damaged and replace(self.damaged, lag=0, reliable=True)
        intact = replace(self.intact, lag=0, reliable=True)
        return Backhaul(replace(self.link_model, reliable=True), intact, damaged)


def build_backhaul(graph: nx.Graph, settings: Mapping[str, Any]) -> Backhaul:
    link_model = wire(graph, settings)
    dead = _failing_aps(graph, settings["fail_aps"])
    cut = _failing_links(graph, settings["fail_links"])
    links = {link for leaving in link_model.links.values() for link in leaving.values()}
    lag = max((link.delay for link in links), default=0)
    reliable = not (lag or any(link.loss for link in links))
    damaged = None
    if dead or cut:
        remains = nx.restricted_view(graph, [], [*cut, *graph.edges(dead)])
        damaged = _network(remains, dead, lag, reliable)
    return Backhaul(link_model, _network(graph, [], lag, reliable), damaged)


def _network(graph: nx.Graph, dead: list[int], lag: int, reliable: bool) -> Network:
    aps = range(len(graph))
    adjacency = nx.to_scipy_sparse_array(graph, aps, weight=None)
    hops = np.empty((len(aps), len(aps)), np.int16)
    for first in aps[::_SOURCES_AT_ONCE]:
        sources = aps[first : first + _SOURCES_AT_ONCE]
        distances = shortest_path(adjacency, "D", unweighted=True, indices=list(sources))
        hops[sources] = np.where(np.isinf(distances), -1, distances)
    neighbours = tuple(tuple(sorted(graph[ap])) for ap in aps)
    return Network(neighbours, hops, ~np.isin(aps, dead), lag, reliable)


def _failing_aps(graph: nx.Graph, text: str | None) -> list[int]:
    dead = [ap for (ap,) in _parse("fail_aps", text, r"(\d+)", "5 or 5,10")]
    if unknown := [ap for ap in dead if ap not in graph]:
        raise InputError(f"fail_aps names AP {unknown[0]}, but the APs are 0 to {len(graph) - 1}.")
    if len(set(dead)) == len(graph):
        raise InputError("fail_aps names every AP. Leave one alive.")
    return dead


def _failing_links(graph: nx.Graph, text: str | None) -> list[tuple[int, ...]]:
    cut = _parse("fail_links", text, r"(\d+) *- *(\d+)", "5-6 or 5-6,9-10")
    for a, b in cut:
        if not graph.has_edge(a, b):
            raise InputError(f"fail_links names {a}-{b}, but the topology has no such link.")
    return cut


def _parse(name: str, text: str | None, pattern: str, example: str) -> list[tuple[int, ...]]:
    items = [] if text is None else [re.fullmatch(pattern, x.strip()) for x in text.split(",")]
    if not all(items):
        raise InputError(f"{name} cannot be {text!r}. Write AP numbers as in {example}.")
    return [tuple(map(int, item.groups())) for item in items if item]
