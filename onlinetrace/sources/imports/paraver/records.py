"""The lines of a .prv file as tables, a block at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from onlinetrace.arrays import Array, Columns, run_starts
from onlinetrace.errors import InputError
from onlinetrace.sources.imports.files import blocks
from onlinetrace.sources.imports.paraver.header import Header
from onlinetrace.sources.imports.trace import LONGEST, Progress

LONGEST_LINE = 1 << 24
_MOST_DIGITS = 18
_STATE, _EVENT, _MESSAGE = b"123"
# Comments, intercommunicators, and the old records of collectives, as in Paraver.
_PASSED_OVER = list(b"#i4\n")
_DAMAGED = "The file is cut or damaged; copy or merge it again."
_UNSORTED = "Records must be in order of time, and each there once. Merge or sort the trace again."


class Block(NamedTuple):
    """Times are nanoseconds. A `lane` is a thread's number in the whole job."""

    states: Columns  # lane, start, end, state
    events: Columns  # lane, time, type, value
    messages: Columns  # lane, time, receiver (a lane), posted, arrived, bytes, tag
    communicators: list[tuple[int, int, Array]]  # each one's program, id and ranks


def whole_lines(path: Path, done: Progress) -> Iterator[tuple[int, bytes]]:
    """The number of the first, and some lines that each end in a line feed."""
    number, rest = 1, b""
    for block in blocks(path, done):
        text, feed, rest = (rest + block).rpartition(b"\n")
        if len(rest) > LONGEST_LINE:
            raise InputError(
                f"{path}, line {number:,}: it is over {LONGEST_LINE >> 20} MB long. Is the file damaged?"
            )
        if feed:
            yield number, text + feed
            number += text.count(b"\n") + 1
    if rest.strip():
        yield number, rest + b"\n"


class Parser:
    """Only events of the `wanted` types are read. Those have eight digits, and are looked up as one word of bytes."""

    def __init__(self, path: Path, header: Header, wanted: list[int]) -> None:
        self._path, self._header, types = path, header, np.unique(wanted)
        words = np.frombuffer(b"".join(b"%08d" % kind for kind in types), "<u8")
        size = len(words)
        while len(np.unique(words % np.uint64(size))) < len(words):  # until each word has a slot to itself
            size += 1
        self._slot_words, self._slot_types = np.ones(size, np.uint64), np.zeros(size, np.int64)
        self._slot_words[words % np.uint64(size)], self._slot_types[words % np.uint64(size)] = words, types
        self._tasks = np.array([len(program) for program in header.programs])
        self._threads = np.concatenate(header.programs)
        self._first_rank, self._first_lane = (
            np.cumsum(counts) - counts for counts in (self._tasks, self._threads)
        )
        self.latest = 0  # the latest time in any record so far
        # The start of each lane's latest state, and the time of its latest event.
        self._last_state, self._last_event = np.full((2, self._threads.sum()), -1)
        self._block_starts = [0, 0]  # the latest event's time before the last block, and before this one

    def parse(self, number: int, text: bytes) -> Block:
        for blank in b"\r", b" ", b"\t":
            text = text.replace(blank, b"") if blank in text else text
        data = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero((data == ord(":")) | (data == ord("\n")))
        lasts = np.flatnonzero(data[ends] == ord("\n"))
        offsets = np.append(0, ends - np.arange(len(ends))).astype(np.int32)
        packed = text.translate(None, b":\n") + bytes(8)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(packed)]
        self._words, self._lengths = pa.Array.from_buffers(pa.binary(), len(ends), buffers), np.diff(offsets)
        self._number, self._firsts = number, np.append(0, lasts[:-1] + 1)
        firsts, fields = self._firsts, lasts + 1 - self._firsts
        kind = data[np.append(0, ends[lasts[:-1]] + 1)]
        is_record = (self._lengths[firsts] == 1) & (
            (kind == _STATE) & (fields == 8)
            | (kind == _EVENT) & (fields >= 8) & (fields % 2 == 0)
            | (kind == _MESSAGE) & (fields == 15)
            | (kind == ord("c")) & (fields >= 4)
        )
        self._check(firsts, is_record | np.isin(kind, _PASSED_OVER), "is no whole record")
        states, messages = firsts[kind == _STATE], firsts[kind == _MESSAGE]
        start, end = self._time(states + 5), self._time(states + 6)
        self._check(states, start <= end, "ends before it begins")
        events = firsts[kind == _EVENT]
        state_lane, event_lane, time = self._lane(states + 2), self._lane(events + 2), self._time(events + 5)
        lasting = start < end
        self._check_order(states[lasting], state_lane[lasting], start[lasting], self._last_state, 1)
        self._check_order(events, event_lane, time, self._last_event, 0)
        # Threads may be a little ahead of one another, but their calls are put together a block at a time.
        self._check(
            events, time >= self._block_starts[0], "is far earlier than other threads' lines", _UNSORTED
        )
        self._block_starts = [self._block_starts[1], int(time.max(initial=self._block_starts[1]))]
        self.latest = max(self.latest, int(end.max(initial=0)), self._block_starts[1])
        lines = zip(firsts[kind == ord("c")].tolist(), fields[kind == ord("c")].tolist(), strict=True)
        return Block(
            {"lane": state_lane, "start": start, "end": end, "state": self._numbers(states + 7)},
            self._events(events, (fields[kind == _EVENT] - 6) // 2, event_lane, time, packed, offsets),
            {
                "lane": self._lane(messages + 2),
                "time": self._time(messages + 5),
                "receiver": self._lane(messages + 8),
                "posted": self._time(messages + 11),
                "arrived": self._time(messages + 12),
                "bytes": self._numbers(messages + 13).clip(0, 1 << 48),
                "tag": self._numbers(messages + 14).astype(np.int32),
            },
            [self._communicator(first, count) for first, count in lines],
        )

    def _check_order(self, at: Array, lane: Array, time: Array, last: Array, least_step: int) -> None:
        """Of each lane's records. `last` has each lane's latest time, and is brought up to date."""
        order = np.argsort(lane.astype(np.int16), kind="stable")
        before = np.empty_like(time)
        before[order] = np.where(run_starts(lane[order]), last[lane[order]], np.roll(time[order], 1))
        self._check(at, time >= before + least_step, "is out of order, or repeats an earlier line", _UNSORTED)
        np.maximum.at(last, lane, time)

    def _events(
        self, firsts: Array, pairs: Array, lane: Array, time: Array, packed: bytes, offsets: Array
    ) -> Columns:
        line = np.repeat(np.arange(len(firsts)), pairs)
        at = 2 * np.arange(len(line)) + (firsts + 6 - 2 * (np.cumsum(pairs) - pairs))[line]
        word = np.ndarray(len(packed) - 7, "<u8", packed, strides=(1,))[offsets[at]]
        slot = word % np.uint64(len(self._slot_words))
        kept = np.flatnonzero(self._slot_words[slot] == word)
        # A counter that could not be read has any 64 bits.
        kept = kept[(self._lengths[at[kept]] == 8) & (self._lengths[at[kept] + 1] <= _MOST_DIGITS)]
        return {
            "lane": lane[line[kept]],
            "time": time[line[kept]],
            "type": self._slot_types[slot[kept]],
            "value": self._numbers(at[kept] + 1),
        }

    def _communicator(self, first: int, fields: int) -> tuple[int, int, Array]:
        """Without tasks that its program lacks. Extrae has written -1, and those of another program."""
        at = np.arange(first + 1, first + fields)
        numbers = self._numbers(at)
        program, tasks = int(numbers[0]) - 1, numbers[3:] - 1
        self._check_listed(at[:1], numbers[:1] - 1, len(self._tasks), "program")
        tasks = tasks[(tasks >= 0) & (tasks < self._tasks[program])]
        return program, int(numbers[1]), self._first_rank[program] + tasks

    def _numbers(self, at: Array) -> Array:
        words = self._words.take(pa.array(at))
        try:
            return np.asarray(words.view(pa.string()).cast(pa.int64()))
        except (pa.ArrowInvalid, UnicodeDecodeError):
            is_number = pc.match_substring_regex(words, rf"^-?[0-9]{{1,{_MOST_DIGITS}}}$")
            self._refuse(at[np.argmin(np.asarray(is_number))], "has a field that is no number")

    def _time(self, at: Array) -> Array:
        times = self._numbers(at)
        inside = (times >= 0) & (times < LONGEST // self._header.unit)
        self._check(at, inside, "has a time outside any trace")
        return np.asarray(times * self._header.unit)

    def _lane(self, at: Array) -> Array:
        program, task, thread = (self._numbers(at + field) - 1 for field in range(3))
        self._check_listed(at, program, len(self._tasks), "program")
        self._check_listed(at, task, self._tasks[program], "task")
        rank = self._first_rank[program] + task
        self._check_listed(at, thread, self._threads[rank], "thread")
        return np.asarray(self._first_lane[rank] + thread)

    def _check_listed(self, at: Array, numbers: Array, count: Array | int, noun: str) -> None:
        self._check(at, (numbers >= 0) & (numbers < count), f"names a {noun} that the header lacks")

    def _check(self, at: Array, sound: Array, fault: str, remedy: str = _DAMAGED) -> None:
        if not sound.all():
            self._refuse(at[np.argmin(sound)], fault, remedy)

    def _refuse(self, word: int, fault: str, remedy: str = _DAMAGED) -> NoReturn:
        line = self._number + int(np.searchsorted(self._firsts, word, "right")) - 1
        raise InputError(f"{self._path}, line {line:,}: it {fault}. {remedy}")
