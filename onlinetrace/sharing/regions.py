"""Chooses the regions, and the parts of them, that fit in so many bytes."""

import zlib
from dataclasses import dataclass, field
from functools import cache

from msgspec.structs import replace

from onlinetrace.export.rank_lists import checked_ranks
from onlinetrace.model.notices import Notice
from onlinetrace.model.regions import Chunk, Region
from onlinetrace.ranges import format_ranks
from onlinetrace.sharing.chunks import ChunkCopier, ChunkCopy, ChunkPart
from onlinetrace.sharing.documents import LostTrace
from onlinetrace.sharing.redaction import Redaction
from onlinetrace.store.folder import RunFolder
from onlinetrace.structure.fitting import Cut, largest_cut

_ENTRY_BYTES = 60  # of a file's header and its line in the manifest, compressed
_MOST_COMPRESSION = 4  # of Parquet files by gzip, which finds little but their footers
_SMALLEST_PART = 3000  # bytes, about those of a file without rows
_LEAST_WEIGHT = {"final": 0.5, "requested": 0.2}  # beside the share of the run that a region stands for
_TOKEN_WEIGHT = 0.01  # of any other region, so that none has no share of the room
_FEWEST_RANKS = 2  # one alone shows no message
_FULL_ENOUGH = 0.75  # of the room: each further try reads and writes a chunk again


@dataclass
class KeptTrace:
    regions: list[Region] = field(default_factory=list)
    chunks: dict[int, list[Chunk]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    size: int = 0  # about what the files add to an archive
    whole: set[int] = field(default_factory=set)  # the regions that lost nothing
    lost: LostTrace = field(default_factory=LostTrace)

    def add(self, region: Region, copies: list[ChunkCopy], is_whole: bool) -> None:
        kept = replace(region, bytes=sum(copy.entry.bytes for copy in copies))
        if is_whole:
            self.whole.add(region.id)
        else:
            kept = _shortened(kept, copies)
            self.lost.shortened.append(_what_is_kept(region, kept))
        self.regions.append(kept)
        self.size += sum(map(_size, copies))
        self.chunks[region.id] = [copy.entry for copy in copies]
        self.files |= {name: content for copy in copies for name, content in copy.files.items()}


def select(folder: RunFolder, regions: list[Region], room: int, redaction: Redaction | None) -> KeptTrace:
    """A job's last moments come first, and then what stands for most of the run."""
    trace = KeptTrace()
    waiting = sorted(regions, key=lambda region: (region.kind != "final", -_weight(region)))
    while waiting:
        region, *waiting = waiting
        left = room - trace.size
        due = left * _weight(region) / (_weight(region) + sum(map(_weight, waiting)))
        due = max(due, left - sum(later.bytes for later in waiting))
        listed = enumerate(folder.manifest.chunks[region.id])
        chunks = [ChunkCopier(folder, region.id, place, redaction) for place, entry in listed if entry.files]
        tries = (_fitting(folder, region, chunks, size) for size in dict.fromkeys([int(due), left]))
        if copies := next(filter(None, tries), None):
            trace.add(region, copies, len(copies) == len(chunks) and not any(copy.ranks for copy in copies))
        else:
            trace.lost.dropped.append(region.id)
            trace.lost.coverage += region.coverage or 0
    trace.regions.sort(key=lambda region: region.start)
    return trace


def _weight(region: Region) -> float:
    return max(region.coverage or 0, _LEAST_WEIGHT.get(region.kind, _TOKEN_WEIGHT))


def _size(copy: ChunkCopy | None) -> int:
    return len(zlib.compress(b"".join(copy.files.values()))) + _ENTRY_BYTES * len(copy.files) if copy else 0


def _fitting(folder: RunFolder, region: Region, chunks: list[ChunkCopier], room: int) -> list[ChunkCopy]:
    """Whole chunks from the region's start, or the end of a `final` one. Then part of the next, if room is left."""
    from_end, copies, left = region.kind == "final", [], room
    ordered = chunks[::-1] if from_end else chunks
    for chunk in ordered:
        if chunk.entry.bytes > _MOST_COMPRESSION * left or (size := _size(copy := chunk.whole())) > left:
            break
        copies.append(copy)
        left -= size
    # An outlier's slow iteration may be anywhere in it, and a device's spans depend on earlier ones.
    if len(copies) < len(chunks) and (region.kind == "outlier" or folder.report.devices):
        return []
    if len(copies) < len(chunks) and left >= max(_SMALLEST_PART, (1 - _FULL_ENOUGH) * room):
        ranks = checked_ranks(folder, region.rank_list, region.ranks)
        fewest = len(ranks) if copies else _FEWEST_RANKS  # all chunks of a region have the same ranks
        copies += filter(None, [_part(ordered[len(copies)], ranks, fewest, left, from_end)])
    return copies[::-1] if from_end else copies


def _part(chunk: ChunkCopier, ranks: list[int], fewest: int, room: int, from_end: bool) -> ChunkCopy | None:
    @cache
    def copy(steps: int, rank_count: int) -> ChunkCopy | None:
        return chunk.part(ChunkPart(steps, from_end, ranks[rank_count - 1]))

    whole = Cut(chunk.steps, len(ranks))
    cut = largest_cut(lambda steps, count: _size(copy(steps, count)), whole, fewest, room, _FULL_ENOUGH)
    return copy(*cut) if cut else None


def _shortened(region: Region, copies: list[ChunkCopy]) -> Region:
    """What was measured of the whole region is not known of a part."""
    chunks = [copy.entry for copy in copies]
    part = replace(
        region,
        start=max(min(chunk.start or 0 for chunk in chunks), 0) / 1e9,
        end=max(chunk.end or 0 for chunk in chunks) / 1e9,
        error=None,
        events=sum(chunk.events for chunk in chunks),
        iterations=region.iterations and sum(chunk.iterations or 0 for chunk in chunks),
    )
    reduced = [*region.reduced, "shortened"]
    if len(copies) == 1 and (ranks := copies[0].ranks) and len(ranks) < region.ranks:
        part.ranks, part.rank_list = len(ranks), format_ranks(ranks)
        reduced.append("fewer_ranks")
    part.reduced = list(dict.fromkeys(reduced))
    if region.kind != "representative" and region.coverage:  # it stands only for itself
        kept_share = (part.end - part.start) / max(region.end - region.start, 1e-9)
        part.coverage = region.coverage * min(kept_share, 1)
    return part


def _what_is_kept(whole: Region, part: Region) -> Notice:
    figures: dict[str, float] = {"region": whole.id}
    if whole.iterations:
        figures |= {"kept": part.iterations or 0, "iterations": whole.iterations}
    else:
        figures |= {"kept": part.events, "calls": whole.events}
    if part.ranks < whole.ranks:
        figures |= {"kept_ranks": part.ranks, "all_ranks": whole.ranks}
    return Notice("left_out", "shortened", figures)
