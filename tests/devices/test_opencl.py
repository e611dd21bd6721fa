"""OpenCL on PoCL, an asynchronous device that runs on the processor. test_what_ifs.py has a fake one."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import onlinetrace
from tests.support import jobs
from tests.support.running import ask, trace

PROGRAMS = Path(__file__).with_name("programs")
ONE_CORE = {"POCL_MAX_PTHREAD_COUNT": "1", "EQUAL_DEVICE": "1"}


@pytest.fixture(scope="module")
def offload(tmp_path_factory):
    if not list(Path("/etc/OpenCL/vendors").glob("pocl*")):
        jobs.lacking("PoCL")
    program = tmp_path_factory.mktemp("offload") / "offload"
    jobs.run([jobs.need("gcc"), "-g", "-O1", "-o", program, PROGRAMS / "offload.c", "-lOpenCL"])
    return program


def alone(folder, *words, env=ONE_CORE):
    job = jobs.run([jobs.RUN, "--output", folder / "run", *words], cwd=folder, env=env)
    assert "ERROR" not in (folder / "run" / "log").read_text()
    return onlinetrace.open(folder / "run"), job.stdout


def counts(run):
    return {each["name"]: each["count"] for each in run.report["kernels"]}


def without_layers(folder, program):
    """A copy of the loader that has never heard of them."""
    loader = re.search(r"libOpenCL.so.1 => (\S+)", jobs.run(["ldd", program]).stdout)[1]
    (folder / "libOpenCL.so.1").write_bytes(
        Path(loader).read_bytes().replace(b"OPENCL_LAYERS", b"NOT_ITS_NAME_")
    )
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.mark.parametrize("has_layers", [True, False])
def test_commands_are_counted_and_the_program_sees_no_change(offload, tmp_path, has_layers):
    environment = ONE_CORE | ({} if has_layers else without_layers(tmp_path, offload))
    run, printed = alone(tmp_path, "--full", offload, env=environment)
    assert printed == jobs.run([offload], env=environment).stdout
    assert json.loads(printed) == {"last": 100, "flags": 0, "properties": 0, "profiling": -7, "mistake": -30}
    assert counts(run) == {"add_one": 100, "read buffer": 100}
    spans = run.spans().to_pandas().sort_values("start")
    assert spans[spans.kind == "copy"].bytes.tolist() == [1_000_000] * 100
    for work, call in ("add_one", "clEnqueueNDRangeKernel"), ("read buffer", "clEnqueueReadBuffer"):
        assert np.all(spans[spans.name == work].start.to_numpy() > spans[spans.name == call].start.to_numpy())
    for form in ("paraver", "otf2", "perfetto"):
        jobs.run([jobs.CLI, "export", tmp_path / "run", "--format", form, "--output", tmp_path / form])


@pytest.mark.alone
def test_a_kernel_that_hides_the_host(offload, tmp_path):
    steps = 30
    run, printed = alone(tmp_path, "--full", offload, "40", "16", steps)
    report, known = run.report, json.loads(printed)
    assert report["kernels"][0]["time"] == pytest.approx(known["busy"], rel=0.01)
    assert (
        0.95 * known["waited"] < report["devices"]["in_calls"] < 1.01 * (known["waited"] + known["launching"])
    )
    kinds = report["critical_path"][0]["kinds"]
    assert max(kinds, key=kinds.get) == "kernel"
    kernel, host = (
        ask("predict", tmp_path / "run", change)["predicted"] for change in ("--kind=kernel=5", "--compute=2")
    )
    assert 0.95 * steps * 0.016 < kernel < host, "the host's sleep remains"


@pytest.mark.alone
def test_with_mpi_each_rank_has_its_device(offload, tmp_path):
    program = jobs.build(PROGRAMS / "offload.c", tmp_path, "-DWITH_MPI", "-lOpenCL")
    run = trace(tmp_path, "--full", program, "20", "2", "20", "40", env=ONE_CORE)
    first, second = run.report["devices"]["devices"]
    assert (first["rank"], second["rank"]) == (0, 1) and first["kernels"] < second["kernels"]
    assert run.report["calls"]["MPI_Allreduce"]["count"] == 2 * 20
    assert "imbalance" in {loss["kind"] for loss in run.report["verdict"]["losses"]}
    assert ask("predict", run.folder, "--balanced")["speedup"] > 1


def test_a_program_of_others(offload, tmp_path):
    """CLBlast's own test, with its calls counted by a preloaded library."""
    program, counter = jobs.need("clblast_test_xaxpy"), tmp_path / "counter.so"
    jobs.run([jobs.need("gcc"), "-shared", "-fPIC", "-o", counter, PROGRAMS / "count_commands.c"])
    plain = jobs.run([program], env=ONE_CORE | {"LD_PRELOAD": str(counter)}, cwd=tmp_path)
    run, printed = alone(tmp_path, program)
    assert printed == plain.stdout and "100.0%" in printed
    kernels, copies = map(int, plain.stderr.split()[-2:])
    by_kind = [
        sum(each["count"] for each in run.report["kernels"] if each["kind"] == kind)
        for kind in ("kernel", "copy")
    ]
    assert by_kind == [kernels, copies] and kernels > 100
