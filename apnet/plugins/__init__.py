"""The one interface of receivers, fusion rules and codecs, built in or your own.

Arrays have F frames, M antennas, K users, T data slots and S constellation points. A *table* is an
array whose last axis holds the log-probabilities of the S points, up to a constant.
"""

from apnet.core.network import Network
from apnet.core.observation import Observation
from apnet.errors import InputError
from apnet.plugins.codec import Codec
from apnet.plugins.fusion import Fusion
from apnet.plugins.receiver import Receiver
from apnet.plugins.requests import Estimate, Evidence, NaturalEvidence, Numbers, Send
from apnet.settings.declare import setting

__all__ = [
    "Codec",
    "Estimate",
    "Evidence",
    "Fusion",
    "InputError",
    "NaturalEvidence",
    "Network",
    "Numbers",
    "Observation",
    "Receiver",
    "Send",
    "setting",
]
