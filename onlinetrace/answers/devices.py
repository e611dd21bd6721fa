"""The efficiency, losses, critical path and what-ifs of a run with devices."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from onlinetrace.answers.device_totals import efficiency
from onlinetrace.answers.functions import code_of, says_where
from onlinetrace.answers.regions import first_calls, weights
from onlinetrace.answers.verdict import largest_loss
from onlinetrace.arrays import groups, ratio
from onlinetrace.model.source import SPANS
from onlinetrace.model.spans import ON_HOST, QUOTED_OF_KERNEL, UNKNOWN
from onlinetrace.replay.host_calls import with_calls
from onlinetrace.replay.lanes import KINDS, LaneGraph, Outcome
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.store.streams import StreamFiles, joined

_MOST_SPANS, _QUICK_SPANS = 500_000, 20_000  # of a region, that are replayed; the latter beside a job
_SPANS_OF_A_CALL = 2  # a launch has its own, and that of its work
_LISTED = 8
_SMALLEST, _WORTH_A_HEADLINE = 0.005, 0.03
_AT_ONCE = 1e9
_LEAST_PART = 0.1  # of the devices' idle time; with less, no one function of the host is to blame


class Replayable(NamedTuple):
    region: int
    weight: float
    graph: LaneGraph
    texts: list[str]
    unchanged: Outcome


class DeviceRun:
    def __init__(self, folder: RunFolder, quickly: bool = False) -> None:
        most = _QUICK_SPANS if quickly and not folder.report.get("source") else _MOST_SPANS
        found = (
            _replayable(folder, region, weight, most) for region, weight in weights(folder.report).items()
        )
        self.regions = [each for each in found if each]
        self._scale = _by_device_work(folder.report, self.regions)
        self._left: dict[Hashable, float] = {}

    def left(self, faster: Mapping[str, float], balanced: bool = False) -> float:
        """The share of the run's time that remains. Balanced ranks take as long as the mean one would by itself."""
        if (key := (*faster.items(), balanced)) not in self._left:
            ends = [each.graph.replay(faster, not balanced).ends for each in self.regions]
            self._left[key] = 1 - self._scale * sum(
                each.weight * float(1 - (own.mean() if balanced else own.max()) / each.unchanged.ends.max())
                for own, each in zip(ends, self.regions, strict=True)
            )
        return self._left[key]

    def verdict(self, folder: RunFolder, of_hosts: list[Json]) -> Json:
        """`of_hosts` are the losses as the hosts see them. Their time blocked is mostly waiting for the devices."""
        report = folder.report
        kept = [
            loss
            for loss in of_hosts
            if loss["kind"] not in ("blocked", "threads") and not report.get("source")
        ]
        found = sorted(kept + self._losses(folder, kept), key=lambda loss: -loss["gain"])
        found = [loss for loss in found if loss["gain"] >= _SMALLEST]
        if found and found[0]["gain"] >= _WORTH_A_HEADLINE:
            rest = largest_loss(found)
        else:
            top, whole = report["kernels"][0], report["devices"]["work"]
            rest = (
                f"{top['time'] / max(whole, 1e-12):.0%} of their work is in {top['name'][:QUOTED_OF_KERNEL]}"
            )
        sentence = f"The devices compute for {efficiency(report)['parallel']:.0%} of the time; {rest}."
        return {"sentence": sentence, "losses": found}

    def _losses(self, folder: RunFolder, of_hosts: list[Json]) -> list[Json]:
        report = folder.report
        sums, named = (
            report["devices"],
            sum(loss["gain"] for loss in of_hosts if loss["kind"] in ("input", "io")),
        )
        whole = len(sums["devices"]) * report["elapsed"]
        kernels, copies, exposed = (
            sum(each[name] for each in sums["devices"]) / whole
            for name in ("kernels", "copies", "collectives")
        )
        times = [
            (each["waiting"] or 0, each["time"])
            for each in report["collectives"]
            if each["library"] == "nccl"
        ]
        waiting = ratio(sum(waited for waited, _ in times), sum(time for _, time in times)) or 0
        idle = 1 - kernels - copies - exposed
        words, remedy, function = _why_idle(folder, idle)
        gain = 1 - self.left(dict.fromkeys(("compute", "runtime", "launch", "wait"), _AT_ONCE))
        found = [
            _loss("device", words, remedy, idle, min(gain - named, idle)) | {"function": function},
            _loss(
                "transfer",
                "copies that no kernel hides",
                "hiding or removing them",
                copies,
                1 - self.left({"copy": _AT_ONCE}),
            ),
            _loss(
                "transfer",
                "transfer in collectives that no kernel hides",
                "hiding or removing it",
                exposed * (1 - waiting),
                1 - self.left({"collective": _AT_ONCE}),
            ),
        ]
        if report["ranks"] == 1 or any(loss["kind"] == "imbalance" for loss in of_hosts):
            return found
        if sums["late_ranks"]:
            late = sums["late_ranks"][0]
            part = late["waiting"] / max(sum(each["waiting"] for each in sums["late_ranks"]), 1e-12)
            words, share = (
                f"waiting in collectives, {part:.0%} of it for rank {late['rank']}",
                exposed * waiting,
            )
        else:
            busiest = max(sums["devices"], key=lambda each: each["kernels"])
            words = f"uneven work, with most on device {busiest['device']} of rank {busiest['rank']}"
            share = busiest["kernels"] / report["elapsed"] - kernels
        remedy, gain = "making all ranks as quick as the mean one", 1 - self.left({}, balanced=True)
        found.append(
            _loss("imbalance", words, remedy, share, gain if sums["late_ranks"] else min(gain, share))
        )
        return found


def _why_idle(folder: RunFolder, idle: float) -> tuple[str, str, str | None]:
    """The words for the devices' idle time, its remedy, and the host's function to change."""
    report, words = folder.report, "devices waiting for the host"
    if 2 * efficiency(report)["offload"] < idle:
        return "the latency of launches and waits", "having fewer and longer kernels", None
    function = next(filter(says_where, report.get("functions") or ()), None)
    sampled = (folder.detail.get("samples") or {"time": 0})["time"] / report["ranks"] / report["elapsed"]
    if not function or function["share"] * sampled < _LEAST_PART * idle:
        return words, "launching work at once", None
    return (
        f"{words}, whose largest function is {code_of(function)}",
        "launching work at once",
        function["name"],
    )


def _by_device_work(report: Json, regions: list[Replayable]) -> float:
    """What the regions' weights grow by, so that they stand for all the devices' work, but for no more than the run."""
    work = 0.0
    for each in regions:
        rows = each.graph.rows
        own = (rows["end"] - rows["start"])[rows["device"] != ON_HOST].sum()
        work += each.weight * own / each.graph.measured / len(each.unchanged.ends)
    whole = report["devices"]["work"] / report["elapsed"] / report["ranks"]
    return float(np.clip(whole / work, 1, 1 / sum(each.weight for each in regions))) if work else 1.0


def critical_path(replayable: Replayable, outcome: Outcome) -> Json:
    """Its shares by `kinds` sum to 1."""
    rows, (kind, time, span) = (
        replayable.graph.rows,
        (outcome.path[name] for name in ("kind", "time", "span")),
    )
    length, kinds = float(outcome.ends.max()), np.bincount(kind, time, len(KINDS))
    group, examples = groups(kind, rows["name"][span])
    by_name, by_rank = np.bincount(group, time) / length, np.bincount(rows["rank"][span], time) / length
    sites = []
    for index in np.argsort(-by_name)[:_LISTED].tolist():
        own, name = KINDS[kind[examples[index]]], replayable.texts[rows["name"][span[examples[index]]]]
        is_host = own in ("compute", "before")
        code = f"the host, before {name}" if is_host else name
        sites.append(
            {
                "kind": "burst" if is_host else "call",
                "call": None if is_host else own,
                "code": code,
                "share": float(by_name[index]),
            }
        )
    return {
        "region": replayable.region,
        "length": length / 1e9,
        **dict.fromkeys(("work", "span", "parallelism", "computing")),
        "compute": float(kinds[KINDS.index("compute")] + kinds[KINDS.index("kernel")]) / length,
        "kinds": {name: float(own) / length for name, own in zip(KINDS, kinds, strict=True)},
        "clusters": [],
        "sites": sites,
        "ranks": [
            {"rank": rank, "share": float(by_rank[rank])}
            for rank in np.argsort(-by_rank)[:_LISTED].tolist()
            if by_rank[rank]
        ],
    }


def replay_check(replayable: Replayable) -> Json:
    error = float(replayable.unchanged.ends.max()) / replayable.graph.measured - 1
    return {"events": len(replayable.graph.rows["rank"]), "error": error, "unpaired": None}


def _loss(kind: str, words: str, remedy: str, share: float, gain: float) -> Json:
    text = f"{share:.1%} of the devices' time goes to {words}; {remedy} would save {gain:.1%} of the run."
    return {
        "kind": kind,
        "text": text,
        "share": share,
        "gain": gain,
        "place": None,
        "places": [],
        "function": None,
        "summary": words,
    }


def _replayable(folder: RunFolder, region: int, weight: float, most: int) -> Replayable | None:
    parts = [part for part in StreamFiles(folder, SPANS).parts(region, None) if "launched" in part.rows]
    if not parts:
        return None
    rows, texts = (
        joined(parts),
        parts[-1].texts,
    )
    rows["kind"] = np.array([KINDS.index(text) if text in KINDS else 0 for text in texts])[rows["kind"]]
    kept, calls = rows["members"] != UNKNOWN, None  # the others are OpenMP's
    origin = round(folder.region(region)["start"] * 1e9)
    if not folder.report.get("source"):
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
    return Replayable(region, weight, graph, texts, graph.replay({}))
