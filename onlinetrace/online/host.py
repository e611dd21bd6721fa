"""One host's ranks, as the leaf steps see them."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.config import AGENT_MEMORY
from onlinetrace.job import Job
from onlinetrace.model.calls import call_info
from onlinetrace.model.records import Site
from onlinetrace.model.source import BURSTS, CALLS, Source, Stream
from onlinetrace.online.burst_reader import TakenBursts
from onlinetrace.online.host_cost import HostCost
from onlinetrace.online.stream_reader import Backlog, StreamReader
from onlinetrace.sources.live.rank import RankMemory
from onlinetrace.sources.live.sampler import Sampler
from onlinetrace.structure.snapshot import function_key

Part = TypeVar("Part")

_SPARE_PER_RANK = 32_000_000
_MOST_SPARE, _USUAL_SPARE = (
    1_000_000_000,
    64_000_000,
)  # the former is for a user who has asked for more events
_LONGEST_PAUSE, _SHORTEST_PAUSE = 0.5, 0.002
_YOUNG_GUARDS_PAUSE, _PART_OF_RUN_UNSEEN = 0.8, 0.025
_FULL_PAUSE = 0.02  # --full must not be surprised by a sudden flood of calls
_FLEETING = 0.03  # of a ring in a second, which then lasts no longer than a window may
# Parts of the allowance: for the work between windows, for that where rings turn fast, and for classifying bursts.
# Costs are rough CPU seconds.
_FOR_TICKS, _FOR_FAST_RINGS, _WAKE_UP_COST = 0.15, 0.5, 7e-4
_FOR_BURSTS, _BURST_COST = 0.1, 1e-6
_LEAST_BURSTS = 4000  # in a window
BUSY = 0.1  # of a core; the helper threads of MPI and of libraries use less


class Rank:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.state = "running"
        self.ended_at: int | None = None  # in ticks, when we heard of it
        self.signal: str | None = None  # that ended it, where that could be seen
        self.sampler: Sampler | None = None  # it has a live rank's stacks
        self.sites: list[Site] = []
        self.site_ids = self.functions = np.zeros(0, np.int64)
        self.polls = np.zeros(0, bool)  # whether each site is a poll
        self.derived: list[Stream] = []  # those that a feature makes
        self.spans = Backlog(source.spans) if isinstance(source, RankMemory) else None
        self._readers: list[StreamReader] = []
        self._streams_seen = 0

    @property
    def readers(self) -> list[StreamReader]:
        """One for each thread that calls MPI."""
        streams = self.source.streams()
        for index in range(self._streams_seen, len(streams)):
            if streams[index].kind == CALLS:
                self._readers.append(StreamReader(self.source.rank, streams[index], streams[index + 1]))
        self._streams_seen = len(streams)
        return self._readers

    @property
    def other_streams(self) -> list[Stream]:
        streams = (*self.source.streams(), *self.derived)
        return [stream for stream in streams if stream.kind not in (CALLS, BURSTS)]

    @property
    def has_spans(self) -> bool:
        """Of devices, or of collectives outside MPI. A file may."""
        return not isinstance(self.source, RankMemory) or self.source.spans.is_used

    @property
    def busiest(self) -> StreamReader:
        return max(self.readers, key=lambda reader: int(reader.recent["count"].sum()))

    def learn_sites(self) -> None:
        """Call this after reading records, and before using their site numbers."""
        if new := self.source.sites(len(self.sites)):
            self.sites += new
            self.site_ids = np.array([site.id for site in self.sites], np.int64)
            self.functions = np.array([function_key(site.call) for site in self.sites], np.int64)
            self.polls = np.array([call_info(site.call).poll for site in self.sites])

    def site_id(self, number: int) -> int:
        self.learn_sites()
        return self.sites[number].id


def site_pairs(ranks: list[Rank], parts: list[Array]) -> tuple[Array, Array]:
    """The `previous` and `site` of all rows, as the ids that all ranks share. Each rank has one part."""
    previous, site = (
        np.concatenate([rank.site_ids[part[end]] for rank, part in zip(ranks, parts, strict=True)])
        for end in ("previous", "site")
    )
    return previous, site


class Host:
    """`clock` gives the offset and drift of the front-end's clock; `read_clock` gives ticks and our own time."""

    def __init__(
        self,
        job: Job,
        name: str,
        clock: Callable[[], tuple[float, float]],
        read_clock: Callable[[], tuple[int, int]],
    ) -> None:
        self.job = job
        self.name = name
        self.ranks: dict[int, Rank] = {}
        # The same ranks, for the features that are `live_only`. It is empty for a recording.
        self.memories: dict[int, RankMemory] = {}
        self.cost: HostCost | None = None  # None for a recording
        self.members = 0  # the set of the ranks
        self.starting: set[int] = set()
        self.terminating = False
        self.saving_events = job.config.full
        # A burst this long must be looked at before it is overwritten.
        self.alarming_burst: float | None = None
        self.alarmed = False
        self.calling: set[str] = set()  # the features that should ask this host at once
        self.guarding = False  # `on_tick` looks for a change of stage, which cannot wait for a dear tick
        self.allowance = math.inf  # the CPU seconds that we may use in a second
        self.on_tick: list[Callable[[], None]] = []  # features' work between steps, which must be slight
        self._clock, self._read_clock = clock, read_clock
        self._origin = self._latest = read_clock()
        self._now, self.tick_length = 0, 1.0
        self._parts: dict[Callable[[Host], Any], Any] = {}
        self._heads: dict[Backlog, int] = {}
        self._ticked = self._window_began = self._origin[1]
        self._pause = 0.01
        self._alarm_sent = False
        self._next_tick = math.inf  # seconds, as `on_tick` has asked

    def part(self, kind: Callable[["Host"], Part]) -> Part:
        """The one instance of a class of leaf steps."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        return cast(Part, self._parts[kind])

    def launched(self, rank: int) -> None:
        if rank not in self.ranks:
            self.starting.add(rank)

    def add(self, source: Source) -> None:
        self.starting.discard(source.rank)
        self.ranks[source.rank] = Rank(source)
        if isinstance(source, RankMemory):
            self.memories[source.rank] = source
        if self.members >> source.rank:  # a later rank came first
            self.ranks, self.memories = dict(sorted(self.ranks.items())), dict(sorted(self.memories.items()))
        self.members |= 1 << source.rank

    def ended(self, rank: int, how: str) -> None:
        self.starting.discard(rank)
        if rank in self.ranks and self.ranks[rank].state == "running":
            self.ranks[rank].state, self.ranks[rank].ended_at = how, self._read_clock()[0]

    def readers(self) -> list[StreamReader]:
        return [reader for rank in self.ranks.values() for reader in rank.readers]

    def now(self) -> int:
        """The time on the front-end's clock. It also renews the line that `to_job` follows."""
        ticks, local = self._latest = self._read_clock()
        offset, drift = self._clock()
        if ticks > self._origin[0]:
            self.tick_length = (local - self._origin[1]) / (ticks - self._origin[0]) * (1 + drift)
        self._now = local + int(offset + drift * local)
        return self._now

    def local_time(self) -> int:
        """Nanoseconds on this host's own clock, which needs no front-end."""
        return self._read_clock()[1]

    @property
    def ticks(self) -> int:
        """The clock when `now` was last called."""
        return self._latest[0]

    def seconds_of(self, memory: RankMemory) -> float:
        """How long a rank had run when `now` was last called."""
        return (self.ticks - memory.init_ticks) * self.tick_length / 1e9

    def busy_from(self, memory: RankMemory) -> float:
        """The CPU seconds so far from which a rank's other threads count as busy."""
        return BUSY * max(self.seconds_of(memory), 1)

    def to_job(self, ticks: Array | int) -> Array:
        since = np.rint((np.asarray(ticks) - self._latest[0]) * self.tick_length)
        return np.asarray(self._now + since.astype(np.int64))

    def take_bursts(self, readers: list[StreamReader], tails: dict[int, int]) -> list[TakenBursts]:
        """Those since the last call. Of some ranks, the last so many are all taken."""
        step = self._sampling_step(readers, self._latest[1])
        self._window_began = self._latest[1]
        for reader in readers:
            reader.window_bursts.read(step, tails.get(reader.rank, 0))
        return [reader.window_bursts.take() for reader in readers]

    def tick(self) -> float:
        """Saves what the rings are about to overwrite. Returns the seconds until that is due again."""
        now, cpu = self._read_clock()[1], time.thread_time()
        passed = (now - self._ticked) / 1e9
        self._next_tick = self._guards_pause(now) if self.guarding else math.inf
        for work in self.on_tick:
            work()
        if passed < self._pause / 2:
            return min(self._pause - passed, self._next_tick)
        readers = self.readers()
        share, step = self._spare_memory() / max(len(readers), 1) / 2, self._sampling_step(readers, now)
        fastest = max((self._save(reader, passed, share, step) for reader in readers), default=0)
        for rank in self.ranks.values():
            if rank.spans and rank.spans.ring.head:
                fastest = max(fastest, self._filled(rank.spans))
                self._drain(rank.spans, share / 2)
        longest_pause = min(2 * self._pause, _FULL_PAUSE if self.job.config.full else _LONGEST_PAUSE)
        paid_after = (time.thread_time() - cpu + _WAKE_UP_COST) / self.allowance
        in_time = passed / max((4 if self.saving_events else 2.5) * fastest, 1e-9)
        wanted = min(max(longest_pause, paid_after / _FOR_TICKS), in_time)
        self._pause = max(wanted, _SHORTEST_PAUSE, paid_after / _FOR_FAST_RINGS)
        self._ticked = now
        return min(self._pause, self._next_tick)

    def tick_within(self, seconds: float) -> None:
        """For work in `on_tick` that cannot wait, whatever it costs."""
        self._next_tick = min(seconds, self._next_tick)

    def take_alarm(self) -> bool:
        """True once each time that this host needs the window closed early, or a feature's attention."""
        is_wanted = self.alarmed or bool(self.calling)
        news, self._alarm_sent = is_wanted and not self._alarm_sent, is_wanted
        return news

    def _guards_pause(self, now: int) -> float:
        """A stage that is missed must be a small part of the run so far, even where that costs more."""
        for_its_age = max(_PART_OF_RUN_UNSEEN * (now - self._origin[1]) / 1e9, _YOUNG_GUARDS_PAUSE)
        return max(min(_WAKE_UP_COST / (_FOR_TICKS * self.allowance), for_its_age), _LONGEST_PAUSE)

    def _save(self, reader: StreamReader, passed: float, share: float, step: float) -> float:
        """Returns the largest part that a ring which we must keep up with has filled since the last tick."""
        events_filled, bursts_filled = self._filled(reader.events), self._filled(reader.bursts)
        # At this rate the events around a slow burst would be gone by the end of a window.
        fleeting = self.alarming_burst is not None and max(events_filled, bursts_filled) / passed > _FLEETING
        if self.saving_events:
            for backlog, room in (reader.events, share), (reader.bursts, share / 2):
                self._drain(backlog, room)
                self.alarmed |= self.job.config.full and backlog.bytes > room / 2
        waiting = reader.window_bursts
        if fleeting or waiting.unread > reader.bursts.ring.capacity // 2:
            bursts = waiting.read(step)
            longest = (bursts["end"] - bursts["start"]).max(initial=0) * self.tick_length
            waiting.shrink(share)
            self.alarmed |= bool(longest > (self.alarming_burst or math.inf))
            self.alarmed |= waiting.bytes > share / 2 > 0
        return max(bursts_filled, events_filled * (self.saving_events or fleeting))

    def _sampling_step(self, readers: list[StreamReader], now: int) -> float:
        """The ticks of bursts that one may stand for, or 0 while we can afford to classify them all."""
        passed = now - self._window_began
        most = max(_FOR_BURSTS * self.allowance * max(passed, 1) / 1e9 / _BURST_COST, _LEAST_BURSTS)
        if sum(reader.window_bursts.waiting for reader in readers) <= most:
            return 0
        return len(readers) * passed / self.tick_length / most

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
            return spare if self.job.config.full or site.memory_per_rank else min(spare, _USUAL_SPARE)
        left = site.memory_per_host - AGENT_MEMORY - site.wanted_per_rank(len(self.ranks)) * len(self.ranks)
        return min(spare, max(left, 0) / 2)  # reading a backlog copies it
