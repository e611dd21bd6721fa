"""Gives each burst the nearest cluster between its pair of sites, and keeps cluster ids through the run."""

from typing import Any

import numpy as np

from onlinetrace.arrays import Array, table

NOISE = 0
REACH = float(np.log(2))  # further than this from every cluster is noise
SAME_CLUSTER = float(np.log(2.5))  # a cluster that jumps further than this is new, unless it was there before
MOST_CLUSTERS = 1000
_INCUMBENCY = 0.4
_MEMORY = 0.8  # what a cluster's past still weighs after a window
_LESS_RECENT = 0.05  # being where a cluster usually is counts for a little less than being where it last was


def box_dtype(width: int) -> np.dtype[Any]:
    """A cluster's extent in `sampling.metric_values`.

    `spread` is its first metric's 10th to 90th percentile. `when` is the mean and deviation of its bursts' ages.
    """
    corners = [(name, "f4", (width,)) for name in ("low", "high", "centre")]
    return np.dtype(
        [("edge", "i8"), ("id", "i4"), *corners, ("spread", "f4"), ("time", "f8"), ("when", "f8", (2,))]
    )


def absorb(boxes: Array, index: int, box: Array) -> None:
    boxes["low"][index] = np.minimum(boxes["low"][index], box["low"])
    boxes["high"][index] = np.maximum(boxes["high"][index], box["high"])
    boxes["time"][index] += box["time"]


def classify(boxes: Array, edges: Array, values: Array, reach: float = REACH) -> Array:
    """Each burst's cluster id. One whose counters were not read is placed by its duration."""
    labels = np.full(len(edges), NOISE, np.int16)
    boxes = boxes[np.argsort(boxes["edge"], kind="stable")]
    low, high, centre = (np.ascontiguousarray(boxes[name]) for name in ("low", "high", "centre"))
    first, last = (np.searchsorted(boxes["edge"], edges, side) for side in ("left", "right"))
    nearest = np.full(len(edges), reach, np.float32)
    for slot in range(int((last - first).max(initial=0))):
        rows = np.flatnonzero(first + slot < last)
        box, point = first[rows] + slot, values[rows]
        outside = np.maximum(np.maximum(low[box] - point, point - high[box]), 0)
        away = outside + 0.01 * np.abs(point - centre[box])
        distance = np.maximum.reduce(list(away.T[:-1]))
        distance = np.where(np.isnan(distance), away[:, -1], distance)
        closer = distance < nearest[rows]
        nearest[rows[closer]] = distance[closer]
        labels[rows[closer]] = boxes["id"][box[closer]]
    return labels


class Catalogue:
    """Every cluster seen so far, each with its latest box."""

    def __init__(self, width: int) -> None:
        self.boxes = np.zeros(0, box_dtype(width))
        self.full = False
        self._time = np.zeros(0)  # each one's time, with less weight for earlier windows
        self._usual = np.zeros((0, width))  # its mean centre over that time
        self._lowest = self._highest = np.zeros((0, width))  # of all the centres that it has had

    def start_over(self, width: int) -> None:
        """For other metrics. The known clusters keep their ids, and are never met again."""
        known = len(self.boxes)
        self.boxes = table(box_dtype(width), id=np.arange(known) + 1, edge=-1)
        self._time, self._usual = np.zeros(known), np.zeros((known, width))
        self._lowest = self._highest = np.zeros((known, width))

    def update(self, current: Array) -> Array:
        """Names this window's clusters, and returns the boxes to classify its bursts with."""
        current = current[np.argsort(-current["time"])]
        known = self.boxes
        # A short spell at another speed must not cost a cluster its id, when it is back where it was.
        last, usual = (
            np.abs(current["centre"][:, None, :-1] - centres[None, :, :-1]).max(axis=2)
            for centres in (known["centre"], self._usual)
        )
        apart = np.minimum(last, usual + _LESS_RECENT)
        elsewhere = current["edge"][:, None] != known["edge"][None, :]
        apart[elsewhere] = np.inf
        returns = self._has_been_near(current["centre"]) & ~elsewhere
        # Where two could be meant, a large one is likelier to be the one that has been large.
        shares = _shares(current["edge"], current["time"]), _shares(known["edge"], self._time)
        cost = apart - _INCUMBENCY * np.minimum.outer(*shares)
        heirs: dict[int, int] = {}
        candidates = np.argwhere((apart < SAME_CLUSTER) | returns).tolist()
        for new, old in sorted(candidates, key=lambda pair: cost[*pair]):
            if not current["id"][new] and old not in heirs:
                current["id"][new], heirs[old] = known["id"][old], new
        for new in np.flatnonzero(current["id"] == 0).tolist():
            elders = (current["id"] > 0) | ((current["id"] == 0) & (np.arange(len(current)) < new))
            for other in np.flatnonzero(elders & (current["edge"] == current["edge"][new])).tolist():
                near = np.abs(current["centre"][new] - current["centre"][other]).max() < SAME_CLUSTER
                same = near or current["id"][other] in known["id"][returns[new]]
                if current["id"][new] == 0 and same and _one_after_the_other(current[new], current[other]):
                    absorb(current, other, current[new])
                    current["id"][new] = -1
        known[list(heirs)] = current[list(heirs.values())]
        present = np.isin(np.arange(len(known)), list(heirs))
        born = current[current["id"] == 0]
        self.full |= len(known) + len(born) > MOST_CLUSTERS
        born = born[: MOST_CLUSTERS - len(known)]
        born["id"] = len(known) + 1 + np.arange(len(born))
        self.boxes = np.concatenate([known, born])
        self._remember(np.append(known["time"] * present, born["time"]))
        # A cluster too rare to show in every window keeps its bursts, unless a present one has a claim.
        rivalled = (apart < REACH).any(axis=0)
        return np.concatenate([known[present | ~rivalled], born])

    def _has_been_near(self, centres: Array) -> Array:
        """For each centre and each known cluster. Work that changed by steps may come back in one."""
        outside = np.maximum(self._lowest - centres[:, None], centres[:, None] - self._highest)
        return np.asarray(outside[:, :, :-1].max(axis=2) < REACH)

    def _remember(self, time: Array) -> None:
        centres, known = self.boxes["centre"], len(self._time)
        self._time = _MEMORY * np.pad(self._time, (0, len(time) - known)) + time
        usual = np.concatenate([self._usual, centres[known:]])
        self._usual = usual + (centres - usual) * (time / np.maximum(self._time, 1))[:, None]
        self._lowest = np.minimum(np.concatenate([self._lowest, centres[known:]]), centres)
        self._highest = np.maximum(np.concatenate([self._highest, centres[known:]]), centres)


def _shares(edges: Array, time: Array) -> Array:
    """Of the time between each one's pair of sites."""
    _, edge = np.unique(edges, return_inverse=True)
    return np.asarray(time / np.maximum(np.bincount(edge, time)[edge], 1))


def _one_after_the_other(first: Array, second: Array) -> bool:
    """Then two that could be the same are one cluster that changed during the window, and not two."""
    (age, deviation), (other_age, other_deviation) = first["when"], second["when"]
    return bool(abs(age - other_age) > 1.2 * (deviation + other_deviation))
