"""The body of a .prv file: state, event and communication records, in order of time."""

from collections.abc import Iterator

import numpy as np

from onlinetrace.arrays import Array, Columns, bounds_passed, stable_order
from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.paraver.labels import Labels, numbered
from onlinetrace.export.paraver.tracks import TrackEvents
from onlinetrace.export.templates import Template, decimal, each, listed, pick, reordered, when
from onlinetrace.model import extrae
from onlinetrace.model.records import Op
from onlinetrace.store.layout import COUNTER_PREFIX
from onlinetrace.store.spill import Order

# A row writes its lines at three moments: these columns have their times.
MOMENTS = ("burst_start", "start", "end")
_USED = (
    "rank",
    "extra",
    "call",
    "op",
    "site",
    "cluster",
    "peer",
    "tag",
    "comm",
    "bytes",
    "partner",
    "count",
    "between",
)


class Records:
    def __init__(self, excerpt: Excerpt, labels: Labels) -> None:
        self._excerpt = excerpt
        self._origin = excerpt.origin
        self._rows: Columns = {}  # those of the batch that is being written
        self._times: dict[str, Template] = {}  # of their moments
        self._comms = np.array(sorted(excerpt.communicators))
        self._counters = {COUNTER_PREFIX + name: kind for name, (kind, _) in labels.counters.items()}
        objects = {
            (rank, thread): b":%d:1:%d:%d:"
            % (cpu, labels.tasks[rank], labels.threads[rank].index(thread) + 1)
            for (rank, thread), cpu in labels.cpus.items()
        }
        self._objects = listed([objects[rank, thread] for rank, thread, _ in excerpt.threads])
        self._tracks = TrackEvents(excerpt, objects)
        self._states = listed([b":%d\n" % state for _, state, _ in labels.calls])
        self._entries = listed([b":%d:%d" % (kind, value) for kind, _, value in labels.calls])
        self._exits = listed([b":%d:0" % kind for kind, _, _ in labels.calls])
        self._polls = np.array([extrae.poll_type(name) for name in excerpt.trace.calls])
        functions, lines = numbered(labels.functions), numbered(labels.lines)
        callers = [
            b":%d:%d:%d:%d" % (extrae.CALLER, functions[function], extrae.CALLER_LINE, lines[line])
            for function, line in zip(labels.functions, labels.lines, strict=True)
        ]
        self._callers = listed(callers)

    def batches(self) -> Iterator[tuple[Iterator[memoryview], float]]:
        """The text, batch by batch, with the fraction done."""
        trace, held, since, done = self._excerpt.trace, np.zeros(0, np.int64), self._origin, 0
        # Two batches are held at a time, of which one is being written.
        by_time = Order(len(trace), trace.rows["burst_start"].__getitem__, parts=2)
        for batch, until in zip(by_time, by_time.limits, strict=True):
            # A row is held for the next batch until its last moment is written.
            batch = np.insert(batch, np.searchsorted(batch, held), held)
            rows = self._rows = trace.take(batch, (*MOMENTS, *_USED, *self._counters))
            rows["thread"] = trace.thread_index(batch)
            self._times = {moment: decimal(rows[moment] - self._origin) for moment in MOMENTS}
            done += len(batch) - len(held)
            yield self._between(since, until), done / len(trace)
            held, since = batch[rows["end"] >= until], until

    def _between(self, since: int, until: int) -> Iterator[memoryview]:
        """Lines are made row by row, which is quickest, and then put in order."""
        count = len(self._rows["row"])
        track_times, track_lines = self._tracks.before(until)
        # A stable sort keeps a thread's own order where its times are equal, and puts the tracks last.
        times, numbers = np.empty((2, len(MOMENTS) * count + len(track_times)), np.int64)
        for index, moment in enumerate(MOMENTS):
            row_by_row = slice(index, len(MOMENTS) * count, len(MOMENTS))
            times[row_by_row], numbers[row_by_row] = (
                self._rows[moment],
                np.arange(index * count, (index + 1) * count),
            )
        first_track = len(MOMENTS) * count
        times[first_track:], numbers[first_track:] = track_times, np.arange(first_track, len(times))
        order = stable_order(times)[np.count_nonzero(times < since) : np.count_nonzero(times < until)]
        of_moments = ((lines, count) for lines in (self._burst(), self._entry(), self._exit()))
        return reordered(numbers[order], *of_moments, (track_lines, len(track_times)))

    def _burst(self) -> Template:
        """A counter's 0 at the start keeps the burst's count from being spread over what came before."""
        rows, head = self._rows, self._head("burst_start")
        marked = rows["cluster"] > 0
        marks = [_event(extrae.CLUSTER, rows["cluster"] + extrae.CLUSTER_OFFSET, rows["cluster"] > 0)]
        for name, kind in self._counters.items():
            marks.append(when(rows[name] >= 0, b":%d:0" % kind))
            marked |= rows[name] >= 0
        state = b"1", head, b":", self._times["start"], b":%d\n" % extrae.RUNNING
        return when(rows["start"] > rows["burst_start"], state, when(marked, b"2", head, *marks, b"\n"))

    def _entry(self) -> Template:
        rows = self._rows
        sends = (rows["op"] == Op.SEND) & (rows["partner"] >= 0)
        return when(~rows["extra"], self._call()), each(sends, self._message(np.flatnonzero(sends)))

    def _call(self) -> Template:
        rows = self._rows
        head, call, op, size = self._head("start"), rows["call"], rows["op"], rows["bytes"]
        collective = (
            (b":%d:" % extrae.SEND_SIZE, decimal(size)),
            _event(extrae.COMMUNICATOR, bounds_passed(self._comms, rows["comm"]), rows["comm"] > 0),
            when(rows["peer"] == rows["rank"], b":%d:1" % extrae.IS_ROOT),
        )
        return (
            (b"1", head, b":", self._times["end"], pick(self._states, call)),
            (
                b"2",
                head,
                pick(self._entries, call),
                pick(self._callers, self._excerpt.site_index(rows["site"])),
            ),
            when((op == Op.COLLECTIVE) | (op == Op.COLLECTIVE_START), collective),
            _event(extrae.IO_SIZE, size, op == Op.IO),
            _event(extrae.ONE_SIDED_SIZE, size, op == Op.RMA),
            when(rows["cluster"] > 0, b":%d:0" % extrae.CLUSTER),
            *(_event(kind, rows[name], rows[name] >= 0) for name, kind in self._counters.items()),
            b"\n",
        )

    def _message(self, sends: Array) -> Template:
        """The logical times are when the two calls began, and the physical ones when they ended."""
        rows, trace = self._rows, self._excerpt.trace
        receives = trace.take(rows["partner"][sends], ("request", "end"))
        posted = trace.rows["start"][np.where(receives["request"] >= 0, receives["request"], receives["row"])]
        arrived = np.maximum(receives["end"], rows["start"][sends])
        left = np.minimum(rows["end"][sends], arrived)
        return (
            (b"3", pick(self._objects, rows["thread"][sends]), decimal(rows["start"][sends] - self._origin)),
            (b":", decimal(left - self._origin)),
            (pick(self._objects, trace.thread_index(receives["row"])), decimal(posted - self._origin)),
            (b":", decimal(arrived - self._origin), b":", decimal(rows["bytes"][sends])),
            (b":", decimal(np.maximum(rows["tag"][sends], 0)), b"\n"),
        )

    def _exit(self) -> Template:
        rows = self._rows
        polls = rows["op"] == Op.POLL
        kind = self._polls[rows["call"][polls]]
        inside = rows["end"][polls] - rows["start"][polls] - rows["between"][polls]
        counts = each(polls, *((b":", decimal(n)) for n in (kind, rows["count"][polls], kind + 1, inside)))
        return when(~rows["extra"], b"2", self._head("end"), pick(self._exits, rows["call"]), counts, b"\n")

    def _head(self, moment: str) -> Template:
        return pick(self._objects, self._rows["thread"]), self._times[moment]


def _event(kind: int, values: Array, where: Array) -> Template:
    return when(where, b":%d:" % kind, decimal(values))
