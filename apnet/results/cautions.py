"""What both the terminal and the report say, so that their figures are not misread."""

from collections.abc import Iterator, Sequence

from apnet.core.version import VERSION
from apnet.metrics.accuracy import Row

LIVE_ONLY = (
    "NMSE covers live APs only, so do not compare it between points with different dead APs."
)

_MOST_NAMED = 10


def divergence(summary: Sequence[Row]) -> Iterator[str]:
    """A sentence, if any point diverged. Older studies did not count such frames."""
    if not (rows := [row for row in summary if row.get("diverged_frames")]):
        return
    named = [
        f"point {row['point']} ({row['diverged_frames']:,.0f} of {row['frames_run']:,} frames)"
        for row in rows[:_MOST_NAMED]
    ]
    more = f" and {len(rows) - _MOST_NAMED} more" * (len(rows) > _MOST_NAMED)
    advice = " Lower --damping." * any(row["damping"] for row in rows)
    yield f"Diverged: {', '.join(named)}{more}. Those frames' errors rule the NMSE.{advice}"


def older_points(summary: Sequence[Row]) -> Iterator[str]:
    """A sentence, if an earlier version made any point."""
    if older := [str(row["point"]) for row in summary if row["apnet_version"] != VERSION]:
        yield (
            f"Another version of apnet made {len(older):,} of these points, from point {older[0]}"
            " on; see apnet_version. Its figures may differ from this one's, as the changelog says."
        )
