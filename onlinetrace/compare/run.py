"""One run, and the figures of it that comparisons use."""

import shlex
from functools import cached_property
from pathlib import PurePosixPath

from msgspec import Struct

from onlinetrace.model.detail import Detail
from onlinetrace.model.measured import State
from onlinetrace.model.report import Report
from onlinetrace.model.site_names import SiteNames

# Seconds in which the front-end loads its libraries. On a full node that slows the ranks.
START_UP = 3.0
# The steps of thinning that take out pairs of sites.
_WITHOUT_EDGES = {"edges", "lists", "details"}


class Experiment(Struct, frozen=True):
    """Equal for repeats of one experiment, wherever the executable was kept."""

    executable: str
    command: str
    ranks: int


class RunSummary(Struct):
    folder: str
    program: Experiment
    state: State
    ranks: int
    hosts: int
    elapsed: float


class Run:
    def __init__(self, name: str, report: Report, detail: Detail, sites: SiteNames) -> None:
        self.name, self.report, self.detail, self.sites = name, report, detail, sites

    @property
    def elapsed(self) -> float:
        return self.report.elapsed

    @property
    def undisturbed(self) -> float:
        """The time without what tracing and other processes were measured to take."""
        breakdown = self.report.findings.breakdown or {}
        return self.elapsed * (1 - breakdown.get("onlinetrace", 0) - breakdown.get("off_cpu", 0))

    @property
    def ranks(self) -> int:
        return self.report.ranks

    @property
    def finished(self) -> bool:
        return self.report.state == "finished"

    @property
    def identity(self) -> tuple[str | None, float]:
        """Equal for copies of one run folder."""
        return self.report.job.started, self.elapsed

    @cached_property
    def program(self) -> Experiment:
        path, *arguments = self.report.job.command
        executable = PurePosixPath(path).name
        return Experiment(executable, shlex.join([executable, *arguments]), self.ranks)

    @property
    def lacks_edges(self) -> bool:
        """To be small, it left out some pairs of sites. One that it does not list may still have run."""
        return not _WITHOUT_EDGES.isdisjoint(self.report.left_out or ())

    @property
    def is_thinned(self) -> bool:
        """To be small, it left out something that a comparison uses."""
        return self.lacks_edges or "windows" in (self.report.left_out or ())

    def per_rank(self, total: float) -> float:
        return total / self.report.counted_ranks

    def context(self, metric: str, summary: str = "mean") -> float | None:
        summaries = self.report.context.metrics.get(metric) if self.report.context else None
        return getattr(summaries, summary) if summaries else None

    def summary(self) -> tuple[str, Experiment, State, int, int, float]:
        """The fields of a `RunSummary`, to which each command adds others."""
        return self.name, self.program, self.report.state, self.ranks, self.report.hosts, self.elapsed
