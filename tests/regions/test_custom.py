"""Users' own analyses, and the example programs."""

import pytest

import onlinetrace
from onlinetrace.analyses import watchers
from onlinetrace.analyses.watcher import View
from onlinetrace.job import Job
from tests.support import jobs
from tests.support.simulation import MS, SECOND, ring_exchange, spmd

EXAMPLES = jobs.ROOT / "examples"
SIZES = f"{EXAMPLES}/message_sizes.py:MessageSizes"
FAULTY = """
import onlinetrace

class Faulty(onlinetrace.Analysis):
    def leaf(self, window):
        return {leaf}
    def merge(self, first, second):
        return {merge}
    def root(self, merged, site):
        return {root}
"""


def findings(simulate, tmp_path, entries):
    def body(rank, script):
        for step in range(1000):
            ring_exchange(rank, 6, script, MS, message=100 if step % 4 else 5000)

    job = simulate(spmd(6, body), ranks_per_host=2, analyses=entries)
    root = watchers.Watchers(Job(key="k", size=6, command=["app"], cwd=tmp_path, config=job.observer.config))
    for until in (SECOND // 2, 2 * SECOND):
        job.advance(until)
        merged = job.ask("watch", {"names": ["custom"], "entries": root.custom.entries})
        root.root(merged, View(until / 1e9, 0, True, job.observer.sites))
    return root.findings["custom"]


@pytest.mark.parametrize(
    "fault",
    [
        {"leaf": "1 / 0"},
        {"leaf": "object()"},
        {"merge": "exit(1)"},
        {"root": "float('nan')"},
        {"root": "'x' * 10**7"},
    ],
)
def test_one_that_fails_is_switched_off_and_the_others_go_on(simulate, tmp_path, fault):
    (tmp_path / "faulty.py").write_text(FAULTY.format(**{"leaf": 1, "merge": 1, "root": 1} | fault))
    found = findings(simulate, tmp_path, (f"{tmp_path}/faulty.py:Faulty", SIZES))
    assert found.warnings["analysis_failed"].count("Faulty was switched off") == 1
    assert found.fields["analyses"]["Faulty"] is None
    (site,) = found.fields["analyses"]["MessageSizes"]["sites"]
    assert site == {"call": "MPI_Send", "code": "app.py:10", "up_to_bytes": {"128": 4500, "8192": 1500}}


def test_the_example_analysis_on_the_example_program(tmp_path):
    (tmp_path / "sizes.yaml").write_text(f"analyses: ['{SIZES}']")
    heat = jobs.build(EXAMPLES / "heat.c", tmp_path)
    result = jobs.run(jobs.traced(2, tmp_path / "run", "--config", tmp_path / "sizes.yaml", heat, 2))
    sizes = onlinetrace.open(tmp_path / "run").report["analyses"]["MessageSizes"]
    assert sizes["complete"]
    assert [site["up_to_bytes"] for site in sizes["sites"]] == [{"8": int(result.stdout.split()[0])}] * 2


def test_the_fortran_example(tmp_path):
    jobs.need("gfortran")
    jobs.run([jobs.need("mpifort"), "-g", "-O2", "-o", "pi", EXAMPLES / "pi.f90"], cwd=tmp_path)
    result = jobs.run(jobs.traced(2, tmp_path / "run", tmp_path / "pi", 50))
    assert "3.14159" in result.stdout
    assert onlinetrace.open(tmp_path / "run").report["calls"]["MPI_Bcast"]["count"] == 100
