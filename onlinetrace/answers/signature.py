"""`--signature`: recognises a base run's phases in this job, times them, and predicts its whole run time."""

import shlex
from collections import Counter
from itertools import zip_longest
from pathlib import Path

import numpy as np

from onlinetrace.answers.base import open_base
from onlinetrace.answers.phases import anchors_of, totals_of
from onlinetrace.answers.places import Places
from onlinetrace.errors import InputError
from onlinetrace.masking import masked
from onlinetrace.model.old_findings import Findings
from onlinetrace.model.sites import has_stacks, innermost
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.structure import phases
from onlinetrace.structure.phases import Phases, Totals
from onlinetrace.structure.signature import Forecast, Timeline, forecast
from onlinetrace.units import format_time

_MOST_UNKNOWN = 0.1  # of the time, at sites that the base run lacks
_MOST_OVERRUN = 0.05
# A prediction is refined until this much of the job has run. Later ones would only approach the elapsed time.
_ENOUGH_PROGRESS = 0.1
_MOST_REMEMBERED = 32  # windows
_WORTH_SAYING = 0.05  # a change in the prediction, or in how much of it is timed


class Signature:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._refusal: str | None = None
        self._predicted: Json | None = None
        self._said: Json | None = None
        self._past: list[Phases] = []
        self._frozen = False
        try:
            self._base = open_base(path)
        except InputError as error:
            self._refusal = str(error)
            return
        self._ranks, detail = self._base.report["ranks"], self._base.detail
        totals = totals_of(detail["edges"], self._ranks)
        self._anchors = anchors_of(totals, Places(self._base.sites))
        if not self._anchors:
            self._refusal = f"{path} has no phases."
            return
        self._timeline = Timeline(phases.from_totals(totals, self._anchors), self._stages())

    def update(self, folder: RunFolder, final: bool) -> Findings:
        findings = Findings()
        self._refusal = self._refusal or self._predict(folder, final)
        if self._refusal:
            findings.warnings["signature"] = f"No prediction: {self._refusal}"
            findings.announce = [findings.warnings["signature"]] * (self._said != {})
            self._predicted, self._said = None, {}
        elif self._predicted and self._is_news(self._predicted):
            self._said = self._predicted
            findings.announce = [_sentence(self._predicted)]
        findings.fields["predicted"] = self._predicted
        return findings

    def _predict(self, folder: RunFolder, final: bool) -> str | None:
        """Returns the reason if this job cannot be predicted."""
        report = folder.report
        if report["ranks"] != self._ranks:
            return f"this job has {report['ranks']} ranks, and {self._path} had {self._ranks}."
        if difference := self._other_arguments(report):
            return difference
        totals = totals_of(folder.detail["edges"], self._ranks, self._renamed(folder.sites))
        if totals.time.sum() > 0 and not report.get("missing_ranks"):
            known = np.isin(totals.site, [int(site) for site in self._base.sites])
            unknown = totals.time[~known].sum() / totals.time.sum()
            if unknown > _MOST_UNKNOWN:
                return (
                    f"this is a different program from that of {self._path}, or it does other things: "
                    f"{unknown:.0%} of its time is at MPI calls that the base run never made."
                )
            found = self._forecast(totals)
            ended_early = report["state"] == "finished" and found and found.progress < 1 - 2 * _MOST_OVERRUN
            if found and (found.overrun > _MOST_OVERRUN or ended_early):
                return f"its phases ran {'less' if ended_early else 'more'} often than in {self._path}."
            if found and not final:
                self._keep(found, float(totals.time.sum()))
                self._frozen = len(self._past) > 2 and found.progress >= _ENOUGH_PROGRESS
        return "the job ended before any phase could be timed." if final and not self._predicted else None

    def _other_arguments(self, report: Json) -> str | None:
        """The base run says how often each phase will run. Any argument may change that, and the calls show it late."""
        base = self._base.report
        if (base.get("shared") or {}).get("redacted"):
            return f"{self._path} is redacted, so it is not known whether it had this job's arguments."
        # The program may be another build, under another name. Secrets are not compared.
        ours, theirs = (masked(each["job"]["command"], {})[1:] for each in (report, base))
        for own, other in zip_longest(ours, theirs):
            if own != other:
                own, other = ("nothing" if word is None else shlex.quote(word[:80]) for word in (own, other))
                return f"this job's command line has {own} where that of {self._path} had {other}."
        return None

    def _forecast(self, totals: Totals) -> Forecast | None:
        """A job is slow at first, so phases are timed in the later windows if those hold enough of them."""
        now, past = phases.from_totals(totals, self._anchors), self._past
        starts = [*past[len(past) // 2 :][:1], *past[:1], Phases(*np.zeros((3, len(self._anchors))))]
        found = [each for start in starts if (each := forecast(self._timeline, start, now))]
        if not found:
            return None
        if not self._frozen:
            self._past = [*(past if len(past) < _MOST_REMEMBERED else past[::2]), now]
        fewest = min(each.scaled for each in found)
        return next(each for each in found if each.scaled <= fewest + _WORTH_SAYING * each.remaining)

    def _keep(self, found: Forecast, elapsed: float) -> None:
        time = elapsed + found.remaining
        scaled = found.scaled / time
        if not self._frozen or (self._predicted and scaled < self._predicted["scaled"] - _WORTH_SAYING):
            base = {"base": str(self._path), "base_time": self._base.report["elapsed"]}
            self._predicted = {"time": time, "scaled": scaled, "at": elapsed} | base

    def _is_news(self, predicted: Json) -> bool:
        if not self._said:
            return True
        moved = abs(predicted["time"] / self._said["time"] - 1)
        return bool(moved > (0.005 if self._frozen else _WORTH_SAYING))

    def _stages(self) -> list[Phases]:
        """Each stage has its part of its behaviour's totals."""
        by_behaviour = {
            each["id"]: np.array(phases.from_totals(totals_of(each["edges"], self._ranks), self._anchors))
            / each["time"]
            for each in self._base.detail["behaviours"]
            if each["edges"] and each["time"]
        }
        return [
            Phases(*by_behaviour[stage["behaviour"]] * (stage["end"] - stage["start"]))
            for stage in self._base.report["stages"]
            if stage["behaviour"] in by_behaviour
        ]

    def _renamed(self, sites: dict[str, Json]) -> dict[int, int]:
        """The base run's ids for this job's sites. Another build has other ids, but the same lines."""
        base = self._base.sites
        if has_stacks(base):
            known = {site: (site, entry) for site, entry in sites.items()}
        else:
            known = {site: innermost(site, entry) for site, entry in sites.items()}
        own = dict(known.values())
        new = _by_name({site: entry for site, entry in own.items() if site not in base})
        old = _by_name({site: entry for site, entry in base.items() if site not in own} if new else {})
        moved = {site: old[name] for name, site in new.items() if name in old}
        return {int(site): moved.get(int(alias), int(alias)) for site, (alias, _) in known.items()}


def _by_name(sites: dict[str, Json]) -> dict[tuple[str, str, int], int]:
    """Sites by their call and code, and their order where those are shared."""
    seen: Counter[tuple[str, str]] = Counter()
    named = {}
    for site, entry in sorted(sites.items(), key=lambda item: item[1].get("offset") or 0):
        if entry.get("code"):
            name = entry["call"], entry["code"]
            seen[name] += 1
            named[*name, seen[name]] = int(site)
    return named


def _sentence(predicted: Json) -> str:
    scaled = f"; {predicted['scaled']:.0%} of it is scaled, for phases that have not yet appeared"
    return (
        f"predicted run time {format_time(predicted['time'])}, after {format_time(predicted['at'])} "
        f"(the base run took {format_time(predicted['base_time'])}){scaled * (predicted['scaled'] >= 0.005)}"
    )
