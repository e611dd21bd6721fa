"""Compares two snapshots by their calls, their bytes and their bursts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from onlinetrace.arrays import Array, Columns, look_up, sum_by_key
from onlinetrace.structure.classify import REACH
from onlinetrace.structure.snapshot import EDGE_LABELS, Snapshot

# Durations alone show a change only beyond what a machine's noise explains: this ratio, plus a multiple of
# how widely the cluster's own bursts vary on both sides.
QUIET_NOISE = float(np.log(1.2))
SPREADS = 1.6
NOTABLE_SHARE = 0.03  # of compute time; a smaller cluster says little about the work
_RESHAPED = 0.6  # of the noise: a machine slows all clusters together, so their ratios vary less than they do
_MOST_CHANCE = 0.3  # however few the calls, chance excuses no larger a change in their mix
_LEAST_RELAXED_TOLERANCE = 0.02  # doubling would never relax a tolerance of 0
_RELAXED_COVERAGE = 0.85  # three steps still leave more than half of the default
_TIME_WEIGHT = 0.05  # times vary with the machine, so they decide only where calls and bytes cannot
_SIZE_WEIGHT = 0.01  # and the bursts' sizes only where their total times cannot


@dataclass(frozen=True)
class Requirements:
    tolerance: float
    coverage: float
    in_a_row: int
    relaxed: int = 0

    def relax(self) -> "Requirements":
        in_a_row = max(min(self.in_a_row, 2), self.in_a_row - 1)
        tolerance = max(2 * self.tolerance, _LEAST_RELAXED_TOLERANCE)
        return Requirements(tolerance, _RELAXED_COVERAGE * self.coverage, in_a_row, self.relaxed + 1)


@dataclass(frozen=True)
class Likeness:
    """`timed` says that the first metric is duration, and not a count that the machine's speed leaves alone."""

    before: Snapshot
    after: Snapshot
    needs: Requirements
    timed: bool

    @property
    def equivalent(self) -> bool:
        """The test of stability: the same calls and bytes, and clusters whose boxes overlap."""
        return not self.traffic_changed and self._covered(lambda pairs: pairs["gap"] <= self.needs.tolerance)

    @cached_property
    def same_work(self) -> bool:
        """Nothing shows that the work differs. All bursts may be slower or faster alike."""
        if self.traffic_changed or not self.timed:
            return self.equivalent
        pairs = self.clusters[0]
        notable = (pairs["time"] >= NOTABLE_SHARE * self.before.compute) & (pairs["count"] >= 4)
        ratio, noise = pairs["ratio"][notable], pairs["noise"][notable]
        reshaped = np.abs(ratio[:, None] - ratio) > _RESHAPED * np.maximum(noise[:, None], noise)
        speed = self.speed
        explained = self._covered(lambda pairs: np.abs(np.abs(pairs["ratio"]) - abs(speed)) <= pairs["noise"])
        return self.equivalent or (explained and not reshaped.any()) or self._within_noise

    @property
    def same_stage(self) -> bool:
        return self.equivalent or (self.same_work and self._within_noise)

    @property
    def goes_on(self) -> float:
        """The share of `after` in which the work of `before` went on beside some long bursts, or else 0."""
        old, new = (
            pairs["time"][~(np.abs(pairs["ratio"]) <= pairs["noise"])].sum() for pairs in self.clusters
        )
        if self.traffic_changed or old > (1 - self.needs.coverage) * self.before.compute:
            return 0
        return float(1 - min(new / max(self.after.compute, 1), 1))

    @cached_property
    def speed(self) -> float:
        """The logarithm of how much longer the largest cluster has become."""
        pairs = self.clusters[0]
        matched = np.flatnonzero(np.isfinite(pairs["ratio"]))
        return float(pairs["ratio"][matched[np.argmax(pairs["time"][matched])]]) if len(matched) else 0.0

    @cached_property
    def distance(self) -> float:
        """For choosing the nearer of two, not for a verdict."""
        return self._mix_distance + self.bytes_ratios[1] + abs(self.speed) / 4

    @cached_property
    def sites(self) -> tuple[Array, Array]:
        """Both sides' totals, row for row."""
        sides = [self.before.sites, self.after.sites]
        blank = np.concatenate(sides)
        blank["count"] = blank["bytes"] = 0
        return sum_by_key([sides[0], blank], EDGE_LABELS), sum_by_key([sides[1], blank], EDGE_LABELS)

    @cached_property
    def _mix_distance(self) -> float:
        """The share of calls that one side makes elsewhere than the other."""
        old, new = (side["count"] / max(side["count"].sum(), 1) for side in self.sites)
        return float(np.abs(old - new).sum() / 2)

    @cached_property
    def bytes_ratios(self) -> tuple[Array, float]:
        """How much each site's bytes a call grew, or 0 within tolerance; and the share of bytes at those sites."""
        old, new = self.sites
        fewest = np.minimum(old["count"], new["count"])
        old_size, new_size = ((side["bytes"] / np.maximum(side["count"], 1) + 1) for side in (old, new))
        ratio = np.log(new_size / old_size) * (fewest > 0)
        ratio[np.abs(ratio) <= 2 * self.needs.tolerance + 1 / np.sqrt(np.maximum(fewest, 1))] = 0
        return ratio, max(
            side["bytes"][ratio != 0].sum() / max(side["bytes"].sum(), 1) for side in (old, new)
        )

    @cached_property
    def calls_changed(self) -> bool:
        fewest = min(side["count"].sum() for side in self.sites)
        chance = 1 / np.sqrt(max(fewest, 1)) + self.before.excess_calls + self.after.excess_calls
        return bool(self._mix_distance > self.needs.tolerance + min(_MOST_CHANCE, chance))

    @property
    def bytes_changed(self) -> bool:
        return self.bytes_ratios[1] > 1 - self.needs.coverage

    @property
    def traffic_changed(self) -> bool:
        return self.calls_changed or self.bytes_changed

    @cached_property
    def clusters(self) -> tuple[Columns, Columns]:
        """Each side's clusters beside the other side's nearest."""
        return _counterparts(self.before, self.after), _counterparts(self.after, self.before)

    def _covered(self, matches: Callable[[Columns], Array]) -> bool:
        return all(
            pairs["time"][~matches(pairs)].sum() <= (1 - self.needs.coverage) * side.compute
            for pairs, side in zip(self.clusters, (self.before, self.after), strict=True)
        )

    @cached_property
    def _within_noise(self) -> bool:
        return self._covered(lambda pairs: np.abs(pairs["ratio"]) <= pairs["noise"])


def progress(old: Snapshot, new: Snapshot, mixed: Snapshot) -> float:
    """The share of `mixed` that was like `new`, if all of it was like one or the other."""
    amounts, _ = _as_mixture(old, new, mixed, by_sizes=True)
    lengths = amounts * [old.end - old.start, new.end - new.start]
    return float(lengths[1] / lengths.sum()) if lengths.sum() else 0.5


def is_mixture(old: Snapshot, new: Snapshot, mixed: Snapshot, tolerance: float) -> bool:
    """Whether its calls and bytes are those of some of the one and some of the other."""
    return _as_mixture(old, new, mixed)[1] <= tolerance


def _as_mixture(old: Snapshot, new: Snapshot, mixed: Snapshot, by_sizes: bool = False) -> tuple[Array, float]:
    """How many times each of the two it holds, and the share of it that this leaves unexplained.

    The bursts' sizes tell the two apart where work has only moved between ranks, which changes no site's totals.
    """
    keys = np.unique(np.concatenate([side.sites["key"] for side in (old, new, mixed)]))
    columns = []
    for side in (old, new, mixed):
        index = look_up(side.sites["key"], keys)
        columns.append([np.append(side.sites[name], 0)[index] for name in ("count", "bytes", "burst")])
    totals = np.array(columns, float)
    totals /= np.maximum(totals[:2].max(axis=(0, 2)), 1)[:, None]
    totals[:, 2] *= _TIME_WEIGHT
    figures = totals.reshape(3, -1)
    if by_sizes:
        counts = np.array([side.bursts_by_size for side in (old, new, mixed)])
        figures = np.hstack([figures, _SIZE_WEIGHT * counts / counts[:2].max(initial=1)])
    *known, seen = figures
    amounts = np.maximum(np.linalg.lstsq(np.transpose(known), seen)[0], 0)
    return amounts, float(np.abs(amounts @ known - seen).sum() / max(seen.sum(), 1e-9))


def _counterparts(side: Snapshot, other: Snapshot) -> Columns:
    """One side's clusters, each with what it is compared with on the other side.

    Bursts are a cluster only in a window that holds enough of them. So where the other side has no cluster
    between the same two sites, but ran about as long there, the two sides' mean bursts are compared.
    """
    pairs = _nearest(side.boxes, other.boxes)
    ratio = np.log(other.mean_bursts(pairs["edge"]) / side.mean_bursts(pairs["edge"]))
    unclustered = np.isnan(pairs["ratio"]) & (np.abs(ratio) < REACH)
    return pairs | {
        "unclustered": unclustered,
        "ratio": np.where(unclustered, ratio, pairs["ratio"]),
        "gap": np.where(unclustered, np.abs(ratio) - QUIET_NOISE, pairs["gap"]),
    }


def _nearest(boxes: Columns, others: Columns) -> Columns:
    """Adds `ratio` (of medians), `gap` (between boxes) and `noise`, against the nearest box on the same edge."""
    far = {name: np.append(others[name], np.inf) for name in ("low", "middle", "high")}
    apart = np.abs(others["middle"] - boxes["middle"][:, None])
    apart[boxes["edge"][:, None] != others["edge"]] = np.inf
    index = np.column_stack([apart, np.full(len(apart), 1e9)]).argmin(axis=1)
    spreads = boxes["high"] - boxes["low"], np.append(others["high"] - others["low"], 0)[index]
    return boxes | {
        "ratio": np.where(index < len(others["id"]), far["middle"][index] - boxes["middle"], np.nan),
        "gap": np.maximum(far["low"][index] - boxes["high"], boxes["low"] - far["high"][index]),
        "noise": QUIET_NOISE + SPREADS * (spreads[0] + spreads[1]),
    }
