"""An archive's global definitions. Everything is numbered by its place in the excerpt's own lists."""

from typing import Any

import _otf2

from onlinetrace.export.excerpt import Excerpt
from onlinetrace.notify import printable

CALL_SITE, FAILED_POLLS = 0, 1
_ROLES = {
    "BARRIER": ("BARRIER",),
    "COLL_ONE2ALL": ("BCAST", "SCATTER", "SCATTERV"),
    "COLL_ALL2ONE": ("GATHER", "GATHERV", "REDUCE"),
    "COLL_ALL2ALL": (
        *("ALLGATHER", "ALLGATHERV", "ALLREDUCE", "ALLTOALL", "ALLTOALLV", "ALLTOALLW"),
        *("REDUCE_SCATTER", "REDUCE_SCATTER_BLOCK"),
    ),
    "COLL_OTHER": ("SCAN", "EXSCAN"),
}
_ROLE_OF = {operation: role for role, operations in _ROLES.items() for operation in operations}


def collective_operation(call: str) -> str | None:
    """OTF2's name for a blocking or non-blocking collective, if it has one."""
    name = call.removeprefix("MPI_").upper().removeprefix("I").removesuffix("_INIT")
    return name if name in _ROLE_OF else None


def region_count(excerpt: Excerpt) -> int:
    """Calls come first and clusters next. This number is the region that holds them all."""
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
        for id, site in enumerate(excerpt.sites[0]):
            file = site.get("file") or site.get("code") or "unknown"
            self._define("SourceCodeLocation", id, file, site.get("line") or 0)
        self._locations(event_counts)
        self._regions()
        self._communicators()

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
        for id, (rank, thread, _) in enumerate(excerpt.threads):
            name = f"Thread {thread}" if thread else "Master thread"
            self._define(
                "Location", id, name, _otf2.LOCATION_TYPE_CPU_THREAD, event_counts[id], processes[rank]
            )

    def _regions(self) -> None:
        excerpt = self._excerpt
        regions = [(name, _role(name), _otf2.PARADIGM_MPI) for name in excerpt.trace.calls]
        regions += [(name, "CODE", _otf2.PARADIGM_USER) for name in excerpt.clusters.values()]
        regions.append((f"Region {excerpt.region['id']}", "CODE", _otf2.PARADIGM_USER))
        for id, (name, role, paradigm) in enumerate(regions):
            kind = (getattr(_otf2, f"REGION_ROLE_{role}"), paradigm, _otf2.REGION_FLAG_NONE)
            self._define("Region", id, name, name, "", *kind, _otf2.UNDEFINED_STRING, 0, 0)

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
    if operation := collective_operation(call):
        return _ROLE_OF[operation]
    name = call.lower()
    if "neighbor_" in name:
        return "COLL_OTHER"
    if "file_" in name:
        return "FILE_IO"
    return "POINT2POINT" if any(word in name for word in ("send", "recv", "probe")) else "FUNCTION"
