"""Evidence of the form 2 Re(η s*) - λ|s|², sent as η and λ whatever the constellation."""

from dataclasses import dataclass

import numpy as np

from apnet.algebra.categorical import ratios_of_natural
from apnet.backhaul.codecs.fixed import FixedCodec
from apnet.backhaul.codecs.floats import read_floats, storage, write_floats
from apnet.constellation import Constellation
from apnet.core.arrays import Bytes
from apnet.core.form import Form
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import load, maximum
from apnet.lanes.layout import RealLanes
from apnet.plugins.requests import LaneEvidence


@dataclass(frozen=True)
class Natural(FixedCodec):
    bits: int

    evidence_forms = (Form.NATURAL, Form.GAUSSIAN)
    carries_tables = False
    takes_bits = (16, 32, 64)

    def received_dtype(self) -> np.dtype[np.void]:
        return storage(self.bits)

    def to_summands(self, evidence: LaneEvidence, constellation: Constellation) -> RealLanes:
        return evidence.values

    def from_summands(
        self, total: RealLanes, form: Form, constellation: Constellation
    ) -> RealLanes:
        return total if form is Form.GAUSSIAN else ratios_of_natural(total, constellation)

    def summand_count(self, form: Form, constellation: Constellation) -> int:
        return constellation.natural_reals if form is Form.NATURAL else 3

    def write(self, values: RealLanes) -> tuple[Bytes, int]:
        return write_floats(values, self.bits, _saturate)

    def read(self, payload: Bytes, values: RealLanes) -> RealLanes:
        return read_floats(payload, self.bits, values)


@kernel
def _saturate(values: RealLanes, largest: float, saturated: RealLanes) -> None:
    """Shrink a symbol's reals together, which keeps its estimate η / λ."""
    for i in range(len(values)):
        reals, size = values[i].row, load(largest)
        for j in range(len(reals)):
            size = maximum(abs(reals[j]), size)
        for j in range(len(reals)):
            saturated[i].row[j] = reals[j] * (largest / size)
