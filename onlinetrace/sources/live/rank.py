"""A rank's shared memory, as the agent sees it."""

import mmap
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlinetrace.arrays import table
from onlinetrace.model import records
from onlinetrace.model.source import Stream
from onlinetrace.model.spans import PARALLEL_REGION, Teams
from onlinetrace.sources.live import clock, processor
from onlinetrace.sources.live.labels import Labels
from onlinetrace.sources.live.mapped_files import EVERY_KIND, mappings_of
from onlinetrace.sources.live.spans import LaneSpans
from onlinetrace.sources.live.tasks import Scheduled, program_of, scheduled_seconds, thread_times
from onlinetrace.sources.live.thread import ThreadMemory, entries


class RankMemory:
    """A `Source`: a read-only view of one rank's memfd, which stays readable after the rank has gone.

    It takes `fd` over and closes it, unless it raises ValueError: the memory is not this version's.
    """

    def __init__(self, fd: int) -> None:
        self._memory = mmap.mmap(fd, 0, prot=mmap.PROT_READ)
        self._header: NDArray[Any] = np.frombuffer(self._memory, records.HEADER, 1).reshape(())
        header = self._header
        if header["magic"] != records.MAGIC:
            raise ValueError("the rank's memory was not written by this version of the recorder")
        self.rank, self.size, self.pid = int(header["rank"]), int(header["size"]), int(header["pid"])
        if not 0 <= self.rank < self.size:
            raise ValueError(f"the rank's memory says that it is rank {self.rank} of {self.size}")
        self.init_ticks = int(header["init_ticks"])
        self.library = " ".join(header["library"].item().decode(errors="replace").split())
        self.counters: tuple[str, ...] = tuple(name.decode() for name in header["counters"] if name)
        self.program = program_of(self.pid)
        self._scheduled_before = scheduled_seconds(self.pid)
        self.memory_counter = processor.memory_counter()
        self._peers = entries(self._memory, header["peers"], records.PEER)
        self._threads = [ThreadMemory(self._memory, header, 0)]
        self.io, self.marks, self.teams = (
            Labels(self._memory, header, kind) for kind in records.Labelled if kind != records.Labelled.SPANS
        )
        self.spans = LaneSpans(self._memory, header)
        self._site_count, self._thread_count = header["site_count"], header["thread_count"]
        self._readings = header["threads"]["readings"], header["threads"]["late_readings"]
        self._texts: dict[int, str] = {}
        self._fd = fd

    def threads(self) -> list[ThreadMemory]:
        """The threads that have called MPI. The first initialised it, and the list only grows."""
        for thread in range(len(self._threads), min(int(self._thread_count), records.MAX_THREADS)):
            self._threads.append(ThreadMemory(self._memory, self._header, thread))
        return list(self._threads)

    def streams(self) -> list[Stream]:
        rings = [stream for thread in self.threads() for stream in (thread.events, thread.bursts)]
        return [*rings[:2], self.io, self.marks, self.teams, self.spans, *rings[2:]]

    def sites(self, since: int = 0) -> list[records.Site]:
        """The call sites from number `since` on. Read them after the records that refer to them."""
        count = int(self._site_count)
        rows = self._header["sites"][since:count].tolist() if count > since else []
        return [
            records.Site(id_, self._text(call), self._stack(first, depth), bool(python))
            for id_, call, first, depth, python in rows
        ]

    def communicators(self) -> dict[int, tuple[int, int]]:
        """Size and this rank's place, by communicator id. An intercommunicator has both groups."""
        rows = self._header["communicators"][: int(self._header["communicator_count"])].tolist()
        return {id_: (size, rank) for id_, size, rank in rows}

    def peer_bytes(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """World ranks, and the bytes sent or put to each so far."""
        peers = self._peers[: int(self._header["peers"]["head"])]
        return peers["rank"].copy(), peers["bytes"].copy()

    def message_counts(self) -> NDArray[np.int64]:
        return np.asarray(self._header["threads"]["messages"][: len(self.threads())].sum(axis=0))

    def notes(self) -> list[str]:
        """Warnings for the report, by code."""
        return [str(note.name).lower() for note in records.Note(int(self._header["notes"]))]

    @property
    def uses_mpi(self) -> bool:
        """A program that began without it may start it later."""
        return bool(self._header["library"].item())

    @property
    def exit_status(self) -> int | None:
        """Once it has called `exit`, or returned from `main`."""
        return int(self._header["exit_status"]) if self._header["has_exited"] else None

    @property
    def has_calls(self) -> bool:
        """Whether it has more events than its start and its exit."""
        return any(site.call not in ("process_start", "process_exit") for site in self.sites())

    @property
    def exited_at(self) -> int | None:
        """The time of its event `process_exit`, if it has one."""
        last = self._threads[0].events.last()
        is_exit = len(last) and self.sites(int(last["site"][0]))[0].call == "process_exit"
        return int(last["end"][0]) if is_exit else None

    def seconds_since_start(self, until: int | None = None) -> float:
        """Roughly, up to that time or else until now."""
        return ((until or clock.read()[0]) - self.init_ticks) / float(self._header["ticks_per_second"])

    def scheduled(self) -> Scheduled | None:
        """Of its first thread since recording began, or a little less."""
        before, now = self._scheduled_before, scheduled_seconds(self.pid)
        if not (before and now):
            return None
        # `before` is from a little after the start, and `cpu_clock` counts the other threads too.
        return Scheduled(now.ran - min(before.ran, self.cpu_clock[0]), now.waited - before.waited)

    def recorder_seconds(self) -> float:
        """An estimate of the time that recording has cost: counts, at the prices timed at start-up."""
        calls = sum(int(thread.edges()["count"].sum()) for thread in self.threads())
        return calls * float(self._header["call_seconds"]) + self.reading_seconds()

    def reading_seconds(self) -> float:
        """The part of that for reading CPU clocks and counters. A late reading is one system call in place of three."""
        whole, late = (sum(counts.tolist()) for counts in self._readings)
        return (whole + late / 3) * float(self._header["reading_seconds"])

    @property
    def team_size(self) -> int:
        """That of its largest OpenMP team, or 0."""
        return int(self._header["team_size"])

    def parallel_regions(self) -> Teams | None:
        if not (size := self.team_size):
            return None
        labels = self.teams.totals()
        totals = self._header["parallels"][: len(labels)]
        sums = {name: totals[name] for name in records.PARALLEL.names or ()}
        regions = table(
            PARALLEL_REGION, key=self.teams.keys, count=labels["count"], time=labels["ticks"], **sums
        )
        return Teams(size, regions, dict(self.teams.texts))

    @property
    def cpu_clock(self) -> tuple[float, float]:
        """The CPU seconds of all its threads when recording began, and when it ended, or else 0."""
        return int(self._header["init_cpu"]) / 1e9, int(self._header["end_cpu"]) / 1e9

    @property
    def other_cpu(self) -> float:
        """The CPU seconds of the threads that are neither the main one nor OpenMP's."""
        return max(int(self._header["other_cpu"] - self._header["init_other_cpu"]), 0) / 1e9

    @property
    def reaped_cpu(self) -> tuple[float, float]:
        """The CPU seconds of the children that it had waited for when recording began, and when it ended, or else 0."""
        return int(self._header["init_children"]["cpu"]) / 1e9, int(self._header["end_children"]["cpu"]) / 1e9

    @property
    def reaped_peak(self) -> int:
        """Once recording has ended: the most bytes of any such child, or 0 unless one has set a record meanwhile."""
        first, last = (int(self._header[when]["peak_memory"]) for when in ("init_children", "end_children"))
        return last if last > first else 0

    def other_threads(self) -> list[tuple[str, float]]:
        """The name and CPU seconds of each of those that is still there."""
        known = {self.pid, *self._header["team_threads"].tolist()}
        return [named_time for thread, named_time in thread_times(self.pid).items() if thread not in known]

    def call_of(self, thread: int) -> records.Now | None:
        return self._threads[thread].now()

    def last_site(self) -> int:
        """The number of the site at which the first thread's latest call ended."""
        return int(self._threads[0].events.last()["site"].sum())

    def last_collectives(self) -> dict[int, tuple[int, int, int]]:
        """By communicator, the last collective that the rank is seen to have entered: its ordinal, site and root."""
        reached = dict.fromkeys(self.communicators(), (records.UNKNOWN_ORDINAL, 0, -1))
        for thread in self.threads():
            _, rows = thread.events.read(max(0, thread.events.head - _RECENT_EVENTS))
            rows = rows[np.isin(rows["op"], (records.Op.COLLECTIVE, records.Op.COLLECTIVE_START))]
            _, latest = np.unique(rows["comm"][::-1], return_index=True)
            for comm, *last in rows[::-1][latest][["comm", "ordinal", "site", "peer"]].tolist():
                reached[comm] = max((last[0], last[1], last[2]), reached.get(comm, (-1, 0, -1)))
        return reached

    @property
    def python(self) -> NDArray[Any]:
        """A `records.PYTHON`."""
        return np.array(self._header["python"])

    def ask_for(self, wish: records.Asked) -> None:
        os.pwrite(self._fd, np.int64(wish).tobytes(), _ASKED_AT)

    def resident_bytes(self) -> int:
        """How much of the shared memory has been touched."""
        return os.fstat(self._fd).st_blocks * 512

    def is_left_by_exec(self) -> bool:
        """The process has other memory, and not this. One that is ending has none."""
        mappings, inode = mappings_of(self.pid, EVERY_KIND), b" %d" % os.fstat(self._fd).st_ino
        return bool(mappings) and not any(
            mapping.inode.endswith(inode) and mapping.path.startswith("/memfd:") for mapping in mappings
        )

    def close(self) -> None:
        """Let go of the memory. It is unmapped once no ThreadMemory or Ring of it is left either."""
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1
            del self._memory, self._header, self._peers, self._threads, self._site_count, self._thread_count
            del self.io, self.marks, self.teams, self.spans, self._readings

    def _stack(self, first: int, depth: int) -> tuple[records.StackFrame, ...]:
        rows = self._header["frames"][first : first + depth].tolist()
        return tuple(
            records.StackFrame(self._text(module), offset, bool(own)) for offset, module, own in rows
        )

    def _text(self, offset: int) -> str:
        if offset not in self._texts:
            start = _TEXT_AT + offset
            self._texts[offset] = os.fsdecode(self._memory[start : self._memory.find(b"\0", start)])
        return self._texts[offset]


_TEXT_AT = records.HEADER.itemsize - records.TEXT_BYTES
_ASKED_AT = dict(records.HEADER.fields or ())["asked"][1]
_RECENT_EVENTS = 4096
