"""Fits the runs' times to their context.

Times are standardised within each program, so that several programs can teach one model. Support vector
regression gives the estimate and a random forest the interval.
"""

import warnings
from collections import Counter

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from onlinetrace.arrays import Array
from onlinetrace.compare.features import (
    FEWEST_RUNS,
    Estimate,
    LeftOutScore,
    ModelScores,
    features,
)
from onlinetrace.compare.noise import DEVIATIONS
from onlinetrace.compare.run import Run
from onlinetrace.model.notices import Notice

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


def fit(
    usable: list[Run], wanted: list[Run], left_out: bool
) -> tuple[ModelScores, dict[Run, Estimate | None]]:
    """The fields of a `Model` that learns from the `usable` runs."""
    numbers = {program: number for number, program in enumerate(dict.fromkeys(run.program for run in usable))}
    x, times = features(usable), np.array([run.elapsed for run in usable])
    programs = np.array([numbers[run.program] for run in usable])
    with warnings.catch_warnings(action="ignore"):  # about constant features, and programs with few runs
        truth, predicted = _cross_validate(x, times, programs)
        scores = _scores(truth, predicted)
        if scores.declined:
            return scores, {}
        estimates = dict(zip(usable, map(_estimate, predicted), strict=True))
        whole = _standardised(times, programs, np.arange(len(times)))
        if new := [run for run in wanted if run not in estimates and run.report.context]:
            estimates |= zip(new, map(_estimate, _Fit(x, whole).predict(features(new))), strict=True)
        for program, number in numbers.items() if left_out else ():
            held_out = programs == number
            if (~held_out).sum() >= FEWEST_RUNS:
                guess = _Fit(x[~held_out], whole[~held_out]).predict(x[held_out])[:, 0]
                scores.left_out.append(LeftOutScore(program, float(r2_score(whole[held_out], guess))))
    return scores, estimates


def _standardised(times: Array, programs: Array, known: Array) -> Array:
    """Every time, in standard deviations from its program's mean among the `known` runs."""
    result = np.zeros(len(times))
    for program in np.unique(programs):
        its_runs, sample = programs == program, times[known][programs[known] == program]
        result[its_runs] = (times[its_runs] - sample.mean()) / sample.std()
    return result


def _cross_validate(x: Array, times: Array, programs: Array) -> tuple[Array, Array]:
    truth, predicted = np.zeros(len(times)), np.zeros((len(times), 4))
    folds = min(_FOLDS, max(Counter(programs).values()))
    for train, test in StratifiedKFold(folds, shuffle=True, random_state=0).split(x, programs):
        y = _standardised(times, programs, train)
        truth[test], predicted[test] = y[test], _Fit(x[train], y[train]).predict(x[test])
    return truth, predicted


def _scores(truth: Array, predicted: Array) -> ModelScores:
    svr, forest, error, _ = predicted.T
    r2, forest_r2 = float(r2_score(truth, svr)), float(r2_score(truth, forest))
    agreement = float(np.mean(abs(svr - forest) <= error))
    figures, declined = {"r2": r2, "forest_r2": forest_r2, "agreement": agreement}, None
    if max(r2, forest_r2) < _LEAST_R2:
        declined = Notice("declined", "unexplained", figures)
    elif min(r2, forest_r2) < _LEAST_R2 or agreement < _LEAST_AGREEMENT:
        declined = Notice("declined", "disagree", figures)
    return ModelScores(
        len(truth), r2, forest_r2, float(np.mean(abs(svr - truth) <= DEVIATIONS * error)), declined
    )


def _estimate(row: Array) -> Estimate | None:
    svr, forest, error, strange = map(float, row)
    if strange or abs(svr - forest) > error:
        return None
    return Estimate(svr, (svr - DEVIATIONS * error, svr + DEVIATIONS * error))
