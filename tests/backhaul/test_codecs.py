"""Round trips of the fixed-size codecs, through the two ends of a line."""

import numpy as np
import pytest

from apnet.backhaul.bitstream import pack_table, unpack_table
from apnet.backhaul.codecs.categorical import Categorical
from apnet.backhaul.codecs.hard import Hard
from apnet.backhaul.codecs.natural import Natural
from apnet.constellation import Constellation
from apnet.lanes import layout
from apnet.plugins.link import LinkEnd, Role, partial_layout

SLOTS, CLIP, VOTE = 5, 8.0, 3.0
NAMES = {2: "bpsk", 4: "qpsk", 16: "16qam"}
EVERY_CODEC = [
    *(Categorical(0.0, bits, CLIP) for bits in (1, 3, 8, 16, 32, 64)),
    *(Natural(0.0, bits) for bits in (16, 32, 64)),
    Hard(0.0, VOTE),
]


class Pair:
    """Both ends of a line that carries one record of each frame."""

    def __init__(self, codec, frames, reals=3, reliable=True):
        constellation = Constellation.named(NAMES.get(reals + 1, "qpsk"))
        end = LinkEnd(partial_layout(np.arange(frames), frames), Role.PEER, constellation, reliable)
        shape = (layout.blocks(frames), SLOTS, reals)
        self.near, self.far = (codec.open_link(end, layout.zeros(shape)) for _ in range(2))
        self.frames = frames

    def say(self, values, lost=None):
        """The bits of each frame's message."""
        packet = self.near.send(layout.pack(values))
        if packet is None:
            return np.zeros(self.frames, int)
        self.size = len(packet.payload)
        self.far.receive(packet._replace(payload=packet.payload.copy(), bits=0, lost=lost))
        return np.broadcast_to(packet.bits, self.frames)

    @property
    def received(self):
        return layout.unpack(self.far.received, self.frames)


def round_trip(codec, values):
    pair = Pair(codec, len(values), values.shape[2])
    bits = pair.say(values)
    assert len(set(bits)) == 1
    # The payload holds what is counted, and no more than the padding to whole bytes and blocks.
    padded = layout.blocks(len(values)) * layout.LANES
    assert bits[0] * padded <= 8 * pair.size <= (bits[0] + 14) * padded
    return pair.received, bits[0]


def draw(seed, frames=19, reals=3, decades=(-2, 3)):
    rng = np.random.default_rng(seed)
    sizes = 10 ** rng.uniform(*decades, (frames, SLOTS, 1))
    return rng.normal(size=(frames, SLOTS, reals)) * sizes


def gaps(ratios):
    """How far each of the S points falls short of the most likely one."""
    logs = np.insert(ratios, 0, 0, axis=-1)
    return logs.max(-1, keepdims=True) - logs


@pytest.mark.parametrize("width", [1, 2, 3, 7, 8, 11, 16, 21])
def test_bit_strings_are_those_of_whole_numbers(width):
    table = np.random.default_rng(width).integers(2**width, size=(11, 13))
    payload = pack_table(table, width)
    assert (unpack_table(payload, table.shape, width) == table).all()
    number = sum(int(value) << width * place for place, value in enumerate(table[0]))
    size = -(-13 * width // 8)
    assert payload[: 8 * size : 8].tobytes() == number.to_bytes(size, "little")


@pytest.mark.parametrize("points", NAMES)
@pytest.mark.parametrize("bits", range(1, 9))
def test_few_bits_round_each_clipped_gap_to_the_nearest_level(bits, points):
    values = draw([bits, points], reals=points - 1)
    received, size = round_trip(Categorical(0.0, bits, CLIP), values)
    levels = np.linspace(0, CLIP, 2**bits)
    nearest = levels[abs(gaps(values)[..., None] - levels).argmin(-1)]
    np.testing.assert_allclose(gaps(received), nearest, atol=1e-12)
    assert size == SLOTS * (np.log2(points) + (points - 1) * bits)


@pytest.mark.parametrize("points", NAMES)
@pytest.mark.parametrize("bits", [16, 32, 64])
def test_categorical_floats_round_as_numpy_does(bits, points):
    values = draw([bits, points], reals=points - 1)
    received, size = round_trip(Categorical(0.0, bits, CLIP), values)
    if bits == 16:
        np.testing.assert_allclose(gaps(received), gaps(values).astype(np.float16), atol=1e-7)
    else:
        assert (received == values.astype(f"f{bits // 8}")).all()
    assert size == SLOTS * ((points - 1) * bits + np.log2(points) * (bits == 16))


@pytest.mark.parametrize("reals", [2, 3])
@pytest.mark.parametrize("bits", [16, 32, 64])
def test_natural_rounds_as_numpy_does(bits, reals):
    values = draw([bits, reals], reals=reals)
    received, size = round_trip(Natural(0.0, bits), values)
    np.testing.assert_allclose(received, values.astype(f"f{bits // 8}"), rtol=0, atol=1e-7)
    assert size == SLOTS * reals * bits


@pytest.mark.parametrize("points", NAMES)
def test_hard_gives_the_decision_a_lead_of_one_vote(points):
    values = draw(points, reals=points - 1)
    received, size = round_trip(Hard(0.0, VOTE), values)
    assert (gaps(received) == VOTE * (gaps(values) > 0)).all()
    assert size == SLOTS * np.log2(points)


@pytest.mark.parametrize("codec", EVERY_CODEC, ids=repr)
def test_huge_values_saturate_and_keep_the_decision(codec):
    values = draw(1, decades=(5, 60))
    received, _ = round_trip(codec, values)
    assert np.isfinite(received).all()
    if isinstance(codec, Natural):  # η / λ is the symbol's estimate.
        direction, expected = (x / abs(x).max(-1, keepdims=True) for x in (received, values))
        np.testing.assert_allclose(direction, expected, atol=1e-3)
    else:
        assert (gaps(received).argmin(-1) == gaps(values).argmin(-1)).all()


@pytest.mark.parametrize("codec", EVERY_CODEC, ids=repr)
def test_a_frame_does_not_depend_on_its_batch(codec):
    values = draw(2)
    values[4] *= 1e40
    together, size = round_trip(codec, values)
    for chosen in ([0], [18], [7, 3, 12]):
        apart, size_apart = round_trip(codec, values[chosen])
        assert (apart == together[chosen]).all()
        assert size_apart == size


@pytest.mark.parametrize("codec", EVERY_CODEC, ids=repr)
def test_a_lost_message_leaves_the_last_that_arrived(codec):
    pair, rng = Pair(codec, 19, reliable=False), np.random.default_rng(3)
    expected = np.zeros((19, SLOTS, 3))
    for turn in range(6):
        values, lost = draw(turn), rng.random(19) < 0.4
        pair.say(values, lost)
        expected[~lost] = round_trip(codec, values)[0][~lost]
        assert (pair.received == expected).all()


def test_tolerance_silences_settled_frames_until_the_drift_adds_up():
    pair, values = Pair(Categorical(0.1, 64, CLIP), 19), draw(4, decades=(3, 4))
    assert pair.say(values).all()
    assert not pair.say(values).any()
    drifting = np.arange(19) % 3 == 0
    drift = np.where(drifting, 1.06, 1)[:, None, None]
    assert not pair.say(values * drift).any()
    assert (pair.say(values * drift**2) == drifting * SLOTS * 3 * 64).all()
    assert (pair.received == values * drift**2).all()


def test_a_settled_message_that_was_lost_is_sent_again():
    pair, values = Pair(Categorical(0.1, 64, CLIP), 19, reliable=False), draw(5)
    pair.say(values, lost=np.ones(19, bool))
    assert not pair.received.any()
    assert [pair.say(values).all() for _ in range(4)] == [False, False, False, True]
    assert (pair.received == values).all()
