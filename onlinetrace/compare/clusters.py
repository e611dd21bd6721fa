"""How each cluster's time changed between two runs, and whether noise explains that."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from onlinetrace.compare import noise
from onlinetrace.compare.differences import Difference, gap_and_change, largest_first
from onlinetrace.compare.noise import Interval, References
from onlinetrace.compare.places import Side
from onlinetrace.compare.run import Run
from onlinetrace.compare.stretches import ClusterTime, ComputeStretch, split_alike, stretches

# Two runs' clusters stand for the same bursts if their shares of the stretch's bursts are at least so alike.
_SAME_BURSTS = 0.9


class ClusterDifference(Difference[ClusterTime], frozen=True):
    """Its change leaves out start-up, where it can."""

    code: list[str]
    interval: Interval | None = None
    different: bool | None = None


def compare_clusters(
    a: Side, b: Side, references: list[References], whole_is_noise: bool
) -> list[ClusterDifference]:
    judged = [_judged(x, y, references) for x, y in _pairs(a, b)]
    matched = [(row.a.time, row.change) for row, _ in judged if row.a and row.change is not None]
    time, gap = sum(part for part, _ in matched), sum(part * change for part, change in matched)
    rows = []
    for row, is_repeated in judged:
        different = row.different
        # Where noise explains the whole run, a cluster that only went along with the others shows the machine.
        if whole_is_noise and different and row.a and row.change is not None and time > row.a.time:
            others_change = (gap - row.a.time * row.change) / (time - row.a.time)
            different = noise.excludes(row.interval, others_change)
        interval, different = noise.claim(row.interval, different, is_repeated)
        rows.append(replace(row, interval=interval, different=different))
    return largest_first(rows)


def _pairs(a: Side, b: Side) -> Iterator[tuple[ComputeStretch | None, ComputeStretch | None]]:
    ours, theirs = stretches(a), stretches(b)
    for pair in ours | theirs:
        x, y = ours.get(pair), theirs.get(pair)
        if (a.run.lacks_edges and not (x and x.count)) or (b.run.lacks_edges and not (y and y.count)):
            continue
        if (x and x.clusters) or (y and y.clusters):
            yield from split_alike(x, y) if x and y else [(x, y)]


def _judged(
    x: ComputeStretch | None, y: ComputeStretch | None, references: list[References]
) -> tuple[ClusterDifference, bool]:
    """Their difference, and whether repeats show its noise."""
    before, after = (s.timed() if s else None for s in (x, y))
    gap, change = gap_and_change(before, after)
    code = next(stretch.code for stretch in (y, x) if stretch)
    if not x or not y or change is None:
        return ClusterDifference(before, after, gap, change, code), False
    ratio = _settled_ratio(x, y) or 1 + change
    between = [
        noise.between_runs(runs, partial(_mean_burst, s)) for runs, s in zip(references, (x, y), strict=True)
    ]
    within = [noise.of_clusters(stretch.run, stretch.ids) for stretch in (x, y)]
    ratios = noise.interval(ratio, *noise.of_sides(between, within))
    interval = ratios and (ratios[0] - 1, ratios[1] - 1)
    different = noise.excludes(interval, 0)
    return ClusterDifference(before, after, gap, ratio - 1, code, interval, different), any(between)


def _mean_burst(stretch: ComputeStretch, run: Run) -> float | None:
    """That of a repeat's clusters between the same calls. None if it has none, as another build may not."""
    ends = {(cluster.previous, cluster.site) for cluster in stretch.clusters}
    clusters = [cluster for cluster in run.report.clusters if (cluster.previous, cluster.site) in ends]
    count = sum(cluster.count for cluster in clusters)
    return sum(cluster.count * cluster.mean_duration for cluster in clusters) / count if count else None


def _settled_ratio(a: ComputeStretch, b: ComputeStretch) -> float | None:
    """B's time over A's at the pace after start-up, if the clusters stand for the same bursts in both."""
    times, clustered = [], []
    for stretch in a, b:
        duration = noise.settled_duration(stretch.run, stretch.ids)
        if not duration or not stretch.count:
            return None
        times.append(duration * stretch.count)
        clustered.append(stretch.run.per_rank(sum(c.count for c in stretch.clusters)) / stretch.count)
    return times[1] / times[0] if min(clustered) >= _SAME_BURSTS * max(clustered) else None
