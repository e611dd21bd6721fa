"""A run's computation, by the two calls around it. The totals are exact, where clusters leave out noise."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from onlinetrace.compare.run import Json, Run

Key = tuple[str, str]

# A cluster with less of its stretch's time than this may be there in one run and not in the next.
_MINOR = 0.05
# Two clusters are the same only if their shares of the stretch's bursts are within this factor.
_COUNT_FACTOR = 1.1


@dataclass
class Stretch:
    """Time and count are means over ranks."""

    code: list[str]
    time: float = 0
    count: float = 0
    clusters: list[Json] = field(default_factory=list)

    def about(self) -> Json:
        return {
            "ids": [cluster["id"] for cluster in self.clusters],
            "code": self.code,
            "time": self.time,
            "count": self.count,
            "mean_duration": self.time / self.count if self.count else None,
        }


def stretches(run: Run, names: dict[str, str]) -> dict[Key, Stretch]:
    """Those that hold a cluster, or could in another run. `names` is from `places.shared_names`."""
    found: dict[Key, Stretch] = {}

    def of(row: Json) -> Stretch:
        ends: Key = (row["previous"], row["site"])
        code = " → ".join(run.sites.get(site, {}).get("code") or "?" for site in ends)
        return found.setdefault((names.get(ends[0], ends[0]), names.get(ends[1], ends[1])), Stretch([code]))

    for edge in run.detail["edges"]:
        stretch = of(edge)
        stretch.time += edge["burst_time"] / run.seen_ranks
        stretch.count += edge["count"] / run.seen_ranks
    for cluster in run.report["clusters"]:
        stretch = of(cluster)
        if not stretch.clusters and cluster["code"]:
            stretch.code = cluster["code"]
        stretch.clusters.append(cluster)
    return found


def split_alike(a: Stretch, b: Stretch, ranks: tuple[int, int]) -> list[tuple[Stretch, Stretch]]:
    """The same stretch of two runs, cluster by cluster if both have the same clusters, and whole if not."""
    ours, theirs = _major(a, ranks[0]), _major(b, ranks[1])
    if len(ours) < 2 or len(ours) != len(theirs) or not (a.count and b.count):
        return [(a, b)]
    counts = np.array([[abs(math.log(x.count / a.count * b.count / y.count)) for y in theirs] for x in ours])
    lengths = np.array([[math.log(x.time / x.count * y.count / y.time) ** 2 for y in theirs] for x in ours])
    rows, columns = linear_sum_assignment(3 * counts + lengths)
    if counts[rows, columns].max() > math.log(_COUNT_FACTOR):
        return [(a, b)]
    return [(ours[row], theirs[column]) for row, column in zip(rows, columns, strict=True)]


def _major(stretch: Stretch, ranks: int) -> list[Stretch]:
    parts = [
        Stretch(stretch.code, c["count"] * c["mean_duration"] / ranks, c["count"] / ranks, [c])
        for c in stretch.clusters
        if c["count"]
    ]
    return [part for part in parts if part.time > _MINOR * stretch.time]
