"""The part of one region that is exported: some of its ranks, and some of its iterations."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from onlinetrace.arrays import Array, Columns, run_starts
from onlinetrace.notify import printable
from onlinetrace.ranges import parse_ranks
from onlinetrace.records import Op
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.store.trace import RegionTrace

# A region without iterations can be cut at this many moments.
_TIME_STEPS = 1000


@dataclass
class Excerpt:
    """`trace` has at least one row. A step is a whole iteration or, where there are none, a slice of time."""

    folder: RunFolder
    region: Json
    trace: RegionTrace

    @property
    def rows(self) -> Columns:
        return self.trace.rows

    @cached_property
    def origin(self) -> int:
        return int(self.rows["burst_start"].min())

    @cached_property
    def end(self) -> int:
        return int(self.rows["end"].max())

    @cached_property
    def threads(self) -> list[tuple[int, int, slice]]:
        """Each thread's rank, number and rows."""
        rank, thread = self.rows["rank"], self.rows["thread"]
        starts = np.flatnonzero(run_starts(rank, thread)).tolist()
        ends = [*starts[1:], len(rank)]
        return [(int(rank[a]), int(thread[a]), slice(a, b)) for a, b in zip(starts, ends, strict=True)]

    @cached_property
    def ranks(self) -> list[int]:
        return sorted({rank for rank, _, _ in self.threads})

    @cached_property
    def hosts(self) -> dict[int, str]:
        """The host of each exported rank."""
        listed = (self.folder.report.get("placement") or {}).get("hosts") or ()
        names = {rank: printable(host["name"]) for host in listed for rank in parse_ranks(host["ranks"])}
        return {rank: names.get(rank) or "unknown host" for rank in self.ranks}

    @cached_property
    def communicators(self) -> dict[int, list[int]]:
        """The exported members of each communicator, in its own order. The world comes first."""
        members: dict[int, dict[int, int]] = {}
        for _, _, rows in self.threads:
            rank = int(self.rows["rank"][rows.start])
            for comm in np.unique(self.rows["comm"][rows]).tolist():
                members.setdefault(comm, {})[rank] = rank
        members.pop(0, None)
        for comm, places in members.items():
            if known := self.trace.communicators.get(comm):
                places.update({rank: place for rank, place in known.places.items() if rank in self.hosts})
        ordered = {comm: sorted(places, key=places.__getitem__) for comm, places in sorted(members.items())}
        return {1: self.ranks} | ordered | {1: self.ranks}

    @cached_property
    def sites(self) -> tuple[list[Json], Array]:
        """The sites that occur, as sites.json names them, and each row's index among them."""
        ids = np.unique(self.rows["site"])
        index = np.searchsorted(ids, self.rows["site"]).astype(np.int32)
        return [self.folder.sites.get(str(site)) or {} for site in ids.tolist()], index

    @cached_property
    def clusters(self) -> dict[int, str]:
        """The name of each cluster that occurs."""
        code = {cluster["id"]: ", ".join(cluster["code"][:1]) for cluster in self.folder.report["clusters"]}
        return {
            id: printable(f"Cluster {id}" + (f" ({code[id]})" if code.get(id) else ""))
            for id in np.unique(self.rows["cluster"]).tolist()
            if id
        }

    @property
    def calls(self) -> int:
        return int(np.count_nonzero(~self.rows["extra"]))

    @property
    def sends(self) -> Array:
        """True on the send of each message that has both its ends here."""
        return np.asarray((self.rows["op"] == Op.SEND) & (self.rows["partner"] >= 0))

    @property
    def lone_ends(self) -> int:
        ends = (self.rows["op"] == Op.SEND) | (self.rows["op"] == Op.RECV)
        return int(np.count_nonzero(ends & (self.rows["peer"] >= 0) & (self.rows["partner"] < 0)))

    @property
    def iterations(self) -> int | None:
        if "part_of_iteration" in (self.region.get("reduced") or ()) or self.rows["iteration"].max() < 0:
            return None
        return len(self._iteration_starts)

    @cached_property
    def steps(self) -> int:
        return int(self._turn.max()) + 1

    def narrowed(self, steps: int) -> "Excerpt":
        """The `steps` that matter most, which follow each other."""
        if steps >= self.steps:
            return self
        kept = np.flatnonzero(self._turn < steps)
        rows = {name: column[kept] for name, column in self.rows.items()}
        for name in ("request", "partner"):
            moved = np.minimum(np.searchsorted(kept, rows[name]), len(kept) - 1)
            rows[name] = np.where(kept[moved] == rows[name], moved, -1)
        return Excerpt(self.folder, self.region, replace(self.trace, rows=rows))

    @cached_property
    def _iteration_starts(self) -> dict[int, int]:
        numbered = self.rows["iteration"] >= 0
        iteration, start = self.rows["iteration"][numbered], self.rows["burst_start"][numbered]
        starts = np.full(iteration.max() + 1, self.end + 1)
        np.minimum.at(starts, iteration, start)
        return {number: time for number, time in enumerate(starts.tolist()) if time <= self.end}

    @cached_property
    def _turn(self) -> Array:
        """For each row, how many steps are taken before its own.

        An outlier grows from its slowest iteration, a job's last moments from their end, and the others
        from their start.
        """
        if self.iterations:
            numbers, starts = map(np.array, zip(*self._iteration_starts.items(), strict=True))
            by_time = np.maximum(np.searchsorted(starts, self.rows["start"], "right") - 1, 0)
            iteration = self.rows["iteration"]
            step = np.where(iteration >= 0, np.searchsorted(numbers, iteration), by_time)
        else:
            starts = np.unique(self.rows["start"])
            starts = starts[:: -(-len(starts) // _TIME_STEPS)]
            step = np.searchsorted(starts, self.rows["start"], "right") - 1
        slowest = int(np.diff(starts, append=self.end).argmax())
        centre = {"outlier": slowest, "final": len(starts)}.get(self.region["kind"], 0)
        order = np.argsort(np.abs(np.arange(len(starts)) - centre), kind="stable")
        return np.asarray(np.argsort(order).astype(np.int32)[step])
