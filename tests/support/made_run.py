"""A run folder whose contents are known by construction: a ring of ranks that repeat STEPS."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from onlinetrace.model.records import Op
from onlinetrace.ranges import format_ranks
from onlinetrace.store import format1, layout, parquet

HALF = 77  # the communicator of the even ranks; HALF + 1 has the odd ones


class Step(NamedTuple):
    """One row of an iteration. `to` is the peer's distance round the ring, and `late` is in iterations."""

    call: str
    op: Op
    start: int  # microseconds into the iteration
    end: int
    cluster: int = 0
    to: int | None = None
    tag: int = -1
    bytes: int = 0
    link: int = 0
    extra: bool = False
    late: int = 0
    count: int = 1


STEPS = [
    Step("MPI_Irecv", Op.POST, 500, 502, cluster=1, to=-1, tag=1),
    Step("MPI_Isend", Op.SEND, 503, 505, to=1, tag=1, bytes=800),
    Step("MPI_Test", Op.POLL, 700, 720, cluster=2, count=9),
    Step("MPI_Waitall", Op.RECV, 721, 760, to=-1, tag=1, bytes=800, link=3),
    Step("MPI_Waitall", Op.SEND_DONE, 721, 760, link=3, extra=True),
    # This message is received one iteration after it was sent, so one is in flight at every cut.
    Step("MPI_Recv", Op.RECV, 761, 770, to=1, tag=2, bytes=24, late=1),
    Step("MPI_Send", Op.SEND, 771, 780, to=-1, tag=2, bytes=24),
    Step("MPI_Ibcast", Op.COLLECTIVE_START, 780, 780, bytes=16),
    Step("MPI_Wait", Op.COLLECTIVE_DONE, 800, 830, link=1),
    Step("MPI_Allreduce", Op.COLLECTIVE, 900, 1000, bytes=8),
]
CALLS = [step for step in STEPS if not step.extra]
ITERATION_NS = 1_000_000


def _rows(ranks, size, iterations, origin, jitter):
    rank, iteration, step = (
        a.ravel() for a in np.meshgrid(ranks, iterations, range(len(STEPS)), indexing="ij")
    )

    def column(of):
        return np.array([of(s) for s in STEPS])[step]

    op, to, extra = column(lambda s: s.op), column(lambda s: s.to or 0), column(lambda s: s.extra)
    halved, collective = op == Op.COLLECTIVE, (op >= Op.COLLECTIVE) & (op <= Op.COLLECTIVE_DONE)
    shake = np.random.default_rng(0).integers(0, jitter + 1, (2, len(step))) * column(
        lambda s: s.end > s.start
    )
    early, short = shake[:, np.arange(len(step)) - extra]
    began = origin + iteration * ITERATION_NS
    cluster = column(lambda s: s.cluster)
    return {
        **{name: column(lambda s, name=name: getattr(s, name)) for name in ("tag", "bytes", "link", "count")},
        "rank": rank,
        "thread": 0 * rank,
        "start": began + column(lambda s: 1000 * s.start) + early,
        "duration": column(lambda s: 1000 * (s.end - s.start)) - early - short,
        "since": began,
        "site": 1 + step - extra,
        "op": op,
        "extra": extra,
        "peer": np.where(to != 0, (rank + to) % size, np.where(op == Op.COLLECTIVE_START, size - 1, -1)),
        "comm": np.where(halved, HALF + rank % 2, (to != 0) | collective),
        "ordinal": np.where((to != 0) | collective, 1 + iteration - column(lambda s: s.late), -1),
        "between": np.where(op == Op.POLL, 5000, 0),
        "iteration": iteration,
        "cluster": cluster,
        "off_cpu": -1 + 0 * rank,
        "slept": rank < 0,
        "counter_instructions": np.where(cluster > 0, 1000 * cluster, -1),
    }


def make_run(
    path, ranks=4, iterations=6, kinds=("representative",), per_host=2, per_chunk=3, source="ring.c", jitter=0
):
    """Region N is of the N-th kind and begins N seconds into the run. `jitter` is in ns, under 1,000."""
    hosts = [range(first, min(first + per_host, ranks)) for first in range(0, ranks, per_host)]
    names = {1 + i: step.call for i, step in enumerate(STEPS)}
    regions, chunks = [], {}
    for id, kind in enumerate(kinds, start=1):
        layout.region_folder(path, id).mkdir(parents=True)
        listed = chunks[str(id)] = []
        for index, first in enumerate(range(0, iterations, per_chunk)):
            size, part = 0, range(first, min(first + per_chunk, iterations))
            for host in hosts:
                rows = _rows(host, ranks, part, id * 10**9, jitter)
                data = parquet.encode(rows, names, _communicators(host, ranks))
                size += layout.chunk_file(path, id, index, host[0]).write_bytes(data)
            events = ranks * len(part) * len(CALLS)
            listed.append({"index": index, "files": len(hosts), "bytes": size, "events": events})
        regions.append(
            {
                "id": id,
                "kind": kind,
                "start": id,
                "end": id + iterations * ITERATION_NS / 1e9,
                "behaviour": id,
            }
            | {
                "ranks": ranks,
                "rank_list": format_ranks(range(ranks)),
                "iterations": iterations,
                "stable": True,
            }
            | {key: sum(chunk[key] for chunk in listed) for key in ("bytes", "events")}
            | {"coverage": 0.5**id if kind == "representative" else None, "error": 0.002, "reduced": []}
        )
    sites = {
        str(id): {
            "call": call,
            "code": f"{source}:{id}0",
            "file": source,
            "line": 10 * id,
            "function": "main",
        }
        for id, call in names.items()
    }
    files = {
        layout.MANIFEST: {"regions": regions, "chunks": chunks},
        layout.REPORT: _report(ranks, hosts, regions, source),
        layout.DETAIL: _detail(ranks, hosts, len(kinds) + 2),
    }
    for name, value in files.items():
        layout.replace_file(path / name, format1.encoded({"format": 1, **value}))
    layout.replace_file(path / layout.SITES, format1.encoded(sites))
    return path


def edit(path, **fields):
    """Replace fields of a JSON file."""
    layout.replace_file(path, format1.encoded(json.loads(path.read_text()) | fields))


def _communicators(host, size):
    """The halves number their members backwards, so that a place differs from the rank."""
    by_id = {"1": {"size": size, "ranks": list(host), "places": list(host)}}
    for odd in (0, 1):
        members = [rank for rank in host if rank % 2 == odd]
        places = [(size - 1 - rank) // 2 for rank in members]
        by_id[str(HALF + odd)] = {"size": (size + 1 - odd) // 2, "ranks": members, "places": places}
    return by_id


def _report(ranks, hosts, regions, source):
    elapsed = len(regions) + 2
    rounds = 1000 * elapsed * ranks
    return {
        "state": "finished",
        "ranks": ranks,
        "hosts": len(hosts),
        "missing_ranks": 0,
        "elapsed": elapsed,
        "updated": datetime.now(UTC).isoformat(),
        "writer": {"space": "another machine", "pid": 1},
        "stale_after": 600,
        "job": {"command": [f"./{source}"], "mpi": "none", "started": datetime.now(UTC).isoformat()},
        "calls": {
            s.call: {
                "count": rounds * s.count,
                "time": rounds * (s.end - s.start) / 1e6,
                "bytes_sent": rounds * s.bytes,
            }
            for s in CALLS
        },
        "compute_time": rounds * 789e-6,
        "clusters": [
            {
                "id": id,
                "share": length / 789,
                "count": rounds,
                "mean_duration": length / 1e6,
                "code": [f"{source}:{id}"],
                "previous": str(id),
                "site": str(id + 1),
            }
            for id, length in ((1, 500), (2, 195))
        ],
        "stages": [
            {"start": r["id"], "end": r["id"] + 1, "behaviour": r["id"], "role": "main"} for r in regions
        ],
        "regions": regions,
        "placement": {
            "hosts": [
                {"name": f"node{i}", "ranks": format_ranks(h), "binding": None} for i, h in enumerate(hosts)
            ]
        },
        "warnings": [],
    }


def _detail(ranks, hosts, seconds):
    random = np.random.default_rng(0)
    per_bin, per_cell = -(-ranks // 256), -(-ranks // 64)
    cluster = random.integers(1, 3, 1000)
    windows = [
        {
            "start": second,
            "end": second + 1,
            "compute": 0.789 * ranks,
            "mpi": 0.211 * ranks,
            "iteration_time": 0.001,
            "clusters": [
                {"id": id, "count": 1000 * ranks, "time": t * ranks} for id, t in ((1, 0.5), (2, 0.195))
            ],
            "calls": {},
            "load": random.normal(0.789, 0.01, -(-ranks // per_bin)).tolist(),
            "host_load": {f"node{i}": random.normal(0.789, 0.01) for i in range(min(len(hosts), 256))},
            "scatter": {
                "x": random.integers(0, ranks, 1000).tolist(),
                "y": (np.where(cluster == 1, 500e-6, 195e-6) * random.normal(1, 0.02, 1000)).tolist(),
                "cluster": cluster.tolist(),
            },
        }
        for second in range(seconds)
    ]
    cells = np.eye(-(-ranks // per_cell), dtype=int)
    sent = 1000 * seconds * (800 * np.roll(cells, 1, axis=1) + 24 * np.roll(cells, -1, axis=1))
    return {
        "windows": windows,
        "scatter_axes": ["rank", "duration"],
        "ranks_per_bin": per_bin,
        "traffic": {"ranks_per_bin": per_cell, "bytes": sent.tolist()},
        "edges": [],
        "behaviours": [],
    }
