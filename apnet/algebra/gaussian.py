"""Arrays of Gaussian messages about M-vectors, in their two parametrisations."""

from typing import NamedTuple

from apnet.lanes import layout
from apnet.lanes.formula import formula
from apnet.lanes.functions import inverse
from apnet.lanes.layout import HermitianLanes, VectorLanes
from apnet.lanes.matrices import Hermitian, Vector


class Moments(NamedTuple):
    mean: VectorLanes
    cov: HermitianLanes

    @classmethod
    def empty(cls, shape: tuple[int, ...], size: int) -> Moments:
        return cls(*(layout.empty(shape, kind(size)) for kind in (layout.vector, layout.hermitian)))


class Naturals(NamedTuple):
    eta: VectorLanes  # precision times mean
    lam: HermitianLanes  # precision

    @classmethod
    def zeros(cls, shape: tuple[int, ...], size: int) -> Naturals:
        return cls(*(layout.zeros(shape, kind(size)) for kind in (layout.vector, layout.hermitian)))


@formula
def convert(vector: Vector, matrix: Hermitian) -> tuple[Vector, Hermitian]:
    """From natural parameters to mean and covariance, or back: the map is its own inverse."""
    inverted = inverse(matrix)
    return inverted @ vector, inverted
