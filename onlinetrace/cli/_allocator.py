"""Suits the C library's allocator to work on large arrays, batch after batch."""

import ctypes
import os

# Parameters of glibc's `mallopt`, and the values that we give them in bytes.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_KEPT_FREE, _LARGEST_FROM_HEAP = 256 << 20, 32 << 20


def keep_freed_memory() -> None:
    """Memory that is given back must be faulted in again, which can cost more than the work that is done in it.

    Call it before Arrow is imported, which then uses the same allocator.
    """
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_TRIM_THRESHOLD, _KEPT_FREE)
        mallopt(_MMAP_THRESHOLD, _LARGEST_FROM_HEAP)
        mallopt(_ARENA_MAX, 1)  # what one thread frees serves the other
