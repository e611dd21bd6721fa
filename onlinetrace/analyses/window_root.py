"""The front-end's part in closing a window: cluster the sample, and add up what the hosts classified."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from onlinetrace.analyses.roster import Ask, Roster, Sites
from onlinetrace.analyses.window_leaf import CALLS
from onlinetrace.arrays import Array, look_up, sum_by_key, table
from onlinetrace.config import Config
from onlinetrace.store.layout import Json
from onlinetrace.structure import sampling, snapshot
from onlinetrace.structure.classify import Catalogue, classify
from onlinetrace.structure.clustering import find_clusters
from onlinetrace.structure.snapshot import Snapshot

_CHOSEN_RANKS = 2
_SCATTER_POINTS = 200


@dataclass
class ClosedWindow:
    snapshot: Snapshot
    load: Array
    host_load: list[Any]
    scatter: Json
    longest: list[int] | None  # the longest burst's length, end and edge


class Windows:
    def __init__(self, ask: Ask, config: Config, roster: Roster, sites: Sites) -> None:
        self.metrics, self.unmeasured = _metrics(config.clustering.metrics, roster.counters)
        self.total: Snapshot | None = None
        self.lost_bursts = 0
        self.end = roster.zero or 0
        self.catalogue = Catalogue(len(self.metrics) + 1)
        self._ask, self._config, self._roster, self._sites = ask, config, roster, sites
        self._random = np.random.default_rng(0)
        self._number = 0
        self._calls = np.zeros(0, CALLS)

    @property
    def timed(self) -> bool:
        return self.metrics[0] in ("duration", "task-clock", "cpu-clock", "cycles", "ref-cycles", "ipc")

    @property
    def scatter_axes(self) -> list[str]:
        return self.metrics[:2] if len(self.metrics) > 1 else ["rank", *self.metrics]

    def close(self, now: int, orders: Json) -> ClosedWindow | None:
        """`orders` tell the hosts what to watch for until the next window."""
        self._number += 1
        params = {
            "window": self._number,
            "metrics": self.metrics,
            "chosen": sorted(set(self._random.integers(self._roster.size, size=_CHOSEN_RANKS).tolist())),
            **orders,
        }
        gathered = self._ask("sample", params)
        if not gathered:
            return None
        edges, sample = gathered["edges"], gathered["sample"]
        self._calls = gathered["calls"]
        self._sites.learn(np.union1d(edges["previous"], edges["site"]).tolist())
        start, self.end = self.end, max(now, self.end + 1)
        found = find_clusters(sample, self.end - start, self._config.clustering.algorithm, self.timed)
        boxes = self.catalogue.update(found)
        sums = self._ask("classify", {"window": self._number, "boxes": boxes}) or {
            "clusters": np.zeros(0, snapshot.CLUSTER),
            "histogram": np.zeros(0, snapshot.HISTOGRAM),
        }
        closed = Snapshot(
            start, self.end, self._number, self._number, edges, sums["clusters"], sums["histogram"]
        )
        self.total = self.total + closed if self.total else closed
        self.lost_bursts = max(self.lost_bursts, gathered["lost"])
        scatter = self._scatter(sample, boxes)
        return ClosedWindow(closed, gathered["load"], gathered["host_load"], scatter, gathered["longest"])

    def calls(self) -> Array:
        """Hosts' running totals make up for an answer that was lost, and our own for a host that was."""
        if not self.total:
            return self._calls
        edges = self.total.edges
        ours = table(
            CALLS, key=edges["function"], count=edges["count"], bytes=edges["bytes"], time=edges["call"]
        )
        calls = sum_by_key([ours, table(CALLS, key=self._calls["key"])])
        theirs = self._calls[self._calls["count"] > calls["count"][look_up(calls["key"], self._calls["key"])]]
        calls[look_up(calls["key"], theirs["key"])] = theirs
        return calls

    def _scatter(self, sample: sampling.Sample, boxes: Array) -> Json:
        points = sample["points"]
        if len(points) > _SCATTER_POINTS:
            strata, fraction = sampling.weights(sample)
            # Between equal odds and odds by time, so that both the main and the rare kinds show.
            odds = np.sqrt(strata["time"] * fraction) + 1e-9
            points = points[
                self._random.choice(len(points), _SCATTER_POINTS, replace=False, p=odds / odds.sum())
            ]
        values = np.exp(points["values"].astype(float))
        scale = 10 ** (2 - np.floor(np.log10(values)))
        columns = (np.rint(values * scale) / scale).T.tolist()
        x, y = columns[:2] if len(self.metrics) > 1 else (points["rank"].tolist(), columns[0])
        return {"x": x, "y": y, "cluster": classify(boxes, points["edge"], points["values"]).tolist()}


def _metrics(configured: tuple[str, ...], counters: list[str]) -> tuple[list[str], list[str]]:
    """The metrics to cluster on, and those that were asked for and cannot be measured."""
    measured = {"duration", *counters} | ({"ipc"} if {"instructions", "cycles"} <= set(counters) else set())
    wanted = configured or (("instructions", "ipc") if "ipc" in measured else ())
    return [name for name in wanted if name in measured] or ["duration"], sorted(set(wanted) - measured)
