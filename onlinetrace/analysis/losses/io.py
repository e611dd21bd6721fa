"""Ranks read or write files, or turn numbers into text for them, and others wait."""

from collections import defaultdict
from functools import cached_property

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import WAITING, Entry, time_of
from onlinetrace.analysis.places import Spot
from onlinetrace.analysis.totals import BurstIo
from onlinetrace.model.detail import Pair
from onlinetrace.model.findings import Evidence
from onlinetrace.model.work import FileSeries, FunctionName

_SAME_COUNT = 0.2  # the first and last times of something that recurs may not be counted with it
_MANY, _SMALL = 1000, 1000  # accesses, and their mean bytes: a quarter of the smallest buffer in common use


class FileAccess(Cause):
    after = ("service",)

    def claim(self) -> None:
        """Waiting for a burst is waiting for I/O as far as the slowest rank's I/O explains it, or the burst is I/O."""
        waits = defaultdict[Pair | None, list[Entry]](list)
        for entry in self.ledger.of(*WAITING):
            if entry.call:
                waits[entry.burst].append(entry)
        for pair, io in self._with_text().items():
            for_blocked = [entry for entry in waits[pair] if entry.column == "blocked"]
            for_running = [entry for entry in waits[pair] if entry.column != "blocked"]
            excess_left = io.excess - io.of_blocked * time_of(for_blocked)
            of_running = min(max(excess_left / max(time_of(for_running), 1e-9), io.of_burst), 1)
            for entries, part in (for_blocked, io.of_blocked), (for_running, of_running):
                for entry in entries:
                    self.ledger.move(entry, self.name, "io", part)

    def gain(self, share: float) -> float:
        return share * self._named_part

    def spot_of(self, entry: Entry) -> Spot:
        """MPI-IO is where its calls are."""
        return entry.burst or (None, entry.site)

    def add_evidence(self, evidence: Evidence) -> None:
        evidence.case, evidence.mended_part = self._case, self._named_part
        evidence.function, evidence.function_part = self._function
        if series := self._series:
            evidence.files = series
            for recurring in reversed(self.books.measured.recurring):
                is_same_function = evidence.function and evidence.function.name == recurring.function
                if is_same_function or abs(recurring.count - series.times) <= 1 + _SAME_COUNT * series.times:
                    evidence.figures["every"] = recurring.every

    def calls(self) -> tuple[int, float] | None:
        if not (series := self._series) or self._case not in ("small", "reopened"):
            return None
        reading = (series.reads or 0) > (series.writes or 0)
        count, size = (series.reads, series.bytes_read) if reading else (series.writes, series.bytes_written)
        return (count, size / count) if count else None

    def _with_text(self) -> dict[Pair, BurstIo]:
        """Samples do not tell their rank, so a burst's text is taken to be where its I/O is."""
        totals = self.books.totals
        bursts = dict(totals.io)
        for (state, pair), time in totals.sampled.items():
            if state == "text" and pair in totals.edge_loads:
                io, edge = bursts.get(pair, BurstIo(0, 0, 0, 0)), totals.edge_loads[pair]
                excess = io.excess * (1 + time / io.time) if io.time else 0
                bursts[pair] = io._replace(
                    excess=excess, of_burst=io.of_burst + time / max(edge.burst_time, time)
                )
        return bursts

    @cached_property
    def _text_time(self) -> float:
        return sum(time for (state, _), time in self.books.totals.sampled.items() if state == "text")

    @cached_property
    def _series(self) -> FileSeries | None:
        """The files that have most of it. Text takes its time by the byte."""
        listed = self.books.detail.file_series
        if self._text_time > sum(series.time for series in listed):
            return max(listed, key=lambda series: series.bytes_read + series.bytes_written, default=None)
        return next(iter(listed), None)

    @cached_property
    def _case(self) -> str:
        io, series = self.books.measured.io, self._series
        if (
            time_of(entry for entry in self.entries if entry.call and not entry.burst)
            > time_of(self.entries) / 2
        ):
            return "mpi"
        if self._text_time > (io.time if io else 0):
            return "text"
        accesses = (series.reads or 0) + (series.writes or 0) if series else 0
        if not series or accesses < _MANY or series.bytes_read + series.bytes_written > _SMALL * accesses:
            return ""
        return "reopened" if 2 * (series.opens or 0) >= accesses else "small"

    @cached_property
    def _function(self) -> tuple[FunctionName | None, float]:
        function, part = self.books.sampled.largest(
            lambda stack: stack.thread == "main" and stack.state in ("io", "text")
        )
        return (function, part) if part >= 1 / 2 and self._case != "mpi" else (None, 0)

    @cached_property
    def _named_part(self) -> float:
        """That of the function that handles the text, or of the files."""
        if self._case == "text":
            return self._function[1] or 1
        io, series = self.books.measured.io, self._series
        if not (io and series) or self._case == "mpi":
            return 1
        return min((series.time + self._text_time) / max(io.time + self._text_time, 1e-9), 1)
