"""The front-end's life: wait for the ranks, close windows until they end, and let them go."""

import time
from datetime import datetime
from typing import Any

from onlinetrace import config_file, notify
from onlinetrace.analyses import watchers
from onlinetrace.analyses.observer import Observer
from onlinetrace.analyses.roster import Roster
from onlinetrace.analyses.watcher import Findings, View
from onlinetrace.frontend.publisher import Publisher
from onlinetrace.frontend.shield import Shield
from onlinetrace.job import Job
from onlinetrace.report import summary
from onlinetrace.store import layout
from onlinetrace.store.create import create, wanted_path
from onlinetrace.tree.root import Root

# In seconds.
_CAPTURE_POLL = 2.0  # a wake-up with cold caches costs half a millisecond
_LEAST_WINDOW = 0.05  # when a host asks for one early
_WATCH_EVERY = 8.0  # hangs are looked for this often, however long the windows are
_LATE_HOSTS = 3.0  # how long a job that has ended waits for hosts that never joined
_NOBODY_LEFT = 600.0

_CLOCK_SLACK = 100_000  # nanoseconds by which a host may revise a time that it gave
_WRITING_STEPS = ("encode", "write")


def now() -> int:
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


class Asker:
    def __init__(self, root: Root, timeout: float) -> None:
        self.hosts = 0  # the most that ever answered
        self._root, self._timeout = root, timeout

    def __call__(self, step: str, params: Any) -> Any:
        gathered = self._root.ask(step, params, self._timeout * (2 if step in _WRITING_STEPS else 1))
        self.hosts = max(self.hosts, gathered.hosts)
        return gathered.value


def serve(job: Job, root: Root) -> None:
    ask = Asker(root, job.config.network.timeout)
    roster = Roster(ask, job.size)
    while not roster.answering:
        if root.wait(1.0):
            roster.refresh(now())
    try:
        FrontEnd(job, root, ask, roster).run()
    except OSError as error:
        notify.say(f"cannot write in {job.parent}: {error.strerror}. The job goes on untraced.")
    finally:
        ask("finish", None)


class FrontEnd:
    def __init__(self, job: Job, root: Root, ask: Asker, roster: Roster) -> None:
        wanted = wanted_path(job, datetime.now())
        self._path = create(wanted)
        notify.log_to(self._path / layout.LOG)
        if self._path != wanted:
            notify.say(f"{wanted} is taken, so this run is written to {self._path}")
        self._job, self._root, self._ask, self._roster = job, root, ask, roster
        self._shield = Shield()
        self._observer = Observer(ask, job.config, roster, self._path, self._announce)
        self._publisher = Publisher(job, self._observer, self._shield, now())
        self._watchers = watchers.Watchers(job)
        self._own = Findings()
        self._news: list[str] = []
        self._born = self._answered = self._watched = self._published = now()
        self._looked = roster.zero or 0
        self._trouble_at: int | None = None
        with self._shield("writing the configuration"):
            used = job.config.model_copy(update={"output": self._path})
            layout.replace_file(self._path / layout.CONFIG, config_file.dump(used).encode())

    def run(self) -> None:
        roster = self._roster
        roster.refresh(now())
        while not self._is_over():
            window_due = self._seconds_to_window() <= 0
            if roster.in_trouble and self._trouble_at is None:
                self._save_last_moments()
            elif window_due:
                self._look(now())
                self._publish("running", force=False)
            elif now() - self._watched > min(_WATCH_EVERY, self._job.config.hang_after / 3) * 1e9:
                self._watch(["hang"])
                if any(found.announce for found in self._watchers.findings.values()):
                    self._publish("running")
            self._capture()
            if (
                self._root.wait(min(max(self._seconds_to_window(), 0), _CAPTURE_POLL))
                or self._seconds_to_window() <= 0
            ):
                roster.refresh(now())
        self._end()

    def _seconds_to_window(self) -> float:
        length = _LEAST_WINDOW if self._roster.alarmed else self._observer.interval
        return length - (now() - self._looked) / 1e9

    def _is_over(self) -> bool:
        roster = self._roster
        if not roster.answering:
            return now() - self._answered > _NOBODY_LEFT * 1e9
        self._answered = now()
        if roster.sets["running"]:
            return False
        may_come = roster.starting or (roster.never_seen and not self._job.one_host)
        return roster.in_trouble or not may_come or now() - self._born > _LATE_HOSTS * 1e9

    def _look(self, until: int, last: bool = False) -> None:
        self._roster.alarmed, self._looked = False, until
        with self._shield("analysing a window"):
            self._observer.look(until, last)
        self._watch(list(watchers.KINDS))

    def _watch(self, names: list[str]) -> None:
        roster, self._watched = self._roster, now()
        with self._shield("watching the hosts"):
            merged = self._ask("watch", {"names": names, "entries": self._watchers.custom.entries})
            view = View(roster.seconds(now()), roster.zero or 0, not roster.missing, self._observer.sites)
            self._watchers.root(merged or {}, view)

    def _publish(self, state: str, force: bool = True, hurry: bool = False) -> None:
        least = (self._job.config.report_every or 0) * 1e9
        if not (force or self._news or now() - self._published >= least or self._published == self._born):
            return
        self._published = now()
        broken = self._roster.sets["died"] or self._roster.sets["aborted"]
        state = "interrupted" if broken else state
        findings = [*self._watchers.findings.values(), self._own, Findings(warnings=self._root.warnings())]
        with self._shield("making the report"):
            self._publisher.publish(state, self._ask.hosts, self._root.stats(), findings, hurry)
        # Said only now, so that whoever reads the line finds the region in the report.
        while self._news:
            notify.say(self._news.pop(0))

    def _announce(self, region: layout.Json) -> None:
        self._news.append(summary.region_line(region))

    def _save_last_moments(self) -> None:
        """Under Slurm we have about a tenth of a second, so the region comes before the window."""
        self._trouble_at = now()
        if not self._observer.windows.total:
            self._look(now())
        with self._shield("keeping the last moments"):
            self._observer.keep_moment("final", now())
            self._publisher.write_sites()
        self._look(now())
        self._publish("running", hurry=True)
        self._ask("release", None)

    def _capture(self) -> None:
        request = self._path / layout.CAPTURE_REQUEST
        with self._shield("keeping a requested region"):
            if not request.exists():
                return
            self._own.warnings.pop("capture_failed", None)
            try:
                if not self._observer.keep_moment("requested", now()):
                    why = (
                        "--full keeps every event already"
                        if self._job.config.full
                        else "no events, or no room"
                    )
                    self._own.warnings["capture_failed"] = f"A requested region was not kept: {why}."
                self._publish("running")
            finally:
                request.unlink(missing_ok=True)

    def _end(self) -> None:
        roster = self._roster
        finished = bool(roster.answering) and roster.sets["finalized"] & roster.answering == roster.answering
        if not finished and (self._trouble_at is None or now() - self._trouble_at > 2e9):
            self._save_last_moments()
        self._look(roster.end + _CLOCK_SLACK if finished and roster.end else now(), last=True)
        self._publish("finished" if finished else "interrupted", hurry=not finished)
        with self._shield("summing up"):
            notify.say("\n".join(summary.closing_lines(self._publisher.folder.report, self._path)))
