"""Whatever happens to our processes, links or disk, the application ends as it would alone, and in time.

Most of each job is waiting, so several run at once. Set ONLINETRACE_TEST_SEED to strike at other moments.
"""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import onlinetrace
from tests.support.hosts import SPARE, Hosts
from tests.support.jobs import CLI, lacking, mpirun, need, run
from tests.tree.running import LATEST_EXIT, Running, wait_for

CONFIG = "{interval: 0.5s, network: {fan_out: 2, timeout: 3s, interface: %s}}"
HOSTS = 4


def pause_at_random(name):
    """Up to two windows, so that the blow falls on any part of one."""
    time.sleep(random.Random(f"{name} {os.environ.get('ONLINETRACE_TEST_SEED')}").random())


def opened(output):
    """Everything that was written must open. Returns the report, and its warnings by code."""
    found = onlinetrace.open(output)
    assert found.events().num_rows == sum(region["events"] for region in found.report["regions"])
    assert found.report["state"] in run([CLI, "report", output, "--all"]).stdout
    return found.report, {warning["code"]: warning["message"] for warning in found.report["warnings"]}


def check_whole(output, ranks, steps):
    report, _ = opened(output)
    assert (report["state"], report["missing_ranks"]) == ("finished", 0)
    assert report["calls"]["MPI_Sendrecv"]["count"] == ranks * steps


@contextlib.contextmanager
def on_hosts(folder, program):
    """A job whose tree has formed, with one relay, on a network of its own."""
    with (
        Hosts(HOSTS, folder, spare=True) as hosts,
        Running(hosts.mpirun(), folder / "job", CONFIG % SPARE, program, folder / "stop", 0) as job,
    ):
        job.until(lambda r: r["regions"] and (r["tree"]["hosts"], r["tree"]["relays"]) == (HOSTS, 1))
        pause_at_random(folder.name)
        yield hosts, job
        wait_for(lambda: not hosts.processes(), "our processes to end")


@contextlib.contextmanager
def on_one_host(folder, program, status=0, **where):
    with Running(mpirun(1), folder / "job", CONFIG % "lo", program, folder / "stop", status, **where) as job:
        job.until(lambda report: report["regions"])
        pause_at_random(folder.name)
        yield job


def agent(blow, folder, program):
    with on_hosts(folder, program) as (hosts, job):
        rank = random.Random(folder.name).randrange(1, HOSTS)
        before = job.report()["elapsed"]
        (victim,) = hosts[rank].processes("onlinetrace-agent")
        victim.send_signal(blow)
        job.until(lambda report: [gone["ranks"] for gone in report["missing"]] == [str(rank)])
        job.end_when_told(folder / "stop", HOSTS)
    report, warnings = opened(job.output)
    assert report["missing_ranks"] == 1 and report["regions"] and "missing_ranks" in warnings
    assert report["missing"][0]["ranks"] == str(rank) and before - 5 < report["missing"][0]["since"]
    return job


def relay(blow, folder, program):
    with on_hosts(folder, program) as (hosts, job):
        (victim,) = hosts.processes("onlinetrace.agent.relay")
        victim.send_signal(blow)
        wait_for(lambda: set(hosts.processes("onlinetrace.agent.relay")) - {victim}, "another relay")
        steps = job.end_when_told(folder / "stop", HOSTS)
    check_whole(job.output, HOSTS, steps)
    return job


def front_end(blow, folder, program):
    with on_hosts(folder, program) as (_, job):
        job.front_end().send_signal(blow)
        job.end_when_told(folder / "stop", HOSTS)
    report, _ = opened(job.output)
    assert report["state"] == "interrupted" and report["regions"] and "front-end" in job.said
    assert not list(job.output.parent.glob(".onlinetrace*"))
    return job


def first_agent(blow, folder, program):
    """The front-end's own parent."""
    with on_one_host(folder, program, status=7) as job:
        writer = job.front_end()
        writer.parent().send_signal(blow)
        job.end_when_told(folder / "stop", ranks=1, status=7)
        wait_for(lambda: not writer.is_running(), "the front-end to end")
    report, _ = opened(job.output)
    assert report["state"] == "interrupted" and report["regions"]
    return job


def link_cut(folder, program):
    """One host is cut off and comes back, and another is cut off for good."""
    with on_hosts(folder, program) as (hosts, job):
        for rank in 1, 2:
            hosts.plug(rank, False)
        job.until(lambda report: report["missing_ranks"] == 2)
        hosts.plug(1, True)
        job.until(lambda report: [gone["ranks"] for gone in report["missing"]] == ["2"])
        steps = job.end_when_told(folder / "stop", HOSTS)
    report, warnings = opened(job.output)
    assert [gone["ranks"] for gone in report["missing"]] == ["2"] and "missing_ranks" in warnings
    assert (HOSTS - 1) * steps <= report["calls"]["MPI_Sendrecv"]["count"] < HOSTS * steps
    return job


def disk_full(folder, program):
    (disk := folder / "disk").mkdir()
    if subprocess.run([need("mount"), "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]).returncode:
        lacking("the right to mount a small file system")
    try:
        with on_one_host(folder, program, output=disk / "run") as job:
            with open(disk / "filling", "wb", buffering=0) as filling:

                def is_noticed():
                    with contextlib.suppress(OSError):  # again and again, since we may free blocks
                        while True:
                            filling.write(bytes(4096))
                    return "No space left" in job.said

                wait_for(is_noticed, "a word on the full disk")
            job.end_when_told(folder / "stop", ranks=1)
        report, warnings = opened(job.output)
        assert report["regions"] and (report["state"] == "interrupted" or "write_failed" in warnings)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
    return job


def folder_deleted(folder, program):
    with on_one_host(folder, program) as job:
        job.output.rename(folder / "gone")  # at one stroke, as a recursive delete could not while we write
        shutil.rmtree(folder / "gone", ignore_errors=True)
        wait_for(lambda: "run folder" in job.said, lambda: f"a word on the folder: {job.said}")
        job.end_when_told(folder / "stop", ranks=1)
    if job.output.exists():
        assert "write_failed" in opened(job.output)[1]
    return job


def two_jobs_in_one_folder(folder, program):
    output, stops = folder / "run", {name: folder / f"stop-{name}" for name in "ab"}
    with Hosts(2, folder) as hosts, contextlib.ExitStack() as stack:
        jobs = {
            name: stack.enter_context(
                Running(hosts.mpirun(), folder / name, CONFIG % "eth0", program, stop, 0, output=output)
            )
            for name, stop in stops.items()
        }
        wait_for(lambda: len(list(folder.glob("run*/report.json"))) == 2, "two run folders")
        steps = {str(stops[name]): job.end_when_told(stops[name], ranks=2) for name, job in jobs.items()}
    for path in folder.glob("run*"):
        check_whole(path, 2, steps.pop(onlinetrace.open(path).report["job"]["command"][1]))
    assert not steps and sum("is taken" in job.said for job in jobs.values()) == 1
    return jobs["b"]


FAILURES = {
    f"{victim.__name__}_{name}": partial(victim, blow)
    for name, blow in [("stopped", signal.SIGSTOP), ("killed", signal.SIGKILL)]
    for victim in (first_agent, front_end, agent, relay)
} | {failure.__name__: failure for failure in (link_cut, disk_full, folder_deleted, two_jobs_in_one_folder)}


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory, until_told):
    chosen = [
        item.callspec.params["failure"] for item in request.session.items if item.module is request.module
    ]
    with ThreadPoolExecutor(3) as pool:
        yield {
            name: pool.submit(FAILURES[name], tmp_path_factory.mktemp(name), until_told) for name in chosen
        }


@pytest.mark.parametrize("failure", FAILURES)
def test_the_application_is_not_harmed(outcomes, failure):
    job = outcomes[failure].result()
    print(f"{failure}: the launcher returned {job.delay:.1f} s after the application was told to end")
    assert job.delay < LATEST_EXIT
    assert "bug in onlinetrace" not in job.said
