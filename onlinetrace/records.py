"""The layout of a rank's shared memory. The recorder's C header is generated from this file.

The rank writes and the agent only reads. Tables are append-only: an entry is complete before its
count rises. A ring's record is complete before its head rises, and the slot at the head may be
half written. Times are ticks of `buffers.clock`.
"""

from enum import IntEnum, IntFlag
from typing import NamedTuple

import numpy as np

MAGIC = 0x31_45_43_41_52_54_4C_4F  # "OLTRACE1"; the last byte is the layout's version
UNKNOWN_ORDINAL = -1
UNKNOWN_CPU = -1
UNKNOWN_COUNTER = -1
WORLD = 1
MAX_COUNTERS = 4
MAX_THREADS = 32
MAX_SITES = 4096
MAX_COMMUNICATORS = 8192
TEXT_BYTES = 65536
# The functions that can fail to find what they look for. How often they run tells of waiting, not of work.
POLLS = frozenset(
    f"MPI_{name}"
    for name in (
        *("Test", "Testany", "Testall", "Testsome", "Iprobe", "Improbe", "Win_test", "Parrived"),
        *(f"Request_get_status{ending}" for ending in ("", "_all", "_any", "_some")),
    )
)


class Op(IntEnum):
    """What an event did, whichever MPI function did it."""

    NONE = 0
    SEND = 1  # a message leaves: a blocking send, MPI_Isend or MPI_Start
    RECV = 2  # a message has arrived: MPI_Recv, or the wait or test that completes a receive
    POST = 3  # a receive was posted
    SEND_DONE = 4
    COLLECTIVE = 5
    COLLECTIVE_START = 6
    COLLECTIVE_DONE = 7
    RMA = 8
    IO = 9
    DONE = 10  # any other request completed, or one was cancelled
    POLL = 11  # a run of failed polls


class Flag(IntFlag):
    """Bits of an event's `flags`."""

    EXTRA = 1  # one more message of the call in the record before
    RESUMED = 2  # the first event after a stretch left out by MPI_Pcontrol
    MIXED = 4  # the folded polls were made at several sites; `site` is the first
    NEIGHBOURS = 8  # a collective among a topology's neighbours, not the whole communicator


class Note(IntFlag):
    """What the recorder could not see; `buffers.notes` has the words."""

    SITES_FULL = 1
    EDGES_FULL = 2
    CHANNELS_FULL = 4
    REQUESTS_FULL = 8
    COMMUNICATORS_FULL = 16
    THREADS_FULL = 32
    NO_COUNTERS = 64
    SOME_COUNTERS = 128
    OPENMP = 256
    GPU = 512
    PAUSED = 1024
    FOREIGN_COMMUNICATOR = 2048
    UNFINISHED_CALL = 4096


def _struct(**fields: object) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


EVENT = _struct(
    start="i8",
    end="i8",
    bytes="i8",
    between="i8",  # ticks of computing between folded polls
    site="u2",
    op="u1",
    flags="u1",
    peer="i4",  # a world rank, or -1
    tag="i4",
    comm="u4",  # equal on all members; 0 is none
    ordinal="i4",  # the message's index on its channel, or the collective's on its communicator
    link="u4",  # on a completion: how many records back its request began
    count="u4",
    occurrence="u4",  # earlier calls of this thread at this site, without failed polls
)

BURST = _struct(
    start="i8",
    end="i8",
    cpu="i8",  # nanoseconds
    event="i8",  # sequence number of the event that ends it
    previous="u2",
    site="u2",
    slept="u4",  # how often the thread gave up the CPU by itself
    counters=("i8", MAX_COUNTERS),
)

EDGE = _struct(previous="u2", site="u2", count="i8", burst_ticks="i8", call_ticks="i8", bytes="i8")

# `call`, `module` and `caller_module` are offsets of strings in the header's `text`.
SITE = _struct(
    id="i8", offset="i8", caller_offset="i8", call="u4", module="u4", caller_module="u4", python="u4"
)

COMMUNICATOR = _struct(id="u4", size="i4", rank="i4")

PEER = _struct(rank="i8", bytes="i8")

# A run of failed polls: `since` is 0 if there is none, and `polled` is when the latest failed. Any other
# call that a thread is in is the record at the head of its event ring, with a start and no end.
NOW = _struct(since="i8", polled="i8", site="i4", peer="i4", tag="i4", comm="u4", ordinal="i4")

# `at` is an offset in the shared memory; `head` counts the entries ever written.
TABLE = _struct(at="i8", capacity="i8", head="i8")

# `readings` counts reads of the CPU clock and counters. The padding keeps threads' cache lines apart.
THREAD = _struct(now=NOW, events=TABLE, bursts=TABLE, edges=TABLE, readings="i8", padding=("i8", 9))

HEADER = _struct(
    magic="u8",
    rank="i4",
    size="i4",
    pid="i4",
    notes="u4",
    init_ticks="i8",
    ticks_per_second="f8",  # rough: good for thresholds, not for timestamps
    call_seconds="f8",  # what recording one call costs, timed at start-up
    reading_seconds="f8",
    thread_count="i4",
    site_count="i4",
    communicator_count="i4",
    peers=TABLE,
    library="S256",
    counters=("S32", MAX_COUNTERS),
    threads=(THREAD, MAX_THREADS),
    sites=(SITE, MAX_SITES),
    communicators=(COMMUNICATOR, MAX_COMMUNICATORS),
    text=f"S{TEXT_BYTES}",
)


class Site(NamedTuple):
    """A place that calls MPI. An offset is the ELF address of a byte inside the call instruction."""

    id: int
    call: str
    module: str
    offset: int
    caller_module: str = ""
    caller_offset: int = 0
    python: bool = False  # then the modules are files and the offsets are lines


class Now(NamedTuple):
    """The call, or run of failed polls, that a thread is in."""

    site: int
    since: int
    peer: int
    tag: int
    comm: int
    ordinal: int
