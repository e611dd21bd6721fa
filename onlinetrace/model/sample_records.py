"""The layout of the memory that holds a rank's samples. The rules of records.py apply, and C gets it likewise."""

from enum import IntFlag

import numpy as np

SAMPLE_CAPACITY, FRAME_CAPACITY = 1 << 12, 1 << 16  # two seconds' worth at the highest rate
DEEPEST_SAMPLE = 256
MAX_CODES = 8192
CODE_TEXT_BYTES = 1 << 20


class Taken(IntFlag):
    """Bits of a sample's `flags`."""

    IN_MAIN_THREAD = 1
    IN_MPI = 2
    IN_KERNEL = 4
    WHOLE = 8  # its stack reaches the thread's start


class Ended(IntFlag):
    """Bits of the last words' `how`."""

    FOR_CERTAIN = 1  # or else a handler of the application's may yet mend the fault
    BY_OVERFLOW = 2  # of the thread's stack
    REFUSED_MEMORY = 4  # under a limit such as `ulimit -v`


# A program or library, or a Python function. `text` is an offset of three strings: the function's name, or an empty
# one, its file, and its first line. `key` is their hash. Code 0 is whatever no file holds, or there was no room for.
CODE = np.dtype([("key", "i8"), ("version", "u8"), ("text", "u4"), ("own", "u4")], align=True)

# `offset` is the ELF address of the running instruction, or of a byte within the call. In Python it is a line, or 0.
SAMPLED_FRAME = np.dtype([("code", "u4"), ("offset", "u4")], align=True)

SAMPLE = np.dtype(
    [
        ("time", "i8"),
        ("stack", "i8"),  # a hash of its frames, which is the same in every rank
        ("first", "i8"),  # the sequence number of its innermost frame
        ("weight", "f8"),  # the seconds of CPU time that it stands for
        ("thread", "i4"),  # its id in the kernel
        ("registers", "u4"),  # a hash of their values
        ("python", "u2"),  # the code of its innermost Python frame, if possible of the application's own
        ("depth", "u2"),
        ("flags", "u1"),
        ("at_page_fault", "u1"),  # one that was taken only for that has no weight
    ],
    align=True,
)

# Where the process was at its latest fault, at a signal that ends it, in MPI_Abort, or as it exited.
LAST_WORDS = np.dtype(
    [("sample", SAMPLE), ("signal", "i4"), ("how", "u4"), ("frames", SAMPLED_FRAME, DEEPEST_SAMPLE)],
    align=True,
)

SAMPLE_MEMORY = np.dtype(
    [
        ("sample_head", "i8"),
        ("frame_head", "i8"),  # up to DEEPEST_SAMPLE frames from here on may be half written
        ("code_count", "i8"),
        ("cost", "i8"),  # ticks that were spent in taking samples
        ("last_words", LAST_WORDS),
        ("samples", SAMPLE, SAMPLE_CAPACITY),
        ("frames", SAMPLED_FRAME, FRAME_CAPACITY),
        ("codes", CODE, MAX_CODES),
        ("text", f"S{CODE_TEXT_BYTES}"),
    ],
    align=True,
)
