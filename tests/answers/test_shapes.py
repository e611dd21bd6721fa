"""The shapes of programs/planted.c and their like on a fake clock, where every answer is known exactly."""

import pytest
from pytest import approx

from onlinetrace.model.records import Op
from tests.support.by_hand import Rank, finished, meet, predict, printed
from tests.support.mixtures import analysed
from tests.support.planted import SHAPES
from tests.support.simulated import MS, Call

ITERATIONS = 200
EXACT = 0.002  # of the run: the latencies, and the first iteration, which no region holds


def imbalance(rank):
    return [Call("MPI_Barrier", 10, 5 * MS), Call("MPI_Allreduce", 20, (8, 20)[rank] * MS)]


def late(rank):
    if rank == 0:
        return [Call("MPI_Send", 20, 20 * MS, 1), Call("MPI_Barrier", 10)]
    return [Call("MPI_Recv", 30, 5 * MS, 0), Call("MPI_Barrier", 10, 5 * MS)]


def path(rank, first=(16, 4), second=(2, 8)):
    return [
        Call("MPI_Barrier", 10),
        Call("MPI_Allreduce", 20, first[rank] * MS),
        Call("MPI_Allreduce", 30, second[rank] * MS),
    ]


def looped(folder, shape, **options):
    return analysed(folder, lambda rank: shape(rank) * ITERATIONS, 2, **options)


def first_loss(report):
    loss = report["verdict"]["losses"][0]
    return loss["kind"], loss["place"], loss["gain"]


def saved(job, *change):
    """The seconds."""
    result = predict(job, *change)
    return result["measured"] - result["predicted"]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return looped(tmp_path_factory.mktemp("path"), path)


def chain(folder):
    """Both ranks make the same calls, and those at the ends have no peer."""
    first, second = ranks = [Rank(), Rank()]
    for _ in range(ITERATIONS):
        first.call("MPI_Recv", 10)
        first.work(10 * MS)
        first.call("MPI_Send", 20, op=Op.SEND, peer=1)
        second.call("MPI_Recv", 10, first.now, Op.RECV, 0)
        second.work(10 * MS)
        second.call("MPI_Send", 20)
        meet(ranks, "MPI_Barrier", 30)
    return finished(folder, ranks)


@pytest.mark.parametrize("shape", [imbalance, chain, late, path])
def test_the_factors_and_the_first_loss(tmp_path, shape):
    report = (chain(tmp_path) if shape is chain else looped(tmp_path, shape)).report()
    truth = SHAPES[shape.__name__]
    (region,) = report["regions"]
    for efficiency in report["efficiency"], region["efficiency"]:
        assert {name: efficiency[name] for name in truth.efficiency()} == approx(
            truth.efficiency(), abs=EXACT
        )
    assert abs(region["replay"]["error"]) < EXACT
    loss = report["verdict"]["losses"][0]
    assert (loss["kind"], loss["place"]) == (truth.loss, "app.py:10-20")


def test_a_late_sender_is_the_largest_wait(tmp_path):
    wait = looped(tmp_path, late).report()["waiting"][0]
    assert (wait["kind"], wait["ranks"], wait["share"]) == ("late_sender", "1", approx(15 / 50, abs=EXACT))
    assert [wait["cause"][name] for name in ("ranks", "state", "code")] == ["0", "computing", "app.py:10-20"]


def test_the_critical_path_has_the_longer_burst_of_each_pair(base):
    (critical,) = base.report()["critical_path"]
    assert [(site["code"], site["share"]) for site in critical["sites"][:2]] == [
        ("app.py:10-20", approx(16 / 24, abs=EXACT)),
        ("app.py:20-30", approx(8 / 24, abs=EXACT)),
    ]
    assert critical["parallelism"] == approx(30 / 24, abs=EXACT)


@pytest.mark.parametrize(
    ("length", "factor", "gain"), [(4, 2, 0), (2, 2, 0), (16, 2, 8), (16, 8, 12), (8, 2, 4)]
)
def test_only_the_critical_path_is_worth_speeding_up(base, length, factor, gain):
    """`length` and `gain` are milliseconds of an iteration."""
    clusters = base.report()["clusters"]
    (faster,) = (each["id"] for each in clusters if each["mean_duration"] == approx(length / 1000))
    assert saved(base, f"--cluster={faster}={factor}") == approx(ITERATIONS * gain / 1000, abs=4.8 * EXACT)


def test_a_signature_predicts_a_slower_job_early(base, tmp_path):
    report = looped(tmp_path, lambda rank: path(rank, first=(40, 4)), signature=base.path).report()
    length = ITERATIONS * 0.048
    assert report["predicted"]["time"] == approx(length, rel=0.005)
    assert report["predicted"]["at"] < length / 4


def test_balancing_many_kernels_saves_all_their_waiting(tmp_path):
    job = looped(
        tmp_path, lambda rank: [Call("MPI_Allreduce", 10 + n, (3 - 2 * rank) * MS // 2) for n in range(20)]
    )
    assert saved(job, "--balanced") == approx(ITERATIONS * 20 * 0.0005, rel=0.005)


@pytest.mark.parametrize(("when", "place"), [("start", "app.py:1-2"), ("end", "app.py:10-20")])
def test_sharing_serial_work_beside_the_loop_saves_half_of_it(tmp_path, when, place):
    def program(rank):
        loop, alone = [Call("MPI_Barrier", 10, 10 * MS)] * 250, 2000 * MS * (rank == 0)
        return (
            [Call("MPI_Bcast", 2, alone, 0), *loop]
            if when == "start"
            else [*loop, Call("MPI_Barrier", 20, alone)]
        )

    job = analysed(tmp_path, program, 2)
    assert first_loss(job.report()) == ("serial", place, approx(1 / 4.5, abs=EXACT))
    assert saved(job, "--balanced") == approx(1, rel=0.005)


def test_pools_with_unequal_numbers_of_tasks_are_an_imbalance(tmp_path):
    """Each rank is a pool, and they meet on a copy of the world after 80 and 40 ms."""
    pools, world = (2, 3), 4
    ranks = [Rank(communicators={pools[number]: (1, 0), world: (2, number)}) for number in range(2)]
    for _ in range(60):
        for rank, pool, tasks in zip(ranks, pools, (8, 4), strict=True):
            for _ in range(tasks):
                rank.work(6 * MS)
                meet([rank], "MPI_Bcast", 10, pool)
                rank.work(4 * MS)
                meet([rank], "MPI_Allreduce", 20, pool)
        meet(ranks, "MPI_Barrier", 30, world)
    job = finished(tmp_path, ranks)
    kind, place, gain = first_loss(job.report())
    assert (kind, gain) == ("imbalance", approx(0.25, abs=EXACT)) and "app.py:20" in place
    assert saved(job, "--balanced") == approx(60 * 0.02, rel=0.005)


def test_output_by_the_last_rank_recurs_and_the_report_says_so(tmp_path):
    def program(rank):
        output = [step % 100 == 0 and step > 0 and rank == 1 for step in range(801)]
        return [Call("MPI_Allreduce", 10, (4 + 200 * is_due) * MS) for is_due in output]

    job = analysed(tmp_path, program, 2)
    (output,) = job.report()["recurring"]
    assert (output["every"], output["count"], output["share"]) == (100, 8, approx(1 / 3, abs=0.01))
    assert "Every 100 steps, app.py:10" in printed("report", job)


def test_a_rank_that_loses_half_of_its_core_is_named_and_no_line_is(tmp_path):
    job = looped(
        tmp_path, lambda rank: [Call("MPI_Allreduce", 10, (40, 20)[rank] * MS, off_cpu=(20, 0)[rank] * MS)]
    )
    report = job.report()
    assert first_loss(report) == ("off_cpu", None, approx(0.5, abs=EXACT))
    assert report["load"]["most_off_cpu"]["rank"] == 0 and "rank 0" in report["verdict"]["losses"][0]["text"]
