"""Programs and roles within one real job. test_roles.py has their figures, on a fake clock."""

import pytest
from pytest import approx

import onlinetrace
from tests.support import jobs
from tests.support.applications import gromacs
from tests.support.running import trace

pytestmark = pytest.mark.alone

GROMACS_STEPS = 200


def test_a_rank_that_only_takes_data_in_is_a_server(programs, tmp_path):
    report = trace(tmp_path, jobs.build(programs / "coupled.c", tmp_path), 60, 20, ranks=4).report
    model, server = report["groups"]
    assert [(each["ranks"], each["role"]) for each in (model, server)] == [
        ("0-2", "compute"),
        ("3", "service"),
    ]
    assert report["efficiency"]["parallel"] == approx(model["efficiency"]["parallel"])
    assert [sum(each["breakdown"].values()) for each in (report, model, server)] == approx([1] * 3)


def test_the_programs_of_one_launch_are_groups(programs, tmp_path):
    ocean = jobs.build(programs / "component.c", tmp_path).rename(tmp_path / "ocean")
    air = jobs.build(programs / "component.c", tmp_path).rename(tmp_path / "air")
    tracer = [jobs.RUN, "--output", tmp_path / "run"]
    jobs.run([*jobs.mpirun(3), *tracer, ocean, 20, 15, ":", "-n", 1, *tracer, air, 20, 45])
    report = onlinetrace.open(tmp_path / "run").report
    assert [(group["ranks"], group["program"], group["role"]) for group in report["groups"]] == [
        ("0-2", "ocean", "compute"),
        ("3", "air", "compute"),
    ]


def test_gromacs_with_a_rank_for_pme(tmp_path):
    report, _ = gromacs(tmp_path, GROMACS_STEPS, 2, "-ntomp", 1, "-npme", 1)
    assert [(group["ranks"], group["role"]) for group in report["groups"]] == [
        ("0", "compute"),
        ("1", "compute"),
    ]


def test_gromacs_with_two_threads(tmp_path):
    """Its force kernel is one parallel region in each step, which its own timer of that name encloses."""
    report, timers = gromacs(tmp_path, GROMACS_STEPS, 1, "-ntomp", 2, OMP_WAIT_POLICY="passive")
    force = max(report["openmp"]["regions"], key=lambda region: region["useful"])
    assert (report["openmp"]["threads"], force["count"]) == (2, GROMACS_STEPS + 1)
    assert timers["Force"] / 2 < force["time"] < timers["Force"] + 0.001  # it rounds to that
