"""What is advice and what is only noise, on a fake clock."""

import numpy as np
import pytest
from pytest import approx

from tests.support.by_hand import printed
from tests.support.mixtures import analysed, check_wholes
from tests.support.simulated import MS, Call

STEPS = 600


def report_of(folder, program):
    job = analysed(folder, program, 2)
    check_wholes(report := job.report())
    return report, printed("report", job)


def losses_of(report):
    return {loss["kind"]: loss for loss in report["verdict"]["losses"]}


def steps_of(lengths):
    return lambda rank: [Call("MPI_Allreduce", 10, int(length * MS)) for length in lengths[rank]]


@pytest.mark.parametrize("seed", range(3))
def test_ranks_that_are_late_by_chance_get_no_advice(tmp_path, seed):
    lengths = 10 * np.random.default_rng(seed).lognormal(0, 0.15, (2, STEPS))
    report, text = report_of(tmp_path, steps_of(lengths))
    waiting = 1 - lengths.mean() / lengths.max(axis=0).mean()
    assert list(losses_of(report)) == ["jitter"] and waiting > 0.06
    assert losses_of(report)["jitter"]["share"] == approx(waiting, abs=0.015)
    assert text.startswith("app took ") and "Nothing stands out" in text.splitlines()[0]


def test_a_rank_that_is_a_little_late_all_along_is_imbalance(tmp_path):
    report, text = report_of(tmp_path, steps_of([[10] * STEPS, [11.5] * STEPS]))
    loss = losses_of(report)["imbalance"]
    assert loss["gain_range"][0] < 0.75 / 11.5 < loss["gain_range"][1]
    assert "1. Rank 1 computes longer than the others at app.py:10 (7%, between" in text


def test_much_waiting_is_imbalance_although_it_moves_from_rank_to_rank(tmp_path):
    report, _ = report_of(tmp_path, steps_of([[10, 20] * (STEPS // 2), [20, 10] * (STEPS // 2)]))
    assert {kind: round(loss["gain"], 2) for kind, loss in losses_of(report).items()} == {"imbalance": 0.25}


def test_a_gain_whose_low_end_is_under_three_percent_is_listed_and_not_advised(tmp_path):
    report, text = report_of(tmp_path, steps_of([[10] * STEPS, [10.7] * STEPS]))
    assert list(losses_of(report)) == ["imbalance"] and report["verdict"]["sentence"].startswith(
        "Nothing stands"
    )
    assert "Divide" not in text


@pytest.mark.parametrize(("seconds", "share"), [(6, 0.5), (0.5, None)])
def test_a_long_start_up_is_a_loss(tmp_path, seconds, share):
    loop = steps_of([[10] * STEPS] * 2)
    report, _ = report_of(
        tmp_path, lambda rank: [Call("MPI_Barrier", 5, int(seconds * 1000 * MS)), *loop(rank)]
    )
    assert {kind: round(loss["share"], 2) for kind, loss in losses_of(report).items()} == (
        {"start_up": share} if share else {}
    )


def test_a_collective_for_each_number_is_called_that(tmp_path):
    step = [Call("MPI_Barrier", 10, 2 * MS), *[Call("MPI_Allreduce", 20, 1000)] * 500]
    report, text = report_of(tmp_path, lambda rank: step * 100)
    loss = losses_of(report)["transfer"]
    assert (loss["count"], loss["bytes"]) == (approx(100_000, rel=0.003), 8)
    assert loss["gain"] == approx(1 / 3, abs=0.01) and "Pack them into one call" in text


def test_a_halo_with_few_messages_is_not(tmp_path):
    step = [Call("MPI_Barrier", 10, MS // 50), *[Call("MPI_Allreduce", 20, 1000)] * 6]
    report, _ = report_of(tmp_path, lambda rank: step * 3000)
    assert [loss["count"] for loss in report["verdict"]["losses"]] == [None]


@pytest.mark.parametrize("stages", [2, 3, 5])
def test_what_every_step_does_after_its_stages_does_not_recur(tmp_path, stages):
    step = [*[Call("MPI_Barrier", 10, 4 * MS)] * stages, Call("MPI_Allreduce", 20, MS)]
    calls = (step * 20 + [Call("MPI_Allreduce", 30, 60 * MS)]) * 30
    report, _ = report_of(tmp_path, lambda rank: calls)
    assert [(work["every"], work["count"]) for work in report["recurring"]] == [(20, 30)]
