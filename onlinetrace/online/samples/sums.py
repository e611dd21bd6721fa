"""Sums of samples, by stack and by the burst and the time that they fell in. They stay bounded."""

import numpy as np

from onlinetrace.arrays import Array, mix, sum_by_key, table

# In place of `previous`: the burst is not known; or it has not ended, and `site` is a token for it.
NOWHERE, OPEN = -1, -2
# Beside the bits of `Taken`: in the main thread, outside the parallel regions of a rank that has some.
SERIAL = 128

# `when` is a time of the job in nanoseconds, roughly. `stack` is a key on the hosts, and a number in the front-end.
LABELS = ("stack", "flags", "previous", "site", "cluster", "when")
# `time` is the sum of the samples' weights in seconds, and `squares` that of their squares.
SUMS = np.dtype([*((name, "i8") for name in ("key", *LABELS, "samples")), ("time", "f8"), ("squares", "f8")])
# What became of an OPEN burst.
ENDED = np.dtype([(name, "i8") for name in ("key", "previous", "site", "cluster")])


def summed(rows: Array) -> Array:
    """For rows whose labels have been set or changed."""
    if len(rows):
        rows["key"] = mix(*(rows[name] for name in LABELS))
    return sum_by_key([rows], LABELS)


def sums_of(weights: Array, **labels: Array | int) -> Array:
    return summed(table(SUMS, time=weights, squares=weights**2, samples=1, **labels))


def at_most(rows: Array, most: int) -> Array:
    """Of the rows that are too small, some are drawn in proportion to their time, and stand for the others too.

    So every sum keeps its expected value. This is Duffield, Lund and Thorup's priority sampling.
    """
    if len(rows) <= most:
        return rows
    chance = (mix(rows["key"], rows["time"].view(np.int64), len(rows)) + 1.0) / 2.0**63
    priority = rows["time"] / chance
    threshold = np.partition(priority, -most - 1)[-most - 1]
    kept = rows[priority > threshold]
    growth = np.maximum(threshold / kept["time"], 1)
    kept["time"] *= growth
    kept["squares"] = kept["squares"] * growth + kept["time"] ** 2 * (1 - 1 / growth)
    return np.asarray(kept)
