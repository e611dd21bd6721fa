"""A run's computation, by the two calls around it. The totals are exact, where clusters leave out noise."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from onlinetrace.compare.differences import Timed
from onlinetrace.compare.places import PlacePair, Side
from onlinetrace.compare.run import Run
from onlinetrace.model.work import Cluster

# A cluster with less of its stretch's time than this may be there in one run and not in the next.
_MINOR = 0.05
# Two clusters are the same only if their shares of the stretch's bursts are within this factor.
_COUNT_FACTOR = 1.1
_COUNT_WEIGHT = 3  # against the lengths of their bursts, which are what a change of the code changes


class ClusterTime(Timed):
    ids: list[int]
    code: list[str]
    count: float
    mean_duration: float | None


@dataclass
class ComputeStretch:
    """Time and count are means over ranks."""

    run: Run
    code: list[str]
    time: float = 0.0
    count: float = 0.0
    clusters: list[Cluster] = field(default_factory=list)

    @property
    def ids(self) -> list[int]:
        return [cluster.id for cluster in self.clusters]

    def timed(self) -> ClusterTime:
        return ClusterTime(
            self.time, self.ids, self.code, self.count, self.time / self.count if self.count else None
        )


def stretches(side: Side) -> dict[PlacePair, ComputeStretch]:
    """Those that hold a cluster, or could in another run."""
    run = side.run
    by_pair: dict[PlacePair, ComputeStretch] = {}

    def between(previous: int, site: int) -> ComputeStretch:
        code = f"{run.sites[previous].code or '?'} → {run.sites[site].code or '?'}"
        return by_pair.setdefault(side.pair(previous, site), ComputeStretch(run, [code]))

    for edge in side.edges:
        stretch = between(*edge.pair)
        stretch.time += run.per_rank(edge.burst_time)
        stretch.count += run.per_rank(edge.count)
    for cluster in run.report.clusters:
        stretch = between(cluster.previous, cluster.site)
        if not stretch.clusters and cluster.code:
            stretch.code = cluster.code
        stretch.clusters.append(cluster)
    return by_pair


def split_alike(a: ComputeStretch, b: ComputeStretch) -> list[tuple[ComputeStretch, ComputeStretch]]:
    """The same stretch of two runs, cluster by cluster if both have the same clusters, and whole if not."""
    ours, theirs = _major(a), _major(b)
    if len(ours) < 2 or len(ours) != len(theirs) or not (a.count and b.count):
        return [(a, b)]
    counts = np.array([[abs(math.log(x.count / a.count * b.count / y.count)) for y in theirs] for x in ours])
    lengths = np.array([[math.log(x.time / x.count * y.count / y.time) ** 2 for y in theirs] for x in ours])
    rows, columns = linear_sum_assignment(_COUNT_WEIGHT * counts + lengths)
    if counts[rows, columns].max() > math.log(_COUNT_FACTOR):
        return [(a, b)]
    return [(ours[row], theirs[column]) for row, column in zip(rows, columns, strict=True)]


def _major(stretch: ComputeStretch) -> list[ComputeStretch]:
    run = stretch.run
    parts = [
        ComputeStretch(run, stretch.code, run.per_rank(c.count * c.mean_duration), run.per_rank(c.count), [c])
        for c in stretch.clusters
    ]
    return [part for part in parts if part.time > _MINOR * stretch.time]
