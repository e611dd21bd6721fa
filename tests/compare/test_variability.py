import numpy as np
import pytest
from pytest import approx

from onlinetrace.compare import regression
from onlinetrace.compare.model import learn
from onlinetrace.compare.two_runs import compare
from onlinetrace.compare.variability import variability
from onlinetrace.errors import InputError
from onlinetrace.report.wording.across import sentence, sentences
from tests.compare.synthetic import congested, context, history, make


def test_the_spread_shows_the_tail():
    result = variability([make(speeds=[speed / 1.03]) for speed in (1, 1, 1, 1, 2)])
    (program,) = result.programs
    figures = [getattr(program, name) for name in ("mean", "median", "p95", "max_over_min", "cv")]
    assert figures == approx([1.2, 1, 1.8, 2, 0.2**0.5 / 1.2])
    assert (result.model, result.r2) == (None, None) and "needs 20 runs" in sentence(result.declined)
    assert all(run.estimate is None for run in result.runs)


def test_the_model_finds_the_cause_in_two_programs():
    runs = history(40)
    result = variability(runs)
    correlations = {row.metric: row for row in result.correlations}
    assert result.correlations[0].metric == "other_traffic"
    assert correlations["other_traffic"].r > 0.95 and correlations["steal"].p > 0.01
    assert correlations["backlog"].r is None and correlations["injection"].follows_time
    assert result.r2 > 0.85 and [row.r2 > 0.8 for row in result.model.left_out] == [True, True]
    times = np.array([run.elapsed for run in runs]).reshape(-1, 2)
    truths = ((times - times.mean(axis=0)) / times.std(axis=0, ddof=1)).ravel()
    assert [run.standardised for run in result.runs] == approx(truths)
    estimated = [run for run in result.runs if run.interval]
    # Without any model, 95% of the runs lie in an interval that is 3.9 deviations wide.
    assert np.median([np.ptp(run.interval) for run in estimated]) < 3.9 / 2
    assert sum(run.interval[0] < run.standardised < run.interval[1] for run in estimated) >= 30


def test_shuffled_times_give_no_model_although_the_injection_rate_gives_them_away():
    result = variability(history(shuffled=True))
    assert next(row.r for row in result.correlations if row.metric == "injection") < -0.95
    assert result.model is None and result.r2 < 0.3
    assert all(run.estimate is None for run in result.runs)


def test_a_history_shows_unfairness_that_the_fixed_limits_miss():
    quiet, busy = congested(0.1, steal=0.01), congested(0.9, steal=0.01)
    assert compare([quiet], [busy]).fair is True
    result = compare([quiet], [busy], history())
    assert result.fair is False and "By the history" in sentences(result.reason)


def test_a_context_unlike_any_seen_has_no_estimate():
    usual, strange = congested(0.5, steal=0.01), congested(50, steal=0.01)
    estimates = learn(history(), [usual, strange]).estimates
    assert estimates[usual] is not None and estimates[strange] is None


@pytest.mark.parametrize(("bias", "declined"), [(0.05, False), (0.5, True)])
def test_the_model_declines_when_the_two_disagree(monkeypatch, bias, declined):
    def fitted(x, times, programs):
        truth = np.linspace(-2, 2, len(times))
        return truth, np.column_stack([truth, truth + bias, np.full(len(times), 0.1), np.zeros(len(times))])

    monkeypatch.setattr(regression, "_cross_validate", fitted)
    learned = learn(history(), [])
    reason = learned.scores.declined
    assert (reason and reason.case, not learned.estimates) == ("disagree" if declined else None, declined)


def test_a_run_given_twice_counts_once():
    first, second = make(), make(speeds=[1.1] * 10, context=context(steal=None))
    result = variability([first, second, first])
    assert (result.programs[0].runs, result.warnings[0].code) == (2, "repeated")


def test_runs_that_are_not_repeats_are_refused():
    with pytest.raises(InputError, match="repeats of one experiment"):
        variability([make(), make(ranks=4), make(command=["./app", "large"])])
