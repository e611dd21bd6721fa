"""The report's `openmp` and `other_threads`."""

from collections import Counter
from os.path import basename

from onlinetrace.model import rank_sets
from onlinetrace.model.old_report import Json
from onlinetrace.online.feature import RunningSums, RunState
from onlinetrace.online.groups.root import Groups
from onlinetrace.online.old_draft import Report
from onlinetrace.online.threads.leaf import PARTS, SUM
from onlinetrace.symbols.module import Frame
from onlinetrace.symbols.names import code_of

_MOST_REGIONS, _MOST_NAMES = 200, 4
_BUSY_THREAD = 0.02  # of the other threads' time


class Threads(RunningSums):
    step, subject = SUM, "The threads' figures"
    live_only = False

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._names: list[Json] = []  # as last seen, since the threads may have ended

    def request(self) -> bytes:
        return rank_sets.pack(self.run.feature(Groups).serving)

    def add_fields(self, into: Report, sums: Json | None) -> None:
        other = self._other(sums["other"]) if sums and sums["other"] else None
        into.add(openmp=self._openmp(sums) if sums and sums["team"] else None, other_threads=other)
        if other:
            into.warn({"other_threads": _warning(other, into.fields["elapsed"])})

    def _openmp(self, sums: Json) -> Json:
        parts = {name: sums[name] for name in ("useful", "imbalance", "runtime")}
        return {
            "threads": sums["team"],
            "thread_time": sums["threads"] * sums["elapsed"],
            **parts,
            "serial": max(sums["outside"] - sum(parts.values()), 0),
            "regions": [
                self._place(sums["texts"][key]) | {"count": count} | dict(zip(PARTS, times, strict=True))
                for key, count, *times in sums["regions"][:_MOST_REGIONS].tolist()
            ],
        }

    def _place(self, text: str) -> Json:
        name, *place = text.split("\0")
        if not place:
            return {"code": name, **Frame()._asdict(), "module": None, "offset": None}
        module, offset = place[0], int(place[1])
        symbols = self.run.sites.namer.module(module)
        frame = symbols.frames(offset)[0]
        frame = frame if frame.function else symbols.frames(int(name))[0]
        return {
            "code": code_of(frame, module, offset),
            **frame._asdict(),
            "module": basename(module),
            "offset": offset,
        }

    def _other(self, other: Json) -> Json:
        whole, _, threads = other["busiest"]
        counts = Counter(name for name, time in threads if time > _BUSY_THREAD * whole)
        self._names = [
            {"name": name, "count": count} for name, count in counts.most_common(_MOST_NAMES)
        ] or self._names
        ranks = rank_sets.unpack(other["ranks"])
        return {
            "ranks": rank_sets.text(ranks),
            "count": ranks.bit_count(),
            "cpu_time": other["cpu_time"],
            "names": self._names,
        }


def _warning(other: Json, elapsed: float) -> str:
    cores = other["cpu_time"] / other["count"] / max(elapsed, 1e-9)
    where = f"each of ranks {other['ranks']}" if other["count"] > 1 else f"rank {other['ranks']}"
    names = ", ".join(f"{each['count']} named {each['name']}" for each in other["names"])
    return (
        f"Other threads{f' ({names})' if names else ''} kept {cores:.1f} cores busy in {where}. Whether they worked or "
        "spun is not known, so the efficiency and the functions leave them out."
    )


FEATURE = Threads
