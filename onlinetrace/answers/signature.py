"""`--signature`: recognises a base run's phases in this job, times them, and predicts its whole run time."""

from itertools import zip_longest
from pathlib import Path

import numpy as np

from onlinetrace.analysis.phases import anchors_of, totals_of
from onlinetrace.answers.base import open_base
from onlinetrace.errors import InputError
from onlinetrace.masking import masked
from onlinetrace.model.findings import PredictedTime
from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.model.site_matching import matching_ids
from onlinetrace.structure import phases
from onlinetrace.structure.phases import Phases, Totals
from onlinetrace.structure.signature import Forecast, Timeline, forecast

_MOST_UNKNOWN = 0.1  # of the time, at sites that the base run lacks
_MOST_OVERRUN = 0.05
# A prediction is refined until this much of the job has run. Later ones would only approach the elapsed time.
_ENOUGH_PROGRESS = 0.1
_MOST_REMEMBERED = 32  # windows
_WORTH_SAYING, _WORTH_CORRECTING = (
    0.05,
    0.005,
)  # changes in the prediction: while it is refined, and afterwards
_LONGEST_QUOTED = 80  # characters of an argument


class Signature:
    """After an update, it has `predicted`, or a `refusal`, or neither yet."""

    def __init__(self, path: Path) -> None:
        self.predicted: PredictedTime | None = None
        self.refusal: Notice | None = None
        self._path = path
        self._said: PredictedTime | Notice | None = None
        self._past: list[Phases] = []
        self._frozen = False
        try:
            self._base = open_base(path).documents
        except InputError as error:
            self.refusal = Notice("signature", "unreadable", quoted={"error": str(error)})
            return
        self._ranks = self._base.report.ranks
        totals = totals_of(self._base.detail.edges, self._ranks)
        self._anchors = anchors_of(totals, self._base.sites)
        if self._anchors:
            self._timeline = Timeline(phases.from_totals(totals, self._anchors), self._stages())
        else:
            self.refusal = self._refused("no_phases")

    def update(self, run: Documents, final: bool) -> PredictedTime | Notice | None:
        """Returns what is news to the user."""
        self.refusal = self.refusal or self._other_job(run.report) or self._predict(run, final)
        if self.refusal:
            self.predicted = None
        latest, said = self.refusal or self.predicted, self._said
        if isinstance(latest, PredictedTime) and isinstance(said, PredictedTime):
            is_news = abs(latest.time / said.time - 1) > (
                _WORTH_CORRECTING if self._frozen else _WORTH_SAYING
            )
        else:
            is_news = latest is not said
        self._said = latest if is_news else said
        return latest if is_news else None

    def _refused(self, case: str, **figures: float) -> Notice:
        return Notice("signature", case, figures, quoted={"base": str(self._path)})

    def _other_job(self, measured: Measured) -> Notice | None:
        """The base run says how often each phase will run. Any argument may change that, and the calls show it late."""
        base = self._base.report
        if measured.ranks != self._ranks:
            return self._refused("ranks", now=measured.ranks, then=self._ranks)
        if base.shared and base.shared.redacted:
            return self._refused("redacted")
        # The program may be another build, under another name. Secrets are not compared.
        for now, then in zip_longest(*(masked(run.job.command, {})[1:] for run in (measured, base))):
            if now != then:
                refusal, words = self._refused("arguments"), {"now": now, "then": then}
                refusal.quoted |= {
                    when: word[:_LONGEST_QUOTED] for when, word in words.items() if word is not None
                }
                return refusal
        return None

    def _predict(self, run: Documents, final: bool) -> Notice | None:
        """Returns the reason if this job cannot be predicted."""
        totals = totals_of(run.detail.edges, self._ranks, matching_ids(run.sites, self._base.sites))
        if (elapsed := float(totals.time.sum())) > 0 and not run.report.missing_ranks:
            unknown = float(totals.time[~np.isin(totals.site, list(self._base.sites))].sum()) / elapsed
            if unknown > _MOST_UNKNOWN:
                return self._refused("program", unknown=unknown)
            if ahead := self._forecast(totals):
                if run.report.state == "finished" and ahead.progress < 1 - 2 * _MOST_OVERRUN:
                    return self._refused("shorter")
                if ahead.overrun > _MOST_OVERRUN:
                    return self._refused("longer")
                if not final:
                    self._keep(ahead, elapsed)
                    self._frozen = len(self._past) > 2 and ahead.progress >= _ENOUGH_PROGRESS
        return self._refused("ended") if final and not self.predicted else None

    def _forecast(self, totals: Totals) -> Forecast | None:
        """A job is slow at first, so phases are timed in the later windows if those hold enough of them."""
        now, past = phases.from_totals(totals, self._anchors), self._past
        starts = [*past[len(past) // 2 :][:1], *past[:1], Phases(*np.zeros((3, len(self._anchors))))]
        forecasts = [ahead for start in starts if (ahead := forecast(self._timeline, start, now))]
        if not forecasts:
            return None
        if not self._frozen:
            self._past = [*(past if len(past) < _MOST_REMEMBERED else past[::2]), now]
        least_scaled = min(ahead.scaled for ahead in forecasts)
        return next(
            ahead for ahead in forecasts if ahead.scaled <= least_scaled + _WORTH_SAYING * ahead.remaining
        )

    def _keep(self, ahead: Forecast, elapsed: float) -> None:
        time = elapsed + ahead.remaining
        scaled = ahead.scaled / time
        if not self._frozen or (self.predicted and scaled < self.predicted.scaled - _WORTH_SAYING):
            self.predicted = PredictedTime(time, scaled, elapsed, str(self._path), self._base.report.elapsed)

    def _stages(self) -> list[Phases]:
        """Each stage has its part of its behaviour's totals."""
        per_second = {
            sums.id: np.array(phases.from_totals(totals_of(sums.edges, self._ranks), self._anchors))
            / sums.time
            for sums in self._base.detail.behaviours
            if sums.edges and sums.time
        }
        return [
            Phases(*per_second[stage.behaviour] * (stage.end - stage.start))
            for stage in self._base.report.stages
            if stage.behaviour in per_second
        ]
