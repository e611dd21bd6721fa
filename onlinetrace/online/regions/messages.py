"""The requests and replies of the steps that cut a region. Times are nanoseconds, and sets of ranks are packed."""

from typing import Annotated, TypedDict

from onlinetrace.arrays import Array
from onlinetrace.online import merging
from onlinetrace.online.deltas import Receipts
from onlinetrace.structure.alignment import Boundaries
from onlinetrace.structure.periods import Period


class HoldRequest(TypedDict):
    start: int
    end: int
    at_least: int  # events of each thread, whatever they cost
    unwritten: bool  # all that the full trace lacks
    thorough: bool
    written: Receipts  # whose last write was counted


class Held(TypedDict):
    rate: Annotated[float, sum]  # events a nanosecond
    first: Annotated[int, min]  # when the first of them ended
    last: Annotated[int, max]
    whole_from: Annotated[int | None, max]  # some are lacking before this time


class MarkRequest(TypedDict):
    lead: int
    period: Period
    start: int
    end: int
    most: int  # iterations that may fit


class AlignRequest(TypedDict):
    marks: Boundaries
    every_segment: bool  # even those before a thread's events begin


class Aligned(TypedDict):
    lacking: Annotated[Array, sum]  # for each way to cut and each mark, the threads that do not reach it
    ranks: Annotated[int, sum]
    following: Annotated[int, sum]  # the ranks that repeat as the lead does
    differing: Annotated[int, sum]  # those that have not the lead's own anchor at the lead's count


class CutChoice(TypedDict):
    variant: int  # which way to cut
    ranks: bytes | None  # None is for all
    marks: list[int]  # their numbers: the first and last for a profile, and the chunks' edges for encoding


class SegmentSums(TypedDict):
    """Each array has a figure for each segment between two marks."""

    parts: Annotated[Array, merging.tables()]  # each cluster's and function's time
    records: Annotated[Array, sum]
    calls: Annotated[Array, sum]
    time: Annotated[Array, sum]
    hosts: Annotated[int, sum]


class ChunkSums(TypedDict):
    """These are fields of `model.regions.Chunk`."""

    bytes: Annotated[int, sum]
    files: Annotated[int, sum]
    streams: Annotated[dict[str, int], merging.by_key(sum)]
    lacking: Annotated[dict[str, int], merging.by_key(sum)]
    records: Annotated[int, sum]
    events: Annotated[int, sum]
    start: Annotated[int, min]
    end: Annotated[int, max]


class Files(TypedDict):
    """Those that are encoded, or written."""

    chunks: Annotated[dict[int, ChunkSums], merging.by_key(merging.of(ChunkSums))]
    ranks: Annotated[bytes, merging.ranks]
    error: Annotated[str | None, merging.first]


class Grant(TypedDict):
    number: int  # of this request, for its receipt
    run: str  # the folder
    region: int
    first: int  # the index of the first chunk
    count: int
