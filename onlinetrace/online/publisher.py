"""Writes the run folder's reports. A disk that is full or gone costs a warning, and the job goes on."""

import os
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from onlinetrace import notify
from onlinetrace.answers.update import Answers
from onlinetrace.job import as_text
from onlinetrace.model.detail import Detail
from onlinetrace.model.measured import ImportedFrom, JobFacts, Writer
from onlinetrace.model.notices import Notice
from onlinetrace.model.old_report import Json, State
from onlinetrace.model.report import Report as TypedReport
from onlinetrace.online.error_boundary import ErrorBoundary
from onlinetrace.online.feature import RunState
from onlinetrace.online.old_draft import Report
from onlinetrace.online.regions.root import Regions
from onlinetrace.online.windows.root import Windows
from onlinetrace.report import summary
from onlinetrace.report.page import Page
from onlinetrace.report.wording.render import put_in_words
from onlinetrace.sharing.documents import Documents
from onlinetrace.sharing.small_folder import SmallFolder
from onlinetrace.sharing.thinning import with_largest_edges
from onlinetrace.store import format1, layout
from onlinetrace.store.folder import RunFolder

MOST_EDGES = 2000  # in each list of detail.json, so that it stays small
_NOT_OF_AN_IMPORT = ("started", "user", "account", "folder")


class Publisher:
    def __init__(self, run: RunState, boundary: ErrorBoundary) -> None:
        self.folder = RunFolder(layout.without_claim(run.path))  # writes go to `run.path`
        self.explains = True  # works out the answers and the page
        self.source: ImportedFrom | None = None  # of an import, which has only its last report
        self.notices: dict[str, Notice] = {}  # of an import, by code
        self._run, self._boundary = run, boundary
        self._answers, self._page = Answers(run.job.config.signature), Page(run.path / layout.PAGE)
        self._sites_written = -1
        self._detail: Json = {}
        config = run.job.config
        self._small_folder = config.folder_budget and SmallFolder(
            run.path, config.folder_budget, config.budget
        )
        started = datetime.now(UTC) - timedelta(seconds=run.ranks.seconds(run.clock()))
        self._about = JobFacts(
            command=run.job.command,
            mpi=run.ranks.library,
            started=started.isoformat(timespec="seconds"),
            scheduler_id=run.job.scheduler_id,
            user=run.job.user,
            account=run.job.account,
            folder=as_text(run.job.cwd),
            tags=run.job.config.tags,
        )
        self._writer = Writer(layout.process_space(), os.getpid())

    @property
    def _small(self) -> SmallFolder | None:
        """It writes all files with the report, since they share their room, and no page."""
        return None if self.source else self._small_folder or None

    def write_sites(self) -> None:
        sites = self.folder.sites = format1.plain(dict(self._run.sites.entries))
        if len(sites) != self._sites_written and not self._small:
            layout.replace_json(self._run.path / layout.SITES, sites)
            self._sites_written = len(sites)

    def publish(self, state: State, longest_gap: float, hurry: bool = False) -> None:
        """The next report comes within `longest_gap` seconds.

        In a hurry the report comes first, since we may be killed at any moment.
        """
        run, folder, ended = self._run, self.folder, state != "running"
        if self.source and not ended:
            return
        with self._boundary("writing the sites"):
            self.write_sites()
        for feature in run.features:
            with self._boundary(f"gathering {feature.name}"):
                feature.before_report()
        report = self._heading(state, longest_gap)
        for feature in run.features:
            with self._boundary(f"reporting {feature.name}"):
                feature.report(report)
        report.report.warn(*run.tree.notices(), *self.notices.values())
        put_in_words(report.report)
        folder.report, folder.detail = report.fields, format1.plain(report.detail)
        folder.manifest = run.feature(Regions).ledger.manifest
        with self._boundary("writing the snapshots"):
            self._detail = _bounded(report, folder.detail)
            if not self._small:
                layout.replace_json(run.path / layout.DETAIL, self._detail)
        behind, put_off = False, []
        with self._boundary("listing what is put off"):
            put_off = report.report.overhead.skipped
            behind = self.explains and self._answers.is_behind(folder.report)
            put_off += ["replays"] * behind
        if hurry:
            self._write_report(report)
        if self.explains:
            thorough = ended or (behind and run.overhead.spares("replays"))
            with self._boundary("working out the answers"):
                self._answer(report, ended, thorough)
                if behind and thorough:
                    put_off.remove("replays")
        self._write_report(report)
        if self.explains and not self._small:
            with self._boundary("writing the page"):
                self._page.write(folder, new_timelines=run.overhead.affords("report"))

    def closing_lines(self) -> list[str]:
        if os.path.isdir(self._run.path):
            return summary.closing_lines(self.folder.report, self.folder.path)
        return [
            summary.state_line(self.folder.report),
            f"this job has no report, since its run folder {self.folder.path} was removed or moved while it ran",
        ]

    def _answer(self, report: Report, ended: bool, thorough: bool) -> None:
        with self._run.overhead.meter("replays") if thorough else nullcontext():
            found = self._answers.update(self.folder, ended, thorough)
        report.report.findings = format1.read_report(
            format1.encoded(self.folder.report | found.fields)
        ).findings
        report.warn(found.warnings)
        for line in found.announce:
            notify.say(line)

    def _write_report(self, report: Report) -> None:
        report.warn(
            {code: text for code, text in self._boundary.warnings.items() if not report.report.warning(code)}
        )
        put_in_words(report.report)
        self.folder.report = report.fields
        with self._boundary("writing the report"):
            self.write_sites()
            if self._small:
                self._small.write(Documents(self.folder.report, self._detail, self.folder.sites))
            else:
                layout.replace_json(self._run.path / layout.REPORT, self.folder.report)

    def _heading(self, state: State, longest_gap: float) -> Report:
        run = self._run
        ranks, config = run.ranks, run.job.config
        heading = TypedReport(
            state=state,
            ranks=ranks.size,
            hosts=run.tree.hosts,
            missing_ranks=ranks.missing.bit_count(),
            elapsed=ranks.seconds(
                ranks.end if state == "finished" and ranks.end else run.feature(Windows).end
            ),
            updated=datetime.now(UTC).isoformat(timespec="milliseconds"),
            stale_after=longest_gap + 3 * config.network.timeout,
            writer=self._writer,
            job=replace(self._about, **dict.fromkeys(_NOT_OF_AN_IMPORT if self.source else ())),
        )
        report = Report(heading, Detail(windows=[], edges=[], behaviours=[]), run.sites.entries)
        report.add(missing=ranks.absences(), source=self.source, tree=run.tree.stats())
        report.warn(ranks.warnings())
        return report


def _bounded(report: Report, detail: Json) -> Json:
    """The detail with the longest lists cut short. The report's own figures come from the whole."""
    if (count := len(detail["edges"])) > MOST_EDGES:
        message = (
            f"Of {count:,} pairs of call sites, detail.json lists the {MOST_EDGES:,} with most time, and sums the "
            "others. This report counts them all, but `compare` and signatures see only those listed."
        )
        report.warn({"too_many_edges": message})
    behaviours = [with_largest_edges(each, MOST_EDGES) for each in detail["behaviours"]]
    return with_largest_edges(detail, MOST_EDGES) | {"behaviours": behaviours}
