"""What all ranks did in a stretch of time, as sums. Times are nanoseconds."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from onlinetrace.arrays import Array, Columns, look_up, run_starts, sum_by_key, table
from onlinetrace.model.calls import poll_names
from onlinetrace.model.records import MAX_COUNTERS

# `key` is a hash of the two sites. `function` is the `function_key` of the call at `site`.
EDGE = np.dtype(
    [(name, "i8") for name in ("key", "previous", "site", "function", "count", "bytes")]
    + [("burst", "f8"), ("call", "f8")]
)
EDGE_LABELS = ("previous", "site", "function")
# `key` is the id. `timed` is the wall time of the bursts whose CPU time was read, and `counted` that for each counter.
CLUSTER = np.dtype(
    [("key", "i8"), ("edge", "i8")]
    + [(name, "f8") for name in ("count", "time", "timed", "off_cpu")]
    + [(name, "f8", (MAX_COUNTERS,)) for name in ("counters", "counted")]
)
# How many of a cluster's bursts fall in each bin of the first metric. `key` holds the id and the bin.
HISTOGRAM = np.dtype([("key", "i8"), ("count", "f8")])
# `key` is a cluster's id or a `function_key`.
PART = np.dtype([("key", "i8"), ("time", "f8")])

_BIN_WIDTH = 0.02
_BINS = 4096
_BINS_IN_SIZE = 8  # so that sizes are about 17% apart


def function_key(name: str) -> int:
    """Negative, so that it is no cluster's id."""
    return -1 - zlib.crc32(name.encode())


_POLL_KEYS = np.sort([function_key(name) for name in poll_names()])


def cluster_sums(bursts: Columns, labels: Array) -> tuple[Array, Array]:
    """The CLUSTER and HISTOGRAM tables of classified bursts. Each stands for `weight` bursts."""
    weight, wall = bursts["weight"], bursts["wall"] * bursts["weight"]
    timed, counted = bursts["cpu"] >= 0, bursts["counters"] >= 0
    count = np.bincount(labels, weight)
    sums = table(
        CLUSTER,
        key=np.arange(len(count)),
        count=count,
        time=np.bincount(labels, wall),
        timed=np.bincount(labels, wall * timed),
        off_cpu=np.bincount(labels, np.maximum(wall - bursts["cpu"] * weight, 0) * timed),
    )
    sums["edge"][labels] = bursts["edge"]
    for counter in np.flatnonzero(counted.any(axis=0)):
        sums["counted"][:, counter] = np.bincount(labels, wall * counted[:, counter])
        sums["counters"][:, counter] = np.bincount(
            labels, np.maximum(bursts["counters"][:, counter], 0) * weight
        )
    first = bursts["values"][:, 0]
    placed = (labels > 0) & ~np.isnan(first)
    bins = np.round(first[placed] / _BIN_WIDTH).astype(np.int64) + _BINS // 2
    keys, index = np.unique(labels[placed].astype(np.int64) * _BINS + bins, return_inverse=True)
    histogram = table(HISTOGRAM, key=keys, count=np.bincount(index, weight[placed]))
    return sums[(sums["key"] > 0) & (count > 0)], histogram


@dataclass(frozen=True)
class Snapshot:
    """One window, or the sum of several."""

    start: int
    end: int
    first: int  # the number of its first window
    last: int
    edges: Array
    clusters: Array
    histogram: Array
    period: float = 0  # the length of an iteration, if that is known

    def __add__(self, other: "Snapshot") -> "Snapshot":
        return Snapshot(
            min(self.start, other.start),
            max(self.end, other.end),
            min(self.first, other.first),
            max(self.last, other.last),
            sum_by_key([self.edges, other.edges], EDGE_LABELS),
            sum_by_key([self.clusters, other.clusters], ["edge"]),
            sum_by_key([self.histogram, other.histogram]),
            max(self.period, other.period),
        )

    @cached_property
    def compute(self) -> float:
        return float(self.edges["burst"].sum())

    @cached_property
    def time(self) -> float:
        """The ranks' time, summed."""
        return self.compute + float(self.edges["call"].sum())

    @property
    def is_coarse(self) -> bool:
        """Whether much of the time is in single bursts or calls that are nearly as long as the snapshot."""
        time = self.edges["burst"] + self.edges["call"]
        long = time > np.maximum(self.edges["count"], 1) * (self.end - self.start) / 3
        return bool(time[long].sum() >= self.time / 2)

    @property
    def excess_calls(self) -> float:
        """The share of its calls by which their mix may be off, because it holds a part of an iteration."""
        if not self.period:
            return 0
        iterations = max(self.end - self.start, 1) / self.period
        part = iterations % 1
        return part * (1 - part) / iterations

    @cached_property
    def parts(self) -> Array:
        """The time of each cluster and MPI function: the profile that a region is checked against."""
        calls = table(PART, key=self.edges["function"], time=self.edges["call"])
        return sum_by_key([calls, table(PART, key=self.clusters["key"], time=self.clusters["time"])])

    @cached_property
    def sites(self) -> Array:
        """EDGE totals keyed by site. Polls are left out: their number tells of waiting, not of work."""
        calls = self.edges[look_up(_POLL_KEYS, self.edges["function"]) < 0]
        calls["key"] = calls["site"]
        return sum_by_key([calls], EDGE_LABELS)

    def mean_bursts(self, edges: Array) -> Array:
        """The mean length of all bursts between each of these pairs of sites, or NaN if there was none."""
        means = np.maximum(self.edges["burst"], 1) / np.maximum(self.edges["count"], 1)
        return np.asarray(np.append(means, np.nan)[look_up(self.edges["key"], edges)])

    @property
    def bursts_by_size(self) -> Array:
        """How many have each size of the first metric, whatever their cluster."""
        sizes = self.histogram["key"] % _BINS // _BINS_IN_SIZE
        return np.bincount(sizes, self.histogram["count"], _BINS // _BINS_IN_SIZE)

    @cached_property
    def boxes(self) -> Columns:
        """Each cluster's `id`, `edge`, `time`, `count`, and percentiles 10, 50 and 90 of its first metric."""
        ids, bins = np.divmod(self.histogram["key"], _BINS)
        starts = np.flatnonzero(run_starts(ids))
        total = np.concatenate([[0], np.cumsum(self.histogram["count"])])
        count = np.diff(total[np.append(starts, len(ids))])
        sums = self.clusters[look_up(self.clusters["key"], ids[starts])]
        boxes = {"id": ids[starts], "edge": sums["edge"], "time": sums["time"], "count": count}
        for name, point in (("low", 0.1), ("middle", 0.5), ("high", 0.9)):
            index = np.searchsorted(total, total[starts] + point * count) - 1
            boxes[name] = (bins[index] - _BINS // 2) * _BIN_WIDTH
        return boxes
