"""configs/always-on.yaml keeps a whole run folder under 100 kB."""

import random

import pytest

import onlinetrace
from onlinetrace import config_file
from onlinetrace.sharing.documents import Documents
from onlinetrace.sharing.small_folder import SmallFolder
from onlinetrace.store.folder import RunFolder
from tests.sharing.archives import messages
from tests.support import jobs
from tests.support.running import ask, trace

CONFIG = jobs.ROOT / "configs" / "always-on.yaml"


@jobs.BY_THE_CLOCK
def test_lammps_leaves_under_100_kb_that_every_command_reads(tmp_path):
    script = tmp_path / "timed.in"
    script.write_text(f"timer timeout 10 every 20\n{(jobs.WORKLOADS / 'lammps-steady.in').read_text()}")
    words = [jobs.need("lmp"), "-in", script, "-log", "none", "-var", "steps", 10**7, "-var", "cells", 8]
    folder, report, _ = trace(tmp_path, "--config", CONFIG, *words)
    assert jobs.bytes_under(folder) < 100_000
    assert report["state"] == "finished" and report["verdict"] and report["functions"]
    assert ask("predict", folder, "--compute", "2")["speedup"] > 1
    assert ask("jobs", tmp_path)["jobs"][0]["cause"] == report["verdict"]["sentence"]
    assert (
        "Parallel efficiency" in jobs.run([jobs.CLI, "report", folder, "--html", tmp_path / "a.html"]).stdout
    )
    jobs.run([jobs.CLI, "share", folder, "--output", tmp_path / "a.tgz", "--redact"])
    assert ask("compare", folder, tmp_path / "a.tgz")["speedup"] == 1


def test_a_report_of_any_size_is_thinned_to_fit(made, tmp_path):
    whole, chance = RunFolder(made()), random.Random(1)
    sites = {str(chance.getrandbits(63)): {"call": "MPI_Send", "code": f"a.c:{n}"} for n in range(5000)}
    figures = {"count": 1, "call_time": 0.5, "bytes": 8}
    edges = [{"previous": site, "site": site, "burst_time": chance.random()} | figures for site in sites]
    (small := tmp_path / "small").mkdir()
    (small / "manifest.json").write_text('{"regions": [], "chunks": {}}')
    SmallFolder(small, 100_000, 40_000).write(Documents(whole.report, whole.detail | {"edges": edges}, sites))
    assert jobs.bytes_under(small) < 60_000
    run = onlinetrace.open(small)
    assert "edges" in run.report["left_out"] and "Left out to fit 100 kB" in messages(run.report)["left_out"]
    assert sum(run.totals()["count"].to_pylist()) == 5000


def test_a_folder_budget_must_hold_the_trace(tmp_path):
    with pytest.raises(onlinetrace.InputError, match="100 kB must hold the budget, 1 MB, and 50 kB more"):
        config_file.load(CONFIG, {"budget": "1MB"}, tmp_path)
