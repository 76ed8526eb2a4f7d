"""One combination of settings, ready to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from apnet.engine.setup import Setup
from apnet.world.signals import World


@dataclass(frozen=True, eq=False)
class Point:
    settings: dict[str, Any]  # every setting of a point; None where it does not apply
    fusion_used: str | None  # the rule that really runs
    world: World
    setup: Setup
    ap_names: Sequence[str]
    inputs: dict[str, str]  # a digest of each file that a setting names
