"""The layout of a rank's shared memory. The recorder's C header is generated from this file.

The rank writes and the agent reads, but for the header's `asked`.
Tables are append-only: an entry is complete before its count rises.
A ring's record is complete before its head rises, and the slot at the head may be
half written. Times are ticks of `sources.live.clock`.
"""

from enum import IntEnum, IntFlag
from typing import NamedTuple

import numpy as np

MAGIC = 0x36_45_43_41_52_54_4C_4F  # "OLTRACE6"; the last byte is the layout's version
UNKNOWN_ORDINAL = -1
UNKNOWN_CPU = -1
UNKNOWN_COUNTER = -1
WORLD = 1
MAX_COUNTERS = 4
MAX_THREADS = 32
MAX_SITES = 4096
MAX_COMMUNICATORS = 8192
TEXT_BYTES = 65536
MAX_STACK_FRAMES = 24576  # of all sites together
LARGEST_WRAPPER = 512  # bytes of machine code; a larger function does more than pass a call on
MAX_LABELS = 512  # of each kind
LABEL_TEXT_BYTES = 32768
SIZE_CLASSES = 64  # of messages: class 0 is empty, and class n has up to 2 ** (n - 1) bytes
MAX_TEAM = 512  # OpenMP threads
MAX_DEVICES = 32  # of a rank
TICKETS = 32  # how often one program may begin a provisional recording; each delays a script a little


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
    """What the recorder could not see; each name in lower case is the code of a warning."""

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
    COUNTERS_CLOSED = 8192
    LATE_SESSION = 16384
    NO_PYTHON_LINES = 32768
    NO_SAMPLING = 65536
    NO_PYTHON_SAMPLES = 131072
    NO_STDIO = 262144
    MARKS_FULL = 524288
    UNKNOWN_TORCH = 1 << 20
    NO_CUPTI = 1 << 21
    DROPPED_SPANS = 1 << 22


class Asked(IntEnum):
    """What the agent wants of the recorder, which looks whenever it takes a sample."""

    NOTHING = 0
    FAULTS = 1  # each thread is to sample its next page faults
    STOP = 2  # recording is to stop for good, and to give its memory back


class Labelled(IntEnum):
    """What has a table of labels."""

    IO = 0
    MARKS = 1
    TEAMS = 2  # of OpenMP, by their parallel region
    SPANS = 3  # kernels, copies, collectives outside MPI, and the host's calls for them


class Kind(IntEnum):
    """Of a span."""

    KERNEL = 0
    COPY = 1
    COLLECTIVE = 2
    RUNTIME = 3
    WAIT = 4


class Access(IntEnum):
    """What was done to a file."""

    READ = 0
    WRITE = 1
    OPEN = 2
    CLOSE = 3
    SYNC = 4
    OTHER = 5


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
    io="i8",  # ticks in calls of POSIX I/O and stdio
    event="i8",  # sequence number of the event that ends it
    previous="u2",
    site="u2",
    slept="u4",  # how often the thread gave up the CPU by itself
    counters=("i8", MAX_COUNTERS),
)

EDGE = _struct(previous="u2", site="u2", count="i8", burst_ticks="i8", call_ticks="i8", bytes="i8")

# `module` and `call` are offsets of strings in the header's `text`. `first` is an index of its `frames`.
STACK_FRAME = _struct(offset="u4", module="u2", own="u2")
SITE = _struct(id="i8", call="u2", first="u2", depth="u2", python="u2")

COMMUNICATOR = _struct(id="u4", size="i4", rank="i4")

PEER = _struct(rank="i8", bytes="i8")

# A run of failed polls: `since` is 0 if there is none, and `polled` is when the latest failed. Any other
# call that a thread is in is the record at the head of its event ring, with a start and no end.
NOW = _struct(since="i8", polled="i8", site="i4", peer="i4", tag="i4", comm="u4", ordinal="i4")

# `at` is an offset in the shared memory; `head` counts the entries ever written.
TABLE = _struct(at="i8", capacity="i8", head="i8")

THREAD = _struct(
    now=NOW,
    events=TABLE,
    bursts=TABLE,
    edges=TABLE,
    readings="i8",  # of the CPU clock and counters
    late_readings="i8",  # of the CPU clock alone
    messages=("i8", SIZE_CLASSES),  # how many it has sent
    padding=("i8", 8),  # keeps threads' cache lines apart
)

# A file, a mark or a parallel region, with its totals.
# `name` and `file` are offsets in its table's `text`.
LABEL = _struct(
    name="u2",
    file="u2",
    line="i4",
    count="i8",  # how often a mark has ended; in how many bursts and calls a file was written
    opens="i8",  # how often a file was opened and then written
    ticks="i8",
    call_ticks="i8",  # of a mark's ticks, those in MPI
    bytes_read="i8",
    bytes_written="i8",
    accesses=("i8", Access.OPEN + 1),  # how many a file has had, by `Access`
)

# A file's access or a mark, in the thread that initialised MPI.
# Or one thread's part of a parallel region up to a barrier: then `bytes` is when it stopped working.
RANGE = _struct(start="i8", end="i8", bytes="i8", label="u2", thread="u2", access="u1")

# Further totals of a parallel region, in ticks outside MPI. All but `serial`, the time before it, are over its threads.
PARALLEL = _struct(thread_ticks="i8", useful="i8", imbalance="i8", serial="i8")

# A span, with the fields of `model.spans.SPAN`. `launched` is the time of its launch, or 0.
# A span's LABEL uses its fields differently: `line` is twice the `Kind`, plus one if it is on the host; `count` counts
# launches, `opens` the spans that were timed, and `bytes_read` the spans whose size is unknown.
LANE_SPAN = _struct(
    start="i8",
    end="i8",
    bytes="i8",
    launched="i8",
    arrived="i8",  # when it was written, which can be long after its end
    group="i8",
    members="i4",
    ordinal="i4",
    lane="i4",
    awaited="i4",
    label="u2",
    device="i2",
    kind="u1",
)

# Label 0 stands for all that there was no room for.
LABELS = _struct(ranges=TABLE, count="i8", entries=(LABEL, MAX_LABELS), text=f"S{LABEL_TEXT_BYTES}")

# The children that a process has waited for: their CPU time in nanoseconds, and the most bytes that one has held.
REAPED = _struct(cpu="i8", peak_memory="i8")

# CPython 3.`minor`: the addresses of two of its types, and of the function that runs its frames. 0 if there is none.
PYTHON = _struct(minor="i8", code_type="u8", string_type="u8", interpreter="u8")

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
    frames=(STACK_FRAME, MAX_STACK_FRAMES),
    labels=(LABELS, len(Labelled)),
    parallels=(PARALLEL, MAX_LABELS),
    team_size="i8",  # the largest
    team_threads=("i4", MAX_TEAM),  # their ids in the kernel, or 0
    init_cpu="i8",  # the process's CPU clock in nanoseconds, when recording began
    end_cpu="i8",  # and when it ended, or 0
    other_cpu="i8",  # nanoseconds, of all threads but those and the one that initialised MPI
    init_other_cpu="i8",  # the part of that which came before this recording
    init_children=REAPED,
    end_children=REAPED,
    devices=("i8", MAX_DEVICES),  # alike in all ranks that share one; 0 if that is not known
    has_exited="i4",
    exit_status="i4",
    asked="i8",
    python=PYTHON,
    communicators=(COMMUNICATOR, MAX_COMMUNICATORS),
    text=f"S{TEXT_BYTES}",
)


class StackFrame(NamedTuple):
    """The ELF address of a byte inside a call instruction; or a Python file and a line."""

    module: str
    offset: int
    own: bool = True  # the module is the application's, and not a library that it uses


class Site(NamedTuple):
    """A place that calls MPI."""

    id: int
    call: str
    stack: tuple[StackFrame, ...] = ()  # innermost first
    python: bool = False


class Now(NamedTuple):
    """The call, or run of failed polls, that a thread is in."""

    site: int
    since: int
    peer: int
    tag: int
    comm: int
    ordinal: int
