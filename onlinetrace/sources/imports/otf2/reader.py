"""An archive's MPI calls. The library gives one event at a time, so each takes a turn of Python."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import _otf2
import numpy as np

from onlinetrace.config import Config
from onlinetrace.errors import InputError
from onlinetrace.model.calls import call_info
from onlinetrace.model.notices import Notice
from onlinetrace.model.records import WORLD, Op
from onlinetrace.sources.imports.assembly import CALL, PART, READING, Assembly
from onlinetrace.sources.imports.left_out import LeftOut
from onlinetrace.sources.imports.otf2.archive import Otf2Archive, Record, TooManyFilesError
from onlinetrace.sources.imports.otf2.definitions import Definitions
from onlinetrace.sources.imports.otf2.stoppages import Stoppages
from onlinetrace.sources.imports.trace import LONGEST, Progress, SourcePlace, Trace, TracedJob
from onlinetrace.sources.recording import Batch

_DEEPEST = 10_000  # nesting of regions
_LARGEST = 1 << 48  # bytes of a message, so that sums of them cannot overflow
# The library's own, and what records that make no sense lead to.
_DAMAGE = (_otf2.Error, LookupError, TypeError, ValueError, ArithmeticError)


class _OpenCall(NamedTuple):
    depth: int  # of its region
    start: int
    site: int
    failed_polls: int


@dataclass
class _Thread:
    lane: int
    rank: int
    first: int = -1
    now: int = 0
    stack: list[int] = field(default_factory=list)  # the open regions
    call: _OpenCall | None = None
    requests: dict[int, int] = field(default_factory=dict)  # when each one's call began
    counts: dict[str, int] = field(default_factory=dict)  # by counter


def open_otf2(path: Path, config: Config, done: Progress) -> Trace:
    try:
        reader = _Otf2Reader(path, config)
    except InputError:
        raise
    except _DAMAGE as error:
        raise _damaged(path, "its definitions", error) from None
    return reader.job.trace("otf2", reader.batches(done))


def _damaged(path: Path, where: str, cause: object) -> InputError:
    return InputError(
        f"{path} is cut or damaged in {where}: {cause}. Copy it again, with {path.stem}.def and the folder {path.stem}."
    )


class _Otf2Reader:
    def __init__(self, path: Path, config: Config) -> None:
        self._path, self._archive = path, Otf2Archive(path)
        known = self._known = Definitions(self._archive.definitions)
        counts = list(map(len, known.ranks))
        self.job = job = TracedJob(path.absolute().parent.name, counts, config)
        self._assembly = Assembly(str(path), job, counts, LeftOut())
        locations = (location for of_rank in known.ranks for location in of_rank)
        self._threads = {
            key: _Thread(lane, int(self._assembly.rank[lane])) for lane, key in enumerate(locations)
        }
        if known.has_more_lanes:
            job.note(Notice("openmp", "otf2"))
        for rank in job.ranks:
            rank.library = "MPI" * known.has_mpi
        job.add_communicator(WORLD, range(len(counts)))
        self._communicators: dict[tuple[int, int], tuple[int, list[int]]] = {}
        self._counters = job.counters([name for members in known.metrics.values() for name, _ in members])
        self._origin: int | None = None
        self._stoppages = Stoppages(self._assembly.left_out)
        self._finalising: set[int] = set()  # the lanes that have entered MPI_Finalize
        self._batch_start = 0
        self._calls, self._parts, self._readings = list[Record](), list[Record](), list[Record]()
        self._handlers: dict[str, Callable[..., None]] = {
            "Enter": self._enter,
            "Leave": self._leave,
            **dict.fromkeys(("MpiSend", "MpiIsend"), self._send),
            **dict.fromkeys(("MpiRecv", "MpiIrecv"), self._receive),
            **dict.fromkeys(("MpiIrecvRequest", "NonBlockingCollectiveRequest"), self._request),
            "MpiIsendComplete": self._sent,
            **dict.fromkeys(("MpiCollectiveEnd", "NonBlockingCollectiveComplete"), self._collective),
            "Metric": self._metric,
            "BufferFlush": self._flush,
            "MeasurementOnOff": self._switch,
        }

    def batches(self, done: Progress) -> Iterator[Batch]:
        archive, expected = self._archive, sum(self._known.events.values())
        try:
            for records in archive.events(self._known.events, self._handlers):
                self._follow(records)
                done(archive.events_read / max(expected, archive.events_read))
                yield self._batch()
        except InputError:
            raise
        except TooManyFilesError as error:
            raise InputError(
                f"{self._path} needs a file open for each of its {len(self._threads):,} threads, and only {error} "
                "are allowed. Raise `ulimit -Hn`."
            ) from None
        except _DAMAGE as error:
            raise _damaged(self._path, "its events", error) from None
        finally:
            archive.close()
        if not self._stoppages.now:
            raise InputError(
                f"{self._path} has no events of a CPU's thread. Give a trace, and not a profile."
            )
        self.job.note_left_out(self._stoppages.tracer_time)
        ends = np.array([thread.now for thread in self._threads.values()])
        for thread in self._threads.values():
            while thread.stack:
                self._leave(thread)
        yield self._batch(last=True)
        yield self._assembly.finish(ends)

    def _follow(self, records: list[Record]) -> None:
        for kind, location, ticks, fields in records:
            self._origin = ticks if self._origin is None else self._origin
            thread, time = self._threads[location], self._nanoseconds(ticks)
            if time < self._stoppages.now:
                raise ValueError(f"in {location}.evt, time runs backwards at {thread.now / 1e9:.6f} s")
            if time >= LONGEST:
                raise InputError(f"{self._path} lasts over 78 hours. Trace a shorter stretch.")
            self._stoppages.advance(time)
            thread.first, thread.now = time if thread.first < 0 else thread.first, time
            self._handlers[kind](thread, *fields)

    def _nanoseconds(self, ticks: int) -> int:
        return (ticks - (self._origin or 0)) * 10**9 // self._known.rate

    def _flush(self, _: _Thread, stop: int) -> None:
        self._stoppages.flushing_until = max(self._stoppages.flushing_until, self._nanoseconds(stop))

    def _switch(self, thread: _Thread, mode: Any) -> None:
        if mode == _otf2.MEASUREMENT_OFF:
            self._stoppages.switched_off.add(thread.lane)
        else:
            self._stoppages.switched_off.discard(thread.lane)

    def _batch(self, last: bool = False) -> Batch:
        calls, parts = np.array(self._calls, CALL), np.array(self._parts, PART)
        readings = np.array(self._readings, READING)
        # MPI matches operations in the order of their posting, and the trace tells of them as they complete. So
        # those that follow an open request wait for it, though only for one batch.
        posted = np.where(parts["began"] >= 0, parts["began"], parts["time"])
        open_since = [
            min((time for time in thread.requests.values() if time >= self._batch_start), default=LONGEST)
            for thread in self._threads.values()
        ]
        waits = (posted > np.array(open_since)[parts["lane"]]) & (not last)
        self._calls, self._parts, self._readings = [], parts[waits].tolist(), []
        parts = parts[~waits][np.argsort(posted[~waits], kind="stable")]
        self._batch_start = max(thread.now for thread in self._threads.values())
        self._assembly.since = np.array([max(thread.first, 0) for thread in self._threads.values()])
        return self._assembly.add(calls, parts, readings, self._batch_start)

    def _enter(self, thread: _Thread, region: int, notes: dict[int, int]) -> None:
        """A call's place is its source line if it has one, or else the regions around it."""
        known = self._known
        if region in known.calls and not thread.call:
            places = [known.places[notes[key] & 0xFFFFFFFF] for key in known.place_attributes & notes.keys()]
            around = (SourcePlace(known.regions[outer]) for outer in thread.stack[:-3:-1])
            site = self.job.site(known.calls[region], *(places or around))
            polls = min(notes.get(known.polls_attribute, 0), 1 << 31)
            thread.call = _OpenCall(len(thread.stack), thread.now, site, polls)
            self._note_start_or_end(thread, known.calls[region])
        thread.stack.append(region)
        if len(thread.stack) > _DEEPEST:
            raise InputError(
                f"{self._path} has regions of rank {thread.rank} nested over {_DEEPEST:,} deep. "
                "Filter the recursive function out, and trace again."
            )

    def _note_start_or_end(self, thread: _Thread, call: str) -> None:
        """MPI's start and end are no part of a run. But waiting in MPI_Finalize for a rank that still works is."""
        pattern = call_info(call).pattern
        if pattern == "begin":
            self._stoppages.starting_or_ending.add(thread.lane)
        elif pattern == "end":
            self._finalising.add(thread.lane)
            if len(self._finalising) == len(self.job.ranks):
                self._stoppages.starting_or_ending |= {
                    other.lane for other in self._threads.values() if other.call
                }

    def _leave(self, thread: _Thread, *_: int) -> None:
        del thread.stack[-1:]
        if (call := thread.call) and call.depth == len(thread.stack):
            self._calls.append((thread.lane, call.start, thread.now, call.site, call.failed_polls, 0))
            thread.call = None
            self._stoppages.starting_or_ending.discard(thread.lane)

    def _communicator(self, comm: int, thread: _Thread) -> tuple[int, list[int]]:
        """Its id and its ranks. An intercommunicator has none."""
        if (members := self._known.communicators.get(comm)) is None:
            return 0, []
        key, ranks = (comm, -1 if members else thread.rank), members or [thread.rank]
        if key not in self._communicators:
            is_world = self.job.is_everyone(ranks) and all(
                number != WORLD for number, _ in self._communicators.values()
            )
            self._communicators[key] = WORLD if is_world else WORLD + 1 + len(self._communicators), ranks
            self.job.add_communicator(*self._communicators[key])
        return self._communicators[key]

    def _add(
        self, thread: _Thread, op: Op, peer: int, comm: int, tag: int, size: int, began: int = -1
    ) -> None:
        """The start of a collective is known only at its end, and belongs to the call that `began` it."""
        if thread.call:
            key, ranks = self._communicator(comm, thread)
            peer = ranks[peer] if 0 <= peer < len(ranks) else -1
            time = began if op == Op.COLLECTIVE_START else thread.call.start
            if peer >= 0 or op not in (Op.SEND, Op.RECV):
                self._parts.append((thread.lane, time, op, peer, tag, key, min(size, _LARGEST), began))

    def _request(self, thread: _Thread, request: int) -> None:
        if thread.call:
            thread.requests[request] = thread.call.start

    def _send(
        self, thread: _Thread, peer: int, comm: int, tag: int, size: int, request: int | None = None
    ) -> None:
        self._add(thread, Op.SEND, peer, comm, tag, size)
        if request is not None:
            self._request(thread, request)

    def _receive(self, thread: _Thread, peer: int, comm: int, tag: int, size: int, request: int = -1) -> None:
        self._add(thread, Op.RECV, peer, comm, tag, size, thread.requests.pop(request, -1))

    def _sent(self, thread: _Thread, request: int) -> None:
        self._add(thread, Op.SEND_DONE, -1, -1, -1, 0, thread.requests.pop(request, -1))

    def _collective(
        self, thread: _Thread, _: Any, comm: int, root: Any, sent: int, __: int, request: int | None = None
    ) -> None:
        root = int(getattr(root, "value", root))
        if request is None:
            self._add(thread, Op.COLLECTIVE, root, comm, -1, sent)
        elif (began := thread.requests.pop(request, -1)) >= 0:
            self._add(thread, Op.COLLECTIVE_START, root, comm, -1, sent, began)
            self._add(thread, Op.COLLECTIVE_DONE, root, comm, -1, 0, began)

    def _metric(self, thread: _Thread, metric: int, values: list[int]) -> None:
        for (name, is_total), value in zip(self._known.metrics.get(metric, ()), values, strict=False):
            if name in self._counters:
                count = min(max(value - thread.counts.get(name, 0) * is_total, 0), 1 << 62)
                thread.counts[name] = value
                self._readings.append((thread.lane, thread.now, self._counters.index(name), count))
