"""A block's calls and messages, from Extrae's events and states."""

import re
from collections.abc import Iterable

import numpy as np

from onlinetrace.arrays import Array, Columns, groups, look_up, mapped, rows_at, run_starts, table
from onlinetrace.model import extrae
from onlinetrace.model.calls import STATE, call_info
from onlinetrace.model.records import WORLD, Op
from onlinetrace.sources.imports.assembly import CALL, PART, Assembly, last_begun, on_axis
from onlinetrace.sources.imports.paraver.header import Names
from onlinetrace.sources.imports.paraver.records import Block
from onlinetrace.sources.imports.trace import MOST_THREADS, SourcePlace, TracedJob
from onlinetrace.symbols.demangle import demangle

_LEVELS = 3
_STACK = [first + level for level in range(_LEVELS) for first in (extrae.CALLER, extrae.CALLER_LINE)]
_OF_COLLECTIVE = [extrae.SEND_SIZE, extrae.IS_ROOT, extrae.COMMUNICATOR]
_OF_POLLS = [kind + time for time in (0, 1) for kind in extrae.FAILED_POLLS]
TYPES = [
    *extrae.CALL_TYPES,
    *_STACK,
    *_OF_COLLECTIVE,
    *_OF_POLLS,
    extrae.PARALLEL_REGION,
    extrae.PARALLEL_FUNCTION,
    extrae.TRACER_STARTS,
    extrae.FLUSH,
]
_STANDARD = {value: name for name, value in extrae.VALUES.items()}
_OF_THREADS = (extrae.IDLE, extrae.SYNCHRONISING, extrae.FORKING)


def function_name(label: str) -> str | None:
    """Extrae shortens a long one, and gives the whole in brackets."""
    whole = match[1] if (match := re.fullmatch(r".*\.\..* \[(.*)\]", label)) else label
    return None if whole in ("", "End", "Unresolved", "_NOT_Found") else demangle(whole)


class CallFinder:
    """A call lasts until its thread's next MPI event. Outside calls, any state but Running stands as one."""

    def __init__(self, job: TracedJob, assembly: Assembly, names: Names, has_mpi: bool) -> None:
        self.communicators: dict[tuple[int, int], int] = {}  # ours, by program and id
        self.programs = np.zeros(len(assembly.rank), int)  # of each lane
        self._job, self._assembly, self._names, self._has_mpi = job, assembly, names, has_mpi
        self._open = np.zeros(0, CALL)
        self._is_threaded = np.bincount(assembly.rank)[assembly.rank] > 1

    def find(self, block: Block) -> tuple[Array, Array, Array]:
        """The calls that have ended, the parts of those that have begun, and which states lie in a call."""
        events = block.events
        marks = rows_at(events, np.flatnonzero(_are_of(events, extrae.CALL_TYPES)))
        entries = rows_at(marks, marks["value"] != 0)
        begun = table(CALL, lane=marks["lane"], start=marks["time"], site=-1)
        begun["site"][marks["value"] != 0] = sites = self._sites(events, entries)
        both = np.concatenate([self._open, begun])
        both = both[np.argsort(on_axis(both["lane"], both["start"]), kind="stable")]
        is_last = np.roll(run_starts(both["lane"]), -1)
        both["end"] = np.where(is_last, np.iinfo(np.int64).max, np.roll(both["start"], -1))
        is_call = both["site"] >= 0
        calls, self._open = both[is_call & ~is_last], both[is_call & is_last]
        self._fold_polls(events, calls)
        others, in_call = self._other_states(block.states, events, both[is_call])
        parts = [*self._messages(block.messages), self._collectives(events, entries, sites)]
        return np.concatenate([calls, others, self._region_starts(events)]), np.concatenate(parts), in_call

    def unfinished(self, ends: Array) -> Array:
        self._open["end"] = np.maximum(ends[self._open["lane"]], self._open["start"])
        return self._open

    def _sites(self, events: Columns, entries: Columns) -> Array:
        columns = [
            entries["type"],
            entries["value"],
            *(_values(events, [kind], entries, 0) for kind in _STACK),
        ]
        group, examples = groups(*columns)
        keys = np.stack([column[examples] for column in columns], axis=1).tolist()
        return np.asarray(np.array([self._site(*key) for key in keys], int)[group])

    def _site(self, kind: int, value: int, *stack: int) -> int:
        values = self._names.values
        call = values[kind].get(value) or _STANDARD.get(value) or "MPI_unknown"
        labels = [values[level].get(number, "") for level, number in zip(_STACK, stack, strict=True)]
        places = map(_place, labels[::2], labels[1::2])
        return self._job.site(call, *(place for place in places if place.code))

    def _fold_polls(self, events: Columns, calls: Array) -> None:
        exits, kinds = {"lane": calls["lane"], "time": calls["end"]}, len(extrae.FAILED_POLLS)
        count, time = (_values(events, types, exits, -1) for types in (_OF_POLLS[:kinds], _OF_POLLS[kinds:]))
        polls = np.array([call_info(site.call).poll for site in self._job.sites])[calls["site"]]
        folded = polls & (count > 0) & (time >= 0) & (time <= calls["end"] - calls["start"])
        calls["polls"], calls["between"] = count * folded, (calls["end"] - calls["start"] - time) * folded

    def _other_states(self, states: Columns, events: Columns, calls: Array) -> tuple[Array, Array]:
        lane, close_up = states["lane"], self._assembly.left_out.close_up
        call = last_begun(calls, lane, states["start"])
        in_call = np.append(calls["lane"], -1)[call] == lane
        in_call &= states["start"] < np.append(calls["end"], 0)[call]
        stands_as_call = (states["state"] != extrae.RUNNING) & ~in_call & (self._assembly.thread[lane] == 0)
        stands_as_call &= close_up(states["end"]) > close_up(states["start"])
        stands_as_call &= ~(self._is_threaded[lane] & np.isin(states["state"], _OF_THREADS))
        states = rows_at(states, stands_as_call)
        sites = self._state_sites(states, events)
        others = table(CALL, lane=states["lane"], start=states["start"], end=states["end"], site=sites)
        return others, in_call | stands_as_call

    def _state_sites(self, states: Columns, events: Columns) -> Array:
        """The time before a process runs and after it has, with Extrae's own work there, is its start or its exit."""
        moments = {"lane": states["lane"], "time": states["start"]}
        is_absent = states["state"] == extrae.NOT_CREATED
        starts = is_absent & (states["start"] <= self._assembly.since[states["lane"]])
        starts |= _values(events, [extrae.TRACER_STARTS], moments, 0) != 0
        is_named = ~starts & ~is_absent & (_values(events, [extrae.FLUSH], moments, 0) == 0)
        sites = np.where(starts, self._job.start_site, self._job.exit_site)
        names, named = extrae.STATES | self._names.states, states["state"][is_named]
        sites[is_named] = mapped(named, lambda state: self._job.site(STATE + names.get(state, "Others")))
        return sites

    def _region_starts(self, events: Columns) -> Array:
        """These are the events of a program without MPI."""
        starts = (events["type"] == extrae.PARALLEL_REGION) & (events["value"] != 0) & (not self._has_mpi)
        events = rows_at(events, starts & (self._assembly.thread[events["lane"]] == 0))
        site = self._job.site("omp_parallel") if len(events["lane"]) else 0
        return table(CALL, lane=events["lane"], start=events["time"], end=events["time"], site=site)

    def _messages(self, messages: Columns) -> list[Array]:
        rank, alike = self._assembly.rank, {"tag": messages["tag"], "bytes": messages["bytes"], "comm": WORLD}
        sender, receiver, posted = messages["lane"], messages["receiver"], messages["posted"]
        arrived = np.maximum(messages["arrived"] - 1, 0)  # within the call that ends at that time
        return [
            table(
                PART, lane=sender, time=messages["time"], op=Op.SEND, peer=rank[receiver], began=-1, **alike
            ),
            table(PART, lane=receiver, time=arrived, op=Op.RECV, peer=rank[sender], began=posted, **alike),
        ]

    def _collectives(self, events: Columns, entries: Columns, sites: Array) -> Array:
        calls = [call_info(site.call) for site in self._job.sites]
        chosen = np.array([call.role == "collective" and not call.persistent for call in calls])[sites]
        entries, blocks = rows_at(entries, chosen), np.array([call.blocking for call in calls])[sites[chosen]]
        size, is_root, theirs = (_values(events, [kind], entries, 0) for kind in _OF_COLLECTIVE)
        group, examples = groups(self.programs[entries["lane"]], theirs)
        keys = zip(self.programs[entries["lane"][examples]].tolist(), theirs[examples].tolist(), strict=True)
        return table(
            PART,
            lane=entries["lane"],
            time=entries["time"],
            op=np.where(blocks, Op.COLLECTIVE, Op.COLLECTIVE_START),
            peer=np.where(is_root > 0, self._assembly.rank[entries["lane"]], -1),
            comm=np.array([self.communicators.get(key, 0) for key in keys], int)[group],
            bytes=size.clip(0, 1 << 48),
            tag=-1,
            began=-1,
        )


def _are_of(events: Columns, kinds: Iterable[int]) -> Array:
    return np.asarray(np.logical_or.reduce([events["type"] == kind for kind in kinds]))


def _values(events: Columns, kinds: list[int], moments: Columns, missing: int) -> Array:
    """Of the events of those types at each moment."""
    at = np.flatnonzero(_are_of(events, kinds))
    axis = events["time"][at] * MOST_THREADS + events["lane"][at]
    order = np.argsort(axis, kind="stable")
    place = look_up(axis[order], moments["time"] * MOST_THREADS + moments["lane"])
    return np.asarray(np.append(events["value"][at[order]], missing)[place])


def _place(function: str, line: str) -> SourcePlace:
    """A line is `71 (balance.F90, epoch2d)`, or the same in brackets after a short form."""
    match = re.search(r"(?:^|\[)([1-9][0-9]{0,8}) \(([^,)]+)[^\[]*$", line)
    return SourcePlace(function_name(function), *((match[2], int(match[1])) if match else ()))
