"""Reads a run's folder, and refuses figures that are of the right type but that no run can have."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from onlinetrace.compare.run import Run
from onlinetrace.errors import RunFolderError
from onlinetrace.model.detail import Detail
from onlinetrace.model.site_names import SiteNames
from onlinetrace.store.folder import RunFolder

# No time, count or size but 0 comes near these. Within them, ratios and squares cannot overflow.
_SMALLEST, _LARGEST = 1e-100, 1e50


class StoredRun(Run):
    """Its detail and sites are read when first used, since of many repeats only the median one's are."""

    def __init__(self, path: Path) -> None:
        self._folder = RunFolder(path)
        self.name, self.report = str(self._folder.path), self._folder.report
        report = self.report
        metrics = filter(None, report.context.metrics.values()) if report.context else ()
        self._check("elapsed", [(report.elapsed,)], amounts=True)
        self._check("hosts", [(report.hosts, report.missing_ranks)], amounts=True)
        self._check("breakdown", [(report.findings.breakdown or {}).values()])
        self._check("compute_time", [(report.compute_time or 0,)])
        self._check("calls", ((call.count, call.time, call.bytes_sent) for call in report.calls.values()))
        self._check("clusters", ((c.count, c.mean_duration) for c in report.clusters), amounts=True)
        self._check("functions", ((function.share, function.error) for function in report.functions))
        self._check("phases", ((phase.weight, phase.mean_duration) for phase in report.findings.phases))
        self._check("context", ((m.mean, m.variance, m.p75, m.p95, m.p99) for m in metrics))

    @cached_property
    def detail(self) -> Detail:  # type: ignore[override]
        detail = self._folder.detail
        self._check("edges", ((edge.count, edge.bytes) for edge in detail.edges), amounts=True)
        self._check("edges", ((edge.burst_time, edge.call_time) for edge in detail.edges))
        self._check("windows", ((w.compute, w.mpi, w.iteration_time or 0) for w in detail.windows))
        self._check("windows", ((c.count, c.time) for w in detail.windows for c in w.clusters), amounts=True)
        self._check("progress", [detail.progress.events, detail.progress.times] if detail.progress else ())
        return detail

    @cached_property
    def sites(self) -> SiteNames:  # type: ignore[override]
        return self._folder.sites

    def _check(self, field: str, rows: Iterable[Iterable[float]], amounts: bool = False) -> None:
        """`amounts` cannot be negative. The others can, through rounding or a clock's error."""
        for row in rows:
            for figure in row:
                if figure and not _SMALLEST < (figure if amounts else abs(figure)) < _LARGEST:
                    raise RunFolderError(
                        f"{self.name} is damaged: no run has such figures in `{field}`. Copy the folder again."
                    )
