"""Which iterations, ranks and messages a region holds, in made-up jobs."""

import numpy as np
import pytest

from onlinetrace.model.records import Op
from onlinetrace.online.regions.root import Regions
from tests.support.simulation import MS, SECOND, Script, ring_exchange, spmd, true_error


def per_iteration(rows, rank):
    return set(np.bincount(rows["iteration"][rows["rank"] == rank]).tolist())


def unpaired(rows):
    return np.count_nonzero(np.isin(rows["op"], [Op.SEND, Op.RECV]) & (rows["partner"] < 0))


def nested(size, outer=300, inner=10, burst=2 * MS, slow=None):
    def body(rank, script):
        for iteration in range(outer):
            for step in range(inner):
                late = slow and (iteration, step) == slow[:2]
                mine = late and rank == slow[2]
                ring_exchange(rank, size, script, burst + mine * slow[3] if late else burst, 5000)
                script.call("MPI_Barrier", 15, length=5000 + (slow[3] if late and not mine else 0))
            script.call("MPI_Allreduce", 20, 3 * burst)

    return spmd(size, body, jitter=0.002)


def test_a_region_holds_whole_outer_periods(simulate):
    job = simulate(nested(4), ranks_per_host=2, budget="300kB").run()
    (region,) = job.regions()
    assert region["period"]["nesting"] == [3, 31]
    rows = job.rows(region)
    assert all(per_iteration(rows, rank) == {31} for rank in range(4))
    assert region["events"] == len(rows["rank"]) == 4 * 31 * region["iterations"]
    assert unpaired(rows) == 0


def test_ranks_far_out_of_step_get_the_same_iterations(simulate):
    """A pipeline with no collective, each rank five iterations behind the one before."""

    def body(rank, script):
        for iteration in range(4000):
            wait = rank * 10 * MS * (iteration == 0)
            if rank > 0:
                script.call("MPI_Recv", 10, 0, 5000 + wait, Op.RECV, rank - 1)
            if rank < 3:
                script.call("MPI_Send", 12, 2 * MS + 5100 * (rank == 0), 5000, Op.SEND, rank + 1)
            else:
                script.call("MPI_Wait", 14, 2 * MS)

    job = simulate(spmd(4, body, jitter=0), ranks_per_host=1).run()
    (region,) = job.regions()
    assert region["iterations"] > 10
    assert unpaired(job.rows(region)) == 0


def test_calls_before_the_loop_do_not_shift_one_rank(simulate):
    def body(rank, script):
        for _ in range(3 * rank):
            script.call("MPI_Send", 10)
            script.call("MPI_Recv", 11)
        for _ in range(3000):
            ring_exchange(rank, 2, script, 2 * MS)

    job = simulate(spmd(2, body, jitter=0)).run()
    assert unpaired(job.rows(job.regions()[0])) == 0


@pytest.mark.parametrize("interval", ["auto", "0.3s"])
def test_an_iteration_longer_than_a_window(simulate, interval):
    def body(rank, script):
        for _ in range(14):
            for line, burst in ((10, 400 * MS), (20, 700 * MS), (30, 600 * MS)):
                ring_exchange(rank, 2, script, burst, line=line)

    scripts = spmd(2, body, jitter=0.002)
    job = simulate(scripts, interval=interval).run()
    assert [stage["behaviour"] for stage in job.report()["stages"]] == [1]
    (region,) = job.regions()
    assert region["period"]["seconds"] == pytest.approx(1.7, rel=0.02)
    assert per_iteration(job.rows(region), 1) == {6}
    assert true_error(scripts, region) < 0.02


def test_bursts_that_take_turns_make_the_period_longer_than_the_calls(simulate):
    def body(_, script):
        for iteration in range(3000):
            script.call("MPI_Barrier", 10, (1, 1, 5)[iteration % 3] * MS)

    (region,) = simulate(spmd(2, body)).run().regions()
    assert region["period"]["calls"] == 3


def test_random_calls_with_a_tracker_are_cut_by_the_burst_signal(simulate):
    def body(rank, script):
        random = np.random.default_rng(rank)
        for _ in range(150):
            lengths = random.dirichlet(np.ones(random.integers(3, 40))) * 20 * MS
            for index, length in enumerate(lengths):
                script.call("MPI_Recv", int(random.integers(8)), 30 * MS * (index == 0) - 100, int(length))

    (region,) = simulate(spmd(2, body, jitter=0)).run().regions()
    assert region["period"]["source"] == "bursts"
    assert region["period"]["seconds"] == pytest.approx(0.05, rel=0.02)


def test_fewer_ranks_cover_every_kind_and_the_slowest(simulate):
    def body(rank, script):
        burst = 130_000 if rank == 9 else 100_000
        for _ in range(30):
            for _ in range(700):
                script.call("MPI_Send", 40 if rank == 14 else 10, burst, 150_000 - burst)
            script.call("MPI_Barrier", 20, 10 * MS)

    job = simulate(spmd(16, body, jitter=0.02), ranks_per_host=16, budget="40kB").run()
    (region,) = job.regions()
    rows = job.rows(region)
    assert region["reduced"] == ["fewer_ranks"]
    assert {9, 14} < set(rows["rank"].tolist())
    assert per_iteration(rows, 14) == {701}
    assert region["ranks"] < 16
    assert "fewer_ranks" in job.report()["warnings"]


def test_less_than_an_iteration_is_the_last_resort(simulate):
    def body(_, script):
        for _ in range(12):
            for _ in range(9000):
                script.call("MPI_Send", 10, 30_000)
            script.call("MPI_Barrier", 20, 30 * MS)

    job = simulate(spmd(2, body, jitter=0.1), budget="20kB").run()
    (region,) = job.regions()
    assert region["reduced"] == ["fewer_ranks", "part_of_iteration"]
    assert region["iterations"] is None


def test_a_slow_iteration_is_kept_with_its_neighbours_and_its_culprit(simulate):
    job = simulate(nested(4, slow=(200, 4, 2, 300 * MS)), ranks_per_host=2).run()
    assert len(job.report()["stages"]) == 1
    (region,) = job.regions("outlier")
    assert region["iterations"] >= 3
    assert region["outlier"]["rank"] == 2
    assert region["outlier"]["code"] == "app.py:15 to app.py:10"
    assert region["outlier"]["excess"] == pytest.approx(0.3, rel=0.05)


def test_the_worst_outliers_win(simulate):
    delays = dict(zip(range(1500, 9000, 1250), [40, 90, 30, 120, 60, 100], strict=True))

    def body(rank, script):
        for iteration in range(10_000):
            ring_exchange(rank, 2, script, (4 + delays.get(iteration, 0)) * MS)

    regions = simulate(spmd(2, body, jitter=0.001)).run().regions("outlier")
    assert sorted(round(region["outlier"]["excess"], 2) for region in regions) == [0.09, 0.1, 0.12]


def test_a_region_is_replaced_by_a_clearly_better_one(simulate):
    def body(rank, script):
        for iteration in range(8000):
            ring_exchange(rank, 2, script, 2 * MS, length=400_000 if iteration < 700 else 100_000)

    scripts = spmd(2, body)
    job = simulate(scripts)
    (early,) = job.run(until=1 * SECOND + 300 * MS).regions()
    (late,) = job.run().regions()
    assert early["stable"] and late["id"] != early["id"]
    assert true_error(scripts, late) < true_error(scripts, early) / 2


def test_of_stretches_with_the_same_shares_the_one_at_the_mean_pace_is_kept(simulate):
    def body(rank, script):
        for slowness in np.linspace(0.95, 1.05, 8000):
            ring_exchange(rank, 2, script, int(2 * MS * slowness), length=int(100_000 * slowness))

    job = simulate(spmd(2, body, jitter=0)).run()
    (region,) = job.regions()
    pace = (region["end"] - region["start"]) / region["iterations"]
    assert pace == pytest.approx(job.end / SECOND / 8000, rel=0.005)


def test_error_is_the_gap_between_the_region_and_the_whole_stage(simulate):
    def body(rank, script):
        for iteration in range(3000):
            ring_exchange(rank, 2, script, 2 * MS, length=100_000 + 20 * iteration)

    scripts = spmd(2, body, jitter=0)
    job = simulate(scripts, budget="60kB").run(until=2 * SECOND)
    job.feature(Regions).representatives.is_due = lambda *_: False
    (region,) = job.run().regions()
    rows, events = job.rows(region), scripts[0].events()
    in_region = (rows["start"] - rows["burst_start"]).sum() / (rows["end"] - rows["burst_start"]).sum()
    in_run = 1 - (events["end"] - events["start"]).sum() / events["end"][-1]
    assert abs(in_region - in_run) > 0.01
    assert region["error"] == pytest.approx(abs(in_region - in_run), abs=0.0005)


def test_a_region_never_spans_overwritten_events(simulate):
    job = simulate(nested(2, outer=150), ring=512).run()
    (region,) = job.regions()
    assert per_iteration(job.rows(region), 0) == {31}


def test_full_keeps_every_event(simulate):
    job = simulate(nested(3, outer=100), ranks_per_host=2, full=True).run()
    (region,) = job.regions("full")
    rows = job.rows(region)
    assert region["events"] == len(rows["rank"]) == 3 * 100 * 31
    assert unpaired(rows) == 0


def test_full_stops_when_the_budget_is_spent(simulate):
    job = simulate(nested(2), full=True, budget="60kB").run()
    (region,) = job.regions("full")
    assert region["start"] == 0
    assert region["bytes"] > 35_000
    assert "budget_spent" in job.report()["warnings"]


@pytest.mark.parametrize("algorithm", ["grid", "dbscan", "hdbscan"])
def test_a_kind_of_burst_that_one_rank_has_is_found(simulate, algorithm):
    scripts = [Script(rank) for rank in range(96)]
    for rank, script in enumerate(scripts):
        for _ in range(60):
            burst = 12 * MS if rank == 77 else MS
            script.call("MPI_Barrier", 10, burst, 13 * MS - burst)
    report = (
        simulate(scripts, ranks_per_host=16, ring=256, clustering={"algorithm": algorithm}).run().report()
    )
    main = [cluster for cluster in report["clusters"] if cluster["share"] > 0.03]
    assert [cluster["mean_duration"] for cluster in main] == pytest.approx([0.001, 0.012], rel=0.02)
    assert main[1]["count"] == 59
