"""Where a rank's records come from: its shared memory, or a file. The analysis sees no more than this."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from onlinetrace.arrays import Array
from onlinetrace.model.records import Site
from onlinetrace.model.spans import Teams

# Every thread that calls MPI has a stream of each: `records.EVENT` and `records.BURST`.
CALLS, BURSTS = "calls", "bursts"
# The thread that initialised MPI may have these too.
IO, MARKS, SAMPLES = "io", "marks", "samples"
# What a rank's other lanes did. Its records are `spans.SPAN`.
SPANS = "spans"
# Fields that a record may have. ARRIVED is when it was written, if that can be after a later one's end; it is not
# stored. LENGTHS are in ticks, or -1 if unknown, and are stored in nanoseconds.
ARRIVED, LENGTHS = "arrived", ("launched", "recorded")


class Stream(Protocol):
    """Records of one kind, numbered in the order that they ended. The oldest may have been overwritten.

    A record has a `start` and an `end` in ticks. Regions keep those of other kinds than CALLS and BURSTS as
    they are, so their fields must be single numbers. One of type `u8` is a key of `texts`.
    """

    kind: str
    lane: int  # the thread, or a device's queue
    capacity: int

    @property
    def texts(self) -> Mapping[int, str]:
        """By `text_key`. Read them after the records that refer to them."""

    @property
    def head(self) -> int:
        """How many records were ever written."""

    def read(self, since: int, until: int | None = None) -> tuple[int, Array]:
        """The first record's number, and a copy of the records from `since` that are still there."""

    def view(self, since: int, until: int) -> tuple[int, Array]:
        """Like `read`, but the records may stop short of `until`, and may be overwritten while in use."""

    def totals(self) -> Array:
        """A copy of the sums since the start, overwritten records included. For CALLS, `records.EDGE`."""


class Source(Protocol):
    """One rank."""

    rank: int
    init_ticks: int
    program: str  # its file's name, or its script's; empty if unknown
    library: str
    counters: tuple[str, ...]  # the names of a burst's `counters`
    memory_counter: str | None  # the one that counts trips to memory on its processor

    def streams(self) -> Sequence[Stream]:
        """The list only grows, and a thread's BURSTS follow its CALLS at once."""

    def sites(self, since: int = 0) -> list[Site]:
        """The call sites from number `since` on. Read them after the records that refer to them."""

    def communicators(self) -> dict[int, tuple[int, int]]:
        """Size and this rank's place, by communicator id."""

    def peer_bytes(self) -> tuple[Array, Array]:
        """World ranks, and the bytes sent to each so far."""

    def message_counts(self) -> Array:
        """How many it has sent so far, in each of `records.SIZE_CLASSES`."""

    def parallel_regions(self) -> Teams | None:
        """None if it has had none."""

    def notes(self) -> list[str]:
        """What the recorder could not see, as the codes of warnings."""
