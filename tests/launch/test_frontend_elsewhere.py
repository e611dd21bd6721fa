"""`onlinetrace frontend` on a host without ranks, whose clock is not theirs."""

import contextlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import zmq

from onlinetrace.agent import handover
from onlinetrace.config import Config
from onlinetrace.job import Job
from onlinetrace.tree import rendezvous, sockets
from tests.launch.watch import processes_in, report, wait_for
from tests.support.hosts import Host, Hosts
from tests.support.jobs import CLI, ROOT, RUN, build, run, start
from tests.tree.running import Running


@pytest.fixture(scope="module")
def until_told(tmp_path_factory):
    return build(ROOT / "tests" / "tree" / "programs" / "until_told.c", tmp_path_factory.mktemp("program"))


@pytest.fixture
def host():
    with contextlib.closing(Host("node", None)) as host:
        yield host


@contextlib.contextmanager
def waiting(output, *enter):
    with start([*enter, CLI, "frontend", output]) as command:
        try:
            assert "waits for a job" in command.stderr.readline()
            yield command
        finally:
            command.terminate()


@pytest.mark.parametrize("count", [1, 2])
def test_a_login_node_analyses_the_job(tmp_path, until_told, count):
    output, stop = tmp_path / "run", tmp_path / "stop"
    with (
        Hosts(count, tmp_path, skew=30, decoy=True) as hosts,
        waiting(output, *hosts.switch.enter) as command,
        Running(hosts.mpirun(), tmp_path / "job", "", until_told, stop, 3, output=output) as job,
    ):
        job.until(lambda report: report["hosts"] == count)
        assert hosts.switch.processes("onlinetrace.frontend") == [job.front_end()]
        assert not hosts.processes("onlinetrace.frontend")
        steps = job.end_when_told(stop, count, status=3)
        assert "onlinetrace report" in command.communicate(timeout=30)[1]
        assert command.returncode == 0
    found = report(output)
    assert (found["state"], found["calls"]["MPI_Sendrecv"]["count"]) == ("finished", count * steps)
    assert 0 < found["elapsed"] < 30
    assert not list(tmp_path.glob(".onlinetrace*"))


def test_no_agent_waits_for_a_front_end_that_was_killed(tmp_path, until_told):
    output, stop = tmp_path / "run", tmp_path / "stop"
    with (
        Hosts(2, tmp_path) as hosts,
        waiting(output, *hosts.switch.enter) as command,
        Running(hosts.mpirun(), tmp_path / "job", "", until_told, stop, 0, output=output) as job,
    ):
        job.until(lambda report: report["hosts"] == 2)
        job.front_end().kill()
        assert "ended by signal 9" in command.communicate(timeout=30)[1]
        wait_for(lambda: not hosts.processes("onlinetrace-agent"))  # while the job runs on
        job.end_when_told(stop, 2)


def test_a_job_analyses_itself_if_the_front_end_does_not_answer(tmp_path, own, host):
    with waiting(tmp_path / "run", *host.enter) as command:
        (stopped := psutil.Process(command.pid)).suspend()
        try:
            result = run([*host.enter, RUN, "--output", "run", own, 0], cwd=tmp_path)
        finally:
            stopped.resume()
    assert "is not used: it did not answer" in result.stderr
    assert (report(tmp_path / "run")["state"], os.listdir(tmp_path)) == ("finished", ["run"])


def test_a_batch_script_detaches_it_and_leaves_nothing(tmp_path, own, host):
    script = (
        f"{CLI} frontend --detach unused && {CLI} frontend --detach run && {RUN} --output run {own} 0 2>job"
    )
    result = run([*host.enter, "sh", "-c", script], cwd=tmp_path)
    wait_for(lambda: not processes_in(tmp_path))
    assert "onlinetrace report" in result.stderr
    assert ((tmp_path / "job").read_text(), sorted(os.listdir(tmp_path))) == ("", ["job", "run"])
    assert report(tmp_path / "run")["calls"]["MPI_Barrier"]["count"] == 500


def test_only_the_holder_of_the_key_hands_over_a_job(tmp_path, monkeypatch):
    """A job's settings name code to run, so the public key must not be enough."""
    monkeypatch.setattr(sockets, "addresses", lambda _: ["127.0.0.1"])
    output, offered, senders = tmp_path / "run", threading.Event(), contextlib.ExitStack()
    jobs = [Job(key=key, size=2, command=["app"], cwd=tmp_path, config=Config(output=output)) for key in "ab"]
    wanted = [True]
    with ThreadPoolExecutor() as pool, senders:
        senders.callback(wanted.clear)
        taken = pool.submit(handover.take_over, output, offered.set, lambda: bool(wanted))
        assert offered.wait(30)
        ticket = rendezvous.look_up(handover.offer_path(output))
        stranger = senders.enter_context(senders.enter_context(zmq.Context()).socket(zmq.DEALER))
        stranger.linger = 0
        stranger.curve_publickey, stranger.curve_secretkey = zmq.curve_keypair()
        stranger.curve_serverkey = ticket.public_key.encode()
        stranger.connect(ticket.endpoints[0])
        stranger.send_multipart([b"guess", jobs[0].as_json().encode()])
        assert not stranger.poll(500)
        assert handover.hand_over(jobs[1])
        assert taken.result(30) == jobs[1]
