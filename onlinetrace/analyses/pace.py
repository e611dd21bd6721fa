"""The steps that only a lead rank answers: how its work repeats, and how long its iterations take."""

from typing import Any

import numpy as np

from onlinetrace.analyses import merging
from onlinetrace.analyses.host import Host
from onlinetrace.analyses.stretch import Stretch
from onlinetrace.structure.periods import find_period, iteration_rows

_MOST_EVENTS = 500_000


def _stretch(host: Host, rank: int, start: int, end: int, most: int) -> Stretch:
    host.now()
    return Stretch(host, host.ranks[rank].busiest, start, end, most)


def period(host: Host, params: dict[str, Any]) -> dict[int, Any]:
    return {
        rank: find_period(_stretch(host, rank, params["start"], params["end"], params["most"]).calls)
        for rank in params["leads"]
        if rank in host.ranks
    }


def pace(host: Host, params: dict[str, Any]) -> dict[str, Any] | None:
    """The iterations that ended after `after`. They are looked for from `start` on."""
    if params["lead"] not in host.ranks:
        return None
    calls = _stretch(host, params["lead"], params["start"], params["end"], _MOST_EVENTS).sequence
    times = calls["begin"][iteration_rows(calls, params["period"])]
    times = times[max(int(np.searchsorted(times, params["after"], "right")) - 1, 0) :]
    if len(times) < 2:
        return None
    lengths = np.diff(times)
    ordered, slowest = np.sort(lengths), int(lengths.argmax())
    return {
        "count": len(lengths),
        "mean": float(lengths.mean()),
        "median": int(ordered[(len(ordered) - 1) // 2]),
        "high": int(ordered[(len(ordered) - 1) * 9 // 10]),
        "slowest": times[slowest : slowest + 2].tolist(),
        "last": int(times[-1]),
    }


MERGES = {"period": merging.by_key(merging.first), "pace": merging.first}
