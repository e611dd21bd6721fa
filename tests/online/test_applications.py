"""LAMMPS and GROMACS, as users run them. benchmarks/regions.py measures how soon and how well they settle."""

import re

import pytest

import onlinetrace
from tests.support import jobs
from tests.support.applications import gromacs, lammps
from tests.support.running import trace

pytestmark = pytest.mark.alone

BUDGET = ("--budget", "200kB")


def thermodynamics(output):
    return re.findall(r"^ +\d+(?: +[-\d.e]+){5} *$", output, re.MULTILINE)


def main_region(folder):
    report = onlinetrace.open(folder).report
    assert report["state"] == "finished"
    assert jobs.bytes_under(folder / "trace") <= 200_000
    region = max((r for r in report["regions"] if r["kind"] == "representative"), key=lambda r: r["coverage"])
    assert region["iterations"] >= 1
    return region


@pytest.mark.parametrize("ranks", [2, 8])
def test_lammps_keeps_whole_iterations_and_its_results(tmp_path, ranks):
    traced = trace(tmp_path, *BUDGET, *lammps(400), ranks=ranks)
    region = main_region(traced.folder)
    assert region["ranks"] == ranks
    messages = onlinetrace.open(traced.folder).messages(region["id"]).to_pandas()
    assert not messages["crosses_edge"].any()
    assert (messages["bytes"] == messages["bytes_received"]).all()
    plain = jobs.run([*jobs.mpirun(ranks), *lammps(400)])
    assert thermodynamics(traced.printed) == thermodynamics(plain.stdout) != []


def test_gromacs_keeps_whole_iterations(tmp_path):
    gromacs(tmp_path, 600, 2, "-ntomp", 1, tracer=BUDGET)
    assert main_region(tmp_path / "run")["ranks"] == 2
