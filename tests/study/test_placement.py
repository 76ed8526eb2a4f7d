"""Which rank hosts which AP."""

from collections import Counter

import pytest

from apnet.engine.placement import place
from apnet.study.plan import plan
from apnet.transport.base import Transport


def placed(ranks, **settings):
    sweep = {name: [value] for name, value in {"receiver": "vbep", **settings}.items()}
    (point,) = plan(sweep, Transport(), print)
    network = point.setup.networks[0]
    return network, place(network, point.world.ap_positions, ranks)


@pytest.mark.parametrize(
    ("topology", "aps", "ranks", "fewest"),
    [("grid", 16, 2, 4), ("grid", 64, 4, 16), ("ring", 16, 2, 2), ("stripe", 36, 6, 5)],
)
def test_neighbours_share_a_rank(topology, aps, ranks, fewest):
    network, (hosts,) = placed(ranks, topology=topology, aps=aps)
    assert sum(hosts[a] != hosts[b] for a, b in network.links) == 2 * fewest


@pytest.mark.parametrize("ranks", [1, 3, 7, 16, 17, 40])
def test_every_rank_has_a_fair_share_of_one_copy(ranks):
    _, copies = placed(ranks)
    assert sorted(rank for hosts in copies for rank in set(hosts)) == list(range(ranks))
    for hosts in copies:
        loads = Counter(hosts).values()
        assert max(loads) - min(loads) <= 1


def test_with_a_rank_for_each_ap_rank_i_plays_ap_i():
    assert placed(16, topology="ring")[1] == [list(range(16))]
