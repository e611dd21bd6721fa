"""CUPTI and NCCL, through stand-ins. They show that we follow the interfaces, not that these work on a GPU."""

import sysconfig
from pathlib import Path

import pytest

from tests.support import jobs
from tests.support.running import ask, trace

PROGRAMS = Path(__file__).with_name("programs")
NVIDIA = Path(sysconfig.get_path("purelib"), "nvidia")
# All that the headers need of NVIDIA's compiler.
HOST_DEFINES = """
#define __device_builtin__
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)
#define __host__
#define __device__
#define CUDARTAPI
#define CUDART_CB
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda")
    (folder / "crt").mkdir()
    (folder / "crt" / "host_defines.h").write_text(HOST_DEFINES)
    (folder / "job.yaml").write_text("cuda: true\nnccl: true\nfull: true")
    headers = [
        f"-I{path}" for path in (folder, NVIDIA / "cuda_cupti/include", NVIDIA / "cuda_runtime/include")
    ]
    library = folder / "libcupti.so"
    jobs.run([jobs.need("gcc"), "-shared", "-fPIC", *headers, "-o", library, PROGRAMS / "cupti.c"])
    jobs.run(["gcc", "-o", folder / "cuda", PROGRAMS / "cuda.c", library])
    jobs.build(PROGRAMS / "nccl.c", folder)
    return folder


def cuda(built, folder, scenario, ranks=1):
    return trace(
        folder, "--config", built / "job.yaml", built / "cuda", ranks=ranks, env={"SCENARIO": scenario}
    )


def codes(run):
    return {each["code"] for each in run.report["warnings"]}


@pytest.mark.alone
@pytest.mark.parametrize("scenario", ["ordered", "shuffled", "dropped"])
def test_the_devices_efficiency(built, tmp_path, scenario):
    run = cuda(built, tmp_path, scenario)
    factors, elapsed = run.report["efficiency"]["device"], float((tmp_path / "seconds").read_text())
    assert run.report["elapsed"] == pytest.approx(elapsed, abs=0.1)
    busy = factors["orchestration"] * run.report["elapsed"]
    assert [factors["load_balance"], factors["communication"], busy] == pytest.approx(
        [0.75, 0.75, 0.8], abs=0.01
    )
    found = {
        each["name"]: (each["count"], pytest.approx(each["time"], rel=0.01)) for each in run.report["kernels"]
    }
    assert found == {"solve": (10, 0.6), "halo": (10, 0.3), "copy to host": (10, 0.2)}
    assert ("dropped_spans" in codes(run)) == (scenario == "dropped")
    faster = ask("predict", run.folder, "--kind", "kernel=2")
    assert faster["measured"] - faster["predicted"] == pytest.approx(0.3, rel=0.05)


def test_a_shared_device_is_known_by_its_uuid(built, tmp_path):
    first, second = cuda(built, tmp_path, "ordered", ranks=2).report["devices"]["devices"]
    assert first["copies"] > 0 == second["copies"]


@pytest.mark.parametrize("scenario", ["taken", "future", "profiler"])
def test_without_cupti_there_are_no_figures_and_no_harm(built, tmp_path, scenario):
    run = cuda(built, tmp_path, scenario)
    assert run.printed == "subscribed with 0\n" * (scenario == "profiler") + "done\n"
    assert run.report["efficiency"]["device"] is None and not run.report["kernels"]
    assert "no_cupti" in codes(run)


def test_both_are_off_unless_asked_for_and_keep_the_users_own(built, tmp_path):
    show = ["sh", "-c", "echo $CUDA_INJECTION64_PATH,$NCCL_PROFILER_PLUGIN"]
    assert jobs.run([jobs.RUN, *show], cwd=tmp_path).stdout == ",\n"
    own = {"CUDA_INJECTION64_PATH": "nsight", "NCCL_PROFILER_PLUGIN": "mine"}
    assert (
        jobs.run([jobs.RUN, "--config", built / "job.yaml", *show], cwd=tmp_path, env=own).stdout
        == "nsight,mine\n"
    )


@pytest.mark.alone
@pytest.mark.parametrize("version", [4, 5])
def test_nccls_collectives_pair(built, tmp_path, version):
    report = trace(tmp_path, "--config", built / "job.yaml", built / "nccl", version).report
    assert sorted(each["name"] for each in report["collectives"]) == ["all_reduce", "broadcast"]
    for each in report["collectives"]:
        assert (each["library"], each["count"], each["bytes"], each["estimated"]) == (
            "nccl",
            80,
            80_000,
            False,
        )
        assert [each["time"], each["waiting"]] == pytest.approx([40 * 0.007, 40 * 0.005], rel=0.03)
    late = report["devices"]["late_ranks"][0]
    assert (late["rank"], late["count"]) == (1, 80)
