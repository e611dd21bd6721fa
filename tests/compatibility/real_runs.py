"""Two short jobs that between them fill nearly every field of a run folder."""

import json
import os
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.hosts import Hosts
from tests.support.jobs import CLI, RUN, build, need, run, start

SOURCE = Path(__file__).parent / "programs" / "steered.c"
PATIENCE = 120
CONFIG = f"""
counters: [task-clock, page-faults]
analyses: ["{Path(__file__).with_name("window_members.py")}:WindowMembers"]
hang_after: 1s
"""


@contextmanager
def _job(launcher, folder, name, *options):
    """Yields the job, and a function that returns the first report of which something is true."""
    path, errors = folder / name / "report.json", folder / f"{name}.stderr"

    def until(holds, meanwhile=lambda: None):
        deadline = time.monotonic() + PATIENCE
        while not (path.exists() and holds(report := json.loads(path.read_text()))):
            assert job.poll() is None and time.monotonic() < deadline, errors.read_text()
            meanwhile()
            time.sleep(0.05)
        return report

    options = ["--config", "job.yaml", "--output", name, "--interval", "0.4s", *options]
    with (
        errors.open("w") as stream,
        start([*launcher, RUN, *options, "./steered"], cwd=folder, stderr=stream) as job,
    ):
        try:
            yield job, until
        finally:
            job.terminate()


def _kept(kind):
    return lambda report: any(region["kind"] == kind for region in report["regions"])


def _finished(folder):
    """Four ranks on two hosts, with a region of each kind."""
    slowed = 0

    def slow_down():  # again and again, since a busy machine can hide one delay
        nonlocal slowed
        if time.monotonic() > slowed + 4:
            slowed = time.monotonic()
            (folder / "slow").touch()

    with (
        Hosts(2, folder) as hosts,
        _job(hosts.mpirun(2), folder, "finished", "--budget", "150kB") as (job, until),
    ):
        until(_kept("representative"))
        until(_kept("outlier"), slow_down)
        run([CLI, "capture", folder / "finished"])
        (folder / "stop").touch()
        assert job.wait(PATIENCE) == 0
    return folder / "finished"


def _hung(folder, base):
    """Three reports of ranks that share a core: with a prediction, in a deadlock, and with a host lost."""
    one_core = [need("taskset"), "-c", min(os.sched_getaffinity(0))]
    with (
        Hosts(2, folder) as hosts,
        _job([*hosts.mpirun(2), *one_core], folder, "hung", "--signature", base) as (_, until),
    ):
        reports = [until(lambda report: report.get("predicted"))]
        (folder / "hang").touch()
        reports.append(until(lambda report: report.get("hang") and report["hang"]["whole_job"]))
        (agent,) = hosts[1].processes("onlinetrace-agent")
        agent.kill()
        return [*reports, until(lambda report: report["missing"])]


def documents(folder):
    names = ("report.json", "detail.json", "sites.json", "manifest.json")
    return [(name, json.loads((folder / name).read_text())) for name in names]


def real_runs(folder):
    """The JSON documents that they write, each with the name of its file."""
    build(SOURCE, folder)
    (folder / "job.yaml").write_text(CONFIG)
    finished = _finished(folder)
    return documents(finished) + [("report.json", report) for report in _hung(folder, finished)]
