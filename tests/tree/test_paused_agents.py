"""An agent that stands still for a while, or fails, while its ranks run on."""

import numpy as np
import pytest

import onlinetrace
from tests.support.hosts import Hosts
from tests.support.jobs import mpirun
from tests.tree.running import Running, wait_for

CONFIG = "{interval: 0.3s, network: {timeout: 1s}, %s}"
NAP = 0.04  # until_told.c sleeps this long in each step
BREAKS_THE_HOST = """
import os
import onlinetrace

class Breaks(onlinetrace.Analysis):
    def leaf(self, window):
        os.sched_getaffinity = lambda pid: 1 / 0
    def merge(self, first, second):
        pass
    def root(self, merged, site):
        pass
"""


def pause(job, agent, ranks):
    """Until the front-end has given up on it, and for some windows more."""
    agent.suspend()
    job.until(lambda report: [gone["ranks"] for gone in report["missing"]] == [ranks])
    for _ in range(3):
        updated = job.report()["updated"]
        job.until(lambda report, updated=updated: report["updated"] != updated)
    agent.resume()
    job.until(lambda report: not report["missing"])


def test_the_totals_of_a_pause_are_not_lost(tmp_path, until_told):
    with Running(mpirun(1), tmp_path / "job", CONFIG % "", until_told, tmp_path / "stop", 0) as job:
        pause(job, job.front_end().parent(), "0")
        steps = job.end_when_told(tmp_path / "stop", ranks=1)
    report = job.report()
    assert report["calls"]["MPI_Sendrecv"]["count"] == steps
    assert report["compute_time"] >= steps * NAP
    in_calls = sum(call["time"] for call in report["calls"].values())
    assert report["compute_time"] + in_calls == pytest.approx(report["elapsed"], abs=0.01)


def test_a_full_trace_has_the_calls_of_a_pause(tmp_path, until_told):
    with (
        Hosts(2, tmp_path) as hosts,
        Running(
            hosts.mpirun(), tmp_path / "job", CONFIG % "full: true", until_told, tmp_path / "stop", 0
        ) as job,
    ):
        job.until(lambda report: report["regions"] and report["regions"][0]["ranks"] == 2)
        pause(job, job.front_end().parent(), "0")
        steps = job.end_when_told(tmp_path / "stop", ranks=2)
    run = onlinetrace.open(job.output)
    (region,) = run.report["regions"]
    assert region["events"] == run.events().num_rows == 2 * (2 * steps + 2)
    messages = run.messages().to_pandas()
    assert np.bincount(messages["sender"]).tolist() == [steps, steps] and not messages["crosses_edge"].any()


def test_a_step_that_fails_on_a_host_is_in_the_log_and_the_report(tmp_path, until_told):
    (tmp_path / "breaks.py").write_text(BREAKS_THE_HOST)
    config = CONFIG % f"analyses: ['{tmp_path}/breaks.py:Breaks']"
    with Running(mpirun(1), tmp_path / "job", config, until_told, tmp_path / "stop", 0) as job:
        wait_for(lambda: "ZeroDivisionError" in job.said, lambda: job.said)
        steps = job.end_when_told(tmp_path / "stop", ranks=1)
    report = job.report()
    assert "placement" in next(each["message"] for each in report["warnings"] if each["code"] == "host_error")
    assert report["state"] == "finished"
    assert "in _read_bindings" in (job.output / "log").read_text()
    assert report["calls"]["MPI_Sendrecv"]["count"] == steps
