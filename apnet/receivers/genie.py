"""The bound on channel estimation."""

from dataclasses import dataclass

from apnet.algebra.channel_fit import fit_known_symbols
from apnet.core.observation import Observation
from apnet.plugins.footprint import COMPLEX, Dimensions, Footprint
from apnet.plugins.requests import Estimate, Steps
from apnet.receivers.common.compiled import CompiledReceiver, fit_bytes


@dataclass
class Genie(CompiledReceiver):
    """The paper's genie-aided estimator: the channels' exact posterior mean, given the data."""

    needs_truth = "symbols"

    fuses_evidence = uses_links = False

    def run(self, observation: Observation) -> Steps:
        symbols = observation.constellation.points[observation.true_symbols]
        yield Estimate(fit_known_symbols(observation, symbols), None)

    def memory_footprint(self, size: Dimensions) -> Footprint:
        slots = size.pilots + size.symbols
        if size.users <= slots:
            return Footprint(0, fit_bytes(size) + size.lanes * COMPLEX * size.sent)
        system = COMPLEX * (slots * size.span) ** 2
        # The symbols, X and its conjugate are held beside their product with the priors.
        sent = COMPLEX * size.users * slots * (3 + size.span**2)
        frame = sent + 3 * system + size.observation + 3 * size.vector * size.users
        return Footprint(0, size.frames * frame + system)  # LAPACK copies one system.
