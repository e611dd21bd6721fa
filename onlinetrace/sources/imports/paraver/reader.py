"""Reads a .prv file from start to end."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from onlinetrace.arrays import Array, Columns, rows_at, table
from onlinetrace.config import Config
from onlinetrace.errors import InputError
from onlinetrace.model import extrae
from onlinetrace.model.records import WORLD
from onlinetrace.sources.imports.assembly import PART, READING, Assembly
from onlinetrace.sources.imports.files import one_ahead
from onlinetrace.sources.imports.paraver.calls import TYPES, CallFinder
from onlinetrace.sources.imports.paraver.header import (
    Header,
    Names,
    parse_header,
    program_name,
    read_names,
    stem_of,
)
from onlinetrace.sources.imports.paraver.records import Block, Parser, whole_lines
from onlinetrace.sources.imports.paraver.teams import TeamCounter
from onlinetrace.sources.imports.trace import LONGEST, Job, Progress, Trace
from onlinetrace.sources.recording import Batch, Beside

_WHOLE = 0.99  # of the header's duration; a trace that stops sooner is cut


def open_paraver(path: Path, config: Config, done: Progress) -> Trace:
    lines = whole_lines(path, done)
    first, _, rest = next(lines)[1].lstrip().partition(b"\n")
    reader = _Reader(path, parse_header(path, first), config)
    return reader.job.trace("paraver", reader.batches(itertools.chain([(2, rest or b"\n")], lines)))


class _Reader:
    def __init__(self, path: Path, header: Header, config: Config) -> None:
        threads = [count for program in header.programs for count in program]
        names = read_names(path)
        self.job = job = Job((names and program_name(names)) or stem_of(path), threads, config)
        self._path, self._header, self._assembly = path, header, Assembly(str(path), job, threads)
        if not names:
            job.notes["no_names"] = (
                f"No .pcf file lies beside {path.name}, so places and counters are unknown."
            )
            names = Names({}, dict.fromkeys(extrae.CALL_TYPES, ""), defaultdict(dict))
        offered = {
            extrae.counter_name(label): kind for kind, label in names.types.items() if kind in extrae.COUNTERS
        }
        self._counters = np.array([offered[name] for name in job.counters(list(offered))], int)
        self._parser = Parser(path, header, [*TYPES, *self._counters])
        has_mpi = bool(names.types.keys() & extrae.CALL_TYPES.keys())
        self._finder = CallFinder(job, self._assembly, names, has_mpi)
        programs = np.repeat(np.arange(len(header.programs)), list(map(len, header.programs)))
        self._finder.programs = programs[self._assembly.rank]
        self._teams = {
            rank: TeamCounter(rank, self._assembly, names.values[extrae.PARALLEL_FUNCTION])
            for rank, count in enumerate(threads)
            if count > 1
        }
        for rank, program in zip(job.ranks, programs.tolist(), strict=True):
            rank.library = "MPI" * has_mpi
            rank.program = f"program {program + 1}" * (len(header.programs) > 1)
        for number, counter in self._teams.items():
            job.ranks[number].teams = counter.totals
        job.add_communicator(WORLD, range(len(threads)))
        self._first, self._last = np.full(sum(threads), LONGEST), np.zeros(sum(threads), np.int64)

    def batches(self, lines: Iterator[tuple[int, bytes]]) -> Iterator[Batch]:
        assembly = self._assembly
        for block in self._whole_moments(lines):
            self._note_times(block)
            calls, parts, in_call = self._finder.find(block)
            horizon = int(max(block.events["time"].max(initial=0), block.states["start"].max(initial=0)))
            yield [
                *assembly.add(calls, parts, self._readings(block.events), horizon),
                *self._spans(block, in_call),
            ]
        if (last := int(self._last.max())) < max(_WHOLE * self._header.duration, 1):
            raise InputError(
                f"{self._path} is cut: its records stop at {last / 1e9:.6f} s of {self._header.duration / 1e9:.6f} s. "
                "Copy or merge it again."
            )
        if self._teams and not any(counter.totals() for counter in self._teams.values()):
            self.job.notes["openmp"] = (
                "The trace has threads but no parallel regions, so only their calls are counted."
            )
        rest = assembly.add(self._finder.unfinished(self._last), np.zeros(0, PART), np.zeros(0, READING), 0)
        yield rest
        yield assembly.finish(self._last)

    def _whole_moments(self, lines: Iterator[tuple[int, bytes]]) -> Iterator[Block]:
        """The records of a block's last moment wait for the next, which may have more of them."""
        held: list[Columns] = []
        for block in one_ahead(itertools.starmap(self._parser.parse, lines)):
            self._add_communicators(block)
            tables = [block.states, block.events]
            if held:
                tables = [
                    {name: np.append(old[name], new[name]) for name in new}
                    for old, new in zip(held, tables, strict=True)
                ]
            times = tables[0]["start"], tables[1]["time"]
            last = max(own.max(initial=0) for own in times)
            held, (states, events) = (
                [rows_at(rows, (own == last) == is_held) for rows, own in zip(tables, times, strict=True)]
                for is_held in (True, False)
            )
            yield block._replace(states=states, events=events)
        yield Block(held[0], held[1], rows_at(block.messages, np.zeros(0, int)), [])

    def _add_communicators(self, block: Block) -> None:
        known = self._finder.communicators
        for program, number, ranks in block.communicators:
            is_world = ranks == list(range(len(self.job.ranks))) and WORLD not in known.values()
            known[program, number] = WORLD if is_world else WORLD + 1 + len(known)
            self.job.add_communicator(known[program, number], ranks)

    def _note_times(self, block: Block) -> None:
        states, events = block.states, block.events
        for lane, first, last in (
            (states["lane"], states["start"], states["end"]),
            (events["lane"], events["time"], events["time"]),
        ):
            np.minimum.at(self._first, lane, first)
            np.maximum.at(self._last, lane, last)
        self._assembly.since = np.minimum(self._first, self._last)

    def _readings(self, events: Columns) -> Array:
        slot = np.full(len(events["type"]), -1)
        for index, kind in enumerate(self._counters.tolist()):
            slot[events["type"] == kind] = index
        at = np.flatnonzero((slot >= 0) & (self._assembly.thread == 0)[events["lane"]])
        return table(
            READING,
            lane=events["lane"][at],
            time=events["time"][at],
            slot=slot[at],
            count=events["value"][at],
        )

    def _spans(self, block: Block, in_call: Array) -> Iterator[Beside]:
        if not self._teams:
            return
        rank, thread, events = self._assembly.rank, self._assembly.thread, block.events
        of_regions = np.isin(events["type"], (extrae.PARALLEL_REGION, extrae.PARALLEL_FUNCTION))
        by_rank = []
        for rows in (
            block.states | {"in_call": in_call},
            rows_at(events, of_regions & (thread[events["lane"]] == 0)),
        ):
            order = np.argsort(rank[rows["lane"]], kind="stable")
            parts = np.split(
                order, np.searchsorted(rank[rows["lane"][order]], np.arange(1, len(self.job.ranks)))
            )
            by_rank.append([rows_at(rows, part) for part in parts])
        for number, counter in self._teams.items():
            yield from counter.add(by_rank[0][number], by_rank[1][number])
