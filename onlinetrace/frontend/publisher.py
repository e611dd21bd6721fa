"""Writes the run folder's reports. A disk that is full or gone costs a warning, and the job goes on."""

import json
import os
import time
from datetime import UTC, datetime, timedelta

from onlinetrace import notify
from onlinetrace.analyses import fields
from onlinetrace.analyses.answers.update import Answers
from onlinetrace.analyses.doubts import doubts
from onlinetrace.analyses.load_leaf import own_memory
from onlinetrace.analyses.observer import Observer
from onlinetrace.analyses.watcher import Findings
from onlinetrace.frontend.shield import Shield
from onlinetrace.job import Job
from onlinetrace.report.page import Page
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

# The share of one core that the page, and likewise the answers, may take while the job runs.
_CPU_SHARE = 0.002


class _Throttle:
    """Lets work be done again once its last cost has been earned."""

    def __init__(self, ranks: int) -> None:
        self._share = min(_CPU_SHARE * max(ranks / 2, 1), 0.2)
        self._due = self._started = 0.0
        self._turns = 0

    def __bool__(self) -> bool:
        return time.monotonic() >= self._due

    def __enter__(self) -> None:
        self._started = time.process_time()

    def __exit__(self, *_: object) -> None:
        # The first turn pays for imports, which says nothing of the next.
        cost = min(time.process_time() - self._started, 1.0 if self._turns else 0.005)
        self._due, self._turns = time.monotonic() + cost / self._share, self._turns + 1


class Publisher:
    def __init__(self, job: Job, observer: Observer, shield: Shield, now: int) -> None:
        self.folder = RunFolder(observer.ledger.run)
        self._job, self._observer, self._shield = job, observer, shield
        self._answers, self._page = Answers(job), Page(self.folder.path / layout.PAGE)
        self._page_due = _Throttle(job.size)
        self._sites_written = -1
        started = datetime.now(UTC) - timedelta(seconds=observer.roster.seconds(now))
        self._about = {
            "command": job.command,
            "mpi": observer.roster.library,
            "started": started.isoformat(timespec="seconds"),
            "scheduler_id": job.scheduler_id,
        }
        self._writer = {"space": layout.process_space(), "pid": os.getpid()}

    def write_sites(self) -> None:
        sites = self.folder.sites = self._observer.sites.entries
        if len(sites) != self._sites_written:
            layout.replace_json(self.folder.path / layout.SITES, sites)
            self._sites_written = len(sites)

    def publish(
        self, state: str, hosts: int, tree: Json, findings: list[Findings], hurry: bool = False
    ) -> None:
        """In a hurry the report comes first, since we may be killed at any moment."""
        observer, folder, ended = self._observer, self.folder, state != "running"
        with self._shield("writing the manifest"):
            self.write_sites()
            observer.shelf.publish()
        folder.manifest = observer.ledger.manifest
        report = folder.report = self._heading(state, hosts, tree) | fields.report_fields(observer)
        report["regions"] = [dict(region) for region in report["regions"]]
        windows, text = observer.history.windows(observer.sites)
        detail = fields.detail_fields(observer)
        folder.detail = detail | {"windows": windows}
        warnings = doubts(observer, ended) | observer.sums.get("notes", {})
        for found in findings:
            report |= found.fields
            warnings |= found.warnings
        with self._shield("writing the snapshots"):
            content = f'{json.dumps(detail, allow_nan=False)[:-1]}, "windows": {text}}}'
            layout.replace_file(folder.path / layout.DETAIL, content.encode())
        if hurry:
            self._write_report(warnings)
        with self._shield("working out the answers"):
            self._write_warnings(warnings)
            found = self._answers.update(folder, ended)
            report |= found.fields
            warnings |= found.warnings
            for line in found.announce:
                notify.say(line)
        self._write_report(warnings)
        if ended or self._page_due:
            with self._shield("writing the page"), self._page_due:
                self._page.write(folder)

    def _write_warnings(self, warnings: dict[str, str]) -> None:
        listed = warnings | self._shield.warnings
        self.folder.report["warnings"] = [
            {"code": code, "message": message} for code, message in listed.items()
        ]

    def _write_report(self, warnings: dict[str, str]) -> None:
        report = self.folder.report
        self._write_warnings(warnings)
        with self._shield("writing the report"):
            self.write_sites()
            layout.replace_json(self.folder.path / layout.REPORT, report)

    def _heading(self, state: str, hosts: int, tree: Json) -> Json:
        observer, config = self._observer, self._job.config
        roster, sums = observer.roster, observer.sums
        helpers = sums and sums["cpu_time"] + tree["relay_cpu_time"] + time.process_time()
        return {
            "format": layout.FORMAT,
            "state": state,
            "ranks": roster.size,
            "hosts": hosts,
            "missing_ranks": roster.missing.bit_count(),
            "missing": roster.absences(),
            "elapsed": roster.seconds(
                roster.end if state == "finished" and roster.end else observer.windows.end
            ),
            "updated": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "stale_after": 2 * max(observer.interval, config.report_every or 0) + 3 * config.network.timeout,
            "writer": self._writer,
            "job": self._about,
            "efficiency": None,
            "phases": [],
            "overhead": {
                "recorder_time": sums.get("recorder_time"),
                "helper_cpu_time": helpers or None,
                "memory_per_host": max(sums["memory"], (sums["root_memory"] or 0) + own_memory())
                if sums
                else None,
            },
            "tree": tree,
        }
