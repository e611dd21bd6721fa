"""An archive's global definitions. Everything is numbered by its place in the excerpt's own lists."""

from typing import Any

import _otf2
import numpy as np

from onlinetrace.export.excerpt import Excerpt
from onlinetrace.model.calls import call_info
from onlinetrace.model.source import IO, MARKS, SAMPLES, SPANS
from onlinetrace.notify import printable

CALL_SITE, FAILED_POLLS, MEAN_RECEIVED, BYTES = range(4)
# OTF2's role of a region, by a collective's pattern or another call's role.
_ROLES = {
    "barrier": "BARRIER",
    "from_root": "COLL_ONE2ALL",
    "to_root": "COLL_ALL2ONE",
    "all_to_all": "COLL_ALL2ALL",
    "scan": "COLL_OTHER",
    "neighbours": "COLL_OTHER",
    "io": "FILE_IO",
    **dict.fromkeys(("send", "receive", "exchange", "probe"), "POINT2POINT"),
}
_TRACKS = {
    SPANS: ("PARALLEL", _otf2.PARADIGM_OPENMP),
    MARKS: ("CODE", _otf2.PARADIGM_USER),
    IO: ("FILE_IO", _otf2.PARADIGM_NONE),
    SAMPLES: ("FUNCTION", _otf2.PARADIGM_SAMPLING),
}
_ON_DEVICE = ("FUNCTION", _otf2.PARADIGM_UNKNOWN)


def region_count(excerpt: Excerpt) -> int:
    """Calls come first and clusters next. This number is the region that holds them all, and tracks' names follow."""
    return len(excerpt.trace.calls) + len(excerpt.clusters)


class Definitions:
    def __init__(self, archive: Any, excerpt: Excerpt) -> None:
        self._writer = _otf2.Archive_GetGlobalDefWriter(archive)
        self._excerpt = excerpt
        self._strings: dict[str, int] = {}

    def write(self, shift: int, event_counts: list[int]) -> None:
        excerpt = self._excerpt
        clock = (10**9, excerpt.origin + shift, excerpt.end - excerpt.origin, _otf2.UNDEFINED_TIMESTAMP)
        self._define("ClockProperties", *clock)
        self._define("Paradigm", _otf2.PARADIGM_MPI, "MPI", _otf2.PARADIGM_CLASS_PROCESS)
        self._define("Attribute", CALL_SITE, "call site", "", _otf2.TYPE_SOURCE_CODE_LOCATION)
        self._define("Attribute", FAILED_POLLS, "failed polls", "", _otf2.TYPE_UINT64)
        self._define("Attribute", MEAN_RECEIVED, "bytes received are the members' mean", "", _otf2.TYPE_UINT8)
        self._define("Attribute", BYTES, "bytes", "", _otf2.TYPE_UINT64)
        for id, site in enumerate(excerpt.sites):
            file = site.file or site.code or "unknown"
            self._define("SourceCodeLocation", id, file, site.line or 0)
        self._locations(event_counts)
        self._regions()
        self._samples()
        self._communicators()
        self._counters()

    def _locations(self, event_counts: list[int]) -> None:
        excerpt = self._excerpt
        hosts = {name: id for id, name in enumerate(dict.fromkeys(excerpt.hosts.values()), start=1)}
        self._define("SystemTreeNode", 0, "job", "machine", _otf2.UNDEFINED_SYSTEM_TREE_NODE)
        for name, id in hosts.items():
            self._define("SystemTreeNode", id, name, "node", 0)
        processes = {rank: id for id, rank in enumerate(excerpt.ranks)}
        for rank, id in processes.items():
            kind, host = _otf2.LOCATION_GROUP_TYPE_PROCESS, hosts[excerpt.hosts[rank]]
            self._define("LocationGroup", id, f"MPI Rank {rank}", kind, host, _otf2.UNDEFINED_LOCATION_GROUP)
        named = [
            (rank, f"Thread {thread}" if thread else "Master thread") for rank, thread, _ in excerpt.threads
        ]
        named += [(track.rank, track.title) for track in excerpt.tracks.tracks]
        for id, (rank, name) in enumerate(named):
            self._define(
                "Location", id, name, _otf2.LOCATION_TYPE_CPU_THREAD, event_counts[id], processes[rank]
            )

    def _regions(self) -> None:
        excerpt = self._excerpt
        regions = [(name, _role(name), _otf2.PARADIGM_MPI) for name in excerpt.trace.calls]
        regions += [(name, "CODE", _otf2.PARADIGM_USER) for name in excerpt.clusters.values()]
        regions.append((f"Region {excerpt.region.id}", "CODE", _otf2.PARADIGM_USER))
        kinds = {
            index: _ON_DEVICE if track.is_on_device else _TRACKS[track.kind]
            for track in excerpt.tracks.tracks
            for index in np.unique(track.rows["name"])
        }
        regions += [(name, *kinds[index]) for index, name in enumerate(excerpt.tracks.names)]
        for id, (name, role, paradigm) in enumerate(regions):
            kind = (getattr(_otf2, f"REGION_ROLE_{role}"), paradigm, _otf2.REGION_FLAG_NONE)
            self._define("Region", id, name, name, "", *kind, _otf2.UNDEFINED_STRING, 0, 0)

    def _samples(self) -> None:
        """Each name of the tracks is a calling context with no parent. The rate of samples varies, so has no period."""
        excerpt = self._excerpt
        if any(track.kind == SAMPLES for track in excerpt.tracks.tracks):
            self._define(
                "InterruptGenerator",
                0,
                "cpu-clock",
                _otf2.INTERRUPT_GENERATOR_MODE_TIME,
                _otf2.BASE_DECIMAL,
                -9,
                0,
            )
            for id in range(len(excerpt.tracks.names)):
                place = _otf2.UNDEFINED_SOURCE_CODE_LOCATION, _otf2.UNDEFINED_CALLING_CONTEXT
                self._define("CallingContext", id, region_count(excerpt) + 1 + id, *place)

    def _communicators(self) -> None:
        excerpt = self._excerpt
        processes = {rank: id for id, rank in enumerate(excerpt.ranks)}
        first_threads: dict[int, int] = {}
        for id, (rank, _, _) in enumerate(excerpt.threads):
            first_threads.setdefault(rank, id)
        mpi = (_otf2.PARADIGM_MPI, _otf2.GROUP_FLAG_NONE)
        self._define("Group", 0, "", _otf2.GROUP_TYPE_COMM_LOCATIONS, *mpi, list(first_threads.values()))
        for id, (comm, members) in enumerate(excerpt.communicators.items()):
            self._define(
                "Group", id + 1, "", _otf2.GROUP_TYPE_COMM_GROUP, *mpi, [processes[r] for r in members]
            )
            name = f"Communicator {comm:x}" if id else "MPI_COMM_WORLD"
            self._define("Comm", id, name, id + 1, _otf2.UNDEFINED_COMM, _otf2.COMM_FLAG_NONE)

    def _counters(self) -> None:
        """Only some bursts are counted, so a value is one burst's own and not a running total."""
        kind = (_otf2.METRIC_TYPE_OTHER, _otf2.METRIC_RELATIVE_POINT, _otf2.TYPE_UINT64)
        for id, name in enumerate(self._excerpt.trace.counters):
            about = "The count of the burst that ends here"
            self._define("MetricMember", id, name, about, *kind, _otf2.BASE_DECIMAL, 0, "#")
            self._define("MetricClass", id, [id], _otf2.METRIC_SYNCHRONOUS, _otf2.RECORDER_KIND_CPU)

    def _define(self, kind: str, *fields: object) -> None:
        """Strings among the fields are defined first, and passed by their number."""
        numbers = [self._string(field) if isinstance(field, str) else field for field in fields]
        getattr(_otf2, f"GlobalDefWriter_Write{kind}")(self._writer, *numbers)

    def _string(self, text: str) -> int:
        if text not in self._strings:
            self._strings[text] = len(self._strings)
            _otf2.GlobalDefWriter_WriteString(self._writer, self._strings[text], printable(text))
        return self._strings[text]


def _role(call: str) -> str:
    info = call_info(call)
    return _ROLES.get(info.pattern if info.role == "collective" else info.role, "FUNCTION")
