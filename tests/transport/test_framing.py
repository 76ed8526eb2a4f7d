import numpy as np

from apnet.core.packet import Packet
from apnet.transport.framing import frame, unframe


def test_a_part_of_over_two_gibibytes_keeps_its_length():
    payload = np.empty(2**31 + 5, np.uint8)  # It is never touched, and so takes no memory.
    first, _ = frame([(3, 4, Packet(payload, 0, weights=np.float16([7])))], stage=2)
    ((source, target, packet),), stage, (room,) = unframe(first)
    assert (source, target, stage, packet.weights.tolist()) == (3, 4, 2, [7])
    assert len(packet.payload) == len(room) == len(payload)
