"""LAMMPS and GROMACS, as users run them, on small inputs."""

import re

import pytest

import onlinetrace
from tests.support import jobs


def lammps(name, steps):
    sizes = ["-var", "steps", steps, "-var", "cells", 10]
    return [jobs.need("lmp"), "-in", jobs.WORKLOADS / f"lammps-{name}.in", "-log", "none", *sizes]


def thermodynamics(output):
    return re.findall(r"^ +\d+(?: +[-\d.e]+){5} *$", output, re.MULTILINE)


def stable_region(folder):
    report = onlinetrace.open(folder).report
    assert report["state"] == "finished"
    assert jobs.bytes_under(folder / "trace") <= 200_000
    region = max((r for r in report["regions"] if r["kind"] == "representative"), key=lambda r: r["coverage"])
    assert region["stable"]
    assert region["first_kept"] < report["elapsed"]
    assert region["iterations"] >= 1
    return region


@pytest.mark.parametrize("ranks", [2, 8])
def test_lammps_keeps_a_stable_region_and_its_results(tmp_path, ranks):
    application = lammps("steady", 4000)
    traced = jobs.run(jobs.traced(ranks, tmp_path / "run", "--budget", "200kB", *application))
    region = stable_region(tmp_path / "run")
    assert region["ranks"] == ranks
    messages = onlinetrace.open(tmp_path / "run").messages(region["id"]).to_pandas()
    assert not messages["crosses_edge"].any()
    assert (messages["bytes"] == messages["bytes_received"]).all()
    plain = jobs.run([*jobs.mpirun(ranks), *lammps("steady", 1000)])
    assert thermodynamics(traced.stdout)[:2] == thermodynamics(plain.stdout) != []


def test_gromacs_keeps_a_stable_region(tmp_path):
    jobs.need("gmx")
    jobs.run(["sh", jobs.WORKLOADS / "gromacs-water.sh", 2000], cwd=tmp_path)
    mdrun = [jobs.need("gmx_mpi"), "mdrun", "-s", "water.tpr", "-ntomp", 1, "-nobackup"]
    jobs.run(jobs.traced(2, tmp_path / "run", "--budget", "200kB", *mdrun), cwd=tmp_path)
    stable_region(tmp_path / "run")
