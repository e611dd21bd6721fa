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
from onlinetrace.model.notices import Notice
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
from onlinetrace.sources.imports.paraver.survey import Survey
from onlinetrace.sources.imports.paraver.teams import TeamCounter
from onlinetrace.sources.imports.trace import LONGEST, Progress, Trace, TracedJob
from onlinetrace.sources.recording import Batch, Beside

_WHOLE = 0.99  # of the header's duration; a trace that stops sooner is cut


def open_paraver(path: Path, config: Config, done: Progress) -> Trace:
    header, lines = _header_and_lines(path, lambda share: None)
    reader = _ParaverReader(path, header, Survey(path, header, lines), config)
    return reader.job.trace("paraver", reader.batches(_header_and_lines(path, done)[1]))


def _header_and_lines(path: Path, done: Progress) -> tuple[Header, Iterator[tuple[int, bytes]]]:
    lines = whole_lines(path, done)
    first, _, rest = next(lines)[1].lstrip().partition(b"\n")
    return parse_header(path, first), itertools.chain([(2, rest or b"\n")], lines)


class _ParaverReader:
    def __init__(self, path: Path, header: Header, survey: Survey, config: Config) -> None:
        threads, programs, names = survey.threads, survey.programs, read_names(path)
        self.job = job = TracedJob((names and program_name(names)) or stem_of(path), threads, config)
        self._path, self._header, self._survey = path, header, survey
        self._assembly = Assembly(str(path), job, threads, survey.left_out)
        if survey.other_tasks:
            job.note(Notice("other_tasks", figures={"count": survey.other_tasks}))
        if not names:
            job.note(Notice("no_names", quoted={"file": path.name}))
            names = Names({}, dict.fromkeys(extrae.CALL_TYPES, ""), defaultdict(dict))
        offered = {
            extrae.counter_name(label): kind for kind, label in names.types.items() if kind in extrae.COUNTERS
        }
        self._counters = np.array([offered[name] for name in job.counters(list(offered))], int)
        self._parser = Parser(path, header, [*TYPES, *self._counters])
        has_mpi = bool(names.types.keys() & extrae.CALL_TYPES.keys())
        self._finder = CallFinder(job, self._assembly, names, has_mpi)
        functions, first_lanes = names.values[extrae.PARALLEL_FUNCTION], self._assembly.first_lane.tolist()
        self._finder.programs = programs[self._assembly.rank]
        self._teams = {
            rank: TeamCounter(rank, first_lanes[rank], count, functions)
            for rank, count in enumerate(threads)
            if count > 1
        }
        for rank, program in zip(job.ranks, programs.tolist(), strict=True):
            rank.library = "MPI" * has_mpi
            rank.program = f"program {program + 1}" * bool(programs[0] != programs[-1])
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
            released = assembly.add(calls, parts, self._readings(block.events), horizon)
            yield [*released, *self._spans(block, in_call)]
        if (last := self._parser.latest) < max(_WHOLE * self._header.duration, 1):
            raise InputError(
                f"{self._path} is cut: its records stop at {last / 1e9:.6f} s of {self._header.duration / 1e9:.6f} s. "
                "Copy or merge it again."
            )
        end = int(self._last.max())
        self.job.note_left_out(end - int(assembly.left_out.close_up(end)))
        if self._teams and not any(counter.totals() for counter in self._teams.values()):
            self.job.note(Notice("openmp", "paraver"))
        yield assembly.add(self._finder.unfinished(self._last), np.zeros(0, PART), np.zeros(0, READING), 0)
        yield assembly.finish(self._last)

    def _whole_moments(self, lines: Iterator[tuple[int, bytes]]) -> Iterator[Block]:
        """The records of a block's last moment wait for the next, which may have more of them."""
        held: list[Columns] = []
        for block in map(self._survey.of_ranks, one_ahead(itertools.starmap(self._parser.parse, lines))):
            self._add_communicators(block)
            tables = [block.states, block.events]
            if held:
                tables = [
                    {name: np.append(old[name], new[name]) for name in new}
                    for old, new in zip(held, tables, strict=True)
                ]
            times = tables[0]["start"], tables[1]["time"]
            last = max(time.max(initial=0) for time in times)
            held, (states, events) = (
                [rows_at(rows, (time == last) == is_held) for rows, time in zip(tables, times, strict=True)]
                for is_held in (True, False)
            )
            yield block._replace(states=states, events=events)
        yield Block(held[0], held[1], rows_at(block.messages, np.zeros(0, int)), [])

    def _add_communicators(self, block: Block) -> None:
        known = self._finder.communicators
        for program, number, members in block.communicators:
            ranks = members.tolist()
            is_world = self.job.is_everyone(ranks) and WORLD not in known.values()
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
        read = rows_at(events | {"slot": slot}, (slot >= 0) & (self._assembly.thread == 0)[events["lane"]])
        return table(READING, lane=read["lane"], time=read["time"], slot=read["slot"], count=read["value"])

    def _spans(self, block: Block, in_call: Array) -> Iterator[Beside]:
        if not self._teams:
            return
        rank, thread, close_up = self._assembly.rank, self._assembly.thread, self._assembly.left_out.close_up
        states = block.states | {name: close_up(block.states[name]) for name in ("start", "end")}
        of_regions = np.isin(block.events["type"], (extrae.PARALLEL_REGION, extrae.PARALLEL_FUNCTION))
        events = rows_at(block.events, of_regions & (thread[block.events["lane"]] == 0))
        tables = states | {"in_call": in_call}, events | {"time": close_up(events["time"])}
        state_rows, event_rows = (self._rows_by_rank(rank[rows["lane"]]) for rows in tables)
        for number, counter in self._teams.items():
            if len(state_rows[number]) or len(event_rows[number]):
                yield from counter.add(
                    rows_at(tables[0], state_rows[number]), rows_at(tables[1], event_rows[number])
                )

    def _rows_by_rank(self, ranks: Array) -> list[Array]:
        order = np.argsort(ranks, kind="stable")
        return np.split(order, np.searchsorted(ranks[order], np.arange(1, len(self.job.ranks))))
