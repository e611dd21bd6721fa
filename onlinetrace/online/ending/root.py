"""The report's `ending`, and the job's `exit_status`."""

from onlinetrace.model.old_report import Json
from onlinetrace.online.ending.leaf import LOOK, first_ones
from onlinetrace.online.feature import Feature, RunState
from onlinetrace.online.old_draft import Report
from onlinetrace.units import several


class Ending(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._ranks: list[Json] = []
        self._exited = self._status = 0
        self._has_said = False

    def on_trouble(self) -> None:
        if found := self.run.tree.ask(LOOK, None).value:
            known = {each["rank"]: each for each in self._ranks + found["ranks"]}
            self._ranks = first_ones([list(known.values())])
            self._exited, self._status = found["exited"], found["status"]

    def before_report(self) -> None:
        if self.run.last or self.run.ranks.in_trouble:
            self.on_trouble()

    def report(self, into: Report) -> None:
        table = self.run.ranks
        ranks = [
            {name: each[name] for name in ("rank", "how", "signal", "exit_status", "in_call")}
            | {name: getattr(self.run.sites(each["site"]), name) for name in ("call", "code")}
            | {"time": table.seconds(each["time"])}
            for each in self._ranks
        ]
        count = (table.sets["died"] | table.sets["aborted"]).bit_count()
        into.add(ending={"sentence": _sentence(ranks[0], count), "ranks": ranks} if ranks else None)
        if (
            ranks and not self._has_said and not self.run.last
        ):  # the launcher may not wait for our closing lines
            self._has_said = True
            self.run.news.append(_sentence(ranks[0], 1))
        into.add(exit_status=self._status or (0 if self._exited == table.size else None))


def _sentence(first: Json, count: int) -> str:
    at = f" at {first['code']}" if first["code"] else ""
    if first["how"] == "aborted":
        what = f"called MPI_Abort{at}"
    else:
        how = "ended unexpectedly"
        if first["signal"]:
            how = f"was ended by {first['signal']}"
        elif first["exit_status"] is not None:
            how = f"exited with status {first['exit_status']}"
        what = f"{how} {'in' if first['in_call'] else 'after'} {first['call']}{at}"
    others = f", and {several(count - 1, 'other rank')} followed" if count > 1 else ""
    return f"Rank {first['rank']} {what}, {first['time']:.1f} s into the run{others}."


FEATURE = Ending
