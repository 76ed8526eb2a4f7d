"""A point in the plain terms that its folder keeps."""

import hashlib
from pathlib import Path

import numpy as np

from apnet.backhaul.bitstream import bits_for
from apnet.core.arrays import Floats, Ints
from apnet.core.version import VERSION
from apnet.results.state import Description
from apnet.study.point import Point
from apnet.world.signals import World

_COMPUTE_NO_SUMS = ("api", "cli", "report", "results")


def code_digest(package: Path) -> str:
    """Of the source that computes a point's sums, wherever it is installed."""
    digest = hashlib.sha256()
    for file in sorted(file.relative_to(package) for file in package.rglob("[!.]*.py")):
        if file.parts[0] not in _COMPUTE_NO_SUMS:
            digest.update(file.as_posix().encode() + b"\0" + (package / file).read_bytes() + b"\0")
    return digest.hexdigest()


# Taken on import, since an upgrade does not reach a process that is running.
CODE = code_digest(Path(__file__).parents[1])


def describe(points: list[Point]) -> list[Description]:
    """Points that share a world or a network share its arrays."""
    drops = {world: _drops(world) for world in {point.world for point in points}}
    networks = {point.setup.networks[0] for point in points}
    links = {network: np.array(network.links, np.int64).reshape(-1, 2) for network in networks}

    def one(point: Point) -> Description:
        world, network = point.world, point.setup.networks[0]
        lengths, user_positions = drops[world]
        is_labelled = world.constellation.labels is not None
        return Description(
            settings=point.settings,
            inputs=point.inputs,
            drop_lengths=lengths,
            code=CODE,
            version=VERSION,
            fusion_used=point.fusion_used,
            bound=point.setup.receiver.cls.needs_truth is not None,
            dead_aps=np.flatnonzero(~[*point.setup.networks.values()][-1].live).tolist(),
            label_bits=int(bits_for(len(world.constellation))) if is_labelled else None,
            diameter=network.diameter,
            links=links[network],
            ap_names=list(point.ap_names),
            ap_positions=world.ap_positions,
            user_positions=user_positions,
        )

    return [one(point) for point in points]


def _drops(world: World) -> tuple[Ints, Floats | None]:
    lengths = world.drop_lengths
    alike = (lengths == lengths[0]).all()
    return np.array(lengths[0] if alike else lengths), world.user_positions(0)
