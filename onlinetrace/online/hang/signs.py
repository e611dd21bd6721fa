"""Tells, from one look to the next, whether a rank is getting anywhere."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onlinetrace.model.records import UNKNOWN_CPU, Now, Op
from onlinetrace.online.hang.groups import MOST_ALIKE
from onlinetrace.online.hang.vitals import Condition, Vitals
from onlinetrace.online.host import Host
from onlinetrace.sources.live.rank import RankMemory
from onlinetrace.sources.live.tasks import is_stopped, task_state
from onlinetrace.sources.live.thread import ThreadMemory

# Interrupts and naps make long bursts that use the CPU too, so work in those must be this share of the time.
_WORKING_SHARE = 0.05
# An empty loop shows no more between its polls than recording them costs. That cost is known to within this factor.
_COST_DOUBT = 2
_BRIEF, _LEAST_SILENCE = 1e6, 5e8  # ns
_LATEST_EVENTS = 64
_USUAL = 10  # calls at a site, from which it is part of the job's routine
_TIMES_ITS_PACE = 4  # a silence may last so many times as long as the longest that recurs
_NEXT_READING = 1.25  # the kernel is asked again when the silence has grown by this factor

ToJob = Callable[[int], int]


class _Totals(NamedTuple):
    at: int
    calls: int
    burst_ticks: int
    bursts: tuple[int, int]  # the ring's head before and after the totals were read
    recording: float  # ns


class ThreadSigns:
    """The thread last got somewhere at `since`. `call` is where it has waited from then, if that is known yet.

    At `own_code_at` it last ran code of its own between polls, which may be work or only a slow loop.
    """

    def __init__(self, rank: RankMemory, thread: ThreadMemory, to_job: ToJob, longest_nap: int) -> None:
        self.call: Now | None = None
        self.since = self.own_code_at = 0
        self.polling = self.is_outside = False
        self._rank, self._thread, self._to_job, self._longest_nap = rank, thread, to_job, longest_nap
        self._head = self._polled_at = 0
        self._totals: _Totals | None = None

    def look(self, now: int) -> None:
        before, self._head = self._head, self._thread.events.head
        call = self._thread.now()
        if self._head != before:
            progress, poll = self._news(before)
            if progress:
                self.since, self.call, self._totals, self.polling = self._to_job(progress), None, None, False
            if poll:
                self._polled_at, call = now, call or poll
        elif not call and now - self._polled_at <= self._longest_nap:
            call = self.call  # asleep between two polls
        self.is_outside = not call
        if not call or now - self.since < _LEAST_SILENCE:
            self.call = self._totals = None
            self.polling = False
            return
        earlier, totals = self._totals, self._read_totals(now)
        self._totals = totals
        if earlier is None:  # the next look tells whether it works between polls
            self.since = self.since if self._polled_at == now else max(self._to_job(call.since), self.since)
            return
        self.call = call
        if totals.calls > earlier.calls:
            self._judge_polls(earlier, totals)

    def _read_totals(self, now: int) -> _Totals:
        before, edges = self._thread.bursts.head, self._thread.edges()
        sums = int(edges["count"].sum()), int(edges["burst_ticks"].sum())
        return _Totals(now, *sums, (before, self._thread.bursts.head), self._rank.recorder_seconds() * 1e9)

    def _news(self, since: int) -> tuple[int, Now | None]:
        """When it last did more than poll, or 0 if not since that event; and the latest failed poll after that."""
        for first in max(self._head - _LATEST_EVENTS, since), since:
            _, rows = self._thread.events.read(first, self._head)
            if len(done := np.flatnonzero(~np.isin(rows["op"], (Op.POLL, Op.NONE)))):
                break
        polls = np.flatnonzero(rows["op"] == Op.POLL)
        if not len(polls) or polls[-1] < done.max(initial=0):
            return int(rows["end"].max(initial=0)), None
        poll = Now(*rows[["site", "start", "peer", "tag", "comm", "ordinal"]][polls[-1]].item())
        return int(rows["end"][done].max(initial=0)), poll

    def _judge_polls(self, earlier: _Totals, later: _Totals) -> None:
        first, bursts = self._thread.bursts.read(earlier.bursts[0], later.bursts[1])
        ns_per_tick = (self._to_job(10**9) - self._to_job(0)) / 1e9
        wall, cpu = (bursts["end"] - bursts["start"]) * ns_per_tick, bursts["cpu"]
        metered = cpu != UNKNOWN_CPU
        work = cpu[metered & ((bursts["slept"] == 0) | (2 * cpu > wall))].sum()
        # Only a sample of the brief bursts is metered. A long one that is not is a poll that lost its core.
        brief = wall < _BRIEF
        on_cpu = cpu[brief & metered & (bursts["slept"] == 0)].sum()
        share = on_cpu / wall[brief & metered].sum() if (brief & metered).any() else 1.0
        work += share * wall[brief & ~metered].sum()
        whole = first == earlier.bursts[0]  # if the ring has lost some, judge by the rest
        if work > _WORKING_SHARE * (later.at - earlier.at if whole else wall.sum()):
            self.call, self.since = None, later.at
            return
        self.polling = True
        short = (later.burst_ticks - earlier.burst_ticks) * ns_per_tick - wall.sum()
        if whole and short > _COST_DOUBT * (later.recording - earlier.recording):
            self.own_code_at = later.at


class RankSigns:
    """The `state` is one of these, or how the rank ended. It held from `since` until `seen`.

    moving   it has got somewhere just now, or we cannot tell
    quiet    it has not, and the next look will tell more
    waiting, polling, stopped
    outside  it is in no call, and has made none
    """

    def __init__(self, host: Host, number: int, longest_nap: int) -> None:
        self.state = "moving"
        self.since = self.seen = 0
        self.threads: list[ThreadSigns] = []
        self.condition = Condition()
        self.is_usual = False  # the call that it is in, or else its last, is part of its routine
        self.usual_alike: list[int] = []  # the ids of the sites in its routine that make the same call
        self.pace = 0.0  # the seconds that a silence may last by its own past
        self.awake_by = 0  # when a sleep that it is in will end
        self._host, self._rank, self._memory = host, host.ranks[number], host.memories[number]
        self._vitals, self._longest_nap = Vitals(self._rank, self._memory), longest_nap
        self._busy_at = int(host.to_job(self._memory.init_ticks))
        self._silent_from = self._ranges = 0

    def look(self, now: int, not_before: int) -> None:
        fate = self._rank.state
        if fate in ("died", "aborted") and self.state in ("waiting", "polling", "stopped", "outside"):
            return  # a job killed in a hang keeps it in its last report
        self._busy_at = max(not_before, self._busy_at)
        state = self._state_of_threads(now) if fate == "running" else fate
        if self.state == "stopped" != state:  # the time for which it was suspended does not count
            self._busy_at = now
        if state in ("waiting", "polling", "outside", "quiet"):
            self.state = self._state_by_vitals(now, state)
            return
        self._vitals.forget()
        self.condition, self.seen = Condition(), now
        if state != self.state:
            self.state, self.since = state, now

    def _state_of_threads(self, now: int) -> str:
        memory = self._memory
        for thread in memory.threads()[len(self.threads) :]:
            self.threads.append(
                ThreadSigns(memory, thread, lambda ticks: int(self._host.to_job(ticks)), self._longest_nap)
            )
        for signs in self.threads:
            signs.look(now)
        self._note_ranges()
        if (
            now - max(signs.since for signs in self.threads) < _LEAST_SILENCE
            or now - self._busy_at < _LEAST_SILENCE
        ):
            return "moving"
        if is_stopped(memory.pid):
            return "stopped"
        main = self.threads[0]
        if not main.call:
            return "outside" if main.is_outside else "quiet"
        # A thread outside MPI may be in a long burst, or long gone.
        waiting = sum(signs.call is not None for signs in self.threads)
        tasks = Path(f"/proc/{memory.pid}/task").glob("*")
        if waiting < len(self.threads) and sum(task_state(path) == "R" for path in tasks) > waiting:
            self._busy_at = now
        return "polling" if main.polling else "waiting"

    def _note_ranges(self) -> None:
        """A mark or a parallel region that ends is progress too."""
        rings = self._memory.marks.ranges, self._memory.teams.ranges
        before, self._ranges = self._ranges, sum(ring.head for ring in rings)
        if self._ranges != before:
            end = max(int(ring.last()["end"].max(initial=0)) for ring in rings)
            self._busy_at = max(int(self._host.to_job(end)), self._busy_at)

    def _state_by_vitals(self, now: int, state: str) -> str:
        """The kernel is asked only in a silence that is long for this job, and then ever less often."""
        silent_from = max(signs.since for signs in self.threads)
        if silent_from != self._silent_from or self.state == "moving":
            self._silent_from, self.seen, self.awake_by = silent_from, 0, 0
            self._vitals.forget()
            self._learn_routine()
        since = max(self._busy_at, silent_from, *(signs.own_code_at for signs in self.threads))
        patience = (self._host.job.config.hang_after or 0) * 1e9
        if not patience and now - silent_from < self.pace * 1e9 / 2:
            return "moving"
        is_due = (
            now - silent_from > _NEXT_READING * (self.seen - silent_from)
            or self.seen < since + patience <= now
        )
        if self.state == state and not is_due:
            return state
        condition = self._vitals.look(now, self._host.ticks, state != "outside")
        if condition and condition.gets_on:
            since = self._busy_at = now
        self.condition, self.since, self.seen = condition or Condition(), since, now
        if (
            condition and condition.sleep and not self.awake_by
        ):  # only the first counts, or a loop of them would never hang
            self.awake_by = now + round(condition.sleep * 1e9)
        return "quiet" if state == "outside" and not condition else state

    def _learn_routine(self) -> None:
        thread = self._memory.threads()[0]
        edges, call = thread.edges(), thread.now()
        site = call.site if call else self._memory.last_site()
        self._rank.learn_sites()
        sites, polls = self._rank.sites, self._rank.polls
        is_usual = np.bincount(edges["site"], edges["count"], len(sites)) * ~polls >= _USUAL
        # A poll is counted each time that it fails, so it is judged by the rank's other calls.
        self.is_usual = bool(is_usual.any() if polls[site] else is_usual[site])
        alike = (sites[other] for other in np.flatnonzero(is_usual) if sites[other].call == sites[site].call)
        self.usual_alike = [other.id for other in alike][:MOST_ALIKE]
        recurring = edges[edges["count"] > 1]
        longest = ((recurring["burst_ticks"] + recurring["call_ticks"]) / recurring["count"]).max(initial=0)
        self.pace = _TIMES_ITS_PACE * float(longest) * self._host.tick_length / 1e9
