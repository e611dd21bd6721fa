"""The groups, with the totals from which the answers give each its efficiency and breakdown."""

from typing import Literal

from onlinetrace.model import rank_sets
from onlinetrace.model.calls import call_info
from onlinetrace.model.detail import GroupSums
from onlinetrace.model.report import Documents
from onlinetrace.online.feature import Feature
from onlinetrace.online.groups.leaf import KINDS, TOTALS, GroupTotals
from onlinetrace.online.run_state import RunState
from onlinetrace.online.windows import edge_loads, fields, rank_times
from onlinetrace.online.windows.root import Windows
from onlinetrace.ranges import format_ranks
from onlinetrace.structure.groups import GroupTraffic, RankKind, find_groups, roles
from onlinetrace.structure.pauses import RECURRING

_MOST_EDGES = 1000


class Groups(Feature):
    """Later features read `serving`."""

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self.serving = 0  # the ranks of the service groups
        self._entries: list[GroupSums] = []

    def before_report(self) -> None:
        self.run.until_settled(self._gather)

    def report(self, into: Documents) -> None:
        into.detail.groups = self._entries

    def _gather(self) -> int:
        """What all hosts gave earlier is better than what some give now."""
        run = self.run
        result = run.tree.ask(KINDS, None)
        groups, lacking = find_groups(result.value or []), run.ranks.answering & ~result.answered
        if len(groups) == 1 and not (lacking and self._entries):
            self._entries, self.serving = [_entry(groups[0], "compute")], 0
        elif len(groups) > 1:
            totals = run.tree.ask(TOTALS, [group["ranks"] for group in groups])
            lacking |= run.ranks.answering & ~totals.answered
            if len(totals.value or ()) == len(groups) and not (lacking and self._entries):
                self._describe(groups, [(totals.value or {})[index] for index in range(len(groups))])
        return lacking

    def _describe(self, groups: list[RankKind], totals: list[GroupTotals]) -> None:
        self._entries, self.serving = [], 0
        for group, sums, role in zip(groups, totals, roles(list(map(self._traffic, totals))), strict=True):
            self.serving |= rank_sets.unpack(group["ranks"]) if role == "service" else 0
            entry = _entry(group, role)
            entry.load = rank_times.load_field(sums["load"])
            entry.edges = fields.edges(sums["edges"])[:_MOST_EDGES]
            entry.edge_loads = edge_loads.entries(sums["edge_loads"], sums["load"]["ranks"])
            self._entries.append(entry)

    def _traffic(self, totals: GroupTotals) -> GroupTraffic:
        """Without the calls that set a run up."""
        load, names = totals["load"], self.run.feature(Windows).functions
        edges = totals["edges"][totals["edges"]["count"] >= RECURRING * load["ranks"]]
        calls = [
            (call_info(names.get(key, "")).role, count)
            for key, count in edges[["function", "count"]].tolist()
        ]
        receives, sends = (
            sum(count for role, count in calls if role in wanted)
            for wanted in (("receive",), ("send", "exchange", "collective"))
        )
        return GroupTraffic(
            load["ranks"], load["useful"] / load["ranks"], receives, sends, int(edges["bytes"].sum())
        )


def _entry(group: RankKind, role: Literal["compute", "service"]) -> GroupSums:
    ranks = rank_sets.numbers(rank_sets.unpack(group["ranks"]))
    return GroupSums(format_ranks(ranks), len(ranks), group["program"] or None, role)


FEATURE = Groups
