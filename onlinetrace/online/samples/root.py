"""The report's `functions`, `lines` and `sampling`, and the stacks from which the answers name the code."""

from collections import deque
from functools import cache

import numpy as np

from onlinetrace.arrays import Array, groups, look_up
from onlinetrace.model.detail import LoadedModule
from onlinetrace.model.measured import Stage
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.model.sample_records import Taken
from onlinetrace.model.work import LEAST_FOR_A_CLAIM, Sampling
from onlinetrace.online.feature import Feature
from onlinetrace.online.run_state import RunState
from onlinetrace.online.samples.call_tree import NONE, CallTree
from onlinetrace.online.samples.figures import Figures, in_cluster, largest
from onlinetrace.online.samples.functions import Functions
from onlinetrace.online.samples.leaf import SUM, SampleSums, merge
from onlinetrace.online.samples.stored import stored
from onlinetrace.online.samples.sums import OPEN, SUMS, at_most, summed
from onlinetrace.symbols.arithmetic import packed_share

_MOST_ROWS = 100_000
_MOST_IN_CLUSTER = 3
_BRIEF_JOB = 3  # seconds, in which the functions can wait for the last report
# Of the compute time: for which a library's lines and a function's arithmetic are read, and its build is examined.
_WORTH_A_LOOK, _WORTH_EXAMINING, _MOST_EXAMINED = 0.01, 0.002, 60
# A stage's ends may be moved for so many reports, and at least so many nanoseconds.
_UNSETTLED_REPORTS, _UNSETTLED_TIME = 3, 30e9


class SamplesFeature(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._tree = CallTree(Functions(run.sites.namer))
        self._unnamed: list[SampleSums] = []
        self._rows = np.zeros(0, SUMS)
        self._reported = deque[int](maxlen=_UNSETTLED_REPORTS)
        self._samples, self._cost = 0, 0.0
        self._refused: str | None = None

    def before_report(self) -> None:
        run = self.run
        if run.job.config.sampling == "off":
            return
        run.until_settled(self._gather)
        run.overhead.skipped.discard("functions")
        is_awaited = run.last or run.ranks.in_trouble or run.ranks.seconds(run.now) > _BRIEF_JOB
        if self._unnamed and (run.overhead.lends if is_awaited else run.overhead.spares)("functions"):
            with run.overhead.meter("functions"):
                self._name(self._unnamed.pop())
        elif self._unnamed:
            run.overhead.skipped.add("functions")

    def report(self, into: Documents) -> None:
        if (self._rows["flags"] & Taken.IN_MPI == 0).any():
            self._add_figures(into)
            self._settle(into.report.stages)
        modules = self.run.sites.namer.modules
        into.detail.modules = [LoadedModule(path, module.build_id) for path, module in modules.items()]
        if self._refused:
            into.report.warn(Notice("no_sampling", "not_mapped", names={"error": self._refused}))

    def _gather(self) -> int:
        result = self.run.tree.ask(SUM, None)
        if parts := [*self._unnamed, *filter(None, (result.late, result.value))]:
            self._unnamed = [merge(parts)]
        return self.run.ranks.everyone & ~result.answered

    def _name(self, sums: SampleSums) -> None:
        new, ended = sums["sums"].copy(), np.sort(sums["ended"], order="key")
        self._samples += int(new["samples"].sum())
        self._cost, self._refused = self._cost + sums["cost"], self._refused or sums["refused"]
        new["stack"] = self._tree.add(new, sums["stacks"], sums["texts"])
        rows = np.concatenate([self._rows, new])
        ending = np.where(rows["previous"] == OPEN, look_up(ended["key"], rows["site"]), NONE)
        for name in "previous", "site", "cluster":
            rows[name][ending != NONE] = ended[name][ending[ending != NONE]]
        self._rows = at_most(summed(rows), _MOST_ROWS)

    def _add_figures(self, into: Documents) -> None:
        report, tree, rows = into.report, self._tree, self._rows
        figures = Figures(tree, rows)
        is_hot = figures.own >= _WORTH_A_LOOK * figures.time
        describe = cache(
            lambda number: tree.functions.describe(number, self.run.last and bool(is_hot[number]))
        )

        def vector(number: int, samples: float) -> float | None:
            function = tree.functions.listed[number]
            if not (is_hot[number] and samples >= LEAST_FOR_A_CLAIM and function.addresses):
                return None
            module = tree.functions.namer.module(function.path)
            return packed_share(module, function.addresses, LEAST_FOR_A_CLAIM / samples)

        # An unoptimised build spreads its time over many small functions, which would have been inlined.
        for number in largest(
            figures.innermost * (figures.innermost >= _WORTH_EXAMINING * figures.time), _MOST_EXAMINED
        ):
            tree.functions.examine(number)
        report.functions, report.lines = figures.functions(describe, vector), figures.lines()
        time = float(rows["time"].sum())
        whole = float(rows["time"][rows["flags"] & Taken.WHOLE > 0].sum()) / time
        report.sampling = Sampling(self._samples, time, min(figures.time, time), min(whole, 1), self._cost)
        work = rows[rows["flags"] & Taken.IN_MPI == 0]
        work, ids = (
            work[np.argsort(work["cluster"], kind="stable")],
            [cluster.id for cluster in report.clusters],
        )
        firsts, ends = (np.searchsorted(work["cluster"], ids, side) for side in ("left", "right"))
        for cluster, first, end in zip(report.clusters, firsts, ends, strict=True):
            cluster.functions = in_cluster(tree, work[first:end], _MOST_IN_CLUSTER, describe)
        stretch = self._stretches(report.stages)
        into.detail.samples = stored(tree, rows, np.where(stretch % 2, stretch // 2, NONE), describe)

    def _stretches(self, stages: list[Stage]) -> Array:
        """For each row: 0 before the first stage, 1 in it, 2 after it, and so on."""
        ends = np.maximum.accumulate(
            [time for stage in stages for time in (stage.start, stage.end)] or [np.inf]
        )
        seconds = self.run.ranks.seconds(self.run.now) + (self._rows["when"] - self.run.now) / 1e9
        return np.asarray(np.searchsorted(ends, seconds, "right"))

    def _settle(self, stages: list[Stage]) -> None:
        """Old rows are told apart in time only by their stage, which keeps them few."""
        self._reported.append(self.run.now)
        is_old = self._rows["when"] < min(self._reported[0], self.run.now - _UNSETTLED_TIME)
        if is_old.any():
            stretch, examples = groups(self._stretches(stages)[is_old])
            self._rows["when"][is_old] = self._rows["when"][is_old][examples][stretch]


FEATURE = SamplesFeature
