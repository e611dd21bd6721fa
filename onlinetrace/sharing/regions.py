"""Chooses the regions, and the parts of them, that fit in so many bytes."""

import zlib
from dataclasses import dataclass, field

from onlinetrace.ranges import format_ranks, parse_ranks
from onlinetrace.sharing.chunks import Chunk, Copy, Part
from onlinetrace.sharing.redaction import Redaction
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.units import several

_ENTRY_BYTES = 60  # of a file's header and its line in the manifest, compressed
_MOST_COMPRESSION = 4  # of Parquet files by gzip, which finds little but their footers
_SMALLEST_PART = 3000  # bytes
_LEAST_WEIGHT = {"final": 0.5, "requested": 0.2}  # beside the share of the run that a region stands for
_FEWEST_RANKS = 2
_UNDERSHOOT = 0.95  # so that the next try fits
_FULL_ENOUGH, _MOST_HALVINGS = 0.75, 6  # a share of the room, and the tries to reach it
_LEAST_SHARE = 1e-4  # of a chunk's time


@dataclass
class Selection:
    regions: list[Json] = field(default_factory=list)  # as in the report
    chunks: dict[str, list[Json]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)


def select(folder: RunFolder, regions: list[Json], room: int, redaction: Redaction | None) -> Selection:
    """A job's last moments come first, and then what stands for most of the run."""
    selection, waiting = (
        Selection(),
        sorted(regions, key=lambda each: (each["kind"] != "final", -_weight(each))),
    )
    dropped, shortened = [], []
    while waiting:
        region, *waiting = waiting
        due = room * _weight(region) / (_weight(region) + sum(map(_weight, waiting)))
        due = max(due, room - sum(each["bytes"] for each in waiting))
        count = len(folder.manifest["chunks"][str(region["id"])])
        chunks = [Chunk(folder, region["id"], place, redaction) for place in range(count)]
        chunks = [chunk for chunk in chunks if chunk.entry["files"]]
        # An outlier's slow iteration may be anywhere in it, and a device's spans depend on earlier ones.
        may_cut = region["kind"] != "outlier" and not folder.report.get("devices")
        tries = (_fitting(region, chunks, size, may_cut) for size in dict.fromkeys([int(due), room]))
        if not (copies := next(filter(None, tries), None)):
            dropped.append(region["id"])
            continue
        room -= sum(map(_size, copies))
        entry = region | {"bytes": sum(copy.entry["bytes"] for copy in copies)}
        if len(copies) < len(chunks) or any(copy.ranks for copy in copies):
            entry = _shortened(entry, copies)
            shortened.append(_what_is_gone(region, entry))
        selection.regions.append(entry)
        selection.chunks[str(region["id"])] = [copy.entry for copy in copies]
        selection.files |= {name: content for copy in copies for name, content in copy.files.items()}
    selection.regions.sort(key=lambda region: region["start"])
    if shortened:
        selection.left_out["parts_of_regions"] = "; ".join(shortened)
    if dropped:
        share = sum(region["coverage"] or 0 for region in regions if region["id"] in dropped)
        named = f"region{'s' * (len(dropped) > 1)} {format_ranks(dropped)}"
        selection.left_out["regions"] = f"{named}, which stood for {share:.0%} of the run"
    return selection


def _weight(region: Json) -> float:
    return float(max(region["coverage"] or 0, _LEAST_WEIGHT.get(region["kind"], 0.01)))


def _size(copy: Copy) -> int:
    return len(zlib.compress(b"".join(copy.files.values()))) + _ENTRY_BYTES * len(copy.files)


def _fitting(region: Json, chunks: list[Chunk], room: int, may_cut: bool) -> list[Copy]:
    """Whole chunks from the region's start, or the end of a `final` one. Then part of the next, if room is left."""
    from_end, copies, left = region["kind"] == "final", [], room
    ordered = chunks[::-1] if from_end else chunks
    for chunk in ordered:
        if chunk.entry["bytes"] > _MOST_COMPRESSION * left or (size := _size(copy := chunk.whole())) > left:
            break
        copies.append(copy)
        left -= size
    if len(copies) < len(chunks) and not may_cut:
        return []
    if len(copies) < len(chunks) and left >= max(_SMALLEST_PART, (1 - _FULL_ENOUGH) * room):
        ranks = parse_ranks(region["rank_list"])
        fewest = len(ranks) if copies else _FEWEST_RANKS  # all chunks of a region have the same ranks
        copies += filter(None, [_part(ordered[len(copies)], ranks, fewest, left, from_end)])
    return copies[::-1] if from_end else copies


def _part(chunk: Chunk, ranks: list[int], fewest: int, room: int, from_end: bool) -> Copy | None:
    """Fewer iterations and, if even one is too large, fewer ranks."""
    least = 1 / iterations if (iterations := chunk.entry.get("iterations")) else _LEAST_SHARE
    # The first try is generous, since gzip may gain much and later ones only shrink.
    share, count, size = 1.0, len(ranks), chunk.entry["bytes"] / _MOST_COMPRESSION
    while True:
        wanted = share * min(room / size, 1) * _UNDERSHOOT
        if wanted < least and share <= least:
            if count <= fewest:
                return None
            count = max(int(count * wanted / share), fewest)
        share, too_much = max(wanted, least), share
        part = Part(share, from_end, ranks[count - 1])
        copy = chunk.part(part)
        if copy is None or (size := _size(copy)) <= room:
            return _grown(chunk, part, copy, too_much, room)


def _grown(chunk: Chunk, part: Part, copy: Copy | None, too_much: float, room: int) -> Copy | None:
    """Calls are not spread evenly over time, so a part that fits may leave most of the room empty."""
    for _ in range(_MOST_HALVINGS):
        if part.share >= too_much or (copy and _size(copy) >= _FULL_ENOUGH * room):
            break
        larger = part._replace(share=(part.share + too_much) / 2)
        if (found := chunk.part(larger)) and _size(found) > room:
            too_much = larger.share
        else:
            part, copy = larger, found
    return copy


def _shortened(region: Json, copies: list[Copy]) -> Json:
    """What was measured of the whole region is not known of a part."""
    chunks = [copy.entry for copy in copies]
    start, end = (
        max(min(chunk["start"] for chunk in chunks), 0) / 1e9,
        max(chunk["end"] for chunk in chunks) / 1e9,
    )
    entry: Json = region | {"start": start, "end": end, "error": None, "efficiency": None, "replay": None}
    entry["events"] = sum(chunk["events"] for chunk in chunks)
    entry["iterations"] = region["iterations"] and sum(chunk["iterations"] for chunk in chunks)
    reduced = [*(region.get("reduced") or ()), "shortened"]
    if len(copies) == 1 and (ranks := copies[0].ranks) and len(ranks) < region["ranks"]:
        entry |= {"ranks": len(ranks), "rank_list": format_ranks(ranks)}
        reduced.append("fewer_ranks")
    if region["kind"] != "representative" and region["coverage"]:  # it stands only for itself
        entry["coverage"] = region["coverage"] * min(
            (end - start) / max(region["end"] - region["start"], 1e-9), 1
        )
    return entry | {"reduced": list(dict.fromkeys(reduced))}


def _what_is_gone(whole: Json, part: Json) -> str:
    if whole["iterations"]:
        kept = f"{part['iterations']:,} of its {several(whole['iterations'], 'iteration')}"
    else:
        kept = f"{part['events']:,} of its {several(whole['events'], 'call')}"
    if part["ranks"] < whole["ranks"]:
        kept += f" and {part['ranks']:,} of its {whole['ranks']:,} ranks"
    return f"part of region {whole['id']}, which keeps {kept}"
