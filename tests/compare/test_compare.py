from itertools import pairwise

import numpy as np
import pytest
from msgspec.structs import replace
from pytest import approx

from onlinetrace.compare import two_runs
from onlinetrace.compare.gate import is_slower
from onlinetrace.model.site_names import FrameName
from onlinetrace.report.across.compare import sections
from onlinetrace.report.wording.across import sentences
from tests.compare.synthetic import KERNELS, Kernel, context, drift, make, slowed


def compare(a, b, history=None):
    return two_runs.compare([a], [b], history)


def repeats(kernels=KERNELS, count=3, **options):
    """On a machine whose speed hardly differs between runs."""
    return [make(kernels, [1 + 0.001 * (number - count // 2)] * 10, **options) for number in range(count)]


def codes(result):
    return [warning.code for warning in result.warnings]


@pytest.mark.parametrize("build", [0, 1, 2, 7])
def test_a_slowed_cluster_is_named_although_ids_and_lines_now_belong_to_other_calls(build):
    result = two_runs.compare(repeats(), repeats(slowed(KERNELS, 1, 1.2), build=build))
    first, *others = result.clusters
    assert (first.a.ids, first.b.ids, first.different) == ([2], [2], True)
    assert first.change == approx(0.2)
    assert [(row.change, row.different) for row in others] == [(approx(0), False)] * 2
    assert result.speedup == approx(10.3 / 11.3)
    assert result.different and result.fair and not result.warnings
    assert result.other == approx(0, abs=1e-9)
    assert [row.gap for row in result.phases] == approx([1, 0, 0])


def test_code_without_names_is_matched_by_its_calls():
    a, b = make(), make(slowed(KERNELS, 0, 1.5), build=3)
    for site in [*a.sites.values(), *b.sites.values()]:
        site.file = site.line = site.function = None
    assert [row.change for row in compare(a, b).clusters] == approx([0.5, 0, 0])


@pytest.mark.parametrize("build", [0, 7])
def test_calls_through_one_helper_are_one_site_against_a_run_without_stacks(build):
    old = make([Kernel(0.002), Kernel(0.003, "MPI_Barrier")], build=build)
    new = make([Kernel(0.001), Kernel(0.003, "MPI_Barrier"), Kernel(0.001)])
    helper, barrier, dispatch = (
        FrameName(code=f"app.c:{at}", file="app.c", function="main", module="app", offset=at)
        for at in (10, 20, 50)
    )
    for site, inner in zip(new.sites, ([helper, dispatch], [barrier], [helper, dispatch]), strict=True):
        new.sites[site].stack = [*inner, FrameName(code=f"main.c:{site}", module="app", offset=site)]
    for rows, counts in (compare(old, new).calls, [1000, 2000]), (compare(new, old).calls, [2000, 1000]):
        by_call = {row.call: [row.a.count, row.b.count] for row in rows}
        assert (len(rows), by_call) == (2, {"MPI_Allreduce": counts, "MPI_Barrier": [1000, 1000]})


def test_new_code_is_shown_as_new():
    result = compare(make(), make([*KERNELS, Kernel(0.004, "MPI_Bcast", "output")], build=1))
    assert (result.clusters[0].a, result.clusters[0].gap) == (None, approx(4))
    assert (result.calls[0].call, result.calls[0].a) == ("MPI_Bcast", None)
    assert sum(row.gap for row in result.clusters) == approx(4)


def split(run, durations):
    """Make the second kernel two clusters between the same two calls."""
    whole = run.report.clusters.pop(1)
    for number, duration in enumerate(durations, 7):
        run.report.clusters.append(replace(whole, id=number, count=1000, mean_duration=duration))
    return run


def test_two_clusters_between_the_same_calls_are_told_apart():
    a, b = split(make(), [0.002, 0.008]), split(make(slowed(KERNELS, 1, 1.04)), [0.008, 0.0024])
    first = compare(a, b).clusters[0]
    assert (first.a.ids, first.b.ids, first.change) == ([7], [8], approx(0.2))


def test_a_cluster_that_split_in_one_run_is_compared_whole():
    rows = compare(make(), split(make(), [0.004, 0.006])).clusters
    assert [row.change for row in rows] == approx([0, 0, 0])


@pytest.mark.parametrize(("windows", "memory"), [(4, 0.5), (10, 0), (10, 0.8), (40, 0.9), (100, 0.97)])
def test_a_drifting_machine_mostly_explains_the_gap_in_a_pair(windows, memory):
    random = np.random.default_rng(1)
    pairs = [[make(speeds=drift(random, windows, 0.08, memory)) for _ in "ab"] for _ in range(200)]
    assert np.mean([is_slower(compare(*pair), -1) for pair in pairs]) <= 1 / 8


def test_a_real_difference_stands_out_from_moderate_noise():
    random = np.random.default_rng(2)
    pairs = [[make(speeds=np.multiply(drift(random, 20, 0.03, 0.5), k)) for k in (1, 1.1)] for _ in range(50)]
    assert np.mean([is_slower(compare(*pair), 0) for pair in pairs]) >= 0.8


def test_a_programs_own_changes_of_pace_cancel():
    pace = 1 + 5 * np.abs(np.cos(np.linspace(0, 7, 40)))
    result = compare(make(speeds=pace), make(speeds=1.1 * pace))
    assert is_slower(result, 0.05)
    assert is_slower(compare(make(speeds=pace), make(speeds=1.035 * pace)), 0)


@pytest.mark.parametrize("slow", [2, 10, 20, 30])
def test_a_change_in_one_part_of_the_run_is_not_noise(slow):
    random = np.random.default_rng(3)
    a, b = (np.array(drift(random, 40, 0.02, 0)) for _ in "ab")
    b[5 : 5 + slow] += 12 / slow

    def staged(speeds):
        spans = pairwise([0, 5, 5 + slow, 40])
        times = [0, *1.03 * speeds.cumsum()]
        return make(
            speeds=speeds, stages=[{"start": times[i], "end": times[j], "behaviour": i} for i, j in spans]
        )

    assert is_slower(compare(staged(a), staged(b)), 0.05)


@pytest.mark.parametrize(("cpu_wait", "slower"), [(0.04, False), (0.2, True)])
def test_a_slight_disturbance_is_no_slowdown_but_an_unfair_comparison_still_fails(cpu_wait, slower):
    calm = make(breakdown={"off_cpu": 0})
    disturbed = make(
        speeds=[1.08] * 10, breakdown={"off_cpu": 0.08 / 1.08}, context=context(cpu_wait=cpu_wait)
    )
    assert is_slower(compare(calm, disturbed), 0.05) == slower


def test_repeats_decide_what_one_pair_cannot():
    random = np.random.default_rng(4)
    a, b = ([make(speeds=k * np.array(drift(random, 20, 0.1, 0.5))) for _ in range(12)] for k in (1, 1.08))
    assert not compare(a[0], b[0]).different
    result = two_runs.compare(a, b)
    assert result.different and result.interval[0] < 1 / 1.08 < result.interval[1]
    assert (result.a.repeats, result.a.elapsed) == (
        12,
        approx(np.mean([run.elapsed for run in a])),
    )


def test_a_call_is_compared_place_by_place():
    slower = [KERNELS[0], KERNELS[1]._replace(wait=4e-4), KERNELS[2]]
    first = compare(make(), make(slower)).calls[0]
    assert (first.call, first.code) == ("MPI_Allreduce", "app.c:20")
    assert (first.a.time, first.b.time) == approx((0.1, 0.4))


def test_a_slow_start_neither_hides_a_change_nor_alters_its_size():
    result = compare(make(speeds=[2] + [1] * 19), make(slowed(KERNELS, 1, 1.2), [2.5] + [1] * 19))
    assert (result.clusters[0].change, is_slower(result, 0.05)) == (approx(0.2), True)
    assert compare(make(speeds=[2, 1, 1, 1, 1]), make(speeds=[2.3, 1, 1, 1, 1])).different is False


def test_no_cluster_is_blamed_for_a_change_that_all_share_and_noise_explains():
    def found(kernels):
        history = [make(speeds=[speed] * 10) for speed in (0.96, 1, 1.04)]
        result = compare(make(), make(kernels), history)
        return result.different, [row.different for row in result.clusters]

    assert found([k._replace(duration=k.duration * 1.04) for k in KERNELS]) == (False, [False] * 3)
    assert found(slowed(KERNELS, 0, 1.5)) == (False, [True, False, False])


def test_short_runs_get_no_interval_and_are_gated_on_their_times():
    result = compare(make(speeds=[1, 1]), make(speeds=[1.2, 1.2]))
    assert (result.interval, result.different, codes(result)) == (None, None, ["no_interval"])
    assert is_slower(result, 0.05) and not is_slower(result, 0.25)


def test_repeats_widen_the_interval():
    a, b = make(), make(speeds=[1.1] * 10)
    assert is_slower(compare(a, b), 0.05)
    result = compare(a, b, [make(speeds=[speed] * 10) for speed in (0.9, 1, 1.1, 1.2)])
    assert (result.different, codes(result)) == (False, ["no_model"])


@pytest.mark.parametrize(
    ("first", "second", "earlier", "different", "repeated"),
    [
        (1, 1, 0, None, False),
        (2, 2, 2, None, False),
        (3, 1, 0, True, False),
        (3, 3, 0, True, True),
        (1, 1, 3, True, True),
    ],
)
def test_only_repeats_give_an_interval_or_a_difference(first, second, earlier, different, repeated):
    a, b, history = repeats(count=first), repeats(slowed(KERNELS, 1, 1.6), second), repeats(count=earlier)
    result = two_runs.compare(a, b, history)
    text = str(sections(result))
    assert result.repeated == repeated and is_slower(result, 0.05)
    for part in result, result.clusters[0]:
        assert (part.different, bool(part.interval)) == (different, bool(different))
    assert ("95% interval" in text) == bool(different) != ("noise between runs is not known" in text)
    assert "changed most is cluster 2" in text


@pytest.mark.parametrize(("first", "second", "most"), [(1, 1, 0), (2, 2, 0), (3, 1, 0.08), (4, 4, 0.08)])
def test_unchanged_runs_differ_no_more_often_than_the_interval_allows(first, second, most):
    """Each run is steady, at a speed of its own in each kernel. Of 250 fair tries at 5%, over 8% is rare."""
    random = np.random.default_rng(5)

    def runs(count):
        speeds = np.exp(random.normal(0, 0.05, (count, 1)) + random.normal(0, 0.05, (count, len(KERNELS))))
        return [
            make([k._replace(duration=k.duration * s) for k, s in zip(KERNELS, of_run, strict=True)])
            for of_run in speeds
        ]

    results = [two_runs.compare(runs(first), runs(second)) for _ in range(250 if most else 30)]
    assert np.mean([bool(result.different) for result in results]) <= most
    assert np.mean([bool(row.different) for result in results for row in result.clusters]) <= most


def test_other_work_and_other_programs_are_pointed_out():
    assert codes(compare(make(), make(steps=50))) == ["work_differs"]
    result = compare(make(), make([Kernel(0.01, "MPI_Send")]))
    assert (codes(result), result.speedup, result.different) == (["programs_differ"], None, None)


@pytest.mark.parametrize(("steps", "found"), [(100, []), (70, ["programs_differ"])])
def test_a_program_under_another_name_must_do_the_same(steps, found):
    renamed = make(steps=steps, build=1)
    for site in renamed.sites.values():
        site.file, site.module = "/other.c", "other"
    assert codes(compare(make(), renamed)) == found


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
    assert result.fair is fair and reason in sentences(result.reason)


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
    assert compare(make(), make(**change)).fair is fair
