"""The report, as the features put it together. docs/formats.md gives the meaning of each field."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict, Unpack, cast

Json = dict[str, Any]
State = Literal["running", "finished", "interrupted"]


class CallTotals(TypedDict):
    count: int
    time: float
    bytes_sent: int


class Fields(TypedDict, total=False):
    """The top level of report.json."""

    format: int
    state: State
    ranks: int
    hosts: int
    missing_ranks: int
    missing: list[Json]
    elapsed: float
    updated: str
    stale_after: float
    writer: Json
    job: Json
    tree: Json
    overhead: Json
    calls: dict[str, CallTotals]
    compute_time: float | None
    metrics: list[str]
    clusters: list[Json]
    functions: list[Json]
    marks: list[Json]
    steps: Json | None
    io: Json | None
    openmp: Json | None
    other_threads: Json | None
    devices: Json | None
    kernels: list[Json]
    collectives: list[Json]
    source: Json | None
    stages: list[Json]
    slow_iterations: list[Json]
    stability: Json
    load: Json | None
    recurring: list[Json]
    budget: int
    trace_bytes: int
    regions: list[Json]
    hang: Json | None
    ending: Json | None
    exit_status: int | None  # the publisher moves it into `job`
    placement: Json
    context: Json
    analyses: Json


class Report:
    """Each field has one writer. Warnings are not fields: all may add to them."""

    def __init__(self) -> None:
        self.fields: Json = {}
        self.detail: Json = {}  # the fields of detail.json
        self.warnings: dict[str, str] = {}

    def add(self, **fields: Unpack[Fields]) -> None:
        add_once(self.fields, cast(Json, fields))

    def add_detail(self, **fields: Any) -> None:
        add_once(self.detail, fields)

    def add_to_each(self, field: str, name: str, values: Iterable[Any]) -> None:
        """Gives a further field to each entry of another writer's list."""
        for entry, value in zip(self.fields[field], values, strict=True):
            add_once(entry, {name: value})

    def warn(self, warnings: Mapping[str, str]) -> None:
        """Messages by code. Those with one code are joined."""
        for code, message in warnings.items():
            self.warnings[code] = f"{self.warnings[code]} {message}" if code in self.warnings else message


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
