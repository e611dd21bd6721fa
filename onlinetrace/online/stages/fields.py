"""The stages, as fields and warnings of the report."""

import math

from onlinetrace.model.old_report import Json
from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.run_state import RunState
from onlinetrace.online.stages.tracker import IterationTracker, Slow
from onlinetrace.online.windows import fields
from onlinetrace.online.windows.history import cluster_totals
from onlinetrace.online.windows.root import Windows
from onlinetrace.structure.behaviours import Behaviour
from onlinetrace.structure.drift import Drift, Trend
from onlinetrace.structure.pauses import Pause
from onlinetrace.structure.stages import MOST_BEHAVIOURS, MOST_STAGES, Stage, Stages
from onlinetrace.units import format_time

_MINOR_STAGE = 0.1  # of the run
_IN_WORDS = 3  # drifts, or pauses


def stage_entry(stage: Stage, stages: Stages, tracker: IterationTracker | None, run: RunState) -> Json:
    windows, seconds = run.feature(Windows), run.ranks.seconds
    change = stage.change.describe(windows.functions.__getitem__, windows.metrics[0]) if stage.change else []
    if stage.speed_only:
        change = [*change, "only the speed changed, and nothing shows that the work did"]
    drift = tracker.trend.of_stretch(stage.start, stage.end) if tracker else None
    return {
        "start": seconds(stage.start),
        "end": seconds(stage.end),
        "behaviour": stage.behaviour.id,
        "change": change,
        "speed_only": stage.speed_only,
        "role": role(stages.stages, stage, run.last),
        "iteration_time": tracker.mean_seconds if tracker else None,
        "drift": drift and {"first": drift.first / 1e9, "last": drift.last / 1e9},
    }


def slow_entry(slow: Slow, ranks: RankTable) -> Json:
    return {
        "start": ranks.seconds(slow.start),
        "duration": (slow.end - slow.start) / 1e9,
        "typical": slow.typical / 1e9,
        "excess": slow.excess / 1e9,
    }


def behaviour_entry(behaviour: Behaviour) -> Json:
    return {
        "id": behaviour.id,
        "time": behaviour.time / 1e9,
        "edges": fields.edges(behaviour.total.edges),
        "clusters": cluster_totals(behaviour.total.clusters),
    }


def role(stages: list[Stage], stage: Stage, ended: bool) -> str:
    """A short stage at either end, whose behaviour is seen nowhere else, is not the job's main work."""
    span = stages[-1].end - stages[0].start
    alone = sum(other.behaviour is stage.behaviour for other in stages) == 1
    if alone and stage.end - stages[0].start < _MINOR_STAGE * span:
        return "start-up"
    return (
        "shut-down" if alone and ended and stages[-1].end - stage.start < _MINOR_STAGE / 2 * span else "main"
    )


def warnings(stages: Stages, trends: list[Trend], run: RunState) -> dict[str, str]:
    found = _of_pauses(stages, run)
    needs = max([stage.needs for stage in stages.stages] or [stages.needs], key=lambda needs: needs.relaxed)
    if needs.relaxed:
        found["relaxed_stability"] = (
            f"The run did not settle as configured, so the requirements were relaxed to a tolerance of "
            f"{needs.tolerance:.0%}, a coverage of {needs.coverage:.0%} and {needs.in_a_row} in a row."
        )
    if run.last and not stages.stages:
        found["not_stable"] = "The run ended before it settled." + (
            "" if run.job.config.full else " The trace is the stretch closest to the whole run."
        )
    speeds = [
        *stages.speeds,
        *(stage.change.speed for stage in stages.stages if stage.speed_only and stage.change),
    ]
    if drifts := [drift for trend in trends for drift in trend.drifts]:
        found["drift"] = _of_drifts(drifts, run)
    elif spread := math.expm1(max([0, *speeds]) - min([0, *speeds])):
        found["speed_changed"] = (
            f"The speed of the same bursts varied by {spread:.0%}, and nothing shows that the work changed. "
            "The machine may have been busy, or its clock rate may have changed."
        )
    if stages.overflowed:
        found["too_many_stages"] = (
            f"Only {MOST_STAGES} stages are listed, the first ones and the latest two; the others still count "
            f"for their behaviours. Only {MOST_BEHAVIOURS} behaviours are told apart."
        )
    return found


def _of_drifts(drifts: list[Drift], run: RunState) -> str:
    largest, seconds = (
        sorted(sorted(drifts, key=lambda drift: -abs(drift.growth))[:_IN_WORDS]),
        run.ranks.seconds,
    )
    phrases = [
        f"{'grows' if drift.growth > 0 else 'shrinks'} from {format_time(drift.first / 1e9)} to "
        f"{format_time(drift.last / 1e9)} ({math.expm1(drift.growth):+.0%}) between {seconds(drift.start):.0f} "
        f"and {seconds(drift.end):.0f} s"
        for drift in largest
    ]
    more = f", and drifts {len(drifts) - _IN_WORDS} more times" if len(drifts) > _IN_WORDS else ""
    return f"The run drifts: little by little, an iteration {', and '.join(phrases)}{more}."


def _of_pauses(stages: Stages, run: RunState) -> dict[str, str]:
    found = {}
    if suspensions := [pause for pause in stages.pauses if pause.suspended]:
        found["suspended"] = (
            f"The job was suspended, and stood still {_when(suspensions, run)}. No region stands for that "
            "time, but the times of calls and bursts include it."
        )
    rare = [pause for behaviour in stages.behaviours for pause in behaviour.rare_pauses]
    if rare := [
        pause for pause in rare if not any(each.suspended for each in stages.pauses.within(*pause[:2]))
    ]:
        found["loop_paused"] = (
            f"The job's loop stood still {_when(rare, run)}. That is not typical of it, so no representative "
            "region stands for that time."
        )
    return found


def _when(pauses: list[Pause], run: RunState) -> str:
    if len(pauses) > _IN_WORDS:
        return (
            f"{len(pauses)} times, for {sum(pause.end - pause.start for pause in pauses) / 1e9:.1f} s in all"
        )
    return " and ".join(
        f"for {(pause.end - pause.start) / 1e9:.1f} s from {run.ranks.seconds(pause.start):.1f} s on"
        for pause in sorted(pauses)
    )
