"""Programs whose stacks are known by construction."""

import json
import os
import platform
import re
import shutil
import sys
from collections import Counter

import pytest

import onlinetrace
from tests.code.sources import PROGRAMS, line
from tests.support import jobs
from tests.support.mpis import PYTHONS
from tests.support.running import ask, refusal, trace

pytestmark = pytest.mark.alone

DEVIATIONS = 4.5  # chance puts a share of samples further from the truth once in 100,000 times
PATHS = ["main;step;twice;leaf", "main;step;deep;leaf", "main;step;inlined", "short_lived;leaf", "early;leaf"]
UNUSED_USER = 54322


@pytest.fixture(scope="module")
def known_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("known")
    return jobs.build(PROGRAMS / "known_stacks.c", folder, "-O2", "-pthread", "-fno-optimize-sibling-calls")


@pytest.fixture(scope="module")
def known(known_program):
    return trace(known_program.parent, known_program, 200, ranks=1)


def by_name(report):
    return {function["name"]: function for function in reversed(report["functions"])}


def times_by_path(folder):
    times = Counter()
    for row in onlinetrace.open(folder).stacks().to_pylist():
        times[";".join(row["stack"])] += row["time"] / 1e9
    return times


def check_paths(traced):
    """Against the program's own clocks, within the error of ticks at 100 Hz, which are the fewest that a kernel has."""
    truth, times = list(map(float, traced.printed.split())), times_by_path(traced.folder)
    whole, sampled = sum(truth), sum(times[path] for path in PATHS)
    assert sampled == pytest.approx(whole, rel=0.25) and sampled > 0.9 * times.total()
    for path, time in zip(PATHS, truth, strict=True):
        share = time / whole
        tolerance = DEVIATIONS * (share * (1 - share) / (100 * whole)) ** 0.5
        assert times[path] / sampled == pytest.approx(share, abs=min(tolerance, 0.8 * share)), path
    assert traced.report["sampling"]["whole"] >= 0.98


def test_every_thread_has_its_whole_stack(known):
    check_paths(known)


def test_where_the_kernel_refuses_perf_events(known_program, tmp_path):
    no_perf = jobs.build(PROGRAMS / "no_perf.c", tmp_path)
    traced = trace(tmp_path, known_program, 300, ranks=1, before=[no_perf])
    check_paths(traced)
    assert "no_sampling" not in {warning["code"] for warning in traced.report["warnings"]}
    assert re.search(r"ok +sampling", jobs.run([no_perf, jobs.CLI, "doctor"]).stdout)


def test_as_an_ordinary_user(known_program, open_folder):
    user = [jobs.need("setpriv"), "--reuid", UNUSED_USER, "--regid", UNUSED_USER, "--clear-groups"]
    # It may read, since Python can be installed in root's own folder. That gives it no right to sample or trace.
    user += ["--inh-caps", "+dac_read_search", "--ambient-caps", "+dac_read_search"]
    program = shutil.copy(known_program, open_folder)
    before = [*user, "env", f"HOME={open_folder}"] if os.getuid() == 0 else []
    check_paths(trace(open_folder, program, 200, ranks=1, before=before))


def test_totals_callers_and_lines_agree_with_the_stacks(known):
    functions, times = by_name(known.report), times_by_path(known.folder)
    whole, leaf = known.report["sampling"]["outside_mpi"], functions["leaf"]
    for name in "main", "step", "deep", "leaf", "inlined", "short_lived":
        beneath = sum(time for path, time in times.items() if name in path.split(";") and "MPI_" not in path)
        assert (
            functions[name]["total"] == pytest.approx(beneath / whole, abs=0.002) and functions[name]["own"]
        )
    callers = {path.split(";")[-2]: times[path] / whole / leaf["total"] for path in PATHS if "leaf" in path}
    assert {caller["name"]: caller["share"] for caller in leaf["callers"]} == pytest.approx(callers, abs=0.01)
    lines = [(row["function"], f"known_stacks.c:{row['line']}") for row in known.report["lines"][:2]]
    assert lines == [(name, line("known_stacks.c", name.upper())) for name in ("leaf", "inlined")]


def test_folded_stacks(known, tmp_path):
    def export(*words):
        jobs.run(
            [jobs.CLI, "export", known.folder, "--format", "folded", "--output", tmp_path / "out", *words]
        )
        rows = [text.rsplit(" ", 1) for text in (tmp_path / "out").read_text().splitlines()]
        (tmp_path / "out").unlink()
        return {path: int(count) / 1e6 for path, count in rows}

    assert export() == pytest.approx(times_by_path(known.folder), abs=1e-4)
    cluster, stacks = known.report["clusters"][0]["id"], onlinetrace.open(known.folder).stacks().to_pandas()
    in_cluster = stacks[stacks["cluster"] == cluster]["time"].sum() / 1e9
    assert (
        sum(export("--cluster", cluster).values()) == pytest.approx(in_cluster, abs=1e-3) and in_cluster > 0
    )


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--output", "."], "exists already"),
        (["--output", "/no/such/folder/out"], "Cannot write"),
        (["--output", "out", "--ranks", "0"], "--ranks does not apply"),
        (["--output", "out", "--stage", "99"], "no stage 99"),
        (["--output", "out", "--cluster", "9999"], "no cluster 9999"),
    ],
)
def test_mistakes_in_exporting_stacks(known, words, said):
    assert said in refusal("export", known.folder, "--format", "folded", *words)


def test_a_stack_that_leads_to_itself_is_damage(known, tmp_path):
    folder = shutil.copytree(known.folder, tmp_path / "run")
    detail = json.loads((folder / "detail.json").read_text())
    detail["samples"]["nodes"][0][0] = 0
    (folder / "detail.json").write_text(json.dumps(detail))
    assert "damaged" in refusal("export", folder, "--format", "folded", "--output", tmp_path / "out")


def test_the_flame_graph(known, visit):
    page, times = visit(known.folder / "report.html"), times_by_path(known.folder)

    def bar(name):
        return page.locator(f'#flame button[title^="{name} ("]').first

    def width(name):
        return bar(name).bounding_box()["width"] / page.locator("#flame .flame").bounding_box()["width"]

    assert width("twice") == pytest.approx(times[PATHS[0]] / times.total(), abs=0.01)
    assert (
        bar("main").bounding_box()["y"] < bar("step").bounding_box()["y"] < bar("twice").bounding_box()["y"]
    )
    bar("twice").click()
    assert [width(name) for name in ("main", "step", "twice")] == pytest.approx([1, 1, 1], abs=0.01)
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#flame .readout").startswith("leaf (known_stacks.c:")
    page.keyboard.press("Escape")
    assert width("twice") < 0.6
    cluster = known.report["clusters"][0]["id"]
    (title,) = (
        text for text in page.locator("#flame option").all_inner_texts() if f"Cluster {cluster}," in text
    )
    page.select_option("#flame select", title)
    assert page.locator("#flame .flame button").first.inner_text() == title
    assert page.locator('#flame button[title^="MPI_Barrier"]').count() == 0


def test_each_stage_has_its_own_stacks(tmp_path):
    traced = trace(tmp_path, jobs.build(PROGRAMS / "two_stages.c", tmp_path, "-O2"), ranks=1)
    stacks = onlinetrace.open(traced.folder).stacks().to_pandas()
    stages = [index for index, stage in enumerate(traced.report["stages"]) if stage["role"] == "main"]
    for stage, name in (stages[0], "assemble"), (stages[-1], "solve"):
        inside = stacks[stacks["stage"] == stage]
        assert inside[inside["function"] == name]["time"].sum() > 0.7 * inside["time"].sum()


def test_all_the_solvers_flaws_are_named(tmp_path):
    source = PROGRAMS / "solver.cpp"
    jobs.run([jobs.need("mpicxx"), "-g", "-O3", "-fopenmp", "-DFIX=0", source, "-o", "solver"], cwd=tmp_path)
    traced = trace(tmp_path, "./solver", 40, env={"OMP_NUM_THREADS": "1"})
    functions = by_name(traced.report)
    callers = {
        "norm": "log_progress",
        "pow": "react",
        "malloc": "limit",
        "write": "save",
        "histogram": "diagnose",
    }
    assert {name: functions[name]["callers"][0]["name"] for name in callers} == callers
    assert not any(functions[name]["own"] for name in ("pow", "malloc", "write"))
    assert (
        functions["write"]["system"] > 0.5 > functions["smooth"]["system"]
        and functions["exchange"]["in_mpi"] > 0.02
    )
    section = re.search(r"Functions\n(.+\n)+", jobs.run([jobs.CLI, "report", traced.folder, "--all"]).stdout)[
        0
    ]
    flaws = "smooth", "norm", "limit", "react", "checksum", "save", "exchange", "histogram", "log_progress"
    assert [name for name in flaws if not re.search(rf"\b{name}\b", section)] == []
    pow_alone, with_its_caller = (
        ask("predict", traced.folder, "--function", f"{name}=20")["speedup"] for name in ("pow", "react")
    )
    assert 1.02 < pow_alone <= with_its_caller
    (writing,) = (loss for loss in traced.report["verdict"]["losses"] if loss["kind"] == "io")
    assert (writing["function"], writing["count"], writing["bytes"]) == ("save", 2 * 40 * 8192, 8)
    assert writing["action"].startswith("Buffer them")


def test_page_faults_are_the_kernels_time_in_the_function_that_causes_them(tmp_path):
    traced = trace(tmp_path, jobs.build(PROGRAMS / "page_faults.c", tmp_path, "-O2"), 60, ranks=1)
    elapsed, user, system = map(float, traced.printed.split())
    assert traced.report["breakdown"]["system"] == pytest.approx(system / elapsed, abs=0.08)
    assert by_name(traced.report)["step"]["system"] == pytest.approx(system / (user + system), abs=0.08)
    (loss,) = (loss for loss in traced.report["verdict"]["losses"] if loss["kind"] == "system")
    assert loss["function"] == "step"


def test_the_code_to_change_is_the_applications_and_not_a_librarys(tmp_path):
    report = trace(tmp_path, jobs.build(PROGRAMS / "library_leaf.c", tmp_path, "-O2"), 150).report
    (loss,) = (loss for loss in report["verdict"]["losses"] if loss["kind"] == "imbalance")
    assert (
        loss["function"]
        == report["clusters"][0]["functions"][0]["name"]
        == report["lines"][0]["function"]
        == "pressure"
    )


def test_an_inlined_function_runs_serially_while_a_thread_waits_in_openmp(tmp_path):
    program = jobs.build(PROGRAMS / "inlined_serial.c", tmp_path, "-O2", "-fopenmp")
    threads = {
        "OMP_NUM_THREADS": "2",
        "OMP_WAIT_POLICY": "active",
        "OMPI_MCA_hwloc_base_binding_policy": "none",
    }
    report = trace(tmp_path, program, 300, ranks=1, env=threads).report
    hourglass, sampled = (
        by_name(report)["hourglass"],
        json.loads((tmp_path / "run" / "detail.json").read_text())["samples"],
    )
    assert f"inlined_serial.c:{hourglass['line']}" == line("inlined_serial.c", "SERIAL")
    assert max(sampled["functions"], key=lambda function: function["serial"])["name"] == "hourglass"
    (loss,) = (loss for loss in report["verdict"]["losses"] if loss["kind"] == "threads")
    if loss["evidence"]["case"] == "serial":  # on a busy machine, waiting for a core can be the larger part
        assert loss["function"] == "hourglass"
    assert {function["name"] for function in report["functions"][:3]} == {
        "stress",
        "hourglass",
        "[waiting in OpenMP]",
    }


def test_packed_arithmetic_is_told_from_scalar(tmp_path):
    functions = by_name(trace(tmp_path, jobs.build(PROGRAMS / "vectors.c", tmp_path, "-O2"), ranks=1).report)
    assert [functions[name]["vector"] for name in ("packed", "scalar", "main")] == [1, 0, None]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is in x86-64's assembly")
def test_code_whose_frames_are_not_described(tmp_path):
    library = tmp_path / "libkernels.so"
    jobs.build(PROGRAMS / "assembly.c", tmp_path, "-O2", "-DLIBRARY", "-shared", "-fPIC").rename(library)
    traced = trace(tmp_path, jobs.build(PROGRAMS / "assembly.c", tmp_path, library), ranks=1)
    times, lost = times_by_path(traced.folder), "[unknown callers];[generated code]"
    assert [path for path, _ in times.most_common(2)] == ["main;multiply;kernel", lost]
    assert traced.report["sampling"]["whole"] == pytest.approx(1 - times[lost] / times.total(), abs=0.01)


def test_a_python_thread_that_calls_mpi(tmp_path):
    report = trace(tmp_path, sys.executable, PROGRAMS / "in_thread.py", ranks=1).report
    solve = report["functions"][0]
    assert (solve["name"], solve["own"]) == ("solve", True) and solve["share"] > 0.9 and solve["samples"] > 50


def test_waiting_for_a_pool_is_computing(tmp_path):
    traced = trace(tmp_path, sys.executable, PROGRAMS / "pool.py")
    report, computed = traced.report, sum(map(float, traced.printed.split()))
    assert report["functions"][0]["name"] == "integrate"
    useful = report["breakdown"]["compute"] + report["breakdown"]["system"]
    assert useful * 2 * report["elapsed"] == pytest.approx(computed, rel=0.15)
    (loss,) = (loss for loss in report["verdict"]["losses"] if loss["kind"] == "imbalance")
    assert loss["function"] == "integrate"
    assert ask("predict", traced.folder, "--function", "integrate=2")["speedup"] > 1.3


@pytest.mark.parametrize("version", ["3.9", "3.11", "3.12", "3.13"])
def test_pythons_frames_and_native_ones_are_one_stack(tmp_path, version):
    if not (python := PYTHONS / version / "bin" / "python").exists():
        pytest.skip(f"this machine has no CPython {version}")
    times = times_by_path(trace(tmp_path, python, PROGRAMS / "callbacks.py", ranks=1).folder)
    pattern = r"<module>;sort;.*qsort.*;compare(;[^;]+)*"
    assert sum(time for path, time in times.items() if re.fullmatch(pattern, path)) > 0.9 * times.total()
    assert not any("_PyEval" in path for path in times if "sort" in path)
