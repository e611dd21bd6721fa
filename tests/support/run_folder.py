"""The trace of a run made with --full, as a source."""

from collections.abc import Iterator

import numpy as np

from onlinetrace.arrays import Array, Columns, run_starts, table
from onlinetrace.errors import InputError
from onlinetrace.model import records
from onlinetrace.model.calls import call_info
from onlinetrace.model.records import Flag, Site
from onlinetrace.sources.recording import MEASURED, Calls, RecordedRank, Recording
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import COUNTER_PREFIX
from onlinetrace.store.trace import RegionTrace, read_region

_COPIED = ("start", "end", "bytes", "between", "op", "peer", "tag", "comm", "ordinal", "count")


def open_recording(folder: RunFolder, min_burst: float) -> Recording:
    """The names of its sites are `folder.sites`."""
    if [region.kind for region in folder.manifest.regions] != ["full"]:
        raise InputError(f"{folder.path} holds no unbroken trace. Give the folder of a run made with --full.")
    sites = [Site(site, folder.sites.call(site)) for site in folder.sites]
    sites.sort(key=lambda site: call_info(site.call).pattern != "begin")
    ranks = [RecordedRank(number, sites) for number in range(folder.report.ranks)]
    for rank in ranks:
        rank.library = folder.report.job.mpi
    return Recording(ranks, _batches(folder, ranks, np.array([site.id for site in sites])), min_burst)


def _batches(folder: RunFolder, ranks: list[RecordedRank], site_ids: Array) -> Iterator[list[Calls]]:
    (region,) = folder.manifest.regions
    order = np.argsort(site_ids)
    for chunk in range(len(folder.manifest.chunks[region.id])):
        trace = read_region(folder, region.id, chunks=slice(chunk, chunk + 1))
        rows = trace.rows
        events = _events(rows, order[np.searchsorted(site_ids[order], rows["site"])])
        starts = np.flatnonzero(run_starts(rows["rank"], rows["thread"]))
        for rank in ranks:
            rank.counters = rank.counters or tuple(trace.counters)
        for key, communicator in trace.communicators.items():
            for member, place in communicator.places.items():
                ranks[member].known_communicators[key] = communicator.size, place
        parts = (np.split(part, starts[1:]) for part in (events, _measured(trace, ranks[0].counters)))
        places = rows["rank"][starts].tolist(), rows["thread"][starts].tolist()
        yield [
            Calls(*fields)
            for fields in zip(*places, *parts, rows["burst_start"][starts].tolist(), strict=False)
        ]


def _events(rows: Columns, sites: Array) -> Array:
    return table(
        records.EVENT,
        site=sites,
        flags=rows["extra"] * Flag.EXTRA,
        link=np.where(rows["request"] >= 0, np.arange(len(sites)) - rows["request"], 0),
        **{name: rows[name] for name in _COPIED},
    )


def _measured(trace: RegionTrace, counters: tuple[str, ...]) -> Array:
    rows = trace.rows
    cpu = np.where(
        rows["off_cpu"] < 0, -1, np.maximum(rows["start"] - rows["burst_start"] - rows["off_cpu"], 0)
    )
    measured = table(MEASURED, cpu=cpu, slept=rows["slept"], counters=records.UNKNOWN_COUNTER)
    for slot, name in enumerate(counters):
        measured["counters"][:, slot] = rows.get(COUNTER_PREFIX + name, records.UNKNOWN_COUNTER)
    return measured
