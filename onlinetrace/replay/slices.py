"""The first part of a region's rows, for a replay that must be quick."""

import numpy as np

from onlinetrace.arrays import Columns


def beginning(rows: Columns, most: int) -> Columns:
    """At most `most` rows, but no less than one iteration. Rows without iterations are cut by time."""
    if len(rows["start"]) <= most:
        return rows
    if rows["iteration"].min() >= 0:
        fitting = np.searchsorted(np.bincount(rows["iteration"]).cumsum(), most, side="right")
        keep = rows["iteration"] < max(fitting, 1)
    else:
        keep = rows["start"] <= np.partition(rows["start"], most)[most]
    kept = np.flatnonzero(keep)
    part = {name: column[kept] for name, column in rows.items()}
    moved = np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)
    return part | {name: moved[part[name]] for name in ("partner", "request")}
