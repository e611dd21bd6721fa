"""Learns from repeated runs how far the context moves a run's time.

Times are standardised within each program, so that several programs can teach one model. Support vector
regression gives the estimate and a random forest the interval. It is fitted anew each time and never stored.
"""

import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from onlinetrace.compare.features import FEWEST_REPEATS, FEWEST_RUNS, features
from onlinetrace.compare.run import Json, Run

Array = NDArray[np.float64]

_FOLDS = 10
# With a lower cross-validated R², or the two agreeing on fewer of the runs, there is no model.
_LEAST_R2, _LEAST_AGREEMENT = 0.3, 0.5

# Standard deviations beyond every training run at which a context is too strange to judge.
_STRANGE = 3


class _Fit:
    """Filling gaps, scaling, choosing features and tuning: all from these runs alone."""

    def __init__(self, x: Array, y: Array) -> None:
        steps = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        x = steps.fit_transform(x)
        grid = {"selectkbest__k": [2, 5, 15], "svr__C": [1, 10], "svr__gamma": [0.01, 0.1]}
        search = GridSearchCV(
            make_pipeline(SelectKBest(f_regression), SVR(epsilon=0.05)),
            grid,
            scoring="neg_mean_squared_error",
            cv=KFold(4, shuffle=True, random_state=0),
        )
        self._prepare = steps.transform
        self._svr = search.fit(x, y)
        self._chosen = search.best_estimator_[0].get_support()
        self._lowest, self._highest = x.min(0) - _STRANGE, x.max(0) + _STRANGE
        self._forest = RandomForestRegressor(60, max_features=1 / 3, oob_score=True, random_state=0).fit(x, y)
        self._error = np.sqrt(np.mean((self._forest.oob_prediction_ - y) ** 2))

    def predict(self, x: Array) -> Array:
        """A row for each run: the SVR's estimate, the forest's, its standard error, and 1 if strange."""
        x = self._prepare(x)
        trees = np.array([tree.predict(x) for tree in self._forest.estimators_])
        strange = ((x < self._lowest) | (x > self._highest))[:, self._chosen].any(1)
        error = np.maximum(trees.std(0), self._error)
        return np.column_stack([self._svr.predict(x), trees.mean(0), error, strange])


@dataclass
class Model:
    about: Json  # `declined` is the reason, or None if the estimates can be used
    estimates: dict[Run, Json | None]  # None where the two models disagree, or the context is strange


def learn(runs: list[Run], others: list[Run], left_out: bool = False) -> Model:
    """Estimates for `runs` and `others`, each from a fit that has not seen it.

    `left_out` also scores each program on a fit to the other programs.
    """
    repeats = Counter(run.program for run in runs)
    varied = {p for p in repeats if len({run.elapsed for run in runs if run.program == p}) >= FEWEST_REPEATS}
    usable = [run for run in runs if run.program in varied and run.report.get("context")]
    about: Json = {"runs": len(usable), "r2": None, "forest_r2": None, "coverage": None, "left_out": []}
    repeats = Counter(run.program for run in usable)
    if len(usable) < FEWEST_RUNS or min(repeats.values()) < FEWEST_REPEATS:
        reason = (
            f"It needs {FEWEST_RUNS} runs with a context, of programs that each ran at least "
            f"{FEWEST_REPEATS} times, and has {len(usable)}."
        )
        return Model(about | {"declined": reason}, {})
    x, times = features(usable), np.array([run.elapsed for run in usable])
    programs = np.array([run.program for run in usable])
    with warnings.catch_warnings(action="ignore"):  # about constant features, and programs with few runs
        truth, predicted = _cross_validate(x, times, programs)
        about |= _scores(truth, predicted)
        if about["declined"]:
            return Model(about, {})
        estimates = dict(zip(usable, map(_estimate, predicted), strict=True))
        whole = _standardised(times, programs, np.arange(len(times)))
        if new := [run for run in [*runs, *others] if run not in estimates and run.report.get("context")]:
            estimates |= zip(new, map(_estimate, _Fit(x, whole).predict(features(new))), strict=True)
        for program in repeats if left_out else ():
            own = programs == program
            if (~own).sum() >= FEWEST_RUNS:
                guess = _Fit(x[~own], whole[~own]).predict(x[own])[:, 0]
                about["left_out"].append({"program": program, "r2": float(r2_score(whole[own], guess))})
    return Model(about, estimates)


def _standardised(times: Array, programs: NDArray[np.str_], known: NDArray[np.intp]) -> Array:
    """Every time, in standard deviations from its program's mean among the `known` runs."""
    result = np.zeros(len(times))
    for program in np.unique(programs):
        own, sample = programs == program, times[known][programs[known] == program]
        result[own] = (times[own] - sample.mean()) / sample.std()
    return result


def _cross_validate(x: Array, times: Array, programs: NDArray[np.str_]) -> tuple[Array, Array]:
    truth, predicted = np.zeros(len(times)), np.zeros((len(times), 4))
    folds = min(_FOLDS, max(Counter(programs).values()))
    for train, test in StratifiedKFold(folds, shuffle=True, random_state=0).split(x, programs):
        y = _standardised(times, programs, train)
        truth[test], predicted[test] = y[test], _Fit(x[train], y[train]).predict(x[test])
    return truth, predicted


def _scores(truth: Array, predicted: Array) -> Json:
    svr, forest, error, _ = predicted.T
    r2, forest_r2 = float(r2_score(truth, svr)), float(r2_score(truth, forest))
    agreement = float(np.mean(abs(svr - forest) <= error))
    declined = None
    if max(r2, forest_r2) < _LEAST_R2:
        declined = f"The context does not explain the times: the cross-validated R² is {r2:.2f}."
    elif min(r2, forest_r2) < _LEAST_R2 or agreement < _LEAST_AGREEMENT:
        declined = (
            f"The two models disagree: R² is {r2:.2f} for the SVR and {forest_r2:.2f} for the forest, "
            f"and they agree on {agreement:.0%} of the runs."
        )
    coverage = float(np.mean(abs(svr - truth) <= 1.96 * error))
    return {"r2": r2, "forest_r2": forest_r2, "coverage": coverage, "declined": declined}


def _estimate(row: Array) -> Json | None:
    svr, forest, error, strange = map(float, row)
    if strange or abs(svr - forest) > error:
        return None
    return {"estimate": svr, "interval": [svr - 1.96 * error, svr + 1.96 * error]}
