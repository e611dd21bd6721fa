"""Which regions get a timeline, and from how much of their files. Each is made once.

Costs are estimated from the manifest, in seconds of CPU, so that a busy machine gives the same page.
"""

import sys
from bisect import bisect_right
from collections.abc import Hashable
from contextlib import suppress
from itertools import accumulate

from onlinetrace.errors import RunFolderError
from onlinetrace.model.regions import Chunk, Region
from onlinetrace.report.blocks import PageBlock
from onlinetrace.store.folder import RunFolder

_MOST_RANKS = 64
# A job with more ranks than are shown is read from this many hosts.
_HOSTS = 4
_BYTES_TO_READ = 250_000
# An outlier's slow iteration may be in any of its chunks.
_OUTLIER_BYTES_TO_READ = 2_000_000
_PAGE_BYTES = 5_000_000

# Measured on x86-64: reading and sorting an event, opening a file, packing a sample, and importing PyArrow.
_EVENT_COST, _FILE_COST, _REGION_COST, _IMPORT_COST = 0.55e-6, 1.5e-3, 5e-3, 0.06


class TimelineCache:
    def __init__(self) -> None:
        self._made: dict[Hashable, tuple[PageBlock, list[int]]] = {}
        self._spent = 0.0

    @property
    def committed(self) -> float:
        """What has been spent, with what the next timeline must spend before it reads anything."""
        return self._spent + _import_cost()

    def update(
        self, folder: RunFolder, seconds: float, per_timeline: float
    ) -> dict[int, tuple[PageBlock, list[int]]]:
        """By region, a timeline and its sites. New ones cost `seconds` at most, and aim at `per_timeline`."""
        known, self._made, shown = self._made, {}, {}
        room = _PAGE_BYTES
        for region in sorted(folder.report.regions, key=_importance):
            chunks = _chunks_to_show(folder, region)
            key = (region.id, region.start, region.ranks, *((chunk.index, chunk.bytes) for chunk in chunks))
            made = known.get(key)
            if not made and room > 0:
                chunks, hosts = _sample(region, chunks, per_timeline)
                if (cost := _cost(chunks, hosts)) <= seconds:
                    seconds -= cost
                    self._spent = self.committed + cost
                    made = _timeline(folder, region, chunks, hosts)
            if made:
                self._made[key] = shown[region.id] = made
                room -= len(made[0].text)
        return shown


def _import_cost() -> float:
    return 0 if "pyarrow.parquet" in sys.modules else _IMPORT_COST


def _importance(region: Region) -> tuple[bool, bool, float]:
    return region.kind != "final", region.kind == "outlier", -(region.coverage or 0)


def _chunks_to_show(folder: RunFolder, region: Region) -> list[Chunk]:
    """The first chunks or, of a job's last moments, the last."""
    chunks = folder.manifest.chunks[region.id]
    room = _OUTLIER_BYTES_TO_READ if region.kind == "outlier" else _BYTES_TO_READ
    totals = accumulate(chunk.bytes for chunk in chunks[:: -1 if region.kind == "final" else 1])
    return _some(region, chunks, max(1, bisect_right(list(totals), room)))


def _some(region: Region, chunks: list[Chunk], count: int) -> list[Chunk]:
    return chunks[-count:] if region.kind == "final" else chunks[:count]


def _sample(region: Region, chunks: list[Chunk], seconds: float) -> tuple[list[Chunk], int]:
    """The chunks and the number of hosts that can be read in that time, or else the least. Time goes first."""
    hosts = _HOSTS if region.ranks > _MOST_RANKS else _MOST_RANKS
    while len(chunks) > 1 and region.kind != "outlier" and _cost(chunks, hosts) > seconds:
        chunks = _some(region, chunks, len(chunks) // 2)
    while hosts > 1 and _cost(chunks, hosts) > seconds:
        hosts //= 2
    return chunks, hosts


def _cost(chunks: list[Chunk], hosts: int) -> float:
    files = [(min(hosts, chunk.files), chunk.events / max(chunk.files, 1)) for chunk in chunks]
    return _REGION_COST + sum(count * (_FILE_COST + events * _EVENT_COST) for count, events in files)


def _timeline(
    folder: RunFolder, region: Region, chunks: list[Chunk], hosts: int
) -> tuple[PageBlock, list[int]] | None:
    from onlinetrace.report.timeline import timeline

    # A shared file system may show another host's files late. The next update tries again.
    with suppress(RunFolderError):
        return timeline(folder, region, chunks, hosts, _MOST_RANKS)
    return None
