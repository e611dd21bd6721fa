"""LAMMPS, through our own exports and through EZTrace."""

import shutil

import pytest
from pytest import approx

import onlinetrace
from tests.imports.made import imported
from tests.support import jobs
from tests.support.running import trace


def lammps():
    return [
        jobs.need("lmp"),
        "-in",
        jobs.WORKLOADS / "lammps-steady.in",
        "-var",
        "cells",
        8,
        "-var",
        "steps",
        200,
        "-log",
        "none",
    ]


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    return trace(tmp_path_factory.mktemp("lammps"), "--full", *lammps())


def traffic(run):
    return run.messages().to_pandas().groupby(["sender", "receiver"])["bytes"].agg(["count", "sum"]).to_dict()


@pytest.mark.parametrize(("format", "file"), [("paraver", "region-1.prv"), ("otf2", "region-1/traces.otf2")])
def test_our_own_exports(live, format, file, tmp_path):
    jobs.run([jobs.CLI, "export", live.folder, "--format", format, "--output", tmp_path / "out"])
    run = imported(tmp_path, tmp_path / "out" / file)
    assert run.report["calls"] == {
        name: call | {"time": approx(call["time"], rel=1e-3, abs=1e-5)}
        for name, call in live.report["calls"].items()
    }
    assert traffic(run) == traffic(onlinetrace.open(live.folder))
    for name in "load_balance", "communication":
        assert run.report["efficiency"][name] == approx(live.report["efficiency"][name], abs=0.001)


def test_eztrace(live, tmp_path):
    jobs.run([*jobs.mpirun(2), jobs.need("eztrace"), "-t", "openmpi", *lammps()], cwd=tmp_path)
    run = imported(tmp_path, next(tmp_path.glob("*/*.otf2")))
    for name in "MPI_Send", "MPI_Irecv", "MPI_Wait", "MPI_Sendrecv", "MPI_Allreduce", "MPI_Bcast":
        assert run.report["calls"][name]["count"] == live.report["calls"][name]["count"]
    # EZTrace records neither a wait's message nor those of MPI_Sendrecv.
    assert run.report["calls"]["MPI_Send"]["bytes_sent"] == live.report["calls"]["MPI_Send"]["bytes_sent"]


@pytest.mark.parametrize("file", ["traces.otf2", "traces.def", "traces/1.evt"])
def test_a_cut_archive_is_refused(live, file, tmp_path):
    jobs.run([jobs.CLI, "export", live.folder, "--format", "otf2", "--output", tmp_path / "out"])
    archive = shutil.move(tmp_path / "out" / "region-1", tmp_path / "cut")
    data = (archive / file).read_bytes()
    (archive / file).write_bytes(data[: len(data) // 3])
    job = jobs.run([jobs.CLI, "import", archive, "--output", tmp_path / "run"], check=False)
    assert job.returncode == 2 and "is cut or damaged in" in job.stderr and "Traceback" not in job.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"out", "cut"}
