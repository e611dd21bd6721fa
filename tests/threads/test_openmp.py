"""OpenMP's efficiency against each program's own timers, on both runtimes."""

import re
import shutil
import sys

import otf2
import pytest
from pytest import approx

import onlinetrace
from tests.launch import watch
from tests.support import jobs
from tests.support.exports import read_perfetto
from tests.support.running import ask, line_with, refusal, trace

pytestmark = pytest.mark.alone

UNBOUND = {"OMPI_MCA_hwloc_base_binding_policy": "none"}


def traced(folder, *words, **env):
    return trace(folder, *words, ranks=1, env=UNBOUND | env)


def timers(run):
    """The factors as the program has measured them."""
    useful, slower, serial, elapsed = map(float, run.printed.split())
    return {
        "parallel": useful / (2 * elapsed),
        "serialisation": useful / (useful + serial),
        "load_balance": (useful + serial) / (2 * (slower + serial)),
        "scheduling": (slower + serial) / elapsed,
    }


@pytest.mark.parametrize("policy", ["active", "passive"])
@pytest.mark.parametrize("build", ["gcc", "clang", "fortran", "fortran-on-llvm"])
def test_the_factors(hybrid, programs, build, policy, tmp_path):
    run = traced(tmp_path, hybrid(build), 15, 15, 10, 50, OMP_WAIT_POLICY=policy)
    efficiency, truth = run.report["efficiency"], timers(run)
    assert efficiency["openmp"] == approx(truth, abs=0.02)
    assert efficiency["hybrid"] == approx(truth["parallel"], abs=0.02)
    assert efficiency["parallel"] > 0.98
    (loss,) = (loss for loss in run.report["verdict"]["losses"] if loss["kind"] == "threads")
    place = line_with(programs / ("hybrid.f90" if "fortran" in build else "hybrid.c"), "the region")
    assert loss["place"] == place and "uneven work" in loss["text"]
    assert not {"openmp", "other_threads"} & {warning["code"] for warning in run.report["warnings"]}


@pytest.mark.parametrize("build", ["gcc", "clang", "gcc-on-llvm"])
def test_each_region_counts_once(hybrid, build, tmp_path):
    sums = traced(tmp_path, hybrid(build), 200, 0, 0, 0, "nested").report["openmp"]
    assert (sums["threads"], [region["count"] for region in sums["regions"]]) == (2, [200])


@pytest.mark.parametrize("build", ["gcc", "clang"])
@pytest.mark.parametrize("form", ["loop", "sections", "tasks", "barrier", "critical", "reduction"])
def test_waiting_is_no_work(hybrid, build, form, tmp_path):
    run = traced(tmp_path, hybrid(build), 10, 0, 20, 60, form)
    assert run.report["efficiency"]["hybrid"] == approx(timers(run)["parallel"], abs=0.02)
    if form == "barrier":
        assert run.report["efficiency"]["openmp"]["load_balance"] == approx(2 / 3, abs=0.08)


def test_serial_code_is_named(hybrid, tmp_path):
    report = traced(tmp_path, hybrid("gcc"), 10, 60, 5, 5).report
    (loss,) = (loss for loss in report["verdict"]["losses"] if loss["kind"] == "threads")
    assert "serial code before the parallel region at hybrid.c" in loss["text"]


@pytest.mark.parametrize("build", ["gcc", "clang"])
def test_a_program_without_mpi_is_a_job_of_one_rank(hybrid, build, tmp_path):
    job = jobs.run([jobs.RUN, "--output", tmp_path / "run", hybrid(build, alone=True), 100, 4, 8, 2])
    report = onlinetrace.open(tmp_path / "run").report
    useful, _, _, elapsed = map(float, job.stdout.split())
    assert (report["state"], report["ranks"], report["calls"]["omp_parallel"]["count"]) == (
        "finished",
        1,
        100,
    )
    assert report["efficiency"]["hybrid"] == approx(useful / 2 / elapsed, abs=0.02)
    assert report["regions"][0]["iterations"] > 3


def test_a_runtime_that_is_loaded_privately_gets_its_calls(programs, tmp_path):
    library = tmp_path / "libhybrid.so"
    jobs.run(["gcc", "-g", "-DALONE", "-fopenmp", "-shared", "-fPIC", "-o", library, programs / "hybrid.c"])
    script = "from mpi4py import MPI; import ctypes\n"
    script += f"ctypes.CDLL({str(library)!r}).main(5, (ctypes.c_char_p * 5)(b'', b'30', b'1', b'1', b'3'))"
    sums = traced(tmp_path, sys.executable, "-c", script).report["openmp"]
    assert (sums["threads"], sums["regions"][0]["count"]) == (2, 30)


def test_the_users_own_tool_keeps_the_runtime(hybrid, tmp_path):
    (tmp_path / "tool.c").write_text('int puts(); void *ompt_start_tool() { puts("asked"); return 0; }')
    jobs.run(["gcc", "-w", "-shared", "-fPIC", "-o", "tool.so", "tool.c"], cwd=tmp_path)
    run = traced(tmp_path, hybrid("clang"), 5, 1, 1, 1, OMP_TOOL_LIBRARIES=str(tmp_path / "tool.so"))
    assert run.printed.startswith("asked") and run.report["efficiency"]["hybrid"] is None
    assert "openmp" in {warning["code"] for warning in run.report["warnings"]}


def test_other_busy_threads_are_told_of(programs, tmp_path):
    """A thread's name can be read only while it lives, so it goes on until a report has that."""
    folder, program = tmp_path / "run", jobs.build(programs / "helper.c", tmp_path, "-pthread")
    with jobs.start(jobs.traced(1, folder, program), cwd=tmp_path, env=UNBOUND) as job:
        try:
            watch.wait_for(lambda: (watch.report(folder).get("other_threads") or {}).get("names"))
        finally:
            (tmp_path / "stop").touch()
        printed, _ = job.communicate()
    report = onlinetrace.open(folder).report
    other = report["other_threads"]
    assert other["cpu_time"] == approx(float(printed), rel=0.05)
    assert (other["ranks"], other["names"]) == ("0", [{"name": "packer", "count": 1}])
    assert "other_threads" in {warning["code"] for warning in report["warnings"]}
    assert report["efficiency"]["hybrid"] is None
    assert "has no parallel regions" in refusal("predict", folder, "--kind", "compute=2")


@pytest.fixture(scope="module")
def full(hybrid, tmp_path_factory):
    return traced(tmp_path_factory.mktemp("full"), "--full", hybrid("gcc"), 25, 10, 10, 30)


def test_spans(full, programs):
    spans = onlinetrace.open(full.folder).spans().to_pandas().eval("length = end - start")
    work = spans.query("kind == 'compute'").groupby("lane")["length"]
    assert work.count().to_dict() == {0: 25, 1: 25}
    useful, slower, serial, elapsed = map(float, full.printed.split())
    assert work.sum().sum() / 1e9 == approx(useful - serial, rel=0.02)
    # A thread works until a time on the clock, so it cannot be quicker. The quickest was not disturbed.
    assert work.min().to_dict() == approx({0: 10e6, 1: 30e6}, rel=0.02)
    main_thread = spans.query("lane == 0")["length"].sum() / 1e9
    assert 0.98 * slower < main_thread < elapsed - serial, "it works or waits until the slower one is done"
    assert set(spans["name"]) == {line_with(programs / "hybrid.c", "the region")}


def test_a_folder_without_its_spans_is_not_taken_for_one_without_threads(full, tmp_path):
    shutil.copytree(full.folder, tmp_path / "run", ignore=shutil.ignore_patterns("spans"))
    assert "lacks files" in refusal("predict", tmp_path / "run", "--kind", "compute=2")


def test_a_what_if_on_the_threads_work(full):
    """The two bounds are one, unless a thread had to wait for a core."""
    _, slower, serial, elapsed = map(float, full.printed.split())
    result = ask("predict", full.folder, "--kind", " Compute = 2x")
    assert 0.97 * slower / 2 < result["measured"] - result["predicted"] < 1.03 * (elapsed - serial) / 2
    assert "KIND=FACTOR" in refusal("predict", full.folder, "--kind", "wait=2")
    assert "has no devices" in refusal("predict", full.folder, "--kind", "kernel=2")


def test_the_exports_have_the_threads(full, tmp_path):
    for form in "paraver", "otf2", "perfetto":
        jobs.run([jobs.CLI, "export", full.folder, "--format", form, "--output", tmp_path / form])
    (prv,) = (tmp_path / "paraver").glob("*.prv")
    assert len(re.findall(r"^1:\d+:1:1:2:\d+:\d+:1$", prv.read_text(), re.MULTILINE)) == 25
    with otf2.reader.open(str(next((tmp_path / "otf2").rglob("*.otf2")))) as reader:
        entered = [event.region.name for _, event in reader.events if isinstance(event, otf2.events.Enter)]
    slices = [each.name for each in read_perfetto(tmp_path / "perfetto" / "region-1").slices]
    for names in entered, slices:
        assert sum(name.startswith("compute") for name in names) == 50
