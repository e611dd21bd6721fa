"""The stages, as fields and notices of the report."""

import math

from onlinetrace.model.detail import BehaviourSums
from onlinetrace.model.measured import Drift, Role, Stage
from onlinetrace.model.notices import Notice
from onlinetrace.online.run_state import RunState
from onlinetrace.online.stages.tracker import IterationTracker
from onlinetrace.online.windows import fields
from onlinetrace.online.windows.root import Windows
from onlinetrace.structure.behaviours import Behaviour
from onlinetrace.structure.differences import differences
from onlinetrace.structure.drift import DriftSpan, Trend
from onlinetrace.structure.pauses import Pause
from onlinetrace.structure.stages import MOST_BEHAVIOURS, MOST_STAGES, Stages, TrackedStage

_START_UP, _SHUT_DOWN = 0.1, 0.05  # the most of the run that each may take
_MOST_LISTED = 3  # drifts, or pauses


def stage_entry(
    stage: TrackedStage, stages: Stages, tracker: IterationTracker | None, run: RunState
) -> Stage:
    windows = run.feature(Windows)
    changes = differences(stage.change, windows.functions, windows.metrics[0]) if stage.change else []
    if stage.speed_only:
        changes.append(Notice("stage_change", "speed_only"))
    drift = tracker.trend.of_stretch(stage.start, stage.end) if tracker else None
    return Stage(
        start=run.ranks.seconds(stage.start),
        end=run.ranks.seconds(stage.end),
        behaviour=stage.behaviour.id,
        role=_role(stages.stages, stage, run.last),
        differences=changes,
        speed_only=stage.speed_only,
        iteration_time=tracker.mean_seconds if tracker else None,
        drift=Drift(drift.first / 1e9, drift.last / 1e9) if drift else None,
    )


def behaviour_entry(behaviour: Behaviour) -> BehaviourSums:
    total = behaviour.total
    return BehaviourSums(
        behaviour.id,
        behaviour.time / 1e9,
        fields.edges(total.edges),
        clusters=fields.cluster_sums(total.clusters),
    )


def notices(stages: Stages, trends: list[Trend], run: RunState) -> list[Notice]:
    notices = _of_pauses(stages, run)
    needs = max([stage.needs for stage in stages.stages] or [stages.needs], key=lambda needs: needs.relaxed)
    if needs.relaxed:
        figures = {"tolerance": needs.tolerance, "coverage": needs.coverage, "in_a_row": needs.in_a_row}
        notices.append(Notice("relaxed_stability", figures=figures))
    if run.last and not stages.stages:
        notices.append(Notice("not_stable", "full" if run.job.config.full else ""))
    speeds = [0, *stages.speeds]
    speeds += [stage.change.speed for stage in stages.stages if stage.speed_only and stage.change]
    if drifts := [drift for trend in trends for drift in trend.drifts]:
        notices += _of_drifts(drifts, run)
    elif max(speeds) > min(speeds):
        notices.append(Notice("speed_changed", figures={"spread": math.expm1(max(speeds) - min(speeds))}))
    if stages.overflowed:
        notices.append(
            Notice("too_many_stages", figures={"stages": MOST_STAGES, "behaviours": MOST_BEHAVIOURS})
        )
    return notices


def _role(stages: list[TrackedStage], stage: TrackedStage, ended: bool) -> Role:
    """A short stage at either end, whose behaviour is seen nowhere else, is not the job's main work."""
    if sum(other.behaviour is stage.behaviour for other in stages) > 1:
        return "main"
    start, end = stages[0].start, stages[-1].end
    if stage.end - start < _START_UP * (end - start):
        return "start-up"
    return "shut-down" if ended and end - stage.start < _SHUT_DOWN * (end - start) else "main"


def _of_drifts(drifts: list[DriftSpan], run: RunState) -> list[Notice]:
    largest, notices = sorted(drifts, key=lambda drift: -abs(drift.growth))[:_MOST_LISTED], list[Notice]()
    for drift in sorted(largest):
        when = {"start": run.ranks.seconds(drift.start), "end": run.ranks.seconds(drift.end)}
        lengths = {"first": drift.first / 1e9, "last": drift.last / 1e9}
        notices.append(Notice("drift", "again" if notices else "", when | lengths))
    if unlisted := len(drifts) - len(largest):
        notices.append(Notice("drift", "more", {"count": unlisted}))
    return notices


def _of_pauses(stages: Stages, run: RunState) -> list[Notice]:
    suspensions = [pause for pause in stages.pauses if pause.suspended]
    of_the_program = [
        pause
        for behaviour in stages.behaviours
        for pause in behaviour.rare_pauses
        if not stages.pauses.was_suspended(pause.start, pause.end)
    ]
    return _when("suspended", suspensions, run) + _when("loop_paused", of_the_program, run)


def _when(code: str, pauses: list[Pause], run: RunState) -> list[Notice]:
    if len(pauses) > _MOST_LISTED:
        length = sum(pause.end - pause.start for pause in pauses) / 1e9
        return [Notice(code, "often", {"count": len(pauses), "length": length})]
    return [
        Notice(
            code, "again" if index else "", {"start": run.ranks.seconds(start), "length": (end - start) / 1e9}
        )
        for index, (start, end, _) in enumerate(sorted(pauses))
    ]
