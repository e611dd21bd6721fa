"""Writes simulated rows as a run folder with one region, which stands for the whole run."""

import numpy as np

from onlinetrace.arrays import run_starts
from onlinetrace.store import layout, parquet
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
        listed.append({"index": index, "files": 1, "bytes": len(content), "events": len(rows["site"])})
        listed[-1]["end"] = int(rows["end"].max())
        events, end = events + len(rows["site"]), max(end, rows["end"].max() / 1e9)
        useful = useful + np.bincount(rows["rank"], rows["start"] - rows["burst_start"]) / 1e9
        _add_edges(edges, rows)

    region = {"id": 1, "kind": "representative", "start": 0, "end": end, "behaviour": 1, "coverage": 1.0}
    load = {"mean": useful.mean(), "max": useful.max(), "slowest": int(useful.argmax()), "elapsed": end}
    report = {
        "format": layout.FORMAT,
        "state": "finished",
        "ranks": len(useful),
        "elapsed": end,
        "load": load,
    }
    report |= {
        "updated": "2026-01-01T00:00:00+00:00",
        "job": {"command": ["./app"]},
        "calls": {},
        "warnings": [],
    }
    report["compute_time"] = useful.sum()
    report["clusters"] = [
        {
            "id": key,
            "share": clusters[key] / useful.sum(),
            "count": 1,
            "mean_duration": 1.0,
            "previous": "1",
            "site": "2",
        }
        for key in (1, 2)
    ]
    region |= {
        "ranks": len(useful),
        "rank_list": f"0-{len(useful) - 1}",
        "events": events,
        "bytes": sum(chunk["bytes"] for chunk in listed),
    }
    report["regions"] = [region]
    report["stages"] = [{"start": 0, "end": end, "behaviour": 1, "load": load}]
    totals = [
        dict(
            zip(
                ("previous", "site", "count", "burst_time", "call_time"),
                (*map(str, pair), int(sums[0]), *sums[1:]),
                strict=True,
            )
        )
        for pair, sums in edges.items()
    ]
    files = {
        layout.REPORT: report,
        layout.MANIFEST: {"regions": [region], "chunks": {"1": listed}},
        layout.DETAIL: {"windows": [], "traffic": None, "edges": totals}
        | {"behaviours": [{"id": 1, "time": end, "edges": totals}]},
        layout.SITES: {
            str(site): {"call": call, "file": "app.c", "line": 10 * site, "code": f"app.c:{10 * site}"}
            for site, call in calls.items()
        },
    }
    for name, value in files.items():
        layout.replace_json(path / name, value)
    return RunFolder(path)


def _add_edges(edges, rows):
    first = run_starts(rows["rank"])
    previous = np.roll(rows["site"], 1)
    previous[first] = rows["site"][np.roll(first, -1)]
    pairs, pair = np.unique(previous << 32 | rows["site"], return_inverse=True)
    times = (None, (rows["start"] - rows["burst_start"]) / 1e9, (rows["end"] - rows["start"]) / 1e9)
    for key, *sums in zip(pairs.tolist(), *(np.bincount(pair, time) for time in times), strict=True):
        edges[divmod(key, 1 << 32)] = np.add(edges.get(divmod(key, 1 << 32), 0.0), sums)
