"""The settings of the backhaul. Those of a rule or codec apply if it has a field of that name."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Le, Lt

from apnet.settings.declare import FILE, setting

MAX_DELAY = 1000


def _fails(s: LinkSettings) -> bool:
    return s.fail_aps is not None or s.fail_links is not None


@dataclass(frozen=True)
class LinkSettings:
    """The links between the APs."""

    topology: Annotated[str, FILE] = setting("grid", "Which APs are linked.")
    radius_m: Annotated[float, Gt(0), Le(1e7)] = setting(
        200.0, "Link the APs within this many metres.", when=lambda s: s.topology == "radius"
    )
    neighbours: Annotated[int, Ge(1), Le(1000)] = setting(
        4, "Link each AP to this many of the nearest.", when=lambda s: s.topology == "nearest"
    )
    loss: Annotated[float, Ge(0), Lt(1)] = setting(0.0, "Probability that a message is lost.")
    delay: Annotated[int, Ge(0), Le(MAX_DELAY)] = setting(0, "Rounds by which a message is late.")
    rate_mbps: Annotated[float, Gt(0), Le(1e9)] = setting(
        1000.0, "A link's rate in Mbit/s, for the time to decode a frame."
    )
    latency_us: Annotated[float, Ge(0), Le(1e9)] = setting(
        5.0, "A link's latency in microseconds, for the time to decode a frame."
    )
    header_bits: Annotated[int, Ge(0), Le(10**6)] = setting(0, "Bits added to every message.")
    bandwidth_mhz: Annotated[float, Gt(0), Le(1e6)] = setting(
        20.0, "The radio bandwidth in MHz, for the traffic in Gbit/s."
    )
    fail_aps: str | None = setting(None, "APs that fail together, such as 5 or 5,10.")
    fail_links: str | None = setting(None, "Links that fail together, such as 5-6 or 5-6,9-10.")
    fail_at: Annotated[int, Ge(1), Le(10_000)] = setting(
        1, "The first iteration without them.", when=_fails
    )


@dataclass(frozen=True)
class FusionSettings:
    """How evidence is fused and encoded."""

    fusion: str = setting(
        "consensus",
        "How the APs combine their evidence. Unless given, it is pipelined where consensus would"
        " count evidence twice, and central for a single fusion.",
    )
    rounds: Annotated[int, Ge(1), Le(10_000)] = setting(
        1, "Exchanges in each iteration. Unless given, enough to cross the graph in time."
    )
    beta: Annotated[float, Gt(0), Le(1000)] | None = setting(
        None, "The most APs that a consensus message stands for. By default it suits the graph."
    )
    alpha: Annotated[float, Gt(0), Lt(2)] = setting(
        1.0, "The power α of alpha fusion; 1 is plain belief propagation."
    )
    coupling: Annotated[float, Gt(0), Le(100)] = setting(
        2.0, "The reward, in nats, for agreement across a link in alpha fusion."
    )
    min_snr_db: Annotated[float, Ge(float("-inf")), Le(300)] = setting(
        -20.0, "An AP that receives a user below this SNR stays out of its tree; -inf for none."
    )
    max_hops: Annotated[int, Ge(1), Le(100_000)] | None = setting(
        None, "An AP more hops than this from a user's root stays out of its tree."
    )
    clusters: bool = setting(
        False,
        "An AP tracks only the users in whose trees it is. Fusion is then pipelined by default.",
    )
    codec: str = setting("categorical", "How a message is encoded.")
    bits: Annotated[int, Ge(1), Le(64)] = setting(32, "Bits a value; 8 by default for raw fusion.")
    clip: Annotated[float, Gt(0), Le(1e6)] = setting(
        8.0, "The largest log-ratio, in nats, of 1 to 8 bits.", when=lambda s: s.bits <= 8
    )
    vote: Annotated[float, Gt(0), Le(1e6)] = setting(
        3.0, "The log-ratio, in nats, that a hard decision stands for."
    )
    slack: Annotated[float, Ge(0.1), Le(4)] = setting(
        1.1, "The nats by which compact lets a belief be off; less costs more bits."
    )
    tolerance: Annotated[float, Ge(0), Le(100)] = setting(
        0.0, "Send nothing for a frame until a value has moved by this share; 0 always sends."
    )
