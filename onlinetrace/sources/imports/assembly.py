"""Puts a trace's calls, the ends of its messages and its counter readings together as events.

A `lane` is a thread's number in the whole job. Each batch is held back until the next has come, since a message
or a reading may be written a little after its call.
"""

from collections.abc import Sequence

import numpy as np

from onlinetrace.arrays import Array, join, look_up, mix, run_starts, sum_by_key, table
from onlinetrace.errors import InputError
from onlinetrace.model import records
from onlinetrace.model.calls import CallInfo, call_info
from onlinetrace.model.notices import Notice
from onlinetrace.model.records import Flag, Op
from onlinetrace.sources.imports.left_out import LeftOut
from onlinetrace.sources.imports.trace import LONGEST, TracedJob
from onlinetrace.sources.recording import MEASURED, Calls

# `polls` counts the failed ones that it stands for, with `between` them.
CALL = np.dtype([(name, "i8") for name in ("lane", "start", "end", "site", "polls", "between")])
# What the call at `time` did. `began` is a time in the call that made its request, or -1.
PART = np.dtype([(name, "i8") for name in ("lane", "time", "op", "peer", "tag", "comm", "bytes", "began")])
# The counts since the thread's last reading.
READING = np.dtype([("lane", "i8"), ("time", "i8"), ("slot", "i8"), ("count", "i8")])
_COUNT = np.dtype([("key", "i8"), ("count", "i8")])
_NUMBERED = (Op.SEND, Op.RECV, Op.COLLECTIVE, Op.COLLECTIVE_START)
_REMEMBERED = 1 << 16  # calls, among which a request's is looked for


def on_axis(lane: Array, time: Array) -> Array:
    """Lanes lie end to end."""
    return np.asarray(lane * LONGEST + time)


def last_begun(calls: Array, lane: Array, time: Array) -> Array:
    """For each time on a lane, the last of the sorted calls that had begun. It may be of an earlier lane, or -1."""
    return np.searchsorted(on_axis(calls["lane"], calls["start"]), on_axis(lane, time), "right") - 1


class Assembly:
    """`threads` has each rank's number of them. It takes the trace's times, and gives them closed up."""

    def __init__(self, name: str, job: TracedJob, threads: Sequence[int], left_out: LeftOut) -> None:
        self.left_out = left_out
        self.rank = np.repeat(np.arange(len(threads)), threads)
        self.first_lane = np.cumsum(threads) - threads
        self.thread = np.arange(len(self.rank)) - self.first_lane[self.rank]
        self.since = np.zeros(len(self.rank), np.int64)  # when each lane's first burst began
        self._name, self._job = name, job
        self._calls, self._parts, self._readings = np.zeros(0, CALL), np.zeros(0, PART), np.zeros(0, READING)
        self._ordinals, self._counts = np.zeros(0, np.int64), np.zeros(0, _COUNT)
        self._rows, self._last_end = np.zeros(len(self.rank), np.int64), np.full(len(self.rank), -1)
        self._earlier = np.zeros((2, 0), np.int64)  # the axis and the row of the latest calls
        self._horizon = self._lost = 0

    def add(self, calls: Array, parts: Array, readings: Array, horizon: int) -> list[Calls]:
        """Nothing that comes later has an earlier time than `horizon`, or not by much."""
        self._calls = join([self._calls, calls])
        self._parts = join([self._parts, parts])
        self._ordinals = np.append(self._ordinals, self._number(parts))
        self._readings = join([self._readings, readings])
        until, self._horizon = self._horizon, horizon
        return self._release(until)

    def finish(self, ends: Array) -> list[Calls]:
        """Each rank's first thread ends at its lane's time."""
        if not self.left_out.close_up(ends).any():
            raise InputError(
                f"{self._name} shows nothing of the application: at every moment, some rank was starting or not "
                "being traced. Trace a stretch in all ranks."
            )
        ends = np.maximum(ends, self._last_end)
        np.maximum.at(ends, self._calls["lane"], self._calls["end"])
        times = ends[self.first_lane]
        exits = table(CALL, lane=self.first_lane, start=times, end=times, site=self._job.exit_site)
        self._calls = np.concatenate([self._calls, exits])
        released = self._release(LONGEST)
        if lost := self._lost + len(self._parts):
            self._job.note(Notice("unpaired", "import", {"count": lost}))
        return released

    def _number(self, parts: Array) -> Array:
        """A message's place on its channel, or a collective's on its communicator."""
        is_message = np.isin(parts["op"], (Op.SEND, Op.RECV))
        channel = (parts[name] * is_message for name in ("op", "peer", "tag"))
        keys = mix(self.rank[parts["lane"]], parts["comm"], *channel)[: len(parts)]
        at = np.flatnonzero(np.isin(parts["op"], _NUMBERED) & (parts["comm"] > 0))
        at = at[np.argsort(keys[at], kind="stable")]
        keys, places = keys[at], np.arange(len(at))
        before = np.append(self._counts["count"], 0)[look_up(self._counts["key"], keys)]
        ordinals = np.full(len(parts), records.UNKNOWN_ORDINAL)
        ordinals[at] = before + places - np.maximum.accumulate(places * run_starts(keys))
        self._counts = sum_by_key([self._counts, table(_COUNT, key=keys, count=1)])
        return ordinals

    def _release(self, until: int) -> list[Calls]:
        known = self._calls[np.argsort(on_axis(self._calls["lane"], self._calls["start"]), kind="stable")]
        due = known["end"] < until
        calls, self._calls = known[due], known[~due]
        if not len(calls):
            return []
        firsts = run_starts(calls["lane"])
        previous_end = np.where(firsts, self._last_end[calls["lane"]], np.roll(calls["end"], 1))
        if (early := calls[calls["start"] < previous_end]).size:
            raise InputError(
                f"{self._name} is out of order: a call of rank {self.rank[early['lane'][0]]} begins at "
                f"{early['start'][0]:,} ns, before its last has ended. Merge or sort the trace again."
            )
        np.maximum.at(self._last_end, calls["lane"], calls["end"])
        events, first_row = self._events(calls, *self._parts_of(known, due))
        measured = np.zeros(len(events), MEASURED)
        measured["cpu"], measured["counters"] = records.UNKNOWN_CPU, records.UNKNOWN_COUNTER
        measured["counters"][first_row] = self._counts_of(calls, previous_end)
        lanes, cuts = calls["lane"][firsts], first_row[firsts][1:]
        places = (column[lanes].tolist() for column in (self.rank, self.thread))
        close_up = self.left_out.close_up
        events["start"], events["end"] = close_up(events["start"]), close_up(events["end"])
        events["between"] = np.minimum(events["between"], events["end"] - events["start"])
        since = close_up(self.since[lanes]).tolist()
        fields = zip(*places, np.split(events, cuts), np.split(measured, cuts), since, strict=True)
        return [Calls(*of_lane) for of_lane in fields]

    def _parts_of(self, known: Array, due: Array) -> tuple[Array, Array, Array]:
        """Those of the calls that are due, in order, with each one's call and ordinal."""
        parts = self._parts
        call = last_begun(known, parts["lane"], parts["time"])
        lanes = np.append(known["lane"], -1)
        follows_call, has_next = lanes[call] == parts["lane"], lanes[call + 1] == parts["lane"]
        is_inside = parts["time"] < np.maximum(known["end"], known["start"] + 1)[call]
        taken = follows_call & due[call] & (has_next | is_inside)
        lost = ~follows_call & has_next
        self._lost += int(lost.sum())
        at = np.flatnonzero(taken)
        at = at[np.lexsort((parts["op"][at], call[at]))]
        released = parts[at], (np.cumsum(due) - 1)[call[at]], self._ordinals[at]
        self._parts, self._ordinals = parts[~taken & ~lost], self._ordinals[~taken & ~lost]
        return released

    def _events(self, calls: Array, parts: Array, owner: Array, ordinals: Array) -> tuple[Array, Array]:
        """A row for each part, or for a call with none; and each call's first row."""
        counts = np.maximum(np.bincount(owner, minlength=len(calls)), 1)
        first_row, of_rows = np.cumsum(counts) - counts, np.repeat(calls, counts)
        ops = np.array([_plain_op(call_info(site.call)) for site in self._job.sites])[of_rows["site"]]
        events = table(
            records.EVENT,
            **{name: of_rows[name] for name in ("start", "end", "site", "between")},
            op=np.where(of_rows["polls"] > 0, Op.POLL, ops),
            count=np.maximum(of_rows["polls"], 1),
            flags=Flag.EXTRA,
            **dict.fromkeys(("peer", "tag", "ordinal"), -1),
        )
        events["flags"][first_row] = 0
        rows = first_row[owner] + np.arange(len(owner)) - np.searchsorted(owner, owner)
        for name in ("op", "peer", "tag", "comm", "bytes"):
            events[name][rows] = parts[name]
        events["ordinal"][rows] = ordinals
        numbers = (
            self._rows[of_rows["lane"]]
            + np.arange(len(of_rows))
            - np.searchsorted(of_rows["lane"], of_rows["lane"])
        )
        self._rows += np.bincount(of_rows["lane"], minlength=len(self._rows))
        made = self._requests(calls, numbers[first_row], parts)
        is_earlier = (made >= 0) & (made < numbers[first_row[owner]])
        events["link"][rows] = np.where(is_earlier, numbers[rows] - made, 0)
        return events, first_row

    def _requests(self, calls: Array, numbers: Array, parts: Array) -> Array:
        """The row of its lane at which each part's request was made, or -1."""
        new = np.stack([on_axis(calls["lane"], calls["start"]), numbers])
        both = np.concatenate([self._earlier, new], axis=1)
        self._earlier = both[:, -max(_REMEMBERED, len(calls)) :]
        at = np.flatnonzero((parts["began"] >= 0) & (parts["began"] < parts["time"]))
        made = np.full(len(parts), -1)
        if len(at):
            axis, row = both[:, np.argsort(both[0], kind="stable")]
            call = np.searchsorted(axis, on_axis(parts["lane"][at], parts["began"][at]), "right") - 1
            made[at] = np.where((call >= 0) & (axis[call] // LONGEST == parts["lane"][at]), row[call], -1)
        return made

    def _counts_of(self, calls: Array, previous_end: Array) -> Array:
        """In the burst before each call. A reading at a call's end is the call's own."""
        readings = self._readings
        taken = readings["time"] <= self._last_end[readings["lane"]]
        readings, self._readings = readings[taken], readings[~taken]
        starts = on_axis(calls["lane"], calls["start"])
        call = np.searchsorted(starts, on_axis(readings["lane"], readings["time"])).clip(max=len(calls) - 1)
        inside = (calls["lane"][call] == readings["lane"]) & (readings["time"] > previous_end[call])
        inside &= readings["time"] <= calls["start"][call]
        cells = (call * records.MAX_COUNTERS + readings["slot"])[inside]
        size = len(calls) * records.MAX_COUNTERS
        sums = np.bincount(cells, readings["count"][inside], size).clip(0, 2.0**62).astype(np.int64)
        was_read = np.bincount(cells, minlength=size) > 0
        return np.where(was_read, sums, records.UNKNOWN_COUNTER).reshape(len(calls), -1)


def _plain_op(call: CallInfo) -> Op:
    """Of a call that the trace says no more about."""
    if call.role == "receive" and not (call.blocking or call.persistent):
        return Op.POST
    return {"io": Op.IO, "one_sided": Op.RMA}.get(call.role, Op.NONE)
