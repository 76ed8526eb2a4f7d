"""Latitudes and longitudes as metres on a local plane."""

import numpy as np

from apnet.core.arrays import Floats
from apnet.errors import InputError

# The WGS 84 ellipsoid.
_EQUATORIAL_RADIUS_M = 6_378_137.0
_FLATTENING = 1 / 298.257223563
# Out to here, the plane shortens no distance by more than 0.1%.
MAX_REACH_M = 250e3


def project(groups: list[Floats], source: str) -> list[Floats]:
    """Each group's (latitude, longitude) as metres east and north, on one tangent plane.

    The origin is the south-west corner of the box round all the groups.
    """
    degrees = np.vstack(groups)
    if len(bad := degrees[np.any(np.abs(degrees) > (90, 360), axis=1)]):
        raise InputError(
            f"{source}: latitude {bad[0, 0]:g}, longitude {bad[0, 1]:g} is no place on Earth. "
            "Give decimal degrees, and check that the two columns are not swapped."
        )
    latitude, longitude = np.radians(degrees).T
    ring = np.cos(latitude)
    up = np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
    squash = (1 - _FLATTENING) ** 2
    curvature = _EQUATORIAL_RADIUS_M / np.sqrt(ring**2 + squash * np.sin(latitude) ** 2)
    points = curvature[:, None] * up * (1, 1, squash)

    away = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    if away.max() > MAX_REACH_M:
        far = degrees[np.argmax(away)]
        raise InputError(
            f"{source}: latitude {far[0]:g}, longitude {far[1]:g} is {away.max() / 1e3:,.0f} km "
            f"from the middle of the network; the limit is {MAX_REACH_M / 1e3:g} km. "
            "Correct or remove that position."
        )
    zenith = up.mean(axis=0) / np.linalg.norm(up.mean(axis=0))
    meridian = np.arctan2(zenith[1], zenith[0])
    east = np.array([-np.sin(meridian), np.cos(meridian), 0])
    plane = points @ np.column_stack([east, np.cross(zenith, east)])
    return np.split(plane - plane.min(axis=0), np.cumsum([len(group) for group in groups])[:-1])
