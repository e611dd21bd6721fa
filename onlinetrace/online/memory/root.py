"""The report's `memory`, and the warning of steady growth."""

import os
from collections import Counter

from onlinetrace.model.endings import CodeFrame, culprit_and_callee
from onlinetrace.model.machine import Memory, MemorySeries
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.online.feature import Feature
from onlinetrace.online.memory.leaf import USE, Growing, MemoryUse, Series, fullest, largest
from onlinetrace.online.run_state import RunState
from onlinetrace.online.stacks.leaf import Spot
from onlinetrace.online.stacks.naming import StackNames
from onlinetrace.report.wording.memory import growth_sentence
from onlinetrace.store import layout


class MemoryFeature(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._names = StackNames(run.sites)
        self._series: dict[tuple[str, int | None], Series] = {}  # a host that has gone silent keeps its last
        self._growing: Growing | None = None
        self._has_asked = self._has_warned = False

    def between_windows(self) -> None:
        if self.name in self.run.ranks.calling:
            self.run.ranks.calling.discard(self.name)
            self.run.publish()
        elif not self._has_asked:  # the hosts must know the run folder before they can need it
            self._ask()

    def before_report(self) -> None:
        if reply := self._ask():
            self._series |= {
                (line["host"], line["rank"]): line for line in (*reply["ranks"], *reply["hosts"])
            }
            self._growing = reply["growing"]

    def report(self, into: Documents) -> None:
        lines = list(self._series.values())
        ranks = largest([[line for line in lines if line["rank"] is not None]])
        hosts = fullest([[line for line in lines if line["rank"] is None]])
        self._series = {(line["host"], line["rank"]): line for line in (*ranks, *hosts)}
        if not ranks or not ranks[0]["peak"]:
            return
        rank, host = ranks[0], hosts[0]
        memory = Memory(rank["peak"], rank["rank"] or 0, host["host"], host["peak"], host["limit"])
        into.report.memory, into.report.job.peak_memory = memory, memory.peak
        into.detail.memory = list(map(self._plotted, [*hosts, *ranks]))
        if growing := self._growing:
            self._add_growth(memory, growing)
            notice = Notice("memory_growth", "ulimit" * growing["is_ulimit"], {"limit": growing["limit"]})
            into.report.warn(notice)
            if not self._has_warned and not self.run.last:
                self._has_warned = True
                self.run.news.append(f"warning: {growth_sentence(notice, into.report)}")

    def add_last_report(self, memory: Memory) -> None:
        """The ranks wait for it with all that they hold, so what it takes is part of the peak."""
        if (reply := self._ask()) and (host := reply["hosts"][0])["host"] == memory.host:
            memory.host_peak = max(host["peak"], memory.host_peak)

    def _ask(self) -> MemoryUse | None:
        run, self._has_asked = self.run, True
        note = os.fsencode((run.path / layout.MEMORY_NOTE).absolute())
        return run.tree.ask(USE, b"%.3f%b" % (run.ranks.seconds(run.clock()), note)).value

    def _plotted(self, line: Series) -> MemorySeries:
        times = [round(max(self.run.ranks.seconds(time), 0), 3) for time in line["times"]]
        return MemorySeries(line["host"], line["rank"], line["limit"], times, line["sizes"])

    def _add_growth(self, memory: Memory, growing: Growing) -> None:
        """A function is named only if most of the page faults are in it."""
        memory.growth, memory.growing_rank, memory.full_in = (
            growing["rate"],
            growing["rank"],
            growing["full_in"],
        )
        places, functions = Counter[CodeFrame](), Counter[str]()
        for spot, count in growing["spots"]:
            own, callee = culprit_and_callee(self._names.frames(Spot(*spot), growing["texts"]))
            if frame := own or callee:
                places[frame] += count
                functions[frame.function] += count
        for frame, _ in places.most_common():
            if 2 * functions[frame.function] > functions.total():
                memory.function, memory.file, memory.line = frame.function, frame.file, frame.line
                break


FEATURE = MemoryFeature
