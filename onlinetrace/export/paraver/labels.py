"""Numbers an excerpt's calls, callers and threads, and names the numbers in .pcf and .row."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import TypeVar

import numpy as np

from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.paraver.tracks import FIRST_WORKER, event_types, worker
from onlinetrace.model import extrae
from onlinetrace.model.records import Op
from onlinetrace.model.site_names import SiteName
from onlinetrace.model.spans import lane_name
from onlinetrace.notify import printable
from onlinetrace.store.spill import spans

_Name = TypeVar("_Name")

_DEFAULTS = """\
DEFAULT_OPTIONS

LEVEL THREAD
UNITS NANOSEC
LOOK_BACK 100
SPEED 1
FLAG_ICONS ENABLED
NUM_OF_STATE_COLORS 1000
YMAX_SCALE 37

DEFAULT_SEMANTIC

THREAD_FUNC State As Is
"""


class Labels:
    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        calls = excerpt.trace.calls
        our_values = {name: extrae.FIRST_OWN_VALUE + i for i, name in enumerate(sorted(calls))}
        # By the index of a call: its type, state and value.
        self.calls = [
            (*extrae.type_and_state(name), extrae.VALUES.get(name, our_values[name])) for name in calls
        ]
        # By the index of a site.
        self.functions = [site.function or "Unresolved" for site in excerpt.sites]
        self.lines = [_line(site) for site in excerpt.sites]
        self.counters = {name: extrae.counter_type(name, i) for i, name in enumerate(excerpt.trace.counters)}
        self.tasks = {rank: task for task, rank in enumerate(excerpt.ranks, start=1)}
        # Paraver numbers a task's threads without gaps, and gives each a CPU, numbered node by node.
        self.threads: dict[int, list[int]] = {}
        self.nodes: dict[str, list[tuple[int, int]]] = {}
        workers = filter(None, map(worker, excerpt.tracks.tracks))
        for rank, thread in sorted([*((rank, thread) for rank, thread, _ in excerpt.threads), *workers]):
            self.threads.setdefault(rank, []).append(thread)
            self.nodes.setdefault(excerpt.hosts[rank], []).append((rank, thread))
        self.cpus = numbered(thread for threads in self.nodes.values() for thread in threads)

    def pcf(self) -> str:
        excerpt, rows = self._excerpt, self._excerpt.rows
        blocks = [_DEFAULTS, _lines("STATES", *(f"{n} {name}" for n, name in extrae.STATES.items()))]
        for kind, label in extrae.CALL_TYPES.items():
            named = zip(self.calls, excerpt.trace.calls, strict=True)
            if values := {value: name for (of, _, value), name in named if of == kind}:
                blocks.append(_event(9, {kind: label}, {0: "Outside MPI", **values}))
        plain = {
            extrae.SEND_SIZE: "Send Size in MPI Global OP",
            extrae.IS_ROOT: "Root in MPI Global OP",
            extrae.COMMUNICATOR: "Communicator in MPI Global OP",
            extrae.IO_SIZE: "MPI-IO size in bytes",
            extrae.FILE_BYTES: "I/O size",
            extrae.ONE_SIDED_SIZE: "MPI One-sided size",
        }
        polls = [np.unique(rows["call"][at][rows["op"][at] == Op.POLL]) for at in spans(len(excerpt.trace))]
        for call in np.unique(np.concatenate(polls)).tolist():
            kind = extrae.poll_type(name := excerpt.trace.calls[call])
            plain |= {kind: f"Failed polls ({name})", kind + 1: f"Time in failed polls ({name})"}
        blocks.append(_event(1, plain))
        for kind, label, names in (
            (extrae.CALLER, "Caller at level 1", self.functions),
            (extrae.CALLER_LINE, "Caller line at level 1", self.lines),
        ):
            blocks.append(
                _event(0, {kind: label}, {0: "End"} | {n: name for name, n in numbered(names).items()})
            )
        clusters = {id + extrae.CLUSTER_OFFSET: name for id, name in excerpt.clusters.items()}
        blocks.append(_event(9, {extrae.CLUSTER: "Cluster ID"}, {0: "End", **clusters}))
        blocks += [_event(0, dict([kind]), values) for kind, values in event_types(excerpt).items()]
        if self.counters:
            blocks.append(_event(7, dict(self.counters.values())))
        return "\n".join(blocks)

    def row(self) -> str:
        levels = {
            "CPU": [
                f"{n}.{host}" for host, threads in self.nodes.items() for n in range(1, len(threads) + 1)
            ],
            "NODE": list(self.nodes),
            "TASK": [f"rank {rank}" for rank in self.tasks],
            "THREAD": [_thread(rank, thread) for rank, threads in self.threads.items() for thread in threads],
        }
        return "\n".join(
            _lines(f"LEVEL {level} SIZE {len(names)}", *names) for level, names in levels.items()
        )


def numbered(names: Iterable[_Name]) -> dict[_Name, int]:
    """Each different name's number, from 1."""
    return {name: number for number, name in enumerate(dict.fromkeys(names), start=1)}


def _thread(rank: int, thread: int) -> str:
    suffix = f" {lane_name(thread - FIRST_WORKER)}" if thread > FIRST_WORKER else f" thread {thread}"
    return f"rank {rank}{suffix if thread else ''}"


def _line(site: SiteName) -> str:
    if site.line and site.file:
        return f"{site.line} ({PurePath(site.file).name})"
    return site.code or "Unresolved"


def _event(gradient: int, types: dict[int, str], values: dict[int, str] | None = None) -> str:
    listed = ["VALUES", *(f"{value} {name}" for value, name in sorted(values.items()))] if values else []
    return _lines("EVENT_TYPE", *(f"{gradient} {kind} {label}" for kind, label in types.items()), *listed)


def _lines(*lines: str) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)
