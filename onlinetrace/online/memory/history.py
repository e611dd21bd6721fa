"""A host's readings of memory over time, and the steady growth in them. Sizes are bytes and times are seconds."""

from collections import deque
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array

READING = np.dtype(
    [(name, "i8") for name in ("resident", "kept", "allocated", "calls", "faults")]
)  # of a rank

_MOST_KEPT, _MOST_RECENT = 64, 32
_SHORTEST, _PARTS = 1.5, 4  # a stretch of growth, and the parts in each of which it must show
_LONGER = 1.5  # at most, than the last stretch that was tried
_UNEVEN = 3  # a part may grow so many times faster or slower than the whole
_LONGEST_SET_UP = 60  # for growth without any call


class Moment(NamedTuple):
    time: float
    host: int
    ranks: Array  # READING


class Growth(NamedTuple):
    """The rates are for a second, in the later half of the stretch, since that may begin before the growth did."""

    column: int  # the rank's, in `Moment.ranks`
    lasted: float
    rate: float
    host_rate: float
    faults: float


class History:
    def __init__(self) -> None:
        self._recent = deque[Moment](maxlen=_MOST_RECENT)
        self._older: list[Moment] = []
        self._spacing = 0.0

    def add(self, moment: Moment) -> None:
        """Of the moments within one spacing, the one in which the host was fullest is kept for good."""
        self._recent.append(moment)
        self._keep(moment)
        while len(self._older) > _MOST_KEPT:
            moments, self._older = self._older, []
            self._spacing = max(2 * self._spacing, 2 * (moments[-1].time - moments[0].time) / _MOST_KEPT)
            for kept in moments:
                self._keep(kept)

    def outline(self) -> list[Moment]:
        """The whole run, in a bounded number of moments."""
        return [
            *self._older,
            *(moment for moment in list(self._recent)[-1:] if moment is not self._older[-1]),
        ]

    def growth(self, makes_calls: bool) -> Growth | None:
        """That of the rank which has grown most, over the longest stretch until now in which it was steady."""
        moments = [*(moment for moment in self._older if moment.time < self._recent[0].time), *self._recent]
        times, best = np.array([moment.time for moment in moments]), None
        whole = times[-1] - times[0]
        if whole < _SHORTEST:
            return None
        for length in np.geomspace(_SHORTEST, whole, 2 + int(np.log(whole / _SHORTEST) / np.log(_LONGER))):
            ends = np.abs(times[:, None] - np.linspace(times[-1] - length, times[-1], _PARTS + 1)).argmin(
                axis=0
            )
            if np.diff(ends).all():
                growth = _steady([moments[end] for end in ends], makes_calls)
                best = growth if growth and (not best or _amount(growth) > _amount(best)) else best
        return best

    def _keep(self, moment: Moment) -> None:
        older = self._older
        if not (older and self._spacing) or moment.time // self._spacing > older[-1].time // self._spacing:
            older.append(moment)
        elif moment.host >= older[-1].host:
            older[-1] = moment


def _amount(growth: Growth) -> float:
    return growth.rate * growth.lasted


def _steady(moments: list[Moment], makes_calls: bool) -> Growth | None:
    """A rank that fills its arrays has allocated them before. One that sets itself up makes no calls meanwhile."""
    times, ranks = (
        np.array([moment.time for moment in moments]),
        np.stack([moment.ranks for moment in moments]),
    )
    lasted = float(times[-1] - times[0])

    def rate_of(name: str) -> tuple[Array, Array]:
        """Each rank's, and whether it was even."""
        rate, parts = (ranks[name][-1] - ranks[name][0]) / lasted, np.diff(ranks[name].T) / np.diff(times)
        return rate, (parts.min(axis=1) > rate / _UNEVEN) & (parts.max(axis=1) < rate * _UNEVEN)

    (rate, is_even), (allocation, allocates_evenly) = rate_of("kept"), rate_of("allocated")
    is_steady = is_even & allocates_evenly & (2 * allocation > rate)
    if makes_calls and lasted < _LONGEST_SET_UP:
        is_steady &= np.diff(ranks["calls"].T).all(axis=1)
    if not is_steady.any():
        return None
    column = int(np.argmax(rate * is_steady))
    middle, last = moments[len(moments) // 2], moments[-1]
    kept, faults = (int(last.ranks[name][column] - middle.ranks[name][column]) for name in ("kept", "faults"))
    seconds = last.time - middle.time
    return Growth(column, lasted, kept / seconds, (last.host - middle.host) / seconds, faults / seconds)
