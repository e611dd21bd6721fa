"""configs/always-on.yaml keeps a whole run folder under 100 kB."""

import pytest

import onlinetrace
from onlinetrace import config_file
from tests.support import jobs
from tests.support.running import ask, trace
from tests.support.simulation import MS, Simulation, spmd

CONFIG = jobs.ROOT / "configs" / "always-on.yaml"


@pytest.mark.alone
def test_lammps_leaves_under_100_kb_that_every_command_reads(tmp_path):
    script = tmp_path / "timed.in"
    script.write_text(f"timer timeout 5 every 20\n{(jobs.WORKLOADS / 'lammps-steady.in').read_text()}")
    words = [jobs.need("lmp"), "-in", script, "-log", "none", "-var", "steps", 10**7, "-var", "cells", 8]
    folder, report, _ = trace(tmp_path, "--config", CONFIG, *words)
    assert jobs.bytes_under(folder) < 100_000
    assert report["state"] == "finished" and report["verdict"] and report["functions"]
    assert ask("predict", folder, "--compute", "2")["speedup"] > 1
    assert ask("jobs", tmp_path)["jobs"][0]["cause"] == report["verdict"]["sentence"]
    assert (
        "efficiency" in jobs.run([jobs.CLI, "report", folder, "--all", "--html", tmp_path / "a.html"]).stdout
    )
    jobs.run([jobs.CLI, "share", folder, "--output", tmp_path / "a.tgz", "--redact"])
    assert ask("compare", folder, tmp_path / "a.tgz")["speedup"] == 1


def test_a_report_of_any_size_is_thinned_to_fit(tmp_path):
    def body(_, script):
        for line in [*range(2000)] * 3:
            script.call("MPI_Send", 10 + line, MS)

    job = Simulation(tmp_path, spmd(1, body, jitter=0.1), explains=True, budget="40kB", folder_budget="100kB")
    job.controller.finish()
    assert jobs.bytes_under(job.path) - jobs.bytes_under(job.path / "trace") < 60_000
    run = onlinetrace.open(job.path)
    warnings = {warning["code"]: warning["message"] for warning in run.report["warnings"]}
    assert (
        "edges" in run.report["left_out"] and "100 kB" in warnings["left_out"] and "internal" not in warnings
    )
    assert sum(run.totals()["count"].to_pylist()) == 6000


def test_a_folder_budget_must_hold_the_trace(tmp_path):
    with pytest.raises(onlinetrace.InputError, match="100 kB must hold the budget, 1 MB, and 50 kB more"):
        config_file.load(CONFIG, {"budget": "1MB"}, tmp_path)
