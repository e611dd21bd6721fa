"""What every reader gives, and the limits that they share."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from onlinetrace.arrays import text_key
from onlinetrace.config import Config
from onlinetrace.errors import InputError
from onlinetrace.model.notices import Notice
from onlinetrace.model.records import MAX_SITES, Site
from onlinetrace.model.site_names import SiteName, SiteNames
from onlinetrace.sources.recording import Batch, RecordedRank, Recording

Progress = Callable[[float], None]
MOST_THREADS = 1 << 14
LONGEST = 1 << 48  # nanoseconds, or 78 hours
_DEVICE_WAIT = re.compile(
    r"(cuda|cu|hip)((Device|Ctx|Thread|Stream|Event)Synchronize|Memcpy(?!.*Async)).*|clFinish|clWaitForEvents"
)
_CALL_NAMES = 600  # sites that are kept for calls without a place
# The ranks' rings share so many records, but each has between the other two numbers.
_RING_RECORDS, _LEAST_RING, _LARGEST_RING = 1 << 21, 1 << 13, 1 << 16


class Trace(NamedTuple):
    format: str
    name: str
    recording: Recording
    # These two grow as the recording is read.
    sites: SiteNames
    notices: dict[str, Notice]  # by code


class SourcePlace(NamedTuple):
    function: str | None = None
    file: str | None = None
    line: int | None = None

    @property
    def code(self) -> str | None:
        return f"{self.file.rpartition('/')[2]}:{self.line}" if self.file and self.line else self.function


def check_threads(name: str, count: int) -> None:
    if not 0 < count <= MOST_THREADS:
        raise InputError(f"{name} has {count:,} threads. Give a trace of 1 to {MOST_THREADS:,}.")


def waits_for_device(call: str) -> bool:
    """Whether a function of CUDA, HIP or OpenCL holds the host until a device has done something."""
    return bool(_DEVICE_WAIT.fullmatch(call))


class TracedJob:
    """The ranks of a trace and their sites. A site's id follows from its names, so that two traces can be compared."""

    def __init__(self, name: str, threads: Sequence[int], config: Config) -> None:
        check_threads(name, sum(threads))
        self.sites: list[Site] = []
        self._notices: dict[str, Notice] = {}
        capacity = min(max(_RING_RECORDS // len(threads), _LEAST_RING), _LARGEST_RING)
        self.ranks = [RecordedRank(number, self.sites, capacity) for number in range(len(threads))]
        self._name, self._config = name, config
        self._site_names = SiteNames()
        self._numbers: dict[tuple[str, tuple[SourcePlace, ...]], int] = {}
        self.start_site = self.site("process_start")
        self.exit_site = self.site("process_exit")

    def site(self, call: str, *stack: SourcePlace) -> int:
        """Its number. The stack is innermost first."""
        if (call, stack) not in self._numbers:
            if stack and len(self.sites) >= MAX_SITES - _CALL_NAMES:
                self.note(Notice("sites_full", "import"))
                return self.site(call)
            if len(self.sites) == MAX_SITES:
                raise InputError(
                    f"{self._name} has over {_CALL_NAMES} kinds of call or state. Give a trace of MPI or OpenMP."
                )
            self._numbers[call, stack] = len(self.sites)
            self.sites.append(Site(text_key(repr((call, *map(tuple, stack)))), call))
            innermost, caller, *_ = (*stack, SourcePlace(), SourcePlace())
            self._site_names[self.sites[-1].id] = SiteName(
                call=call,
                code=innermost.code or call,
                file=innermost.file,
                line=innermost.line,
                function=innermost.function,
                caller=caller.code,
            )
        return self._numbers[call, stack]

    def counters(self, offered: Sequence[str]) -> list[str]:
        """Those of the settings that the trace has."""
        chosen = [name for name in self._config.counters if name in offered]
        for rank in self.ranks:
            rank.counters = tuple(chosen)
        return chosen

    def is_everyone(self, members: Sequence[int]) -> bool:
        return len(members) == len(self.ranks) and list(members) == list(range(len(members)))

    def note(self, notice: Notice) -> None:
        self._notices[notice.code] = notice

    def note_left_out(self, nanoseconds: int) -> None:
        if nanoseconds:
            self.note(Notice("left_out", "tracer", {"length": nanoseconds / 1e9}))

    def add_communicator(self, key: int, members: Sequence[int]) -> None:
        for place, rank in enumerate(members):
            self.ranks[rank].known_communicators[key] = len(members), place

    def trace(self, format: str, batches: Iterator[Batch]) -> Trace:
        recording = Recording(self.ranks, batches, self._config.clustering.min_burst)
        return Trace(format, self._name, recording, self._site_names, self._notices)
