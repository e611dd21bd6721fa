"""Writes report.html. The front-end does so again and again, so whatever is costly is made once and kept."""

from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path, PurePath

import numpy as np

from onlinetrace.errors import RunFolderError
from onlinetrace.report import words
from onlinetrace.report.answers import shown_paths
from onlinetrace.report.columns import pack_columns
from onlinetrace.report.document import as_json, data_block, document
from onlinetrace.report.flow import flow
from onlinetrace.report.sections import MINOR_COLOUR, MPI_COLOUR, NOISE_COLOUR, Section, cluster_colours
from onlinetrace.report.story import story
from onlinetrace.report.timeline import chunks_to_show, timeline
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.units import several

_SCRIPTS = tuple(
    f"{name}.js"
    for name in ("report", "scatter", "history", "maps", "lanes", "timeline", "parallelism", "refresh")
)
# The sections in each row of the page. Two share a row where both exist.
_ROWS = (
    "hang",
    "verdict",
    "efficiency flow",
    "clusters scatter",
    "stages",
    "load",
    "calls traffic",
    "phases",
    "waiting",
    "regions",
    "timeline",
    "critical_path",
    "analyses",
    "warnings",
    "next",
)
_TIMELINE_BYTES = 5_000_000
_MOST_POINTS = 1000
_WINDOW_FIELDS = ("start", "end", "compute", "mpi", "iteration_time", "clusters")
_REPORT_FIELDS = ("state", "updated", "stale_after", "elapsed", "ranks", "regions")


class Page:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._windows: dict[Hashable, bytes] = {}
        self._timelines: dict[Hashable, tuple[bytes, list[str]]] = {}

    def write(self, folder: RunFolder) -> None:
        report, detail = folder.report, folder.detail
        blocks = [*self._window_blocks(detail["windows"]), *self._timeline_blocks(folder)]
        sites = {site for _, shown in self._timelines.values() for site in shown}
        program = PurePath(next(iter(report["job"]["command"]), "")).name
        data = {
            "title": f"onlinetrace: {program} on {several(report['ranks'], 'rank')}",
            "sections": _sections(folder),
            "colours": {"noise": NOISE_COLOUR, "minor": MINOR_COLOUR, "mpi": MPI_COLOUR},
            "clusterColours": cluster_colours(report["clusters"]),
            "clusters": {cluster["id"]: words.code(cluster["code"]) for cluster in report["clusters"]},
            "calls": sorted(report["calls"], key=lambda name: -report["calls"][name]["time"]),
            "sites": {
                site: words.code(folder.sites.get(site, {}).get("code") or "an unknown place")
                for site in sites
            },
            "stages": [
                {key: s.get(key) for key in ("start", "end", "behaviour", "role")} for s in report["stages"]
            ],
            "disturbances": (report.get("context") or {}).get("disturbances") or [],
            "computing": [[path["region"], path.get("computing")] for path in shown_paths(report)],
            "windows": [{key: window.get(key) for key in _WINDOW_FIELDS} for window in detail["windows"]],
            **{key: detail.get(key) for key in ("scatter_axes", "ranks_per_bin", "traffic")},
            **{key: report.get(key) for key in _REPORT_FIELDS},
        }
        layout.replace_file(self._path, document(data, _SCRIPTS, blocks))

    def _window_blocks(self, windows: list[Json]) -> list[bytes]:
        known, self._windows = self._windows, {}
        for index, window in enumerate(windows):
            key = (index, window["start"], window["end"])
            self._windows[key] = known.get(key) or data_block(f"window-{index}", _window(window))
        return list(self._windows.values())

    def _timeline_blocks(self, folder: RunFolder) -> list[bytes]:
        known, self._timelines = self._timelines, {}
        room = _TIMELINE_BYTES
        for region in sorted(folder.report["regions"], key=lambda region: region["kind"] == "outlier"):
            if room <= 0:
                break
            chunks = chunks_to_show(folder, region)
            key = (
                region["id"],
                region["start"],
                region["ranks"],
                *((c["index"], c["bytes"]) for c in chunks),
            )
            if made := known.get(key) or _timeline_block(folder, region, chunks):
                self._timelines[key] = made
                room -= len(made[0])
        return [block for block, _ in self._timelines.values()]


def _timeline_block(folder: RunFolder, region: Json, chunks: list[Json]) -> tuple[bytes, list[str]] | None:
    try:
        shown = timeline(folder, region, chunks)
    except RunFolderError:
        return None  # A shared file system may show another host's files late. The next write tries again.
    return (data_block(f"timeline-{region['id']}", shown), shown["sites"]) if shown else None


def _window(window: Json) -> Json:
    scatter, hosts = window.get("scatter") or {"x": [], "y": [], "cluster": []}, window.get("host_load") or {}
    points = slice(None, None, len(scatter["x"]) // _MOST_POINTS + 1)
    columns = {name: scatter[name][points] for name in ("x", "y", "cluster")}
    columns |= {"load": window.get("load") or [], "hostLoad": list(hosts.values())}
    return {"hosts": list(hosts), **pack_columns({k: np.array(v, np.float32) for k, v in columns.items()})}


def _sections(folder: RunFolder) -> list[Json]:
    """The terminal's sections, and those that only have plots."""
    report, detail = folder.report, folder.detail
    sections = story(folder)
    sections["next"] = replace(sections["next"], lines=[])
    if not sections["next"].commands:
        del sections["next"]
    if picture := flow(report):
        sections["flow"] = picture
    if detail["windows"]:
        sections["stages"] = replace(sections.get("stages") or Section(""), title="The run over time")
        sections["load"] = Section("Load: the share of time spent computing")
    if report["clusters"] and detail["windows"]:
        sections["scatter"] = Section("Bursts, snapshot by snapshot")
    if any(map(any, (detail["traffic"] or {}).get("bytes") or ())):
        sections["traffic"] = Section("Who sends to whom")
    if report["regions"]:
        sections["timeline"] = Section("Timeline")
    rows = [[key for key in row.split() if key in sections] for row in _ROWS]
    return [{**as_json(sections[key]), "key": key, "half": len(row) == 2} for row in rows for key in row]
