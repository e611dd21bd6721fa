"""Pairs sends with receives by their ordinals, so that a message lost at a cut shifts no other."""

import numpy as np

from onlinetrace.arrays import Array, Columns, mix, run_starts
from onlinetrace.model.records import Op

END_COLUMNS = ("op", "rank", "peer", "comm", "tag", "ordinal")
_SKETCH_BITS = 32


def _identities(rows: Columns) -> tuple[Array, Array, list[Array]]:
    """The rows that are an end of a numbered message, which of them are sends, and what both ends share."""
    ends = np.flatnonzero(((rows["op"] == Op.SEND) | (rows["op"] == Op.RECV)) & (rows["ordinal"] >= 0))
    sends = rows["op"][ends] == Op.SEND
    rank, peer = rows["rank"][ends], rows["peer"][ends]
    channel = [
        rows["comm"][ends],
        np.where(sends, rank, peer),
        np.where(sends, peer, rank),
        rows["tag"][ends],
    ]
    return ends, sends, [*channel, rows["ordinal"][ends]]


def partners(rows: Columns) -> Array:
    """For each row of one region, the row at the other end of its message, or -1."""
    ends, sends, identity = _identities(rows)
    order = np.argsort(mix(*identity))
    starts = np.flatnonzero(run_starts(*(column[order] for column in identity)))
    pairs = starts[np.diff(starts, append=len(order)) == 2]
    one, other = order[pairs], order[pairs + 1]
    opposite = sends[one] != sends[other]
    one, other = ends[one[opposite]], ends[other[opposite]]
    partner = np.full(len(rows["op"]), -1)
    partner[one], partner[other] = other, one
    return partner


def message_keys(rows: Columns) -> Array:
    """A number that both ends of a message share with few other rows, or -1 where a row is no end.

    It rises with the sender and the ordinal, so rows with close keys lie close together in a trace.
    """
    ends, _, (comm, sender, receiver, tag, ordinal) = _identities(rows)
    keys = np.full(len(rows["op"]), -1)
    channel = mix(comm, receiver, tag) >> 48
    keys[ends] = (sender.astype(np.int64) & 0xFFFFFF) << 39 | (ordinal & 0xFFFFFF) << 15 | channel
    return keys


def crossing_sketch(rows: Columns) -> Array:
    """A summary of the messages that adds up over ranks, and in which the two ends of a message cancel."""
    _, sends, identity = _identities(rows)
    bits = np.unpackbits((mix(*identity) >> 16).astype(np.uint32).view(np.uint8)).reshape(-1, _SKETCH_BITS)
    ones = bits[sends].sum(axis=0, dtype=np.int64) - bits[~sends].sum(axis=0, dtype=np.int64)
    return np.asarray(2 * ones - (2 * int(sends.sum()) - len(sends)))


def crossings(sketch: Array) -> float:
    """An estimate of the messages that have only one end among the summed sketches."""
    return float(np.mean(sketch.astype(float) ** 2))
