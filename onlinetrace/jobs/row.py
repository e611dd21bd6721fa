"""One job's line: who ran what, the core-hours that it lost, and the cause."""

import json
import os
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

import pydantic_core
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from onlinetrace.errors import RunFolderError
from onlinetrace.model.old_report import hung_first
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

_LONGEST_TEXT = 1000
_HOUR = 3600

Text = Annotated[str, AfterValidator(lambda text: text[:_LONGEST_TEXT])]
Amount = Annotated[float, Field(ge=0, le=1e18)]
Count = Annotated[int, Field(ge=-(2**62), le=2**62)]


class Row(BaseModel):
    """A report can hold anything, and what passes this check fits every output."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    folder: str
    state: Literal["finished", "running", "interrupted", "no_report", "damaged"]
    user: Text | None = None
    account: Text | None = None
    scheduler_id: Text | None = None
    program: Text | None = None
    build_id: Text | None = None
    started: Text | None = None
    tags: dict[Text, Text] = {}
    exit_status: Count | None = None
    peak_memory: Count | None = None
    ranks: Count | None = None
    elapsed: Amount | None = None
    efficiency: Amount | None = None
    core_hours: Amount | None = None
    lost_core_hours: Amount | None = None
    kind: Text | None = None
    cause: Text | None = None


def read_row(path: str) -> Json:
    """Never raises for what is in the folder."""
    try:
        if os.path.isdir(path) and os.access(path, os.X_OK) and not layout.has_report(Path(path)):
            fields: Json = {"state": "no_report", "cause": "The job has written no report."}
        else:
            fields = _fields(RunFolder(path).report)
        row = Row(**_unicode(fields | {"folder": path}))
    except RunFolderError as error:
        row = Row(**_unicode({"folder": path, "state": "damaged", "cause": str(error)}))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError):
        cause = f"A field of its {layout.REPORT} is not what onlinetrace wrote."
        row = Row(**_unicode({"folder": path, "state": "damaged", "cause": cause}))
    return row.model_dump()


def _parsed(content: bytes) -> object:
    """pydantic's parser is three times as quick, but refuses a file's name that is not Unicode."""
    try:
        return pydantic_core.from_json(content)
    except ValueError:
        return json.loads(content)


def _fields(report: Json) -> Json:
    job, threads = report["job"], report.get("openmp") or {}
    core_seconds = max(report["ranks"] * float(report["elapsed"]), threads.get("thread_time") or 0)
    lost = _lost_share(report)
    named = ("user", "account", "scheduler_id", "build_id", "started", "exit_status", "peak_memory")
    return {name: job.get(name) for name in named} | {
        "state": report["state"],
        "program": PurePosixPath(_program(report)).name,
        "tags": job.get("tags") or {},
        "ranks": report["ranks"],
        "elapsed": report["elapsed"],
        "efficiency": (report.get("efficiency") or {}).get("parallel"),
        "core_hours": core_seconds / _HOUR,
        "lost_core_hours": None if lost is None else lost * core_seconds / _HOUR,
        **_cause(report),
    }


def _program(report: Json) -> str:
    """A group's name is the script's under Python, and the program's under a wrapper."""
    groups = sorted(report.get("groups") or (), key=lambda group: -group["size"])
    return str((groups and groups[0]["program"]) or report["job"]["command"][0])


def _lost_share(report: Json) -> float | None:
    """Of the cores' time. What tracing took is not the job's loss, and where devices work, cores are meant to wait."""
    efficiency, breakdown = report.get("efficiency") or {}, report.get("breakdown")
    useful = breakdown["compute"] + breakdown["onlinetrace"] if breakdown else efficiency.get("parallel")
    if useful is None or efficiency.get("device"):
        return None
    if efficiency.get("hybrid") is not None and report["openmp"]["threads"] > 1:
        useful = min(useful, efficiency["hybrid"])
    return float(min(max(1 - useful, 0), 1))


def _cause(report: Json) -> Json:
    """A bad ending comes before any loss."""
    verdict = report.get("verdict") or {}
    if hung_first(report):
        return {"kind": "hang", "cause": " ".join(report["hang"]["lines"][:2])}
    if ending := report.get("ending"):
        return {"kind": "ending", "cause": ending["sentence"]}
    if report["state"] == "interrupted":
        said = (each["message"] for each in report["warnings"] if each["code"] in ("interrupted", "stale"))
        return {"kind": "ending", "cause": next(said, "The job ended without MPI_Finalize.")}
    losses = verdict.get("losses")
    return {"kind": losses[0]["kind"] if losses else None, "cause": verdict.get("sentence")}


def _unicode(fields: Json) -> Json:
    """A file's name need not be Unicode, but Parquet's text and a page must."""

    def mended(value: object) -> object:
        if isinstance(value, dict):
            return {mended(key): mended(each) for key, each in value.items()}
        return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value

    return {name: mended(value) for name, value in fields.items()}
