"""The report's `openmp` and `other_threads`."""

from collections import Counter
from os.path import basename

from msgspec.structs import replace

from onlinetrace.model import rank_sets
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.model.work import OpenMp, OtherThreads, ParallelRegion, ThreadName
from onlinetrace.online.feature import RunningSums
from onlinetrace.online.groups.root import Groups
from onlinetrace.online.run_state import RunState
from onlinetrace.online.threads.leaf import SUM, OtherSums, ThreadSums
from onlinetrace.symbols.names import code_of

_MOST_REGIONS, _MOST_NAMES = 200, 4
_WORTH_NAMING = 0.02  # a thread's share of the other threads' time


class Threads(RunningSums[bytes, ThreadSums]):
    step = SUM
    live_only = False

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._names: list[ThreadName] = []  # as last seen, since the threads may have ended

    def request(self) -> bytes:
        return rank_sets.pack(self.run.feature(Groups).serving)

    def add_fields(self, into: Documents, sums: ThreadSums) -> None:
        if sums["team"]:
            into.report.openmp = self._openmp(sums)
        if sums["other"]:
            self._add_other_threads(into, sums["other"])

    def _openmp(self, sums: ThreadSums) -> OpenMp:
        return OpenMp(
            threads=sums["team"],
            thread_time=sums["threads"] * sums["elapsed"],
            useful=sums["useful"],
            serial=max(sums["outside"] - sums["useful"] - sums["imbalance"] - sums["runtime"], 0.0),
            imbalance=sums["imbalance"],
            runtime=sums["runtime"],
            regions=[
                self._placed(ParallelRegion(sums["texts"][key], *figures))
                for key, *figures in sums["regions"][:_MOST_REGIONS].tolist()
            ],
        )

    def _placed(self, region: ParallelRegion) -> ParallelRegion:
        """A file names its regions. A running rank gives addresses in place of `code`, as `Labels` describes."""
        caller, *place = region.code.split("\0")
        if not place:
            return region
        module, offset = place[0], int(place[1])
        symbols = self.run.sites.namer.module(module)
        frame = symbols.frames(offset)[0]
        frame = frame if frame.function else symbols.frames(int(caller))[0]
        code = code_of(frame, module, offset)
        return replace(region, code=code, module=basename(module), offset=offset, **frame._asdict())

    def _add_other_threads(self, into: Documents, other: OtherSums) -> None:
        busiest, ranks = other["busiest"], rank_sets.listed(rank_sets.unpack(other["ranks"]))
        counts = Counter(
            name for name, time in busiest["threads"] if time > _WORTH_NAMING * busiest["cpu_time"]
        )
        self._names = [ThreadName(*named) for named in counts.most_common(_MOST_NAMES)] or self._names
        into.report.other_threads = OtherThreads(ranks.ranks, ranks.count, other["cpu_time"], self._names)
        cores = other["cpu_time"] / ranks.count / max(into.report.elapsed, 1e-9)
        into.report.warn(Notice("other_threads", figures={"cores": cores}, ranks=ranks))


FEATURE = Threads
