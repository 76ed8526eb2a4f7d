"""The MPI transport itself. scripts/test runs these under mpirun."""

import os
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI

from apnet.core.packet import Packet
from apnet.errors import InputError
from apnet.transport import mpi
from apnet.transport.mpi import MpiTransport

pytestmark = pytest.mark.mpi(min_size=3)


@pytest.fixture
def transport():
    transport = MpiTransport(MPI.COMM_WORLD.Dup())
    yield transport
    transport.close()


def packet(source, target, size):
    rng = np.random.default_rng([source, target, size])
    masks = rng.random((2, 5)) < 0.5 if size % 2 else (None, None)
    return Packet(rng.integers(256, size=size, dtype=np.uint8), 0, *masks, np.float16([size % 7]))


@pytest.mark.parametrize("size", [0, 1, 8191, 3_000_000])
def test_all_ranks_send_at_once_and_every_byte_arrives(transport, size):
    me = transport.rank
    others = [rank for rank in range(transport.size) if rank != me]
    outgoing = {rank: [(me, rank, packet(me, rank, n)) for n in (size, 3)] for rank in others}
    expected = [(rank, me, packet(rank, me, n)) for rank in others for n in (size, 3)]
    np.testing.assert_equal(transport.swap(outgoing, stage=1), expected)


def test_an_empty_round_still_keeps_the_ranks_in_step(transport):
    outgoing = {rank: [] for rank in range(transport.size) if rank != transport.rank}
    assert transport.swap(outgoing, stage=1) == []
    with pytest.raises(InputError, match="same requests"):
        transport.swap(outgoing, stage=1 + (transport.rank == 1))


@pytest.mark.parametrize("size", [999, 5000, 70_000, 70_001])
def test_long_messages_go_in_pieces(transport, monkeypatch, size):
    monkeypatch.setattr(mpi, "_PIECE", 1000)
    test_all_ranks_send_at_once_and_every_byte_arrives(transport, size)
    messages = [np.random.default_rng(n).bytes(n) for n in range(size - 30, size)]
    for message in messages:  # One pickle of these fills its last piece.
        if transport.rank == 0:
            transport.send(1, message)
        elif transport.rank == 1:
            assert transport.receive(0) == message


@pytest.mark.parametrize(("cores", "crowded"), [(1, True), (1000, False)])
def test_ranks_bound_to_a_core_are_crowded_only_if_they_share_it(monkeypatch, cores, crowded):
    monkeypatch.setattr(mpi, "allowed_cores", lambda: {MPI.COMM_WORLD.rank % cores})
    monkeypatch.setattr("apnet.core.host._PROC", Path(os.devnull))  # no quota
    transport = MpiTransport(MPI.COMM_WORLD.Dup())
    transport.close()
    assert (transport.local, transport.crowded) == (transport.size, crowded)
