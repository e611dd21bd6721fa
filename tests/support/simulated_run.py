"""Writes simulated rows as a run folder with one region, which stands for the whole run."""

import numpy as np

from onlinetrace.arrays import run_starts
from onlinetrace.model.detail import BehaviourSums, Detail, Edge
from onlinetrace.model.measured import JobFacts, Load, Stage
from onlinetrace.model.regions import Chunk, Manifest, Region
from onlinetrace.model.report import Report
from onlinetrace.model.site_names import SiteName
from onlinetrace.model.texts import SiteId
from onlinetrace.model.work import Cluster
from onlinetrace.store import format1, layout, parquet
from onlinetrace.store.folder import RunFolder


def write_run(path, chunks, names, sizes):
    """`chunks` yields rows as `simulate` gives them. Site N is on line 10 x N of app.c."""
    layout.region_folder(path, 1).mkdir(parents=True)
    listed, calls, edges, events, end, useful = [], {}, {}, 0, 0, 0
    clusters = np.zeros(3)
    for index, rows in enumerate(chunks):
        clusters += np.bincount(rows["cluster"], rows["start"] - rows["burst_start"], 3)[:3] / 1e9
        sites, first = np.unique(rows["site"], return_index=True)
        calls |= {int(site): names[call] for site, call in zip(sites, rows["call"][first], strict=True)}
        stored = {
            "duration": rows["end"] - rows["start"],
            "since": rows["burst_start"],
            "link": 0 * rows["site"],
        }
        communicators = {key: {"size": size, "ranks": [], "places": []} for key, size in sizes.items()}
        content = parquet.encode(rows | stored, calls, communicators)
        layout.chunk_file(path, 1, index, 0).write_bytes(content)
        listed.append(Chunk(index, 1, len(content), len(rows["site"]), end=int(rows["end"].max())))
        events, end = events + len(rows["site"]), max(end, rows["end"].max() / 1e9)
        useful = useful + np.bincount(rows["rank"], rows["start"] - rows["burst_start"]) / 1e9
        _add_edges(edges, rows)

    ranks, size = len(useful), sum(chunk.bytes for chunk in listed)
    region = Region(
        1, "representative", 0, end, ranks, f"0-{ranks - 1}", events, size, behaviour=1, coverage=1.0
    )
    load = Load(useful.mean(), useful.max(), int(useful.argmax()), end)
    report = Report(
        state="finished",
        ranks=ranks,
        elapsed=end,
        updated="2026-01-01T00:00:00+00:00",
        job=JobFacts(["./app"]),
        load=load,
        compute_time=useful.sum(),
        clusters=[Cluster(key, clusters[key] / useful.sum(), 1, 1.0, SiteId(1), SiteId(2)) for key in (1, 2)],
        regions=[region],
        stages=[Stage(0, end, 1, load=load)],
    )
    totals = [
        Edge(previous=SiteId(previous), site=SiteId(site), count=int(count), burst_time=burst, call_time=call)
        for (previous, site), (count, burst, call) in edges.items()
    ]
    sites = {
        site: SiteName(call=call, file="app.c", line=10 * site, code=f"app.c:{10 * site}")
        for site, call in calls.items()
    }
    folder = RunFolder(path)
    folder.report, folder.manifest, folder.sites = (
        report,
        Manifest([region], {1: listed}),
        sites,
    )
    folder.detail = Detail(windows=[], edges=totals, behaviours=[BehaviourSums(1, end, totals)])
    return saved(folder)


def saved(folder):
    """Writes the folder's records as they are in memory, and opens it again."""
    records = folder.report, folder.manifest, folder.sites, folder.detail
    for name, record in zip(layout.JSON_FILES, records, strict=True):
        (folder.path / name).write_bytes(format1.encoded(record))
    return RunFolder(folder.path)


def _add_edges(edges, rows):
    first = run_starts(rows["rank"])
    previous = np.roll(rows["site"], 1)
    previous[first] = rows["site"][np.roll(first, -1)]
    pairs, pair = np.unique(previous << 32 | rows["site"], return_inverse=True)
    times = (None, (rows["start"] - rows["burst_start"]) / 1e9, (rows["end"] - rows["start"]) / 1e9)
    for key, *sums in zip(pairs.tolist(), *(np.bincount(pair, time) for time in times), strict=True):
        edges[divmod(key, 1 << 32)] = np.add(edges.get(divmod(key, 1 << 32), 0.0), sums)
