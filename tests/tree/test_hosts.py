"""Real jobs on several hosts, whose clocks are seconds apart and whose first interface leads nowhere."""

import contextlib

import pyarrow.compute as pc

import onlinetrace
from tests.support.hosts import Hosts
from tests.support.jobs import WORKLOADS, build, bytes_under, mpirun, need, run
from tests.tree.running import PROGRAMS, Running, flights, wait_for

BUDGET = 300_000


def check_clocks(output, least_messages):
    """An uncorrected clock would put a message seconds early or late."""
    opened, raw = onlinetrace.open(output), flights(output)
    print(f"{(raw < 0).sum()} of {len(raw)} messages reversed; shortest flight {raw.min() / 1e3:.0f} us")
    assert len(raw) >= least_messages
    assert raw.min() > -50e6 and sorted(raw)[len(raw) // 2] < 0.5e9
    messages = opened.messages()
    assert pc.all(pc.greater_equal(messages["received"], messages["sent"])).as_py()


def lammps_until(condition, folder):
    """The steady workload, halted by a condition that every 100th step checks. It prints its last step."""
    script = folder / "halting.in"
    script.write_text(
        f'include "{WORKLOADS / "lammps-steady.in"}"\n'
        f'variable stop equal "{condition}"\n'
        "fix stop all halt 100 v_stop == 1 error continue message no\n"
        "run 100000000\n"
        f'print "$(step)" file "{folder / "steps"}"\n'
    )
    return [
        need("lmp"),
        "-in",
        script,
        "-log",
        "none",
        "-screen",
        "none",
        "-var",
        "steps",
        0,
        "-var",
        "cells",
        10,
    ]


def test_lammps_on_eight_hosts_at_fan_out_two(tmp_path):
    config = f"{{budget: {BUDGET}B, interval: 1s, network: {{fan_out: 2, timeout: 20s}}}}"
    lammps, sizes = lammps_until("is_file(stop)", tmp_path), []

    def has_ended():
        with contextlib.suppress(FileNotFoundError):
            sizes.append(bytes_under(job.output / "trace"))
        report = job.report()
        if report and report["tree"]["depth"] == 3 and any(region["stable"] for region in report["regions"]):
            (tmp_path / "stop").touch()
        return job.process.poll() is not None

    with (
        Hosts(8, tmp_path, decoy=True) as hosts,
        Running(hosts.mpirun(), tmp_path / "job", config, *lammps) as job,
    ):
        wait_for(has_ended, lambda: f"a stable region: {job.report()}", seconds=200)
        assert job.process.returncode == 0, job.said
        wait_for(lambda: not hosts.processes(), "our processes to end")
    counter = build(PROGRAMS / "count_calls.c", tmp_path, "-shared", "-fPIC")
    lammps = lammps_until(f"step >= {(tmp_path / 'steps').read_text().strip()}", tmp_path)
    counted = run([*mpirun(8), "env", f"LD_PRELOAD={counter}", *lammps]).stdout
    report = onlinetrace.open(job.output).report
    assert (report["state"], report["ranks"], report["hosts"], report["missing_ranks"]) == (
        "finished",
        8,
        8,
        0,
    )
    names = ["MPI_Send", "MPI_Irecv", "MPI_Wait", "MPI_Allreduce"]
    assert [report["calls"][name]["count"] for name in names] == list(map(int, counted.split()))
    assert BUDGET / 10 < max(sizes) <= BUDGET and bytes_under(job.output / "trace") <= BUDGET
    assert report["tree"]["relays"] == 3 and report["tree"]["dropped"] == report["tree"]["refused"] == 0
    placed = [(host["name"], host["ranks"]) for host in report["placement"]["hosts"]]
    assert placed == [(f"node{number}", str(number)) for number in range(8)]
    assert any(region["ranks"] == 8 for region in report["regions"])
    check_clocks(job.output, least_messages=500)
    assert not list(job.output.parent.glob(".onlinetrace*"))


def test_mpich_on_four_hosts(tmp_path):
    program, stop = tmp_path / "until_told", tmp_path / "stop"
    run([need("mpicc.mpich"), "-g", "-o", program, PROGRAMS / "until_told.c"])
    config = "{interval: 0.5s, network: {fan_out: 2}}"
    with (
        Hosts(4, tmp_path, decoy=True) as hosts,
        Running(hosts.mpiexec_mpich(), tmp_path / "job", config, program, stop, 5) as job,
    ):
        job.until(lambda report: report["regions"] and report["tree"]["relays"] == 1)
        steps = job.end_when_told(stop, ranks=4, status=5)
    report = onlinetrace.open(job.output).report
    assert (report["state"], report["hosts"], report["missing_ranks"]) == ("finished", 4, 0)
    assert report["calls"]["MPI_Sendrecv"]["count"] == 4 * steps and "MPICH" in report["job"]["mpi"]
    check_clocks(job.output, least_messages=4)


def test_a_job_that_ends_before_the_tree_has_formed_is_counted_whole(tmp_path, until_told):
    (stop := tmp_path / "stop").touch()
    with (
        Hosts(4, tmp_path) as hosts,
        Running(hosts.mpirun(), tmp_path / "job", "network: {fan_out: 2}", until_told, stop, 0) as job,
    ):
        assert job.end_when_told(stop, ranks=4) == 1
    report = onlinetrace.open(job.output).report
    assert (report["state"], report["missing_ranks"], report["calls"]["MPI_Bcast"]["count"]) == (
        "finished",
        0,
        4,
    )
