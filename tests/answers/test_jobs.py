"""Real jobs whose answers are known by construction."""

import os
import sys

import pytest

from tests.support.jobs import (
    BY_THE_CLOCK,
    MOST_ALLOWANCE,
    ROOT,
    RUN,
    build,
    mpirun,
    need,
    run,
    start,
    traced,
)
from tests.support.planted import (
    SHAPES,
    SOURCE,
    factors,
    faster_clusters,
    ideal_time,
    names_line,
    own_clock,
    own_work,
    predict,
    report_of,
    timing,
)

pytestmark = BY_THE_CLOCK

ITERATIONS = 200


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(SOURCE, tmp_path_factory.mktemp("planted"))


@pytest.fixture(scope="module")
def planted(program, tmp_path_factory):
    """A run of each shape, made when first asked for: its folder, and its timing by its own clocks."""
    runs = {}

    def run_of(name):
        if name not in runs:
            folder = tmp_path_factory.mktemp(name) / "run"
            command = traced(2, folder, program, name, ITERATIONS, *SHAPES[name].times)
            runs[name] = folder, own_clock(command, env={"BURSTS": str(folder.with_name("bursts"))})
        return runs[name]

    return run_of


def main_region(folder):
    """The region, its length, and the work that the program timed in that span."""
    region = max(report_of(folder)["regions"], key=lambda each: each["coverage"] or 0)
    start, end = region["start"], region["end"]
    return region, end - start, own_work(folder.with_name("bursts"), start, end)


def slowdown(own, name):
    """The share by which other work slowed the program, by its own clock."""
    return min(own.ran * 1000 / (ITERATIONS * SHAPES[name].iteration) - 1, MOST_ALLOWANCE)


@pytest.mark.parametrize("name", SHAPES)
def test_efficiency_agrees_with_the_programs_own_clock(planted, name):
    folder, (ran, worked, _) = planted(name)
    report = report_of(folder)
    found = report["efficiency"]
    assert found["load_balance"] == pytest.approx(worked.mean() / worked.max(), abs=0.02)
    assert found["communication"] == pytest.approx(worked.max() / ran, abs=0.02)
    assert found["serialisation"] * found["transfer"] * found["load_balance"] == pytest.approx(
        found["parallel"]
    )
    assert sum(each["weight"] * each["mean_duration"] for each in report["phases"]) == pytest.approx(
        ran, rel=0.02
    )
    assert report["phases"][0]["weight"] == ITERATIONS


@pytest.mark.parametrize("name", SHAPES)
def test_the_planted_loss_is_found(planted, name):
    folder, own = planted(name)
    (region, length, work), slowed = main_region(folder), slowdown(own, name)
    truth = factors(work.sum(axis=(1, 2)), ideal_time(name, work), length)
    found = {factor: region["efficiency"][factor] for factor in truth}
    assert found == pytest.approx(truth, abs=0.02 + slowed)
    assert abs(region["replay"]["error"]) < 0.01 + slowed
    losses = [each for each in report_of(folder)["verdict"]["losses"] if each["kind"] != "off_cpu"]
    # Time off the CPU takes its part of the blame from each burst, which can reorder them.
    leading = losses[:1] if own.off_cpu < 0.1 else losses
    assert [each["kind"] for each in leading if names_line(each["place"], name)] == [SHAPES[name].loss]


@pytest.mark.parametrize("name", ["late", "polled"])
def test_a_late_sender_is_named(planted, name):
    wait = next(
        each for each in report_of(planted(name)[0])["waiting"] if each["cause"]["state"] == "computing"
    )
    assert (wait["kind"], wait["ranks"], wait["cause"]["ranks"]) == ("late_sender", "1", "0")


def test_only_the_critical_path_is_worth_speeding_up(planted):
    folder, own = planted("path")
    (region, length, work), slowed, report = main_region(folder), slowdown(own, "path"), report_of(folder)
    ideal = ideal_time("path", work)
    path = next(each for each in report["critical_path"] if each["region"] == region["id"])
    first, second, *_ = (site for site in path["sites"] if site["kind"] == "burst")
    assert names_line(first["code"], "path")
    assert names_line(second["code"], "second")
    # On a quiet machine these are 16/24 and 8/24, and 30/24.
    shares = work.max(axis=0).sum(axis=0) / length
    assert [first["share"], second["share"]] == pytest.approx(shares, abs=0.02 + slowed)
    assert path["parallelism"] == pytest.approx(work.sum() / ideal, abs=0.03 + slowed)

    def halved(milliseconds):
        result = predict(folder, *faster_clusters(report, milliseconds, 2))
        main = next(each for each in result["regions"] if each["id"] == region["id"])
        return main["predicted"] / main["measured"]

    assert halved(4) == pytest.approx(1, abs=0.03 + slowed)
    faster = work.copy()
    faster[0, :, 0] /= 2
    saved = (ideal - ideal_time("path", faster)) / length
    # A burst that lost its core may be in no cluster.
    assert halved(16) == pytest.approx(1 - saved, abs=0.03 + slowed + min(own.off_cpu, MOST_ALLOWANCE))


def test_another_process_on_a_ranks_core_is_named_and_no_line_is(program, tmp_path):
    cores = sorted(os.sched_getaffinity(0))
    pinned = [[need("taskset"), "-c", core] for core in (cores[0], cores[-1])]
    rank = [RUN, "--output", tmp_path / "run", program, "imbalance", 100, 20, 16, 5]
    with start([*pinned[0], sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            run([*mpirun(1), *pinned[0], *rank, ":", "-n", 1, *pinned[1], *rank], env={"PACE": "cpu"})
        finally:
            neighbour.kill()
    report = report_of(tmp_path / "run")
    loss = report["verdict"]["losses"][0]
    assert (loss["kind"], loss["place"]) == ("off_cpu", None)
    assert "from rank 0" in loss["text"] or "from ranks 0" in loss["text"]
    assert report["efficiency"]["off_cpu"] > 0.2


def test_k_means_has_the_same_phases_on_other_data(tmp_path):
    found = {}
    for seed in (1, 2):
        command = [sys.executable, ROOT / "examples" / "kmeans.py", "--seed", seed, "--points", 100_000]
        iterations = int(run(traced(2, tmp_path / str(seed), *command)).stdout.split()[0])
        phases = sorted(report_of(tmp_path / str(seed))["phases"], key=lambda each: each["id"])
        assert [each["weight"] for each in phases if each["call"] == "MPI_Allreduce"] == [iterations] * 3
        found[iterations] = [(each["id"], each["call"], each["code"]) for each in phases]
    one, other = found.values()
    assert one == other


def test_a_signature_predicts_a_slower_job(planted, program, tmp_path):
    base, *_ = planted("path")
    command = traced(
        2, tmp_path / "run", "--signature", base, program, "path", ITERATIONS, *SHAPES["path"].times
    )
    result = run(command, env={"TIMES": "40 4 2 8"})
    predicted, ran = report_of(tmp_path / "run")["predicted"], timing(result.stdout).ran
    assert "onlinetrace: predicted run time" in result.stderr
    assert predicted["at"] < ran
    # The job takes twice as long as its base. benchmarks/answers_accuracy.py holds it to 2%.
    assert predicted["time"] == pytest.approx(ran, rel=0.25)


def test_another_command_line_gets_the_reason(planted, program, tmp_path):
    said = run(
        traced(2, tmp_path / "run", "--signature", planted("path")[0], program, "chain", 20, 10)
    ).stderr
    assert "command line has chain where" in said
    assert report_of(tmp_path / "run")["predicted"] is None
