"""Measures a stretch against a profile, and chooses the stretch that is closest."""

from dataclasses import dataclass

import numpy as np

from onlinetrace.arrays import Array, look_up
from onlinetrace.structure.snapshot import Snapshot

# A stretch half as long must be this much closer to win: a longer one shows more, and is less a lucky draw.
_SHORTNESS = 0.001
_LENGTHS_TRIED = 32
# A stretch that ran faster or slower than the rest misleads whoever scales its times up to the run. That counts
# as at most this much error, and as half of it at this gap in pace.
_PACE_WORTH, _PACE_GAP = 0.005, 0.015


@dataclass(frozen=True)
class Segments:
    """Consecutive stretches. `parts[i, j]` is segment i's time in the cluster or function `keys[j]`."""

    keys: Array
    parts: Array
    time: Array  # the ranks' time in each
    calls: Array  # their calls in each, polls aside

    def __getitem__(self, rows: slice) -> "Segments":
        return Segments(self.keys, self.parts[rows], self.time[rows], self.calls[rows])

    def grouped(self, edges: Array) -> "Segments":
        """The segments between each two edges as one."""
        inside, starts = self[edges[0] : edges[-1]], edges[:-1] - edges[0]
        sums = (np.add.reduceat(values, starts) for values in (inside.parts, inside.time, inside.calls))
        return Segments(self.keys, *sums)


def error(segments: Segments, profile: Snapshot) -> float | None:
    """The largest gap between a cluster's or function's share of time in the segments and in the profile."""
    if not segments.time.sum() or not profile.time:
        return None
    target, unmatched = _target(segments.keys, profile)
    return max(
        float(np.abs(segments.parts.sum(axis=0) / segments.time.sum() - target).max(initial=0)), unmatched
    )


def misfit(segments: Segments, profile: Snapshot) -> float | None:
    """The error, and a little more if the segments ran at another pace than the profile."""
    gap = error(segments, profile)
    return None if gap is None else gap + float(_off_pace(segments.time.sum(), segments.calls.sum(), profile))


def closest(segments: Segments, profile: Snapshot, cost: Array, allowed: float, longest: int) -> slice | None:
    """The best run of at most `longest` segments that costs no more than is allowed."""
    parts, time, calls, spent = (
        np.concatenate([np.zeros((1, *values.shape[1:])), np.cumsum(values, axis=0, dtype=float)])
        for values in (segments.parts, segments.time, segments.calls, cost)
    )
    longest = min(
        longest, int((np.searchsorted(spent, spent + allowed, "right") - 1 - np.arange(len(spent))).max())
    )
    if longest < 1:
        return None
    target, _ = _target(segments.keys, profile)
    best, lowest = None, np.inf
    for length in np.unique(np.linspace(max(longest // 4, 1), longest, _LENGTHS_TRIED).astype(int)).tolist():
        total = time[length:] - time[:-length]
        shares = (parts[length:] - parts[:-length]) / np.maximum(total, 1)[:, None]
        score = np.abs(shares - target).max(axis=1, initial=0) + _SHORTNESS * np.log2(longest / length)
        score += _off_pace(total, calls[length:] - calls[:-length], profile)
        score[(spent[length:] - spent[:-length] > allowed) | (total <= 0)] = np.inf
        start = int(score.argmin())
        if score[start] < lowest:
            best, lowest = slice(start, start + length), score[start]
    return best


def around(cost: Array, allowed: float, centre: int) -> slice | None:
    """The longest run that grows evenly from one segment and costs no more than is allowed."""
    order = np.argsort(np.abs(np.arange(len(cost)) - centre), kind="stable")
    taken = order[np.cumsum(cost[order]) <= allowed]
    return slice(int(taken.min()), int(taken.max()) + 1) if len(taken) else None


def _off_pace(time: Array, calls: Array, profile: Snapshot) -> Array:
    expected = calls * profile.time / max(profile.sites["count"].sum(), 1)
    gap = np.abs(expected / np.maximum(time, 1) - 1)
    return np.asarray(_PACE_WORTH * gap / (gap + _PACE_GAP))


def _target(keys: Array, profile: Snapshot) -> tuple[Array, float]:
    """The profile's share for each key, and its largest share that has no key."""
    shares = profile.parts["time"] / max(profile.time, 1)
    index = look_up(profile.parts["key"], keys)
    unmatched = shares[look_up(keys, profile.parts["key"]) < 0]
    return np.append(shares, 0)[index], float(unmatched.max(initial=0))
