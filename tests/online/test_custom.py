"""Users' own analyses, and the example programs."""

import pytest

import onlinetrace
from tests.support import jobs
from tests.support.simulation import MS, ring_exchange, spmd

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


def report_with(simulate, entries):
    def body(rank, script):
        for step in range(1000):
            ring_exchange(rank, 6, script, MS, message=100 if step % 4 else 5000)

    return simulate(spmd(6, body), ranks_per_host=2, analyses=entries).run().report()


@pytest.mark.parametrize(
    "fault",
    [
        {"leaf": "1 / 0"},
        {"leaf": "object()"},
        {"leaf": "{(0, 1): 2}"},
        {"merge": "exit(1)"},
        {"root": "float('nan')"},
        {"root": "'x' * 10**7"},
    ],
)
def test_one_that_fails_is_switched_off_and_the_others_go_on(simulate, tmp_path, fault):
    (tmp_path / "faulty.py").write_text(FAULTY.format(**{"leaf": 1, "merge": 1, "root": 1} | fault))
    report = report_with(simulate, (f"{tmp_path}/faulty.py:Faulty", SIZES))
    assert report["warnings"]["analysis_failed"].count("Faulty was switched off") == 1
    assert report["analyses"]["Faulty"] is None
    (site,) = report["analyses"]["MessageSizes"]["sites"]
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


def test_an_analysis_gets_each_bursts_cluster_and_the_runs_own_times(simulate, tmp_path):
    leaf = "{name: window.events[name][window.events['op'] == 'send'][-1:] for name in ('cluster', 'since', 'start')}"
    (tmp_path / "last.py").write_text(FAULTY.format(leaf=leaf, merge="first", root="merged"))

    def late_start(ranks, calls):
        for index, each in enumerate(calls):
            for name in ("start", "end"):
                each.events[name] += 5000 * MS
            calls[index], ranks[index].init_ticks = each._replace(since=5000 * MS), 5000 * MS

    scripts = spmd(2, lambda rank, script: [ring_exchange(rank, 2, script, MS) for _ in range(1000)])
    report = simulate(scripts, prepare=late_start, analyses=(f"{tmp_path}/last.py:Faulty",)).run().report()
    last = {name: values[0] for name, values in report["analyses"]["Faulty"].items()}
    assert last["cluster"] == report["clusters"][0]["id"]
    assert (last["start"], last["start"] - last["since"]) == pytest.approx((1010 * MS, MS), rel=0.05)
