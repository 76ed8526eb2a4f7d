import numpy as np

from apnet.core.packet import Packet
from apnet.transport.framing import frame, unframe


def test_a_part_of_over_two_gibibytes_keeps_its_length():
    payload = np.empty(2**31 + 5, np.uint8)  # It is never touched, and so takes no memory.
    first, _ = frame([(3, 4, Packet(payload, 0, weights=np.float16([7])))], last=True)
    ((source, target, packet),), last, (room,) = unframe(first)
    assert (source, target, last, packet.weights.tolist()) == (3, 4, True, [7])
    assert len(packet.payload) == len(room) == len(payload)
