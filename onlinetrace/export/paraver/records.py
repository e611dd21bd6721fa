"""The body of a .prv file: state, event and communication records, in order of time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from onlinetrace.arrays import Array, Columns, run_starts
from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.paraver.labels import Labels, numbered
from onlinetrace.export.paraver.tracks import TrackEvents
from onlinetrace.export.pieces import Pieces, decimal, flat, join, pick, spread
from onlinetrace.model import extrae
from onlinetrace.model.records import Op
from onlinetrace.store.layout import COUNTER_PREFIX
from onlinetrace.store.parquet import arrow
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
        self._comms = np.array(sorted(excerpt.communicators))
        self._counters = {COUNTER_PREFIX + name: kind for name, (kind, _) in labels.counters.items()}
        objects = {
            (rank, thread): b":%d:1:%d:%d:"
            % (cpu, labels.tasks[rank], labels.threads[rank].index(thread) + 1)
            for (rank, thread), cpu in labels.cpus.items()
        }
        self._objects = [objects[rank, thread] for rank, thread, _ in excerpt.threads]
        self._tracks = TrackEvents(excerpt, objects)
        self._states = [b":%d\n" % state for _, state, _ in labels.calls]
        self._entries = [b":%d:%d" % (kind, value) for kind, _, value in labels.calls]
        self._exits = [b":%d:0" % kind for kind, _, _ in labels.calls]
        self._polls = np.array([extrae.poll_type(name) for name in excerpt.trace.calls])
        functions, lines = numbered(labels.functions), numbered(labels.lines)
        self._callers = [
            b":%d:%d:%d:%d" % (extrae.CALLER, functions[function], extrae.CALLER_LINE, lines[line])
            for function, line in zip(labels.functions, labels.lines, strict=True)
        ]

    def batches(self) -> Iterator[tuple[memoryview, float]]:
        """The text, piece by piece, with the fraction done."""
        trace, written = self._excerpt.trace, 0
        for numbers in Order(len(MOMENTS) * len(trace), self._times):
            row, moment = np.divmod(numbers, len(MOMENTS))
            new = run_starts(row)
            self._rows = trace.take(row[new], (*MOMENTS, *_USED, *self._counters))
            self._rows["thread"] = trace.thread_index(row[new])
            at = np.cumsum(new) - 1
            # A stable sort keeps a thread's own order where its times are equal.
            order = np.argsort(np.stack([self._rows[name] for name in MOMENTS])[moment, at], kind="stable")
            at, moment = at[order], moment[order]
            writers = (self._burst, self._entry, self._exit)
            lines = pa.concat_arrays([write(at[moment == i]) for i, write in enumerate(writers)])
            back = np.argsort(np.argsort(moment.astype(np.int8), kind="stable"), kind="stable")
            written += len(numbers)
            times = np.stack([self._rows[name] for name in MOMENTS])[moment, at]
            more_times, more = self._tracks.until(int(times[-1]))
            places = np.searchsorted(times, more_times, "right")
            back = np.insert(back, places, len(lines) + np.arange(len(more)))
            yield (
                flat(pa.concat_arrays([lines, more]).take(arrow(back))),
                written / (len(MOMENTS) * len(trace)),
            )

    def _times(self, span: slice) -> Array:
        """The times of some moments, which are numbered row by row."""
        first, skipped = divmod(span.start, len(MOMENTS))
        rows = slice(first, span.stop // len(MOMENTS) + 1)
        times = np.stack([self._excerpt.rows[name][rows] for name in MOMENTS], axis=1).ravel()
        return times[skipped : skipped + span.stop - span.start]

    def _burst(self, at: Array) -> Pieces:
        """A counter's 0 at the start keeps the burst's count from being spread over what came before."""
        rows = self._rows
        real = rows["start"][at] > rows["burst_start"][at]
        at = at[real]
        head = self._head(at, "burst_start")
        cluster = rows["cluster"][at]
        marked, marks = cluster > 0, [_event(extrae.CLUSTER, cluster + extrae.CLUSTER_OFFSET, cluster > 0)]
        for name, kind in self._counters.items():
            marks.append(_event(kind, np.zeros_like(at), rows[name][at] >= 0))
            marked |= rows[name][at] >= 0
        events = spread(marked, join(b"2", head, *marks, b"\n").filter(arrow(marked)))
        return spread(
            real, join(b"1", head, b":", self._time(at, "start"), b":%d\n" % extrae.RUNNING, events)
        )

    def _entry(self, at: Array) -> Pieces:
        rows = self._rows
        calls, sends = ~rows["extra"][at], (rows["op"][at] == Op.SEND) & (rows["partner"][at] >= 0)
        return join(spread(calls, self._call(at[calls])), spread(sends, self._message(at[sends])))

    def _call(self, at: Array) -> Pieces:
        rows = self._rows
        head, call, op, size = self._head(at, "start"), rows["call"][at], rows["op"][at], rows["bytes"][at]
        collective = (op == Op.COLLECTIVE) | (op == Op.COLLECTIVE_START)
        return join(
            *(b"1", head, b":", self._time(at, "end"), pick(self._states, call)),
            *(
                b"2",
                head,
                pick(self._entries, call),
                pick(self._callers, self._excerpt.site_index(rows["site"][at])),
            ),
            _event(extrae.SEND_SIZE, size, collective),
            _event(
                extrae.COMMUNICATOR,
                np.searchsorted(self._comms, rows["comm"][at]) + 1,
                collective & (rows["comm"][at] > 0),
            ),
            _event(extrae.IS_ROOT, np.ones_like(at), collective & (rows["peer"][at] == rows["rank"][at])),
            _event(extrae.IO_SIZE, size, op == Op.IO),
            _event(extrae.ONE_SIDED_SIZE, size, op == Op.RMA),
            _event(extrae.CLUSTER, np.zeros_like(at), rows["cluster"][at] > 0),
            *(_event(kind, rows[name][at], rows[name][at] >= 0) for name, kind in self._counters.items()),
            b"\n",
        )

    def _message(self, at: Array) -> Pieces:
        """The logical times are when the two calls began, and the physical ones when they ended."""
        rows, trace = self._rows, self._excerpt.trace
        receives = trace.take(rows["partner"][at], ("request", "end"))
        posted = trace.rows["start"][np.where(receives["request"] >= 0, receives["request"], receives["row"])]
        arrived = np.maximum(receives["end"], rows["start"][at])
        left = np.minimum(rows["end"][at], arrived)
        return join(
            *(b"3", self._head(at, "start"), b":", decimal(left - self._origin)),
            *(pick(self._objects, trace.thread_index(receives["row"])), decimal(posted - self._origin)),
            *(b":", decimal(arrived - self._origin), b":", decimal(rows["bytes"][at])),
            *(b":", decimal(np.maximum(rows["tag"][at], 0)), b"\n"),
        )

    def _exit(self, at: Array) -> Pieces:
        rows = self._rows
        calls = ~rows["extra"][at]
        at = at[calls]
        call, polls = rows["call"][at], rows["op"][at] == Op.POLL
        folds, kind = at[polls], self._polls[call[polls]]
        inside = rows["end"][folds] - rows["start"][folds] - rows["between"][folds]
        counts = join(
            *(part for n in (kind, rows["count"][folds], kind + 1, inside) for part in (b":", decimal(n)))
        )
        lines = join(b"2", self._head(at, "end"), pick(self._exits, call), spread(polls, counts), b"\n")
        return spread(calls, lines)

    def _head(self, at: Array, moment: str) -> Pieces:
        return join(pick(self._objects, self._rows["thread"][at]), self._time(at, moment))

    def _time(self, at: Array, moment: str) -> Pieces:
        return decimal(self._rows[moment][at] - self._origin)


def _event(kind: int, values: Array, where: Array) -> Pieces:
    return spread(where, join(b":%d:" % kind, decimal(values[where])))
