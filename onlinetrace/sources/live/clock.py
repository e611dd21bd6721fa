"""The recorder's clock, read through the recorder so that both always agree on it."""

import ctypes
from functools import cache

from onlinetrace.sources.live.library import recorder_path


@cache
def _recorder() -> ctypes.PyDLL:
    return ctypes.PyDLL(str(recorder_path()))


def read() -> tuple[int, int]:
    """Ticks and CLOCK_MONOTONIC_RAW nanoseconds at one moment."""
    pair = (ctypes.c_int64 * 2)()
    _recorder().onlinetrace_clock(pair)
    return pair[0], pair[1]
