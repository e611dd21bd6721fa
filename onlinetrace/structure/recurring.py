"""Finds what one thread does only every so many iterations: rare code, or a rare long burst in common code.

An iteration is one run of the thread's main burst. Pairs of sites are rows of its `records.EDGE` totals.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array, Columns, groups, look_up, quantiles, table
from onlinetrace.structure.pauses import RECURRING

_LONG = 3  # times the mean between the same sites; the machine's speed explains less
_LIKE_THE_REST = 4  # long bursts shorter than their kind by this factor are noise, unless they come on time
_FEW = 64  # counts alone give a period to one part in the count, so below this every burst is noted
_COMMON = 0.6  # code that runs in more of the iterations than this does not recur: it is the loop
_OUTER = 5  # code that branches off a site which runs so much more often leaves an outer loop
_LEAST_PERIOD = 2
_SLACK = 0.05  # of a period, for occasions to be evenly spaced
_MOST_MARKS, _MOST_NOTED, _MOST_TRIED = 64, 4096, 24
_NOTED = np.dtype([("row", "i4"), ("event", "i8"), ("length", "f8"), ("weight", "f8"), ("long", "?")])


class RecurringPart(NamedTuple):
    """`time` is in nanoseconds. It is mostly spent at `row`: in its call, or else in its burst."""

    every: float
    occasions: int
    time: float
    row: int
    in_call: bool


class Occasions:
    """One thread's counts at the ends of windows, and its notable bursts. Both are bounded."""

    def __init__(self) -> None:
        self._marks: list[tuple[int, Array]] = [(0, np.zeros(0))]
        self._noted = np.zeros(0, _NOTED)

    @property
    def long_time(self) -> float:
        return float(self._noted["length"] @ (self._noted["weight"] * self._noted["long"]))

    def add(self, events: int, totals: Array, bursts: Columns, tick_length: float) -> None:
        """`bursts` has `pair` (see `pair_keys`), `event`, `wall`, `weight` and `duration`, without preemption."""
        self._marks.append((events, totals["count"].astype(float)))
        if len(self._marks) > _MOST_MARKS:
            del self._marks[1:-1:2]
        order = np.argsort(keys := pair_keys(totals))
        row = np.append(order, -1)[look_up(keys[order], bursts["pair"])]
        count = np.append(totals["count"], 0)[row]
        total = np.append(totals["burst_ticks"], 0)[row] * tick_length
        long = bursts["duration"] * count > _LONG * total
        new = table(
            _NOTED, row=row, event=bursts["event"], length=bursts["wall"], weight=bursts["weight"], long=long
        )
        self._noted = np.concatenate([self._noted, new[(row >= 0) & (long | (count <= _FEW))]])
        if len(self._noted) > _MOST_NOTED:
            old, recent = np.split(self._noted, [-_MOST_NOTED // 2])
            self._noted = np.concatenate([_summed(old), recent])

    def find(self, totals: Array, polling: Array, tick_length: float) -> list[RecurringPart]:
        """`polling` marks the rows with a poll at either end, whose counts tell of waiting."""
        counts = np.array([np.pad(count, (0, len(totals) - len(count))) for _, count in self._marks])
        events = np.array([events for events, _ in self._marks])
        times = totals["burst_ticks"] * tick_length, totals["call_ticks"] * tick_length
        loop = _Loop(totals, *times, events, counts, polling)
        if loop.iterations < 2 * RECURRING:
            return []
        parts = sorted(
            [*loop.rare_code(self._noted), *loop.long_bursts(self._noted)], key=lambda it: -it.time
        )
        return _joined(parts, list(loop.inner_code()))


def pair_keys(rows: Array) -> Array:
    return np.asarray(rows["previous"].astype(np.int64) << 16 | rows["site"])


class _Loop:
    def __init__(
        self, totals: Array, burst: Array, call: Array, events: Array, counts: Array, polling: Array
    ) -> None:
        count, site = np.maximum(totals["count"], 1), totals["site"]
        self._count, self._burst, self._call, self._events, self._counts = count, burst, call, events, counts
        self._previous = totals["previous"]
        # The logarithm keeps a long start-up or checkpoint from being taken for the loop.
        main = int(np.argmax(burst * np.log(count) * ~polling))
        # Rare code may come before or after the main burst, and so change either of its ends.
        alike = 2 * burst / count >= burst[main] / count[main]
        ticking = max(
            (alike & (end == end[main]) for end in (site, self._previous)), key=lambda rows: count[rows].sum()
        )
        self._clock = counts[:, ticking].sum(axis=1)
        self.iterations = float(self._clock[-1])

        self._common = count > _COMMON * self.iterations
        self._rare = ~self._common & ~polling & (count >= RECURRING)
        at_site = np.bincount(site, count, totals["previous"].max() + 1)
        at_ends = np.maximum(at_site[site], at_site[totals["previous"]])
        self._borders = at_ends > np.minimum(_COMMON * self.iterations, _OUTER * count)
        # Rare code that leads back into the loop may hold the burst that it would have run anyway.
        usual = np.zeros(len(at_site))
        np.maximum.at(usual, site, (burst + call) / count * self._common)
        self._extra = np.maximum(burst + call - count * usual[site], 0)

    def rare_code(self, noted: Array) -> Iterator[RecurringPart]:
        """The code by which the loop is left or rejoined."""
        for row in _largest(self._extra, self._rare & self._borders):
            events = noted["event"][noted["row"] == row]
            if every := self._spacing(events) if len(events) == self._count[row] else self._mean_spacing(row):
                yield self._with_last(self._at(row, every))

    def inner_code(self) -> Iterator[RecurringPart]:
        """Rare code within other rare code, which may run several times on each occasion."""
        return (self._at(row, 0) for row in _largest(self._extra, self._rare & ~self._borders))

    def long_bursts(self, noted: Array) -> Iterator[RecurringPart]:
        noted = noted[noted["long"] & self._common[noted["row"]]]
        times = np.bincount(noted["row"], noted["length"] * noted["weight"], len(self._count))
        for row in _largest(times, times > 0):
            bursts = noted[noted["row"] == row]
            typical = quantiles(bursts["length"], bursts["length"] * bursts["weight"], [0.5])[0]
            is_typical = _LIKE_THE_REST * bursts["length"] >= typical
            if not (every := self._spacing(bursts["event"][is_typical])):
                continue
            bursts = bursts[is_typical | self._are_due(bursts["event"], is_typical, every)]
            count, time = bursts["weight"].sum(), bursts["length"] @ bursts["weight"]
            usual = max(self._burst[row] - time, 0) / max(self._count[row] - count, 1)
            yield self._with_last(RecurringPart(every, round(count), float(time - count * usual), row, False))

    def _are_due(self, events: Array, is_occasion: Array, every: float) -> Array:
        """Whether each event is a whole number of periods from the occasion before it, or from the first."""
        iteration = np.interp(events, self._events, self._clock)
        occasions = iteration[is_occasion & (events >= 0)]
        gap = iteration - occasions[np.maximum(np.searchsorted(occasions, iteration) - 1, 0)]
        periods = np.round(gap / every)
        return np.asarray((events >= 0) & (periods != 0) & _is_on_time(gap - periods * every, every))

    def _at(self, row: int, every: float) -> RecurringPart:
        in_call = bool(self._call[row] > self._burst[row])
        return RecurringPart(every, int(self._count[row]), float(self._extra[row]), row, in_call)

    def _with_last(self, part: RecurringPart) -> RecurringPart:
        """An occasion in the last iteration ends at the call after the loop."""
        times = (self._burst + self._call)[(self._count == 1) & (self._previous == self._previous[part.row])]
        like = times[np.abs(np.log((times + 1) * part.occasions / (part.time + 1))) < np.log(_LIKE_THE_REST)]
        is_due = self.iterations >= (part.occasions + 1) * part.every * (1 - _SLACK / part.occasions)
        if not (len(like) and is_due):
            return part
        return part._replace(occasions=part.occasions + 1, time=part.time + float(like[0]))

    def _spacing(self, events: Array) -> float | None:
        """The iterations from one of these events to the next, if they mostly are the same."""
        gaps = np.diff(np.interp(events[events >= 0], self._events, self._clock))
        if len(gaps) < RECURRING - 1:
            return None
        usual = float(np.median(gaps))
        even = np.mean(_is_on_time(gaps - usual, usual)) >= 2 / 3
        return usual if even and round(usual) >= _LEAST_PERIOD else None

    def _mean_spacing(self, row: int) -> float | None:
        """From the counts, if the code has kept pace with the loop throughout, at a whole number of iterations."""
        counts = self._counts[:, row]
        every = self.iterations / counts[-1]
        steady = np.ptp(counts - self._clock / every) <= 2 + _SLACK * counts[-1]
        whole = abs(round(every) / every - 1) <= 2 / counts[-1] and round(every) >= _LEAST_PERIOD
        return float(every) if steady and whole and np.count_nonzero(np.diff(counts)) >= RECURRING else None


def _is_on_time(iterations_late: Array, every: float) -> Array:
    return np.asarray(np.abs(iterations_late) <= _SLACK * every + 0.5)


def _largest(times: Array, among: Array) -> list[int]:
    rows = np.flatnonzero(among)
    return list(rows[np.argsort(-times[rows])[:_MOST_TRIED]].tolist())


def _joined(largest_first: list[RecurringPart], inner: list[RecurringPart]) -> list[RecurringPart]:
    """Parts with one period are one thing, named after its largest part."""
    things: list[list[RecurringPart]] = []
    for part in largest_first:
        same = [
            parts for parts in things if abs(part.every / parts[0].every - 1) <= _SLACK + 1 / part.occasions
        ]
        if same:
            same[0].append(part)
        else:
            things.append([part])
    for part in inner:
        for parts in sorted(things, key=lambda parts: -parts[0].occasions):
            repeats = part.occasions / parts[0].occasions
            if round(repeats) and abs(repeats / round(repeats) - 1) <= _SLACK + 1 / parts[0].occasions:
                parts.append(part)
                break
    return [
        max(parts, key=lambda part: part.time)._replace(
            every=parts[0].every, occasions=parts[0].occasions, time=sum(part.time for part in parts)
        )
        for parts in things
    ]


def _summed(noted: Array) -> Array:
    """One row for the bursts of about one length between two sites. It has no place among the events."""
    group, first = groups(noted["row"], np.frexp(noted["length"])[1], noted["long"])
    sums = noted[first]
    sums["event"], sums["weight"] = -1, np.bincount(group, noted["weight"])
    sums["length"] = np.bincount(group, noted["length"] * noted["weight"]) / sums["weight"]
    return sums
