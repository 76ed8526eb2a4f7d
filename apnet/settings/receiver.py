"""The settings of the receivers. Each applies to those that have a field of its name."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Le

from apnet.settings.declare import setting

DEFAULT_RECEIVERS = ("pilot", "vbep", "genie")


@dataclass(frozen=True)
class ReceiverSettings:
    """The receiver."""

    receiver: str = setting(" ".join(DEFAULT_RECEIVERS), "What each AP runs.")
    iterations: Annotated[int, Ge(1), Le(10_000)] = setting(20, "Iterations of the receiver.")
    damping: Annotated[float, Gt(0), Le(1)] = setting(
        0.5, "How far a message moves toward its new value; 1 is no damping."
    )
    refit_every: Annotated[int, Ge(1), Le(10_000)] = setting(
        5, "Iterations of detection after which icd estimates the channels again."
    )
    restarts: Annotated[int, Ge(0), Le(32)] = setting(
        8, "How many random starts refined tries in a frame that fails its test."
    )
    swaps: Annotated[int, Ge(0), Le(100)] = setting(
        4, "How many times refined may swap two users of one pilot in a frame."
    )
    hedge: Annotated[float, Ge(0), Le(100)] = setting(
        2.0, "A swap within this many nats of a tie enters refined's channel estimate; 0 for none."
    )
