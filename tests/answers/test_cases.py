"""Whole jobs on a fake clock, whose answers are exact."""

import numpy as np
import pytest

from tests.support.by_hand import predict
from tests.support.mixtures import analysed, check_wholes
from tests.support.simulated import MS, Call

LOOP = [Call("MPI_Barrier", 10, MS // 50), Call("MPI_Allreduce", 11, 8 * MS)]


def report_of(folder, program, ranks=2):
    report = analysed(folder, program, ranks).report()
    check_wholes(report)
    return report


def losses(report):
    return [(loss["kind"], round(loss["gain"], 2)) for loss in report["verdict"]["losses"]]


def recurring(report):
    return [(each["every"], each["count"], round(each["share"], 2)) for each in report["recurring"]]


def with_output(steps, every, output):
    return [call for step in range(1, steps + 1) for call in [*LOOP, *output * (step % every == 0)]]


def test_an_imbalance_in_many_kernels_is_one_loss(tmp_path):
    def program(rank):
        return [Call("MPI_Allreduce", 10 + kernel, (3 - 2 * rank) * MS // 2) for kernel in range(20)] * 250

    report = report_of(tmp_path, program)
    assert losses(report) == [("imbalance", 0.33)]
    assert "spread over 20 places" in report["verdict"]["sentence"] and "33%" in report["verdict"]["sentence"]
    places = report["verdict"]["losses"][0]["places"]
    assert [place["share"] for place in places] == pytest.approx([1 / 60] * 8, abs=0.001)


@pytest.mark.parametrize("ranks", [2, 8])
def test_a_serial_start_is_the_first_loss_though_no_region_holds_it(tmp_path, ranks):
    def program(rank):
        return [Call("MPI_Bcast", 2, 4100 * MS * (rank == 0), 0), *[Call("MPI_Barrier", 3, 10 * MS)] * 590]

    report = report_of(tmp_path, program, ranks)
    assert all(region["start"] > 4 for region in report["regions"])
    (loss,) = report["verdict"]["losses"]
    assert loss["place"] == "app.py:1-2" and "Rank 0" in loss["text"] and "41% of the run" in loss["text"]
    assert (loss["kind"], loss["share"]) == ("serial", pytest.approx(0.41 * (1 - 1 / ranks), abs=0.001))
    assert report["waiting"][0]["share"] == pytest.approx(loss["share"])


def test_a_transfer_that_no_region_holds_is_not_guessed_at(tmp_path):
    report = report_of(tmp_path, lambda rank: [Call("MPI_Alltoall", 2, bytes=4000 * MS), *LOOP * 748])
    assert report["breakdown"]["unexplained"] == pytest.approx(0.4, abs=0.002)
    assert all(words in report["verdict"]["sentence"] for words in ("40%", "MPI_Alltoall at app.py:2"))
    assert losses(report) == []


def test_an_efficient_run_is_told_where_its_time_goes(tmp_path):
    verdict = report_of(tmp_path, lambda rank: [Call("MPI_Barrier", 9, 2 * MS + rank * 1000), LOOP[1]] * 500)[
        "verdict"
    ]
    assert verdict["losses"] == []
    assert all(words in verdict["sentence"] for words in ("100%", "80%", "computing at app.py:9-11"))


def test_each_stage_has_its_own_breakdown(tmp_path):
    def program(rank):
        uneven = [Call("MPI_Allreduce", 20, (4 + 4 * rank) * MS)] * 1000
        return [*uneven, *[Call("MPI_Allreduce", 30, 6 * MS, bytes=2 * MS)] * 1000]

    report = report_of(tmp_path, program)
    parts = [[stage["breakdown"][name] for name in ("imbalance", "transfer")] for stage in report["stages"]]
    assert np.array(parts) == pytest.approx(np.eye(2) / 4, abs=0.02)


@pytest.mark.parametrize("steps", [2000, 2130])
def test_a_long_burst_in_the_loops_own_code_recurs(tmp_path, steps):
    def program(rank):
        calls = LOOP * steps
        for step in range(250, steps, 250):
            calls[2 * step] = LOOP[0]._replace(work=640 * MS)
        return [*calls, Call("MPI_Barrier", 20, 640 * MS * (steps == 2000))]

    job = analysed(tmp_path, program, 2)
    report = job.report()
    assert recurring(report) == [(250, 8, round(5.12 / report["elapsed"], 2))]
    assert report["stages"][-1]["end"] > report["elapsed"] - 1
    cluster = next(each for each in report["clusters"] if each["mean_duration"] > 0.6)
    result = predict(job, f"--cluster={cluster['id']}=1000")
    assert result["measured"] - result["predicted"] == pytest.approx(0.64 * cluster["count"] / 2, rel=0.01)


@pytest.mark.parametrize(("every", "size"), [(10, 20), (40, 80), (250, 500)])
def test_rare_code_recurs_with_all_its_calls(tmp_path, every, size):
    def program(rank):
        gather = [Call("MPI_Reduce", 20, 0, 0, size * MS // 8)] * 4
        return with_output(2000, every, [*gather, Call("MPI_Bcast", 21, size * MS // 2 * (rank == 0), 0)])

    report = report_of(tmp_path, program)
    assert recurring(report) == [(every, 2000 // every, 0.2)]


def test_a_checkpoint_counts_also_while_the_disk_is_quick_and_noise_beside_it_does_not(tmp_path):
    """The first half of them go to the disk's cache."""

    def step(number):
        saving = (number % 20 == 0) * (8 if number <= 400 else 50)
        return Call("MPI_Barrier", 10, (1 + saving + 8 * (number in (47, 111, 690))) * MS)

    report = report_of(tmp_path, lambda rank: [step(number) for number in range(1, 801)])
    assert recurring(report) == [(20, 40, round(20 * 0.058 / report["elapsed"], 2))]


def test_what_comes_irregularly_does_not_recur(tmp_path):
    steps = set(np.random.default_rng(0).choice(2000, 12).tolist())
    calls = [
        call
        for step in range(2000)
        for call in [*LOOP, *[Call("MPI_Barrier", 20, 300 * MS)] * (step in steps)]
    ]
    assert recurring(report_of(tmp_path, lambda rank: calls)) == []
