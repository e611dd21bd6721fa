"""Opens a run folder and checks it. Nothing here imports NumPy, so that `report` answers at once."""

import json
import os
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from onlinetrace.errors import InputError, RunFolderError
from onlinetrace.store import layout
from onlinetrace.store.layout import Json

_NEEDED = {
    layout.REPORT: (
        "state",
        "ranks",
        "elapsed",
        "updated",
        "job",
        "calls",
        "clusters",
        "stages",
        "regions",
        "warnings",
    ),
    layout.MANIFEST: ("regions", "chunks"),
    layout.DETAIL: ("windows", "edges", "behaviours", "traffic"),
    layout.SITES: (),
}


class RunFolder:
    """The JSON files of a run, each read when first used.

    The front-end assigns `report`, `manifest`, `sites` and `detail` instead, to spare reading what it wrote.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if self.path.name in (layout.REPORT, layout.PAGE):
            self.path = self.path.parent

    @cached_property
    def report(self) -> Json:
        if not self.path.is_dir():
            raise RunFolderError(f"{self.path} is not a folder. Give the one that onlinetrace-run named.")
        if not (self.path / layout.REPORT).exists():
            raise RunFolderError(
                f"{self.path} has no {layout.REPORT}: it is not a run folder, or its job has not reached "
                "MPI_Init. Give the folder that onlinetrace-run named, or wait for the first window."
            )
        report = self._load(layout.REPORT)
        # The manifest is written first, so it is right even if the job was killed between the two.
        reported = {(region["id"], region["bytes"]): region for region in report["regions"]}
        kept = self.manifest["regions"]
        report["regions"] = [reported.get((region["id"], region["bytes"]), region) for region in kept]
        if report["state"] == "running" and _is_stale(report):
            report["state"] = "interrupted"
            message = (
                f"Nothing was recorded after {report['elapsed']:.1f} s: the job or the front-end was killed."
            )
            report["warnings"].append({"code": "stale", "message": message})
        return report

    @cached_property
    def manifest(self) -> Json:
        return self._load(layout.MANIFEST)

    @cached_property
    def sites(self) -> dict[str, Json]:
        return self._load(layout.SITES)

    @cached_property
    def detail(self) -> Json:
        return self._load(layout.DETAIL)

    def region(self, region: int) -> Json:
        regions: dict[int, Json] = {entry["id"]: entry for entry in self.manifest["regions"]}
        if region not in regions:
            kept = ", ".join(map(str, regions)) or "none"
            raise InputError(f"{self.path} has no region {region}. Its regions are: {kept}.")
        return regions[region]

    def _load(self, name: str) -> Json:
        path = self.path / name
        try:
            value = json.loads(path.read_bytes())
        except OSError as error:
            raise RunFolderError(
                f"Cannot read {path}: {error.strerror}. Copy the whole run folder."
            ) from None
        except (ValueError, RecursionError):
            value = None
        version = value.get("format") if isinstance(value, dict) else None
        if isinstance(version, int) and version > layout.FORMAT:
            raise RunFolderError(
                f"{self.path} has format {version}, from a newer onlinetrace; this one reads up to "
                f"format {layout.FORMAT}. Upgrade onlinetrace."
            )
        if not isinstance(value, dict) or any(key not in value for key in _NEEDED[name]):
            raise RunFolderError(
                f"{path} is damaged: it is not what onlinetrace wrote. Copy the folder again."
            )
        return value


def _is_alive(pid: int) -> bool:
    """A process that was killed and not yet reaped has no command line."""
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False


def _is_stale(report: Json) -> bool:
    writer = report["writer"]
    if writer["space"] == layout.process_space() and not _is_alive(writer["pid"]):
        return True
    age = datetime.now(UTC) - datetime.fromisoformat(report["updated"])
    return bool(age.total_seconds() > report["stale_after"])
