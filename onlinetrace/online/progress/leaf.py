"""A host's part in following the job's progress."""

from typing import Annotated, TypedDict

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.online import merging
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step
from onlinetrace.online.windows.long_bursts import LongBursts

MOST_POINTS = 512
_MOST_RECURRING = 8


class Recurrence(TypedDict):
    """A burst or a call that is long once in so many iterations, on the rank where it takes most time."""

    time: float
    count: int
    previous: int
    site: int
    in_call: bool


def _merge_recurring(values: list[dict[int, Recurrence]]) -> dict[int, Recurrence]:
    by_period = merging.by_key(merging.largest("time"))(values)
    return dict(sorted(by_period.items(), key=lambda item: -item[1]["time"])[:_MOST_RECURRING])


class ProgressSoFar(TypedDict):
    # Counts of rank 0's events, and when it had made each.
    points: Annotated[list[Array] | None, merging.first]
    recurring: Annotated[dict[int, Recurrence], _merge_recurring]  # by period, with the most time first


class ProgressLeaf:
    """Notes when every `_stride`-th event of rank 0 ended, before its ring overwrites it."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._points = np.zeros((0, 2), np.int64)  # an event's number, and its end in ticks
        self._stride, self._next = 1, 0
        host.on_tick.append(self._follow)

    def look(self) -> ProgressSoFar:
        host = self._host
        host.now()
        self._follow()
        if 0 not in host.ranks:
            return {"points": None, "recurring": self._recurring()}
        number, last = host.ranks[0].readers[0].events.last()
        numbers, ends = self._points[self._points[:, 0] < number].T
        points = [np.append(numbers, [number] * len(last)) + 1, host.to_job(np.append(ends, last["end"]))]
        return {"points": points, "recurring": self._recurring()}

    def _follow(self) -> None:
        if 0 not in self._host.ranks:
            return
        ring = self._host.ranks[0].readers[0].events.ring
        head = ring.head
        while head > MOST_POINTS * self._stride:
            self._stride *= 2
            self._points = self._points[self._points[:, 0] % self._stride == 0]
        while (wanted := self._next + -self._next % self._stride) < head:
            first, rows = ring.view(wanted, head)
            numbers = np.arange(first + -first % self._stride, first + len(rows), self._stride)
            points = np.column_stack([numbers, rows["end"][numbers - first]])
            self._points = np.concatenate([self._points, points[numbers > ring.head - ring.capacity]])
            self._next = first + len(rows)

    def _recurring(self) -> dict[int, Recurrence]:
        by_period = []
        for reader, occasions in self._host.part(LongBursts).followed.items():
            rank, totals = self._host.ranks[reader.rank], reader.taken
            polling = rank.polls[totals["previous"]] | rank.polls[totals["site"]]
            for seen in occasions.find(totals, polling, self._host.tick_length) if len(totals) else ():
                previous, site = (int(rank.site_ids[totals[end][seen.row]]) for end in ("previous", "site"))
                recurrence = Recurrence(
                    time=seen.time, count=seen.occasions, previous=previous, site=site, in_call=seen.in_call
                )
                by_period.append({round(seen.every): recurrence})
        return _merge_recurring(by_period)


LOOK: Step[None, ProgressSoFar] = Step(
    "progress.look", lambda host, _: host.part(ProgressLeaf).look(), merging.of(ProgressSoFar)
)
