"""The steps that only a lead rank answers: how its work repeats, and how long its iterations take.

Times are nanoseconds.
"""

from bisect import bisect_right
from typing import TypedDict

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.online import merging
from onlinetrace.online.event_slice import EventSlice
from onlinetrace.online.host import Host
from onlinetrace.online.stages.iterations import Lookout, Loop, iteration_starts
from onlinetrace.online.step import Step
from onlinetrace.online.stream_reader import StreamReader
from onlinetrace.sources.live.tasks import is_stopped
from onlinetrace.structure.periods import Period, find_period
from onlinetrace.structure.worst import MOST_WORST, longest

_POLLS_BEFORE = 64  # events; the call before the first iteration is looked for among them
# Under the overhead limit, following iterations may use this part of the allowance, at so much CPU time an event.
_FOR_PACE, _EVENT_COST, _LEAST_EVENTS = 0.07, 3e-7, 10_000
_LEAST_ITERATIONS = 12
_SAMPLES = 8  # of an iteration's length in each window, so that a trend shows within a long one


class PeriodRequest(TypedDict):
    leads: list[int]
    start: int
    end: int
    most: int  # events of each


class Watch(TypedDict):
    """An order to look out for slow iterations until the next request."""

    since: int | None  # from when, if not from where the last look ended
    typical: float
    alarming: float


class PaceRequest(TypedDict):
    lead: int
    period: Period
    start: int  # iterations are looked for from here on
    after: int  # and count if they ended after this
    end: int
    watch: Watch | None


class Iterations(TypedDict):
    count: int
    partial: bool  # only the latest were looked at
    mean: float
    median: int
    high: int  # the 90th percentile
    last: int  # when the last one ended
    times: Array  # the middles of a few parts of the window
    lengths: Array  # the median in each of those


class Pace(TypedDict):
    iterations: Iterations | None  # None if none has ended
    slowest: list[list[int]]  # their starts and ends
    stopped: bool  # the lead is, by a signal


def period(host: Host, params: PeriodRequest) -> dict[int, Period | None]:
    host.now()
    span = params["start"], params["end"], params["most"]
    return {
        rank: find_period(EventSlice(host, host.ranks[rank].busiest, *span).calls)
        for rank in params["leads"]
        if rank in host.ranks
    }


def _event_range(host: Host, reader: StreamReader, start: int, end: int) -> range:
    """From the first event that ends after `start`, to one after `end`."""

    def ended(event: int) -> int:
        first, rows = reader.events.read(event, event + 1)
        return int(host.to_job(rows["end"][0])) if first == event and len(rows) else start

    events = range(*reader.bounds(start, end))
    return events[bisect_right(events, start, key=ended) :]


def pace(host: Host, params: PaceRequest) -> Pace | None:
    lookout, watch = host.part(Lookout), params["watch"]
    if params["lead"] not in host.ranks:
        lookout.loop = None if watch else lookout.loop
        return None
    host.now()
    rank, period, span = host.ranks[params["lead"]], params["period"], (params["start"], params["end"])
    wanted = _event_range(host, rank.busiest, *span)
    affordable = _FOR_PACE * host.allowance * max(span[1] - span[0], 1) / 1e9 / _EVENT_COST
    most = max(affordable, _LEAST_EVENTS, _LEAST_ITERATIONS * period["nesting"][-1])
    since = int(max(wanted.start, wanted.stop - most))
    events = rank.busiest.events.read(max(since - _POLLS_BEFORE, 0), wanted.stop)[1]
    times = iteration_starts(host, rank, events, period, span)
    noticed = []
    if watch:
        if watch["since"] is not None or not lookout.loop:
            since_time = watch["since"] or span[0]
            lookout.go_back(rank.busiest.bounds(since_time, span[1])[0], since_time)
        events_each = max(len(events) // (len(times) + 1), period["nesting"][-1])
        lookout.loop = Loop(rank, period, events_each, watch["typical"], watch["alarming"])
        noticed = lookout.take(int(times.max(initial=0)))
    times = times[max(int(np.searchsorted(times, params["after"], "right")) - 1, 0) :]
    if len(times) < 2:
        memory = host.memories.get(params["lead"])
        return Pace(iterations=None, slowest=noticed, stopped=bool(memory and is_stopped(memory.pid)))
    lengths = np.diff(times)
    order = np.argsort(lengths)
    ordered = lengths[order]
    cuts = np.linspace(0, len(lengths), min(_SAMPLES, len(lengths)) + 1).astype(int)
    iterations = Iterations(
        count=len(lengths),
        partial=since > wanted.start,
        mean=float(lengths.mean()),
        median=int(ordered[(len(ordered) - 1) // 2]),
        high=int(ordered[(len(ordered) - 1) * 9 // 10]),
        last=int(times[-1]),
        times=(times[cuts[:-1]] + times[cuts[1:]]) / 2,
        lengths=np.array([np.sort(part)[(len(part) - 1) // 2] for part in np.split(lengths, cuts[1:-1])]),
    )
    slowest = longest([*(times[row : row + 2].tolist() for row in order[-MOST_WORST:]), *noticed])
    return Pace(iterations=iterations, slowest=slowest, stopped=False)


PERIOD = Step("stages.period", period, merging.by_key(merging.first))
PACE: Step[PaceRequest, Pace] = Step("stages.pace", pace, merging.first)
