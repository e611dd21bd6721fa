"""What a run's page shows. The browser draws it."""

import math
from array import array
from pathlib import PurePath

from onlinetrace.model.old_report import main_function
from onlinetrace.report import ending, summary, words
from onlinetrace.report.answers import shown_paths
from onlinetrace.report.arrangement import arranged
from onlinetrace.report.blocks import Block
from onlinetrace.report.document import encoded
from onlinetrace.report.sections import CALL_COLOUR, MINOR_COLOUR, NOISE_COLOUR, cluster_colours
from onlinetrace.report.timeline_cache import TimelineCache
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.units import several

_MOST_POINTS = 1000
_WINDOW_FIELDS = ("start", "end", "compute", "mpi", "iteration_time", "clusters")
_REGION_FIELDS = ("id", "kind", "start", "end", "ranks", "behaviour", "coverage")
_REPORT_FIELDS = ("state", "updated", "stale_after", "elapsed", "ranks")


class Contents:
    """Keeps the blocks that it has made, for the next update."""

    def __init__(self) -> None:
        self.timelines = TimelineCache()
        self._windows: dict[tuple[float, float], Block] = {}

    def update(self, folder: RunFolder, seconds: float, each: float) -> tuple[bytes, dict[str, bytes]]:
        """The small data, and the blocks that it names. The times are for `TimelineCache.update`."""
        report, detail = folder.report, folder.detail
        sections = arranged(folder)
        known, self._windows = self._windows, {}
        for window in detail["windows"]:
            key = window["start"], window["end"]
            self._windows[key] = known.get(key) or _window(window)
        timelines = self.timelines.update(folder, seconds, each)
        program = PurePath(next(iter(report["job"]["command"]), "")).name
        data = {
            **sections,
            "title": f"{program} on {several(report['ranks'], 'rank')}",
            "command": summary.command_line(report),
            "status": summary.state_line(report),
            "callsName": summary.calls_name(report),
            "firstToEnd": ending.first_to_end(report),
            "colours": {"noise": NOISE_COLOUR, "minor": MINOR_COLOUR, "call": CALL_COLOUR},
            "clusterColours": cluster_colours(report["clusters"]),
            "clusters": {
                cluster["id"]: words.code(main_function(cluster) or cluster["code"])
                for cluster in report["clusters"]
            },
            "calls": sorted(report["calls"], key=lambda name: -report["calls"][name]["time"]),
            "sites": {
                site: words.code(folder.sites.get(site, {}).get("code") or "an unknown place")
                for site in sorted({site for _, sites in timelines.values() for site in sites})
            },
            "stages": [
                {key: s.get(key) for key in ("start", "end", "behaviour", "role")} for s in report["stages"]
            ],
            "regions": [{key: region.get(key) for key in _REGION_FIELDS} for region in report["regions"]],
            "disturbances": (report.get("context") or {}).get("disturbances") or [],
            "computing": [[path["region"], path.get("computing")] for path in shown_paths(report)],
            "windows": [block.name for block in self._windows.values()],
            "timelines": {region: block.name for region, (block, _) in timelines.items()},
            **{key: detail.get(key) for key in ("scatter_axes", "ranks_per_bin", "traffic")},
            **{key: report.get(key) for key in _REPORT_FIELDS},
        }
        blocks = [*self._windows.values(), *(block for block, _ in timelines.values())]
        return encoded(data), {block.name: block.text for block in blocks}


def _window(window: Json) -> Block:
    scatter, hosts = window.get("scatter") or {"x": [], "y": [], "cluster": []}, window.get("host_load") or {}
    points = slice(None, None, len(scatter["x"]) // _MOST_POINTS + 1)
    columns = {name: scatter[name][points] for name in ("x", "y", "cluster")}
    columns |= {"load": window.get("load") or [], "hostLoad": hosts.values()}
    numbers = {
        name: memoryview(array("f", [math.nan if value is None else value for value in column]))
        for name, column in columns.items()
    }
    return Block(
        "window", {"hosts": list(hosts), **{key: window.get(key) for key in _WINDOW_FIELDS}}, numbers
    )
