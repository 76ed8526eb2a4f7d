"""What the built-in receivers have in common."""

from apnet.core.form import Form
from apnet.plugins.receiver import Receiver, Schedule


class CompiledReceiver(Receiver):
    """It works in lanes, and fuses natural evidence once in each iteration."""

    in_lanes = True
    evidence_form = Form.NATURAL

    def count_steps(self) -> Schedule:
        iterations = getattr(self, "iterations", None) or 1
        return Schedule(iterations, fusions=iterations)
