"""Every setting, with its default and its kind of value. Sizes are bytes and times are seconds.

`config_file` builds one from what a user typed.
"""

from pathlib import Path
from typing import Annotated

from msgspec import Struct

from onlinetrace import config_values as kinds
from onlinetrace.errors import InputError
from onlinetrace.units import format_size

SMALLEST_BUDGET = 20_000
BESIDE_TRACE = 50_000  # the least that a folder_budget leaves for the report and the log
SMALLEST_RANK_MEMORY = 3_000_000
# What site.memory_per_host sets aside for the agent itself, without the ranks' buffers; see docs/figures.md.
AGENT_MEMORY = 200_000_000
TABLE_BYTES = 2_000_000  # of a rank's memory; the rest is rings
_RING_MEMORY, _RANKS_WITH_WHOLE_RINGS = 14_000_000, 32
_PERIOD = kinds.time(0.1)


class Section(Struct, frozen=True):
    """Each field is another section, or is annotated with its `ValueKind`."""


class Clustering(Section, frozen=True):
    algorithm: Annotated[str, kinds.choice("grid", "dbscan", "hdbscan")] = "grid"
    # Empty: instructions and IPC where there are counters, else duration.
    metrics: Annotated[tuple[str, ...], kinds.NAMES] = ()
    min_burst: Annotated[float, kinds.time(1e-6)] = 20e-6


class Stability(Section, frozen=True):
    tolerance: Annotated[float, kinds.SHARE] = 0.05
    coverage: Annotated[float, kinds.SHARE] = 0.85
    in_a_row: Annotated[int, kinds.whole_number(1, 1000)] = 3


class SiteLimits(Section, frozen=True):
    cores: Annotated[tuple[int, ...] | None, kinds.CORES] = None
    memory_per_host: Annotated[int | None, kinds.size(SMALLEST_RANK_MEMORY)] = None
    memory_per_rank: Annotated[int | None, kinds.or_auto(kinds.size(SMALLEST_RANK_MEMORY))] = None

    def wanted_per_rank(self, ranks_per_host: int) -> int:
        """Unless it is given, the ranks of a full host share what the rings of a few would take."""
        ring_bytes = _RING_MEMORY * min(_RANKS_WITH_WHOLE_RINGS / max(ranks_per_host, 1), 1)
        return self.memory_per_rank or max(TABLE_BYTES + round(ring_bytes), SMALLEST_RANK_MEMORY)


class Network(Section, frozen=True):
    fan_out: Annotated[int, kinds.whole_number(2, 1024)] = 32
    interface: Annotated[str | None, kinds.TEXT] = None
    timeout: Annotated[float, _PERIOD] = 5.0  # for a host's answer


class Config(Section, frozen=True):
    budget: Annotated[int, kinds.size(SMALLEST_BUDGET, " for any trace")] = 100_000_000
    folder_budget: Annotated[int | None, kinds.size()] = None  # for the whole folder, which then has no page
    overhead: Annotated[float | None, kinds.OVERHEAD] = 0.002  # our share of the run; None: unlimited
    sampling: Annotated[str | float, kinds.SAMPLING] = "auto"  # "off", or samples in a second of CPU time
    pcontrol_marks: Annotated[bool, kinds.SWITCH] = False
    cuda: Annotated[bool, kinds.SWITCH] = False
    nccl: Annotated[bool, kinds.SWITCH] = False
    tags: Annotated[dict[str, str], kinds.TAGS] = {}
    output: Annotated[Path | None, kinds.FILE] = None  # None: named after the program and the time
    interval: Annotated[float | None, kinds.or_auto(_PERIOD)] = None
    on_error: Annotated[str, kinds.choice("stop", "continue")] = "stop"
    full: Annotated[bool, kinds.SWITCH] = False
    signature: Annotated[Path | None, kinds.FILE] = None
    report_every: Annotated[float | None, kinds.or_auto(_PERIOD)] = None
    hang_after: Annotated[float | None, kinds.or_auto(kinds.time(1))] = None  # None: by the job's pace
    on_hang: Annotated[str, kinds.choice("report", "end")] = "report"
    counters: Annotated[tuple[str, ...], kinds.COUNTERS] = ("instructions", "cycles", "cache-misses")
    analyses: Annotated[tuple[str, ...], kinds.ITEMS] = ()  # `/path/file.py:Class` or `module:Class`
    clustering: Clustering = Clustering()
    stability: Stability = Stability()
    site: SiteLimits = SiteLimits()
    network: Network = Network()

    def check_together(self) -> None:
        """For the mistakes that no one setting shows."""
        if self.folder_budget is not None and self.folder_budget < self.budget + BESIDE_TRACE:
            raise InputError(
                f"folder_budget: {format_size(self.folder_budget)} must hold the budget, "
                f"{format_size(self.budget)}, and {format_size(BESIDE_TRACE)} more. Raise it, or lower the budget."
            )
        known = ["duration", *self.counters]
        if {"instructions", "cycles"} <= set(self.counters):
            known.append("ipc")
        for metric in self.clustering.metrics:
            if metric not in known:
                raise InputError(
                    f"clustering.metrics: {metric!r} is not measured. "
                    f"Choose from {', '.join(known)}, or add what it needs to counters."
                )
