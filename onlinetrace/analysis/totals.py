"""The exact totals of a run, a group or a stage, as the ledger needs them. Times are seconds, summed over ranks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec

from onlinetrace.analysis.functions import StateTimes, state_times
from onlinetrace.model.calls import call_info
from onlinetrace.model.detail import BehaviourSums, Detail, Edge, EdgeLoad, GroupSums, OtherEdges, Pair
from onlinetrace.model.measured import Load
from onlinetrace.model.polls import is_spinning
from onlinetrace.model.report import Documents
from onlinetrace.model.site_names import SiteNames
from onlinetrace.model.work import OpenMp
from onlinetrace.ranges import parse_ranks
from onlinetrace.replay.calls import POLLING

# Like POLLING, these stand in the place of a pair of sites.
ABSENT = (-3, -3)  # the time for which a rank had ended, or not yet begun, while others ran
UNLISTED = (-4, -4)  # all the pairs that a run folder has only as a sum


class BurstIo(NamedTuple):
    """POSIX I/O and stdio between two sites."""

    time: float
    excess: float  # how much longer it would be if all ranks were like the slowest
    of_burst: float  # its share of the bursts there
    of_blocked: float  # and of their blocked time


class Service(NamedTuple):
    """The ranks that only serve those that the totals are of."""

    ranks: frozenset[int]
    slowest: int
    useful: float  # of the slowest
    burst: Pair | None  # where most of their work is

    def is_awaited(self, late_ranks: set[int], burst: Pair | None) -> bool:
        return late_ranks <= self.ranks if late_ranks else burst is not None and burst == self.burst


@dataclass
class ExactTotals:
    ranks: int
    load: Load
    sites: SiteNames
    members: frozenset[int]
    call_times: dict[Pair, float] = field(default_factory=dict)
    call_counts: dict[Pair, float] = field(default_factory=dict)
    our_delay: float = 0  # what our processes took from a rank of each host
    recorder_time: float = 0
    edge_loads: dict[Pair, EdgeLoad] = field(default_factory=dict)
    io: dict[Pair, BurstIo] = field(default_factory=dict)
    sampled: StateTimes = field(default_factory=dict)
    service: Service | None = None
    # Only a whole run has these.
    is_whole_run: bool = False
    threads: OpenMp | None = None
    stage_loads: list[Load] = field(default_factory=list)
    unsettled_loads: list[Load] = field(default_factory=list)  # of the stretches between the stages

    @property
    def whole(self) -> float:
        return self.ranks * self.load.elapsed

    @property
    def useful(self) -> float:
        return self.ranks * self.load.mean

    @property
    def preempted(self) -> float:
        return self.ranks * (self.load.preempted or 0)

    @property
    def blocked(self) -> float:
        return self.ranks * (self.load.blocked or 0)

    def listed(self, call: Pair) -> Pair:
        """The key of `call_times` that has this call's time."""
        return UNLISTED if call not in self.call_times and UNLISTED in self.call_times else call

    def call_of(self, pair: Pair) -> Pair:
        """Where the time in the call that ends a pair of sites is counted, if that pair is listed."""
        call = call_info(self.sites.call(pair[1]))
        return POLLING if call.poll else ABSENT if call.pattern == "end" else pair

    def count_calls(self, edges: Sequence[Edge], others: OtherEdges | None, part: float = 1) -> None:
        """Sets the calls' times and counts to that part of the edges'."""
        times, counts = defaultdict[Pair, float](float), defaultdict[Pair, float](float)
        for edge in edges:
            call = self.call_of(edge.pair)
            times[call] += part * edge.call_time
            counts[call] += part * edge.count
            if call == POLLING == self.call_of(edge.pair[::-1]) and is_spinning(edge.burst_time, edge.count):
                times[call] += part * edge.burst_time
        if others:
            times[UNLISTED], counts[UNLISTED] = part * others.call_time, part * others.count
        times[ABSENT] = max(self.whole - self.useful - sum(times.values()) + times[ABSENT], 0)
        self.call_times, self.call_counts = dict(times), dict(counts)


def of_run(run: Documents) -> ExactTotals | None:
    """Of the ranks that are in no service group. None until something has been measured."""
    measured, detail = run.report, run.detail
    if not measured.load:
        return None
    serving = [group for group in detail.groups if group.role == "service" and group.load]
    service = _service(serving)
    members = frozenset(range(measured.ranks)).difference(service.ranks if service else ())
    ranks = max(measured.counted_ranks - sum(group.size for group in serving), 1)
    totals = _totals(run, members, ranks, measured.load, detail.edge_loads)
    if serving:
        edges = [edge for group in detail.groups if group.role == "compute" for edge in group.edges]
        starts = {edge.previous for edge in edges}
        totals.sampled = _sampled_in(run.detail, edges)
        totals.count_calls(edges + [edge for edge in detail.open_edges if edge.previous in starts], None)
    else:
        totals.sampled = state_times(detail)
        totals.count_calls(detail.edges + detail.open_edges, detail.other_edges)
    totals.is_whole_run = True
    totals.service, totals.unsettled_loads = service, detail.unsettled
    totals.threads = measured.openmp if measured.openmp and measured.openmp.useful else None
    totals.stage_loads = [stage.load for stage in measured.stages if stage.load]
    return totals


def of_group(run: Documents, whole: ExactTotals, group: GroupSums) -> ExactTotals | None:
    """Over the whole run, even where the group has ended early."""
    if not group.load:
        return None
    load = msgspec.structs.replace(group.load, elapsed=max(group.load.elapsed, whole.load.elapsed))
    totals = _totals(run, frozenset(parse_ranks(group.ranks)), group.size, load, group.edge_loads)
    totals.count_calls(group.edges, None)
    totals.sampled = _sampled_in(run.detail, group.edges)
    totals.service = whole.service if group.role == "compute" else None
    return totals


def of_stage(run: Documents, whole: ExactTotals, index: int) -> ExactTotals | None:
    """Its calls are its part of its behaviour's. Our own cost, and the I/O in each burst, are its part of the run's."""
    stage, behaviours = run.report.stages[index], run.detail.behaviours
    if not stage.load:
        return None
    totals = replace(
        whole,
        load=stage.load,
        is_whole_run=False,
        edge_loads={},
        threads=None,
        stage_loads=[],
        unsettled_loads=[],
    )
    measured_part = (
        min(stage.load.elapsed / max(stage.end - stage.start, 1e-9), 1)
        * whole.ranks
        / run.report.counted_ranks
    )
    totals.sampled = {key: measured_part * time for key, time in state_times(run.detail, index).items()}
    behaviour = next((sums for sums in behaviours if sums.id == stage.behaviour), BehaviourSums(0, 0))
    edges = [*behaviour.edges, *filter(None, [behaviour.other_edges])]
    behaviour_time = max(sum(edge.burst_time + edge.call_time for edge in edges), 1e-9)
    totals.count_calls(behaviour.edges, behaviour.other_edges, totals.whole / behaviour_time)
    totals.our_delay *= min(totals.preempted / max(whole.preempted, 1e-9), 1)
    totals.recorder_time *= totals.whole / whole.whole
    if whole.service:
        totals.service = whole.service._replace(useful=whole.service.useful * totals.whole / whole.whole)
    part = min(stage.load.io / max(whole.load.io, 1e-9), 1)
    totals.io = {
        pair: io._replace(time=part * io.time, excess=part * io.excess)
        for pair, io in whole.io.items()
        if part
    }
    return totals


def _totals(
    run: Documents, members: frozenset[int], ranks: int, load: Load, edge_loads: list[EdgeLoad]
) -> ExactTotals:
    cost = run.report.overhead
    recorder_time = (cost.recorder_time or 0) / run.report.ranks
    return ExactTotals(
        ranks,
        load,
        run.sites,
        members,
        our_delay=cost.taken_by_processes or 0,
        recorder_time=recorder_time * ranks,
        edge_loads={edge.pair: edge for edge in edge_loads},
        io={edge.pair: _burst_io(edge, ranks) for edge in edge_loads if edge.io > 0},
    )


def _sampled_in(detail: Detail, edges: list[Edge]) -> StateTimes:
    """Samples do not tell their rank. So some ranks' part of a burst is taken as their part of its samples."""
    of_all = {edge.pair: edge.burst_time for edge in detail.edges}
    parts = {
        edge.pair: min(edge.burst_time / of_all[edge.pair], 1) for edge in edges if of_all.get(edge.pair)
    }
    return {
        (state, burst): time * parts[burst]
        for (state, burst), time in state_times(detail).items()
        if burst in parts
    }


def _service(groups: list[GroupSums]) -> Service | None:
    loads = [(group.load, group) for group in groups if group.load]
    if not loads:
        return None
    load, busiest = max(loads, key=lambda pair: pair[0].max)
    longest = max(busiest.edges, key=lambda edge: edge.burst_time, default=None)
    ranks = frozenset(rank for group in groups for rank in parse_ranks(group.ranks))
    return Service(ranks, load.slowest, load.max, longest.pair if longest else None)


def _burst_io(edge: EdgeLoad, ranks: int) -> BurstIo:
    excess = max(ranks * edge.slowest.io - edge.io, 0)
    return BurstIo(
        edge.io, excess, edge.io / max(edge.burst_time, edge.io), edge.io / max(edge.blocked, edge.io)
    )
