"""Judges reports against the truth of their cases."""

from dataclasses import dataclass, field
from statistics import median
from typing import Any

from benchmarks.clinic.model import Pair
from benchmarks.clinic.running import Report

RULES_OF_THUMB = {"build", "library"}  # their factor is not measured, so their ranges are meant to be wide
NOT_THE_CODE = {"oversubscribed", "idle_cores", "off_cpu", "library", "jitter"}
PLACE_FIELDS = ("place", "function", "summary", "action")

LEAST_RIGHT, LEAST_HOLDING, WIDEST, MOST_FALSE_ALARMS = 0.90, 0.85, 0.10, 1 / 20
MOST_LINES, LONGEST_LINE = 40, 100


def first_loss(report: Report) -> dict[str, Any]:
    """Empty if the report says that nothing stands out."""
    verdict = report.fields.get("verdict") or {}
    losses = verdict.get("losses")
    return losses[0] if losses and (verdict.get("headline") or {}).get("about") == "loss" else {}


def names_place(pair: Pair, loss: dict[str, Any]) -> bool:
    said = "\n".join(str(loss.get(name) or "") for name in PLACE_FIELDS)
    return not pair.places or any(word in said for word in pair.places)


def same_action(reports: list[Report]) -> bool:
    """An action's sentence may hold measured numbers, so its kind and its place stand for it."""
    losses = [first_loss(report) for report in reports]
    return len({(loss.get("kind"), str(loss.get("function") or loss.get("place"))) for loss in losses}) == 1


def mark(good: bool) -> str:
    return "ok" if good else "MISS"


@dataclass
class Scorecard:
    """A case that could not be run or reported on counts against every rate that it belongs to."""

    right: list[bool] = field(default_factory=list)
    holding: list[bool] = field(default_factory=list)
    widths: list[float] = field(default_factory=list)
    repeated: list[bool] = field(default_factory=list)
    false_alarms: list[bool] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    def add_pair(self, pair: Pair, saving: float, reports: list[Report]) -> str:
        """Scores the first report, and returns the columns that follow the case's name."""
        loss = first_loss(reports[0])
        cause, place = loss.get("kind") == pair.kind, bool(loss) and names_place(pair, loss)
        self.right.append(cause and place)
        self.texts += [report.text for report in reports]
        promised, holds = "-", False
        if gain_range := loss.get("gain_range"):
            low, high = gain_range
            promised, holds = f"{low:.1%} to {high:.1%}", low <= saving <= high
            if pair.kind not in RULES_OF_THUMB:
                self.widths.append(high - low)
        self.holding.append(holds)
        marks = f"cause {mark(cause):<5}place {mark(place):<5}range {mark(holds):<5}"
        if len(reports) > 1:
            self.repeated.append(same_action(reports))
            marks += f"same {mark(self.repeated[-1])}"
        return (
            f"{pair.kind:<15}{loss.get('kind', 'nothing'):<15}{promised:>14}{saving:>8.1%}  {marks}".rstrip()
        )

    def add_healthy(self, reports: list[Report]) -> str:
        kinds = [first_loss(report).get("kind") for report in reports]
        alarms = [kind is not None and kind not in NOT_THE_CODE for kind in kinds]
        self.false_alarms += alarms
        self.texts += [report.text for report in reports]
        got = ", ".join(kind or "nothing" for kind in kinds)
        return f"{'nothing':<15}{got:<39}{' '.join(mark(not alarm) for alarm in alarms)}"

    def add_failed_pair(self) -> None:
        self.right.append(False)
        self.holding.append(False)

    def add_failed_healthy(self, runs: int) -> None:
        self.false_alarms += [True] * runs

    def rows(self) -> list[tuple[str, str, str, bool]]:
        """For each target of which there is a measurement: its name, the result, the target, and whether it is met."""
        rows = []
        for name, results, least in (
            ("Cause and place are right", self.right, LEAST_RIGHT),
            ("The range holds the saving", self.holding, LEAST_HOLDING),
        ):
            if results:
                rows.append((name, _count(results), f">= {least:.0%}", sum(results) / len(results) >= least))
        if self.widths:
            width = round(median(self.widths), 6)
            rows.append(
                ("Median width, in points", f"{100 * width:.1f}", f"<= {100 * WIDEST:.0f}", width <= WIDEST)
            )
        if alarms := self.false_alarms:
            met = sum(alarms) / len(alarms) <= MOST_FALSE_ALARMS
            rows.append(
                ("Healthy, but told to change code", _count(alarms), f"<= {MOST_FALSE_ALARMS:.0%}", met)
            )
        if self.texts:
            lines = max(len(text.splitlines()) for text in self.texts)
            longest = max((len(line) for text in self.texts for line in text.splitlines()), default=0)
            rows.append(("Most lines in a report", str(lines), f"<= {MOST_LINES}", lines <= MOST_LINES))
            rows.append(("Longest line", str(longest), f"<= {LONGEST_LINE}", longest <= LONGEST_LINE))
        return rows

    def show(self) -> bool:
        """Returns whether all targets are met."""
        rows = self.rows()
        print()
        for name, result, target, met in rows:
            print(f"{name:<34}{result:>16}   {target:<8}{mark(met)}")
        if self.repeated:
            print(f"{'The first action repeats':<34}{_count(self.repeated):>16}")
        return all(met for *_, met in rows)


def _count(results: list[bool]) -> str:
    return f"{sum(results)} of {len(results)} ({sum(results) / len(results):.0%})"
