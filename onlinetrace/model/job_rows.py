"""What `onlinetrace jobs` finds. docs/formats.md gives each field's meaning."""

from typing import Literal

from msgspec import Struct

from onlinetrace.model.measured import State
from onlinetrace.model.notices import ReportWarning


class JobRow(Struct):
    folder: str
    state: State | Literal["no_report", "damaged"]
    user: str | None = None
    account: str | None = None
    scheduler_id: str | None = None
    program: str | None = None
    build_id: str | None = None
    started: str | None = None
    tags: dict[str, str] = {}
    exit_status: int | None = None
    peak_memory: int | None = None
    ranks: int | None = None
    elapsed: float | None = None
    efficiency: float | None = None
    core_hours: float | None = None
    lost_core_hours: float | None = None
    kind: str | None = None
    cause: str | None = None


class JobListing(Struct):
    jobs: list[JobRow]
    core_hours: float
    lost_core_hours: float
    warnings: list[ReportWarning]
