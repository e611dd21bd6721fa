"""Programs and roles within one job."""

import re

import pytest
from pytest import approx

import onlinetrace
from tests.support import jobs
from tests.support.running import trace

pytestmark = jobs.BY_THE_CLOCK


@pytest.fixture(scope="module")
def coupled(programs, tmp_path_factory):
    return jobs.build(programs / "coupled.c", tmp_path_factory.mktemp("coupled"))


def test_an_idle_server_is_no_loss(coupled, tmp_path):
    _, report, own = trace(tmp_path, coupled, 200, 20, ranks=4)
    model, server = report["groups"]
    assert [(each["ranks"], each["role"]) for each in (model, server)] == [
        ("0-2", "compute"),
        ("3", "service"),
    ]
    assert min(model["efficiency"]["parallel"], report["efficiency"]["parallel"]) > 0.95
    assert server["efficiency"]["parallel"] == approx(20 * 0.02 / float(own), abs=0.02)
    assert [sum(each["breakdown"].values()) for each in (report, model, server)] == approx([1] * 3)
    assert all(loss["gain"] < 0.03 for loss in report["verdict"]["losses"] if loss["kind"] == "imbalance")


def test_a_slow_server_is_the_first_loss(coupled, tmp_path):
    """It takes 500 ms for every 200 ms of the model, and begins after the first 200."""
    _, report, own = trace(tmp_path, coupled, 120, 500, ranks=4)
    verdict = report["verdict"]
    assert "the largest loss is the service rank 3 being late" in verdict["sentence"]
    assert verdict["losses"][0]["gain"] == approx(1 - float(own) / (float(own) / 12 + 12 * 0.5), abs=0.06)


def test_the_programs_of_one_launch_and_the_ranks_to_move(programs, tmp_path):
    ocean = jobs.build(programs / "component.c", tmp_path).rename(tmp_path / "ocean")
    air = jobs.build(programs / "component.c", tmp_path).rename(tmp_path / "air")
    tracer = [jobs.RUN, "--output", tmp_path / "run"]
    jobs.run([*jobs.mpirun(3), *tracer, ocean, 100, 15, ":", "-n", 1, *tracer, air, 100, 45])
    report = onlinetrace.open(tmp_path / "run").report
    assert [
        (each["ranks"], each["program"], each["role"], each["better_size"]) for each in report["groups"]
    ] == [
        ("0-2", "ocean", "compute", 1),
        ("3", "air", "compute", 3),
    ]
    assert [each["efficiency"]["parallel"] for each in report["groups"]] == approx([1 / 9, 1], abs=0.04)
    assert "Moving 2 ranks from the group of ranks 0-2 to that of rank 3" in str(report["verdict"]["losses"])


def gromacs(folder, ranks, *options):
    """The report, and the wall time of each row of GROMACS's own table."""
    jobs.need("gmx")
    jobs.run(["sh", jobs.WORKLOADS / "gromacs-water.sh", 1000], cwd=folder)
    mdrun = [jobs.need("gmx_mpi"), "mdrun", "-s", "water.tpr", "-notunepme", *options]
    report = trace(folder, *mdrun, ranks=ranks, env={"OMPI_MCA_hwloc_base_binding_policy": "none"}).report
    rows = re.findall(
        r"^ (\S.{20}) [ \d]*?(\d+\.\d+) +\d+\.\d+ +\d+\.\d$", (folder / "md.log").read_text(), re.MULTILINE
    )
    return report, {name.strip(" *"): float(time) for name, time in rows}


def test_gromacs_with_a_rank_for_pme(tmp_path):
    report, log = gromacs(tmp_path, 2, "-ntomp", 1, "-npme", 1)
    assert [(group["ranks"], group["role"]) for group in report["groups"]] == [
        ("0", "compute"),
        ("1", "compute"),
    ]
    waits = [log["Send X to PME"] + log["Wait + Recv. PME F"], log["PME wait for PP"]]
    for group, waited in zip(report["groups"], waits, strict=True):
        assert 1 - group["efficiency"]["parallel"] == approx(waited / report["elapsed"], abs=0.03)


def test_gromacs_with_two_threads(tmp_path):
    """Its force kernel is one parallel region in each step, and the neighbour search's pruning another."""
    report, log = gromacs(tmp_path, 1, "-ntomp", 2)
    regions = report["openmp"]["regions"]
    assert (report["openmp"]["threads"], regions[0]["count"]) == (2, 1001)
    assert regions[0]["time"] / log["Total"] == approx(log["Force"] / log["Total"], abs=0.03)
