"""The front-end's part in closing a window: cluster the sample, and add up what the hosts classified."""

import numpy as np

from onlinetrace.arrays import Array, sum_by_key
from onlinetrace.model import rank_sets
from onlinetrace.model.old_report import Json
from onlinetrace.online.feature import Feature
from onlinetrace.online.old_draft import Report
from onlinetrace.online.run_state import RunState
from onlinetrace.online.step import Result
from onlinetrace.online.windows import fields
from onlinetrace.online.windows.history import ClosedWindow, History
from onlinetrace.online.windows.leaf import CLASSIFY, SAMPLE, ClassifyRequest, SampleRequest
from onlinetrace.structure import sampling, snapshot
from onlinetrace.structure.classify import MOST_CLUSTERS, Catalogue, classify
from onlinetrace.structure.clustering import find_clusters
from onlinetrace.structure.snapshot import Snapshot
from onlinetrace.units import format_time

_CHOSEN_RANKS = 2
_SCATTER_POINTS = 200
_TIMED = ("duration", "task-clock", "cpu-clock", "cycles", "ref-cycles", "ipc")
_WORTH_CLUSTERING = 0.1  # compute time's share of all time


class Windows(Feature):
    """Later features read `closed` and `total`."""

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        config = run.job.config
        self.metrics, self._unmeasured = _metrics(config.clustering.metrics, run.ranks.common_counters)
        self.closed: ClosedWindow | None = None  # None if no host answered
        self.total: Snapshot | None = None
        self.functions: dict[int, str] = {}  # by `function_key`
        self.history = History(run.ranks)
        self.end = run.ranks.zero or 0
        self._open = np.zeros(0, snapshot.EDGE)  # the calls that had not ended at the last window
        self._catalogue = Catalogue(len(self.metrics) + 1)
        self._random = np.random.default_rng(0)
        self._number = self._lost_bursts = 0
        self._sampled: int | None = None  # the ranks in the last window
        self._lacking = 0  # those whose latest totals were not counted

    @property
    def timed(self) -> bool:
        return self.metrics[0] in _TIMED

    def on_window(self) -> None:
        self.closed = None
        self.run.until_settled(self._close)
        if self.closed:
            self.history.add(self.closed)
        if total := self.total:
            edges, everyone = np.concatenate([total.edges, self._open]), self.run.ranks.everyone
            sites = np.union1d(edges["previous"], edges["site"])
            self.run.until_settled(lambda: 0 if self.run.sites.learn(sites.tolist()) else everyone)

    def report(self, into: Report) -> None:
        total, run = self.total, self.run
        edges = sum_by_key([total.edges, self._open], snapshot.EDGE_LABELS) if total else self._open
        into.add(
            calls=fields.calls(edges, self.functions),
            compute_time=float(edges["burst"].sum()) / 1e9 if total else None,
            metrics=self.metrics,
            clusters=fields.clusters(total, run.sites, run.ranks) if total else [],
        )
        into.add_detail(
            scatter_axes=self.metrics[:2] if len(self.metrics) > 1 else ["rank", *self.metrics],
            ranks_per_bin=self.history.ranks_per_bin,
            edges=fields.edges(total.edges) if total else [],
            open_edges=fields.edges(self._open),
            windows=self.history.windows(self.functions),
        )
        into.warn(self._warnings())

    def _close(self) -> int:
        run = self.run
        self._number += not self.closed
        chosen = sorted(set(self._random.integers(run.ranks.size, size=_CHOSEN_RANKS).tolist()))
        sampled = run.tree.ask(
            SAMPLE,
            SampleRequest(
                window=self._number,
                allowance=None if run.job.config.full else run.overhead.allowance,
                metrics=self.metrics,
                counters=run.ranks.counters,
                chosen=chosen,
                **run.schedule.orders,
            ),
        )
        self._lacking = run.ranks.everyone & ~sampled.answered
        if not sampled.value:
            self._number -= not self.closed
            self._sampled = 0
            return self._lacking
        start, self.end = self.end, max(run.now, self.end + 1)
        self._add(sampled.value, sampled.late)
        self._open = sampled.value["open"]
        boxes = (
            self._catalogue.boxes if self.closed else self._cluster(sampled.value["sample"], self.end - start)
        )
        ranks = rank_sets.pack(sampled.answered)
        sums = run.tree.ask(
            CLASSIFY, ClassifyRequest(window=self._number, boxes=boxes, metrics=self.metrics, sampled=ranks)
        )
        self._lacking |= run.ranks.everyone & ~sums.answered
        self._add(sums.value, sums.late)
        if not self.closed:
            self.closed = self._window(start, sampled.value, boxes, sampled, sums)
        self._sampled = sampled.answered
        if sampled.value["metered"].argmax():
            self._fall_back()
        return self._lacking

    def _cluster(self, sample: sampling.Sample, length: int) -> Array:
        algorithm = self.run.job.config.clustering.algorithm
        return self._catalogue.update(find_clusters(sample, length, algorithm, self.timed))

    def _add(self, *parts: Json | None) -> None:
        for part in filter(None, parts):
            self.functions |= part.get("functions", {})
            self._lost_bursts += part.get("lost", 0)
            if part.get("passed_over"):
                self.run.overhead.skipped.add("bursts")
            added = self._snapshot(self.run.ranks.zero or 0, part)
            self.total = self.total + added if self.total else added

    def _snapshot(self, start: int, part: Json) -> Snapshot:
        tables = {"edges": snapshot.EDGE, "clusters": snapshot.CLUSTER, "histogram": snapshot.HISTOGRAM}
        given = (part.get(name, np.zeros(0, dtype)) for name, dtype in tables.items())
        return Snapshot(start, self.end, self._number, self._number, *given)

    def _window(
        self, start: int, value: Json, boxes: Array, sampled: Result[Json], sums: Result[Json]
    ) -> ClosedWindow:
        closed = self._snapshot(start, value | (sums.value or {}))
        if self._sampled == 0:  # no window was closed meanwhile, so what comes late is of this one's time
            closed += self._snapshot(start, (sampled.late or {}) | (sums.late or {}))
        differing = sampled.answered ^ sums.answered | sampled.answered ^ (self._sampled or sampled.answered)
        whole = differing.bit_count() <= self.run.job.config.stability.tolerance * self.run.ranks.size
        scatter = self._scatter(value["sample"], boxes)
        return ClosedWindow(
            closed, value["load"], value["host_load"], scatter, value["longest"], value["signs"] or [], whole
        )

    def _fall_back(self) -> None:
        """Counters can open and then not count, when something else holds the hardware."""
        self.metrics, self._unmeasured = (
            ["duration"],
            sorted({*self._unmeasured, *self.metrics} - {"duration"}),
        )
        self._catalogue.start_over(len(self.metrics) + 1)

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

    def _warnings(self) -> dict[str, str]:
        total, found = self.total, {}
        if lacking := self._lacking & self.run.ranks.answering:
            found["incomplete_totals"] = (
                f"The totals lack the latest work of {rank_sets.phrase(lacking)}, whose reply was late or lost."
            )
        if self._lost_bursts:
            found["dropped_bursts"] = (
                f"{self._lost_bursts:,} bursts were overwritten before they were read, so the clusters' counts and "
                "shares are estimates. Raise clustering.min_burst or site.memory_per_rank."
            )
        if self._unmeasured:
            found["metrics_unavailable"] = (
                f"Bursts are clustered on {' and '.join(self.metrics)}: "
                f"{', '.join(self._unmeasured)} cannot be measured on every rank."
            )
        if not total:
            return found
        if self._catalogue.full:
            found["too_many_clusters"] = f"Bursts beyond the first {MOST_CLUSTERS:,} clusters count as noise."
        elif len(total.clusters) > fields.MOST_LISTED:
            found["too_many_clusters"] = (
                f"Of {len(total.clusters)} clusters, the largest {fields.MOST_LISTED} are listed."
            )
        if total.compute > max(_WORTH_CLUSTERING * total.time, 2 * total.clusters["time"].sum()):
            found["unclustered"] = (
                "Most compute time is in no cluster: its bursts are irregular, or shorter than clustering.min_burst "
                f"({format_time(self.run.job.config.clustering.min_burst)})."
            )
        return found


def _metrics(configured: tuple[str, ...], counters: set[str]) -> tuple[list[str], list[str]]:
    """The metrics to cluster on, and those that were asked for and cannot be measured."""
    measured = {"duration", *counters} | ({"ipc"} if {"instructions", "cycles"} <= counters else set())
    wanted = configured or (("instructions", "ipc") if "ipc" in measured else ())
    return [name for name in wanted if name in measured] or ["duration"], sorted(set(wanted) - measured)


FEATURE = Windows
