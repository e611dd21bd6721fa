"""Pairs two runs by their progress, so that a program's own changes of pace cancel and the machine's remain.

A run's progress is the share of its calls that it has made. The two are cut into blocks at the same shares.
"""

import math

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.compare.noise import FEWEST_BLOCKS, Noise
from onlinetrace.compare.run import Run

_BLOCKS = 16
# A machine's speed drifts over seconds and minutes, so blocks are not independent. The whole is taken to be as
# uncertain as the mean of at most so many, and of fewer where neighbours are alike.
_MOST_INDEPENDENT, _INDEPENDENT_IF_UNLIKE = 4, 6
# Rousseeuw and Croux's: the deviation of normal values, over the first quartile of their distances.
_QN = 2.22

Curve = tuple[Array, Array]  # rising shares of the work, and when each was done


def paired_noise(a: Run, b: Run) -> Noise | None:
    """Of the ratio of their times: how that ratio varies from block to block, within each kind of work.

    The estimate is robust, so a part of the run that really changed is not taken for noise.
    """
    curves = _curve(a), _curve(b)
    blocks = min(min(len(done) for done, _ in curves) - 1, _BLOCKS)
    if blocks < FEWEST_BLOCKS:
        return None
    shares = np.union1d(*(done for done, _ in curves))
    ours, theirs = (np.interp(shares, *curve) for curve in curves)
    cuts = np.interp(np.linspace(0, 2, blocks + 1), ours / ours[-1] + theirs / theirs[-1], shares)
    first, second = (np.maximum(np.diff(np.interp(cuts, *curve)), 1e-9) for curve in curves)
    kind = _kinds(_changes_of_work(a, curves[0]), _changes_of_work(b, curves[1]), cuts)
    ratios = np.log(second / first)
    for work in np.unique(kind):
        ratios[kind == work] -= np.median(ratios[kind == work])
    distances = np.abs(ratios[:, None] - ratios)[np.triu(kind[:, None] == kind, 1)]
    deviation = _QN * float(np.quantile(distances, 0.25))
    # Fewer blocks do not show how alike neighbours are.
    independent = _independent(ratios) if blocks == _BLOCKS else 1
    return Noise(deviation / math.sqrt(independent), blocks - len(set(kind)))


def _kinds(ours: Array, theirs: Array, cuts: Array) -> Array:
    """Of each block. A change that only one run shows at that point may be one of the machine's speed."""
    blocks = len(cuts) - 1
    changes = ours[(np.abs(ours[:, None] - theirs) < 1 / blocks).any(axis=1)]
    return np.asarray(np.searchsorted(changes[: blocks // FEWEST_BLOCKS - 1], (cuts[:-1] + cuts[1:]) / 2))


def _independent(ratios: Array) -> float:
    """How many independent blocks these are worth, by the rank correlation of neighbours."""
    ranks = np.argsort(np.argsort(ratios))
    alike = min(max(float(np.corrcoef(ranks[1:], ranks[:-1])[0, 1]), 0), 1)
    return min(max(_INDEPENDENT_IF_UNLIKE * (1 - alike) / (1 + alike), 1), _MOST_INDEPENDENT)


def _curve(run: Run) -> Curve:
    if (progress := run.detail.progress) and len(progress.events) == len(progress.times) > _BLOCKS:
        done, times = np.array(progress.events, float), np.array(progress.times)
    else:
        done, times = _by_windows(run)
    return np.append(0, done / max(done.max(initial=0), 1e-9)), np.maximum.accumulate(np.append(0, times))


def _by_windows(run: Run) -> Curve:
    """For a run that has no finer record. A burst's work is the mean of all between its two calls."""
    means = {edge.pair: edge.burst_time / edge.count for edge in run.detail.edges if edge.count}
    work = {cluster.id: means.get((cluster.previous, cluster.site), 0) for cluster in run.report.clusters}
    rows = []
    for window in run.detail.windows:
        # Counted as bursts and calls end, like the work, so that an edge which cuts one is not noise.
        seconds = window.compute + window.mpi
        work_done = sum(work.get(cluster.id, 0) * cluster.count for cluster in window.clusters)
        if not work and window.iteration_time:
            work_done = seconds / window.iteration_time
        rows.append((work_done, run.per_rank(seconds)))
    done, times = np.cumsum(np.reshape(rows, (-1, 2)), axis=0).T
    advanced = np.diff(done, prepend=0) > 0
    return done[advanced], times[advanced]


def _changes_of_work(run: Run, curve: Curve) -> Array:
    """The progress at which other calls begin. A stage that changed only in speed is noise."""
    starts = [stage.start for stage in run.report.stages[1:] if not stage.speed_only]
    return np.asarray(np.interp(starts, curve[1], curve[0]))
