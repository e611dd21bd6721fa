"""Parts of a region's rows, for a replay that must be quick."""

from collections.abc import Iterator

import numpy as np

from onlinetrace.arrays import Array, Columns


def beginning(rows: Columns, most: int) -> Columns:
    """At most `most` rows, but no less than one iteration. Rows without iterations are cut by time."""
    return next(spread(rows, most, 1))


def spread(rows: Columns, most: int, count: int) -> Iterator[Columns]:
    """So many slices like the `beginning`, evenly spread over the rows; or all of them, if those are no more."""
    if len(rows["start"]) <= most * count:
        yield rows
        return
    order = rows["iteration"] if rows["iteration"].min() >= 0 else rows["start"]
    ordered, firsts = np.sort(order), np.arange(count) * (len(order) // count)
    ends = ordered[np.minimum(firsts + most, len(order) - 1)]
    for low, high in dict(zip(ordered[firsts].tolist(), ends.tolist(), strict=True)).items():
        yield _kept(rows, (low <= order) & (order < max(high, low + 1)))


def _kept(rows: Columns, keep: Array) -> Columns:
    part = {name: column[keep] for name, column in rows.items()}
    moved = np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)
    return part | {name: moved[part[name]] for name in ("partner", "request")}
