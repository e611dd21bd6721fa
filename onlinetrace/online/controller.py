"""The front-end's life: wait for the ranks, close windows until they end, and let them go."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime
from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from onlinetrace import config_file, notify
from onlinetrace.job import Job
from onlinetrace.model.measured import State
from onlinetrace.model.site_names import SiteNames
from onlinetrace.online import scheduler, status
from onlinetrace.online.error_boundary import ErrorBoundary
from onlinetrace.online.features import FEATURES
from onlinetrace.online.overhead import Overhead
from onlinetrace.online.publisher import Publisher
from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.run_state import LAST_TRIES, RunState
from onlinetrace.online.schedule import LEAST_WINDOW
from onlinetrace.online.sites import Sites
from onlinetrace.online.transport import Transport, Tree
from onlinetrace.report.wording.notices import recording
from onlinetrace.report.wording.templates import filled
from onlinetrace.store import layout
from onlinetrace.store.create import claim, create, wanted_path
from onlinetrace.tree import clock as clocks

# In seconds.
_LONGEST_WAIT = 2.0  # between features' turns; a wake-up with cold caches costs half a millisecond
_LATE_HOSTS = 3.0  # how long a job that has ended waits for hosts that never joined
_NOBODY_LEFT = 600.0  # how long we stay when no host answers
_STILL_LAST_MOMENTS = 2.0  # a job that goes on for longer after its first trouble has new last moments

_CLOCK_SLACK = 100_000  # nanoseconds by which a host may revise a time that it gave


def serve(job: Job, tree: Tree, on_folder: Callable[[Path], None]) -> None:
    """Serves a job that is running. `on_folder` is told where it is written."""
    for notice in tree.notices():  # at once, as no report may follow
        notify.say(filled(str(recording.WORDS[notice.code]), notice))
    controller = Controller(job, tree, clocks.now)
    controller.wait_for_ranks()
    kills = False
    try:
        wanted = wanted_path(job, datetime.now())
        on_folder(path := create(wanted))
        with claim(path) as claimed:
            notify.log_to(claimed / layout.LOG)
            if path != wanted:
                notify.say(f"{wanted} is taken, so this run is written to {path}")
            controller.start(claimed)
            controller.finish()
            kills = controller.run.must_end_job
    except OSError as error:
        notify.say(f"cannot write in {job.parent}: {error.strerror}. The job goes on untraced.")
    finally:
        controller.tree.ask(status.FINISH, kills)


class Controller:
    """Call `wait_for_ranks`, `start`, `turn` as often as wanted, and `finish`. `clock` gives nanoseconds."""

    def __init__(
        self, job: Job, tree: Tree, clock: Callable[[], int], cpu: Callable[[], float] = time.process_time
    ) -> None:
        self.tree = Transport(tree, job.config.network.timeout)
        self._job, self._clock = job, clock
        self._ranks = RankTable(self.tree, job.size)
        self._overhead = Overhead(job.config.overhead, self.tree, self._ranks, clock, cpu)
        self._boundary = ErrorBoundary()
        self._trouble_at: int | None = None

    def wait_for_ranks(self) -> None:
        while not self._ranks.answering:
            if self.tree.wait(1.0) or not self._ranks.complete:
                self._refresh()

    def start(
        self, path: Path, features: Sequence[str] = FEATURES, recorded_sites: SiteNames | None = None
    ) -> None:
        """`path` is a new run folder. Give `recorded_sites`, the entries of sites.json, for a recording."""
        job, ranks = self._job, self._ranks
        sites = Sites(self.tree, self._overhead, recorded_sites)
        run = self.run = RunState(
            job, path, self.tree, ranks, sites, self._overhead, self._clock, self._publish
        )
        for package in features:
            kind = import_module(f"{package}.root").FEATURE
            if recorded_sites is None or not kind.live_only:
                run.features.append(kind(run))
        self.publisher = Publisher(run, self._boundary)
        self._born = self._answered = self._clock()
        with self._boundary("writing the configuration"):
            used = replace(job.config, output=layout.without_claim(path))
            layout.replace_file(path / layout.CONFIG, config_file.dump(used).encode())
        self._refresh()

    def turn(self) -> bool:
        """Waits for a window's end, for news or for a while, and does what is due. False once the job is over."""
        ranks, schedule = self._ranks, self.run.schedule
        ending = ranks.answering and not ranks.sets["running"]
        wait = LEAST_WINDOW if ending else min(schedule.seconds_to_window(), _LONGEST_WAIT)
        if self.tree.wait(wait) or not schedule.seconds_to_window():
            self._refresh()
        if self._is_over():
            return False
        if ranks.in_trouble and self._trouble_at is None:
            self._save_last_moments()
        elif not schedule.seconds_to_window():
            self._close_window(self._clock())
            if self.run.news or schedule.is_report_due():
                self._publish()
        for feature in self.run.features:
            with self._boundary(f"watching {feature.name} between windows"):
                feature.between_windows()
        self.tree.log_errors()
        return not self.run.must_end_job

    def finish(self) -> None:
        ranks = self._ranks
        while self.turn():
            pass
        finished = bool(ranks.answering) and ranks.sets["finalized"] & ranks.answering == ranks.answering
        if not finished and (
            self._trouble_at is None or self._clock() - self._trouble_at > _STILL_LAST_MOMENTS * 1e9
        ):
            self._save_last_moments()
        self._log_costs()
        self.run.last = self._overhead.ended = True
        self._close_window(ranks.end + _CLOCK_SLACK if finished and ranks.end else self._clock())
        self._publish("finished" if finished else "interrupted", hurry=not finished)
        with self._boundary("summing up"):
            notify.say(closing := "\n".join(self.publisher.closing_lines()))
            if (ending := self.publisher.folder.report.ending) and ending.is_from_outside:
                scheduler.complete_output(b"".join(notify.as_printed(closing)))

    def _refresh(self) -> None:
        with self._overhead.meter("status"):
            self._ranks.refresh(self._clock())
        self._overhead.note_reading()

    def _is_over(self) -> bool:
        ranks, now = self._ranks, self._clock()
        for _ in range(LAST_TRIES):  # a silent host may have ranks that are still running
            if ranks.complete or ranks.sets["running"] or not ranks.answering or ranks.in_trouble:
                break
            self._refresh()
        if not ranks.answering:
            return now - self._answered > _NOBODY_LEFT * 1e9
        self._answered = now
        if ranks.sets["running"]:
            return False
        may_come = ranks.starting or (ranks.never_seen and not self._job.one_host)
        return ranks.in_trouble or not may_come or now - self._born > _LATE_HOSTS * 1e9

    def _close_window(self, until: int) -> None:
        if death := self._ranks.only_death:  # we may have been started long after it
            until = max(min(until, death + _CLOCK_SLACK), (self.run.now or 0) + 1)
        self.run.now = until
        self.run.schedule.note_window(until)
        with self._overhead.meter("window", self.run.schedule.ignores_limit):
            for feature in self.run.features:
                with self._boundary(f"analysing a window for {feature.name}"):
                    feature.on_window()

    def _publish(self, state: State = "running", hurry: bool = False) -> None:
        self.tree.log_errors()
        schedule, broken = self.run.schedule, self._ranks.sets["died"] or self._ranks.sets["aborted"]
        longest_gap = schedule.promise_next_report()
        with self._boundary("making the report"), self._overhead.meter("report", schedule.ignores_limit):
            self.publisher.publish("interrupted" if broken else state, longest_gap, hurry)
        # Said only now, so that whoever reads the line finds what it speaks of in the report.
        while self.run.news:
            notify.say(self.run.news.pop(0))

    def _log_costs(self) -> None:
        for where, costs in ("by work", self._overhead.totals), ("on the hosts by step", self.tree.by_step):
            listed = ", ".join(f"{name} {seconds * 1e3:.0f}" for name, seconds in costs.items())
            notify.log.info("milliseconds of CPU time while the ranks ran, %s: %s", where, listed)

    def _save_last_moments(self) -> None:
        """Under Slurm we have about a tenth of a second, so the region comes before the window."""
        self._trouble_at = self._clock()
        if not self.run.now:
            self._close_window(self._clock())
        for feature in self.run.features:
            with self._boundary(f"keeping the last moments for {feature.name}"):
                feature.on_trouble()
        with self._boundary("writing the sites"):
            self.publisher.write_sites()
        self._close_window(self._clock())
        self._publish(hurry=True)
        self._refresh()
        if self._ranks.sets[
            "running"
        ]:  # or else they wait for the last report too, which a scheduler would cut short
            self.tree.ask(status.RELEASE, None)
