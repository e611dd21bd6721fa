"""The totals of each kind of work: what a region is checked against, and the time that it stands for."""

import math
from dataclasses import dataclass, field
from functools import reduce
from operator import add

from onlinetrace.structure.likeness import QUIET_NOISE
from onlinetrace.structure.pauses import RECURRING, Pause, Pauses
from onlinetrace.structure.snapshot import Snapshot

MOST_BANDS = 16  # enough for an iteration that grows some hundred times


@dataclass(eq=False)
class Band:
    """The part of a behaviour that ran at about one pace. A region stands for one band."""

    behaviour: int
    total: Snapshot
    time: int = 0


@dataclass(eq=False)
class Behaviour:
    """It has one band, unless it drifts."""

    id: int
    reference: Snapshot
    bands: list[Band] = field(default_factory=list)
    latest: Band | None = None
    _pauses: Pauses = field(default_factory=Pauses)  # the program's own
    _left_out: list[tuple[Band, Snapshot, int]] = field(default_factory=list)

    @property
    def total(self) -> Snapshot:
        return reduce(add, (band.total for band in self.bands))

    @property
    def time(self) -> int:
        return sum(band.time for band in self.bands)

    @property
    def rare_pauses(self) -> list[Pause]:
        """Those of the program's own that are left out."""
        return list(self._pauses) if len(self._pauses) < RECURRING else []

    def add(self, snapshot: Snapshot, current: Band | None, drifting: bool) -> Band:
        """Counts a snapshot for the band of its pace. Only drift makes new bands: noise comes and goes."""

        def apart(band: Band) -> float:
            return abs(_pace(snapshot) - _pace(band.total))

        band = (
            current if current and apart(current) <= QUIET_NOISE else min(self.bands, key=apart, default=None)
        )
        if band is None or (drifting and apart(band) > QUIET_NOISE and len(self.bands) < MOST_BANDS):
            band = Band(self.id, snapshot)
            self.bands.append(band)
        else:
            band.total += snapshot
        band.time += snapshot.end - snapshot.start
        self.latest = band
        return band

    def add_irregular(self, snapshot: Snapshot, band: Band, pauses: Pauses) -> None:
        """Counts a hiccup. One with a pause is left out, unless pauses prove to be the program's habit."""
        held, paused = pauses.within(snapshot.start, snapshot.end), pauses.time(snapshot.start, snapshot.end)
        band.time += snapshot.end - snapshot.start - paused
        if any(pause.suspended for pause in held):
            return
        if not held:
            band.total += snapshot
            return
        for pause in held:
            self._pauses.add(pause)
        self._left_out.append((band, snapshot, paused))
        while self._left_out and len(self._pauses) >= RECURRING:
            band, snapshot, paused = self._left_out.pop()
            band.total += snapshot
            band.time += paused


def _pace(snapshot: Snapshot) -> float:
    """The logarithm of the time that a call and its burst take."""
    return math.log(max(snapshot.time, 1) / max(snapshot.sites["count"].sum(), 1))
