"""The front-end's part in closing a window: cluster the sample, and add up what the hosts classified."""

from collections.abc import Iterator

import numpy as np

from onlinetrace.arrays import Array, sum_by_key
from onlinetrace.model import rank_sets
from onlinetrace.model.detail import Scatter
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.online.feature import Feature
from onlinetrace.online.run_state import RunState
from onlinetrace.online.step import Result
from onlinetrace.online.windows import fields
from onlinetrace.online.windows.history import ClosedWindow, History
from onlinetrace.online.windows.leaf import (
    CLASSIFY,
    SAMPLE,
    Classified,
    ClassifyRequest,
    SampledWindow,
    SampleRequest,
    WindowView,
)
from onlinetrace.structure import sampling, snapshot
from onlinetrace.structure.classify import MOST_CLUSTERS, Catalogue, classify
from onlinetrace.structure.clustering import find_clusters
from onlinetrace.structure.snapshot import Snapshot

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
        self._sampled: int | None = None  # the ranks that answered for the last window
        self._lacking = 0  # those whose latest totals were not counted

    @property
    def timed(self) -> bool:
        """Whether the first metric depends on the machine's speed."""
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

    def report(self, into: Documents) -> None:
        total, run, report, detail = self.total, self.run, into.report, into.detail
        edges = sum_by_key([total.edges, self._open], snapshot.EDGE_LABELS) if total else self._open
        report.calls, report.metrics = fields.calls(edges, self.functions), self.metrics
        if total:
            report.compute_time = float(edges["burst"].sum()) / 1e9
            report.clusters = fields.clusters(total, run.sites, run.ranks)
            detail.edges = fields.edges(total.edges)
        detail.scatter_axes = self.metrics[:2] if len(self.metrics) > 1 else ["rank", *self.metrics]
        detail.ranks_per_bin = self.history.ranks_per_bin
        detail.open_edges = fields.edges(self._open)
        detail.windows = self.history.windows(self.functions)
        self.warn_of_lacking(into, self._lacking)
        report.warn(*self._notices())

    def _close(self) -> int:
        """Returns the ranks that were not heard. Asking them again adds to the totals, and makes no new window."""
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
        if not (sampled.value and (view := sampled.value["view"])):
            self._number -= not self.closed
            self._sampled = 0
            return self._lacking
        start, self.end = self.end, max(run.now, self.end + 1)
        self._open = view["open_edges"]
        for reply in filter(None, (sampled.value, sampled.late)):
            self._count_totals(reply)
        boxes = self._catalogue.boxes if self.closed else self._cluster(view["sample"], self.end - start)
        ranks = rank_sets.pack(sampled.answered)
        sums = run.tree.ask(
            CLASSIFY, ClassifyRequest(window=self._number, boxes=boxes, metrics=self.metrics, sampled=ranks)
        )
        self._lacking |= run.ranks.everyone & ~sums.answered
        for classified in filter(None, (sums.value, sums.late)):
            self._add_to_total(None, classified)
        if not self.closed:
            self.closed = self._window(start, view, boxes, sampled, sums)
        self._sampled = sampled.answered
        if view["uncounted"] > view["counted"]:
            self._fall_back()
        return self._lacking

    def _cluster(self, sample: sampling.BurstSample, length: int) -> Array:
        algorithm = self.run.job.config.clustering.algorithm
        return self._catalogue.update(find_clusters(sample, length, algorithm, self.timed))

    def _count_totals(self, sampled: SampledWindow) -> None:
        totals = sampled["totals"]
        self.functions |= totals["functions"]
        self._lost_bursts += totals["lost"]
        if totals["passed_over"]:
            self.run.overhead.skipped.add("bursts")
        self._add_to_total(sampled, None)

    def _add_to_total(self, sampled: SampledWindow | None, sums: Classified | None) -> None:
        added = self._snapshot(self.run.ranks.zero or 0, sampled, sums)
        self.total = self.total + added if self.total else added

    def _snapshot(self, start: int, sampled: SampledWindow | None, sums: Classified | None) -> Snapshot:
        edges = sampled["totals"]["edges"] if sampled else np.zeros(0, snapshot.EDGE)
        clusters = sums["clusters"] if sums else np.zeros(0, snapshot.CLUSTER)
        histogram = sums["histogram"] if sums else np.zeros(0, snapshot.HISTOGRAM)
        return Snapshot(start, self.end, self._number, self._number, edges, clusters, histogram)

    def _window(
        self,
        start: int,
        view: WindowView,
        boxes: Array,
        sampled: Result[SampledWindow],
        sums: Result[Classified],
    ) -> ClosedWindow:
        closed = self._snapshot(start, sampled.value, sums.value)
        if self._sampled == 0:  # no window was closed meanwhile, so what comes late is of this one's time
            closed += self._snapshot(start, sampled.late, sums.late)
        differing = sampled.answered ^ sums.answered | sampled.answered ^ (self._sampled or sampled.answered)
        whole = differing.bit_count() <= self.run.job.config.stability.tolerance * self.run.ranks.size
        scatter = self._scatter(view["sample"], boxes)
        return ClosedWindow(
            closed, view["load"], view["host_load"], scatter, view["longest"], view["signs"] or [], whole
        )

    def _fall_back(self) -> None:
        """Counters can open and then not count, when something else holds the hardware."""
        self._unmeasured = sorted({*self._unmeasured, *self.metrics} - {"duration"})
        self.metrics = ["duration"]
        self._catalogue.start_over(len(self.metrics) + 1)

    def _scatter(self, sample: sampling.BurstSample, boxes: Array) -> Scatter:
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
        return Scatter(x, y, classify(boxes, points["edge"], points["values"]).tolist())

    def _notices(self) -> Iterator[Notice]:
        if self._lost_bursts:
            yield Notice("dropped_bursts", figures={"count": self._lost_bursts})
        if self._unmeasured:
            yield Notice("metrics_unavailable", names={"unmeasured": ", ".join(self._unmeasured)})
        if not (total := self.total):
            return
        if self._catalogue.full:
            yield Notice("too_many_clusters", "to_tell_apart", {"most": MOST_CLUSTERS})
        elif (count := len(total.clusters)) > fields.MOST_LISTED:
            yield Notice("too_many_clusters", "to_list", {"count": count, "most": fields.MOST_LISTED})
        if total.compute > max(_WORTH_CLUSTERING * total.time, 2 * total.clusters["time"].sum()):
            yield Notice("unclustered", figures={"min_burst": self.run.job.config.clustering.min_burst})


def _metrics(configured: tuple[str, ...], counters: set[str]) -> tuple[list[str], list[str]]:
    """The metrics to cluster on, and those that were asked for and cannot be measured."""
    measured = {"duration", *counters} | ({"ipc"} if {"instructions", "cycles"} <= counters else set())
    wanted = configured or (("instructions", "ipc") if "ipc" in measured else ())
    return [name for name in wanted if name in measured] or ["duration"], sorted(set(wanted) - measured)


FEATURE = Windows
