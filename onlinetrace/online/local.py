"""The tree's stand-in for a recording: all hosts are in this process, and waiting moves a fake clock."""

import math
from collections.abc import Sequence
from typing import Any

from onlinetrace.job import Job
from onlinetrace.model.machine import TreeShape
from onlinetrace.model.notices import Notice
from onlinetrace.online.features import FEATURES, Steps
from onlinetrace.online.host import Host
from onlinetrace.sources.recording import Recording
from onlinetrace.tree.root import Gathered


class LocalTree:
    def __init__(
        self, job: Job, recording: Recording, ranks_per_host: int, features: Sequence[str] = FEATURES
    ) -> None:
        self.now = 0
        self.steps = Steps(features)
        self.hosts: list[Host] = []
        self._recording = recording
        self._has_news = True
        for first in range(0, len(recording.ranks), ranks_per_host):
            host = Host(job, f"host{len(self.hosts)}", lambda: (0, 0.0), lambda: (self.now, self.now))
            self.hosts.append(host)
            for source in recording.ranks[first : first + ranks_per_host]:
                host.add(source)

    def clock(self) -> int:
        return self.now

    def ask(self, step: str, params: Any, timeout: float) -> Gathered:
        values = [
            value for host in self.hosts if (value := self.steps.answer(host, step, params)) is not None
        ]
        ranks = sum(host.members for host in self.hosts)
        return Gathered(self.steps.merge(step, values) if values else None, len(self.hosts), True, ranks, [])

    def wait(self, timeout: float) -> bool:
        end = self.now + round(timeout * 1e9)
        while True:
            pause = min(host.tick() for host in self.hosts)
            news, self._has_news = self._has_news, False
            news |= any([host.take_alarm() for host in self.hosts])  # noqa: C419
            if news or self.now >= end:
                return news
            self.advance(int(min(self._next_tick(pause), end)))

    def _next_tick(self, pause: float) -> float:
        return self.now + round(pause * 1e9)

    def advance(self, now: int) -> None:
        self.now = now
        self._recording.advance(now)
        if self._recording.is_over:
            self._end()

    def stats(self) -> TreeShape:
        return TreeShape(hosts=len(self.hosts), children=len(self.hosts))

    def notices(self) -> list[Notice]:
        return []

    def _end(self) -> None:
        for host in self.hosts:
            for number, rank in host.ranks.items():
                self._has_news |= rank.state == "running"
                host.ended(number, "finalized")


class FileTree(LocalTree):
    """One that knows what is coming, and so wakes its host only to save records or to look for a change."""

    _quiet_until = 0

    def await_records(self) -> None:
        """Lets the next wait last until there is a new record for each rank, on average.

        A window costs time for every rank, so with this the time for all windows follows the records.
        """
        self._quiet_until = self._recording.time_after(len(self._recording.ranks))

    def wait(self, timeout: float) -> bool:
        return super().wait(max(timeout, (self._quiet_until - self.now) / 1e9))

    def _next_tick(self, pause: float) -> float:
        is_guarded = any(host.guarding for host in self.hosts)
        look = max(super()._next_tick(pause), self._quiet_until) if is_guarded else math.inf
        return max(min(self._recording.due, look), self.now + 1)
