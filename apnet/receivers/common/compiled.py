"""The base class of the built-in receivers, and a term of their memory."""

from apnet.core.form import Form
from apnet.lanes.layout import LANES
from apnet.plugins.footprint import COMPLEX, Dimensions
from apnet.plugins.receiver import Receiver, Schedule


class CompiledReceiver(Receiver):
    """A receiver that works in lanes, and fuses natural evidence once in each iteration."""

    in_lanes = True
    evidence_form = Form.NATURAL

    def count_steps(self) -> Schedule:
        iterations = getattr(self, "iterations", None) or 1
        return Schedule(iterations, fusions=iterations)


def fit_bytes(size: Dimensions) -> float:
    """The memory of a `ChannelFit` as it is set up, with the symbols that it is given."""
    frame = 2 * size.observation + COMPLEX * size.users * (size.pilots + 2 * size.symbols)
    return size.lanes * frame + LANES * COMPLEX * (size.users * size.span) ** 2
