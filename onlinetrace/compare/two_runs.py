"""Two runs: which is faster, where the time went, and whether the comparison is fair."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter
from statistics import fmean

from onlinetrace.compare import fairness, noise
from onlinetrace.compare.functions import compare_functions
from onlinetrace.compare.pairing import paired_noise
from onlinetrace.compare.places import Side, shared_names
from onlinetrace.compare.run import Json, Repeats, Run, thinned, warning, whole_runs
from onlinetrace.compare.same_work import unlike
from onlinetrace.compare.stretches import Stretch, split_alike, stretches

_SAME_BURSTS = 0.9

# The runs that show a side's noise: its own, and earlier ones of its program.
References = tuple[list[Run], list[Run]]


def compare(first: list[Run], second: list[Run], history: list[Run] | None = None) -> Json:
    """Each side is one run or its repeats. `history` holds other runs. Times of parts are means over ranks."""
    ours, theirs = Repeats(first), Repeats(second)
    a, b = ours.typical, theirs.typical
    history, warnings = whole_runs(history or [])
    sides = [Side(run, names) for run, names in zip((a, b), shared_names(a, b), strict=True)]
    sides = _with_common_edges(sides)
    warnings += ours.warnings + theirs.warnings + unlike(*sides) + thinned([a, b])
    obstacle = _obstacle(a, b, warnings)
    speedup = None if obstacle else ours.elapsed / theirs.elapsed
    estimates: list[Json | None] = _estimates(a, b, history, warnings) if history else [None, None]
    fair, reason = fairness.judge(a, b, estimates)
    references = [_references(side, history) for side in (ours, theirs)]
    are_repeated = [any(len(runs) >= noise.FEWEST_BLOCKS for runs in own) for own in references]
    interval = None if obstacle else _interval(ours, theirs, references, fair)
    if speedup and not interval:
        message = "The runs are too short to show their noise. Run longer, or give folders of repeats."
        warnings.append(warning("no_interval", message))
    clusters, calls = _clusters(references, *sides), _calls(*sides)
    different = _excludes(interval, 1)
    if different is False:
        _pardon_common_change(clusters)
    for row in clusters:
        row |= _claim(row["interval"], row["different"], row.pop("repeated"))
    return {
        "a": ours.about() | {"conditions": estimates[0]},
        "b": theirs.about() | {"conditions": estimates[1]},
        "obstacle": obstacle,
        "speedup": speedup,
        **_claim(interval, different, any(are_repeated)),
        "repeated": all(are_repeated),
        "fair": fair,
        "reason": reason,
        "clusters": clusters,
        "calls": calls,
        "other": theirs.elapsed - ours.elapsed - sum(row["gap"] for row in clusters + calls),
        "functions": compare_functions(a, b),
        "phases": _phases(*sides),
        "warnings": warnings,
    }


def _with_common_edges(sides: list[Side]) -> list[Side]:
    """A pair of sites that one run left out to be small goes from the other too, or it would be a difference."""

    def pair(side: Side, edge: Json) -> tuple[str, ...]:
        return tuple(side.names.get(edge[end]) or edge[end] for end in ("previous", "site"))

    listed = [
        {pair(side, edge) for edge in side.run.detail["edges"]} for side in sides if side.run.lacks_edges
    ]
    if not listed:
        return sides
    common, cut = set.intersection(*listed), []
    for side in sides:
        edges = [edge for edge in side.run.detail["edges"] if pair(side, edge) in common]
        cut.append(replace(side, run=replace(side.run, detail=side.run.detail | {"edges": edges})))
    return cut


def _obstacle(a: Run, b: Run, warnings: list[Json]) -> str | None:
    """Why the ratio of the two times would mean nothing."""
    for name, run in ("A", a), ("B", b):
        if not run.finished:
            how = (
                each["message"] for each in run.report["warnings"] if each["code"] in ("interrupted", "stale")
            )
            state = "is still running" if run.report["state"] == "running" else "did not run to its end"
            return " ".join([f"{name} {state}, so its time is not that of a whole run.", *how])
    return next((each["message"] for each in warnings if each["code"] == "programs_differ"), None)


def _excludes(interval: list[float] | None, value: float) -> bool | None:
    return None if interval is None else not interval[0] <= value <= interval[1]


def _claim(interval: list[float] | None, different: bool | None, is_repeated: bool) -> Json:
    """Without repeats, the interval is only as wide as the runs varied within themselves, and so too narrow.

    A gap inside it is still no difference. Of one beyond it, nothing is known.
    """
    if is_repeated:
        return {"interval": interval, "different": different}
    return {"interval": None, "different": False if different is False else None}


def _references(side: Repeats, history: list[Run]) -> References:
    return side.runs, [run for run in history if run.program == side.typical.program]


def _between_runs(references: References, time: Callable[[Run], float | None]) -> noise.Noise | None:
    return noise.largest(*(noise.of_repeats(list(filter(None, map(time, runs)))) for runs in references))


def _interval(
    ours: Repeats, theirs: Repeats, references: list[References], fair: bool | None
) -> list[float] | None:
    """A slight disturbance that was measured is taken out. A large one may be the program's doing."""
    both_know = all(run.report.get("breakdown") for run in ours.runs + theirs.runs)
    time = attrgetter("undisturbed" if both_know and fair is not False else "elapsed")
    paired = paired_noise(ours.typical, theirs.typical)
    # The pair's variance is that of both runs, and so are its degrees of freedom.
    floor = paired and noise.Noise(paired.deviation / math.sqrt(2), paired.freedom / 2)
    counts = len(ours.runs), len(theirs.runs)
    of_one_run = noise.of_sides(
        [_between_runs(own, time) for own in references],
        [floor if count < noise.FEWEST_BLOCKS else None for count in counts],
    )
    of_means = (
        own and replace(own, deviation=own.deviation / math.sqrt(count))
        for own, count in zip(of_one_run, counts, strict=True)
    )
    ratio = fmean(map(time, ours.runs)) / fmean(map(time, theirs.runs))
    found, measured = noise.interval(ratio, *of_means, runs=min(counts)), ours.elapsed / theirs.elapsed
    return found and [min(found[0], measured), max(found[1], measured)]


def _estimates(a: Run, b: Run, history: list[Run], warnings: list[Json]) -> list[Json | None]:
    from onlinetrace.compare.model import learn  # scikit-learn takes a second to import

    model = learn([run for run in history if run.identity not in (a.identity, b.identity)], [a, b])
    if reason := model.about["declined"]:
        warnings.append(warning("no_model", f"The history gives no model. {reason}"))
    return [model.estimates.get(a), model.estimates.get(b)]


def _difference(a: Json | None, b: Json | None) -> Json:
    before, after = (side["time"] if side else 0.0 for side in (a, b))
    return {"a": a, "b": b, "gap": after - before, "change": after / before - 1 if b and before else None}


def _largest_first(rows: list[Json]) -> list[Json]:
    return sorted(rows, key=lambda row: -abs(row["gap"]))


def _clusters(references: list[References], a: Side, b: Side) -> list[Json]:
    ours, theirs = stretches(a.run, a.names), stretches(b.run, b.names)
    pairs: list[tuple[Stretch | None, Stretch | None]] = []
    for key in ours | theirs:
        x, y = ours.get(key), theirs.get(key)
        if (a.run.lacks_edges and not (x and x.count)) or (b.run.lacks_edges and not (y and y.count)):
            continue
        if (x and x.clusters) or (y and y.clusters):
            pairs += split_alike(x, y, (a.run.seen_ranks, b.run.seen_ranks)) if x and y else [(x, y)]
    rows = []
    for x, y in pairs:
        row = _difference(x.about() if x else None, y.about() if y else None)
        ratios, between = None, []
        if x and y and row["change"] is not None:
            row["change"] = (_settled_ratio(a.run, x, b.run, y) or 1 + row["change"]) - 1
            between = [
                _between_runs(own, partial(_mean_burst, stretch))
                for own, stretch in zip(references, (x, y), strict=True)
            ]
            within = [noise.of_clusters(a.run, row["a"]["ids"]), noise.of_clusters(b.run, row["b"]["ids"])]
            ratios = noise.interval(1 + row["change"], *noise.of_sides(between, within))
        interval = ratios and [ratio - 1 for ratio in ratios]
        code = (row["b"] or row["a"])["code"]
        row |= {"interval": interval, "different": _excludes(interval, 0), "repeated": any(between)}
        rows.append({"code": code, **row})
    return _largest_first(rows)


def _mean_burst(stretch: Stretch, run: Run) -> float | None:
    """That of a repeat's clusters between the same calls. None if it has none, as another build may not."""
    ends = {(cluster["previous"], cluster["site"]) for cluster in stretch.clusters}
    clusters = [
        cluster for cluster in run.report["clusters"] if (cluster["previous"], cluster["site"]) in ends
    ]
    count = sum(cluster["count"] for cluster in clusters)
    return sum(cluster["count"] * cluster["mean_duration"] for cluster in clusters) / count if count else None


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


def _calls(a: Side, b: Side) -> list[Json]:
    """One row for each place that calls MPI."""
    places: dict[str, Json] = {}
    for key, side in ("a", a), ("b", b):
        for edge in side.run.detail["edges"]:
            site = side.run.sites.get(edge["site"])
            if site and site["call"] in side.run.report["calls"]:
                place = places.setdefault(side.names[edge["site"]], {})
                place |= {"call": site["call"], "code": site["code"]}
                sums = place.setdefault(key, {"time": 0.0, "count": 0.0})
                sums["time"] += edge["call_time"] / side.run.seen_ranks
                sums["count"] += edge["count"] / side.run.seen_ranks
    return _largest_first([place | _difference(place.get("a"), place.get("b")) for place in places.values()])


def _phases(a: Side, b: Side) -> list[Json]:
    ours, theirs = _phases_by_name(a), _phases_by_name(b)
    rows = [
        {"code": phase["code"]} | _difference(ours.get(name), theirs.get(name))
        for name, phase in (ours | theirs).items()
        if (name in ours or not a.run.lacks_edges) and (name in theirs or not b.run.lacks_edges)
    ]
    return _largest_first(rows)


def _phases_by_name(side: Side) -> dict[object, Json]:
    """A phase is known by the collective that ends it, or by the calls around its long burst."""
    found: dict[object, Json] = {}
    for phase in side.run.report.get("phases") or []:
        name = tuple(side.names.get(phase[end], phase[end]) for end in ("previous", "site"))
        entry = found.setdefault(name, {"ids": [], "code": phase["code"], "time": 0.0, "weight": 0})
        entry["ids"].append(phase["id"])
        entry["time"] += phase["weight"] * phase["mean_duration"]
        entry["weight"] += phase["weight"]
    return found
