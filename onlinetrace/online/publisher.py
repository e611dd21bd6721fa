"""Writes the run folder's reports. A disk that is full or gone costs a warning, and the job goes on."""

import os
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from functools import cached_property

from msgspec.structs import replace

from onlinetrace import notify
from onlinetrace.answers.signature import Signature
from onlinetrace.answers.update import Answers
from onlinetrace.job import as_text
from onlinetrace.model.detail import Detail
from onlinetrace.model.measured import ImportedFrom, JobFacts, State, Writer
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents, Report
from onlinetrace.online import scheduler
from onlinetrace.online.error_boundary import ErrorBoundary
from onlinetrace.online.memory.root import MemoryFeature
from onlinetrace.online.regions.root import Regions
from onlinetrace.online.run_state import RunState
from onlinetrace.online.windows.root import Windows
from onlinetrace.report import summary
from onlinetrace.report.page import Page
from onlinetrace.report.wording.notices.answers import prediction_line
from onlinetrace.report.wording.render import put_in_words
from onlinetrace.report.wording.templates import in_words
from onlinetrace.sharing.small_folder import SmallFolder
from onlinetrace.sharing.thinning import with_largest_edges
from onlinetrace.store import format1, layout
from onlinetrace.store.folder import RunFolder

MOST_EDGES = 2000  # in each list of detail.json, so that it stays small
# These warnings say nothing of a run that is one burst.
_ABOUT_STRUCTURE = ("not_stable", "low_coverage", "no_region", "other_threads")


class Publisher:
    def __init__(self, run: RunState, boundary: ErrorBoundary) -> None:
        self.folder = RunFolder(layout.without_claim(run.path))  # writes go to `run.path`
        self.folder.sites = run.sites.entries
        self.explains = True  # works out the findings and the page
        self.source: ImportedFrom | None = None  # of an import, which has only its last report
        self.notices: dict[str, Notice] = {}  # of an import, by code
        self._run, self._boundary, config = run, boundary, run.job.config
        self._answers, self._page = Answers(), Page(run.path / layout.PAGE)
        self._signature = Signature(config.signature) if config.signature else None
        self._sites_written, self._has_warned = -1, False
        self._small_folder = config.folder_budget and SmallFolder(
            run.path, config.folder_budget, config.budget
        )
        self._started = datetime.now(UTC) - timedelta(seconds=run.ranks.seconds(run.clock()))
        self._writer = Writer(layout.process_space(), os.getpid())

    @property
    def _small(self) -> SmallFolder | None:
        """It writes all files with the report, since they share their room, and no page."""
        return None if self.source else self._small_folder or None

    def write_sites(self) -> None:
        sites = self._run.sites.entries
        if len(sites) != self._sites_written and not self._small:
            layout.replace_file(self._run.path / layout.SITES, format1.encoded(sites))
            self._sites_written = len(sites)

    def publish(self, state: State, longest_gap: float, hurry: bool = False) -> None:
        """The next report comes within `longest_gap` seconds.

        In a hurry the report comes first, since we may be killed at any moment.
        """
        run, ended = self._run, state != "running"
        if self.source and not ended:
            return
        with self._boundary("writing the sites"):
            self.write_sites()
        documents = self._gather(state, longest_gap)
        report, detail = documents.report, documents.detail
        with self._boundary("writing the snapshots"):
            detail = _bounded(documents)
            if not self._small:
                layout.replace_file(run.path / layout.DETAIL, format1.encoded(detail))
        behind = False
        with self._boundary("listing what is put off"):
            if behind := self.explains and self._answers.is_behind(report):
                report.overhead.skipped.append("replays")
        if hurry:
            self._write_report(report, detail)
        if self.explains:
            thorough = ended or (behind and run.overhead.spares("replays"))
            with self._boundary("working out the answers"):
                self._answer(documents, ended, thorough)
                if behind and thorough:
                    report.overhead.skipped.remove("replays")
        if report.memory and state == "finished":
            with self._boundary("adding up the memory"):
                run.feature(MemoryFeature).add_last_report(report.memory)
        self._write_report(report, detail)
        if self.explains and not self._small:
            with self._boundary("writing the page"):
                self._page.write(self.folder, new_timelines=run.overhead.affords("report"))

    def closing_lines(self) -> list[str]:
        lines = summary.closing_lines if os.path.isdir(self._run.path) else summary.lines_without_folder
        return lines(self.folder.report, self.folder.path)

    def _gather(self, state: State, longest_gap: float) -> Documents:
        run = self._run
        for feature in run.features:
            with self._boundary(f"gathering {feature.name}"):
                feature.before_report()
        documents = Documents(
            self._heading(state, longest_gap), Detail(windows=[], edges=[], behaviours=[]), run.sites.entries
        )
        documents.report.warn(*run.ranks.notices())
        for feature in run.features:
            with self._boundary(f"reporting {feature.name}"):
                feature.report(documents)
        documents.report.warn(*run.tree.notices(), *self.notices.values())
        if (report := documents.report).is_one_burst:
            report.warnings = [warning for warning in report.warnings if warning.code not in _ABOUT_STRUCTURE]
        self.folder.report, self.folder.detail = documents.report, documents.detail
        self.folder.manifest = run.feature(Regions).budget.manifest
        return documents

    def _answer(self, documents: Documents, ended: bool, thorough: bool) -> None:
        report = documents.report
        with self._run.overhead.meter("replays") if thorough else nullcontext():
            report.findings, notices = self._answers.update(self.folder, ended, thorough)
        report.warn(*notices)
        if signature := self._signature:
            if news := signature.update(documents, ended):
                notify.say(in_words(news, report) if isinstance(news, Notice) else prediction_line(news))
            report.findings.predicted = signature.predicted
            report.warn(*filter(None, [signature.refusal]))
            if signature.predicted and report.state != "finished":
                self._warn_if_too_long(report, signature.predicted.time)

    @cached_property
    def _time_limit(self) -> float | None:
        """As a time in the run."""
        left = scheduler.seconds_left()
        return None if left is None else left + self._run.ranks.seconds(self._run.clock())

    def _warn_if_too_long(self, report: Report, predicted: float) -> None:
        if self._time_limit is not None and predicted > self._time_limit:
            report.warn(
                notice := Notice("time_limit", figures={"time": predicted, "limit": self._time_limit})
            )
            if not self._has_warned:
                self._has_warned = True
                self._run.news.append(f"warning: {in_words(notice, report)}")

    def _write_report(self, report: Report, detail: Detail) -> None:
        listed = [notice for warning in report.warnings for notice in warning.notices]
        report.warn(*(notice for notice in self._boundary.notices if notice not in listed))
        with self._boundary("putting the report in words"):
            put_in_words(report)
        with self._boundary("writing the report"):
            self.write_sites()
            if self._small:
                self._small.write(Documents(report, detail, self.folder.sites))
            else:
                layout.replace_file(self._run.path / layout.REPORT, format1.encoded(report))

    def _heading(self, state: State, longest_gap: float) -> Report:
        run, ranks, job = self._run, self._run.ranks, self._run.job
        facts = JobFacts(job.command, ranks.library, scheduler_id=job.scheduler_id, tags=job.config.tags)
        if not self.source:
            facts.started = self._started.isoformat(timespec="seconds")
            facts.launcher = job.launcher
            facts.user, facts.account, facts.folder = job.user, job.account, as_text(job.cwd)
        return Report(
            state=state,
            ranks=ranks.size,
            hosts=run.tree.hosts,
            missing_ranks=ranks.missing.bit_count(),
            missing=ranks.absences(),
            elapsed=ranks.seconds(
                ranks.end if state == "finished" and ranks.end else run.feature(Windows).end
            ),
            updated=datetime.now(UTC).isoformat(timespec="milliseconds"),
            stale_after=longest_gap + 3 * job.config.network.timeout,
            writer=self._writer,
            job=facts,
            source=self.source,
            tree=run.tree.stats(),
        )


def _bounded(documents: Documents) -> Detail:
    """The detail with the longest lists cut short. The report's own figures come from the whole."""
    detail = documents.detail
    if (count := len(detail.edges)) > MOST_EDGES:
        documents.report.warn(Notice("too_many_edges", figures={"count": count, "listed": MOST_EDGES}))
    behaviours = [with_largest_edges(behaviour, MOST_EDGES) for behaviour in detail.behaviours]
    return replace(with_largest_edges(detail, MOST_EDGES), behaviours=behaviours)
