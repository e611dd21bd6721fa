"""TRANSITION: this file goes."""

from collections.abc import Mapping
from typing import Any, Literal

Json = dict[str, Any]
State = Literal["running", "finished", "interrupted"]


def main_function(cluster: Json) -> str | None:
    """The function that a cluster is named by: its largest, unless the samples are too few or name none."""
    function = next(iter(cluster.get("functions") or ()), None)
    return function["name"] if function and function["samples"] >= 3 and function["name"][0] != "[" else None


def cluster_name(cluster: Json) -> list[str]:
    """Its function if it has one, and then its code."""
    name = main_function(cluster)
    return [name, *cluster["code"][:1]] if name else list(cluster["code"])


def hung_first(report: Json) -> bool:
    """A rank that dies leaves the others waiting from then on. One that is killed in a hang dies at its end."""
    hang, ending = report.get("hang"), report.get("ending")
    return bool(hang and (not ending or ending["ranks"][0]["time"] > hang["since"] + hang["duration"] / 2))


def add_once(into: Json, fields: Mapping[str, Any]) -> None:
    if taken := into.keys() & fields.keys():
        raise ValueError(f"the report's {', '.join(sorted(taken))} has two writers")
    into.update(fields)


# What the overhead limit can make us leave out, as `overhead.skipped` names it.
SKIPPED = {
    "short_windows": "some windows, so a brief stage may have been missed",
    "bursts": "some bursts, so the clusters' counts and shares are estimates from a sample",
    "iterations": "some iterations, so their times are from the end of each window",
    "outliers": "some slow iterations",
    "better_regions": "a search for a closer region",
    "functions": "the names of the latest samples, until a later report",
    "replays": "replays, until the job ends or `onlinetrace report` is run",
}
