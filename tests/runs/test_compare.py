import numpy as np
import pytest
from pytest import approx

from onlinetrace.runs.compare import compare, is_slower
from tests.runs.synthetic import KERNELS, Kernel, context, drift, make, slowed


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize("build", [0, 1, 2, 7])
def test_a_slowed_cluster_is_named_although_ids_and_lines_now_belong_to_other_calls(build):
    result = compare(make(), make(slowed(KERNELS, 1, 1.2), build=build))
    first, *others = result["clusters"]
    assert (first["a"]["ids"], first["b"]["ids"], first["different"]) == ([2], [2], True)
    assert first["change"] == approx(0.2)
    assert [(row["change"], row["different"]) for row in others] == [(approx(0), False)] * 2
    assert result["speedup"] == approx(10.3 / 11.3)
    assert result["different"] and result["fair"] and not result["warnings"]
    assert result["other"] == approx(0, abs=1e-9)
    assert [row["gap"] for row in result["phases"]] == approx([1, 0, 0])


def test_code_without_names_is_matched_by_its_calls():
    a, b = make(), make(slowed(KERNELS, 0, 1.5), build=3)
    for site in [*a.sites.values(), *b.sites.values()]:
        site.update(file=None, line=None, function=None)
    assert [row["change"] for row in compare(a, b)["clusters"]] == approx([0.5, 0, 0])


def test_new_code_is_shown_as_new():
    result = compare(make(), make([*KERNELS, Kernel(0.004, "MPI_Bcast", "output")], build=1))
    assert (result["clusters"][0]["a"], result["clusters"][0]["gap"]) == (None, approx(4))
    assert (result["calls"][0]["call"], result["calls"][0]["a"]) == ("MPI_Bcast", None)
    assert sum(row["gap"] for row in result["clusters"]) == approx(4)


def split(run, durations):
    """Make the second kernel two clusters between the same two calls."""
    whole = run.report["clusters"].pop(1)
    for number, duration in enumerate(durations, 7):
        run.report["clusters"].append(whole | {"id": number, "count": 1000, "mean_duration": duration})
    return run


def test_two_clusters_between_the_same_calls_are_told_apart():
    a, b = split(make(), [0.002, 0.008]), split(make(slowed(KERNELS, 1, 1.04)), [0.008, 0.0024])
    first = compare(a, b)["clusters"][0]
    assert (first["a"]["ids"], first["b"]["ids"], first["change"]) == ([7], [8], approx(0.2))


def test_a_cluster_that_split_in_one_run_is_compared_whole():
    rows = compare(make(), split(make(), [0.004, 0.006]))["clusters"]
    assert [row["change"] for row in rows] == approx([0, 0, 0])


@pytest.mark.parametrize(("windows", "memory"), [(4, 0.5), (10, 0), (10, 0.8), (40, 0.9), (100, 0.97)])
def test_runs_of_one_program_are_rarely_called_different_on_a_drifting_machine(windows, memory):
    random = np.random.default_rng(1)
    pairs = [[make(speeds=drift(random, windows, 0.08, memory)) for _ in "ab"] for _ in range(200)]
    assert np.mean([compare(*pair)["different"] for pair in pairs]) <= 0.1


def test_a_real_difference_stands_out_from_moderate_noise():
    random = np.random.default_rng(2)
    pairs = [[make(speeds=np.multiply(drift(random, 20, 0.03, 0.5), k)) for k in (1, 1.1)] for _ in range(50)]
    assert np.mean([compare(*pair)["different"] for pair in pairs]) >= 0.8


@pytest.mark.parametrize(("speed_only", "noisy"), [(False, False), (True, True)])
def test_other_work_is_not_noise_but_another_speed_is(speed_only, noisy):
    stages = [{"start": 0, "behaviour": 1}, {"start": 5.2, "behaviour": 2, "speed_only": speed_only}]
    low, high = compare(*(make(speeds=[1] * 5 + [2] * 5, stages=stages) for _ in "ab"))["interval"]
    assert (high / low > 1.2) == noisy


def test_a_slow_start_neither_hides_a_change_nor_alters_its_size():
    result = compare(make(speeds=[2] + [1] * 19), make(slowed(KERNELS, 1, 1.2), [2.5] + [1] * 19))
    assert (result["clusters"][0]["change"], result["different"]) == (approx(0.2), True)
    assert compare(make(speeds=[2, 1, 1, 1, 1]), make(speeds=[2.3, 1, 1, 1, 1]))["different"] is False


def test_no_cluster_is_blamed_for_a_change_that_all_share_and_noise_explains():
    def found(kernels):
        result = compare(make(speeds=[3] + [1] * 9), make(kernels, speeds=[3] + [1] * 9))
        return result["different"], [row["different"] for row in result["clusters"]]

    assert found([k._replace(duration=k.duration * 1.04) for k in KERNELS]) == (False, [False] * 3)
    assert found(slowed(KERNELS, 0, 1.1)) == (False, [True, False, False])


def test_short_runs_get_no_interval_and_are_gated_on_their_times():
    result = compare(make(speeds=[1, 1]), make(speeds=[1.2, 1.2]))
    assert (result["interval"], result["different"], codes(result)) == (None, None, ["no_interval"])
    assert is_slower(result, 0.05) and not is_slower(result, 0.25)


def test_repeats_widen_the_interval():
    a, b = make(), make(speeds=[1.1] * 10)
    assert compare(a, b)["different"]
    result = compare(a, b, [make(speeds=[speed] * 10) for speed in (0.9, 1, 1.1, 1.2)])
    assert (result["different"], codes(result)) == (False, ["no_model"])


def test_other_work_and_other_programs_are_pointed_out():
    assert codes(compare(make(), make(steps=50))) == ["work_differs"]
    assert codes(compare(make(), make([Kernel(0.01, "MPI_Send")]))) == ["programs_differ"]


BUSY = {"other_traffic": 6e6, "traffic": 1e7, "stalls": 900}


@pytest.mark.parametrize(
    ("a", "b", "fair", "reason"),
    [
        ({}, {"cpu_wait": 0.02}, True, "same degree"),
        (BUSY, BUSY, True, "same degree"),
        ({}, {"cpu_wait": 0.4}, False, "B's ranks waited for a CPU 40%"),
        ({"steal": 0.2}, {}, False, "20% of the CPU time during A"),
        ({}, BUSY, False, "B shared its links with 6 MB/s"),
        ({}, BUSY | {"stalls": 0}, True, "same degree"),
        ({"stalls_per_byte": 1e-9}, {"stalls_per_byte": 1e-7}, True, "same degree"),
        ({"retransmits": 0.001}, {"retransmits": 0.05}, False, "B met a congested network"),
        (
            {"network": "infiniband", "stalls_per_byte": 0.5},
            {"network": "infiniband", "stalls_per_byte": 0.01},
            False,
            "A met a congested network",
        ),
        ({"other_traffic": None}, BUSY, None, "A has no network counters"),
        ({}, {"cpu_wait": None}, None, "B has no record"),
    ],
)
def test_fairness(a, b, fair, reason):
    result = compare(make(hosts=2, context=context(**a)), make(hosts=2, context=context(**b)))
    assert result["fair"] is fair and reason in result["reason"]


@pytest.mark.parametrize(
    ("change", "fair"),
    [
        ({"ranks": 4}, False),
        ({"hosts": 2}, False),
        ({"state": "interrupted"}, False),
        ({"missing_ranks": 1}, None),
        ({"context": None}, None),
        ({"context": context(**BUSY)}, True),  # one host does not use the network
    ],
)
def test_fairness_of_the_set_up(change, fair):
    assert compare(make(), make(**change))["fair"] is fair
