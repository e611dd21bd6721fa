"""The time in each function, in several runs."""

import math

from onlinetrace.compare.run import Json, Run


def function_times(run: Run) -> dict[str, Json]:
    """By name: the `time` on the mean rank, and its `error` from sampling. Empty if the run has no samples."""
    found: dict[str, Json] = {}
    if not (run.report.get("functions") and run.report.get("breakdown")):
        return found
    compute = run.elapsed * run.report["breakdown"]["compute"]
    for function in run.report["functions"]:
        own = found.setdefault(function["name"], {"time": 0.0, "error": 0.0})
        own["time"] += function["share"] * compute
        own["error"] = math.hypot(own["error"], function["error"] * compute)
    return found


def _most_unlisted(run: Run) -> float:
    """A report lists the largest functions."""
    shares = [function["share"] for function in run.report["functions"]]
    return float(min(*shares, max(1 - sum(shares), 0)) * run.elapsed * run.report["breakdown"]["compute"])


def compare_functions(a: Run, b: Run) -> list[Json]:
    """Largest change first. A side is None where its report does not list the function; the gap is then the least."""
    ours, theirs = function_times(a), function_times(b)
    rows = []
    for name in ours | theirs if ours and theirs else ():
        listed, is_in_both = ours.get(name) or theirs[name], name in ours and name in theirs
        before, after = (
            side.get(name) or {"time": min(listed["time"], _most_unlisted(run)), "error": 0.0}
            for side, run in ((ours, a), (theirs, b))
        )
        rows.append(
            {
                "name": name,
                "a": ours.get(name),
                "b": theirs.get(name),
                "gap": after["time"] - before["time"],
                "error": math.hypot(before["error"], after["error"]),
                "change": after["time"] / before["time"] - 1 if is_in_both and before["time"] else None,
            }
        )
    return sorted(rows, key=lambda row: -abs(row["gap"]))
