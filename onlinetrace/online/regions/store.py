"""The kept regions, and how they share the budget.

A tenth is reserved for outliers and a tenth for the last moments of a job that ends badly. Behaviours, or
their bands, share the rest by their time, and outliers may borrow what they leave. Whatever needs room gets it from
the region that is furthest over its share.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from onlinetrace.model import rank_sets
from onlinetrace.model.regions import Outlier, Region, RegionKind, RegionPeriod
from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.regions.cutter import FILE_BYTES, Cutter, Draft, chunk_in
from onlinetrace.ranges import format_ranks
from onlinetrace.store.layout import FOLDER_BYTES
from onlinetrace.store.trace_budget import TraceBudget, price
from onlinetrace.structure import choice
from onlinetrace.structure.behaviours import Band
from onlinetrace.structure.choice import Segments
from onlinetrace.structure.periods import Period
from onlinetrace.structure.snapshot import Snapshot

RESERVE = 0.1
SMALLEST_REGION = FOLDER_BYTES + 2 * FILE_BYTES
# A region is dropped only for one of higher standing.
_STANDING = {"outlier": 0, "requested": 1, "final": 2, "representative": 3, "full": 3}
# For each kind of region, the kinds whose reserve it must leave alone.
_SPARED = {
    "final": [],
    "full": [],
    "outlier": ["final"],
    "requested": ["final", "outlier"],
    "representative": ["final", "outlier"],
}


@dataclass(eq=False)
class KeptRegion:
    kind: RegionKind
    band: Band | None = None
    stable: bool = False
    period: Period | None = None
    outlier: Outlier | None = None
    first_kept: float | UnsetType | None = UNSET  # of a representative
    id: int = 0
    ranks: int = 0
    reduced: list[str] = field(default_factory=list)
    segments: Segments | None = None

    @property
    def excess(self) -> float:
        """The seconds that an outlier's iteration lost."""
        return self.outlier.excess if self.outlier else 0


class RegionStore:
    """`whole_run` gives the profile that a region is checked against until it has a band."""

    def __init__(
        self,
        budget: TraceBudget,
        cutter: Cutter,
        rank_table: RankTable,
        whole_run: Callable[[], Snapshot | None],
    ) -> None:
        self.regions: list[KeptRegion] = []
        self.write_error: str | None = None
        self._budget, self._cutter, self._rank_table, self._whole_run = budget, cutter, rank_table, whole_run
        usable = budget.limit - FOLDER_BYTES
        self.reserve = int(RESERVE * usable) if RESERVE * usable >= SMALLEST_REGION else 0
        self.pool = usable - 2 * self.reserve

    def of_kind(self, kind: RegionKind) -> list[KeptRegion]:
        return [region for region in self.regions if region.kind == kind]

    def size(self, region: KeptRegion) -> int:
        return self._budget.charged(region.id)

    def profile(self, region: KeptRegion) -> Snapshot | None:
        return region.band.total if region.band else self._whole_run()

    def error(self, region: KeptRegion) -> float | None:
        profile = self.profile(region)
        return choice.error(region.segments, profile) if profile and region.segments else None

    def misfit(self, region: KeptRegion) -> float | None:
        profile = self.profile(region)
        return choice.misfit(region.segments, profile) if profile and region.segments else None

    def share(self, band: Band | None) -> float:
        """A band's part of the time of those that have a region, or are about to."""
        known = {region.band for region in self.of_kind("representative")} | {band}
        return band.time / sum(other.time for other in known if other) if band else 1.0

    def available(self, new: KeptRegion, replacing: list[KeptRegion], trimming: bool = True) -> int:
        """The most bytes that room can be made for."""
        others = [region for region in self.regions if region not in replacing]
        freed = sum(map(self.size, replacing)) + trimming * sum(
            self._yields(region, new) for region in others
        )
        return self._limit(new, others) - self._budget.used + freed

    def put(self, new: KeptRegion, draft: Draft, replacing: list[KeptRegion]) -> bool:
        """Makes room, grants it, and has the hosts write. The draft must be no larger than `available`."""
        need = FOLDER_BYTES + price(draft.chunks)
        others = [region for region in self.regions if region not in replacing]
        limit = self._limit(new, others) + sum(map(self.size, replacing))
        for region in sorted(others, key=lambda region: self._due(region) - self.size(region)):
            self._trim(region, self._budget.used + need - limit, self._due(region), new)
        for dropping in (False, True):
            for region in sorted(others, key=self._standing):
                over = self._budget.used + need - limit
                if not dropping:
                    self._trim(region, over, 0, new)
                elif over > 0 and self._standing(region) < self._standing(new):
                    self.drop(region)
        # The old region stays, or as much of it as can, until the new one is safely written.
        for region in replacing:
            self._trim(region, self._budget.used + need - self._budget.limit, 0, None)
            if self._budget.used + need > self._budget.limit:
                self.drop(region)
        if self._budget.used + need > self._budget.limit or not self.write(new, draft):
            return False
        for region in replacing:
            self.drop(region)
        return True

    def write(self, region: KeptRegion, draft: Draft) -> bool:
        """Adds the draft's chunks to a region, which may be new."""
        fresh = region not in self.regions
        region.id, first = self._budget.grant(None if fresh else region.id, draft.chunks)
        written = self._cutter.write(self._budget.run, region.id, first, len(draft.chunks))
        if not written or written["error"] or not written["chunks"]:
            self.write_error = written["error"] if written else self.write_error
            if fresh:
                self._budget.remove(region.id)
            return False
        ranks = rank_sets.unpack(written["ranks"])
        self._budget.chunks(region.id).extend(
            replace(chunk_in(written, index), index=first + index, iterations=planned.iterations)
            for index, planned in enumerate(draft.chunks)
        )
        # What a host did not confirm is in the draft's figures and not in the files.
        region.segments = draft.segments if region.kind != "full" and ranks == draft.ranks else None
        region.ranks, region.reduced = region.ranks | ranks, draft.reduced
        self.regions += [region] * fresh
        self.publish()
        return True

    def drop(self, region: KeptRegion) -> None:
        if region in self.regions:
            self.regions.remove(region)
            self.publish()
            self._budget.remove(region.id)

    def publish(self) -> None:
        self._budget.publish(self.entries())

    def entries(self) -> list[Region]:
        coverages = self._coverages()
        entries = (self._entry(region, coverages.get(region)) for region in self.regions)
        return sorted(entries, key=lambda entry: entry.start)

    def entry(self, region: KeptRegion) -> Region:
        """The region as the report shows it."""
        return self._entry(region, self._coverages().get(region))

    def _entry(self, region: KeptRegion, coverage: float | None) -> Region:
        chunks = [chunk for chunk in self._budget.chunks(region.id) if chunk.files]
        start, end = (time / 1e9 for time in self._span(region))
        return Region(
            id=region.id,
            kind=region.kind,
            start=start,
            end=end,
            ranks=region.ranks.bit_count(),
            rank_list=_rank_list(region.ranks),
            events=sum(chunk.events for chunk in chunks),
            bytes=sum(chunk.bytes for chunk in chunks),
            behaviour=region.band.behaviour if region.band else None,
            iterations=None
            if chunks[0].iterations is None
            else sum(chunk.iterations or 0 for chunk in chunks),
            stable=region.stable,
            coverage=coverage,
            error=self.error(region),
            period=_period_entry(region.period) if region.period else None,
            reduced=region.reduced,
            lacking=sorted({kind for chunk in chunks for kind in chunk.lacking}),
            first_kept=region.first_kept,
            outlier=_as_held(region.outlier, start, end) if region.outlier else UNSET,
        )

    def _span(self, region: KeptRegion) -> tuple[int, int]:
        chunks = self._budget.chunks(region.id)
        start = min(chunk.start for chunk in chunks if chunk.start is not None)
        return max(start, 0), max(chunk.end for chunk in chunks if chunk.end is not None)

    def _coverages(self) -> dict[KeptRegion, float]:
        """A representative stands for its band, and any other region for itself. No time counts twice."""
        if not (whole_run := self._whole_run()):
            return {}
        times = {region: int(np.diff(self._span(region))[0]) for region in self.regions}
        bands = {region: region.band.time for region in self.of_kind("representative") if region.band}
        standing_alone = sum(time for region, time in times.items() if region not in bands)
        length = max(whole_run.end - whole_run.start, standing_alone)
        left = min((length - standing_alone) / max(sum(bands.values()), 1), 1)
        times |= {region: int(time * left) for region, time in bands.items()}
        return {region: time / length for region, time in times.items()}

    def _limit(self, new: KeptRegion, others: list[KeptRegion]) -> int:
        """The budget, less the reserves that this region may not touch."""
        # A behaviour that cannot get room by trimming comes before outliers.
        starved = bool(others) and all(len(self._budget.chunks(region.id)) == 1 for region in others)
        spared = _SPARED[new.kind][:1] if new.kind == "representative" and starved else _SPARED[new.kind]
        taken = {kind: sum(self.size(region) for region in others if region.kind == kind) for kind in spared}
        return self._budget.limit - sum(max(self.reserve - size, 0) for size in taken.values())

    def _standing(self, region: KeptRegion) -> tuple[int, float]:
        """A region is given up only for one of higher standing."""
        worth = region.band.time if region.band and region.kind == "representative" else region.excess
        return _STANDING[region.kind], worth

    def _due(self, region: KeptRegion) -> float:
        return self.pool * self.share(region.band) if region.kind == "representative" else self.reserve

    def _trimmable(self, region: KeptRegion, new: KeptRegion | None) -> bool:
        return (
            region.kind in ("representative", "requested")
            and region.segments is not None
            and (new is None or new.kind != "outlier")
        )

    def _yields(self, region: KeptRegion, new: KeptRegion) -> int:
        if region.kind == "requested" and new.kind == "representative" and not self.reserve:
            return self.size(region)
        if region.kind == "outlier" and new.kind != "outlier":
            as_bad = (other for other in self.of_kind("outlier") if other.excess >= region.excess)
            return self.size(region) if sum(map(self.size, as_bad)) > self.reserve else 0
        sizes = [chunk.bytes for chunk in self._budget.chunks(region.id)]
        return sum(sizes) - max(sizes) if self._trimmable(region, new) else 0

    def _trim(self, region: KeptRegion, excess: int, floor: float, new: KeptRegion | None) -> None:
        """Frees `excess` bytes, or down to `floor` or one chunk, keeping the chunks closest to the profile."""
        profile = self.profile(region)
        if (
            excess <= 0
            or region not in self.regions
            or not (self._trimmable(region, new) and region.segments and profile)
        ):
            return
        sizes = np.array([chunk.bytes for chunk in self._budget.chunks(region.id)])
        allowed = max(sizes.sum() - excess, floor, sizes.max())
        keep = choice.closest(region.segments, profile, sizes, allowed, len(sizes))
        if keep and allowed < sizes.sum():
            region.segments = region.segments[keep]
            cut = self._budget.trim(region.id, keep)
            self.publish()
            with contextlib.suppress(OSError):
                self._budget.delete(region.id, cut)


@lru_cache(maxsize=64)
def _rank_list(ranks: int) -> str:
    """Every report lists every region, and most regions have the same ranks."""
    return format_ranks(rank_sets.numbers(ranks))


def _period_entry(period: Period) -> RegionPeriod:
    nesting = period["nesting"]
    return RegionPeriod(period["seconds"], nesting[-1] if nesting else None, nesting, period["source"])


def _as_held(outlier: Outlier, start: float, end: float) -> Outlier:
    """An outlier's figures describe no more than its region holds."""
    start, end = max(outlier.start, start), min(outlier.start + outlier.duration, end)
    duration = max(end - start, 0)
    return replace(outlier, start=start, duration=duration, excess=max(duration - outlier.typical, 0))
