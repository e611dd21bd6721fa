"""A first look at a .prv file, for what must be known before its calls are: its ranks, and what to leave out."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from onlinetrace.arrays import Array, Columns, rows_at, run_starts, table
from onlinetrace.errors import InputError
from onlinetrace.model import extrae
from onlinetrace.sources.imports.left_out import LeftOut
from onlinetrace.sources.imports.paraver.header import Header
from onlinetrace.sources.imports.paraver.records import Block, Parser

_MAY_STOP = rf"(?m):{extrae.FLUSH}:|^1:.*:{extrae.TRACING_DISABLED}\s*$"
_NOT_WORKING = (extrae.IDLE, extrae.NOT_CREATED, extrae.TRACING_DISABLED)
_STRETCH = np.dtype([("lane", "i8"), ("start", "i8"), ("end", "i8")])


class Survey:
    """A task is a rank if it works, and, where any program calls MPI, if its own does. Others may only read counters.

    Of most files it parses only the start, where every task shows itself, and the end, where Extrae first flushes.
    """

    def __init__(self, path: Path, header: Header, lines: Iterator[tuple[int, bytes]]) -> None:
        threads = np.concatenate(header.programs)
        self._task = np.repeat(np.arange(len(threads)), threads)  # of each lane
        self._program = np.repeat(np.arange(len(header.programs)), list(map(len, header.programs)))
        self._works, self._calls_mpi = np.zeros(len(threads), bool), np.zeros(len(header.programs), bool)
        self._last_call = np.full(len(threads), -1)  # or parallel region, of each task
        self._disabled: list[Array] = []
        self._flushes: list[Columns] = []
        parser = Parser(path, header, [*extrae.CALL_TYPES, extrae.PARALLEL_REGION, extrae.FLUSH])
        may_stop = False
        for number, text in lines:
            may_stop = may_stop or pc.match_substring_regex(pa.scalar(text), _MAY_STOP).as_py()
            is_decided = self._works.all() and (len(header.programs) == 1 or self._calls_mpi.all())
            if may_stop or not is_decided:
                self._note(parser.parse(number, text))
        self._is_rank = self._works & (self._calls_mpi[self._program] | ~self._calls_mpi.any())
        if not self._is_rank.any():
            raise InputError(
                f"{path} has no thread that runs or calls MPI, by Extrae's states and events. "
                "Give Extrae's trace, before any filter."
            )
        self.threads: list[int] = threads[self._is_rank].tolist()  # of each rank
        self.programs = self._program[self._is_rank]
        self.other_tasks = int((~self._is_rank).sum())
        self.left_out = self._left_out()

    def of_ranks(self, block: Block) -> Block:
        """Without the other tasks, and numbered as if they had never been."""
        if not self.other_tasks:
            return block
        is_kept = self._is_rank[self._task]
        lane, rank = np.cumsum(is_kept) - 1, np.cumsum(self._is_rank) - 1

        def kept(rows: Columns, *lanes: str) -> Columns:
            rows = rows_at(rows, np.logical_and.reduce([is_kept[rows[name]] for name in lanes]))
            return rows | {name: lane[rows[name]] for name in lanes}

        communicators = [
            (program, key, rank[tasks[self._is_rank[tasks]]]) for program, key, tasks in block.communicators
        ]
        messages = kept(block.messages, "lane", "receiver")
        return Block(kept(block.states, "lane"), kept(block.events, "lane"), messages, communicators)

    def _note(self, block: Block) -> None:
        states, events, task = block.states, block.events, self._task
        self._works[task[states["lane"][~np.isin(states["state"], _NOT_WORKING)]]] = True
        callers = task[events["lane"][np.isin(events["type"], list(extrae.CALL_TYPES))]]
        self._works[callers] = self._calls_mpi[self._program[callers]] = True
        is_flush = events["type"] == extrae.FLUSH
        np.maximum.at(self._last_call, task[events["lane"][~is_flush]], events["time"][~is_flush])
        self._flushes.append(rows_at(events, is_flush))
        off = rows_at(states, states["state"] == extrae.TRACING_DISABLED)
        self._disabled.append(table(_STRETCH, lane=off["lane"], start=off["start"], end=off["end"]))

    def _left_out(self) -> LeftOut:
        """A thread's last flush holds nobody up if no call follows it, and stays in the trace as its rank's exit."""
        lane, time, value = (
            np.concatenate([part[name] for part in self._flushes]) for name in ("lane", "time", "value")
        )
        order = np.argsort(lane, kind="stable")
        first, second = order[:-1], order[1:]
        is_pair = (lane[first] == lane[second]) & (value[first] != 0) & (value[second] == 0)
        flushes = table(_STRETCH, lane=lane[first], start=time[first], end=time[second])[is_pair]
        is_last = np.roll(run_starts(flushes["lane"]), -1)
        is_exit = is_last & (flushes["end"] > self._last_call[self._task[flushes["lane"]]])
        disabled = np.concatenate(self._disabled)
        main_threads = np.flatnonzero(run_starts(self._task))
        stretches = np.append(flushes[~is_exit], disabled[np.isin(disabled["lane"], main_threads)])
        stretches = stretches[self._is_rank[self._task[stretches["lane"]]]]
        left_out = LeftOut()
        for _, start, end in np.sort(stretches, order="start").tolist():
            left_out.add(start, end)
        return left_out
