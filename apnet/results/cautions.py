"""Warnings under the terminal's table and in the report, so that no figure is misread."""

from collections.abc import Iterator, Sequence

from apnet.core.version import VERSION
from apnet.metrics.accuracy import Row

LIVE_ONLY = (
    "NMSE covers live APs only, so do not compare it between points with different dead APs."
)
ONE_DROP = "One drop is one placement of the users, not an average: see --drops."

_MOST_NAMED = 10


def cautions(summary: Sequence[Row]) -> Iterator[str]:
    """A line for each that applies to these rows of the summary."""
    if diverged := [row for row in summary if row.get("diverged_frames")]:
        yield _divergence(diverged)
    if older := [row["point"] for row in summary if row["apnet_version"] != VERSION]:
        yield (
            f"Another version of apnet made {len(older):,} of these points, from point {older[0]}"
            " on; see apnet_version. Its figures may differ from this one's, as the changelog says."
        )
    if len({row["dead_aps"] for row in summary if row["nmse_db"] is not None}) > 1:
        yield LIVE_ONLY
    if any(row["drops"] == 1 and not row["capture"] for row in summary):
        yield ONE_DROP
    if all(row["nmse_db"] is None and row["ser"] is None for row in summary):
        yield "The capture has no truth to score against; --save-estimates keeps the estimates."


def _divergence(rows: list[Row]) -> str:
    named = [
        f"point {row['point']} ({row['diverged_frames']:,.0f} of {row['frames_run']:,} frames)"
        for row in rows[:_MOST_NAMED]
    ]
    more = f" and {len(rows) - _MOST_NAMED} more" * (len(rows) > _MOST_NAMED)
    advice = " Lower --damping." * any(row["damping"] for row in rows)
    return f"Diverged: {', '.join(named)}{more}. Those frames' errors rule the NMSE.{advice}"
