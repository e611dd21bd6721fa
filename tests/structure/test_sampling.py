import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onlinetrace.structure import sampling
from onlinetrace.structure.classify import Catalogue, classify
from onlinetrace.structure.clustering import find_clusters
from onlinetrace.structure.density import ALGORITHMS

COUNTERS = ("instructions", "cycles")


def bursts(wall, rank=0, edge=1, metrics=("duration",), counters=None):
    count = len(wall)
    columns = {
        "wall": np.asarray(wall, float),
        "cpu": np.asarray(wall),
        "slept": np.zeros(count, bool),
        "counters": counters,
        "rank": np.broadcast_to(rank, count),
        "edge": np.broadcast_to(edge, count),
        "weight": np.ones(count),
        "age": np.arange(count)[::-1] * 1e6,
    }
    return columns | {"values": sampling.metric_values(columns, metrics, COUNTERS)}


def label(columns, algorithm="grid", catalogue=None, timed=True):
    sample = sampling.draw(columns, [0], np.random.default_rng(0))
    catalogue = catalogue or Catalogue(columns["values"].shape[1])
    boxes = catalogue.update(find_clusters(sample, columns["wall"].sum(), algorithm, timed))
    return classify(boxes, columns["edge"], columns["values"])


def noisy(lengths, spread=0.01):
    return np.asarray(lengths) * np.random.default_rng(1).lognormal(0, spread, len(lengths))


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(sizes=st.lists(st.integers(0, 3000), min_size=1, max_size=9), seed=st.integers(0, 99))
def test_merged_samples_stand_for_exactly_all_bursts_however_uneven_the_hosts(sizes, seed):
    random = np.random.default_rng(seed)
    hosts = [bursts(random.lognormal(13 + rank / 3, 0.5, size), rank) for rank, size in enumerate(sizes)]
    samples = [sampling.draw(host, [], random) for host in hosts]
    merged = sampling.merge([sampling.merge(samples[:3]), *samples[3:]])
    strata, fraction = sampling.weights(merged)
    assert (strata["count"] * fraction).sum() == pytest.approx(sum(sizes))
    estimate = (strata["count"] * fraction * merged["points"]["wall"]).sum()
    assert estimate == pytest.approx(sum(host["wall"].sum() for host in hosts), rel=0.02)


def test_a_host_is_sampled_in_proportion_to_its_bursts():
    random = np.random.default_rng(0)
    hosts = [bursts(np.full(count, 1e6), rank) for rank, count in enumerate((900, 100))]
    drawn = [sampling.merge([sampling.draw(host, [], random) for host in hosts]) for _ in range(200)]
    assert np.mean([sample["points"]["rank"] for sample in drawn]) == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("ratio", [1.3, 3, 40])
def test_kinds_that_take_turns_are_told_apart(algorithm, ratio):
    labels = label(bursts(noisy(np.resize([1e6, ratio * 1e6], 1000))), algorithm)
    assert set(labels[::2]) | set(labels[1::2]) == {1, 2}
    assert len(set(labels[::2])) == len(set(labels[1::2])) == 1


@pytest.mark.parametrize("ratio", [1.4, 2])
def test_a_change_of_speed_within_a_window_is_one_cluster(ratio):
    assert set(label(bursts(noisy(np.repeat([1e6, ratio * 1e6], 500))))) == {1}


def test_an_id_follows_its_cluster():
    catalogue = Catalogue(2)
    first = label(bursts(noisy(np.resize([1e6, 9e6], 400))), catalogue=catalogue)
    later = label(bursts(noisy(np.resize([1.6e6, 7e6], 400))), catalogue=catalogue)
    assert (first == later).all()


def test_a_cluster_has_its_id_again_after_a_spell_at_another_speed():
    catalogue = Catalogue(2)
    (usual,) = set(label(bursts(noisy([1e6] * 5000)), catalogue=catalogue))
    label(bursts(noisy([2e6] * 200)), catalogue=catalogue)
    assert len(set(label(bursts(noisy(np.resize([1.1e6, 2e6], 200))), catalogue=catalogue))) == 2
    assert set(label(bursts(noisy([1.1e6] * 5000)), catalogue=catalogue)) == {usual}


@pytest.mark.parametrize("straddling", [[], [0.33e6] * 3000 + [1e6] * 500, [0.33e6] * 500 + [1e6] * 3000])
def test_a_cluster_that_moved_away_by_steps_has_its_id_when_it_jumps_back(straddling):
    catalogue = Catalogue(2)
    windows = [[length] * 2000 for length in np.repeat([1e6, 0.5e6, 0.33e6], 10)] + [straddling, [1e6] * 2000]
    ids = [label(bursts(noisy(window)), catalogue=catalogue) for window in windows if window]
    assert set(np.concatenate(ids)) == {1}
    assert set(label(bursts(noisy([3e6] * 2000)), catalogue=catalogue)) == {2}


def test_when_a_cluster_parts_the_larger_part_keeps_its_id():
    catalogue = Catalogue(2)
    (before,) = set(label(bursts(noisy([6e6] * 200)), catalogue=catalogue))
    after = label(bursts(noisy(np.resize([8e6, *[4.3e6] * 7], 80))), catalogue=catalogue)
    assert after[0] != after[1] == before


def test_strays_in_a_spell_do_not_make_two_speeds_take_turns():
    lengths = np.repeat([1.3e6, 1e6], 2000)
    lengths[2000::20] = 1.3e6
    columns = bursts(noisy(lengths))
    columns["age"] = np.random.default_rng(0).permutation(columns["age"])  # the spells overlap on other ranks
    assert len(set(label(columns))) == 1


def test_a_single_hiccup_is_noise():
    assert label(bursts(noisy([1e6] * 500 + [2e8])))[-1] == 0


def test_counters_tell_apart_bursts_of_one_length_and_unread_ones_go_by_duration():
    counters = np.column_stack([noisy(np.resize([3e6, 1e6, 8e6], 900)), np.resize([2e6, 2e6, 9e6], 900)])
    counters[-1] = -1
    columns = bursts(np.resize([1e6, 1e6, 4e6], 900), metrics=("instructions", "ipc"), counters=counters)
    labels = label(columns, timed=False).reshape(-1, 3)
    assert sorted(labels[0]) == [1, 2, 3]
    assert (labels == labels[0]).all()
