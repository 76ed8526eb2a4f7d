"""The interface of a transport. The base class serves one process that hosts every AP."""

from typing import Any, NoReturn

from apnet.core.packet import Packet

type LinkPacket = tuple[int, int, Packet]  # source AP, target AP, packet
# The stage of a batch at its end. In any round, all APs must be at one stage.
FINISHED = 0


class Transport:
    rank = 0
    size = 1
    local = 1  # the ranks on this host
    crowded = False  # whether they share cores

    def swap(self, outgoing: dict[int, list[LinkPacket]], stage: int) -> list[LinkPacket]:
        """One round: send every neighbouring rank its packets, even none, and return theirs."""
        return []

    def send(self, rank: int, message: Any) -> None:
        """Send a control message, such as a task or a report. It is no backhaul traffic."""
        raise NotImplementedError

    def receive(self, rank: int) -> Any:
        raise NotImplementedError

    def watch(self, deadline: float) -> None:
        """From now on, end the job if a rank gives no sign of life for `deadline` seconds."""

    def close(self) -> None:
        """Every rank calls this at its end."""

    def abort(self, status: int) -> NoReturn:
        """End every rank at once."""
        raise SystemExit(status)
