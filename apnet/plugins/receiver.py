"""The base class of every receiver."""

from typing import ClassVar, Literal, NamedTuple

from apnet.constellation import Constellation
from apnet.core.form import Form
from apnet.core.observation import Observation
from apnet.plugins.footprint import COMPLEX, REAL, Dimensions, Footprint
from apnet.plugins.requests import Steps


class Schedule(NamedTuple):
    """How often a receiver's run yields an `Estimate`, and how often evidence."""

    iterations: int
    fusions: int


class Receiver:
    """What one AP does with a batch of frames. Annotated attributes are its settings.

    >>> import apnet
    >>> from apnet.plugins import Estimate
    >>> class LeastSquares(Receiver):
    ...     fuses_evidence = uses_links = False
    ...     def run(self, observation):
    ...         pilots = observation.pilots
    ...         yield Estimate(observation.y_pilot @ pilots.conj().mT / pilots.shape[2])
    >>> results = apnet.simulate(receiver=LeastSquares, users=1, snr_db=60, quiet=True)
    >>> bool(results.summary.nmse_db[0] < -40)
    True
    """

    fuses_evidence: ClassVar[bool] = True  # if not, no fusion rule or codec applies to it
    evidence_form: ClassVar[Form | str] = Form.TABLE  # or "natural", or "gaussian"
    fixed_evidence: ClassVar[bool] = False  # whether its iterations only fuse the same again
    uses_links: ClassVar[bool] = True  # if not, no topology applies to it
    needs_links: ClassVar[bool] = False  # whether its own sums rule out `--fusion none`
    takes_clusters: ClassVar[bool] = False  # whether it heeds `Observation.interference`
    needs_truth: ClassVar[Literal["channel", "symbols"] | None] = None  # which makes it a bound
    in_lanes: ClassVar[bool] = False  # whether it is compiled, and yields lanes that go unchecked

    def run(self, observation: Observation) -> Steps:
        """Yield requests, and be answered. Every AP must make the same ones in the same order."""
        raise NotImplementedError

    @classmethod
    def form_for(cls, constellation: Constellation) -> Form | None:
        """The form of this receiver's evidence, or None if it fuses nothing."""
        return Form(cls.evidence_form) if cls.fuses_evidence else None

    def count_steps(self) -> Schedule | None:
        """Its schedule, or None if that is to be found by running it on one frame."""
        return None

    def check_dimensions(self, size: Dimensions) -> None:
        """Raise an InputError if a batch of this size is beyond it."""

    def memory_footprint(self, size: Dimensions) -> Footprint:
        """Its memory at one AP. The default is a guess for NumPy code.

        Such code holds a copy of its observation, a few tables, and a covariance for each user.
        For a moment it needs more tables, and two Gram matrices.
        """
        table, slots = REAL * len(size.constellation) * size.sent, size.pilots + size.symbols
        held = size.observation + 4 * table + size.users * (size.gaussian + COMPLEX * slots)
        scratch = 3 * table + 2 * COMPLEX * size.users**2
        return Footprint(size.frames * held, size.frames * scratch)
