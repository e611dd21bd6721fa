"""What a run's page shows. The browser draws it."""

import math
from array import array
from collections.abc import Iterable
from pathlib import PurePath

from onlinetrace.model.detail import Scatter, WindowSums
from onlinetrace.report import ending, summary, words
from onlinetrace.report.answers import shown_paths
from onlinetrace.report.blocks import PageBlock
from onlinetrace.report.contents_table import MENU, made_sections
from onlinetrace.report.document import encoded
from onlinetrace.report.flame import flame_data
from onlinetrace.report.sections import CALL_COLOUR, MINOR_COLOUR, NOISE_COLOUR, cluster_colours
from onlinetrace.report.timeline_cache import TimelineCache
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import several

_MOST_POINTS = 1000
_WINDOW_FIELDS = ("start", "end", "compute", "mpi", "iteration_time", "clusters")
_STAGE_FIELDS = ("start", "end", "behaviour", "role")
_REGION_FIELDS = ("id", "kind", "start", "end", "ranks", "behaviour", "coverage")
_REPORT_FIELDS = ("state", "updated", "stale_after", "elapsed", "ranks")
_DETAIL_FIELDS = ("scatter_axes", "ranks_per_bin", "traffic")


class Contents:
    """Keeps the blocks that it has made, for the next update."""

    def __init__(self) -> None:
        self.timelines = TimelineCache()
        self._windows: dict[tuple[float, float], PageBlock] = {}

    def update(
        self, folder: RunFolder, seconds: float, per_timeline: float
    ) -> tuple[bytes, dict[str, bytes]]:
        """The small data, and the blocks that it names. The times are for `TimelineCache.update`."""
        report, detail = folder.report, folder.detail
        known, self._windows = self._windows, {}
        for window in detail.windows:
            key = window.start, window.end
            self._windows[key] = known.get(key) or _window(window)
        timelines = self.timelines.update(folder, seconds, per_timeline)
        data = {
            **_arranged(folder),
            "title": f"{PurePath(report.job.command[0]).name} on {several(report.ranks, 'rank')}",
            "command": summary.command_line(report),
            "status": summary.state_line(report, with_age=False),
            "pastStatus": f"last heard of after {words.seconds(report.elapsed)}, {summary.size_words(report)}",
            "callsName": summary.calls_name(report),
            "firstToEnd": ending.first_to_end(report),
            "colours": {"noise": NOISE_COLOUR, "minor": MINOR_COLOUR, "call": CALL_COLOUR},
            "clusterColours": cluster_colours(report.clusters),
            "clusters": {
                cluster.id: words.code(cluster.main_function or cluster.code) for cluster in report.clusters
            },
            "calls": sorted(report.calls, key=lambda name: -report.calls[name].time),
            "sites": {
                site: words.code(folder.sites[site].code or "an unknown place")
                for site in sorted({site for _, sites in timelines.values() for site in sites})
            },
            "stages": [_fields(stage, _STAGE_FIELDS) for stage in report.stages],
            "regions": [_fields(region, _REGION_FIELDS) for region in report.regions],
            "flame": flame_data(folder),
            "disturbances": report.context.disturbances if report.context else [],
            "computing": [[path.region, path.computing] for path in shown_paths(report)],
            "windows": [block.name for block in self._windows.values()],
            "timelines": {region: block.name for region, (block, _) in timelines.items()},
            **_fields(detail, _DETAIL_FIELDS),
            **_fields(report, _REPORT_FIELDS),
        }
        blocks = [*self._windows.values(), *(block for block, _ in timelines.values())]
        return encoded(data), {block.name: block.text for block in blocks}


def _arranged(folder: RunFolder) -> dict[str, object]:
    """The sections in their order, each with whether it takes half a row, and the menu that leads to them."""
    sections = made_sections(folder, for_page=True)
    keys = {entry.key for entry in sections}
    # After a bad ending the job's last moments matter most.
    order = ("Ending", "Timeline", *MENU) if "ending" in keys else MENU
    halves = {key for entry in sections if entry.beside in keys for key in (entry.key, entry.beside)}
    placed, links = [], dict[str, object]()
    for entry in sorted(sections, key=lambda entry: order.index(entry.menu)):
        placed.append(
            vars(sections[entry]) | {"key": entry.key, "half": entry.key in halves, "guide": entry.guide}
        )
        links.setdefault(entry.menu, {"key": entry.key, "link": entry.menu})
    return {"sections": placed, "menu": list(links.values())}


def _fields(record: object, names: Iterable[str]) -> dict[str, object]:
    return {name: getattr(record, name) for name in names}


def _window(window: WindowSums) -> PageBlock:
    scatter = window.scatter or Scatter([], [], [])
    step = len(scatter.x) // _MOST_POINTS + 1
    columns = {
        "x": _floats(scatter.x[::step]),
        "y": _floats(scatter.y[::step]),
        "cluster": _floats(scatter.cluster[::step]),
        "load": _floats(window.load),
        "hostLoad": _floats(window.host_load.values()),
    }
    return PageBlock("window", {"hosts": list(window.host_load), **_fields(window, _WINDOW_FIELDS)}, columns)


def _floats(values: Iterable[float | None]) -> memoryview:
    return memoryview(array("f", [math.nan if value is None else value for value in values]))
