"""What hosts say of their devices, and how that is merged. Every table has a bound, however large the job is.

Times are nanoseconds where they are integers, and otherwise seconds.
"""

from typing import Annotated, TypedDict

import numpy as np

from onlinetrace.arrays import Array, sum_by_key, text_key
from onlinetrace.model.spans import NAME_TOTAL
from onlinetrace.online import merging
from onlinetrace.replay.meetings import Meetings

MOST_DEVICES = 1024  # that are listed; the totals are of all
MOST_NAMES = 4096  # several times what a report lists, so that a name is seldom lost on the way
MOST_LATE_RANKS = 256  # likewise
MOST_ARRIVALS = 16_384  # 650 kB: what the ranks of eight groups can hold
MOST_EARLIEST = 256


def _integers(*names: str) -> list[tuple[str, str]]:
    return [(name, "i8") for name in names]


DEVICE_TIMES = ("kernels", "copies", "collectives")
DEVICE = np.dtype([*_integers("rank", "device"), *((name, "f8") for name in DEVICE_TIMES)])
# The spans of one name. The `paired` ones took `paired_time`, of which some was `waiting`.
NAME = np.dtype([*NAME_TOTAL.descr, *_integers("paired", "paired_time", "waiting", "cuts")])
# The rank `key` came last to `count` collectives, and the others spent so long `waiting` for it.
LATE_RANK = np.dtype(_integers("key", "count", "waiting", "cuts"))
# `count` of a collective's `members` have begun it. The `last` of those to do so, at that time, was `rank`.
ARRIVAL = np.dtype(_integers("key", "last", "rank", "members", "count"))
# A collective that all its members have begun.
PAIRED = np.dtype(_integers("key", "last", "rank", "name", "waiting"))


class Largest(TypedDict):
    """Sums by `key`, of which the smaller ones are cut off whenever there are too many.

    Each row counts the `cuts` that it came through. If those are fewer than all, a part of it may have been lost.
    """

    rows: Array
    cuts: int


def _keep_largest(rows: Array, tables: list[Largest], most: int, *sizes: Array) -> Largest:
    """`rows` are the sum of the tables. Each measure of their sizes chooses an equal number of them."""
    cuts = sum(table["cuts"] for table in tables)
    if len(rows) <= most:
        return {"rows": rows, "cuts": cuts}
    rows = rows[np.unique([np.argsort(-size, kind="stable")[: most // len(sizes)] for size in sizes])]
    rows["cuts"] += 1
    return {"rows": rows, "cuts": cuts + 1}


def _names(tables: list[Largest]) -> Largest:
    """Collectives are not crowded out by kernels."""
    rows = sum_by_key([table["rows"] for table in tables], ["kind", "on_device"])
    is_collective = rows["kind"] == text_key("collective")
    return _keep_largest(
        rows, tables, MOST_NAMES, rows["time"], np.where(is_collective, np.inf, rows["time"])
    )


def _late_ranks(tables: list[Largest]) -> Largest:
    """A rank's own host has its count, and perhaps none of the waiting for it."""
    rows = sum_by_key([table["rows"] for table in tables])
    return _keep_largest(rows, tables, MOST_LATE_RANKS, rows["waiting"], rows["count"])


def _arrivals(tables: list[Array]) -> Array:
    """In order of their keys. One host's are all kept, so a trace that is imported is paired whole.

    Keys are hashes, so the lowest are a fair sample, and the same one in all parts of the tree. The other
    collectives stay with their hosts for a later turn.
    """
    rows = np.concatenate(tables)
    rows = rows[np.argsort(-rows["rank"], kind="stable")]  # of ranks that began together, the lowest is named
    meetings = Meetings(rows["key"])
    rows["count"] = meetings.present(rows["count"])
    rows = rows[meetings.last_to_arrive(rows["last"])]
    return np.asarray(rows[np.argsort(rows["key"])[: max(MOST_ARRIVALS, *map(len, tables))]])


def earliest(tables: list[Array]) -> Array:
    rows = sum_by_key(tables, ["last", "rank", "name"])
    return np.asarray(rows[np.argsort(rows["last"], kind="stable")[:MOST_EARLIEST]])


def _first_devices(tables: list[Array]) -> Array:
    return np.sort(np.concatenate(tables), order=["rank", "device"])[:MOST_DEVICES]


def _busiest(tables: list[Array]) -> Array:
    rows = np.concatenate(tables)
    return np.asarray(rows[np.lexsort((rows["device"], rows["rank"], -rows["kernels"]))[:1]])


class DeviceSums(TypedDict):
    devices: Annotated[Array, _first_devices]  # DEVICE
    busiest: Annotated[Array, _busiest]  # the one with most time in kernels, if there is any
    count: Annotated[int, sum]  # of all devices, like the next two
    times: Annotated[Array, sum]  # the sums of the DEVICE_TIMES
    most_active: Annotated[float, max]  # the largest sum of them on any one device
    work: Annotated[float, sum]  # the length of all spans on devices
    in_calls: Annotated[float, sum]  # the hosts' time in a device's runtime
    names: Annotated[Largest, _names]  # NAME
    texts: Annotated[dict[int, str], merging.by_key(merging.first)]  # of names and kinds, by their keys
    arrivals: Annotated[Array, _arrivals]  # ARRIVAL
    late_ranks: Annotated[Largest, _late_ranks]  # LATE_RANK
    earliest: Annotated[Array, earliest]  # PAIRED
    estimated: Annotated[bool, any]  # spans were overwritten unread
    has_lost_cupti: Annotated[bool, any]


_merge_fields = merging.of(DeviceSums)


def merge(replies: list[DeviceSums]) -> DeviceSums:
    """Only the texts that are still used are passed on."""
    sums = _merge_fields(replies)
    names = sums["names"]["rows"]
    used = {*names["key"].tolist(), *names["kind"].tolist(), *sums["earliest"]["name"].tolist()}
    sums["texts"] = {key: sums["texts"][key] for key in used}
    return sums


def seconds(names: Array) -> Array:
    """Of each name's spans. Those that were not timed are taken to be like those that were."""
    return np.asarray(names["time"] / 1e9 * names["count"] / np.maximum(names["timed"], 1))
