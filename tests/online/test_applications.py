"""LAMMPS and GROMACS, as users run them, on small inputs."""

import re

import pytest

import onlinetrace
from tests.support import jobs

pytestmark = jobs.BY_THE_CLOCK

# On full cores the first region takes about 5 s. So the applications run for a time, however fast the machine is.
SECONDS = 12


def lammps(script, steps):
    return [jobs.need("lmp"), "-in", script, "-log", "none", "-var", "steps", steps, "-var", "cells", 10]


def thermodynamics(output):
    return re.findall(r"^ +\d+(?: +[-\d.e]+){5} *$", output, re.MULTILINE)


def stable_region(folder, ran):
    """`ran` is how long the application's main loop took, by its own clock."""
    report = onlinetrace.open(folder).report
    assert report["state"] == "finished"
    assert jobs.bytes_under(folder / "trace") <= 200_000
    region = max((r for r in report["regions"] if r["kind"] == "representative"), key=lambda r: r["coverage"])
    assert region["stable"]
    assert region["first_kept"] < ran
    assert region["iterations"] >= 1
    return region


@pytest.mark.parametrize("ranks", [2, 8])
def test_lammps_keeps_a_stable_region_and_its_results(tmp_path, ranks):
    steady, timed = jobs.WORKLOADS / "lammps-steady.in", tmp_path / "timed.in"
    timed.write_text(f"timer timeout {SECONDS} every 20\n{steady.read_text()}")
    application = lammps(timed, 10**7)
    traced = jobs.run(jobs.traced(ranks, tmp_path / "run", "--budget", "200kB", *application))
    region = stable_region(tmp_path / "run", float(re.search(r"Loop time of (\S+)", traced.stdout)[1]))
    assert region["ranks"] == ranks
    messages = onlinetrace.open(tmp_path / "run").messages(region["id"]).to_pandas()
    assert not messages["crosses_edge"].any()
    assert (messages["bytes"] == messages["bytes_received"]).all()
    plain = jobs.run([*jobs.mpirun(ranks), *lammps(steady, 1000)])
    assert thermodynamics(traced.stdout)[:2] == thermodynamics(plain.stdout) != []


def test_gromacs_keeps_a_stable_region(tmp_path):
    jobs.need("gmx")
    jobs.run(["sh", jobs.WORKLOADS / "gromacs-water.sh", 2000], cwd=tmp_path)
    mdrun = [jobs.need("gmx_mpi"), "mdrun", "-s", "water.tpr", "-ntomp", 1, "-nobackup"]
    mdrun += ["-nsteps", -1, "-maxh", SECONDS / 3600]
    said = jobs.run(jobs.traced(2, tmp_path / "run", "--budget", "200kB", *mdrun), cwd=tmp_path).stderr
    stable_region(tmp_path / "run", float(re.search(r"Time: +\S+ +(\S+)", said)[1]))
