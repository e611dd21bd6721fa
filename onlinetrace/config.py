"""Every setting, with its default and its limits. Sizes are bytes and times are seconds.

`config_file.load` builds one from what a user typed. As JSON, sizes and times carry their units.
"""

import contextlib
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    WrapValidator,
    field_validator,
    model_validator,
)

from onlinetrace.errors import InputError
from onlinetrace.ranges import parse_ranks
from onlinetrace.units import format_size, format_time, parse_size, parse_time

SMALLEST_BUDGET = 20_000
BESIDE_TRACE = 50_000  # the least that a folder_budget leaves for the report and the log
SMALLEST_RANK_MEMORY = 3_000_000
# What site.memory_per_host sets aside for the agent itself, without the ranks' buffers; see docs/figures.md.
AGENT_MEMORY = 200_000_000
SMALLEST_OVERHEAD = 0.0001  # nothing can be watched for free
MOST_COUNTERS = 4
MOST_TAGS, LONGEST_TAG = 32, 256
SLOWEST_SAMPLING, FASTEST_SAMPLING = 1, 2000  # in Hz


def _from_text(parse: Callable[[str], object]) -> BeforeValidator:
    """Parse what a user typed. Numbers come only from our own code, and are in bytes or seconds already."""

    def convert(value: object) -> object:
        try:
            return parse(value) if isinstance(value, str) else value
        except InputError as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(convert)


def _at_least(least: float, show: Callable[[float], str], why: str = "") -> AfterValidator:
    def check(value: float) -> float:
        if value < least:
            raise ValueError(f"{show(value)} is too small{why}. Give at least {show(least)}.")
        return value

    return AfterValidator(check)


def _share(text: str) -> float:
    match = re.fullmatch(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*(%?)\s*", text)
    if not match or (share := float(Decimal(match[1]) / (100 if match[2] else 1))) > 1:
        raise ValueError(f"{text[:60]!r} is not a share of at most 100%. Write it like 5% or 0.05.")
    return share


def _overhead(text: str) -> float | None:
    """The sign is required, because 0.5 could mean half or half a percent."""
    if text.strip().lower() == "unlimited":
        return None
    if "%" in text:
        with contextlib.suppress(ValueError):
            return _share(text)
    raise ValueError(f"{text[:60]!r} is not a percentage of at most 100%. Write it like 0.5%, or unlimited.")


def _show_overhead(share: float | None) -> str:
    return "unlimited" if share is None else f"{Decimal(str(share)).scaleb(2):f}%"


def _sampling(text: str) -> str | float:
    word = text.strip().lower()
    if word in ("auto", "off"):
        return word
    match = re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)\s*(k?)(hz)?", word)
    if (
        not match
        or not SLOWEST_SAMPLING <= (rate := float(match[1]) * (1000 if match[2] else 1)) <= FASTEST_SAMPLING
    ):
        raise ValueError(
            f"{text[:60]!r} is not auto, off or a rate from {SLOWEST_SAMPLING}Hz to {FASTEST_SAMPLING}Hz. "
            "Write it like 97Hz."
        )
    return rate


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _cores(value: object) -> list[int]:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    try:
        if not re.search(r"[0-9]{5}", text):
            return parse_ranks(text)
    except InputError:
        pass
    raise ValueError(f"{text[:60]!r} is not a list of cores. Write it like 0,64 or 126-127.")


def _tags(tags: dict[str, str]) -> dict[str, str]:
    if len(tags) > MOST_TAGS:
        raise ValueError(f"{len(tags)} tags are too many. Give at most {MOST_TAGS}.")
    for key, value in tags.items():
        if not re.fullmatch(r"[\w.]{1,64}", key):
            raise ValueError(f"{key[:60]!r} is no tag's name. Use up to 64 letters, digits, dots and dashes.")
        if len(value) > LONGEST_TAG or not value.isprintable():
            raise ValueError(f"the value of {key} must be one line of at most {LONGEST_TAG} characters.")
    return tags


_lower = _from_text(lambda text: text.strip().lower())
_auto = _from_text(lambda text: None if text.strip().lower() == "auto" else text)
Size = Annotated[int, _from_text(parse_size), PlainSerializer(lambda size: f"{size}B", when_used="json")]
Time = Annotated[float, _from_text(parse_time), PlainSerializer(lambda time: f"{time}s", when_used="json")]
Period = Annotated[Time, _at_least(0.1, format_time)]
Share = Annotated[float, Field(ge=0, le=1), _from_text(_share)]
Overhead = Annotated[
    Annotated[float, _at_least(SMALLEST_OVERHEAD, _show_overhead)] | None,
    _from_text(_overhead),
    PlainSerializer(_show_overhead, when_used="json"),
]
Sampling = Annotated[
    Literal["auto", "off"] | float,
    _from_text(_sampling),
    PlainSerializer(lambda rate: rate if isinstance(rate, str) else f"{rate}Hz", when_used="json"),
]
FileName = Annotated[
    Path,
    # pydantic refuses text that is not Unicode, which a file's name need not be.
    WrapValidator(lambda value, check: Path(value) if isinstance(value, str) else check(value)),
    PlainSerializer(str, when_used="json"),
]
Names = Annotated[tuple[Annotated[str, _lower], ...], _from_text(_items)]
Cores = Annotated[tuple[int, ...], BeforeValidator(_cores)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Clustering(Section):
    algorithm: Annotated[Literal["grid", "dbscan", "hdbscan"], _lower] = "grid"
    metrics: Names = ()  # empty: instructions and IPC where there are counters, else duration
    min_burst: Annotated[Time, _at_least(1e-6, format_time)] = 20e-6


class Stability(Section):
    tolerance: Share = 0.05
    coverage: Share = 0.85
    in_a_row: int = Field(default=3, ge=1, le=1000)


class SiteLimits(Section):
    cores: Cores | None = None
    memory_per_host: Annotated[Size, _at_least(SMALLEST_RANK_MEMORY, format_size)] | None = None
    memory_per_rank: Annotated[Size, _at_least(SMALLEST_RANK_MEMORY, format_size)] = 16_000_000


class Network(Section):
    fan_out: int = Field(default=32, ge=2, le=1024)
    interface: str | None = None
    timeout: Period = 5.0  # for a host's answer


class Config(Section):
    budget: Annotated[Size, _at_least(SMALLEST_BUDGET, format_size, " for any trace")] = 100_000_000
    folder_budget: Size | None = None  # for the whole run folder, which then has no page
    overhead: Overhead = 0.005  # our share of the elapsed time, on each host; None: unlimited
    sampling: Sampling = "auto"  # or samples of a rank in a second of its CPU time
    pcontrol_marks: bool = False
    cuda: bool = False
    nccl: bool = False
    tags: Annotated[dict[str, str], AfterValidator(_tags)] = {}
    output: FileName | None = None  # None: named after the program and the time, in the job's folder
    interval: Annotated[Period | None, _auto] = None  # None: automatic
    on_error: Annotated[Literal["stop", "continue"], _lower] = "stop"
    full: bool = False
    signature: FileName | None = None
    report_every: Annotated[Period | None, _auto] = None  # None: every window
    hang_after: Annotated[Annotated[Time, _at_least(1, format_time)] | None, _auto] = (
        None  # None: by the pace
    )
    on_hang: Annotated[Literal["report", "end"], _lower] = "report"
    counters: Names = ("instructions", "cycles", "cache-misses")
    analyses: Annotated[tuple[str, ...], _from_text(_items)] = ()  # `/path/file.py:Class` or `module:Class`
    clustering: Clustering = Clustering()
    stability: Stability = Stability()
    site: SiteLimits = SiteLimits()
    network: Network = Network()

    @field_validator("counters")
    @classmethod
    def _check_counters(cls, counters: tuple[str, ...]) -> tuple[str, ...]:
        counters = tuple(dict.fromkeys(counters))
        if len(counters) > MOST_COUNTERS:
            raise ValueError(f"{len(counters)} counters are too many. Name at most {MOST_COUNTERS}.")
        return counters

    @model_validator(mode="after")
    def _check_folder_budget(self) -> Self:
        if self.folder_budget is not None and self.folder_budget < self.budget + BESIDE_TRACE:
            raise ValueError(
                f"folder_budget: {format_size(self.folder_budget)} must hold the budget, "
                f"{format_size(self.budget)}, and {format_size(BESIDE_TRACE)} more. Raise it, or lower the budget."
            )
        return self

    @model_validator(mode="after")
    def _check_metrics(self) -> Self:
        known = ["duration", *self.counters]
        if {"instructions", "cycles"} <= set(self.counters):
            known.append("ipc")
        for metric in self.clustering.metrics:
            if metric not in known:
                raise ValueError(
                    f"clustering.metrics: {metric!r} is not measured. "
                    f"Choose from {', '.join(known)}, or add what it needs to counters."
                )
        return self
