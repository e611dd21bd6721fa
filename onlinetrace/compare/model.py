"""Learns from repeated runs how far the context moves a run's time. It is fitted anew each time and never stored."""

from collections import Counter
from dataclasses import dataclass

from onlinetrace.compare.features import FEWEST_REPEATS, FEWEST_RUNS, Estimate, ModelScores
from onlinetrace.compare.run import Run
from onlinetrace.model.notices import Notice


@dataclass
class Model:
    scores: ModelScores
    estimates: dict[Run, Estimate | None]  # None where the two models disagree, or the context is strange


def learn(runs: list[Run], others: list[Run], left_out: bool = False) -> Model:
    """Estimates for `runs` and `others`, each from a fit that has not seen it.

    `left_out` also scores each program on a fit to the other programs.
    """
    distinct_times = Counter(program for program, _ in {(run.program, run.elapsed) for run in runs})
    usable = [run for run in runs if distinct_times[run.program] >= FEWEST_REPEATS and run.report.context]
    repeats = Counter(run.program for run in usable)
    if len(usable) < FEWEST_RUNS or min(repeats.values()) < FEWEST_REPEATS:
        figures: dict[str, float] = {"needed": FEWEST_RUNS, "repeats": FEWEST_REPEATS, "runs": len(usable)}
        return Model(ModelScores(len(usable), declined=Notice("declined", "few_runs", figures)), {})
    from onlinetrace.compare.regression import fit  # scikit-learn takes a second to import

    return Model(*fit(usable, [*runs, *others], left_out))
