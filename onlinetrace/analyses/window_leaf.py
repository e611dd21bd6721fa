"""A host's part in closing a window: read its totals, sample its bursts and classify them."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from onlinetrace.analyses import merging
from onlinetrace.analyses.host import Host
from onlinetrace.analyses.load_leaf import LoadLeaf
from onlinetrace.analyses.tape import Tape, join
from onlinetrace.analyses.tripwire import Tripwire
from onlinetrace.arrays import Array, Columns, mix, sum_by_key, table
from onlinetrace.structure import sampling, snapshot
from onlinetrace.structure.classify import classify

MOST_HOSTS = 256
_MOST_KINDS = 64

CALLS = np.dtype([("key", "i8"), ("count", "i8"), ("bytes", "i8"), ("time", "f8")])


class WindowLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._random = np.random.default_rng([os.getpid(), *host.ranks])
        self._model: dict[str, Any] = {}
        self._boxes: Array | None = None
        self._unclassified: tuple[list[Tape], Columns] | None = None
        self._calls = np.zeros(0, CALLS)
        self._lost = 0

    def sample(self, params: dict[str, Any]) -> dict[str, Any] | None:
        host, self._model = self._host, params
        now, tapes = host.now(), host.tapes()
        if not tapes:
            return None
        host.alarming_burst = params["alarming_burst"]
        if not (host.saving_events or params["save_events"]):
            for tape in tapes:
                tape.events.forget(tape.events.ring.head)
        host.saving_events = params["save_events"]
        totals = [tape.take_totals(now) for tape in tapes]
        taken = [tape.take_bursts() for tape in tapes]
        if params["lead"] in host.ranks:
            host.tripwire = Tripwire(host.ranks[params["lead"]].busiest, params["check_every"], now)
        else:
            host.tripwire = None
        self._lost += sum(lost for _, lost in taken)
        bursts = self._columns(tapes, [rows for rows, _ in taken])
        # Bursts that were overwritten are taken to be like their thread's others, and the report says so.
        bursts["weight"] = np.array([1 + lost / max(len(rows), 1) for rows, lost in taken])[bursts["tape"]]
        bursts["age"] = now - bursts["end"]
        self._unclassified = tapes, bursts
        edges = self._edges(tapes, totals)
        calls = table(
            CALLS, key=edges["function"], count=edges["count"], bytes=edges["bytes"], time=edges["call"]
        )
        self._calls = sum_by_key([self._calls, calls])
        load = host.part(LoadLeaf).note(params["window"], tapes, totals, bursts)
        busy = load["busy"].sum()
        longest = int(bursts["wall"].argmax()) if len(bursts["wall"]) else None
        return {
            "edges": edges,
            "calls": self._calls,
            "sample": sampling.draw(
                bursts, [rank for rank in params["chosen"] if rank in host.ranks], self._random
            ),
            "load": load,
            "host_load": [[float(load["useful"].sum() / busy), host.name]] if busy else [],
            "lost": self._lost,
            "longest": None
            if longest is None
            else [int(bursts[name][longest]) for name in ("wall", "end", "edge")],
        }

    def classify(self, params: dict[str, Any]) -> dict[str, Any] | None:
        self._boxes = params["boxes"]
        if not self._unclassified or params["window"] != self._model["window"]:
            return None
        (tapes, bursts), self._unclassified = self._unclassified, None
        labels = self._label(bursts)
        for tape, part in _by_tape(tapes, bursts, labels):
            tape.remember(part.copy())
        clusters, histogram = snapshot.cluster_sums(bursts, labels["cluster"])
        return {"clusters": clusters, "histogram": histogram}

    def new_labels(self, tapes: list[Tape]) -> dict[Tape, Array]:
        """What is known of these threads' bursts since the last window."""
        bursts = self._columns(tapes, [tape.new_bursts() for tape in tapes])
        return dict(_by_tape(tapes, bursts, self._label(bursts)))

    def kinds(self, _: None) -> dict[int, list[int]]:
        """Ranks of one kind call from the same sites and spend their time in the same clusters."""
        found = []
        for number, rank in self._host.ranks.items():
            tape = rank.busiest
            counts = np.bincount(tape.recent["site"], tape.recent["count"])
            rank.learn_sites()
            sites = rank.site_ids[np.flatnonzero(counts > 0.02 * counts.sum())]
            latest = tape.labels(0)[-1:]
            clusters = np.bincount(latest[0]["cluster"], latest[0]["wall"]) if latest else np.zeros(1)
            traits = np.concatenate([sites, np.flatnonzero(clusters > 0.3 * clusters.sum())])
            found.append({int(np.bitwise_xor.reduce(mix(traits))): [1, number]})
        return _merge_kinds(found) if found else {}

    def _columns(self, tapes: list[Tape], parts: list[Array]) -> Columns:
        host, rows = self._host, join(parts)
        for number in {tape.rank for tape in tapes}:
            host.ranks[number].learn_sites()
        previous, site = (
            np.concatenate(
                [host.ranks[tape.rank].site_ids[part[name]] for tape, part in zip(tapes, parts, strict=True)]
            )
            for name in ("previous", "site")
        )
        tape = np.repeat(np.arange(len(tapes)), [len(part) for part in parts])
        bursts = {
            "tape": tape,
            "rank": np.array([tape.rank for tape in tapes])[tape],
            "edge": mix(previous, site),
            "end": host.to_job(rows["end"]),
            "wall": (rows["end"] - rows["start"]) * host.tick_length,
            "slept": rows["slept"] > 0,
            **{name: rows[name] for name in ("cpu", "counters", "event")},
        }
        counters = host.ranks[tapes[0].rank].memory.counters
        return bursts | {
            "values": sampling.metric_values(bursts, self._model.get("metrics", ["duration"]), counters)
        }

    def _label(self, bursts: Columns) -> Array:
        counters = len(next(iter(self._host.ranks.values())).memory.counters)
        fields = [("event", "i8"), ("cluster", "i2"), ("slept", "?"), ("wall", "f4"), ("off_cpu", "i4")]
        off_cpu = np.clip((bursts["wall"] - bursts["cpu"]) / 1000, 0, 2**31 - 1)
        return table(
            np.dtype([*fields, ("counters", "i8", (counters,))]),
            event=bursts["event"],
            cluster=0 if self._boxes is None else classify(self._boxes, bursts["edge"], bursts["values"]),
            slept=bursts["slept"],
            wall=bursts["wall"],
            off_cpu=np.where(bursts["cpu"] < 0, -1, off_cpu),
            counters=bursts["counters"][:, :counters],
        )

    def _edges(self, tapes: list[Tape], totals: list[Array]) -> Array:
        pairs = [(self._host.ranks[tape.rank], part) for tape, part in zip(tapes, totals, strict=True)]
        rows = join(totals)
        previous = np.concatenate([rank.site_ids[part["previous"]] for rank, part in pairs])
        site = np.concatenate([rank.site_ids[part["site"]] for rank, part in pairs])
        edges = table(
            snapshot.EDGE,
            key=mix(previous, site),
            previous=previous,
            site=site,
            function=np.concatenate([rank.functions[part["site"]] for rank, part in pairs]),
            count=rows["count"],
            bytes=rows["bytes"],
            burst=rows["burst_ticks"] * self._host.tick_length,
            call=rows["call_ticks"] * self._host.tick_length,
        )
        changed = rows["count"] | rows["bytes"] | rows["burst_ticks"] | rows["call_ticks"]
        return sum_by_key([edges[changed != 0]], snapshot.EDGE_LABELS)


def _by_tape(tapes: list[Tape], bursts: Columns, labels: Array) -> Iterator[tuple[Tape, Array]]:
    cuts = np.searchsorted(bursts["tape"], np.arange(1, len(tapes)))
    return zip(tapes, np.split(labels, cuts), strict=True)


def _merge_kinds(values: list[dict[int, list[int]]]) -> dict[int, list[int]]:
    """Each kind's number of ranks and its lowest rank. The lowest keys stay, whatever the order of merging."""
    merged = merging.by_key(lambda kinds: [sum(kind[0] for kind in kinds), min(kind[1] for kind in kinds)])(
        values
    )
    return dict(sorted(merged.items())[:_MOST_KINDS])


def _extreme_hosts(values: list[list[Any]]) -> list[Any]:
    hosts = sorted(host for value in values for host in value)
    return hosts if len(hosts) <= MOST_HOSTS else hosts[: MOST_HOSTS // 2] + hosts[-MOST_HOSTS // 2 :]


MERGES = {
    "sample": merging.fields(
        edges=merging.tables(*snapshot.EDGE_LABELS),
        calls=merging.tables(),
        sample=sampling.merge,
        load=merging.tables(),
        host_load=_extreme_hosts,
        lost=sum,
        longest=max,
    ),
    "classify": merging.fields(clusters=merging.tables("edge"), histogram=merging.tables()),
    "kinds": _merge_kinds,
}
