"""The base class of every codec."""

from typing import Any, ClassVar

import numpy as np

from apnet.algebra.categorical import ratios_of_natural
from apnet.constellation import Constellation
from apnet.core.form import Form
from apnet.lanes.layout import REAL, RealLanes
from apnet.plugins.link import LinkEncoder, LinkEnd
from apnet.plugins.requests import LaneEvidence

type BitWidths = tuple[int | range, ...]


class Codec:
    """How the messages on a link become bits. Annotated attributes are its settings.

    Each direction of a link gets two instances for a batch, one that encodes and one that decodes,
    and these may keep state for each row of a `batched` call.

    >>> import apnet
    >>> class Halves(Codec):
    ...     batched = True
    ...     def encode(self, tables):
    ...         return tables.clip(-6e4).astype(np.float16)
    ...     def decode(self, data, shape):
    ...         return data
    >>> results = apnet.simulate(receiver="pilot", codec=Halves, frames=1, quiet=True)
    >>> int(results.summary.bits_per_frame[0])  # 30 messages of 80 symbols, 4 points and 16 bits
    153600
    """

    batched: ClassVar[bool] = False  # whether a call covers a whole batch, and not one frame
    evidence_forms: ClassVar[tuple[Form, ...]] = (Form.TABLE, Form.NATURAL)  # that it can carry
    carries_tables: ClassVar[bool] = True  # if not, it suits only a linear rule
    takes_bits: ClassVar[BitWidths] = ()  # those of the setting `bits` that it takes, if not all
    in_lanes: ClassVar[bool] = False  # whether it is compiled, and has `open_link` instead

    def encode(self, table: Any) -> Any:
        """One frame's (users, T, S) table, as bytes or as booleans. An empty message is not sent.

        If `batched`, it gets (N, T, S) tables, one for each frame and user. It returns an array of
        N rows, or (N, n) data with the (N,) lengths of the rows that are to be sent.
        """
        raise NotImplementedError

    def decode(self, data: Any, shape: tuple[int, ...]) -> Any:
        """The table of the given shape, from what `encode` returned."""
        raise NotImplementedError

    def sends_totals(self, reliable: bool) -> bool:
        """Whether a parent in a tree sends the total, and not the total less the child's message.

        A coarse or stale total would override the child's own evidence, so the default is no.
        """
        return False

    # The rest is for codecs in lanes.

    def open_link(self, end: LinkEnd, received: RealLanes) -> LinkEncoder:
        raise NotImplementedError

    def to_summands(self, evidence: LaneEvidence, constellation: Constellation) -> RealLanes:
        """The evidence as the (B, K, T, reals) that fusion adds up and links carry."""
        if evidence.form is Form.NATURAL:
            return ratios_of_natural(evidence.values, constellation)
        return evidence.values

    def from_summands(
        self, total: RealLanes, form: Form, constellation: Constellation
    ) -> RealLanes:
        """A sum of those reals, as the answer to evidence of the given form."""
        return total

    def summand_count(self, form: Form, constellation: Constellation) -> int:
        """How many reals `to_summands` gives for one symbol."""
        return 3 if form is Form.GAUSSIAN else len(constellation) - 1

    def received_dtype(self) -> np.dtype[np.void]:
        """The narrowest reals that hold what arrives.

        An encoder that is given such reals may replace the array, where it would fill in doubles.
        Any that it is given to send must be within `NARROW_RANGE`, and are its own to keep.
        """
        return REAL

    def keeps_last_sent(self) -> bool:
        """Whether an encoder holds a copy of its last message, for the estimate of memory."""
        return False
