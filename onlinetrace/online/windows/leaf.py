"""A host's part in closing a window: read its totals, sample its bursts and classify them."""

import math
from itertools import chain
from typing import Annotated, TypedDict

import numpy as np

from onlinetrace.arrays import Array, Columns, mix
from onlinetrace.model import rank_sets
from onlinetrace.online import merging
from onlinetrace.online.deltas import Unacknowledged
from onlinetrace.online.host import Host
from onlinetrace.online.orders import Orders, Sign
from onlinetrace.online.step import Step
from onlinetrace.online.stream_reader import StreamReader
from onlinetrace.online.windows.bursts import Bursts, rows_of_each
from onlinetrace.online.windows.change_detector import ChangeDetector
from onlinetrace.online.windows.edges import edges_of, functions_of, open_edges_of
from onlinetrace.online.windows.long_bursts import LongBursts
from onlinetrace.online.windows.open_calls import open_call
from onlinetrace.online.windows.rank_times import RankTimes
from onlinetrace.structure import sampling, snapshot, worst

MOST_HOSTS = 256
_MOST_KINDS = 64
# A rank's kind is told by the sites with this share of its calls, and the clusters with this share of its time.
_USUAL_SITE, _MAIN_CLUSTER = 0.02, 0.3


class SampleRequest(Orders):
    window: int
    allowance: float | None  # see `Overhead.allowance`
    metrics: list[str]
    counters: list[str]  # the order of the columns, whichever of them a rank has
    chosen: list[int]


class ClassifyRequest(TypedDict):
    window: int
    boxes: Array
    metrics: list[str]
    sampled: bytes  # the ranks whose totals are in this window's snapshot


def _extreme_hosts(values: list[dict[str, float]]) -> dict[str, float]:
    hosts = sorted((load, name) for loads in values for name, load in loads.items())
    if len(hosts) > MOST_HOSTS:
        del hosts[MOST_HOSTS // 2 : -MOST_HOSTS // 2]
    return {name: load for load, name in hosts}


class WindowTotals(TypedDict):
    """What must be counted, even if it comes late."""

    edges: Annotated[Array, merging.tables(*snapshot.EDGE_LABELS)]
    functions: Annotated[dict[int, str], merging.by_key(merging.first)]
    lost: Annotated[int, sum]  # bursts that were overwritten
    passed_over: Annotated[int, sum]  # and those that were not sampled


class WindowView(TypedDict):
    """What is of use only in its own window."""

    open_edges: Annotated[Array, merging.tables(*snapshot.EDGE_LABELS)]  # of the calls that have not ended
    sample: Annotated[sampling.BurstSample, sampling.merge]
    counted: Annotated[int, sum]  # metered bursts that have the first metric
    uncounted: Annotated[int, sum]
    load: Annotated[Array, merging.tables()]
    host_load: Annotated[dict[str, float], _extreme_hosts]
    longest: Annotated[list[list[int]], lambda lists: worst.longest(list(chain(*lists)))]
    signs: Annotated[list[Sign] | None, merging.first]


class SampledWindow(TypedDict):
    totals: WindowTotals
    view: WindowView | None


class Classified(TypedDict):
    clusters: Annotated[Array, merging.tables("edge")]
    histogram: Annotated[Array, merging.tables()]


class RanksOfKind(TypedDict):
    count: Annotated[int, sum]
    lowest: Annotated[int, min]


class WindowLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._random = np.random.default_rng(list(host.ranks))
        self._bursts = host.part(Bursts)
        self._window = self._closed_at = 0
        self._latest: dict[StreamReader, tuple[Array, Array]] = {}  # its bursts' clusters and times
        self._unclassified: tuple[list[StreamReader], Columns] | None = None
        self._detector: ChangeDetector | None = None
        self._orders: Orders | None = None
        self._signs: list[Sign] = []  # of a change in this window
        host.on_tick.append(self._look_for_change)

    def sample(self, request: SampleRequest) -> SampledWindow | None:
        host = self._host
        now, readers = host.now(), host.readers()
        if not readers:
            return None
        host.part(Unacknowledged).postpone(CLASSIFY, self._classify())  # if that step never came
        self._bursts.measure_by(request["metrics"], request["counters"])
        self._window = request["window"]
        self._closed_at, host.alarming_burst = now, request["alarming_burst"]
        host.allowance = request["allowance"] or math.inf
        if not (host.saving_events or request["save_events"]):
            for reader in readers:
                reader.forget(reader.events.ring.head)
        host.saving_events = request["save_events"]
        totals = [reader.take_totals(now) for reader in readers]
        unfinished = {reader: call for reader in readers if (call := open_call(host, reader))}
        chosen = [rank for rank in request["chosen"] if rank in host.ranks]
        taken = host.take_bursts(readers, dict.fromkeys(chosen, sampling.PER_CHOSEN_RANK))
        signs, self._signs = self._signs, []
        host.alarmed = False  # this window is the one that it asked for
        # A window in which a change was seen does not say what is usual. The next one does.
        self.guard(request | {"lead": None} if signs else request)
        bursts = self._bursts.columns(readers, [part.rows for part in taken])
        # Bursts that were overwritten are taken to be like their thread's others, and the report says so.
        bursts["weight"] = np.concatenate(
            [part.weights * (1 + part.lost / max(part.seen, 1)) for part in taken]
        )
        bursts["age"] = now - bursts["end"]
        self._unclassified = readers, bursts
        edges = edges_of(host, readers, totals)
        open_edges = open_edges_of(host, unfinished)
        load = host.part(RankTimes).note(self._window, readers, totals, bursts, unfinished)
        host.part(LongBursts).note(readers, bursts)
        busy = load["busy"].sum()
        starts = bursts["end"] - bursts["wall"].astype(np.int64)
        longest = worst.worst_rows(starts, bursts["end"], bursts["wall"])
        uncounted = np.isnan(bursts["values"][bursts["cpu"] >= 0, 0])
        sums = WindowTotals(
            edges=edges,
            functions=functions_of(host, np.concatenate([edges, open_edges])),
            lost=sum(part.lost for part in taken),
            passed_over=sum(max(part.seen - len(part.rows), 0) for part in taken),
        )
        view = WindowView(
            open_edges=open_edges,
            sample=sampling.draw(bursts, chosen, self._random),
            uncounted=int(uncounted.sum()),
            counted=int((~uncounted).sum()),
            load=load,
            host_load={host.name: float(load["useful"].sum() / busy)} if busy else {},
            longest=[
                [int(starts[row]), int(bursts["end"][row]), int(bursts["edge"][row])] for row in longest
            ],
            signs=signs or None,
        )
        return SampledWindow(totals=sums, view=view)

    def guard(self, orders: Orders) -> None:
        host, self._orders = self._host, orders
        lead = None if orders["lead"] is None else host.ranks.get(orders["lead"])
        if lead and self._detector and self._detector.reader is lead.busiest:
            self._detector.note_window(host.now())
        else:
            self._detector = ChangeDetector(lead.busiest, host.now()) if lead else None
        host.guarding = self._detector is not None

    def classify(self, request: ClassifyRequest) -> Classified | None:
        self._bursts.learn(self._closed_at, request["boxes"], request["metrics"])
        sums = self._classify()
        if request["window"] == self._window and rank_sets.unpack(request["sampled"]) & self._host.members:
            return sums
        self._host.part(Unacknowledged).postpone(CLASSIFY, sums)
        return None

    def kinds(self) -> dict[int, RanksOfKind]:
        """Ranks of one kind call from the same sites and spend their time in the same clusters."""
        kinds = []
        for number, rank in self._host.ranks.items():
            reader = rank.busiest
            counts = np.bincount(reader.recent["site"], reader.recent["count"])
            rank.learn_sites()
            sites = rank.site_ids[np.flatnonzero(counts > _USUAL_SITE * counts.sum())]
            clusters = np.bincount(*self._latest[reader]) if reader in self._latest else np.zeros(1)
            traits = np.concatenate([sites, np.flatnonzero(clusters > _MAIN_CLUSTER * clusters.sum())])
            kinds.append({int(np.bitwise_xor.reduce(mix(traits))): RanksOfKind(count=1, lowest=number)})
        return _merge_kinds(kinds) if kinds else {}

    def _look_for_change(self) -> None:
        if not (self._detector and self._orders):
            return
        seen = self._detector.look(self._host.now(), self._orders["check_every"])
        if signs := [sign for sign in seen if sign in self._orders["signs"]]:
            self._signs, self._host.alarmed, self._detector = signs, True, None

    def _classify(self) -> Classified | None:
        if not self._unclassified:
            return None
        (readers, bursts), self._unclassified = self._unclassified, None
        labels = self._bursts.clusters(bursts)
        time = bursts["wall"] * bursts["weight"]
        for reader, rows in zip(readers, rows_of_each(readers, bursts), strict=True):
            if rows.stop > rows.start:
                self._latest[reader] = labels[rows], time[rows]
        clusters, histogram = snapshot.cluster_sums(bursts, labels)
        return Classified(clusters=clusters, histogram=histogram)


def _merge_kinds(values: list[dict[int, RanksOfKind]]) -> dict[int, RanksOfKind]:
    """The lowest keys stay, whatever the order of merging."""
    return dict(sorted(_add_kinds(values).items())[:_MOST_KINDS])


_add_kinds = merging.by_key(merging.of(RanksOfKind))
SAMPLE: Step[SampleRequest, SampledWindow] = Step(
    "windows.sample",
    lambda host, request: host.part(WindowLeaf).sample(request),
    merging.of(SampledWindow),
    delta=lambda sampled: SampledWindow(totals=sampled["totals"], view=None),
)
CLASSIFY: Step[ClassifyRequest, Classified] = Step(
    "windows.classify",
    lambda host, request: host.part(WindowLeaf).classify(request),
    merging.of(Classified),
    delta=lambda sums: sums,
)
GUARD: Step[Orders, None] = Step(
    "windows.guard", lambda host, orders: host.part(WindowLeaf).guard(orders), merging.first
)
KINDS: Step[None, dict[int, RanksOfKind]] = Step(
    "windows.kinds", lambda host, _: host.part(WindowLeaf).kinds(), _merge_kinds
)
