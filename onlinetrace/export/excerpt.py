"""The part of one region that is exported: some of its ranks, and some of its iterations."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from onlinetrace.arrays import Array, bounds_passed, groups, run_starts
from onlinetrace.export.rank_lists import checked_ranks
from onlinetrace.export.tracks import Tracks, tracks_of
from onlinetrace.model.records import Op
from onlinetrace.model.regions import Region
from onlinetrace.model.site_names import SiteName
from onlinetrace.notify import printable
from onlinetrace.store.batches import SpilledTrace, Thread
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.spill import Column, spans

# A region without iterations can be cut at this many moments.
_TIME_STEPS = 1000


@dataclass
class Excerpt:
    """A step is a whole iteration or, where there are none, a slice of time."""

    folder: RunFolder
    region: Region
    trace: SpilledTrace

    @property
    def rows(self) -> dict[str, Column]:
        return self.trace.rows

    @property
    def threads(self) -> list[Thread]:
        return self.trace.threads

    @cached_property
    def origin(self) -> int:
        return min(int(self.rows["burst_start"][span].min()) for span in self._spans)

    @cached_property
    def end(self) -> int:
        return max(int(self.rows["end"][span].max()) for span in self._spans)

    @cached_property
    def ranks(self) -> list[int]:
        return sorted({rank for rank, _, _ in self.threads})

    @cached_property
    def hosts(self) -> dict[int, str]:
        """The host of each exported rank."""
        report = self.folder.report
        names: dict[int, str] = {}
        for host in report.placement.hosts if report.placement else ():
            names |= dict.fromkeys(checked_ranks(self.folder, host.ranks, report.ranks), printable(host.name))
        return {rank: names.get(rank) or "unknown host" for rank in self.ranks}

    @cached_property
    def communicators(self) -> dict[int, list[int]]:
        """The exported members of each communicator, in its own order. The world comes first."""
        members: dict[int, dict[int, int]] = {}
        for span in self._spans:
            ranks, comms = self.rows["rank"][span], self.rows["comm"][span]
            first_uses = np.sort(groups(ranks, comms)[1])
            for rank, comm in zip(ranks[first_uses].tolist(), comms[first_uses].tolist(), strict=True):
                members.setdefault(comm, {})[rank] = rank
        members.pop(0, None)
        for comm, places in members.items():
            if known := self.trace.communicators.get(comm):
                places.update({rank: place for rank, place in known.places.items() if rank in self.hosts})
        ordered = {comm: sorted(places, key=places.__getitem__) for comm, places in sorted(members.items())}
        return {1: self.ranks} | ordered | {1: self.ranks}

    @cached_property
    def sites(self) -> list[SiteName]:
        """The sites that occur, as sites.json names them."""
        return [self.folder.sites[site] for site in self._site_ids.tolist()]

    def site_index(self, ids: Array) -> Array:
        return bounds_passed(self._site_ids[1:], ids)

    @cached_property
    def clusters(self) -> dict[int, str]:
        """The name of each cluster that occurs."""
        code = {cluster.id: cluster.name[0] for cluster in self.folder.report.clusters if cluster.name}
        return {
            id: printable(f"Cluster {id}" + (f" ({code[id]})" if id in code else ""))
            for id in self.trace.distinct("cluster").tolist()
            if id
        }

    @cached_property
    def tracks(self) -> Tracks:
        return tracks_of(self.folder, self.region.id, self.ranks, self.origin, self.end)

    @property
    def calls(self) -> int:
        return sum(int(np.count_nonzero(~self.rows["extra"][span])) for span in self._spans)

    @property
    def lone_ends(self) -> int:
        count = 0
        for span in self._spans:
            op, peer, partner = (self.rows[name][span] for name in ("op", "peer", "partner"))
            count += int(np.count_nonzero(((op == Op.SEND) | (op == Op.RECV)) & (peer >= 0) & (partner < 0)))
        return count

    @cached_property
    def iterations(self) -> int | None:
        if "part_of_iteration" in self.region.reduced:
            return None
        return int(np.count_nonzero(self._iterations_present)) or None

    @property
    def steps(self) -> int:
        return len(self._step_starts)

    def narrowed(self, steps: int) -> "Excerpt":
        """The `steps` that matter most, which follow each other.

        An outlier grows from its slowest iteration, a job's last moments from their end, and the others
        from their start.
        """
        if steps >= self.steps:
            return self
        starts = self._step_starts
        slowest = int(np.diff(starts, append=self.end).argmax())
        centre = {"outlier": slowest, "final": len(starts)}.get(self.region.kind, 0)
        first = min(max(centre - steps // 2, 0), len(starts) - steps)
        numbers = np.flatnonzero(self._iterations_present)

        def chosen(span: slice) -> Array:
            step = np.maximum(np.searchsorted(starts, self.rows["start"][span], "right") - 1, 0)
            if self.iterations:
                iteration = self.rows["iteration"][span]
                step = np.where(iteration >= 0, np.searchsorted(numbers, iteration), step)
            return np.asarray((step >= first) & (step < first + steps))

        return Excerpt(self.folder, self.region, self.trace.selected(chosen))

    @property
    def _spans(self) -> Iterator[slice]:
        return spans(len(self.trace))

    @cached_property
    def _site_ids(self) -> Array:
        return self.trace.distinct("site")

    @cached_property
    def _iterations_present(self) -> Array:
        """By an iteration's number, whether it has a row."""
        iteration = self.rows["iteration"]
        present = np.zeros(max(int(iteration[span].max()) for span in self._spans) + 1, bool)
        for span in self._spans:
            numbers = iteration[span]
            present[numbers[numbers >= 0]] = True
        return present

    @cached_property
    def _step_starts(self) -> Array:
        if self.iterations:
            starts = np.full(len(self._iterations_present), self.end)
            for span in self._spans:
                numbers = self.rows["iteration"][span]
                np.minimum.at(starts, numbers[numbers >= 0], self.rows["burst_start"][span][numbers >= 0])
            return np.asarray(starts[self._iterations_present])
        stride = -(-sum(map(len, self._moments())) // _TIME_STEPS)
        picked, passed = [], 0
        for moments in self._moments():
            picked.append(moments[-passed % stride :: stride].copy())
            passed += len(moments)
        return np.concatenate(picked)

    def _moments(self) -> Iterator[Array]:
        """The times at which calls start, rising."""
        for batch in self.trace.batches(["start"]):
            times = np.sort(batch["start"])
            yield times[run_starts(times)]
