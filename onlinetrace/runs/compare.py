"""Two runs: which is faster, where the time went, and whether the comparison is fair."""

from collections import defaultdict
from dataclasses import dataclass

from onlinetrace.errors import InputError
from onlinetrace.records import POLLS
from onlinetrace.runs import fairness, noise
from onlinetrace.runs.places import shared_names
from onlinetrace.runs.run import Json, Run, warning, whole_runs
from onlinetrace.runs.stretches import Stretch, split_alike, stretches

# With fewer of the calls in common, or this much more of them in one run, the user should know.
_LEAST_MATCHED, _OTHER_WORK = 0.5, 0.05
_SAME_BURSTS = 0.9


@dataclass
class _Side:
    run: Run
    names: dict[str, str]


def compare(a: Run, b: Run, history: list[Run] | None = None) -> Json:
    """`history` holds other runs, of any programs. Times of parts are means over ranks."""
    for run in (a, b):
        if run.elapsed <= 0:
            raise InputError(f"{run.name} has no time to compare yet. Wait for its first window.")
    history, warnings = whole_runs(history or [])
    sides = [_Side(run, names) for run, names in zip((a, b), shared_names(a, b), strict=True)]
    speedup = a.elapsed / b.elapsed
    interval = noise.interval(speedup, _noise(a, history), _noise(b, history))
    if interval is None:
        message = (
            "The runs have too few windows to show their noise. Run longer, or set a shorter --interval."
        )
        warnings.append(warning("no_interval", message))
    estimates: list[Json | None] = _estimates(a, b, history, warnings) if history else [None, None]
    fair, reason = fairness.judge(a, b, estimates)
    clusters, calls = _clusters(*sides), _calls(*sides)
    different = _excludes(interval, 1)
    if different is False:
        _pardon_common_change(clusters)
    return {
        "a": a.about() | {"conditions": estimates[0]},
        "b": b.about() | {"conditions": estimates[1]},
        "speedup": speedup,
        "interval": interval,
        "different": different,
        "fair": fair,
        "reason": reason,
        "clusters": clusters,
        "calls": calls,
        "other": b.elapsed - a.elapsed - sum(row["gap"] for row in clusters + calls),
        "phases": _phases(*sides),
        "warnings": warnings + _doubts(*sides),
    }


def is_slower(result: Json, allowed: float) -> bool:
    """Whether B took more than `allowed` longer than A, and noise does not explain it."""
    return bool(1 / result["speedup"] - 1 > allowed and result["different"] is not False)


def _excludes(interval: list[float] | None, value: float) -> bool | None:
    return None if interval is None else not interval[0] <= value <= interval[1]


def _noise(run: Run, history: list[Run]) -> noise.Noise | None:
    """Repeats show what windows cannot, so the larger of the two counts."""
    repeats = noise.of_repeats([other.elapsed for other in history if other.program == run.program])
    return max(filter(None, [noise.of_run(run), repeats]), key=lambda n: n.deviation, default=None)


def _estimates(a: Run, b: Run, history: list[Run], warnings: list[Json]) -> list[Json | None]:
    from onlinetrace.runs.model import learn  # scikit-learn takes a second to import

    model = learn([run for run in history if run.identity not in (a.identity, b.identity)], [a, b])
    if reason := model.about["declined"]:
        warnings.append(warning("no_model", f"The history gives no model. {reason}"))
    return [model.estimates.get(a), model.estimates.get(b)]


def _difference(a: Json | None, b: Json | None) -> Json:
    before, after = (side["time"] if side else 0.0 for side in (a, b))
    return {"a": a, "b": b, "gap": after - before, "change": after / before - 1 if b and before else None}


def _largest_first(rows: list[Json]) -> list[Json]:
    return sorted(rows, key=lambda row: -abs(row["gap"]))


def _clusters(a: _Side, b: _Side) -> list[Json]:
    ours, theirs = stretches(a.run, a.names), stretches(b.run, b.names)
    pairs: list[tuple[Stretch | None, Stretch | None]] = []
    for key in ours | theirs:
        x, y = ours.get(key), theirs.get(key)
        if (x and x.clusters) or (y and y.clusters):
            pairs += split_alike(x, y, (a.run.seen_ranks, b.run.seen_ranks)) if x and y else [(x, y)]
    rows = []
    for x, y in pairs:
        row = _difference(x.about() if x else None, y.about() if y else None)
        ratios = None
        if x and y and row["change"] is not None:
            row["change"] = (_settled_ratio(a.run, x, b.run, y) or 1 + row["change"]) - 1
            noises = noise.of_clusters(a.run, row["a"]["ids"]), noise.of_clusters(b.run, row["b"]["ids"])
            ratios = noise.interval(1 + row["change"], *noises)
        interval = ratios and [ratio - 1 for ratio in ratios]
        code = (row["b"] or row["a"])["code"]
        rows.append({"code": code, **row, "interval": interval, "different": _excludes(interval, 0)})
    return _largest_first(rows)


def _pardon_common_change(clusters: list[Json]) -> None:
    """Where noise explains the whole run, a cluster that only went along with the others shows the machine."""
    matched = [row for row in clusters if row["change"] is not None]
    time = sum(row["a"]["time"] for row in matched)
    gap = sum(row["a"]["time"] * row["change"] for row in matched)
    for row in matched:
        own = row["a"]["time"]
        if row["different"] and time > own:
            row["different"] = _excludes(row["interval"], (gap - own * row["change"]) / (time - own))


def _settled_ratio(a: Run, ours: Stretch, b: Run, theirs: Stretch) -> float | None:
    """B's time over A's at the pace after start-up, if the clusters stand for the same bursts in both."""
    durations, clustered = [], []
    for run, stretch in ((a, ours), (b, theirs)):
        duration = noise.settled_duration(run, stretch.about()["ids"])
        if not duration or not stretch.count:
            return None
        durations.append(duration * stretch.count)
        clustered.append(sum(c["count"] for c in stretch.clusters) / run.seen_ranks / stretch.count)
    return durations[1] / durations[0] if min(clustered) >= _SAME_BURSTS * max(clustered) else None


def _calls(a: _Side, b: _Side) -> list[Json]:
    """By MPI function, with the place where it changed most."""
    gaps: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    codes = {}
    for side, sign in ((a, -1), (b, 1)):
        for edge in side.run.detail["edges"]:
            if site := side.run.sites.get(edge["site"]):
                name = side.names[edge["site"]]
                gaps[site["call"]][name] += sign * edge["call_time"] / side.run.seen_ranks
                codes[name] = site["code"]

    def about(run: Run, call: str) -> Json | None:
        found = run.report["calls"].get(call)
        return found and {"time": run.call_time(call), "count": found["count"] / run.seen_ranks}

    rows = []
    for call in a.run.report["calls"] | b.run.report["calls"]:
        place = max(gaps[call].items(), key=lambda item: abs(item[1]), default=("", 0))[0]
        rows.append(
            {"call": call, "code": codes.get(place)} | _difference(about(a.run, call), about(b.run, call))
        )
    return _largest_first(rows)


def _phases(a: _Side, b: _Side) -> list[Json]:
    ours, theirs = _phases_by_name(a), _phases_by_name(b)
    rows = [
        {"code": phase["code"]} | _difference(ours.get(name), theirs.get(name))
        for name, phase in (ours | theirs).items()
    ]
    return _largest_first(rows)


def _phases_by_name(side: _Side) -> dict[object, Json]:
    """A phase is known by the collective that ends it, or by the calls around its long burst."""
    found: dict[object, Json] = {}
    for phase in side.run.report.get("phases") or []:
        name = tuple(side.names.get(phase[end], phase[end]) for end in ("previous", "site"))
        entry = found.setdefault(name, {"ids": [], "code": phase["code"], "time": 0.0, "weight": 0})
        entry["ids"].append(phase["id"])
        entry["time"] += phase["weight"] * phase["mean_duration"]
        entry["weight"] += phase["weight"]
    return found


def _doubts(a: _Side, b: _Side) -> list[Json]:
    """Judged by the calls at each place, polls aside: their number depends on how long the wait was."""
    counts: list[dict[str, float]] = [defaultdict(float), defaultdict(float)]
    for side, count in zip((a, b), counts, strict=True):
        for edge in side.run.detail["edges"]:
            call = side.run.sites.get(edge["site"], {}).get("call")
            if call and call not in POLLS:
                count[side.names[edge["site"]]] += edge["count"] / side.run.seen_ranks
    ours, theirs = (sum(count[name] for name in counts[0].keys() & counts[1].keys()) for count in counts)
    if (
        min(
            ours - _LEAST_MATCHED * sum(counts[0].values()), theirs - _LEAST_MATCHED * sum(counts[1].values())
        )
        < 0
    ):
        return [warning("programs_differ", "Most calls of one run have no match in the other.")]
    if ours and abs(theirs / ours - 1) > _OTHER_WORK:
        message = (
            f"B made {theirs / ours:.2f} times as many calls as A, so they may not have done the same work."
        )
        return [warning("work_differs", message)]
    return []
