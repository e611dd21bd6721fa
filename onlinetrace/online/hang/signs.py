"""Tells, from one look to the next, whether a rank is getting anywhere."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onlinetrace.model.records import UNKNOWN_CPU, UNKNOWN_ORDINAL, Now, Op
from onlinetrace.sources.live.rank import RankMemory
from onlinetrace.sources.live.tasks import is_stopped, task_state
from onlinetrace.sources.live.thread import ThreadMemory

# Interrupts and naps make long bursts that use the CPU too, so work in those must be this share of the time.
_WORKING_SHARE = 0.05
# An empty loop shows no more between its polls than recording them costs. That cost is known to within this factor.
_COST_DOUBT = 2
_BRIEF = 1e6  # ns

ToJob = Callable[[int], int]


class _Totals(NamedTuple):
    at: int
    calls: int
    burst_ticks: int
    bursts: tuple[int, int]  # the ring's head before and after the totals were read
    recording: float  # ns


class ThreadSigns:
    """`call` is where the thread has waited since `since`, or None if it is not known to wait.

    At `own_code_at` it last ran code of its own between polls, which may be work or only a slow loop.
    """

    def __init__(self, rank: RankMemory, thread: ThreadMemory, to_job: ToJob, longest_nap: int) -> None:
        self.call: Now | None = None
        self.since = self.own_code_at = 0
        self.polling = self.moved = False
        self._rank, self._thread, self._to_job, self._longest_nap = rank, thread, to_job, longest_nap
        self._head = self._polled_at = 0
        self._totals: _Totals | None = None

    def look(self, now: int) -> None:
        before, self._head = self._head, self._thread.events.head
        self.moved = self._head != before
        call = self._thread.now()
        if self.moved and (poll := self._only_polls(before)):
            self.moved, self._polled_at, call = False, now, call or poll
        elif not call and now - self._polled_at <= self._longest_nap:
            call = self.call  # asleep between two polls
        if self.moved or not call:
            self.call = self._totals = None
            self.polling = False
            return
        earlier, totals = self._totals, self._read_totals(now)
        self._totals = totals
        if earlier is None:
            self.since = self._to_job(call.since)  # the next look tells whether it works between polls
            return
        self.call = call
        if totals.calls > earlier.calls:
            self._judge_polls(earlier, totals)

    def _read_totals(self, now: int) -> _Totals:
        before, edges = self._thread.bursts.head, self._thread.edges()
        sums = int(edges["count"].sum()), int(edges["burst_ticks"].sum())
        return _Totals(now, *sums, (before, self._thread.bursts.head), self._rank.recorder_seconds() * 1e9)

    def _only_polls(self, since: int) -> Now | None:
        """The latest failed poll, if the thread has done no more than poll."""
        events = self._thread.events
        _, last = events.read(self._head - 1, self._head)
        if not len(last) or last["op"][0] not in (Op.POLL, Op.NONE):
            return None
        _, rows = events.read(since, self._head)
        polls = np.flatnonzero(rows["op"] == Op.POLL)
        if not len(polls) or len(polls) + np.count_nonzero(rows["op"] == Op.NONE) < len(rows):
            return None
        return Now(*rows[["site", "start", "peer", "tag", "comm", "ordinal"]][polls[-1]].item())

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
            self.call, self.since, self.moved = None, later.at, True
            return
        self.polling = True
        short = (later.burst_ticks - earlier.burst_ticks) * ns_per_tick - wall.sum()
        if whole and short > _COST_DOUBT * (later.recording - earlier.recording):
            self.own_code_at = later.at


class RankSigns:
    """Since `since`, the `state` has been moving, waiting, polling, stopped, or how the rank ended."""

    def __init__(self, memory: RankMemory, to_job: ToJob, longest_nap: int) -> None:
        self.state = "moving"
        self.since = self.seen = 0
        self.threads: list[ThreadSigns] = []
        self._memory, self._to_job, self._longest_nap = memory, to_job, longest_nap
        self._others_busy_at = 0

    def look(self, now: int, fate: str) -> None:
        if fate in ("died", "aborted") and self.state in ("waiting", "polling", "stopped"):
            return  # a job killed in a hang keeps it in its last report
        self.seen = now
        state = self._state_of_threads(now) if fate == "running" else fate
        if state in ("waiting", "polling"):
            self.since = max(self.threads[0].since, self._others_busy_at, self.own_code_at)
        elif state != self.state:
            self.since = now
        self.state = state

    @property
    def own_code_at(self) -> int:
        return max(signs.own_code_at for signs in self.threads)

    def collectives_reached(self) -> dict[int, int]:
        """By communicator, the ordinal of the last collective that the rank is seen to have entered."""
        reached = dict.fromkeys(self._memory.communicators(), UNKNOWN_ORDINAL)
        for thread in self._memory.threads():
            _, rows = thread.events.read(max(0, thread.events.head - 4096))
            rows = rows[np.isin(rows["op"], (Op.COLLECTIVE, Op.COLLECTIVE_START))]
            for comm, ordinal in dict(rows[["comm", "ordinal"]].tolist()).items():
                reached[comm] = max(ordinal, reached.get(comm, ordinal))
        return reached

    def _state_of_threads(self, now: int) -> str:
        for thread in self._memory.threads()[len(self.threads) :]:
            self.threads.append(ThreadSigns(self._memory, thread, self._to_job, self._longest_nap))
        for signs in self.threads:
            signs.look(now)
        main, *others = self.threads
        if any(signs.moved for signs in others):
            self._others_busy_at = now
        if main.moved:
            return "moving"
        if is_stopped(self._memory.pid):
            return "stopped"
        if not main.call:
            return "moving"
        # A thread outside MPI may be in a long burst, or long gone.
        waiting = sum(signs.call is not None for signs in self.threads)
        tasks = Path(f"/proc/{self._memory.pid}/task").glob("*")
        if waiting < len(self.threads) and sum(task_state(path) == "R" for path in tasks) > waiting:
            self._others_busy_at = now
        return "polling" if main.polling else "waiting"
