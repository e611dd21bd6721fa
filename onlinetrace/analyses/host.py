"""One host's ranks, as the leaf steps see them."""

import socket
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from onlinetrace.analyses.context import meter as context_meter
from onlinetrace.analyses.tape import Backlog, Tape
from onlinetrace.analyses.tripwire import Tripwire
from onlinetrace.arrays import Array
from onlinetrace.buffers import clock as recorder_clock
from onlinetrace.buffers.rank import RankMemory
from onlinetrace.job import Job
from onlinetrace.records import POLLS, Site
from onlinetrace.structure.snapshot import function_key

Part = TypeVar("Part")

_SPARE_PER_RANK = 32_000_000
_MOST_SPARE = 1_000_000_000
_OWN_MEMORY = 100_000_000
_LONGEST_PAUSE, _SHORTEST_PAUSE = 0.5, 0.002
_FULL_PAUSE = 0.02  # --full must not be surprised by a sudden flood of calls


class Rank:
    def __init__(self, memory: RankMemory) -> None:
        self.memory = memory
        self.state = "running"
        self.sites: list[Site] = []
        self.site_ids = self.functions = np.zeros(0, np.int64)
        self.polls = np.zeros(0, bool)  # whether each site is a poll
        self.useful = self.busy = 0.0  # in the last window, of the thread that initialised MPI
        self._tapes: list[Tape] = []

    @property
    def tapes(self) -> list[Tape]:
        self._tapes += [
            Tape(self.memory.rank, thread) for thread in self.memory.threads()[len(self._tapes) :]
        ]
        return self._tapes

    @property
    def busiest(self) -> Tape:
        return max(self.tapes, key=lambda tape: int(tape.recent["count"].sum()))

    def learn_sites(self) -> None:
        """Call this after reading records, and before using their site numbers."""
        if new := self.memory.sites(len(self.sites)):
            self.sites += new
            self.site_ids = np.array([site.id for site in self.sites], np.int64)
            self.functions = np.array([function_key(site.call) for site in self.sites], np.int64)
            self.polls = np.array([site.call in POLLS for site in self.sites])

    def site_id(self, number: int) -> int:
        self.learn_sites()
        return self.sites[number].id


class Host:
    """`clock` gives the offset and drift of the front-end's clock; `read_clock` gives ticks and our own time."""

    def __init__(
        self,
        job: Job,
        clock: Callable[[], tuple[float, float]],
        read_clock: Callable[[], tuple[int, int]] = recorder_clock.read,
    ) -> None:
        self.job = job
        self.name = socket.gethostname()
        self.ranks: dict[int, Rank] = {}
        self.starting: set[int] = set()
        self.terminating = False
        self.saving_events = job.config.full
        self.alarming_burst: float | None = (
            None  # a burst this long must be looked at before it is overwritten
        )
        self.alarmed = False
        self.tripwire: Tripwire | None = None
        self._clock, self._read_clock = clock, read_clock
        self._origin = self._latest = read_clock()
        self._now, self.tick_length = 0, 1.0
        self._parts: dict[Callable[[Host], Any], Any] = {}
        self._heads: dict[Backlog, int] = {}
        self._ticked = time.monotonic()
        self._pause = 0.01
        self._alarm_sent = False

    def part(self, kind: Callable[["Host"], Part]) -> Part:
        """The one instance of a class of leaf steps."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        return cast(Part, self._parts[kind])

    def launched(self, rank: int) -> None:
        if rank not in self.ranks:
            self.starting.add(rank)

    def add(self, memory: RankMemory) -> None:
        self.starting.discard(memory.rank)
        self.ranks = dict(sorted({**self.ranks, memory.rank: Rank(memory)}.items()))
        if not self.starting:
            self.part(context_meter.for_host)  # its first reading is the run's baseline

    def ended(self, rank: int, how: str) -> None:
        self.starting.discard(rank)
        if rank in self.ranks and self.ranks[rank].state == "running":
            self.ranks[rank].state = how
            if all(other.state != "running" for other in self.ranks.values()):
                self.part(context_meter.for_host).stop()

    def tapes(self) -> list[Tape]:
        return [tape for rank in self.ranks.values() for tape in rank.tapes]

    def now(self) -> int:
        """The time on the front-end's clock. It also renews the line that `to_job` follows."""
        ticks, own = self._latest = self._read_clock()
        offset, drift = self._clock()
        if ticks > self._origin[0]:
            self.tick_length = (own - self._origin[1]) / (ticks - self._origin[0]) * (1 + drift)
        self._now = own + int(offset + drift * own)
        return self._now

    def to_job(self, ticks: Array | int) -> Array:
        since = np.rint((np.asarray(ticks) - self._latest[0]) * self.tick_length)
        return np.asarray(self._now + since.astype(np.int64))

    def tick(self) -> float:
        """Saves what the rings are about to overwrite. Returns the seconds until that is due again."""
        now = time.monotonic()
        passed = now - self._ticked
        if passed < self._pause / 2:
            return self._pause - passed
        tapes = self.tapes()
        share = self._spare_memory() / max(len(tapes), 1) / 2
        fastest = 0.0
        for tape in tapes:
            events_filled, bursts_filled = self._filled(tape.events), self._filled(tape.bursts)
            # At this rate the events around a slow burst would be gone by the end of a window.
            fleeting = self.alarming_burst is not None and events_filled / passed > 0.05
            fastest = max(fastest, bursts_filled, events_filled * (self.saving_events or fleeting))
            if self.saving_events:
                self._drain(tape.events, share)
                self.alarmed |= self.job.config.full and tape.events.bytes > share / 2
            if fleeting or tape.bursts.ring.head - tape.bursts.end > tape.bursts.ring.capacity // 4:
                bursts = tape.bursts.drain(share)
                longest = (bursts["end"] - bursts["start"]).max(initial=0) * self.tick_length
                self.alarmed |= bool(fleeting and longest > (self.alarming_burst or 0))
                self.alarmed |= tape.bursts.bytes > share / 2 > 0
        longest_pause = min(2 * self._pause, _FULL_PAUSE if self.job.config.full else _LONGEST_PAUSE)
        self._pause = max(min(longest_pause, passed / max(4 * fastest, 1e-9)), _SHORTEST_PAUSE)
        self._ticked = now
        self.look_for_change()
        if self.ranks and not self.starting:
            self.part(context_meter.for_host).tick()
        return self._pause

    def look_for_change(self) -> None:
        if self.tripwire and self.tripwire.is_tripped(self.now()):
            self.alarmed, self.tripwire = True, None

    def take_alarm(self) -> bool:
        """True once each time that this host needs the window closed early."""
        news, self._alarm_sent = self.alarmed and not self._alarm_sent, self.alarmed
        return news

    def _drain(self, backlog: Backlog, most_bytes: float) -> None:
        if backlog.ring.head - backlog.end > backlog.ring.capacity // 8:
            backlog.drain(most_bytes)

    def _filled(self, backlog: Backlog) -> float:
        before, self._heads[backlog] = self._heads.get(backlog, 0), backlog.ring.head
        return (self._heads[backlog] - before) / backlog.ring.capacity

    def _spare_memory(self) -> float:
        site = self.job.config.site
        spare = min(_SPARE_PER_RANK * len(self.ranks), _MOST_SPARE)
        if site.memory_per_host is None:
            return spare
        # Half, because reading a backlog copies it.
        left = site.memory_per_host - _OWN_MEMORY - site.memory_per_rank * len(self.ranks)
        return min(spare, max(left, 0) / 2)
