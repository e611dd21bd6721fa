"""The exact totals of a run or a stage, as the accounts need them. Times are seconds, summed over the ranks."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from onlinetrace.answers.places import Places
from onlinetrace.model.calls import call_info
from onlinetrace.model.polls import is_spinning
from onlinetrace.ranges import parse_ranks
from onlinetrace.replay.calls import POLLING
from onlinetrace.replay.losses import Loss, Pair
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

# Stands for the time for which a rank had ended, or not yet begun, while others ran.
ABSENT = (-3, -3)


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


@dataclass
class Totals:
    ranks: int
    load: Json
    calls: dict[Pair, float]
    counts: dict[Pair, float]
    taken: float = 0  # by our processes, from a rank of each host
    hosts: int = 1
    recorder: float = 0
    shared_cores: Json | None = None  # the first host where ranks do
    edge_loads: dict[Pair, Json] = field(default_factory=dict)
    service: Service | None = None
    io: dict[Pair, BurstIo] = field(default_factory=dict)
    stages: list[Json] = field(default_factory=list)  # their loads
    unsettled: list[Json] = field(default_factory=list)  # and those of the stretches between them

    @property
    def whole(self) -> float:
        return float(self.ranks * self.load["elapsed"])

    @property
    def useful(self) -> float:
        return float(self.ranks * self.load["mean"])

    @property
    def off_cpu(self) -> dict[Loss, float]:
        load = self.load
        if load.get("blocked") is not None:
            return {"off_cpu": self.ranks * load["preempted"], "blocked": self.ranks * load["blocked"]}
        # Older run folders split only the worst rank's time.
        time, worst = self.useful * (load.get("off_cpu") or 0), load.get("most_off_cpu") or {}
        slept = worst["slept"] / worst["share"] if worst.get("share") else 0
        return {"off_cpu": time * (1 - slept), "blocked": time * slept}


def pair_of(edge: Json) -> Pair:
    return int(edge["previous"]), int(edge["site"])


def of_run(folder: RunFolder, places: Places) -> Totals | None:
    """Of the ranks that are in no service group. None until something has been measured."""
    report, detail = folder.report, folder.detail
    if not (load := report.get("load")):
        return None
    groups = detail.get("groups") or ()
    serving = [group for group in groups if group["role"] == "service" and group["load"]]
    ranks = max(
        report["ranks"] - (report.get("missing_ranks") or 0) - sum(group["size"] for group in serving), 1
    )
    edges, open_edges = detail["edges"], detail.get("open_edges", [])
    if serving:
        edges = [edge for group in groups if group["role"] == "compute" for edge in group["edges"]]
        own = {edge["previous"] for edge in edges}
        open_edges = [edge for edge in open_edges if edge["previous"] in own]
    unlisted = 0 if serving else (detail.get("other_edges") or {}).get("call_time", 0)
    totals = _totals(
        report, ranks, load, [*edges, *open_edges], detail.get("edge_loads", []), places, unlisted
    )
    totals.stages = [stage["load"] for stage in report["stages"] if stage.get("load")]
    totals.unsettled, totals.service = detail.get("unsettled", []), _service(serving)
    return totals


def of_group(folder: RunFolder, run: Totals, group: Json, places: Places) -> Totals | None:
    """Over the whole run, even where the group has ended early."""
    if not group["load"]:
        return None
    load = group["load"] | {"elapsed": max(group["load"]["elapsed"], run.load["elapsed"])}
    totals = _totals(folder.report, group["size"], load, group["edges"], group["edge_loads"], places)
    totals.service = run.service if group["role"] == "compute" else None
    return totals


def _totals(
    report: Json,
    ranks: int,
    load: Json,
    edges: list[Json],
    edge_loads: list[Json],
    places: Places,
    unlisted: float = 0,
) -> Totals:
    cost = report.get("overhead") or {}
    recorder = (cost.get("recorder_time") or 0) / report["ranks"]
    totals = Totals(
        ranks,
        load,
        *_calls(edges, places),
        taken=max((cost.get("slowdown") or 0) * report["elapsed"] - recorder, 0),
        hosts=report.get("hosts") or 1,
        recorder=recorder * ranks,
        shared_cores=next(iter((report.get("placement") or {}).get("shared_cores") or ()), None),
        edge_loads={pair_of(edge): edge for edge in edge_loads},
    )
    totals.io = {pair: _burst_io(edge, ranks) for pair, edge in totals.edge_loads.items() if edge.get("io")}
    totals.calls[ABSENT] = max(totals.whole - totals.useful - sum(totals.calls.values()) - unlisted, 0)
    return totals


def _service(groups: list[Json]) -> Service | None:
    if not groups:
        return None
    busiest = max(groups, key=lambda group: group["load"]["max"])
    burst = max(busiest["edges"], key=lambda edge: edge["burst_time"], default=None)
    ranks = frozenset(rank for group in groups for rank in parse_ranks(group["ranks"]))
    return Service(
        ranks, busiest["load"]["slowest"], busiest["load"]["max"], pair_of(burst) if burst else None
    )


def of_stage(run: Totals, stage: Json, behaviours: list[Json], places: Places) -> Totals | None:
    """Its calls are its part of its behaviour's. Our own cost is its part of the run's."""
    if not (load := stage.get("load")):
        return None
    edges: list[Json] = next((each["edges"] for each in behaviours if each["id"] == stage["behaviour"]), [])
    totals = replace(run, load=load, edge_loads={}, stages=[], unsettled=[])
    calls, counts = _calls(edges, places)
    part = totals.whole / max(sum(edge["burst_time"] + edge["call_time"] for edge in edges), 1e-9)
    totals.calls, totals.counts = (
        {pair: part * value for pair, value in each.items()} for each in (calls, counts)
    )
    totals.calls[ABSENT] = max(totals.whole - totals.useful - sum(totals.calls.values()), 0)
    totals.taken *= min(totals.off_cpu["off_cpu"] / max(run.off_cpu["off_cpu"], 1e-9), 1)
    totals.recorder *= totals.whole / run.whole
    if run.service:
        totals.service = run.service._replace(useful=run.service.useful * totals.whole / run.whole)
    io = min(load.get("io", 0) / max(run.load.get("io", 0), 1e-9), 1)
    totals.io = {
        pair: own._replace(time=io * own.time, excess=io * own.excess) for pair, own in run.io.items() if io
    }
    return totals


def _burst_io(edge: Json, ranks: int) -> BurstIo:
    time = edge["io"]
    shares = (time / max(edge[name], time) for name in ("burst_time", "blocked"))
    return BurstIo(time, max(ranks * edge["slowest"]["io"] - time, 0), *shares)


def call_of(pair: Pair, places: Places) -> Pair:
    """The whole that holds the time in the call which ends a pair."""
    call = call_info(places.call(pair[1]))
    return POLLING if call.poll else ABSENT if call.pattern == "end" else pair


def _calls(edges: list[Json], places: Places) -> tuple[dict[Pair, float], dict[Pair, float]]:
    """The time and the number of calls."""
    times, counts = defaultdict[Pair, float](float), defaultdict[Pair, float](float)
    for edge in edges:
        previous, site = pair_of(edge)
        call = call_of((previous, site), places)
        times[call] += edge["call_time"] * (call != ABSENT)
        counts[call] += edge["count"]
        if call == POLLING == call_of((site, previous), places):
            times[call] += edge["burst_time"] * is_spinning(edge["burst_time"], edge["count"])
    return times, counts
