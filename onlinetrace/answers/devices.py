"""Reads the spans of a run with devices, for replaying them."""

import numpy as np

from onlinetrace.analysis.replays import DeviceRegion, DeviceReplays
from onlinetrace.answers.regions import first_calls, weights
from onlinetrace.model.measured import Measured
from onlinetrace.model.source import SPANS
from onlinetrace.model.spans import ON_HOST, UNKNOWN
from onlinetrace.replay.host_calls import with_calls
from onlinetrace.replay.lanes import KINDS, LaneGraph
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.streams import StreamFiles, joined

_MOST_SPANS, _QUICK_SPANS = 500_000, 20_000  # of a region, that are replayed; the latter beside a job
_SPANS_OF_A_CALL = 2  # a launch has its own, and that of its work


def device_replays(folder: RunFolder, quickly: bool = False) -> DeviceReplays:
    measured = folder.report
    most = _QUICK_SPANS if quickly and not measured.source else _MOST_SPANS
    read = (_read(folder, region, weight, most) for region, weight in weights(measured).items())
    regions = [region for region in read if region]
    return DeviceReplays(regions, _scale(measured, regions))


def _scale(measured: Measured, regions: list[DeviceRegion]) -> float:
    """What the regions' weights grow by, so that they stand for all the devices' work, but for no more than the run."""
    shown = 0.0
    for region in regions:
        rows = region.graph.rows
        work = (rows["end"] - rows["start"])[rows["device"] != ON_HOST].sum()
        shown += region.weight * work / region.graph.measured / len(region.unchanged.ends)
    if not (shown and measured.devices and measured.devices.work):
        return 1.0
    exact = measured.devices.work / measured.elapsed / measured.ranks
    return float(np.clip(exact / shown, 1, 1 / sum(region.weight for region in regions)))


def _read(folder: RunFolder, region: int, weight: float, most: int) -> DeviceRegion | None:
    parts = [part for part in StreamFiles(folder, SPANS).parts(region, None) if "launched" in part.rows]
    if not parts:
        return None
    rows, texts = joined(parts), parts[-1].texts
    rows["kind"] = np.array([KINDS.index(text) if text in KINDS else 0 for text in texts])[rows["kind"]]
    kept, calls = rows["members"] != UNKNOWN, None  # the others are OpenMP's
    origin = round(folder.region(region).start * 1e9)
    if not folder.report.source:
        # The calls stand for the collectives that workers of the host carry out.
        kept &= (rows["device"] != ON_HOST) | (rows["kind"] != KINDS.index("collective"))
        if not (calls := first_calls(folder, region, most // _SPANS_OF_A_CALL)):
            return None
        origin = int(calls[1]["burst_start"].min())
        kept &= (rows["end"] > origin) & (rows["end"] <= calls[0].calls.exit.max())
    first = np.flatnonzero(kept)[np.argsort(rows["start"][kept], kind="stable")[:_MOST_SPANS]]
    if not len(first):
        return None
    rows, links = {name: column[first] for name, column in rows.items()}, None
    if calls:
        rows, links = with_calls(rows, *calls, len(texts))
        texts = [*texts, *calls[2]]
    graph = LaneGraph(rows, origin, links)
    return DeviceRegion(region, weight, graph, texts, graph.replay({}))
