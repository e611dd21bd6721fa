"""A host's part in following the job's progress."""

from typing import Any

import numpy as np

from onlinetrace.online import merging
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step
from onlinetrace.online.windows.long_bursts import LongBursts

MOST_POINTS = 512
_MOST_RECURRING = 8


class ProgressLeaf:
    """Notes when every `_stride`-th event of rank 0 ended, before its ring overwrites it."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._points = np.zeros((0, 2), np.int64)  # an event's number, and its end in ticks
        self._stride, self._next = 1, 0
        host.on_tick.append(self._follow)

    def look(self) -> dict[str, Any]:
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

    def _recurring(self) -> dict[int, list[Any]]:
        """By period: the time, the count, the sites and whether the time is in the call, on the slowest rank."""
        found = []
        for reader, occasions in self._host.part(LongBursts).followed.items():
            rank, totals = self._host.ranks[reader.rank], reader.taken
            polling = rank.polls[totals["previous"]] | rank.polls[totals["site"]]
            for each in occasions.find(totals, polling, self._host.tick_length) if len(totals) else ():
                sites = (int(rank.site_ids[totals[end][each.row]]) for end in ("previous", "site"))
                found.append({round(each.every): [each.time, each.occasions, *sites, each.in_call]})
        return _merge_recurring(found)


def _merge_recurring(values: list[dict[int, list[Any]]]) -> dict[int, list[Any]]:
    merged = merging.by_key(max)(values)
    return dict(sorted(merged.items(), key=lambda item: item[1], reverse=True)[:_MOST_RECURRING])


LOOK: Step[None, dict[str, Any]] = Step(
    "progress.look",
    lambda host, _: host.part(ProgressLeaf).look(),
    merging.fields(points=merging.first, recurring=_merge_recurring),
)
