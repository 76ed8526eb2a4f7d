"""What each point's backhaul costs, in all and until it is nearly as good as the best."""

import pandas as pd

from apnet.metrics.accuracy import MODEL_SETTINGS
from apnet.results.reading import Results

MARGIN_DB = 0.5

_COLUMNS = (
    *("point", "topology", "fusion_used", "links", "diameter", "busiest_link_bits_per_frame"),
    *("bits_per_frame", "rounds_per_frame", "nmse_frame_db"),
)


def topology_table(results: Results) -> pd.DataFrame:
    """The best is the least `nmse_frame_db` that any point but a bound ends with, on the same
    signals and live APs. A point has reached it from the first iteration after which it stays
    within the margin.
    """
    summary, steps = results.summary, results.iterations
    levels = summary["nmse_frame_db"].mask(summary["bound"])
    alike = [summary[name] for name in (*MODEL_SETTINGS, "dead_aps")]
    best = levels.groupby(alike, dropna=False).transform("min")
    is_near = steps["nmse_frame_db"] <= steps["point"].map(best) + MARGIN_DB
    stays = is_near[::-1].groupby(steps["point"]).cummin()[::-1]
    first = steps[stays].drop_duplicates("point").set_index("point").reindex(summary.index)

    # Rounds are counted for a frame as a whole, so they are shared out over its iterations.
    share = first["iteration"] / steps.groupby("point")["iteration"].max()
    share = share.mask(first["bits_per_frame"] == summary["bits_per_frame"], 1)
    table = summary[list(_COLUMNS)].assign(
        iterations_to_reach=first["iteration"],
        bits_to_reach=first["bits_per_frame"],
        rounds_to_reach=share * summary["rounds_per_frame"],
    )
    return table[summary["topology"].notna()]
