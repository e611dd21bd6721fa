"""Stages and behaviours of made-up jobs, whose true answer is known."""

import json

import numpy as np
import pytest

from tests.support.simulation import MS, SECOND, Costs, ring_exchange, spmd, true_error


def stages_of(*plan, size=2, jitter=0.01):
    """Each part of the plan is (seconds, options of one step)."""

    def body(rank, script):
        for seconds, options in plan:
            spent = 0
            while spent < seconds * 1000 * MS:
                spent += step(rank, size, script, **options)

    return spmd(size, body, jitter)


def step(rank, size, script, main=6 * MS, minor=2 * MS, message=1000, reductions=0, line=10):
    ring_exchange(rank, size, script, main, message=message, line=line)
    script.call("MPI_Barrier", line + 5, minor)
    for _ in range(reductions):
        script.call("MPI_Allreduce", 30)
    return main + minor + 5000 * (3 + reductions)


def behaviours(report):
    return [stage["behaviour"] for stage in report["stages"]]


def test_a_behaviour_that_returns_from_afar_is_still_what_its_region_shows(simulate):
    plan = [(15, {"main": 6 * MS // parts, "message": 1000 * parts}) for parts in (1, 2, 3, 1)]
    job = simulate(stages_of(*plan)).run()
    assert behaviours(job.report()) == [1, 2, 3, 1]
    assert max(region["error"] for region in job.regions()) < 0.01


def test_a_b_c_a_gives_three_behaviours_and_says_what_changed(simulate, capfd):
    plan = (15, {}), (15, {"main": 9_720_000, "message": 1300}), (15, {"reductions": 8}), (15, {})
    scripts = stages_of(*plan)
    job = simulate(scripts, budget="400kB").run()
    report = job.report()
    assert behaviours(report) == [1, 2, 3, 1]
    assert [stage["end"] for stage in report["stages"]] == pytest.approx([15, 30, 45, 60], abs=0.3)
    assert any(
        text.startswith("cluster 1 is 6") and "longer" in text for text in report["stages"][1]["change"]
    )
    assert "8 more MPI_Allreduce an iteration" in report["stages"][2]["change"]
    regions = job.regions()
    assert sorted(region["behaviour"] for region in regions) == [1, 2, 3]
    assert all(region["stable"] for region in regions)
    spans = {1: [(0, 15), (45, 60)], 2: [(15, 30)], 3: [(30, 45)]}
    assert max(true_error(scripts, region, spans[region["behaviour"]]) for region in regions) <= 0.01
    coverage = {region["behaviour"]: region["coverage"] for region in regions}
    assert coverage == pytest.approx({1: 0.5, 2: 0.25, 3: 0.25}, abs=0.05)
    assert capfd.readouterr().err.count("(behaviour ") == 3
    assert len(report["clusters"]) == 3  # the barostat's calls put the main burst between other sites


@pytest.mark.parametrize("length", [13, 14.5, 16, 19])
def test_a_small_change_shortly_before_the_end_is_not_lost_in_a_long_window(simulate, length):
    fast = {"main": 600_000, "minor": 200_000}
    plan = (length, fast | {"reductions": 5}), (3.5, fast | {"reductions": 3})
    assert behaviours(simulate(stages_of(*plan)).run().report()) == [1, 2]


def test_one_burst_changing_against_the_others_is_a_new_behaviour(simulate):
    assert behaviours(simulate(stages_of((8, {}), (8, {"main": 10 * MS}))).run().report()) == [1, 2]


def test_all_bursts_slowing_alike_is_only_speed(simulate):
    report = simulate(stages_of((8, {}), (12, {"main": 12 * MS, "minor": 4 * MS}))).run().report()
    assert behaviours(report) == [1, 1]
    assert report["stages"][1]["speed_only"]
    assert "speed_changed" in report["warnings"]


def test_a_little_noise_makes_no_stage(simulate):
    slower = {"main": 6_900_000, "minor": 2_300_000}
    report = simulate(stages_of((6, {}), (16, slower), (6, {}))).run().report()
    assert behaviours(report) == [1]
    assert "speed_changed" in report["warnings"]


def test_a_slow_change_in_the_work_at_one_pace_ends_in_a_new_stage(simulate):
    plan = [
        (1, {"main": (60 - second) * MS // 10, "minor": (20 + second) * MS // 10}) for second in range(25)
    ]
    assert len(set(behaviours(simulate(stages_of(*plan)).run().report()))) > 1


def test_start_up_and_shut_down_are_not_the_main_behaviour(simulate):
    job = simulate(stages_of((2.5, {"line": 100}), (30, {}), (0.8, {"line": 200}))).run()
    stages = job.report()["stages"]
    assert [stage["role"] for stage in stages] == ["start-up", "main"]
    main = max(job.regions(), key=lambda region: region["coverage"])
    assert main["behaviour"] == stages[1]["behaviour"]
    assert 2.5 <= main["start"] < main["end"] <= 32.5


def test_a_late_behaviour_gets_room_from_the_others(simulate):
    fast = {"main": 150_000, "minor": 50_000}
    plan = [(6, fast), *((3, fast | {"line": line}) for line in (30, 50, 70, 90))]
    job = simulate(stages_of(*plan), budget="260kB")
    before = sum(region["bytes"] for region in job.run(until=14_000 * MS).regions())
    regions = {region["behaviour"]: region for region in job.run().regions()}
    assert sorted(regions) == [1, 2, 3, 4, 5]
    assert sum(regions[behaviour]["bytes"] for behaviour in (1, 2, 3, 4)) < before
    assert regions[1]["bytes"] > regions[5]["bytes"]


def test_a_job_that_never_settles_relaxes_and_keeps_the_best_it_has(simulate):
    plan = [(0.25, {"line": 10 * line}) for line in range(1, 80)]
    job = simulate(stages_of(*plan), interval="0.5s").run()
    report = job.report()
    assert not report["stages"]
    assert {"not_stable", "relaxed_stability"} <= report["warnings"].keys()
    assert report["stability"]["tolerance"] > 0.05
    assert [region["stable"] for region in job.regions()] == [False]


def test_relaxed_requirements_settle_an_irregular_job(simulate):
    sizes = np.resize([1000, 1350], 60)
    report = (
        simulate(stages_of(*[(0.5, {"message": size}) for size in sizes]), interval="0.5s").run().report()
    )
    assert report["stages"]
    assert report["stability"]["relaxed"] >= 1
    assert "relaxed_stability" in report["warnings"]


def test_the_number_in_a_row_is_configurable(simulate):
    job = simulate(stages_of((10, {})), interval="1s", stability={"in_a_row": 6}).run()
    assert job.regions()[0]["first_kept"] == pytest.approx(6)


def test_windows_grow_while_nothing_changes(simulate):
    job = simulate(stages_of((40, {})))
    windows = json.loads((job.run().path / "detail.json").read_bytes())["windows"]
    lengths = [window["end"] - window["start"] for window in windows]
    assert max(lengths) > 5 * lengths[0]


def long_loop(*plan):
    """Each part of the plan is (iterations, seconds each, what the first half of the bursts is multiplied by)."""

    def body(rank, script):
        for iterations, seconds, factor in plan:
            for call in list(range(600)) * iterations:
                burst = seconds * SECOND / 600 * (factor if call < 300 else 1)
                script.call("MPI_Allreduce", 10 + call, int(burst))

    return spmd(2, body)


@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize("seconds", [0.25, 0.6, 1.5, 3])
def test_equal_iterations_are_one_stage_though_only_long_windows_cluster_their_bursts(
    simulate, seconds, limited
):
    costs = Costs(start=0.1, step=0.0025) if limited else None
    (stage,) = simulate(long_loop((14, seconds, 1)), costs=costs).run().report()["stages"]
    assert stage["end"] == pytest.approx(14 * seconds, rel=0.05)


def test_a_change_in_many_small_bursts_is_still_a_new_behaviour(simulate):
    assert behaviours(simulate(long_loop((60, 0.2, 1), (30, 0.2, 3))).run().report()) == [1, 2]


def test_no_change_of_speed_is_reported_while_the_main_burst_keeps_its_own(simulate):
    report = simulate(stages_of((6, {}), (16, {"minor": 2_300_000}), (6, {}))).run().report()
    assert behaviours(report) == [1]
    assert "speed_changed" not in report["warnings"]
