"""The matrix again, as a user runs it: through onlinetrace-run, to the report and the names of the sites."""

from collections import Counter
from pathlib import Path

import pytest

import onlinetrace
from tests.recorder.checks import PROGRAMS, commented_truth, written_truth
from tests.support import jobs
from tests.support.mpis import MPIS


def trace(launcher, folder, *command):
    job = jobs.run([*launcher, jobs.RUN, "--output", "run", *command], cwd=folder)
    run = onlinetrace.open(folder / "run")
    assert run.report["state"] == "finished", job.stderr
    return run


def assert_reported(run, source, truths):
    """`truths` has, for each rank, {(call, line): [count, bytes]}."""
    counts, sent = Counter(), Counter()
    for truth in truths:
        for (call, _), (count, size) in truth.items():
            counts[call] += count
            sent[call] += size
    del counts["MPI_Finalize"], sent["MPI_Finalize"]  # the run ends where it begins
    calls = {name: call for name, call in run.report["calls"].items() if name in counts or call["count"]}
    assert Counter({name: call["count"] for name, call in calls.items()}) == counts
    assert Counter({name: call["bytes_sent"] for name, call in calls.items()}) == sent
    named = {
        (site["call"], frame["line"])
        for site in run.sites().to_pylist()
        for frame in [site, *(site["stack"] or [])]
        if Path(frame["file"] or "").name == source.name
    }
    assert named >= {place for truth in truths for place in truth if place[0] != "MPI_Finalize"}


@pytest.mark.parametrize("name", MPIS)
def test_c(name, tmp_path):
    source = PROGRAMS / "every_call.c"
    run = trace(MPIS[name].launcher(2), tmp_path, MPIS[name].build(source, tmp_path, "-w"))
    assert_reported(run, source, [written_truth(tmp_path / f"truth.{rank}") for rank in range(2)])


@pytest.mark.parametrize(("name", "binding"), [("debian-openmpi", "-DF08"), ("debian-mpich", "-DHEADER")])
def test_fortran(name, binding, tmp_path):
    source = PROGRAMS / "ring.F90"
    program = MPIS[name].build(source, tmp_path, binding, "-ffree-line-length-none")
    assert_reported(trace(MPIS[name].launcher(2), tmp_path, program), source, [commented_truth(source)] * 2)


def test_mpi4py(tmp_path):
    source = PROGRAMS / "ring.py"
    assert_reported(
        trace(jobs.mpirun(2), tmp_path, jobs.BIN / "python", source), source, [commented_truth(source)] * 2
    )


def test_threads(tmp_path):
    run = trace(
        jobs.mpirun(1),
        tmp_path,
        "--full",
        jobs.build(PROGRAMS / "traps.c", tmp_path, "-pthread", "-w"),
        "threads",
    )
    assert run.report["calls"]["MPI_Send"]["count"] == 1200
    assert set(run.events()["thread"].to_pylist()) >= {1, 2, 3, 4}


def test_a_counter_can_be_the_clustering_metric(tmp_path):
    (tmp_path / "config.yaml").write_text("counters: [page-faults]\nclustering: {metrics: [page-faults]}\n")
    run = trace(
        jobs.mpirun(1), tmp_path, "--config", "config.yaml", jobs.build(PROGRAMS / "faults.c", tmp_path)
    )
    if "no_counters" in {warning["code"] for warning in run.report["warnings"]}:
        jobs.lacking("perf_event_open")
    faults = [each["counters"]["page-faults"] * each["mean_duration"] for each in run.report["clusters"][:2]]
    # The counter is a rate over the metered bursts, and the duration a mean over all.
    assert sorted(faults) == pytest.approx([4, 100], rel=0.1)
