"""Real PyTorch with gloo, on two ranks."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import onlinetrace
from tests.launch.slurm import cluster
from tests.launch.watch import wait_for
from tests.support import jobs
from tests.support.running import ask, line_with

pytestmark = pytest.mark.alone

PROGRAMS = Path(__file__).with_name("programs")
TRAINING = PROGRAMS / "training.py"
TORCHRUN = [jobs.BIN / "torchrun", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
STEPS = 30
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo"}


def command(folder, scenario, *options, launcher=(*TORCHRUN, "--no-python")):
    return [*launcher, jobs.RUN, "--output", folder / "run", *options, sys.executable, TRAINING, scenario]


def known_in(folder):
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


def train(folder, scenario, **launcher):
    jobs.run(command(folder, scenario, **launcher), cwd=folder, env=LOOPBACK)
    assert "ERROR" not in (folder / "run" / "log").read_text()
    return onlinetrace.open(folder / "run").report, known_in(folder)


def by_name(entries):
    return {each["name"]: each for each in entries}


def test_counts_and_bytes_are_exact_and_nothing_changes(tmp_path):
    (plain := tmp_path / "plain").mkdir()
    jobs.run([*TORCHRUN, TRAINING, "hook"], cwd=plain, env=LOOPBACK)
    report, known = train(tmp_path, "hook")
    for traced, untraced in zip(known, known_in(plain), strict=True):
        assert traced | {"backward": 0} == untraced | {"backward": 0}
    assert known[0]["errors"][1] and known[0]["mistake"]

    found = by_name(report["collectives"])
    assert known[0]["buckets"] == 2 * STEPS - 1
    # Rank 0 has one more, which fails.
    assert found["all_reduce"]["count"] == 2 * known[0]["buckets"] + 1
    assert found["all_reduce"]["bytes"] == 2 * STEPS * known[0]["parameters"] * 4 + 400
    for name in ("reduce", "gather", "scatter", "reduce_scatter", "all_to_all"):
        assert (found[name]["count"], found[name]["bytes"]) == (2, 800)
    assert found["send"]["count"] == found["recv"]["count"] == 1
    assert found["barrier"]["count"] == 4, "the calls after an exception are still recorded"
    assert by_name(report["marks"])["my range"]["count"] == 2 * STEPS
    assert report["steps"]["count"] == STEPS and report["job"]["exit_status"] == 0
    assert not {"unknown_torch", "unfinished_call"} & {each["code"] for each in report["warnings"]}


def test_a_slow_loader_is_named(tmp_path):
    report, known = train(tmp_path, "input")
    loss = next(each for each in report["verdict"]["losses"] if each["kind"] == "input")
    assert "blocked" in loss["text"]
    assert loss["place"] == line_with(TRAINING, "loads")
    phases = by_name(report["steps"]["phases"])
    assert phases["input"]["slowest"] == {"rank": 1, "working": pytest.approx(known[1]["loading"], rel=0.1)}
    assert 2 * phases["backward"]["time"] == pytest.approx(
        known[0]["backward"] + known[1]["backward"], rel=0.1
    )
    # Gloo's two workers overlap, so the host's wait is what to compare. It has most of rank 0's backward pass.
    waited = report["calls"]["torch_all_reduce_wait"]["time"]
    assert (
        0.8 * (known[0]["backward"] - known[1]["backward"])
        < waited
        < known[0]["backward"] + known[1]["backward"]
    )
    assert report["devices"]["late_ranks"][0]["rank"] == 1
    for form in ("paraver", "otf2", "perfetto"):
        jobs.run([jobs.CLI, "export", tmp_path / "run", "--format", form, "--output", tmp_path / form])
    assert "gloo:all_reduce" in onlinetrace.open(tmp_path / "run").spans()["name"].to_pylist()
    assert ask("predict", tmp_path / "run", "--balanced")["speedup"] > 1


def test_a_slow_forward_pass_is_named_under_mpirun(tmp_path):
    report, _ = train(tmp_path, "forward", launcher=jobs.mpirun(2))
    assert [each["count"] for each in report["steps"]["phases"][1:]] == [STEPS] * 3
    assert by_name(report["steps"]["phases"])["forward"]["slowest"]["rank"] == 0
    assert any("rank 0" in each["text"] and "forward" in each["text"] for each in report["verdict"]["losses"])


def test_beside_mpi(tmp_path):
    report, _ = train(tmp_path, "mpi", launcher=jobs.mpirun(2))
    assert report["calls"]["MPI_Barrier"]["count"] == 2
    assert report["calls"]["torch_all_reduce"]["count"] == 2 * (2 * STEPS - 1)


def test_a_first_group_of_some_ranks_does_not_number_them(tmp_path):
    script = "import torch.distributed as d; "
    script += "d.init_process_group('gloo', store=d.HashStore(), rank=0, world_size=1); "
    script += "d.barrier(); d.destroy_process_group()"
    jobs.run(jobs.traced(2, tmp_path / "run", sys.executable, "-c", script), env=LOOPBACK)
    report = onlinetrace.open(tmp_path / "run").report
    assert (report["ranks"], report["calls"]["torch_barrier"]["count"]) == (2, 2)


def test_under_srun(tmp_path):
    (tmp_path / "slurm").mkdir()
    with cluster(tmp_path / "slurm") as slurm:
        launcher = ["srun", "--mpi=none", "-n", "2", "env", "GLOO_SOCKET_IFNAME=lo"]
        slurm.run(*command(tmp_path, "plain", launcher=launcher), cwd=tmp_path)
    report = onlinetrace.open(tmp_path / "run").report
    assert (report["state"], report["ranks"], report["steps"]["count"]) == ("finished", 2, STEPS)


def test_a_restart_is_a_run_of_its_own(tmp_path):
    launcher = [*TORCHRUN, "--max-restarts", "1", "--no-python"]
    jobs.run(command(tmp_path, "restart", launcher=launcher), cwd=tmp_path, env=LOOPBACK)
    first, second = (onlinetrace.open(path).report for path in sorted(tmp_path.glob("run*")))
    assert first["state"] == "interrupted" and first["ending"]["ranks"][0]["rank"] == 1
    assert second["state"] == "finished" and second["steps"]["count"] == STEPS


def test_a_hang_names_its_ranks_and_collective(tmp_path):
    (tmp_path / "job.yaml").write_text("hang_after: 2s")
    report = tmp_path / "run" / "report.json"
    words = command(tmp_path, "hang", "--config", "job.yaml")
    with jobs.start(words, cwd=tmp_path, env=LOOPBACK, stderr=subprocess.DEVNULL) as job:
        try:
            wait_for(lambda: report.exists() and json.loads(report.read_text())["hang"], 90)
            groups = json.loads(report.read_text())["hang"]["groups"]
        finally:
            job.terminate()
    assert sorted(
        (group["ranks"], group["call"], group["code"], group["waiting_for"]) for group in groups
    ) == [
        ("0", "torch_all_reduce_wait", line_with(TRAINING, "waits"), "1"),
        ("1", "torch_recv_wait", line_with(TRAINING, "stuck"), "0"),
    ]


def test_an_unknown_torch_runs_unharmed_with_a_warning(tmp_path):
    (tmp_path / "torch.c").write_text("int answer(void) { return 42; }")
    jobs.run([jobs.need("gcc"), "-shared", "-o", tmp_path / "libtorch_cpu.so", tmp_path / "torch.c"])
    script = f"import ctypes; print(ctypes.CDLL('{tmp_path}/libtorch_cpu.so').answer())"
    job = jobs.run([jobs.RUN, sys.executable, "-c", script], cwd=tmp_path)
    assert job.stdout == "42\n" and "PyTorch has functions that the recorder does not know" in job.stderr


def test_torchrun_goes_first(tmp_path):
    job = jobs.run([jobs.RUN, TORCHRUN[0], TRAINING], cwd=tmp_path, check=False)
    assert job.returncode == 2 and "--no-python onlinetrace-run python" in job.stderr
