"""The recorder's clock, read through the recorder so that both always agree on it."""

import ctypes

from onlinetrace.sources.live.library import recorder


def read() -> tuple[int, int]:
    """Ticks and CLOCK_MONOTONIC_RAW nanoseconds at one moment."""
    pair = (ctypes.c_int64 * 2)()
    recorder().onlinetrace_clock(pair)
    return pair[0], pair[1]
